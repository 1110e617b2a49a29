// Integer types. A kernel holds every value as its bit pattern, zero-extended to 32 or 64 bits.
#include <cstdint>

// Metalium builds with -Wall -Werror, which generated code need not please.
#pragma GCC diagnostic ignored "-Warray-bounds"
#pragma GCC diagnostic ignored "-Wunused-but-set-variable"
#pragma GCC diagnostic ignored "-Wunused-label"
#pragma GCC diagnostic ignored "-Wdiv-by-zero"

namespace docc {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using i8 = std::int8_t;
using i16 = std::int16_t;
using i32 = std::int32_t;
using i64 = std::int64_t;

template <class T> inline T least(T a, T b) { return a < b ? a : b; }
template <class T> inline T greatest(T a, T b) { return a < b ? b : a; }

// Rounds down, and takes a divisor below 1 as 1. The cores divide only 32 bits in hardware.
inline i64 quotient(i64 a, i64 b) {
  if (b <= 1)
    return a;
  if (u64(a | b) >> 32 == 0)
    return u32(a) / u32(b);
  return a / b - (a % b < 0);
}

inline u64 magnitude(i64 a) { return a < 0 ? -u64(a) : u64(a); }
inline u32 leading_zeros(u64 a, u32 bits) { return a ? __builtin_clzll(a) - (64 - bits) : bits; }
inline u32 trailing_zeros(u64 a, u32 bits) { return a ? __builtin_ctzll(a) : bits; }

inline u64 funnel_left(u64 high, u64 low, u64 count, u32 bits) {
  const u32 by = count % bits;
  return by ? high << by | low >> (bits - by) : high;
}

inline u64 funnel_right(u64 high, u64 low, u64 count, u32 bits) {
  const u32 by = count % bits;
  return by ? high << (bits - by) | low >> by : low;
}

} // namespace docc
