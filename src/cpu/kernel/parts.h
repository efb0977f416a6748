/* What the files that compile a kernel share. All of a Compiler but its kernel lives in its own
 * arena. */
#pragma once

#include "cpu/kernel/kernel.h"

enum {
    NO_SLOT = -1,
    WINDOW = 64, /* instructions are regrouped only this far, which bounds the live temporaries */
};

/* Where and when one of the program's values is made. */
typedef struct {
    int32_t home;       /* the slot that holds a block of it, or NO_SLOT */
    int32_t last_use;   /* position in the order */
    int32_t next_store; /* chains a value's STOREs */
    int32_t level;      /* steps that must still follow it */
    int32_t local;      /* its number in the run being emitted, if `attempt` is current */
    int32_t attempt;
    bool emitted;
    bool done;
} Placement;

typedef struct {
    int32_t step;
    size_t offset;
    size_t hasty_offset;   /* 0 if the step has no such code */
    size_t hopeful_offset; /* likewise */
    const Program *checks; /* NULL if it cannot fail */
} CodeEntry;

typedef struct {
    const Program *program;
    Target target;
    Kernel *kernel;
    Arena arena;
    Placement *values;
    LIST(int32_t) order;
    LIST(int32_t) sizes; /* of the temporaries' elements */
    LIST(int32_t) free_slots;
    LIST(CodeEntry) entries;
    Assembly assembly;
    int32_t attempt;
    bool is_fold;
    bool has_stored;
} Compiler;

static inline const Instruction *instruction_at(const Compiler *compiler, int32_t value) {
    return &compiler->program->instructions[value];
}

static inline Type argument_type(const Compiler *compiler, const Instruction *instruction) {
    return instruction->count ? instruction_at(compiler, instruction->arguments[0])->type
                              : instruction->type;
}

/* A strided load costs too much to repeat, so here it is work like any operation. */
static inline bool is_source(const Compiler *compiler, int32_t value) {
    Opcode opcode = instruction_at(compiler, value)->opcode;
    return operation_has(opcode, IS_SOURCE) && opcode != OP_STRIDED;
}

static inline bool add_step(Compiler *compiler, Step step) {
    return LIST_PUSH(&compiler->kernel->arena, compiler->kernel->steps, step);
}

/* order.c: fills in `values`, and lists the work in `order`. */
bool compiler_order(Compiler *compiler);

/* blocks.c */

int32_t compiler_take_temporary(Compiler *compiler, int32_t size);
bool compiler_free_temporary(Compiler *compiler, Placement *value);
/* Called once the step over positions [first, end) is added, so its results share no memory with
 * its arguments. */
bool compiler_retire(Compiler *compiler, int32_t first, int32_t end);
/* The slot with a block of the value; a source that has none is spread over a temporary. */
int32_t compiler_block_of(Compiler *compiler, int32_t value);
bool compiler_add_block_step(Compiler *compiler, int32_t position);

/* failure.c */

/* Gives the entry the part of its run that can fail. False when memory is short. */
bool compiler_keep_checks(Compiler *compiler, const Program *run, CodeEntry *entry);
/* Runs an emitted step that has `hopeful` code or `checks`, and records the cause if it fails. */
StepFunction checked_step;

/* loops.c: writes one loop for the positions [first, end) of the order. */
JitStatus compiler_try_to_emit(Compiler *compiler, int32_t first, int32_t end, CodeEntry *entry);
