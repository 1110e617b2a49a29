// The kernels' arithmetic on bit patterns, against the processor's, on seeded and awkward operands.
#define DOCC_HOST_FUSES 1
#include "integers.h"

#include "floats.h"
#include "libgcc.h"
#include <cmath>
#include <cstdio>
#include <random>

using namespace docc;

static std::mt19937_64 dice(1);
static long checks, failures;

// Few digits make ties, and near exponents make cancellations.
template <class F> F awkward() {
  const int top = 2 * BIAS<F> + 1, near = int(dice() % 7) - 3;
  const int fields[] = {0, 1, top, top - 1, BIAS<F> + near, BIAS<F> + near, BIAS<F> / 2 + near, BIAS<F> + int(dice() % 66),
                        BIAS<F> - int(dice() % 110), int(dice() % top)};
  const F ones = (F(1) << FRACTION<F>) - 1;
  const F fractions[] = {0, ones, F(dice()), F(dice()), F(dice() << dice() % FRACTION<F>), F(dice() % 8)};
  return (dice() & SIGN<F>) | F(fields[dice() % 10]) << FRACTION<F> | (fractions[dice() % 6] & ones);
}

template <class F> void check(const char *name, F found, F wanted, F a, F b = 0, F c = 0) {
  checks++;
  if (found != wanted && !(is_nan(found) && is_nan(wanted)) && failures++ < 10)
    printf("%s(%lx, %lx, %lx) is %lx, not %lx\n", name, u64(a), u64(b), u64(c), u64(found), u64(wanted));
}

template <class F> void try_once() {
  using Real = decltype(real(F()));
  const F a = awkward<F>(), b = awkward<F>(), c = dice() % 4 ? awkward<F>() : F(fneg(fmul(a, b)) + dice() % 3 - 1);
  const Real x = real(a), y = real(b);
  check("fma", docc::fma(a, b, c), bits(std::fma(x, y, real(c))), a, b, c);
#define UNARY(name) check(#name, docc::name(a), bits(std::name(x)), a)
  UNARY(sqrt), UNARY(floor), UNARY(ceil), UNARY(trunc), UNARY(round), UNARY(rint);
  check<F>("compare", compare(a, b), x == y ? EQUAL : x > y ? GREATER : x < y ? LESS : UNORDERED, a, b);
  if (x != y) {
    check("minnum", minnum(a, b), bits(std::isnan(x) || y < x ? y : x), a, b);
    check("maxnum", maxnum(a, b), bits(std::isnan(x) || y > x ? y : x), a, b);
  }
  if (x >= -0x1p63 && x < 0x1p64)
    check<F>("to_integer", to_integer(a) == (x < 0 ? u64(i64(x)) : u64(x)), true, a);
  const u64 whole = dice() >> dice() % 64 << dice() % 64 | dice() % 2;
  check<F>("uitofp", uitofp<F>(whole), bits(Real(whole)), whole);
  check<F>("sitofp", sitofp<F>(whole), bits(Real(i64(whole))), whole);
}

int main() {
  for (int round = 0; round < 1000000; round++)
    try_once<u32>(), try_once<u64>();
  printf("%ld of %ld differ\n", failures, checks);
  return failures != 0;
}
