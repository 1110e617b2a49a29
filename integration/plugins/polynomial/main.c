/* Prints "371 123.5" if it is compiled with the plugin, and "0 0" if not. */

#include <stdio.h>

double ascending(double x) { return 0 * x; }
double descending(double x) { return 0 * x; }

int main(void) { printf("%g %g\n", ascending(10), descending(10)); }
