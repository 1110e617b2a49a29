// Has an entry in each registry, and each leaves a trace in what `probed.c` prints.

#include <sdfg/plugins/plugins.h>

#include <llvm-c/Core.h>
#include <llvm/Config/llvm-config.h>

namespace {

using namespace sdfg::plugins;
using sdfg::builder::StructuredSDFGBuilder;
using sdfg::data_flow::Constant;
using sdfg::data_flow::TaskletCode;
using sdfg::structured_control_flow::Kind;
using sdfg::types::PrimitiveType;

const sdfg::types::Scalar I64(PrimitiveType::Int64);

// The library node multiplies by its factor, which may also be spelt as a word.
void read_scale(Payload &payload) {
  if (payload.library_node().payload("/factor") == "\"triple\"") payload.replace(R"({"factor":3})");
}

void write_scale(Payload &payload) {
  if (payload.json() == R"({"factor":3})") payload.replace(R"({"factor":"triple"})");
}

void rewrite_scale(Rewrite &rewrite) {
  auto node = rewrite.library_node();
  rewrite.builder().add_tasklet(*node.parent(), TaskletCode::Mul, node.output(),
                                {node.input(0), Constant(node.payload_integer("/factor"), I64)});
  rewrite.builder().remove_node(node);
  rewrite.replace();
}

void call_for_scale(Emitter &emitter) {
  Value factor = emitter.read(Constant(emitter.library_node().payload_integer("/factor"), I64));
  emitter.set_output(emitter.call("add", {emitter.input(0), factor}, I64));
}

void shift_for_scale(Emitter &emitter) {
  auto builder = static_cast<LLVMBuilderRef>(emitter.llvm_builder());
  auto input = static_cast<LLVMValueRef>(emitter.to_llvm(emitter.input(0)));
  auto bits = static_cast<unsigned>(emitter.library_node().payload_integer("/factor"));
  LLVMValueRef shifted = LLVMBuildShl(builder, input, LLVMConstInt(LLVMTypeOf(input), bits, 0), "");
  emitter.write(emitter.library_node().output(), emitter.from_llvm(shifted));
}

void schedule(Nest &nest) {
  auto loop = nest.loop();
  if (loop.kind() == Kind::For) return nest.decline("its iterations depend on each other");
  auto &builder = nest.builder();
  builder.set_schedule(loop, "probe." + nest.option("probe-maps").value_or("backwards"));
  builder.set_payload(loop, "/label", "\"scheduled\"");
  if (nest.option("probe-extents")) {
    for (const Extent &extent : nest.extents().value_or(std::vector<Extent>())) {
      auto print = builder.add_printf(nest.sdfg().root(),
                                      extent.is_written ? "writes %ld\n" : "reads %ld\n",
                                      {extent.end - extent.begin});
      builder.move_node(print, nest.sdfg().root(), loop.position());
    }
  }
  nest.replace(loop);
  nest.improved("Probed", "it is probed", 2);
}

void run_backwards(Rewrite &rewrite) {
  auto &builder = rewrite.builder();
  auto map = rewrite.node();
  auto step = builder.add_counter("step");
  auto loop = builder.add_for(rewrite.sdfg().root(), step, 0, map.end() - map.start());
  builder.add_copy(loop, map.counter(), map.end() - 1 - step);
  builder.add_printf(loop, map.payload_text("/label") + " %ld\n", {map.counter()});
  builder.move_children(map, loop);
  builder.remove_node(map);
  rewrite.replace();
}

void run_outlined(Emitter &emitter) {
  auto piece = emitter.outline([](Emitter &inner) { inner.iterate(inner.begin(), inner.end()); });
  emitter.call("run_piece", {piece.function, piece.context, emitter.begin(), emitter.end()});
}

// Leaves out the first iteration.
void reduce_the_rest(Emitter &emitter) {
  auto loop = emitter.node();
  emitter.call("note", {emitter.string(to_string(loop.reductions().at(0).reducer))});
  emitter.iterate(emitter.read(loop.start() + 1), emitter.end());
}

void swap_branches(Rewrite &rewrite) {
  rewrite.builder().set_condition(rewrite.node(), !rewrite.node().condition());
  rewrite.replace();
}

void announce_loop(Emitter &emitter) {
  emitter.call("note", {emitter.string("a loop for " + emitter.target())});
  emitter.lower();
}

void choose_tiles(Tiling &tiling) {
  auto size = static_cast<std::uint64_t>(tiling.integer_option("probe-tile", 12));
  tiling.set_blocking({.lanes = 16 / tiling.product().lane_bytes,
                       .register_rows = 2,
                       .register_vectors = 2,
                       .block_rows = 4,
                       .block_depth = 16,
                       .tile_rows = size,
                       .tile_columns = size});
}

void add_entries(Context &context) {
  context.get_library_node_serializer_registry().add("probe.scale", read_scale, write_scale);

  auto &library_nodes = context.get_library_node_dispatcher_registry();
  library_nodes.add("probe.scale", any_target, {.rewrite = rewrite_scale});
  library_nodes.add("probe.scale", "calling", {.emit = call_for_scale});
  library_nodes.add("probe.scale", "shifting", {.emit = shift_for_scale});

  context.get_map_dispatcher_registry().add("probe.backwards", {.rewrite = run_backwards});
  context.get_map_dispatcher_registry().add("probe.outlined", {.emit = run_outlined});
  context.get_reduce_dispatcher_registry().add("probe.backwards", {.emit = reduce_the_rest});
  context.get_node_dispatcher_registry().add(NodeKind::IfElse, "swapping", {swap_branches});
  context.get_node_dispatcher_registry().add(NodeKind::For, "announcing", {.emit = announce_loop});
  context.get_tile_target_registry().add("probe", choose_tiles);

  auto &schedulers = context.get_scheduler_registry();
  schedulers.add("probe", schedule);
  schedulers.add_target("probing", {.schedulers = {"parallelization", "probe"}});
  schedulers.add_target("tiling", {{"einsum", "probe"}, "probe", true});
  for (const char *name : {"calling", "shifting", "swapping", "announcing"}) {
    schedulers.add_target(name, {});
  }

  auto &options = context.option_registry();
  options.add_choice("probe-maps", {"backwards", "outlined", "unknown"}, "How maps run.");
  options.add_switch("probe-extents", "Print how many bytes each nest touches.");
  options.add_integer("probe-tile", "The size of a tile.");
  options.add_real("probe-weight", "A number to print.");
  options.add_text("probe-greeting", "WORD", "A word to print.");
}

void look_up(Lookup &lookup) {
  StructuredSDFGBuilder builder(lookup.name());
  auto root = builder.subject().root();
  if (lookup.name() == "scale" && lookup.signature() == "(i64) -> (i64)") {
    auto x = builder.add_argument("x", I64), y = builder.add_variable("y", I64);
    builder.set_return_type(I64);
    builder.add_library_node(root, "probe.scale", R"({"factor": "triple"})", y, {x});
    builder.add_return(root, {y});
  } else if (lookup.name() == "count") {
    auto n = builder.add_argument("n", I64), i = builder.add_counter("i");
    auto branch = builder.add_if_else(builder.add_for(root, i, 0, n), i == 0);
    builder.add_printf(branch.then_branch(), "first\n");
    builder.add_printf(branch.else_branch(), "later\n");
  } else if (lookup.name() == "greet") {
    builder.add_printf(root, lookup.option("probe-greeting").value_or("hello") + " %g\n",
                       {Constant(lookup.real_option("probe-weight", 1))});
  } else {
    return;
  }
  lookup.answer(builder.subject());
}

} // namespace

extern "C" Plugin register_docc_plugin() {
  return {.llvm_major = LLVM_VERSION_MAJOR,
          .name = "probe",
          .version = "1",
          .description = "an entry in each registry",
          .register_plugin_callback = add_entries,
          .sdfg_lookup = look_up};
}
