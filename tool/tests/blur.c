/* A library node whose payload was once a bare radius. Reading brings that up to date, and writing
 * marks the payload, so that a test can tell that each was called. */
#include <docc/plugin.h>
#include <stdio.h>
#include <string.h>

static void read_blur(void *data, docc_payload *node) {
  int radius;
  char current[64];
  (void)data;
  if (sscanf(node->payload, "%d", &radius) == 1) {
    snprintf(current, sizeof current, "{\"radius\": %d}", radius);
    node->set_payload(node, current);
  } else if (!strstr(node->payload, "\"radius\"")) {
    node->call.fail(&node->call, "it has no radius");
  }
}

static void write_blur(void *data, docc_payload *node) {
  int radius;
  char stored[64];
  (void)data;
  if (sscanf(node->payload, "{\"radius\":%d", &radius) != 1 || radius < 0) {
    node->call.fail(&node->call, "a negative radius cannot be stored");
    return;
  }
  snprintf(stored, sizeof stored, "{\"radius\": %d, \"written\": true}", radius);
  node->set_payload(node, stored);
}

static void register_blur(void *data, docc_context *context) {
  context->add_library_node_serializer(context, "blur", (docc_payload_callback){read_blur, data},
                                       (docc_payload_callback){write_blur, data});
}

static void replace_nothing(void *data, docc_lookup *lookup) {
  (void)data;
  (void)lookup;
}

docc_plugin register_docc_plugin(void) {
  return (docc_plugin){
      .abi_version = DOCC_ABI_VERSION,
      .name = "filters",
      .register_plugin_callback = {register_blur, NULL},
      .sdfg_lookup = {replace_nothing, NULL},
  };
}
