#pragma once
#include "../dataflow_api.h"

struct Printer {
  template <class T> Printer operator<<(T value) { return standin::print(value), *this; }
};
#define DPRINT Printer()
#define ENDL() "\n"
