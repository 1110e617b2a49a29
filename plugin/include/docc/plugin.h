/* docc's plugin ABI. A plugin is a shared library that defines `register_docc_plugin`.
 *
 * A plugin links against nothing of docc's. Each callback gets a handle, which is a struct of
 * facts and functions, and which dies when the callback returns, with all that it points to.
 * Strings are UTF-8, and docc copies those that it is given. All calls are on one thread.
 *
 * SDFGs cross as JSON, which <docc/sdfg.h> reads and builds. A "view" is an SDFG that has all the
 * declarations of the one being compiled, and only the nodes in question as its body. Types,
 * expressions and operands cross in their text form, such as "f64", "v0 - 1" or "x[8*i]:f64".
 *
 * Later versions only append to handles and fill reserved space, so a plugin keeps working. */
#ifndef DOCC_PLUGIN_H
#define DOCC_PLUGIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define DOCC_ABI_VERSION 1u

/* In place of a target's name: every target that has no entry of its own. */
#define DOCC_ANY_TARGET "*"

typedef struct docc_call docc_call;
typedef struct docc_context docc_context;
typedef struct docc_lookup docc_lookup;
typedef struct docc_payload docc_payload;
typedef struct docc_rewrite docc_rewrite;
typedef struct docc_emitter docc_emitter;
typedef struct docc_nest docc_nest;
typedef struct docc_tiling docc_tiling;

/* A function, and what it gets as its first argument. docc never frees `data`. */
#define DOCC_CALLBACK(handle)                                                                      \
  typedef struct handle##_callback {                                                               \
    void (*function)(void *data, handle *);                                                        \
    void *data;                                                                                    \
  } handle##_callback

DOCC_CALLBACK(docc_context);
DOCC_CALLBACK(docc_lookup);
DOCC_CALLBACK(docc_payload);
DOCC_CALLBACK(docc_rewrite);
DOCC_CALLBACK(docc_emitter);
DOCC_CALLBACK(docc_nest);
DOCC_CALLBACK(docc_tiling);
#undef DOCC_CALLBACK

/* What a plugin says of itself. It is 128 bytes long in every version. */
typedef struct docc_plugin {
  uint32_t abi_version;
  /* 0, or the LLVM whose C API the plugin calls. Loading fails if docc's is another. */
  uint32_t llvm_major;
  const char *name;
  const char *version;
  const char *description;
  /* Called once, before flags are parsed. */
  docc_context_callback register_plugin_callback;
  /* Called for each function that a translation unit defines. */
  docc_lookup_callback sdfg_lookup;
  /* Zero. */
  void *reserved[8];
} docc_plugin;

/* The C++ headers return a type of their own, with this layout. */
#ifndef DOCC_NO_ENTRY_DECLARATION
__attribute__((visibility("default"))) docc_plugin register_docc_plugin(void);
#endif

/* The start of every handle. */
struct docc_call {
  /* The target that -docc-tune selects. Empty until flags are parsed. */
  const char *target;
  /* Stops the compilation once the callback has returned. Misusing a handle does the same. */
  void (*fail)(docc_call *, const char *message);
  /* The last value of -docc-`name`: "" for a switch that is given, null for any that is not. */
  const char *(*option)(docc_call *, const char *name);
  int64_t (*integer_option)(docc_call *, const char *name, int64_t otherwise);
  double (*real_option)(docc_call *, const char *name, double otherwise);
  void *reserved[7];
};

/* How to lower a node. At least one callback is set. `rewrite` is asked first. */
typedef struct docc_dispatcher {
  docc_rewrite_callback rewrite;
  docc_emitter_callback emit;
} docc_dispatcher;

enum {
  DOCC_NODE_BLOCK,
  DOCC_NODE_FOR,
  DOCC_NODE_IF_ELSE,
  DOCC_NODE_WHILE,
  DOCC_NODE_SEQUENCE,
};

enum {
  DOCC_OPTION_SWITCH,
  DOCC_OPTION_INTEGER,
  DOCC_OPTION_REAL,
  DOCC_OPTION_TEXT,   /* `detail` is a placeholder, such as "DIR" */
  DOCC_OPTION_CHOICE, /* `detail` lists the values, such as "fast|exact" */
};

/* The eight registries. No key may be registered twice, by any plugin. */
struct docc_context {
  docc_call call;
  /* `write` is optional. */
  void (*add_library_node_serializer)(docc_context *, const char *code, docc_payload_callback read,
                                      docc_payload_callback write);
  void (*add_library_node_dispatcher)(docc_context *, const char *code, const char *target,
                                      const docc_dispatcher *);
  void (*add_map_dispatcher)(docc_context *, const char *schedule, const docc_dispatcher *);
  void (*add_reduce_dispatcher)(docc_context *, const char *schedule, const docc_dispatcher *);
  void (*add_node_dispatcher)(docc_context *, uint32_t kind, const char *target,
                              const docc_dispatcher *);
  void (*add_scheduler)(docc_context *, const char *name, docc_nest_callback);
  /* Adds -docc-tune=`name`, which runs these schedulers in order and cuts contractions up with
   * the tile target `tiles`. If `is_parallel`, they shape the outermost map to be shared out. */
  void (*add_target)(docc_context *, const char *name, const char *const *schedulers, size_t count,
                     const char *tiles, bool is_parallel);
  void (*add_tile_target)(docc_context *, const char *name, docc_tiling_callback);
  /* Adds -docc-`name`. `detail` may be null for the kinds that have none. */
  void (*add_option)(docc_context *, const char *name, uint32_t kind, const char *detail,
                     const char *help);
};

/* Asks whether to replace a function. */
struct docc_lookup {
  docc_call call;
  /* Mangled. */
  const char *name;
  /* What its replacement must take and return, such as "(i32, ptr) -> (f64)". */
  const char *signature;
  /* Adds an SDFG, or a module of them, to the answer. One of them must be called `name`. */
  void (*answer)(docc_lookup *, const char *json);
};

/* One library node, being read or written. Reading checks it, and may bring its payload up to
 * date. It must accept whatever reading or writing gives. */
struct docc_payload {
  docc_call call;
  /* A view of one block with the node in it. */
  const char *sdfg;
  /* JSON. */
  const char *payload;
  void (*set_payload)(docc_payload *, const char *json);
};

/* Lowers a node to other nodes. A library node, map or reduction is dispatched until no rewrite
 * replaces it, so its replacement must have another code or schedule. Any other node is rewritten
 * once, after the nodes inside it. */
struct docc_rewrite {
  docc_call call;
  /* A view of the node. A library node is in a block of its own. */
  const char *sdfg;
  /* The view, with what takes the node's place as its body, and any declarations added. */
  void (*replace)(docc_rewrite *, const char *json);
};

/* A value in generated code. It belongs to the emitter that made it. 0 is none. */
typedef uint64_t docc_value;

/* A function void (void *context, int64_t begin, int64_t end, int64_t worker). */
typedef struct docc_outlined {
  docc_value function;
  docc_value context;
  uint64_t context_bytes;
} docc_outlined;

/* Lowers a node to code, which each function appends. */
struct docc_emitter {
  docc_call call;
  /* A view of the node. */
  const char *sdfg;
  /* For a counted loop, its bounds. Inside `outline`, those of the piece to run. */
  docc_value begin, end;
  /* How many workers may run the loop at once, and inside `outline`, which one this is. */
  docc_value workers, worker;

  /* An operand, such as "v3", "1:i32", "i64(v0 - 1)" or "v2[8]:f64"; and a variable or memlet. */
  docc_value (*read)(docc_emitter *, const char *operand);
  void (*write)(docc_emitter *, const char *place, docc_value);
  /* A library node's edges. Only memlets have addresses. */
  docc_value (*input)(docc_emitter *, size_t index);
  docc_value (*input_address)(docc_emitter *, size_t index);
  void (*set_output)(docc_emitter *, docc_value);
  docc_value (*output_address)(docc_emitter *);
  /* The address of a constant C string. */
  docc_value (*string)(docc_emitter *, const char *text);
  /* Calls a C function that the program links. `result` is a type, or null for void. */
  docc_value (*call_function)(docc_emitter *, const char *symbol, const char *result,
                              const docc_value *arguments, size_t count);

  /* The node as docc lowers it by itself. A map or reduction runs in order. */
  void (*lower)(docc_emitter *);
  /* Some iterations of a counted loop, in order. */
  void (*iterate)(docc_emitter *, docc_value begin, docc_value end);
  /* A new function for pieces of a counted loop, whose code `body` emits. The context holds a
   * copy of each value that iterations need. No two pieces may run at once as the same worker. */
  docc_outlined (*outline)(docc_emitter *, docc_emitter_callback body);

  /* For plugins that set `llvm_major`: an LLVMBuilderRef at the end of the code so far, where it
   * must be left; and conversions to and from LLVMValueRef. */
  void *(*llvm_builder)(docc_emitter *);
  void *(*to_llvm)(docc_emitter *, docc_value);
  docc_value (*from_llvm)(docc_emitter *, void *value);
};

/* The processor that the enclosing function is compiled for. */
typedef struct docc_machine {
  uint64_t vector_bytes, vector_registers, l1_bytes, l2_bytes;
} docc_machine;

/* All that a nest touches through one pointer lies from `begin` up to `end` bytes past it. */
typedef struct docc_extent {
  const char *begin, *end; /* expressions that have their values before the nest */
  uint32_t base;           /* the container's number */
  bool is_read, is_written;
  bool is_conditional; /* branches or empty loops may leave the ends of the range untouched */
} docc_extent;

/* One outermost loop, on its way through a target's schedulers. */
struct docc_nest {
  docc_call call;
  /* A view of the loop, which is node `root`, and of what schedulers have put around it. */
  const char *sdfg;
  size_t root;
  docc_machine machine;
  /* Its loops are in their final shape, and only schedules may change. A scheduler may set it. */
  bool is_tuned;

  /* The view, changed. It may also have more declarations and assumptions. */
  void (*replace)(docc_nest *, const char *json, size_t root);
  /* Reports a gain: a remark's name, a phrase such as "it runs on threads", and roughly how many
   * times faster the nest gets. A region that gains nothing is dropped. */
  void (*improved)(docc_nest *, const char *name, const char *description, double gain);
  /* Says why the nest was left alone, should nothing improve it. */
  void (*decline)(docc_nest *, const char *reason);
  /* The program's memory that the nest touches. False if some of it is not known beforehand. */
  bool (*extents)(docc_nest *, const docc_extent **extents, size_t *count);
};

/* The data of one step of a contraction. */
typedef struct docc_product {
  uint64_t lane_bytes; /* 0 if its types have no vector form */
  uint64_t accumulators;
  uint64_t row_bytes, column_bytes; /* what one row, and one column, contributes to a step */
} docc_product;

/* Each size is a multiple of the one before it along the same dimension. */
typedef struct docc_blocking {
  uint64_t lanes;
  uint64_t register_rows, register_vectors; /* the register tile: rows, by vectors of columns */
  uint64_t block_rows, block_depth;         /* how many rows and steps are packed at a time */
  uint64_t tile_rows, tile_columns;         /* the most that one iteration of the map covers */
} docc_blocking;

/* Asks how to cut up a contraction. The callback fills in `blocking`. */
struct docc_tiling {
  docc_call call;
  docc_machine machine;
  docc_product product;
  docc_blocking blocking;
};

#ifdef __cplusplus
}
#endif

#endif
