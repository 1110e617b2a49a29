/* What isl uses in place of `stderr`. See build.rs. */
#include <stdio.h>

__attribute__((visibility("hidden"))) FILE *docc_isl_stderr;

__attribute__((constructor)) static void find_stderr(void) { docc_isl_stderr = stderr; }
