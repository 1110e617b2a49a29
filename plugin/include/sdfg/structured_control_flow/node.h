// Reads one node of an SDFG's tree. The builder changes it.
#pragma once

#include <sdfg/data_flow/memlet.h>
#include <sdfg/data_flow/tasklet.h>
#include <sdfg/detail.h>
#include <sdfg/symbolic/symbolic.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace sdfg::structured_control_flow {

enum class Kind : std::uint32_t {
  Body = DOCC_KIND_BODY, // the root, or a branch
  Block = DOCC_KIND_BLOCK,
  Sequence = DOCC_KIND_SEQUENCE,
  For = DOCC_KIND_FOR,
  Map = DOCC_KIND_MAP,
  Reduce = DOCC_KIND_REDUCE,
  While = DOCC_KIND_WHILE,
  IfElse = DOCC_KIND_IF_ELSE,
  Break = DOCC_KIND_BREAK,
  Continue = DOCC_KIND_CONTINUE,
  Return = DOCC_KIND_RETURN,
  Tasklet = DOCC_KIND_TASKLET,
  Call = DOCC_KIND_CALL,
  LibraryNode = DOCC_KIND_LIBRARY_NODE,
  Atomic = DOCC_KIND_ATOMIC,
  Fresh = DOCC_KIND_FRESH,
};

// With `Latest`, the last iteration to set the variable wins.
SDFG_NAMED_ENUM(Reducer, Add, Mul, And, Or, Xor, SMin, SMax, UMin, UMax, FAdd, FMul, FMin, FMax,
                Latest)

struct Reduction {
  Reducer reducer;
  symbolic::Symbol variable;
  // For `Latest`: the body sets it to the counter whenever it sets the variable.
  std::optional<symbolic::Symbol> stamp = std::nullopt;
};

enum class LocationId : std::uint32_t { None };

// A control-flow node or an operation. It is a small value, which stays valid while other nodes
// come and go. It throws once it or its SDFG is gone, and if asked what its kind does not have.
class Node {
public:
  Node(docc_sdfg *sdfg, docc_node id) : sdfg_(sdfg), id_(id) {}

  docc_node raw() const { return id_; }
  bool operator==(const Node &) const = default;

  Kind kind() const { return static_cast<Kind>(get(docc_sdfg_kind)); }
  LocationId location() const { return static_cast<LocationId>(get(docc_sdfg_location_of)); }
  std::optional<Node> parent() const { return optional(get(docc_sdfg_parent)); }
  std::size_t position() const { return get(docc_sdfg_position); }
  std::size_t size() const { return get(docc_sdfg_child_count); }
  Node at(std::size_t position) const { return Node(sdfg_, get(docc_sdfg_child, position)); }

  // Both lists are copies, so the tree can be edited on the way through one.
  std::vector<Node> children() const {
    std::vector<Node> all;
    for (std::size_t i = 0, count = size(); i < count; i++) all.push_back(at(i));
    return all;
  }
  // Each node of that kind inside this one, parents first.
  std::vector<Node> find_all(Kind wanted) const {
    std::vector<Node> found;
    for (const Node &child : children()) {
      if (child.kind() == wanted) found.push_back(child);
      for (const Node &inner : child.find_all(wanted)) found.push_back(inner);
    }
    return found;
  }

  // An if-else.
  symbolic::Condition condition() const { return symbolic::Condition(get(docc_sdfg_condition)); }
  Node then_branch() const { return branch(0); }
  Node else_branch() const { return branch(1); }

  // A break or a continue. It has no target if it leaves a view.
  std::optional<Node> target() const { return optional(get(docc_sdfg_target)); }

  // A counted loop. A For's schedule is empty.
  symbolic::Symbol counter() const { return symbolic::Symbol(get(docc_sdfg_loop).counter); }
  symbolic::Expression start() const { return symbolic::Expression(get(docc_sdfg_loop).start); }
  symbolic::Expression end() const { return symbolic::Expression(get(docc_sdfg_loop).end); }
  std::string schedule() const { return get(docc_sdfg_loop).schedule; }
  std::vector<Reduction> reductions() const {
    std::vector<Reduction> all;
    for (std::size_t i = 0, count = get(docc_sdfg_loop).reduction_count; i < count; i++) {
      docc_reduction one = get(docc_sdfg_reduction, i);
      all.push_back({reducer_named(one.reducer), symbolic::Symbol(one.variable)});
      if (*one.stamp) all.back().stamp = symbolic::Symbol(one.stamp);
    }
    return all;
  }

  // An operation. Its name is that of its tasklet, callee, code or atomic. A return has inputs too.
  std::string name() const { return get(docc_sdfg_operator); }
  data_flow::Flags flags() const { return data_flow::Flags{get(docc_sdfg_flags)}; }
  data_flow::Effects effects() const { return data_flow::Effects{get(docc_sdfg_effects)}; }
  data_flow::Place output() const { return data_flow::Place(get(docc_sdfg_output)); }
  data_flow::Operand input(std::size_t index) const {
    return data_flow::Operand(get(docc_sdfg_input, index));
  }
  std::vector<data_flow::Operand> inputs() const {
    std::vector<data_flow::Operand> all;
    for (std::size_t i = 0, count = get(docc_sdfg_input_count); i < count; i++) {
      all.push_back(input(i));
    }
    return all;
  }

  // A library node's payload, or the settings of a loop's schedule, at a JSON pointer such as
  // "/sizes/0". `payload` gives JSON, which is empty if nothing is there.
  std::string payload(const std::string &at = "") const { return get(docc_sdfg_payload, at); }
  std::string payload_text(const std::string &at, const std::string &otherwise = "") const {
    return get(docc_sdfg_payload_text, at, otherwise);
  }
  std::int64_t payload_integer(const std::string &at, std::int64_t otherwise = 0) const {
    return get(docc_sdfg_payload_integer, at, otherwise);
  }
  double payload_real(const std::string &at, double otherwise = 0) const {
    return get(docc_sdfg_payload_real, at, otherwise);
  }
  std::size_t payload_length(const std::string &at) const {
    return get(docc_sdfg_payload_length, at);
  }

private:
  template <class Result, class... Parameters, class... Arguments>
  Result get(Result (*function)(docc_sdfg *, Parameters...), const Arguments &...arguments) const {
    return detail::call(function, sdfg_, id_, arguments...);
  }

  std::optional<Node> optional(docc_node id) const {
    return id ? std::optional(Node(sdfg_, id)) : std::nullopt;
  }

  Node branch(std::size_t position) const {
    get(docc_sdfg_condition); // Only an if-else has one.
    return at(position);
  }

  static Reducer reducer_named(const std::string &name) {
    for (int i = 0; i <= static_cast<int>(Reducer::Latest); i++) {
      if (to_string(Reducer{i}) == name) return Reducer{i};
    }
    throw InvalidSDFGException("these headers do not know the reducer `" + name + "`");
  }

  docc_sdfg *sdfg_;
  docc_node id_;
};

} // namespace sdfg::structured_control_flow
