/* C's operations at every width. Each must give the host's bits. */
#include "kernel.h"

typedef unsigned __int128 u128;
typedef float float4 __attribute__((vector_size(16)));
typedef signed char char4 __attribute__((vector_size(4)));
typedef short short2 __attribute__((vector_size(4)));
struct record {
  double scale;
  short count;
  char letters[22];
};

#define PUT(value) (*out++ = (value))
#define PUT_WIDE(value) PUT((u64)((u128)(value) >> 64) * 31 + (u64)(value))
/* Which NaN an operation gives is up to the machine. */
#define PUT_REAL(value) ({ double real = (value); PUT(real == real ? BITS(u64, real) : 1); })

#define INTEGERS(S, U, WIDTH)                                                                      \
  {                                                                                                \
    U x = a, y = b;                                                                                \
    S s = x, t = y, safe = t == 0 || t == -1 ? 7 : t;                                              \
    PUT_WIDE((U)(x + y)), PUT_WIDE((U)(x - y)), PUT_WIDE((U)(1u * x * y + 5));                     \
    PUT_WIDE(s / safe), PUT_WIDE(s % safe), PUT_WIDE(x / (U)safe), PUT_WIDE(x % (U)safe);          \
    PUT_WIDE(s / 7), PUT_WIDE(x % 10), PUT_WIDE((U)(~x ^ (y | 9)));                                \
    PUT_WIDE((U)(x << y % WIDTH)), PUT_WIDE(x >> y % WIDTH), PUT_WIDE(s >> y % WIDTH);             \
    PUT_WIDE(s < t ? s : t), PUT_WIDE(x > y ? x : y), PUT_WIDE((U)(s < 0 ? -x : x));               \
    PUT((s <= t) + 2 * (x >= y) + 4 * (x == y)), PUT(x >> 2 & 15);                                 \
    PUT(__builtin_popcountg(x)), PUT(__builtin_clzg(x, WIDTH)), PUT(__builtin_ctzg(x, WIDTH));     \
    S r;                                                                                           \
    PUT(__builtin_add_overflow(s, t, &r)), PUT(__builtin_mul_overflow(x, y, &x));                  \
  }

#define REALS(T, U)                                                                                \
  {                                                                                                \
    T x = BITS(T, (U)a), y = BITS(T, (U)b);                                                        \
    PUT_REAL(x + y), PUT_REAL(x - y), PUT_REAL(x * y), PUT_REAL(x / y), PUT_REAL(1 / x);           \
    PUT_REAL(__builtin_elementwise_fma(x, y, (T)factor)), PUT_REAL(-x), PUT_REAL((float)x);        \
    PUT_REAL(__builtin_elementwise_sqrt(x)), PUT_REAL(__builtin_elementwise_abs(x));               \
    PUT_REAL(__builtin_elementwise_floor(x)), PUT_REAL(__builtin_elementwise_ceil(x));             \
    PUT_REAL(__builtin_elementwise_trunc(x)), PUT_REAL(__builtin_elementwise_rint(x));             \
    PUT_REAL(__builtin_elementwise_round(x)), PUT_REAL(__builtin_elementwise_copysign(x, y));      \
    PUT_REAL(__builtin_elementwise_minimumnum(x, y));                                              \
    PUT_REAL(__builtin_elementwise_maximum(x, y));                                                 \
    PUT((x < y) + 2 * (x >= y) + 4 * (x != y) + 8 * !(x > y) + 16 * __builtin_isunordered(x, y));  \
    PUT(x > -2e9 && x < 2e9 ? (int)x : 0), PUT(x > -1 && x < 4e9 ? (u32)x : 0);                    \
    PUT(x > -9e18 && x < 9e18 ? (long)x : 0), PUT(x > -1 && x < 1.8e19 ? (u64)x : 0);              \
    PUT_REAL((T)(short)a), PUT_REAL((T)(int)a), PUT_REAL((T)(u32)a), PUT_REAL((T)(long)a);         \
    PUT_REAL((T)(u64)a);                                                                           \
  }

static const char *const names[] = {"one", "three", "seventeen"};
static const short table[] = {-300, 2, 70, -1, 9, 0, 0, 0};

__attribute__((noinline)) static struct record bump(struct record record, short index) {
  record.letters[index]++;
  record.scale *= record.count;
  return record;
}

/* Neighbouring threads take different paths, and different numbers of turns. */
static u64 wander(u64 value, u64 *out) {
  for (int turn = value % 13; turn > 0; turn--)
    switch ((value += turn) % 7) {
    case 0: value *= 3; break;
    case 1: out[0] += value; continue;
    case 2: value ^= value >> 5; break;
    case 3: return value;
    case 4: out[1] ^= value; break;
    case 5: value = ~value;
    }
  return -value;
}

KERNEL kernel(const u64 *in, char small, u64 *out, float factor) {
  if (ITEM % 50 == 49)
    return;
  out += ITEM * RESULTS;
  u128 a = (u128)in[ITEM ^ 2] << 64 | in[ITEM], b = (u128)in[ITEM ^ 7] << 64 | in[ITEM ^ 1];
  INTEGERS(signed char, u8, 8)
  INTEGERS(short, u16, 16)
  INTEGERS(int, u32, 32)
  INTEGERS(long, u64, 64)
  INTEGERS(__int128, u128, 128)
  REALS(float, u32)
  REALS(double, u64)

  PUT(__builtin_rotateleft32(a, b)), PUT(__builtin_rotateright64(a, b));
  PUT(__builtin_bswap32(a)), PUT(__builtin_bswap64(a));
  PUT(__builtin_bitreverse32(a)), PUT(__builtin_bitreverse64(a));
  PUT((long)(int)a * (int)b), PUT((__int128)(long)a * (long)b >> 64), PUT((int)((u32)a << 7) >> 20);
  PUT(((const signed char *)in)[ITEM]), PUT(((const u16 *)in)[ITEM]);
  PUT(BITS(u32, BITS(char4, (u32)a) / 3 + (signed char)small));
  short2 left = BITS(short2, (u32)a), right = BITS(short2, (u32)b);
  PUT(BITS(u32, left + right)), PUT(BITS(u32, __builtin_elementwise_max(left, right)));
  PUT(__builtin_elementwise_max(__builtin_elementwise_min((int)a, (int)b), 0));
  float4 vector = ((const float4 *)in)[ITEM / 2] * factor;
  PUT_REAL(vector[0]), PUT_REAL(vector[1]), PUT_REAL(vector[2]), PUT_REAL(vector[3]);
  PUT_REAL((_Float16)BITS(float, (u32)a) * BITS(_Float16, (u16)b));

  PUT(names[(u64)a % 3][(u64)b % 3]), PUT(table[a & 7]);
  struct record record = bump((struct record){factor, a, "abcdefghijklmnopqrst"}, b & 15);
  PUT(record.letters[a & 15]), PUT_REAL(record.scale);
  out[2] = wander(a, out);
}
