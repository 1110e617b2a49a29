// What an operation computes, and what it may assume.
#pragma once

#include <sdfg/detail.h>

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace sdfg::data_flow {

// As LLVM's instructions and intrinsics of those names. `Trunc` is the cast, and `FTrunc` rounds.
SDFG_NAMED_ENUM(TaskletCode, Copy, Freeze, Select,
                Add, Sub, Mul, SDiv, UDiv, SRem, URem, Shl, LShr, AShr, And, Or, Xor,
                SMin, SMax, UMin, UMax,
                FAdd, FSub, FMul, FDiv, FRem, FNeg, FMulAdd, Fma, Sqrt, FAbs, CopySign,
                Floor, Ceil, FTrunc, MinNum, MaxNum, Minimum, Maximum,
                Eq, Ne, Slt, Sle, Sgt, Sge, Ult, Ule, Ugt, Uge,
                FFalse, FOeq, FOgt, FOge, FOlt, FOle, FOne, FOrd,
                FUeq, FUgt, FUge, FUlt, FUle, FUne, FUno, FTrue,
                Trunc, ZExt, SExt, FpTrunc, FpExt, FpToUi, FpToSi, UiToFp, SiToFp,
                PtrToInt, IntToPtr, BitCast,
                Broadcast, ExtractLane, InsertLane)

class Tasklet {
public:
  Tasklet(TaskletCode code) : text_(to_string(code)) {}
  // As `Node::name` gives it.
  explicit Tasklet(std::string text) : text_(std::move(text)) {}

  // Moves a pointer by `bytes`, and by each further input times its scale.
  static Tasklet offset(std::int64_t bytes, const std::vector<std::int64_t> &scales) {
    std::string text = "offset " + std::to_string(bytes);
    for (std::int64_t scale : scales) text.append(" ").append(std::to_string(scale));
    return Tasklet(text);
  }
  // Picks lanes of two vectors. One without a position is undefined.
  static Tasklet shuffle(const std::vector<std::optional<std::uint32_t>> &lanes) {
    std::string text = "shuffle";
    for (const auto &lane : lanes) text.append(" ").append(lane ? std::to_string(*lane) : "_");
    return Tasklet(text);
  }
  static Tasklet extract_field(std::uint32_t index) {
    return Tasklet("extractfield " + std::to_string(index));
  }
  static Tasklet insert_field(std::uint32_t index) {
    return Tasklet("insertfield " + std::to_string(index));
  }

  const std::string &text() const { return text_; }

private:
  std::string text_;
};

enum class Flags : std::uint32_t {
  None = 0,
  NoSignedWrap = DOCC_FLAG_NO_SIGNED_WRAP,
  NoUnsignedWrap = DOCC_FLAG_NO_UNSIGNED_WRAP,
  Exact = DOCC_FLAG_EXACT,
  InBounds = DOCC_FLAG_IN_BOUNDS,
  Reassociate = DOCC_FLAG_REASSOCIATE,
  NoNans = DOCC_FLAG_NO_NANS,
  NoInfinities = DOCC_FLAG_NO_INFINITIES,
  NoSignedZeros = DOCC_FLAG_NO_SIGNED_ZEROS,
  Reciprocal = DOCC_FLAG_RECIPROCAL,
  Contract = DOCC_FLAG_CONTRACT,
  Approximate = DOCC_FLAG_APPROXIMATE,
};

constexpr Flags operator|(Flags a, Flags b) {
  return static_cast<Flags>(static_cast<std::uint32_t>(a) | static_cast<std::uint32_t>(b));
}
constexpr Flags operator&(Flags a, Flags b) {
  return static_cast<Flags>(static_cast<std::uint32_t>(a) & static_cast<std::uint32_t>(b));
}

// What a call or a library node does besides using its edges. Each includes those before it.
enum class Effects : std::uint32_t {
  None = DOCC_EFFECTS_NONE,
  FloatFlags = DOCC_EFFECTS_FLOAT_FLAGS,
  Errno = DOCC_EFFECTS_ERRNO,
  Output = DOCC_EFFECTS_OUTPUT,
  Unknown = DOCC_EFFECTS_UNKNOWN,
};

} // namespace sdfg::data_flow
