// What each kind of callback is given. <docc/plugin.h> has the details.
#pragma once

#include <sdfg/builder/structured_sdfg_builder.h>
#include <sdfg/plugins/callback.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace sdfg::plugins {

// Asks whether to replace a function.
class Lookup : public Handle<docc_lookup, docc_lookup_callback> {
public:
  using Handle::Handle;

  // Mangled.
  std::string name() const { return raw()->name; }
  // What its replacement must take and return, such as "(i32, ptr) -> (f64)".
  std::string signature() const { return raw()->signature; }
  // Adds an SDFG to the answer. One must have the function's name, and the others are its helpers.
  void answer(const StructuredSDFG &sdfg) const { raw()->answer(raw(), sdfg.to_json().c_str()); }
};

// A handle that shows part of the SDFG being compiled, as a view.
template <class Raw, class RawCallback> class Viewing : public Handle<Raw, RawCallback> {
public:
  using Handle<Raw, RawCallback>::Handle;

  // The view is read on first use. Changes reach docc only through a `replace`.
  builder::StructuredSDFGBuilder &builder() {
    if (!view_) {
      view_.emplace(std::make_unique<StructuredSDFG>(docc_sdfg_from_view(this->raw()->sdfg)));
    }
    return *view_;
  }
  const StructuredSDFG &sdfg() { return builder().subject(); }

protected:
  structured_control_flow::Node top(std::size_t position) { return sdfg().root().at(position); }

private:
  std::optional<sdfg::builder::StructuredSDFGBuilder> view_;
};

// One library node, being read or written.
class Payload : public Viewing<docc_payload, docc_payload_callback> {
public:
  using Viewing::Viewing;

  structured_control_flow::Node library_node() { return top(0).at(0); }
  std::string json() const { return raw()->payload; }
  void replace(const std::string &json) const { raw()->set_payload(raw(), detail::c_string(json)); }
};

// Lowers a node to other nodes. Without a `replace`, the node stays.
class Rewrite : public Viewing<docc_rewrite, docc_rewrite_callback> {
public:
  using Viewing::Viewing;

  // The first node of the view, so ask before editing. A library node is in a block of its own.
  structured_control_flow::Node node() { return top(0); }
  structured_control_flow::Node library_node() { return top(0).at(0); }
  // The view's body, as `builder` has left it, takes the node's place.
  void replace() { raw()->replace(raw(), sdfg().to_json().c_str()); }
};

// A value in generated code. It belongs to the emitter that made it.
enum class Value : docc_value { None };

struct Outlined {
  // void (void *context, int64_t begin, int64_t end, int64_t worker)
  Value function;
  Value context;
  std::uint64_t context_bytes;
};

// Lowers a node to code, which each function appends.
class Emitter : public Viewing<docc_emitter, docc_emitter_callback> {
public:
  using Viewing::Viewing;

  structured_control_flow::Node node() { return top(0); }
  structured_control_flow::Node library_node() { return top(0).at(0); }

  // A counted loop's bounds, or inside `outline` those of the piece to run.
  Value begin() const { return Value{raw()->begin}; }
  Value end() const { return Value{raw()->end}; }
  Value workers() const { return Value{raw()->workers}; }
  Value worker() const { return Value{raw()->worker}; }

  // These take no aggregate constant, and no memlet that has qualifiers.
  Value read(const data_flow::Operand &operand) const { return make(raw()->read, operand); }
  void write(const data_flow::Place &place, Value value) const { run(raw()->write, place, value); }

  // A library node's edges. Only memlets have addresses.
  Value input(std::size_t index) const { return make(raw()->input, index); }
  Value input_address(std::size_t index) const { return make(raw()->input_address, index); }
  void set_output(Value value) const { run(raw()->set_output, value); }
  Value output_address() const { return make(raw()->output_address); }

  // The address of a constant C string.
  Value string(const std::string &text) const { return make(raw()->string, text); }
  // Calls a C function that the program links. By default it returns nothing.
  Value call(const std::string &symbol, const std::vector<Value> &arguments,
             const types::Type &result = types::Scalar(types::PrimitiveType::Void)) const {
    std::vector<docc_value> all;
    for (Value argument : arguments) all.push_back(detail::lower(argument));
    const char *type = result.text().empty() ? nullptr : detail::lower(result);
    return make(raw()->call_function, symbol, type, all.data(), all.size());
  }

  // The node as docc lowers it by itself.
  void lower() const { run(raw()->lower); }
  // Some iterations of a counted loop, in order.
  void iterate(Value from, Value to) const { run(raw()->iterate, from, to); }
  // A new function for pieces of a counted loop. `body` emits it, with an emitter of its own.
  Outlined outline(std::function<void(Emitter &)> body) const {
    docc_outlined made = raw()->outline(raw(), {&trampoline<Emitter>, &body});
    return {Value{made.function}, Value{made.context}, made.context_bytes};
  }

  // For plugins that set `llvm_major`: an LLVMBuilderRef, and conversions of LLVMValueRef.
  // Each throws where the C ABI gives null, on which LLVM would crash.
  void *llvm_builder() const { return present(raw()->llvm_builder(raw())); }
  void *to_llvm(Value value) const { return present(raw()->to_llvm(raw(), detail::lower(value))); }
  Value from_llvm(void *value) const { return make(raw()->from_llvm, value); }

private:
  template <class Function, class... Arguments>
  void run(Function function, const Arguments &...arguments) const {
    function(raw(), detail::lower(arguments)...);
  }

  template <class Function, class... Arguments>
  Value make(Function function, const Arguments &...arguments) const {
    return Value{function(raw(), detail::lower(arguments)...)};
  }

  // docc has noted the cause already, and reports that.
  static void *present(void *pointer) {
    if (!pointer) throw std::logic_error("the emitter has failed");
    return pointer;
  }
};

// All that a nest touches through `base` lies from `begin` up to `end` bytes past it.
struct Extent {
  symbolic::Symbol base;
  symbolic::Expression begin, end;
  bool is_read, is_written, is_conditional;
};

// One outermost loop, on its way through a target's schedulers.
class Nest : public Viewing<docc_nest, docc_nest_callback> {
public:
  using Viewing::Viewing;

  // Ask before editing: it goes by position.
  structured_control_flow::Node loop() { return top(raw()->root); }
  const docc_machine &machine() const { return raw()->machine; }
  // Its loops are in their final shape, and only schedules may change.
  bool is_tuned() const { return raw()->is_tuned; }
  void set_tuned() const { raw()->is_tuned = true; }

  // The view, as `builder` has left it, takes the nest's place. `loop` is a child of its root.
  void replace(const structured_control_flow::Node &loop) {
    if (loop.parent() != sdfg().root()) {
      throw InvalidSDFGException("a nest's loop must be a child of the view's root");
    }
    raw()->replace(raw(), sdfg().to_json().c_str(), loop.position());
  }
  // A remark's name, a phrase for it, and roughly how many times faster the nest gets.
  void improved(const std::string &name, const std::string &description, double gain) const {
    raw()->improved(raw(), detail::c_string(name), detail::c_string(description), gain);
  }
  void decline(const std::string &reason) const { raw()->decline(raw(), detail::c_string(reason)); }

  // The program's memory that the nest touches, unless some of it is not known beforehand.
  std::optional<std::vector<Extent>> extents() const {
    const docc_extent *first = nullptr;
    std::size_t count = 0;
    if (!raw()->extents(raw(), &first, &count)) return std::nullopt;
    std::vector<Extent> all;
    for (const docc_extent *one = first; one != first + count; one++) {
      all.push_back({symbolic::Symbol::numbered(one->base), symbolic::Expression(one->begin),
                     symbolic::Expression(one->end), one->is_read, one->is_written,
                     one->is_conditional});
    }
    return all;
  }
};

// Asks how to cut up a contraction.
class Tiling : public Handle<docc_tiling, docc_tiling_callback> {
public:
  using Handle::Handle;

  const docc_machine &machine() const { return raw()->machine; }
  const docc_product &product() const { return raw()->product; }
  void set_blocking(const docc_blocking &blocking) const { raw()->blocking = blocking; }
};

} // namespace sdfg::plugins
