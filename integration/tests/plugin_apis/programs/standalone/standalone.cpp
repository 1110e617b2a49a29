// Builds, reads and edits an SDFG with no compiler around it, and prints its JSON.

#include <sdfg/builder/structured_sdfg_builder.h>

#include <cassert>
#include <iostream>

using namespace sdfg;
using namespace sdfg::data_flow;
using namespace sdfg::structured_control_flow;
using builder::StructuredSDFGBuilder;
using symbolic::Symbol;

const types::Scalar I32(types::PrimitiveType::Int32), F64(types::PrimitiveType::Double);

template <class Action> bool throws(const std::string &words, Action action) {
  try {
    action();
  } catch (const InvalidSDFGException &error) {
    return std::string(error.what()).find(words) != std::string::npos;
  }
  return false;
}

void declarations() {
  StructuredSDFGBuilder builder("first");
  const StructuredSDFG &sdfg = builder.subject();
  builder.set_name("second");
  Symbol n = builder.add_argument("n", I32), x = builder.add_argument("x", types::Pointer());
  builder.set_return_types({F64, types::PackedStructure({I32, F64})});
  assert(sdfg.name() == "second" && sdfg.signature() == "(i32, ptr) -> (f64, packed {i32, f64})");

  builder.add_variable("t", F64), builder.add_address("errno"), builder.add_stack_array("s", 24);
  builder.add_heap_array("h", 32), builder.workers();
  std::vector<Storage> storages;
  for (const Container &one : sdfg.containers()) storages.push_back(one.storage);
  using enum Storage;
  assert(storages == std::vector({Argument, Argument, Variable, Global, Stack, Heap, Workers}));
  assert(sdfg.container(Symbol("s")).bytes == 24 && sdfg.container(Symbol("v3")).symbol == "errno");
  Symbol own = builder.add_scratch_array("own", 8 * n, false);
  assert(sdfg.container(own).storage == Scratch && sdfg.scratch_bytes(own).text() == "8*v0");
  assert(sdfg.container(builder.add_scratch_array("all", n, true)).storage == SharedScratch);
  builder.set_facts(x, {.readable_bytes = 8, .is_constant = true});
  ObjectFacts facts = sdfg.container(x).facts;
  assert(facts.readable_bytes == 8 && facts.is_constant && !facts.is_unescaped && !facts.may_fold);

  LocationId outer = builder.add_location({.file = "a.c", .line = 1});
  builder.set_location(sdfg.root(), builder.add_location({"/d", "b.h", 2, 3, "g", 4, outer}));
  Location at = sdfg.location(sdfg.root().location());
  assert(at.directory == "/d" && at.file == "b.h" && at.function == "g" && at.inlined_at == outer);
  assert(at.line == 2 && at.column == 3 && at.function_line == 4);

  assert(!sdfg.work());
  builder.set_work((n + 1) * (n - 1) - (2 - n) * -n);
  assert(sdfg.work()->text() == "2*v0 - 1");
  auto span = sdfg.span_of(Memlet(x, {{n, 64}}, 8, F64));
  assert(span->base.text() == "v1" && span->start.text() == "64*v0 + 8");
  assert(span->bytes.text() == "8" && !sdfg.span_of(n) && sdfg.type_of(n) == I32);

  builder.assume_known(builder.add_variable("known", types::Type("i1")), {n});
  builder.assume_disjoint_or_same_base(Memlet::range(x, 0, n), Memlet::range(Symbol("v3"), 4, 4));
  assert(sdfg.to_text().find("assume Known: v9 = v0\n  assume Disjoint: v1[0 .. v0], v3[4 .. 8], "
                             "or the same base") != std::string::npos);
}

void kinds() {
  StructuredSDFGBuilder builder("kinds");
  Node root = builder.subject().root(), loop = builder.add_while(root);
  Symbol i = builder.add_counter("i"), sum = builder.add_counter("sum");
  builder.add_sequence(root), builder.add_for(root, i, 0, 1), builder.add_map(root, i, 0, 1);
  builder.add_reduce(root, i, 0, 1, {{Reducer::UMax, sum}}), builder.add_if_else(root, true);
  builder.add_return(root), builder.add_continue(loop, loop), builder.add_break(loop, loop);
  Node block = builder.add_block(root);
  builder.add_copy(block, sum, i), builder.add_printf(block, "");
  Node call = builder.add_call(block, "f", std::nullopt, {}, Effects::Errno);
  builder.add_keyword(call, "round.upward");
  builder.add_fence(block, Ordering::Release);
  builder.add_fresh(block, builder.add_stack_array("", 1));

  auto kinds_in = [](const Node &parent) {
    std::vector<Kind> all;
    for (const Node &child : parent.children()) all.push_back(child.kind());
    return all;
  };
  using enum Kind;
  assert(kinds_in(root) == std::vector({While, Sequence, For, Map, Reduce, IfElse, Return, Block}));
  assert(kinds_in(loop) == std::vector({Continue, Break}) && root.kind() == Body && !root.parent());
  assert(kinds_in(block) == std::vector({Tasklet, LibraryNode, Call, Atomic, Fresh}));
  assert(block.at(1).effects() == Effects::Output && call.effects() == Effects::Errno);
  assert(root.at(4).reductions().at(0).reducer == Reducer::UMax);
  assert(builder.subject().to_json().find("round.upward") != std::string::npos);

  // A copy's jumps go to the copy, and not to the original inside it.
  Node copy = builder.copy_node(loop, root, 0);
  builder.move_node(loop, copy);
  builder.move_node(copy.at(1), loop);
  assert(loop.at(1).target() == loop && loop.at(2).target() == copy);
}

void payloads() {
  StructuredSDFGBuilder builder("payloads");
  Node node = builder.add_library_node(builder.subject().root(), "any", "", std::nullopt, {});
  builder.set_payload(node, "/a~1b", R"([1, 2.5, "three"])");
  builder.set_payload(node, "/a~1b/-", "{}");
  builder.set_payload(node, "/a~1b/3/deep", "4");
  builder.set_payload(node, "/a~1b/0", "");
  assert(node.payload() == R"({"a/b":[2.5,"three",{"deep":4}]})" && node.payload("/b").empty());
  assert(node.payload_real("/a~1b/0") == 2.5 && node.payload_text("/a~1b/1") == "three");
  assert(node.payload_integer("/a~1b/2/deep") == 4 && node.payload_integer("/b", 9) == 9);
  assert(node.payload_length("/a~1b") == 3);
  assert(throws("`/a~1b` in the payload is not a number", [&] { node.payload_real("/a~1b"); }));
}

std::unique_ptr<StructuredSDFG> edited() {
  StructuredSDFGBuilder builder("edited");
  Node root = builder.subject().root();
  Symbol n = builder.add_argument("n", I32), x = builder.add_argument("x", types::Pointer());
  Symbol i = builder.add_counter("i");
  Node loop = builder.add_for(root, i, 0, n);
  Memlet element = Memlet::element(x, i, F64);
  Node scale = builder.add_tasklet(loop, TaskletCode::FAdd, element, {element, element});
  Node print = builder.add_printf(root, "done\n");

  // Handles outlive the edits around them.
  Node branch = builder.add_if_else(root, false);
  builder.move_node(branch, root, 0);
  builder.move_node(loop, branch.else_branch());
  builder.set_condition(branch, (n < 1 || n >= 9) && n != 20);
  builder.set_range(loop, loop.start() + 1, min(loop.end(), 8));
  builder.set_schedule(loop, "first");
  builder.set_payload(loop, "/chunk", "4");
  builder.set_schedule(loop, "second");
  builder.set_operator(scale, "fmul");
  builder.remove_input(scale, 0);
  builder.set_input(scale, 1, Constant(0.1));
  builder.set_flags(scale, Flags::Contract | Flags::NoNans);
  builder.set_output(builder.copy_node(scale, loop, 0), Memlet::element(x, -i, F64));
  builder.remove_node(*print.parent());
  assert(loop.parent() == branch.else_branch() && scale.parent()->position() == 1);
  assert(loop.payload() == R"({"chunk":4})" && (scale.flags() & Flags::NoNans) == Flags::NoNans);
  assert(root.find_all(Kind::Tasklet).at(1) == scale);

  auto sdfg = builder.move();
  assert(loop.schedule() == "second" && throws("has given up", [&] { builder.subject(); }));
  return sdfg;
}

int main() {
  declarations();
  kinds();
  payloads();
  std::cout << StructuredSDFG::from_json(edited()->to_json())->to_json();
}
