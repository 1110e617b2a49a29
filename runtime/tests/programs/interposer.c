/* Stands in for some of libc, as an allocator or a tracing library does. */
#include <stddef.h>

#ifdef ALLOCATOR
void *__libc_malloc(size_t bytes);
long syscall(long number, ...);

void *malloc(size_t bytes) { return __libc_malloc(bytes); }
int munmap(void *memory, size_t bytes) { return syscall(11, memory, bytes); }
#else
long __read(int file, void *bytes, size_t count);

long read(int file, void *bytes, size_t count) { return __read(file, bytes, count); }
#endif
