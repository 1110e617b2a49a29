// Misuses of an emitter that Rust's types rule out. It takes over the loops of the probe's `shown`.
#include <docc/plugin.h>
#include <string.h>

static int is_asked_for(docc_emitter *emitter, const char *fault) {
  return strcmp(emitter->call.option(&emitter->call, "handles-fault"), fault) == 0;
}

static void piece(void *data, docc_emitter *inner) {
  docc_emitter *outer = data;
  if (is_asked_for(inner, "outer-handle"))
    outer->iterate(outer, outer->begin, outer->end);
  else if (is_asked_for(inner, "outer-value"))
    inner->iterate(inner, outer->begin, outer->end);
}

static void emit(void *data, docc_emitter *emitter) {
  (void)data;
  if (is_asked_for(emitter, "made-up-value"))
    emitter->iterate(emitter, emitter->begin + 99, 0);
  else if (is_asked_for(emitter, "bad-operand"))
    emitter->read(emitter, "1 +");
  emitter->outline(emitter, (docc_emitter_callback){piece, emitter});
}

static void add_entries(void *data, docc_context *context) {
  (void)data;
  context->add_option(context, "handles-fault", DOCC_OPTION_TEXT, "NAME", "the mistake to make");
  context->add_node_dispatcher(context, DOCC_NODE_FOR, DOCC_ANY_TARGET,
                               &(docc_dispatcher){.emit = {emit, NULL}});
}

static void replace_nothing(void *data, docc_lookup *lookup) {
  (void)data, (void)lookup;
}

docc_plugin register_docc_plugin(void) {
  return (docc_plugin){.abi_version = DOCC_ABI_VERSION,
                       .name = "handles",
                       .version = "1",
                       .description = "misuses handles",
                       .register_plugin_callback = {add_entries, NULL},
                       .sdfg_lookup = {replace_nothing, NULL}};
}
