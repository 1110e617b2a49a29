/* The device's maths library, whose results must be near the host's. */
#include "kernel.h"

#if defined __NVPTX__
#define DOUBLE(name) __nv_##name
#define FLOAT(name) __nv_##name##f
#elif defined __AMDGCN__
#define DOUBLE(name) __ocml_##name##_f64
#define FLOAT(name) __ocml_##name##_f32
#else
#define DOUBLE(name) name
#define FLOAT(name) name##f
#endif

#define PUT(U, value) ({ __auto_type real = (value); *out++ = real == real ? BITS(U, real) : 1; })
#define UNARY(name)                                                                                \
  double DOUBLE(name)(double);                                                                     \
  float FLOAT(name)(float);                                                                        \
  PUT(u64, DOUBLE(name)(x)), PUT(u32, FLOAT(name)(s));
#define BINARY(name, T, F, second_double, second_float)                                            \
  double DOUBLE(name)(double, T);                                                                  \
  float FLOAT(name)(float, F);                                                                     \
  PUT(u64, DOUBLE(name)(x, second_double)), PUT(u32, FLOAT(name)(s, second_float));
#define OF_TWO(name) BINARY(name, double, float, y, t)

KERNEL kernel(const u64 *in, char small, u64 *out, float factor) {
  out += ITEM * RESULTS;
  double x = BITS(double, in[ITEM]), y = BITS(double, in[ITEM ^ 1]);
  float s = BITS(float, (u32)in[ITEM]), t = BITS(float, (u32)in[ITEM ^ 1]);
  /* Libraries disagree about signalling NaNs. */
  if (x != x || y != y || s != s || t != t)
    return;
  UNARY(exp) UNARY(exp2) UNARY(expm1) UNARY(log) UNARY(log2) UNARY(log10) UNARY(log1p)
  UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan)
  UNARY(sinh) UNARY(cosh) UNARY(tanh) UNARY(asinh) UNARY(acosh) UNARY(atanh)
  UNARY(erf) UNARY(erfc) UNARY(cbrt) UNARY(logb)
  OF_TWO(pow) OF_TWO(atan2) OF_TWO(fmod) OF_TWO(hypot) OF_TWO(remainder) OF_TWO(fdim)
  BINARY(ldexp, int, int, small, small)
}
