// The far ends of an operation's edges: containers, constants, expressions and memory.
#pragma once

#include <sdfg/detail.h>
#include <sdfg/symbolic/symbolic.h>
#include <sdfg/types/type.h>

#include <bit>
#include <concepts>
#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace sdfg::data_flow {

SDFG_NAMED_ENUM(Ordering, Unordered, Relaxed, Acquire, Release, AcquireRelease, Sequential)

enum class AliasClass : std::uint32_t {};

// Two memlets of one base with the same strides are disjoint if any index differs.
struct Dimension {
  symbolic::Expression index, stride_bytes;
};

class Memlet {
public:
  // One value, `offset` bytes into the innermost of these rows.
  Memlet(const symbolic::Symbol &base, const std::vector<Dimension> &rows,
         const symbolic::Expression &offset, const types::Type &type)
      : text_(base.text()) {
    for (const Dimension &row : rows) {
      text_ += "[" + row.index.text() + " by " + row.stride_bytes.text() + "]";
    }
    text_ += "[" + offset.text() + "]:" + type.text();
  }

  // `base[index]`, in an array of that type.
  static Memlet element(const symbolic::Symbol &base, const symbolic::Expression &index,
                        const types::Scalar &type) {
    return Memlet(base, {}, type.bytes() * index, type);
  }
  // Some bytes, for a library node to move.
  static Memlet range(const symbolic::Symbol &base, const symbolic::Expression &offset,
                      const symbolic::Expression &bytes) {
    return Memlet(base.text() + "[" + offset.text() + "; " + bytes.text() + "]");
  }

  // Each of these returns a changed copy.
  [[nodiscard]] Memlet aligned(std::uint32_t bytes) const {
    return with("align " + std::to_string(bytes));
  }
  [[nodiscard]] Memlet as_volatile() const { return with("volatile"); }
  [[nodiscard]] Memlet atomic(Ordering ordering) const { return with(to_string(ordering)); }
  [[nodiscard]] Memlet in_class(AliasClass alias) const {
    return with("class " + std::to_string(static_cast<std::uint32_t>(alias)));
  }
  // The base may point outside the object that is accessed.
  [[nodiscard]] Memlet unbounded() const { return with("unbounded"); }
  // A range that holds one array or structure.
  [[nodiscard]] Memlet holding(const types::Type &one) const { return with("type " + one.text()); }

  const std::string &text() const { return text_; }

private:
  explicit Memlet(std::string text) : text_(std::move(text)) {}
  Memlet with(const std::string &qualifier) const { return Memlet(text_ + " @" + qualifier); }

  std::string text_;
};

class Constant {
public:
  // A number, "true", "false", "zero", "undefined", or elements such as "<1, 2>".
  Constant(const std::string &value, const types::Type &type) : text_(value + ":" + type.text()) {}
  template <std::integral Integer>
  Constant(Integer value, const types::Type &type) : Constant(std::to_string(value), type) {}
  explicit Constant(float value) : Constant(bits(std::bit_cast<std::uint32_t>(value), "f32")) {}
  explicit Constant(double value) : Constant(bits(std::bit_cast<std::uint64_t>(value), "f64")) {}

  const std::string &text() const { return text_; }

private:
  // Decimal text would depend on the locale, and would lose a NaN's payload.
  static Constant bits(unsigned long long pattern, const char *type) {
    char digits[24];
    std::snprintf(digits, sizeof digits, "0x%llx", pattern);
    return Constant(digits, types::Type(type));
  }

  std::string text_;
};

// Where an outgoing edge ends, if there is one.
class Place {
public:
  Place(std::nullopt_t) {}
  Place(const symbolic::Symbol &variable) : text_(variable.text()) {}
  Place(const Memlet &memlet) : text_(memlet.text()) {}
  explicit Place(std::string text) : text_(std::move(text)) {}

  explicit operator bool() const { return !text_.empty(); }
  const std::string &text() const { return text_; }

private:
  std::string text_;
};

// Where an incoming edge starts.
class Operand {
public:
  Operand(const symbolic::Symbol &container) : text_(container.text()) {}
  Operand(const Memlet &memlet) : text_(memlet.text()) {}
  Operand(const Constant &constant) : text_(constant.text()) {}
  Operand(const Place &place) : text_(place.text()) {}
  // The value of an expression, wrapped to an integer type.
  Operand(const symbolic::Expression &value, const types::Type &type = types::Type("i64"))
      : text_(type.text() + "(" + value.text() + ")") {}
  // Such as "x[8*i]:f64".
  explicit Operand(std::string text) : text_(std::move(text)) {}

  const std::string &text() const { return text_; }

private:
  std::string text_;
};

} // namespace sdfg::data_flow
