/* Misuses the builder library in many ways, and prints the error of each. */

#include <docc/sdfg.h>

#include <assert.h>

static docc_sdfg *g;
static docc_node root, loop, copy;

static void begin(void) {
  g = docc_sdfg_new("f");
  root = docc_sdfg_root(g);
  docc_sdfg_add_argument(g, "n", "i64");
  loop = docc_sdfg_add_loop(g, root, docc_sdfg_add_variable(g, "i", "i64"), "0", "n", NULL);
  copy = docc_sdfg_add_tasklet(g, loop, "copy", docc_sdfg_add_variable(g, "t", "i64"), "i");
  assert(!docc_sdfg_error(g));
}

static void end(void) {
  /* Later calls do nothing, and leave the first error in place. */
  assert(!docc_sdfg_root(g) && !docc_sdfg_verify(g) && !*docc_sdfg_to_json(g));
  assert(!*docc_sdfg_loop(g, loop).counter && !*docc_sdfg_format(g, "%d", 1));
  puts(docc_sdfg_error(g));
  docc_sdfg_free(g);
}

#define TRY(...)                                                                                   \
  begin();                                                                                         \
  __VA_ARGS__;                                                                                     \
  end()

static void replace_with(docc_sdfg *other) {
  docc_sdfg_free(g);
  g = other;
}

int main(void) {
  TRY(replace_with(NULL));
  TRY(docc_sdfg_free(g));
  TRY(replace_with(docc_sdfg_new(NULL)));
  TRY(replace_with(docc_sdfg_from_json(docc_sdfg_to_json(g), "other")));
  TRY(replace_with(docc_sdfg_from_view("{")));
  TRY(replace_with(docc_sdfg_from_view(docc_sdfg_to_json(g))); docc_sdfg_add_external(g, "x"));

  TRY(docc_sdfg_kind(g, 0));
  TRY(docc_sdfg_kind(g, root + 1000));
  TRY(replace_with(docc_sdfg_new("other")); docc_sdfg_kind(g, root));
  TRY(docc_sdfg_remove(g, loop); docc_sdfg_output(g, copy));
  TRY(docc_sdfg_remove(g, root));
  TRY(docc_sdfg_move(g, loop, loop, 0));
  TRY(docc_sdfg_move(g, copy, root, 5));
  TRY(docc_sdfg_add_while(g, docc_sdfg_parent(g, copy)));
  TRY(docc_sdfg_child(g, root, 1));
  TRY(for (int i = 0; i < 100000; i++) loop = docc_sdfg_add_sequence(g, loop));

  TRY(docc_sdfg_add_variable(g, "x", NULL));
  TRY(docc_sdfg_add_variable(g, "\xff", "i8"));
  TRY(docc_sdfg_add_global(g, "x", "1:i8", true); docc_sdfg_add_binding(g, "x", "i8", 0, 0));
  TRY(docc_sdfg_add_tasklet(g, root, "frobnicate", "t", "n"));
  TRY(docc_sdfg_add_tasklet(g, root, "fadd", "t", "n, n"));
  TRY(docc_sdfg_add_tasklet(g, root, "copy", "t", "m"));
  TRY(docc_sdfg_add_call(g, root, "f", 99, NULL, NULL));
  TRY(docc_sdfg_add_printf(g, root, "%f", NULL, "n"));
  TRY(docc_sdfg_add_library_node(g, root, "x", "{", DOCC_EFFECTS_NONE, NULL, NULL));
  TRY(docc_sdfg_add_reduction(g, loop, (docc_reduction){"add", "t", NULL}));
  TRY(docc_sdfg_set_flags(g, copy, 1u << 20));
  TRY(docc_sdfg_set_location(g, loop, 1));
  TRY(docc_sdfg_assume(g, DOCC_REASON_NOT_EMPTY, "t > 0"));
  TRY(docc_sdfg_add_return(g, loop, NULL); docc_sdfg_to_json(g));
}
