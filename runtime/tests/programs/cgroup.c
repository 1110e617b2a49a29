/* Preloaded, it puts the process in the cgroup that the file TEST_CGROUP describes. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

int open64(const char *path, int flags, ...) {
  int is_asked = strcmp(path, "/proc/self/cgroup") == 0;
  return openat(AT_FDCWD, is_asked ? getenv("TEST_CGROUP") : path, flags, 0600);
}
