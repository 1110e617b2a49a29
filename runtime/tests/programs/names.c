/* Takes the names that TAKEN lists, as `OWN(read) OWN(times)`. Calling one ends the program. */
#define OWN(name) \
  void own_##name(void) __asm__(#name); \
  void own_##name(void) { __builtin_trap(); }

TAKEN
