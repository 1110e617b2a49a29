// The arithmetic that kernels take from libgcc on a card.
#pragma once
#include <bit>
#include <cstdint>

namespace docc {

inline float real(uint32_t bits) { return std::bit_cast<float>(bits); }
inline double real(uint64_t bits) { return std::bit_cast<double>(bits); }
inline uint32_t bits(float value) { return std::bit_cast<uint32_t>(value); }
inline uint64_t bits(double value) { return std::bit_cast<uint64_t>(value); }

#define BOTH_SIZES(name, operation) \
  uint32_t name(uint32_t a, uint32_t b) { return bits(real(a) operation real(b)); } \
  uint64_t name(uint64_t a, uint64_t b) { return bits(real(a) operation real(b)); }
BOTH_SIZES(fadd, +)
BOTH_SIZES(fsub, -)
BOTH_SIZES(fmul, *)
BOTH_SIZES(fdiv, /)
uint64_t fpext(uint32_t a) { return bits(double(real(a))); }
uint32_t fptrunc(uint64_t a) { return bits(float(real(a))); }

} // namespace docc
