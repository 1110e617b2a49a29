// Goes wrong in the way that the environment variable FAULT names.

#include <sdfg/plugins/plugins.h>

#include <cstdlib>
#include <stdexcept>

namespace {

using namespace sdfg::plugins;

bool is(const std::string &fault) { return fault == std::getenv("FAULT"); }

void add_entries(Context &context) {
  if (is("register")) throw std::runtime_error("no entries today");
  context.get_map_dispatcher_registry().add("faulty", {.emit = [](Emitter &emitter) {
    emitter.outline([](Emitter &) { throw std::runtime_error("no outline today"); });
  }});
  if (is("null entry")) context.get_scheduler_registry().add("faulty", nullptr);
}

Answer look_up(const std::string &name) {
  if (is("lookup")) throw std::runtime_error("no answer today");
  if (is("integer")) throw 42;
  sdfg::builder::StructuredSDFGBuilder builder(name);
  auto root = builder.subject().root();
  if (is("builder")) builder.add_if_else(root, sdfg::symbolic::Symbol("nothing") > 0);
  if (is("invalid")) builder.set_return_type(sdfg::types::Pointer());
  if (is("outline")) builder.add_map(root, builder.add_counter("i"), 0, 9, "faulty");
  Answer answer;
  answer.push_back(is("null SDFG") ? nullptr : builder.move());
  return answer;
}

} // namespace

extern "C" Plugin register_docc_plugin() {
  if (is("omitted")) return {.name = "faulty", .register_plugin_callback = add_entries};
  Plugin plugin{.name = "faulty", .register_plugin_callback = add_entries, .sdfg_lookup = look_up};
  if (is("nullptr")) plugin.register_plugin_callback = nullptr;
  if (is("empty register")) plugin.register_plugin_callback = std::function<void(Context &)>();
  if (is("empty lookup")) plugin.sdfg_lookup = std::function<Answer(std::string)>();
  if (is("null pointer")) plugin.sdfg_lookup = static_cast<void (*)(Lookup &)>(nullptr);
  return plugin;
}
