/* A shared library with regions, one of them in its destructor. */
#include "harness.h"

REGION(in_library);
REGION(in_library_destructor);

int call(void) { return threads_for(&in_library, LARGE); }

__attribute__((destructor)) static void unload(void) { threads_for(&in_library_destructor, LARGE); }
