// What the builder and the nodes throw.
#pragma once

#include <stdexcept>

namespace sdfg {

// An SDFG that has thrown it is spoilt: every later use throws the same.
class InvalidSDFGException : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

} // namespace sdfg
