// Starting the thread library makes system calls that fail. None may show in
// errno: not in the process's first loop, a new thread's, or a forked child's.
#include "check.h"
#include <errno.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static int rows, cols;
static double *grid;

__attribute__((noinline))
void step(long rows, long cols, double *a) {
  for (long i = 0; i < rows; i++)
    for (long j = 0; j < cols; j++)
      a[i * cols + j] = 0.7 * a[i * cols + j] + (double)(i - j);
}

static void *run(void *label) {
  // Volatile, or clang would pass the stored value straight to the load.
  volatile int *error = &errno;
  *error = EILSEQ;
  step(rows, cols, grid);
  printf("errno kept %d\n", *error == EILSEQ);
  REPORT(label, grid, rows * cols);
  return NULL;
}

int main(void) {
  rows = opaque(1200);
  cols = opaque(1001);
  grid = new_doubles(rows * cols);
  run("process");

  pthread_t thread;
  if (pthread_create(&thread, NULL, run, "thread") || pthread_join(thread, NULL))
    return 1;

  pid_t child = fork();
  if (child == 0) {
    alarm(20); // A stuck child must not linger after the test is abandoned.
    run("child");
    exit(0);
  }
  int status;
  if (child < 0 || waitpid(child, &status, 0) != child)
    return 1;
  printf("child status %d\n", status);
  free(grid);
}
