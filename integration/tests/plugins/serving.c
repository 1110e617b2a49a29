/* A plugin called NAME. It answers for a function with FOLDER/<function>.json, and lists what it
 * is asked in FOLDER/asked. A test may define REGISTER and DAMAGE as statements. */
#include <docc/plugin.h>
#include <stdio.h>

#ifndef REGISTER
#define REGISTER
#endif
#ifndef DAMAGE
#define DAMAGE
#endif

static void note(const char *first, const char *second) {
  FILE *log = fopen(FOLDER "/asked", "a");
  fprintf(log, "%s %s\n", first, second);
  fclose(log);
}

static void do_nothing(void *data, docc_nest *nest) {}

static void add_entries(void *data, docc_context *context) {
  note("register", "once");
  REGISTER;
}

static void look_up(void *data, docc_lookup *lookup) {
  static char text[1 << 20];
  note(lookup->name, lookup->signature);
  snprintf(text, sizeof text, FOLDER "/%s.json", lookup->name);
  FILE *file = fopen(text, "r");
  if (!file)
    return;
  text[fread(text, 1, sizeof text - 1, file)] = 0;
  fclose(file);
  lookup->answer(lookup, text);
}

docc_plugin register_docc_plugin(void) {
  docc_plugin plugin = {DOCC_ABI_VERSION, 0, NAME, "1.2", "serves files", {add_entries}, {look_up}};
  DAMAGE;
  return plugin;
}
