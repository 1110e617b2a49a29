// The types of containers and edges. Each is a value, which holds its text form.
#pragma once

#include <sdfg/detail.h>

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace sdfg::types {

// Signedness belongs to tasklets, so `UInt32` is another name for `Int32`.
enum class PrimitiveType {
  Void,
  Bool,
  Int8,
  Int16,
  Int32,
  Int64,
  Int128,
  Half,
  BFloat,
  Float,
  Double,
  Extended, // the x87 format of 80 bits
  Quad,
  UInt8 = Int8,
  UInt16 = Int16,
  UInt32 = Int32,
  UInt64 = Int64,
  UInt128 = Int128,
};

class Type {
public:
  // Such as "f32x8". It is checked where it is used.
  explicit Type(std::string text) : text_(std::move(text)) {}

  const std::string &text() const { return text_; }
  bool operator==(const Type &) const = default;

private:
  std::string text_;
};

class Scalar : public Type {
public:
  explicit Scalar(PrimitiveType primitive) : Type(layout(primitive).name), primitive_(primitive) {}

  PrimitiveType primitive_type() const { return primitive_; }
  // What one takes in an array.
  std::int64_t bytes() const { return layout(primitive_).bytes; }

private:
  struct Layout {
    const char *name;
    std::int64_t bytes;
  };

  static Layout layout(PrimitiveType primitive) {
    const Layout all[] = {{"", 0},    {"i1", 1},    {"i8", 1},   {"i16", 2},  {"i32", 4},
                          {"i64", 8}, {"i128", 16}, {"f16", 2},  {"bf16", 2}, {"f32", 4},
                          {"f64", 8}, {"f80", 16},  {"f128", 16}};
    return all[static_cast<int>(primitive)];
  }

  PrimitiveType primitive_;
};

// An address. What is behind it is up to each memlet.
struct Pointer : Type {
  Pointer() : Type("ptr") {}
};

struct Vector : Type {
  Vector(const Type &lane, std::uint32_t lanes) : Type(lane.text() + "x" + std::to_string(lanes)) {}
};

struct Array : Type {
  Array(const Type &item, std::uint64_t count)
      : Type("[" + item.text() + "; " + std::to_string(count) + "]") {}
};

struct Structure : Type {
  explicit Structure(const std::vector<Type> &fields) : Type("{" + detail::list(fields) + "}") {}
};

struct PackedStructure : Type {
  explicit PackedStructure(const std::vector<Type> &fields)
      : Type("packed " + Structure(fields).text()) {}
};

} // namespace sdfg::types
