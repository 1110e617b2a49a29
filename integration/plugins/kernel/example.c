// The program whose `fill_random` the plugin replaces.
#include <inttypes.h>
#include <stdio.h>

uint64_t fill_random(uint64_t *out, int64_t count, uint64_t state) {
  for (int64_t i = 0; i < count; i++) // each from the one before
    out[i] = state = state * 6364136223846793005u + 1442695040888963407u;
  return state;
}

int main(void) {
  static uint64_t numbers[20000010];
  static const volatile int64_t counts[] = {-3, 0, 1, 4095, 4096, 4097, 20000003};
  uint64_t state = 1;
  for (int call = 0; call < 7; call++) {
    state = fill_random(numbers, counts[call], state);
    uint64_t hash = 0;
    for (int i = 0; i < 20000010; i++)
      hash = (hash ^ hash >> 29) * 31 + numbers[i];
    printf("%016" PRIx64 " %016" PRIx64 "\n", state, hash);
  }
}
