// IEEE arithmetic on bit patterns, rounding to nearest. Metalium builds kernels with -ffast-math, so
// the compiler must never see a floating-point type. The C library's `fma` would round twice.
#ifndef DOCC_COMPUTE
namespace docc {

// libgcc's routines, whose operands travel in integer registers here.
#define DOCC_LIBGCC(result, name, symbol, ...) \
  __attribute__((const)) result name(__VA_ARGS__) asm(DOCC_STRING(symbol));
#define DOCC_STRING(text) #text
#ifdef __riscv
DOCC_LIBGCC(u32, fadd, __addsf3, u32, u32)
DOCC_LIBGCC(u32, fsub, __subsf3, u32, u32)
DOCC_LIBGCC(u32, fmul, __mulsf3, u32, u32)
DOCC_LIBGCC(u32, fdiv, __divsf3, u32, u32)
DOCC_LIBGCC(u64, fadd, __adddf3, u64, u64)
DOCC_LIBGCC(u64, fsub, __subdf3, u64, u64)
DOCC_LIBGCC(u64, fmul, __muldf3, u64, u64)
DOCC_LIBGCC(u64, fdiv, __divdf3, u64, u64)
DOCC_LIBGCC(u64, fpext, __extendsfdf2, u32)
DOCC_LIBGCC(u32, fptrunc, __truncdfsf2, u64)
#else
// For tests on the host, which supply them.
u32 fadd(u32, u32), fsub(u32, u32), fmul(u32, u32), fdiv(u32, u32), fptrunc(u64);
u64 fadd(u64, u64), fsub(u64, u64), fmul(u64, u64), fdiv(u64, u64), fpext(u32);
#endif

template <class F> constexpr int FRACTION = sizeof(F) == 4 ? 23 : 52;
template <class F> constexpr int BIAS = sizeof(F) == 4 ? 127 : 1023;
template <class F> constexpr F SIGN = F(1) << (8 * sizeof(F) - 1);
template <class F> constexpr F power_of_two(int power) { return F(BIAS<F> + power) << FRACTION<F>; }
template <class F> constexpr F INFINITE = power_of_two<F>(BIAS<F> + 1);
template <class F> constexpr F QUIET = INFINITE<F> | F(1) << (FRACTION<F> - 1);

template <class F> inline F fneg(F a) { return a ^ SIGN<F>; }
template <class F> inline F fabs(F a) { return a & ~SIGN<F>; }
template <class F> inline F copysign(F a, F b) { return fabs(a) | (b & SIGN<F>); }
template <class F> inline bool is_nan(F a) { return fabs(a) > INFINITE<F>; }
template <class F> inline bool is_ordinary(F a) { return fabs(a) && fabs(a) < INFINITE<F>; }

// Orders numbers as unsigned integers do, with -0 below +0.
template <class F> inline F rank(F a) { return a & SIGN<F> ? ~a : a | SIGN<F>; }

enum { EQUAL = 1, GREATER = 2, LESS = 4, UNORDERED = 8 };
template <class F> inline u32 compare(F a, F b) {
  if (is_nan(a) || is_nan(b))
    return UNORDERED;
  return a == b || !fabs(F(a | b)) ? EQUAL : rank(a) < rank(b) ? LESS : GREATER;
}

template <class F> inline F minimum(F a, F b) {
  return is_nan(a) || is_nan(b) ? QUIET<F> : rank(a) < rank(b) ? a : b;
}
template <class F> inline F maximum(F a, F b) { return fneg(minimum(fneg(a), fneg(b))); }
template <class F> inline F minnum(F a, F b) { return is_nan(a) ? b : is_nan(b) ? a : minimum(a, b); }
template <class F> inline F maxnum(F a, F b) { return fneg(minnum(fneg(a), fneg(b))); }

// digits * 2^power, with the top bit of the digits set.
struct Unpacked {
  u64 digits;
  int power;
};

inline Unpacked normalised(u64 digits, int power) {
  const int shift = __builtin_clzll(digits);
  return {digits << shift, power - shift};
}

// Of an ordinary number.
template <class F> inline Unpacked unpack(F a) {
  const int field = fabs(a) >> FRACTION<F>;
  const F hidden = F(1) << FRACTION<F>;
  return normalised((a & (hidden - 1)) | (field ? hidden : 0), greatest(field, 1) - BIAS<F> - FRACTION<F>);
}

// The lowest bit says whether any were lost.
inline u64 shift_down(u64 a, int by) {
  return by >= 64 ? a != 0 : a >> by | ((a & ((u64(1) << by) - 1)) != 0);
}

template <class F> F pack(Unpacked a) {
  const int field = a.power + 63 + BIAS<F>;
  if (field > 2 * BIAS<F>)
    return INFINITE<F>;
  const u64 kept = shift_down(a.digits, 61 - FRACTION<F> + greatest(1 - field, 0));
  const bool rounds_up = (kept & 2) && (kept & 5);
  return (F(greatest(field - 1, 0)) << FRACTION<F>) + F(kept >> 2) + rounds_up;
}

template <class F> inline F uitofp(u64 a) { return a ? pack<F>(normalised(a, 0)) : 0; }
template <class F> inline F sitofp(i64 a) { return uitofp<F>(magnitude(a)) | (a < 0 ? SIGN<F> : 0); }

// Wraps, so that it serves both signednesses. Out of range, the result is undefined anyway.
template <class F> u64 to_integer(F a) {
  if (fabs(a) < power_of_two<F>(0))
    return 0;
  const Unpacked whole = unpack(a);
  const u64 size = whole.digits >> greatest(-whole.power, 0);
  return a & SIGN<F> ? -size : size;
}

struct Wide {
  u64 high, low;
  bool operator<(Wide b) const { return high != b.high ? high < b.high : low < b.low; }
  Wide operator+(Wide b) const { return {high + b.high + (low + b.low < low), low + b.low}; }
  Wide operator-(Wide b) const { return {high - b.high - (low < b.low), low - b.low}; }
};

inline Wide product(u64 a, u64 b) {
  const u64 a0 = u32(a), a1 = a >> 32, b0 = u32(b), b1 = b >> 32;
  const u64 first = a0 * b1, second = a1 * b0;
  return Wide{a1 * b1, a0 * b0} + Wide{first >> 32, first << 32} + Wide{second >> 32, second << 32};
}

inline Wide shift_down(Wide a, int by) {
  if (by >= 64)
    return {0, shift_down(a.high, by - 64) | (a.low != 0)};
  return by ? Wide{a.high >> by, a.high << (64 - by) | shift_down(a.low, by)} : a;
}

template <class F> __attribute__((noinline)) F fma(F a, F b, F c) {
  if (!is_ordinary(a) || !is_ordinary(b))
    return fadd(fmul(a, b), c);
  if (!is_ordinary(c))
    return fabs(c) ? c : fmul(a, b);
  // Both terms leave room above for a carry, and end in many zeros.
  const Unpacked x = unpack(a), y = unpack(b), z = unpack(c);
  const int of_product = x.power + y.power + 2, of_addend = z.power - 62;
  const int power = greatest(of_product, of_addend);
  const Wide term = shift_down(product(x.digits >> 1, y.digits >> 1), power - of_product);
  const Wide addend = shift_down(Wide{z.digits >> 2, 0}, power - of_addend);
  const F sign = (term < addend ? c : a ^ b) & SIGN<F>;
  const bool cancels = (a ^ b ^ c) & SIGN<F>;
  Wide sum = !cancels ? term + addend : term < addend ? addend - term : term - addend;
  if (!sum.high && !sum.low)
    return 0;
  const int excess = 64 - leading_zeros(sum.high, 64);
  return sign | pack<F>(normalised(shift_down(sum, excess).low, power + excess));
}

template <class F> inline F fmuladd(F a, F b, F c) {
  return DOCC_HOST_FUSES ? fma(a, b, c) : fadd(fmul(a, b), c);
}

template <class F> __attribute__((noinline)) F sqrt(F a) {
  if (!fabs(a) || a == INFINITE<F>)
    return a;
  if (a > INFINITE<F>)
    return QUIET<F>;
  Unpacked x = unpack(a);
  if (x.power & 1)
    x = {x.digits >> 1, x.power + 1};
  constexpr int BITS = FRACTION<F> + 3;
  F root = 0, rest = 0;
  for (int bit = 0; bit < BITS; bit++, x.digits <<= 2) {
    rest = rest << 2 | F(x.digits >> 62);
    const F trial = root << 2 | 1;
    root = root << 1 | (rest >= trial);
    rest -= rest >= trial ? trial : 0;
  }
  return pack<F>({u64(root) << (64 - BITS) | (rest != 0), x.power / 2 - 32});
}

template <class F> inline F trunc(F a) {
  const int places = FRACTION<F> + BIAS<F> - int(fabs(a) >> FRACTION<F>);
  return places <= 0 ? a : places > FRACTION<F> ? a & SIGN<F> : a >> places << places;
}

template <class F> inline F away_from_zero(F a) { return fadd(trunc(a), copysign(power_of_two<F>(0), a)); }
template <class F> inline F floor(F a) { return a & SIGN<F> && trunc(a) != a ? away_from_zero(a) : trunc(a); }
template <class F> inline F ceil(F a) { return fneg(floor(fneg(a))); }

template <class F> inline F round(F a) {
  return trunc(a) != a && fabs(fsub(a, trunc(a))) >= power_of_two<F>(-1) ? away_from_zero(a) : trunc(a);
}

template <class F> inline F rint(F a) {
  constexpr F whole = power_of_two<F>(FRACTION<F>);
  return fabs(a) < whole ? copysign(fsub(fadd(fabs(a), whole), whole), a) : a;
}

} // namespace docc
#endif
