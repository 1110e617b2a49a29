// Builds and edits a StructuredSDFG. <docc/sdfg.h> has the details of each step.
#pragma once

#include <sdfg/data_flow/memlet.h>
#include <sdfg/data_flow/tasklet.h>
#include <sdfg/detail.h>
#include <sdfg/exceptions.h>
#include <sdfg/structured_control_flow/node.h>
#include <sdfg/structured_sdfg.h>
#include <sdfg/symbolic/symbolic.h>
#include <sdfg/types/type.h>

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace sdfg::builder {

// Why the guard has a condition.
enum class Reason : std::uint32_t {
  NoWrap = DOCC_REASON_NO_WRAP,
  InsideDimension = DOCC_REASON_INSIDE_DIMENSION,
  PositiveStride = DOCC_REASON_POSITIVE_STRIDE,
  Independent = DOCC_REASON_INDEPENDENT,
  NotEmpty = DOCC_REASON_NOT_EMPTY,
  NotFolded = DOCC_REASON_NOT_FOLDED,
  Profitable = DOCC_REASON_PROFITABLE,
};

// Every mistake throws an InvalidSDFGException: at once where it can, and otherwise from `move`.
class StructuredSDFGBuilder {
public:
  using Condition = symbolic::Condition;
  using Effects = data_flow::Effects;
  using Expression = symbolic::Expression;
  using Node = structured_control_flow::Node;
  using Operands = std::vector<data_flow::Operand>;
  using Place = data_flow::Place;
  using Symbol = symbolic::Symbol;
  using Text = std::string;
  using Type = types::Type;

  static constexpr std::size_t at_end = DOCC_AT_END;
  static constexpr const char *sequential = "sequential";
  static constexpr std::int32_t on_function = DOCC_ON_FUNCTION, on_result = DOCC_ON_RESULT;

  explicit StructuredSDFGBuilder(const Text &name, FunctionType = FunctionType_CPU)
      : sdfg_(std::make_unique<StructuredSDFG>(docc_sdfg_new(detail::c_string(name)))) {}
  explicit StructuredSDFGBuilder(std::unique_ptr<StructuredSDFG> sdfg) : sdfg_(std::move(sdfg)) {}

  StructuredSDFG &subject() const {
    if (!sdfg_) throw InvalidSDFGException("the builder has given up its SDFG");
    return *sdfg_;
  }

  // Verifies the SDFG, and gives it up.
  std::unique_ptr<StructuredSDFG> move() {
    subject().verify();
    return std::move(sdfg_);
  }

  // ---- Declarations. Names are optional, and need not be unique. ----

  void set_name(const Text &name) { run(docc_sdfg_set_name, name); }
  void set_return_type(const Type &type) { run(docc_sdfg_set_results, type); }
  // Several results are returned as a structure.
  void set_return_types(const std::vector<Type> &all) {
    run(docc_sdfg_set_results, detail::list(all));
  }

  Symbol add_argument(const Text &name, const Type &type) {
    return declare(docc_sdfg_add_argument, name, type);
  }
  Symbol add_variable(const Text &name, const Type &type) {
    return declare(docc_sdfg_add_variable, name, type);
  }
  // A variable that can count a loop.
  Symbol add_counter(const Text &name) { return add_variable(name, Type("i64")); }
  Symbol add_stack_array(const Text &name, std::uint64_t bytes, std::uint32_t align = 16) {
    return declare(docc_sdfg_add_stack_array, name, bytes, align);
  }
  Symbol add_heap_array(const Text &name, std::uint64_t bytes) {
    return declare(docc_sdfg_add_heap_array, name, bytes);
  }
  Symbol add_scratch_array(const Text &name, const symbolic::Expression &bytes, bool is_shared) {
    return declare(docc_sdfg_add_scratch_array, name, bytes, is_shared);
  }
  Symbol add_address(const Text &symbol) { return declare(docc_sdfg_add_address, symbol); }
  Symbol workers() { return declare(docc_sdfg_workers); }

  // The module's. Each returns the container that holds the address.
  Symbol add_global(const Text &symbol, const data_flow::Constant &initial) {
    return declare(docc_sdfg_add_global, symbol, initial, false);
  }
  Symbol add_constant_global(const Text &symbol, const data_flow::Constant &value) {
    return declare(docc_sdfg_add_global, symbol, value, true);
  }
  Symbol add_binding(const Text &symbol, const Type &type, std::uint32_t set,
                     std::uint32_t binding) {
    return declare(docc_sdfg_add_binding, symbol, type, set, binding);
  }
  Symbol add_built_in(const Text &symbol, const Type &type, const Text &built_in) {
    return declare(docc_sdfg_add_built_in, symbol, type, built_in);
  }
  Symbol add_spec_constant(const Text &symbol, std::uint32_t id,
                           const data_flow::Constant &otherwise) {
    return declare(docc_sdfg_add_spec_constant, symbol, id, otherwise);
  }
  void add_external(const Text &symbol) { run(docc_sdfg_add_external, symbol); }

  void set_facts(const Symbol &pointer, const ObjectFacts &facts) {
    auto [readable_bytes, is_unescaped, is_constant, may_fold] = facts;
    run(docc_sdfg_set_facts, pointer,
        docc_facts{readable_bytes, is_unescaped, is_constant, may_fold});
  }
  void set_distinct(const Symbol &a, const Symbol &b) { run(docc_sdfg_set_distinct, a, b); }
  data_flow::AliasClass add_class() { return data_flow::AliasClass{run(docc_sdfg_add_class)}; }
  void set_disjoint(data_flow::AliasClass a, data_flow::AliasClass b) {
    run(docc_sdfg_set_disjoint_classes, a, b);
  }

  structured_control_flow::LocationId add_location(const Location &at) {
    using detail::lower;
    docc_location raw{lower(at.directory), lower(at.file),   lower(at.function),  at.line,
                      at.column,           at.function_line, lower(at.inlined_at)};
    return structured_control_flow::LocationId{run(docc_sdfg_add_location, raw)};
  }
  void set_location(const Node &node, structured_control_flow::LocationId location) {
    run(docc_sdfg_set_location, node, location);
  }

  // ---- The guard. If it fails, the original code runs. ----

  void assume(Reason reason, const Condition &holds) { run(docc_sdfg_assume, reason, holds); }
  void assume_disjoint(const data_flow::Memlet &a, const data_flow::Memlet &b) {
    run(docc_sdfg_assume_disjoint, a, b, false);
  }
  void assume_disjoint_or_same_base(const data_flow::Memlet &a, const data_flow::Memlet &b) {
    run(docc_sdfg_assume_disjoint, a, b, true);
  }
  // Moves the operation out of the body.
  void assume_invariant(const Node &operation, const Condition &when) {
    run(docc_sdfg_assume_invariant, operation, when);
  }
  void assume_known(const Symbol &flag, const std::vector<Symbol> &values) {
    run(docc_sdfg_assume_known, flag, detail::list(values));
  }
  void set_work(const Expression &estimate) { run(docc_sdfg_set_work, estimate); }

  // ---- Control flow. Each node is added after its parent's other children. ----

  Node add_block(const Node &parent) { return add(docc_sdfg_add_block, parent); }
  Node add_sequence(const Node &parent) { return add(docc_sdfg_add_sequence, parent); }
  Node add_while(const Node &parent) { return add(docc_sdfg_add_while, parent); }
  Node add_break(const Node &parent, const Node &target) {
    return add(docc_sdfg_add_break, parent, target);
  }
  Node add_continue(const Node &parent, const Node &target) {
    return add(docc_sdfg_add_continue, parent, target);
  }
  Node add_return(const Node &parent, const Operands &values = {}) {
    return add(docc_sdfg_add_return, parent, detail::list(values));
  }
  Node add_constant_return(const Node &parent, const Text &value, const Type &type) {
    return add_return(parent, {data_flow::Constant(value, type)});
  }
  // Add to its `then_branch` and its `else_branch`.
  Node add_if_else(const Node &parent, const Condition &condition) {
    return add(docc_sdfg_add_if_else, parent, condition);
  }

  // The counter stops short of `end`.
  Node add_for(const Node &parent, const Symbol &counter, const Expression &start,
               const Expression &end) {
    return add(docc_sdfg_add_loop, parent, counter, start, end, nullptr);
  }
  Node add_map(const Node &parent, const Symbol &counter, const Expression &start,
               const Expression &end, const Text &schedule = sequential) {
    return add(docc_sdfg_add_loop, parent, counter, start, end, schedule);
  }
  Node add_reduce(const Node &parent, const Symbol &counter, const Expression &start,
                  const Expression &end,
                  const std::vector<structured_control_flow::Reduction> &reductions,
                  const Text &schedule = sequential) {
    Node loop = add_map(parent, counter, start, end, schedule);
    for (const auto &reduction : reductions) add_reduction(loop, reduction);
    return loop;
  }

  // ---- Operations. The parent is a block, or a node that will get a new one. ----

  Node add_tasklet(const Node &parent, const data_flow::Tasklet &tasklet, const Place &output,
                   const Operands &inputs, data_flow::Flags flags = data_flow::Flags::None) {
    Node node = add(docc_sdfg_add_tasklet, parent, tasklet, output, detail::list(inputs));
    set_flags(node, flags);
    return node;
  }
  // A load, a store or an assignment.
  Node add_copy(const Node &parent, const Place &to, const data_flow::Operand &from) {
    return add_tasklet(parent, data_flow::TaskletCode::Copy, to, {from});
  }
  Node add_call(const Node &parent, const Text &symbol, const Place &output,
                const Operands &arguments, Effects effects = Effects::Unknown) {
    return add(docc_sdfg_add_call, parent, symbol, effects, output, detail::list(arguments));
  }
  Node add_indirect_call(const Node &parent, const data_flow::Operand &function,
                         const Place &output, Operands arguments,
                         Effects effects = Effects::Unknown) {
    arguments.insert(arguments.begin(), function);
    return add_call(parent, "", output, arguments, effects);
  }
  Node add_library_node(const Node &parent, const Text &code, const Text &payload_json,
                        const Place &output, const Operands &inputs,
                        Effects effects = Effects::None) {
    return add(docc_sdfg_add_library_node, parent, code, payload_json, effects, output,
               detail::list(inputs));
  }
  Node add_printf(const Node &parent, const Text &format, const Operands &arguments = {},
                  const Place &printed = std::nullopt) {
    return add(docc_sdfg_add_printf, parent, format, printed, detail::list(arguments));
  }
  // `name` is one of LLVM's atomicrmw operators, such as "add". The memlet has an ordering.
  Node add_atomic_update(const Node &parent, const Text &name, const Place &old_value,
                         const data_flow::Memlet &memory, const data_flow::Operand &value) {
    return add_atomic(parent, name, old_value, {memory, value});
  }
  // The outcome is a structure of the old value and whether it was replaced.
  Node add_compare_exchange(const Node &parent, const Place &outcome,
                            const data_flow::Memlet &memory, const data_flow::Operand &expected,
                            const data_flow::Operand &desired, data_flow::Ordering on_failure,
                            bool is_weak = false) {
    Text name = "compare_exchange " + to_string(on_failure) + (is_weak ? " weak" : "");
    return add_atomic(parent, name, outcome, {memory, expected, desired});
  }
  Node add_fence(const Node &parent, data_flow::Ordering ordering) {
    return add_atomic(parent, "fence " + to_string(ordering), std::nullopt, {});
  }
  Node add_fresh(const Node &parent, const Symbol &stack_array) {
    return add(docc_sdfg_add_fresh, parent, stack_array);
  }

  // ---- Editing ----

  void move_node(const Node &node, const Node &parent, std::size_t position = at_end) {
    run(docc_sdfg_move, node, parent, position);
  }
  void move_children(const Node &from, const Node &to) {
    for (const Node &child : from.children()) move_node(child, to);
  }
  Node copy_node(const Node &node, const Node &parent, std::size_t position = at_end) {
    return add(docc_sdfg_copy, node, parent, position);
  }
  void remove_node(const Node &node) { run(docc_sdfg_remove, node); }

  void set_condition(const Node &if_else, const Condition &condition) {
    run(docc_sdfg_set_condition, if_else, condition);
  }
  void set_range(const Node &loop, const Expression &start, const Expression &end) {
    run(docc_sdfg_set_range, loop, start, end);
  }
  // A schedule makes a For a Map, and an empty one makes any loop a For.
  void set_schedule(const Node &loop, const Text &schedule) {
    run(docc_sdfg_set_schedule, loop, schedule);
  }
  void add_reduction(const Node &loop, const structured_control_flow::Reduction &reduction) {
    Text reducer = to_string(reduction.reducer);
    const char *stamp = reduction.stamp ? detail::lower(*reduction.stamp) : nullptr;
    run(docc_sdfg_add_reduction, loop,
        docc_reduction{reducer.c_str(), detail::lower(reduction.variable), stamp});
  }
  // Of a library node, or of a loop's schedule. Empty JSON removes what the pointer names.
  void set_payload(const Node &node, const Text &pointer, const Text &json) {
    run(docc_sdfg_set_payload, node, pointer, json);
  }

  // Its tasklet, callee, code or atomic, as `Node::name` gives it.
  void set_operator(const Node &operation, const Text &name) {
    run(docc_sdfg_set_operator, operation, name);
  }
  void set_flags(const Node &operation, data_flow::Flags flags) {
    run(docc_sdfg_set_flags, operation, flags);
  }
  // One past the last appends.
  void set_input(const Node &node, std::size_t index, const data_flow::Operand &operand) {
    run(docc_sdfg_set_input, node, index, operand);
  }
  void remove_input(const Node &node, std::size_t index) {
    run(docc_sdfg_set_input, node, index, nullptr);
  }
  void set_output(const Node &operation, const Place &place) {
    run(docc_sdfg_set_output, operation, place);
  }

  void set_variadic(const Node &call, std::uint32_t fixed_arguments) {
    run(docc_sdfg_set_variadic, call, fixed_arguments);
  }
  void set_convention(const Node &call, std::uint32_t number) {
    run(docc_sdfg_set_convention, call, number);
  }
  void add_keyword(const Node &call, const Text &word) { run(docc_sdfg_add_keyword, call, word); }
  // `position` is `on_function`, `on_result` or the number of an argument.
  void add_attribute(const Node &call, std::int32_t position, const Text &name,
                     const Text &value = "") {
    run(docc_sdfg_add_attribute, call, position, name, value);
  }

private:
  template <class Result, class... Parameters, class... Arguments>
  Result run(Result (*function)(docc_sdfg *, Parameters...), const Arguments &...arguments) {
    return detail::call(function, subject().raw(), arguments...);
  }

  template <class... Arguments> Symbol declare(const Arguments &...arguments) {
    return Symbol(run(arguments...));
  }

  template <class... Arguments> Node add(const Arguments &...arguments) {
    return Node(subject().raw(), run(arguments...));
  }

  Node add_atomic(const Node &parent, const Text &name, const Place &output,
                  const Operands &inputs) {
    return add(docc_sdfg_add_atomic, parent, name, output, detail::list(inputs));
  }

  std::unique_ptr<StructuredSDFG> sdfg_;
};

} // namespace sdfg::builder
