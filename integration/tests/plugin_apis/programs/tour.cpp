// Replaces `tour` in `toured.c` with an SDFG that has every construct, and prints what each gives.

#include <sdfg/plugins/plugins.h>

namespace {

using namespace sdfg;
using namespace sdfg::data_flow;
using builder::Reason;
using builder::StructuredSDFGBuilder;
using structured_control_flow::Node;
using structured_control_flow::Reducer;
using symbolic::Symbol;
using types::PrimitiveType;
using Code = TaskletCode;

const types::Scalar BIT(PrimitiveType::Bool), I8(PrimitiveType::Int8), I32(PrimitiveType::Int32),
    I64(PrimitiveType::Int64), F64(PrimitiveType::Double);
const types::Pointer POINTER;

struct Tour : StructuredSDFGBuilder {
  // int tour(int n, const double *x, double *y, int *shared)
  Node root = subject().root();
  Symbol n = add_argument("n", I32), x = add_argument("x", POINTER), y = add_argument("y", POINTER),
         shared = add_argument("shared", POINTER);

  Tour() : StructuredSDFGBuilder("tour") {}

  Symbol compute(const types::Type &type, const Tasklet &tasklet, const std::vector<Operand> &from,
                 Flags flags = Flags::None) {
    Symbol result = add_variable("", type);
    add_tasklet(root, tasklet, result, from, flags);
    return result;
  }

  void guard() {
    assume(Reason::NotEmpty, n > 0 && !(n > 100 || n == 50));
    assume_disjoint(Memlet::range(x, 0, 8 * n), Memlet::range(y, 0, 8 * n));
    Symbol first = add_variable("first", F64);
    assume_invariant(add_copy(root, first, Memlet::element(x, 0, F64)), n > 0);
    set_facts(shared, {.readable_bytes = 4});
    set_distinct(x, shared);
    add_printf(root, "invariant %g\n", {first});
  }

  void counted_loops() {
    AliasClass from = add_class(), to = add_class();
    set_disjoint(from, to);
    Symbol i = add_counter("i"), scratch = add_stack_array("scratch", 8);
    Node map = add_map(root, i, 0, n), block = add_block(map);
    set_location(map, add_location({.file = "tour.sdfg", .line = 7, .function = "tour"}));
    add_fresh(block, scratch);
    add_tasklet(block, Code::FMul, Memlet::element(scratch, 0, F64),
                {Memlet::element(x, i, F64).in_class(from), Constant(0.5)}, Flags::NoNans);
    add_copy(block, Memlet::element(y, i, F64).in_class(to), Memlet::element(scratch, 0, F64));

    Symbol j = add_counter("j"), stamp = add_counter("stamp");
    Symbol total = add_variable("total", I64), last = add_variable("last", I64);
    add_copy(root, total, Constant(0, I64));
    add_copy(root, last, Constant(-1, I64));
    Node reduce =
        add_reduce(root, j, 1, n + 1, {{Reducer::Add, total}, {Reducer::Latest, last, stamp}});
    add_tasklet(reduce, Code::Add, total, {total, j * j},
                Flags::NoSignedWrap | Flags::NoUnsignedWrap);
    Node is_third = add_if_else(reduce, j == 3 * div(j, 3)).then_branch();
    add_copy(is_third, last, 10 * j);
    add_copy(is_third, stamp, j);
    add_printf(root, "reduce %ld %ld\n", {total, last});

    Symbol row = add_counter("row");
    Node rows = add_for(root, row, max(n - 9, 0), min(n, 2));
    add_printf(rows, "row %ld %g\n", {row, Memlet(x, {{row, 16}}, 8, F64).aligned(4).unbounded()});
  }

  void jumps() {
    Symbol k = add_variable("k", I32), is_five = add_variable("is_five", BIT);
    add_copy(root, k, Constant(0, I32));
    Node outer = add_sequence(root), loop = add_while(outer);
    add_copy(loop, k, Operand(k + 1, I32));
    add_continue(add_if_else(loop, k <= 3).then_branch(), loop);
    add_tasklet(loop, Code::Eq, is_five, {k, Constant(5, I32)});
    Node branch = add_if_else(loop, is_five);
    add_break(branch.then_branch(), outer);
    add_printf(branch.else_branch(), "while %d\n", {k});
    add_printf(outer, "never\n");
  }

  void tasklets() {
    Symbol wide = compute(F64, Code::SiToFp, {n});
    Symbol whole = compute(F64, Code::FTrunc, {compute(F64, Code::Sqrt, {wide})});
    Symbol is_less = compute(BIT, Code::FOlt, {compute(F64, Code::FNeg, {whole}), Constant(0.0)});
    Symbol frozen = compute(F64, Code::Freeze, {whole});
    Symbol chosen = compute(F64, Code::Select, {is_less, frozen, wide});
    Symbol moved = compute(POINTER, Tasklet::offset(-8, {8}), {x, n}, Flags::InBounds);
    add_printf(root, "scalars %g %g\n", {chosen, Memlet::element(moved, 0, F64)});

    types::Vector lanes(I32, 4);
    Symbol all = compute(lanes, Code::Broadcast, {n});
    Symbol changed = compute(lanes, Code::InsertLane, {all, Constant(9, I32), Constant(0, I32)});
    Symbol mixed = compute(lanes, Tasklet::shuffle({7, 0, std::nullopt, 1}),
                           {changed, Constant("<10, 20, 30, 40>", lanes)});
    auto lane = [&](int at) { return compute(I32, Code::ExtractLane, {mixed, Constant(at, I32)}); };
    add_printf(root, "lanes %d %d %d\n", {lane(0), lane(1), lane(3)});

    types::Structure pair({I32, F64});
    Symbol made = compute(pair, Tasklet::insert_field(1), {Constant("<8, zero>", pair), wide});
    Symbol room = add_stack_array("room", 16, 8);
    add_copy(root, Memlet::range(room, 0, 16).holding(pair), made);
    add_printf(root, "fields %d %g\n",
               {compute(I32, Tasklet::extract_field(0), {made}), Memlet::element(room, 1, F64)});
  }

  void calls() {
    Symbol result = add_variable("result", I32);
    add_call(root, "twice", result, {n}, Effects::None);
    Node call = add_call(root, "add_up", result, {Constant(2, I32), result, Constant(100, I32)});
    set_variadic(call, 1);
    set_convention(call, 0);
    add_attribute(call, on_function, "nounwind");
    add_attribute(call, on_function, "no-trapping-math", "\"true\"");
    add_attribute(call, on_result, "noundef");
    Symbol narrow = add_variable("narrow", I32);
    add_attribute(add_indirect_call(root, add_address("widen"), narrow, {Constant(-3, I8)}), 0,
                  "signext");
    Symbol printed = add_variable("printed", I32);
    add_printf(root, "calls %d %d\n", {result, narrow}, printed);
    add_printf(root, "printed %d\n", {printed});
  }

  void atomics() {
    Memlet cell = Memlet::element(shared, 0, I32);
    Symbol old = add_variable("old", I32), outcome = add_variable("", types::Structure({I32, BIT}));
    add_atomic_update(root, "add", old, cell.atomic(Ordering::Relaxed), n);
    add_fence(root, Ordering::AcquireRelease);
    add_compare_exchange(root, outcome, cell.atomic(Ordering::Sequential), Operand(old + n, I32),
                         Constant(77, I32), Ordering::Relaxed);
    add_printf(root, "atomics %d %d %d %d\n",
               {old, compute(BIT, Tasklet::extract_field(1), {outcome}),
                cell.atomic(Ordering::Acquire), cell.as_volatile()});
  }

  void memory() {
    Symbol table = add_constant_global("table", Constant("<5, 6, 7>", types::Array(I32, 3)));
    Symbol buffer = add_heap_array("buffer", 12);
    add_library_node(root, "memory.copy", "", Memlet::range(buffer, 0, 12),
                     {Memlet::range(table, 0, 12)});
    add_library_node(root, "memory.fill", "", Memlet::range(buffer, 0, 4), {Constant(0, I8)});
    add_printf(root, "memory %d %d %ld\n",
               {Memlet::element(buffer, 0, I32), Memlet::element(buffer, 2, I32),
                min(workers(), 1)});
  }

  void globals() {
    Memlet visits = Memlet::element(add_global("visits", Constant(41, I32)), 0, I32);
    add_tasklet(root, Code::Add, visits, {visits, Constant(1, I32)});
    add_external("outside");
    Symbol vector_bytes = compute(
        I64, Code::Copy, {Memlet::element(add_built_in("width", I64, "vector_bytes"), 0, I64)});
    add_printf(root, "globals %d %d %d %d %ld\n",
               {visits, Memlet::element(add_address("outside"), 0, I32),
                Memlet::element(add_binding("bound", I32, 1, 2), 0, I32),
                Memlet::element(add_spec_constant("chosen", 7, Constant(1, I32)), 0, I32),
                min(vector_bytes, 16)});
  }
};

std::unique_ptr<StructuredSDFG> twice() {
  StructuredSDFGBuilder builder("twice");
  Symbol value = builder.add_argument("value", I32);
  builder.set_return_type(I32);
  builder.add_return(builder.subject().root(), {Operand(2 * value, I32)});
  return builder.move();
}

plugins::Answer look_up(std::string name) {
  plugins::Answer answer;
  if (name != "tour") return answer;
  Tour tour;
  tour.set_return_type(I32);
  for (auto part : {&Tour::guard, &Tour::counted_loops, &Tour::jumps, &Tour::tasklets, &Tour::calls,
                    &Tour::atomics, &Tour::memory, &Tour::globals}) {
    (tour.*part)();
  }
  tour.add_constant_return(tour.root, "1", I32);

  // What is read from an edge can be given back, and JSON holds all of it.
  std::string json = tour.subject().to_json();
  StructuredSDFGBuilder again(StructuredSDFG::from_json(json));
  for (const Node &block : again.subject().root().find_all(structured_control_flow::Kind::Block)) {
    for (const Node &node : block.children()) {
      std::size_t index = 0;
      for (const Operand &input : node.inputs()) again.set_input(node, index++, input);
      again.set_output(node, node.output());
      if (!node.name().empty()) again.set_operator(node, node.name());
    }
  }
  if (again.subject().to_json() != json) throw std::logic_error("the round trip changed the SDFG");

  answer.push_back(again.move());
  answer.push_back(twice());
  return answer;
}

} // namespace

extern "C" plugins::Plugin register_docc_plugin() {
  return {.name = "tour",
          .version = "1",
          .description = "every construct",
          .register_plugin_callback = [](auto &) {},
          .sdfg_lookup = look_up};
}
