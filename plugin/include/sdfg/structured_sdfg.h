// One function as an SDFG. It needs neither the compiler nor a `Context`.
#pragma once

#include <sdfg/data_flow/memlet.h>
#include <sdfg/detail.h>
#include <sdfg/structured_control_flow/node.h>
#include <sdfg/symbolic/symbolic.h>
#include <sdfg/types/type.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace sdfg {

// Every function starts on the host. It is a loop's schedule that takes it to a device.
enum FunctionType { FunctionType_CPU };

enum class Storage : std::uint32_t {
  Argument = DOCC_STORAGE_ARGUMENT,
  Variable = DOCC_STORAGE_VARIABLE,
  Global = DOCC_STORAGE_GLOBAL,
  Stack = DOCC_STORAGE_STACK,
  Heap = DOCC_STORAGE_HEAP,
  Workers = DOCC_STORAGE_WORKERS,
  Scratch = DOCC_STORAGE_SCRATCH,
  SharedScratch = DOCC_STORAGE_SHARED_SCRATCH,
};

// As `docc_facts`.
struct ObjectFacts {
  std::uint64_t readable_bytes = 0;
  bool is_unescaped = false, is_constant = false, may_fold = false;
};

struct Container {
  symbolic::Symbol id;
  std::string name;
  types::Type type;
  Storage storage;
  std::string symbol;  // of a global
  std::uint64_t bytes; // of a stack or heap array
  ObjectFacts facts;
};

struct Location {
  std::string directory = {}, file = {};
  std::uint32_t line = 0, column = 0;
  std::string function = {};
  std::uint32_t function_line = 0;
  structured_control_flow::LocationId inlined_at = {};
};

// The bytes that a memlet touches.
struct Span {
  symbolic::Symbol base;
  symbolic::Expression start, bytes;
};

class StructuredSDFG {
public:
  // Takes over a handle of the C library.
  explicit StructuredSDFG(docc_sdfg *handle)
      : handle_(handle), root_(handle, detail::call(docc_sdfg_root, handle)) {}

  // Reads an SDFG, or a function of a module with that module's declarations.
  static std::unique_ptr<StructuredSDFG> from_json(const std::string &json,
                                                   const std::string &function = "") {
    return std::make_unique<StructuredSDFG>(
        docc_sdfg_from_json(detail::c_string(json), detail::c_string(function)));
  }

  // For the functions of <docc/sdfg.h>.
  docc_sdfg *raw() const { return handle_.get(); }

  void verify() const { detail::call(docc_sdfg_verify, raw()); }
  // Verifies it first.
  std::string to_json() const { return detail::call(docc_sdfg_to_json, raw()); }
  std::string to_text() const { return detail::call(docc_sdfg_to_text, raw()); }

  const structured_control_flow::Node &root() const { return root_; }
  std::string name() const { return detail::call(docc_sdfg_name, raw()); }
  // Such as "(i32, ptr) -> (f64)".
  std::string signature() const { return detail::call(docc_sdfg_signature, raw()); }

  std::optional<symbolic::Expression> work() const {
    std::string text = detail::call(docc_sdfg_work, raw());
    return text.empty() ? std::nullopt : std::optional(symbolic::Expression(text));
  }

  Container container(const symbolic::Symbol &id) const {
    docc_container one = detail::call(docc_sdfg_container, raw(), id);
    auto [readable_bytes, is_unescaped, is_constant, may_fold] = one.facts;
    return {symbolic::Symbol(one.id), one.name, types::Type(one.type), Storage{one.storage},
            one.symbol, one.bytes, {readable_bytes, is_unescaped, is_constant, may_fold}};
  }

  symbolic::Expression scratch_bytes(const symbolic::Symbol &array) const {
    return symbolic::Expression(detail::call(docc_sdfg_scratch_bytes, raw(), array));
  }

  std::vector<Container> containers() const {
    std::vector<Container> all;
    std::size_t count = detail::call(docc_sdfg_container_count, raw());
    for (std::size_t i = 0; i < count; i++) all.push_back(container(symbolic::Symbol::numbered(i)));
    return all;
  }

  Location location(structured_control_flow::LocationId id) const {
    docc_location at = detail::call(docc_sdfg_location, raw(), id);
    return {at.directory, at.file, at.line, at.column, at.function, at.function_line,
            structured_control_flow::LocationId{at.inlined_at}};
  }

  types::Type type_of(const data_flow::Operand &operand) const {
    return types::Type(detail::call(docc_sdfg_operand, raw(), operand).type);
  }

  // Only a memlet has one.
  std::optional<Span> span_of(const data_flow::Operand &operand) const {
    docc_operand parts = detail::call(docc_sdfg_operand, raw(), operand);
    if (!*parts.base) return std::nullopt;
    return Span{symbolic::Symbol(parts.base), symbolic::Expression(parts.start),
                symbolic::Expression(parts.bytes)};
  }

private:
  struct Free {
    void operator()(docc_sdfg *handle) const { docc_sdfg_free(handle); }
  };

  std::unique_ptr<docc_sdfg, Free> handle_;
  structured_control_flow::Node root_;
};

} // namespace sdfg
