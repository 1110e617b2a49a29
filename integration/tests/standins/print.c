/* One thread prints, through each vendor's protocol. */
#include "kernel.h"

#define FORMAT "%s|%5d|%#lx|%-8.3f|%*c|100%%\n"

u64 __ockl_printf_begin(u64);
u64 __ockl_printf_append_string_n(u64, const char *, u64, int);
u64 __ockl_printf_append_args(u64, int, u64, u64, u64, u64, u64, u64, u64, int);

KERNEL kernel(const u64 *in, char small, u64 *out, float factor) {
  if (ITEM != 200)
    return;
#ifdef __AMDGCN__
  u64 message = __ockl_printf_append_string_n(__ockl_printf_begin(0), FORMAT, sizeof FORMAT, 0);
  message = __ockl_printf_append_string_n(message, "text", 5, 0);
  u64 real = BITS(u64, (double)factor);
  __ockl_printf_append_args(message, 5, (u32)small, -1ul, real, 3, 'c', 0, 0, 1);
#else
  printf(FORMAT, "text", small, -1ul, factor, 3, 'c');
#endif
}
