// Prints "replaced" if it is compiled with the plugin, and "original" if not.

#include <cstdio>

bool is_replaced() { return false; }

int main() { std::puts(is_replaced() ? "replaced" : "original"); }
