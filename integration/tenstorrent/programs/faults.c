// Four launches in one call. With an argument, it then says so on standard error and waits, beside a
// child that outlives it.
#include "../../hazards/check.h"
#include <sys/wait.h>
#include <unistd.h>

__attribute__((noinline)) void steps(int n, int count, uint32_t *a, uint32_t *b) {
  for (int step = 0; step < count; step++) {
    for (int i = 0; i < n; i++)
      b[i] = a[i] * a[i + 1] + step;
    for (int i = 0; i < n; i++)
      a[i] = b[i] + b[i + 1];
  }
}

__attribute__((optnone)) int main(int argc, char **argv) {
  uint32_t *a = new_words(23);
  for (int call = 0; call < 2; call++)
    steps(20, 2, a, new_words(23));
  REPORT("a", a, 23);
  printf("children: %d\n", waitpid(-1, NULL, WNOHANG) != -1);
  if (argc > 1) {
    char byte;
    if (fork() == 0)
      _exit(read(0, &byte, 1));
    fprintf(stderr, "waiting\n");
    pause();
  }
}
