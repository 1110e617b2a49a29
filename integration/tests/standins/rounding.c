/* PTX's directed rounding and its conversions out of range, which C cannot ask for. */
#include "kernel.h"

#ifdef __NVPTX__
#define DIRECTED(mode, host_mode, prefix, suffix, host, ...)                                       \
  __nvvm_##prefix##_##mode##suffix(__VA_ARGS__)
#define CLAMPED(name, type, low, high, nan, value) __nvvm_##name(value)
#else
#include <fenv.h>
#include <math.h>
#pragma STDC FENV_ACCESS ON
#define DIRECTED(mode, host_mode, prefix, suffix, host, ...)                                       \
  ({                                                                                               \
    fesetround(host_mode);                                                                         \
    volatile __auto_type result = host;                                                            \
    fesetround(FE_TONEAREST);                                                                      \
    result;                                                                                        \
  })
#define CLAMPED(name, type, low, high, nan, value)                                                 \
  (type)(value != value ? (type)nan : value <= low ? low : value >= high ? high : (type)value)
#endif

#define PUT_REAL(value) ({ double real = (value); *out++ = real == real ? BITS(u64, real) : 1; })
#define ALL(mode, host_mode)                                                                       \
  PUT_REAL(DIRECTED(mode, host_mode, add, _d, x + y, x, y));                                       \
  PUT_REAL(DIRECTED(mode, host_mode, mul, _f, s * t, s, t));                                       \
  PUT_REAL(DIRECTED(mode, host_mode, div, _d, x / y, x, y));                                       \
  PUT_REAL(DIRECTED(mode, host_mode, fma, _f, fmaf(s, t, factor), s, t, factor));                  \
  PUT_REAL(DIRECTED(mode, host_mode, sqrt, _f, sqrtf(s), s));                                      \
  PUT_REAL(DIRECTED(mode, host_mode, sqrt, _d, sqrt(x), x));                                       \
  PUT_REAL(DIRECTED(mode, host_mode, d2f, , (float)x, x));                                         \
  PUT_REAL(DIRECTED(mode, host_mode, ll2f, , (float)whole, whole));

KERNEL kernel(const u64 *in, char small, u64 *out, float factor) {
  out += ITEM * RESULTS;
  long whole = in[ITEM];
  double x = BITS(double, in[ITEM]), y = BITS(double, in[ITEM ^ 1]);
  float s = BITS(float, (u32)in[ITEM]), t = BITS(float, (u32)in[ITEM ^ 1]);
  ALL(rz, FE_TOWARDZERO)
  ALL(rm, FE_DOWNWARD)
  ALL(rp, FE_UPWARD)
  *out++ = CLAMPED(f2i_rz, int, -__INT_MAX__ - 1, __INT_MAX__, 0, s);
  *out++ = CLAMPED(d2ui_rz, u32, 0, -1u, 1u << 31, x);
  *out++ = CLAMPED(d2ll_rz, long, -__LONG_MAX__ - 1, __LONG_MAX__, 1ul << 63, x);
}
