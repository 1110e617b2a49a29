/* A library node in C: `polynomial` evaluates a polynomial at its one input.
 *
 * Its payload is {"version": 2, "coefficients": [...]}, with the constant term first. Version 1 had
 * that term last. */

#include <docc/plugin.h>
#include <docc/sdfg.h>

#include <string.h>

static const char CODE[] = "polynomial";
static const char DEGREE[] = "polynomial-degree";

/* The builder's errors are sticky, so one check at the end covers every call. */
static void finish(docc_call *call, docc_sdfg *sdfg) {
  if (docc_sdfg_error(sdfg)) call->fail(call, docc_sdfg_error(sdfg));
  docc_sdfg_free(sdfg);
}

/* The view of a library node is one block, with that node in it. */
static docc_node node_of(docc_sdfg *view) {
  return docc_sdfg_child(view, docc_sdfg_child(view, docc_sdfg_root(view), 0), 0);
}

static const char *coefficient_at(docc_sdfg *view, size_t index) {
  return docc_sdfg_format(view, "/coefficients/%zu", index);
}

static bool is_double(docc_sdfg *view, const char *edge) {
  return *edge && strcmp(docc_sdfg_operand(view, edge).type, "f64") == 0;
}

/* ---- The serializer: checks each node that comes from outside, and brings it up to date. ---- */

static const char *flaw(docc_sdfg *view, docc_node node) {
  int64_t version = docc_sdfg_payload_integer(view, node, "/version", 0);
  size_t count = docc_sdfg_payload_length(view, node, "/coefficients");
  if (version != 1 && version != 2) return "its version must be 1 or 2";
  if (count == 0) return "it needs at least one coefficient";
  /* Reading one fails unless it is a number. */
  for (size_t i = 0; i < count; i++) docc_sdfg_payload_real(view, node, coefficient_at(view, i), 0);
  bool has_edges = docc_sdfg_input_count(view, node) == 1 &&
                   is_double(view, docc_sdfg_input(view, node, 0)) &&
                   is_double(view, docc_sdfg_output(view, node));
  return has_edges ? NULL : "it needs one input and an output, of type f64";
}

static void upgrade(docc_sdfg *view, docc_node node) {
  size_t count = docc_sdfg_payload_length(view, node, "/coefficients");
  for (size_t i = 0; i < count / 2; i++) {
    const char *front = coefficient_at(view, i), *back = coefficient_at(view, count - 1 - i);
    const char *first = docc_sdfg_payload(view, node, front);
    docc_sdfg_set_payload(view, node, front, docc_sdfg_payload(view, node, back));
    docc_sdfg_set_payload(view, node, back, first);
  }
  docc_sdfg_set_payload(view, node, "/version", "2");
}

static void read_node(void *data, docc_payload *payload) {
  (void)data;
  docc_sdfg *view = docc_sdfg_from_view(payload->sdfg);
  docc_node node = node_of(view);
  const char *problem = flaw(view, node);
  if (problem && !docc_sdfg_error(view)) {
    payload->call.fail(&payload->call, problem);
  } else if (docc_sdfg_payload_integer(view, node, "/version", 0) == 1) {
    upgrade(view, node);
    payload->set_payload(payload, docc_sdfg_payload(view, node, ""));
  }
  finish(&payload->call, view);
}

/* ---- The dispatcher: rewrites the node to tasklets, by Horner's rule. ---- */

/* A number in JSON reads the same as a constant. */
static const char *coefficient(docc_sdfg *view, docc_node node, size_t index) {
  const char *number = docc_sdfg_payload(view, node, coefficient_at(view, index));
  return docc_sdfg_format(view, "%s:f64", number);
}

static void expand_node(void *data, docc_rewrite *rewrite) {
  (void)data;
  int64_t limit = rewrite->call.integer_option(&rewrite->call, DEGREE, INT64_MAX);
  if (limit < 0) {
    rewrite->call.fail(&rewrite->call, "-docc-polynomial-degree cannot be negative");
    return;
  }

  docc_sdfg *view = docc_sdfg_from_view(rewrite->sdfg);
  docc_node node = node_of(view), block = docc_sdfg_parent(view, node);
  size_t terms = docc_sdfg_payload_length(view, node, "/coefficients");
  if (terms > (uint64_t)limit) terms = (size_t)limit + 1;

  /* The view may have an `x` already, so these go by what the builder returns. */
  const char *x = docc_sdfg_add_variable(view, "x", "f64");
  const char *sum = docc_sdfg_add_variable(view, "sum", "f64");
  docc_sdfg_add_tasklet(view, block, "copy", x, docc_sdfg_input(view, node, 0));
  docc_sdfg_add_tasklet(view, block, "copy", sum, coefficient(view, node, terms - 1));
  for (; terms > 1; terms--) {
    const char *next = coefficient(view, node, terms - 2);
    docc_sdfg_add_tasklet(view, block, "fmul", sum, docc_sdfg_format(view, "%s, %s", sum, x));
    docc_sdfg_add_tasklet(view, block, "fadd", sum, docc_sdfg_format(view, "%s, %s", sum, next));
  }
  docc_sdfg_add_tasklet(view, block, "copy", docc_sdfg_output(view, node), sum);
  docc_sdfg_remove(view, node);

  if (docc_sdfg_verify(view)) rewrite->replace(rewrite, docc_sdfg_to_json(view));
  finish(&rewrite->call, view);
}

/* ---- Two functions `double f(double)` that use the node. ---- */

static const struct {
  const char *name, *payload;
} FUNCTIONS[] = {
    {"ascending", "{\"version\": 2, \"coefficients\": [1, 2, 3.5]}"},
    {"descending", "{\"version\": 1, \"coefficients\": [1, 2, 3.5]}"},
};

static void look_up(void *data, docc_lookup *lookup) {
  (void)data;
  for (size_t i = 0; i < sizeof FUNCTIONS / sizeof *FUNCTIONS; i++) {
    if (strcmp(lookup->name, FUNCTIONS[i].name) != 0) continue;
    docc_sdfg *sdfg = docc_sdfg_new(lookup->name);
    docc_node root = docc_sdfg_root(sdfg);
    docc_sdfg_add_argument(sdfg, "x", "f64");
    docc_sdfg_add_variable(sdfg, "y", "f64");
    docc_sdfg_set_results(sdfg, "f64");
    docc_sdfg_add_library_node(sdfg, root, CODE, FUNCTIONS[i].payload, DOCC_EFFECTS_NONE, "y", "x");
    docc_sdfg_add_return(sdfg, root, "y");
    if (docc_sdfg_verify(sdfg)) lookup->answer(lookup, docc_sdfg_to_json(sdfg));
    finish(&lookup->call, sdfg);
  }
}

static void add_entries(void *data, docc_context *context) {
  (void)data;
  docc_payload_callback read = {read_node, NULL}, write = {NULL, NULL};
  docc_dispatcher dispatcher = {.rewrite = {expand_node, NULL}};
  context->add_library_node_serializer(context, CODE, read, write);
  context->add_library_node_dispatcher(context, CODE, DOCC_ANY_TARGET, &dispatcher);
  context->add_option(context, DEGREE, DOCC_OPTION_INTEGER, NULL,
                      "Drop the terms of polynomials above this degree.");
}

docc_plugin register_docc_plugin(void) {
  return (docc_plugin){
      .abi_version = DOCC_ABI_VERSION,
      .name = "polynomial",
      .version = "2.0",
      .description = "a library node for polynomials",
      .register_plugin_callback = {add_entries, NULL},
      .sdfg_lookup = {look_up, NULL},
  };
}
