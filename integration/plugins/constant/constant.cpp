// The smallest useful plugin: whatever `bool is_replaced()` says in the source, it returns true.

#include <sdfg/builder/structured_sdfg_builder.h>
#include <sdfg/plugins/plugins.h>

namespace {

// docc asks about every function, by its mangled name. An empty answer leaves one alone.
std::list<std::unique_ptr<sdfg::StructuredSDFG>> replacements(const std::string &function) {
  std::list<std::unique_ptr<sdfg::StructuredSDFG>> answer;
  if (function != "_Z11is_replacedv") return answer;

  const sdfg::types::Scalar bit(sdfg::types::PrimitiveType::Bool);
  sdfg::builder::StructuredSDFGBuilder body(function, sdfg::FunctionType_CPU);
  body.set_return_type(bit);
  body.add_constant_return(body.subject().root(), "true", bit);
  answer.push_back(body.move());
  return answer;
}

} // namespace

extern "C" sdfg::plugins::Plugin register_docc_plugin() {
  return {
      .name = "constant",
      .version = "1.0",
      .description = "makes is_replaced() return true",
      // It is required, even with nothing to register.
      .register_plugin_callback = [](sdfg::plugins::Context &) {},
      .sdfg_lookup = replacements,
  };
}
