/* Builds, reads and edits SDFGs. The library, libdocc_sdfg, needs neither the compiler nor LLVM.
 *
 * Errors are sticky. After the first one on a handle, each function does nothing and returns 0,
 * false or "", and `docc_sdfg_error` says what went wrong. So build first, and check once.
 *
 * Strings are UTF-8. Those given are copied; where one is optional, null and "" both mean none.
 * Those returned are never null, last until the handle is freed, and can be given back as they are.
 * Any thread may use any handle. These are written as text:
 *
 *   container   v3, or its name if no other has that name
 *   type        i1, i32, f64, ptr, f32x8, [i8; 16], {f64, i32}, packed {i8, i32}
 *   expression  min(n - 1, 2*div(m, 8))
 *   condition   i < n and not (flag or j == 0)
 *   constant    0.5:f64, -1:i32, true, zero:ptr, undefined:i8, <1, 2>:i32x2
 *   memlet      x[8*i]:f64, x[i by 8*n][8*j]:f64, or a range of bytes, x[offset; bytes]; then any
 *               of @align 4, @volatile, @class 2, @unbounded (the base may point outside the
 *               object), @type {f64, f64} (what a range holds), and an ordering such as @acquire
 *   ordering    unordered, relaxed, acquire, release, acquirerelease, sequential
 *   operand     a container, a constant, a memlet, or an expression at some width, i32(n - 1)
 *   place       a variable or a memlet
 *
 * A list is one string, with commas between its items. */
#ifndef DOCC_SDFG_H
#define DOCC_SDFG_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* One function, and the globals and specialisation constants that its module declares. */
typedef struct docc_sdfg docc_sdfg;

/* A control-flow node or an operation. It is valid until it is removed. 0 is none. */
typedef uint64_t docc_node;

/* ---- Handles and documents ---- */

/* Each of these returns a handle to free, even if that only holds an error. */
docc_sdfg *docc_sdfg_new(const char *name);
/* Reads an SDFG or a module. `function` is optional if there is only one. */
docc_sdfg *docc_sdfg_from_json(const char *json, const char *function);
/* Reads what docc shows a callback: its body need not return, and jumps may leave it. */
docc_sdfg *docc_sdfg_from_view(const char *json);
void docc_sdfg_free(docc_sdfg *);

/* Null if all is well. A null or freed handle has an error too. */
const char *docc_sdfg_error(docc_sdfg *);
bool docc_sdfg_verify(docc_sdfg *);
/* Verifies it, and gives an SDFG document, or a module if it has a module's declarations. */
const char *docc_sdfg_to_json(docc_sdfg *);
/* The readable form, even of an SDFG that is not yet valid. */
const char *docc_sdfg_to_text(docc_sdfg *);
/* A copy that lasts as long as the handle. */
const char *docc_sdfg_keep(docc_sdfg *, const char *text);

/* As `docc_sdfg_keep`, of what `printf` would print. */
__attribute__((format(printf, 2, 3))) static inline const char *
docc_sdfg_format(docc_sdfg *sdfg, const char *format, ...) {
  va_list measured, printed;
  va_start(measured, format);
  va_copy(printed, measured);
  int length = vsnprintf(NULL, 0, format, measured);
  char *text = length < 0 ? NULL : (char *)malloc((size_t)length + 1);
  if (text) vsnprintf(text, (size_t)length + 1, format, printed);
  va_end(printed);
  va_end(measured);
  const char *kept = docc_sdfg_keep(sdfg, text);
  free(text);
  return kept;
}

/* ---- Declarations ---- */

const char *docc_sdfg_name(docc_sdfg *);
void docc_sdfg_set_name(docc_sdfg *, const char *name);
/* Such as "(i32, ptr) -> (f64)". */
const char *docc_sdfg_signature(docc_sdfg *);
void docc_sdfg_set_results(docc_sdfg *, const char *types);

/* Each returns the new container as "v3", which is never ambiguous. `name` is optional. */
const char *docc_sdfg_add_argument(docc_sdfg *, const char *name, const char *type);
const char *docc_sdfg_add_variable(docc_sdfg *, const char *name, const char *type);
const char *docc_sdfg_add_stack_array(docc_sdfg *, const char *name, uint64_t bytes,
                                      uint32_t align);
/* One for each worker. If there is no memory for it, the original code runs. */
const char *docc_sdfg_add_heap_array(docc_sdfg *, const char *name, uint64_t bytes);
/* The same, but `bytes` is an expression over the arguments and the guard's values, and all the
 * workers may share one. */
const char *docc_sdfg_add_scratch_array(docc_sdfg *, const char *name, const char *bytes,
                                        bool is_shared);
const char *docc_sdfg_scratch_bytes(docc_sdfg *, const char *array);
/* The address of a symbol of the program, or of another part of the same answer. */
const char *docc_sdfg_add_address(docc_sdfg *, const char *symbol);
/* The container that holds the number of workers. */
const char *docc_sdfg_workers(docc_sdfg *);

/* A module's declarations, which a view cannot have. Each returns the container, named `symbol`,
 * that holds the address. */
const char *docc_sdfg_add_global(docc_sdfg *, const char *symbol, const char *initial,
                                 bool is_constant);
const char *docc_sdfg_add_binding(docc_sdfg *, const char *symbol, const char *type, uint32_t set,
                                  uint32_t binding);
const char *docc_sdfg_add_built_in(docc_sdfg *, const char *symbol, const char *type,
                                   const char *built_in);
const char *docc_sdfg_add_spec_constant(docc_sdfg *, const char *symbol, uint32_t id,
                                        const char *otherwise);
/* Keeps the combiner from giving this symbol to anything else. */
void docc_sdfg_add_external(docc_sdfg *, const char *symbol);

enum {
  DOCC_STORAGE_ARGUMENT = 1,
  DOCC_STORAGE_VARIABLE,
  DOCC_STORAGE_GLOBAL,
  DOCC_STORAGE_STACK,
  DOCC_STORAGE_HEAP,
  DOCC_STORAGE_WORKERS,
  DOCC_STORAGE_SCRATCH,
  DOCC_STORAGE_SHARED_SCRATCH,
};

/* What is known of the memory behind a pointer. */
typedef struct docc_facts {
  uint64_t readable_bytes; /* on entry, whether or not the body reads them */
  bool is_unescaped;       /* no pointer to it is ever in memory */
  bool is_constant;        /* its contents never change, and the compiler knows them */
  bool may_fold;           /* the compiler may come to know its contents */
} docc_facts;

typedef struct docc_container {
  const char *id, *name, *type;
  const char *symbol; /* of a global */
  uint64_t bytes;     /* of a stack or heap array */
  uint32_t storage;
  docc_facts facts;
} docc_container;

/* The containers are v0, v1 and so on. */
size_t docc_sdfg_container_count(docc_sdfg *);
docc_container docc_sdfg_container(docc_sdfg *, const char *container);
void docc_sdfg_set_facts(docc_sdfg *, const char *pointer, docc_facts);
/* The two point into different objects. */
void docc_sdfg_set_distinct(docc_sdfg *, const char *first, const char *second);
/* An alias class, for a memlet's @class. Accesses of disjoint classes never touch the same byte. */
uint32_t docc_sdfg_add_class(docc_sdfg *);
void docc_sdfg_set_disjoint_classes(docc_sdfg *, uint32_t first, uint32_t second);

/* Locations are numbered from 1, and 0 is none. */
typedef struct docc_location {
  const char *directory, *file, *function; /* each is optional */
  uint32_t line, column, function_line;
  uint32_t inlined_at;
} docc_location;

uint32_t docc_sdfg_add_location(docc_sdfg *, docc_location);
docc_location docc_sdfg_location(docc_sdfg *, uint32_t location);
/* The root, loops and operations have one. */
uint32_t docc_sdfg_location_of(docc_sdfg *, docc_node);
void docc_sdfg_set_location(docc_sdfg *, docc_node, uint32_t location);

/* ---- The guard. It is checked in order, and the original code runs if it fails. ---- */

enum {
  DOCC_REASON_NO_WRAP,
  DOCC_REASON_INSIDE_DIMENSION,
  DOCC_REASON_POSITIVE_STRIDE,
  DOCC_REASON_INDEPENDENT,
  DOCC_REASON_NOT_EMPTY,
  DOCC_REASON_NOT_FOLDED,
  DOCC_REASON_PROFITABLE,
};

void docc_sdfg_assume(docc_sdfg *, uint32_t reason, const char *condition);
/* Both are memlets, such as "x[0; 8*n]". */
void docc_sdfg_assume_disjoint(docc_sdfg *, const char *first, const char *second,
                               bool or_same_base);
/* Removes an operation from the body, to run once in the guard, which fails unless `when`. */
void docc_sdfg_assume_invariant(docc_sdfg *, docc_node operation, const char *when);
/* Sets `flag` if the compiler knows the values of all these containers once it has inlined. */
void docc_sdfg_assume_known(docc_sdfg *, const char *flag, const char *containers);
/* An optional estimate of the body's cost. With one, small calls run the original code. */
void docc_sdfg_set_work(docc_sdfg *, const char *expression);
const char *docc_sdfg_work(docc_sdfg *);

/* ---- The tree ----
 *
 * A block's children are operations. An if-else has two, the bodies of its branches. Those of a
 * body, a sequence or a loop are control-flow nodes, so an operation put there gets a new block. */

enum {
  DOCC_KIND_BODY = 1, /* the root, or a branch */
  DOCC_KIND_BLOCK,
  DOCC_KIND_SEQUENCE,
  DOCC_KIND_FOR,
  DOCC_KIND_MAP,
  DOCC_KIND_REDUCE,
  DOCC_KIND_WHILE,
  DOCC_KIND_IF_ELSE,
  DOCC_KIND_BREAK,
  DOCC_KIND_CONTINUE,
  DOCC_KIND_RETURN,
  DOCC_KIND_TASKLET,
  DOCC_KIND_CALL,
  DOCC_KIND_LIBRARY_NODE,
  DOCC_KIND_ATOMIC,
  DOCC_KIND_FRESH,
};

/* As a position: after the last child. */
#define DOCC_AT_END SIZE_MAX

docc_node docc_sdfg_root(docc_sdfg *);
uint32_t docc_sdfg_kind(docc_sdfg *, docc_node);
docc_node docc_sdfg_parent(docc_sdfg *, docc_node);
size_t docc_sdfg_position(docc_sdfg *, docc_node);
size_t docc_sdfg_child_count(docc_sdfg *, docc_node);
docc_node docc_sdfg_child(docc_sdfg *, docc_node, size_t position);
/* Each `add` function appends; move the new node to insert it. `position` is where it ends up. */
void docc_sdfg_move(docc_sdfg *, docc_node, docc_node parent, size_t position);
/* The copy uses the same containers. */
docc_node docc_sdfg_copy(docc_sdfg *, docc_node, docc_node parent, size_t position);
/* With all that is inside it. */
void docc_sdfg_remove(docc_sdfg *, docc_node);

/* ---- Control flow ---- */

docc_node docc_sdfg_add_block(docc_sdfg *, docc_node parent);
docc_node docc_sdfg_add_sequence(docc_sdfg *, docc_node parent);
/* It repeats until a jump leaves it. */
docc_node docc_sdfg_add_while(docc_sdfg *, docc_node parent);
/* `target` is an enclosing while, or for a break also a sequence. */
docc_node docc_sdfg_add_break(docc_sdfg *, docc_node parent, docc_node target);
docc_node docc_sdfg_add_continue(docc_sdfg *, docc_node parent, docc_node target);
/* 0 if the jump leaves a view. */
docc_node docc_sdfg_target(docc_sdfg *, docc_node jump);
docc_node docc_sdfg_add_return(docc_sdfg *, docc_node parent, const char *operands);
docc_node docc_sdfg_add_if_else(docc_sdfg *, docc_node parent, const char *condition);
const char *docc_sdfg_condition(docc_sdfg *, docc_node if_else);
void docc_sdfg_set_condition(docc_sdfg *, docc_node if_else, const char *condition);

/* The counter is a variable of type i64, and stops short of the end. */
typedef struct docc_loop {
  const char *counter, *start, *end;
  const char *schedule; /* "" for a For */
  size_t reduction_count;
} docc_loop;

/* `reducer` is add, mul, and, or, xor, smin, smax, umin, umax, fadd, fmul, fmin or fmax; or it is
 * latest, and the body sets `stamp` to the counter whenever it sets `variable`. */
typedef struct docc_reduction {
  const char *reducer, *variable, *stamp;
} docc_reduction;

/* Without a schedule it is a For. With one, such as "sequential", it is a Map, and a Reduce once
 * it has a reduction. */
docc_node docc_sdfg_add_loop(docc_sdfg *, docc_node parent, const char *counter, const char *start,
                             const char *end, const char *schedule);
docc_loop docc_sdfg_loop(docc_sdfg *, docc_node loop);
void docc_sdfg_set_range(docc_sdfg *, docc_node loop, const char *start, const char *end);
/* Keeps settings and reductions, unless there is no schedule, which makes it a For. */
void docc_sdfg_set_schedule(docc_sdfg *, docc_node loop, const char *schedule);
void docc_sdfg_add_reduction(docc_sdfg *, docc_node loop, docc_reduction);
docc_reduction docc_sdfg_reduction(docc_sdfg *, docc_node loop, size_t index);

/* ---- Operations ----
 *
 * `output` is a place, which only a tasklet must have, and `inputs` is a list of operands. */

/* Each includes those before it. */
enum {
  DOCC_EFFECTS_NONE,
  DOCC_EFFECTS_FLOAT_FLAGS,
  DOCC_EFFECTS_ERRNO,
  DOCC_EFFECTS_OUTPUT,
  DOCC_EFFECTS_UNKNOWN,
};

enum {
  DOCC_FLAG_NO_SIGNED_WRAP = 1 << 0,
  DOCC_FLAG_NO_UNSIGNED_WRAP = 1 << 1,
  DOCC_FLAG_EXACT = 1 << 2,
  DOCC_FLAG_IN_BOUNDS = 1 << 3,
  DOCC_FLAG_REASSOCIATE = 1 << 4,
  DOCC_FLAG_NO_NANS = 1 << 5,
  DOCC_FLAG_NO_INFINITIES = 1 << 6,
  DOCC_FLAG_NO_SIGNED_ZEROS = 1 << 7,
  DOCC_FLAG_RECIPROCAL = 1 << 8,
  DOCC_FLAG_CONTRACT = 1 << 9,
  DOCC_FLAG_APPROXIMATE = 1 << 10,
};

/* The tasklets:
 *
 *   copy freeze select
 *   add sub mul sdiv udiv srem urem shl lshr ashr and or xor smin smax umin umax
 *   fadd fsub fmul fdiv frem fneg fmuladd fma sqrt fabs copysign floor ceil ftrunc
 *   minnum maxnum minimum maximum
 *   eq ne slt sle sgt sge ult ule ugt uge
 *   ffalse foeq fogt foge folt fole fone ford fueq fugt fuge fult fule fune funo ftrue
 *   trunc zext sext fptrunc fpext fptoui fptosi uitofp sitofp ptrtoint inttoptr bitcast
 *   broadcast extractlane insertlane
 *
 * and with numbers: "offset 16 8" (a constant, then a scale for each input after the pointer),
 * "shuffle 3 _ 0 1" (_ is an undefined lane), "extractfield 1" and "insertfield 1". */
docc_node docc_sdfg_add_tasklet(docc_sdfg *, docc_node parent, const char *tasklet,
                                const char *output, const char *inputs);
/* Without a symbol, the first input is the function. */
docc_node docc_sdfg_add_call(docc_sdfg *, docc_node parent, const char *symbol, uint32_t effects,
                             const char *output, const char *inputs);
/* `payload` is optional JSON. */
docc_node docc_sdfg_add_library_node(docc_sdfg *, docc_node parent, const char *code,
                                     const char *payload, uint32_t effects, const char *output,
                                     const char *inputs);
docc_node docc_sdfg_add_printf(docc_sdfg *, docc_node parent, const char *format,
                               const char *output, const char *inputs);
/* `atomic` is one of LLVM's atomicrmw operators, such as "add", whose inputs are a memlet with an
 * ordering and a value; "compare_exchange ORDERING" with the ordering on failure, and perhaps
 * "weak" after it, whose inputs are such a memlet, the expected value and the new one, and whose
 * output is {the old value, i1}; or "fence ORDERING". */
docc_node docc_sdfg_add_atomic(docc_sdfg *, docc_node parent, const char *atomic,
                               const char *output, const char *inputs);
/* The stack array starts a new life, so it is private to an iteration of the loops around. */
docc_node docc_sdfg_add_fresh(docc_sdfg *, docc_node parent, const char *array);

/* The tasklet, the symbol, the code or the atomic, as the functions above take it. */
const char *docc_sdfg_operator(docc_sdfg *, docc_node operation);
void docc_sdfg_set_operator(docc_sdfg *, docc_node operation, const char *name);
uint32_t docc_sdfg_effects(docc_sdfg *, docc_node operation);
uint32_t docc_sdfg_flags(docc_sdfg *, docc_node operation);
void docc_sdfg_set_flags(docc_sdfg *, docc_node operation, uint32_t flags);

/* As an attribute's position, beside the number of an argument. */
enum { DOCC_ON_FUNCTION = -2, DOCC_ON_RESULT = -1 };

void docc_sdfg_set_variadic(docc_sdfg *, docc_node call, uint32_t fixed_arguments);
/* By LLVM's number; 0 is C's. */
void docc_sdfg_set_convention(docc_sdfg *, docc_node call, uint32_t convention);
/* A mode that is passed by name after the arguments, such as "round.dynamic". */
void docc_sdfg_add_keyword(docc_sdfg *, docc_node call, const char *keyword);
/* One of LLVM's. The optional value is a number, a type, or text in double quotes. */
void docc_sdfg_add_attribute(docc_sdfg *, docc_node call, int32_t position, const char *name,
                             const char *value);

/* ---- Edges. A return has inputs too. ---- */

size_t docc_sdfg_input_count(docc_sdfg *, docc_node);
const char *docc_sdfg_input(docc_sdfg *, docc_node, size_t index);
/* One past the last appends, and no operand removes. */
void docc_sdfg_set_input(docc_sdfg *, docc_node, size_t index, const char *operand);
const char *docc_sdfg_output(docc_sdfg *, docc_node operation);
void docc_sdfg_set_output(docc_sdfg *, docc_node operation, const char *place);

typedef struct docc_operand {
  const char *type;
  /* For a memlet, its container, and expressions for its first byte and its size. Otherwise "". */
  const char *base, *start, *bytes;
} docc_operand;

docc_operand docc_sdfg_operand(docc_sdfg *, const char *operand);

/* ---- A library node's payload, or the settings of a loop's schedule ----
 *
 * `pointer` is a JSON pointer, such as "/sizes/0", or "" for the whole. */

/* JSON, or "" if nothing is there. */
const char *docc_sdfg_payload(docc_sdfg *, docc_node, const char *pointer);
/* These give `otherwise` if nothing is there, and fail if it is of another type. */
const char *docc_sdfg_payload_text(docc_sdfg *, docc_node, const char *pointer,
                                   const char *otherwise);
int64_t docc_sdfg_payload_integer(docc_sdfg *, docc_node, const char *pointer, int64_t otherwise);
double docc_sdfg_payload_real(docc_sdfg *, docc_node, const char *pointer, double otherwise);
/* The length of an array, or 0 if nothing is there. */
size_t docc_sdfg_payload_length(docc_sdfg *, docc_node, const char *pointer);
/* Replaces or adds a value, and without `json` removes it. The index "-" appends to an array. */
void docc_sdfg_set_payload(docc_sdfg *, docc_node, const char *pointer, const char *json);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
