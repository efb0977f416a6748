/* Cuts a program into steps: each run of operations that the emitter knows becomes one emitted
 * loop, and every other operation one block kernel. Values that cross steps get temporaries. */
#include "exec/kernel.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "exec/nan_watch.h"
#include "kernels/math.h"
#include "kernels/plain.h"

enum {
    NO_SLOT = -1,
    WINDOW = 64, /* instructions are regrouped only this far, which bounds the live temporaries */
    LONGEST_RUN = 256,
    BLOCK_BYTES = 16 << 10,
    MOST_SCRATCH = 256 << 10,
    FREE_SLOTS_SEARCHED = 16,
};

typedef struct {
    int32_t home;       /* the slot that holds a block of it, or NO_SLOT */
    int32_t last_use;   /* position in the order */
    int32_t next_store; /* chains a value's STOREs */
    int32_t level;      /* steps that must still follow it */
    int32_t local;      /* its number in the run being emitted, if `attempt` is current */
    int32_t attempt;
    bool emitted;
    bool done;
} Value;

typedef struct {
    int32_t step;
    size_t offset;
    size_t hasty_offset; /* 0 if the step has no such code */
} Entry;

typedef struct {
    const Program *program;
    Target target;
    Kernel *kernel;
    Arena arena;
    Value *values;
    LIST(int32_t) order;
    LIST(int32_t) sizes; /* of the temporaries' elements */
    LIST(int32_t) free_slots;
    LIST(Entry) entries;
    Assembly assembly;
    int32_t attempt;
    bool is_fold;
    bool has_stored;
} Compiler;

static const Instruction *instruction_at(const Compiler *compiler, int32_t value) {
    return &compiler->program->instructions[value];
}

static Type argument_type(const Compiler *compiler, const Instruction *instruction) {
    return instruction->count ? instruction_at(compiler, instruction->arguments[0])->type
                              : instruction->type;
}

static bool is_source(const Compiler *compiler, int32_t value) {
    return operation_has(instruction_at(compiler, value)->opcode, IS_SOURCE);
}

static bool can_emit(const Compiler *compiler, const Instruction *instruction) {
    Isa isa = compiler->target.isa;
    if (!compiler->target.emit || !jit_supports(isa, instruction->opcode, instruction->type,
                                                argument_type(compiler, instruction))) {
        return false;
    }
    bool whole_is_in_memory = instruction->opcode == OP_FIRST || instruction->opcode == OP_SECOND;
    for (int index = 0; !whole_is_in_memory && index < instruction->count; index++) {
        Type type = instruction_at(compiler, instruction->arguments[index])->type;
        if (!jit_supports(isa, OP_LOAD, type, type)) {
            return false;
        }
    }
    return true;
}

/* A STORE goes with the step that makes its value; only that of a source is a step's own work. */
static bool is_work(const Compiler *compiler, int32_t value) {
    const Instruction *instruction = instruction_at(compiler, value);
    return instruction->opcode == OP_STORE ? is_source(compiler, instruction->arguments[0])
                                           : !is_source(compiler, value);
}

/* Emitted operations get even levels and the others odd ones, each as late as its users allow. */
static int32_t assign_levels(Compiler *compiler, int32_t first, int32_t end) {
    int32_t highest = 0;
    for (int32_t value = end - 1; value >= first; value--) {
        const Instruction *instruction = instruction_at(compiler, value);
        Value *own = &compiler->values[value];
        if (!is_work(compiler, value)) {
            continue;
        }
        own->emitted = can_emit(compiler, instruction);
        own->level += (own->level % 2 == 0) != own->emitted;
        highest = (int32_t)greater(highest, own->level);
        for (int index = 0; index < instruction->count; index++) {
            Value *argument = &compiler->values[instruction->arguments[index]];
            if (instruction->arguments[index] >= first) {
                argument->level = (int32_t)greater(argument->level, own->level);
            }
        }
    }
    return highest;
}

static bool order_window(Compiler *compiler, int32_t first, int32_t end) {
    for (int32_t level = assign_levels(compiler, first, end); level >= 0; level--) {
        for (int32_t value = first; value < end; value++) {
            if (compiler->values[value].level == level && is_work(compiler, value) &&
                !LIST_PUSH(&compiler->arena, compiler->order, value)) {
                return false;
            }
        }
    }
    return true;
}

static bool analyse(Compiler *compiler) {
    int32_t length = compiler->program->length;
    for (int32_t value = 0; value < length; value++) {
        const Instruction *instruction = instruction_at(compiler, value);
        compiler->values[value] = (Value){.home = NO_SLOT, .last_use = -1, .next_store = NO_VALUE};
        compiler->is_fold |= instruction->opcode == OP_ACCUMULATOR;
        if (instruction->opcode == OP_LOAD) {
            compiler->values[value].home = instruction->slot;
        } else if (instruction->opcode == OP_STORE && !is_work(compiler, value)) {
            Value *stored = &compiler->values[instruction->arguments[0]];
            compiler->values[value].next_store = stored->next_store;
            stored->next_store = value;
        }
    }
    for (int32_t end = length % WINDOW; end <= length; end += WINDOW) {
        if (!order_window(compiler, (int32_t)greater(end - WINDOW, 0), end)) {
            return false;
        }
    }
    for (int32_t position = 0; position < compiler->order.count; position++) {
        const Instruction *instruction = instruction_at(compiler, compiler->order.items[position]);
        for (int index = 0; index < instruction->count; index++) {
            compiler->values[instruction->arguments[index]].last_use = position;
        }
    }
    return true;
}

static int32_t take_temporary(Compiler *compiler, int32_t size) {
    int32_t base = compiler->program->slot_count;
    int32_t *free_slots = compiler->free_slots.items;
    int32_t last = compiler->free_slots.count - 1;
    for (int32_t index = last; index >= 0 && index > last - FREE_SLOTS_SEARCHED; index--) {
        int32_t slot = free_slots[index];
        if (compiler->sizes.items[slot - base] == size) {
            free_slots[index] = free_slots[--compiler->free_slots.count];
            return slot;
        }
    }
    return LIST_PUSH(&compiler->arena, compiler->sizes, size) ? base + compiler->sizes.count - 1
                                                              : NO_SLOT;
}

static bool free_temporary(Compiler *compiler, Value *value) {
    int32_t slot = value->home;
    if (slot < compiler->program->slot_count) {
        return true;
    }
    value->home = NO_SLOT;
    return LIST_PUSH(&compiler->arena, compiler->free_slots, slot);
}

/* Called once the step over positions [first, end) is added, so its results share no memory with
 * its arguments. */
static bool retire(Compiler *compiler, int32_t first, int32_t end) {
    bool stores = false;
    for (int32_t position = first; position < end; position++) {
        int32_t value = compiler->order.items[position];
        const Instruction *instruction = instruction_at(compiler, value);
        stores |= instruction->opcode == OP_STORE || compiler->values[value].next_store != NO_VALUE;
        for (int index = 0; index < instruction->count; index++) {
            int32_t argument = instruction->arguments[index];
            Opcode source = instruction_at(compiler, argument)->opcode;
            if (compiler->has_stored && (source == OP_LOAD || source == OP_UNIFORM)) {
                compiler->kernel->runs_in_place = false;
            }
            if (compiler->values[argument].last_use < end &&
                !free_temporary(compiler, &compiler->values[argument])) {
                return false;
            }
        }
    }
    compiler->has_stored |= stores;
    return true;
}

static bool add_step(Compiler *compiler, Step step) {
    return LIST_PUSH(&compiler->kernel->arena, compiler->kernel->steps, step);
}

/* The slot with a block of the value; a source that has none is spread over a temporary. */
static int32_t block_of(Compiler *compiler, int32_t value) {
    Value *own = &compiler->values[value];
    if (own->home != NO_SLOT) {
        return own->home;
    }
    const Instruction *source = instruction_at(compiler, value);
    own->home = take_temporary(compiler, source->type.size);
    Step step = {
        .run = source->opcode == OP_INDEX ? plain_count_up : plain_splat(source->type),
        .result = own->home,
        .detail = source->opcode == OP_SCALAR ? source->slot : 0,
        .size = source->type.size,
        .arguments = {source->opcode == OP_SCALAR ? SLOT_SCALARS : source->slot},
    };
    return own->home != NO_SLOT && add_step(compiler, step) ? own->home : NO_SLOT;
}

/* The host's loops may choose their code by where a result lies, so theirs go to scratch. */
static int32_t place_result(Compiler *compiler, int32_t value) {
    const Instruction *instruction = instruction_at(compiler, value);
    Value *own = &compiler->values[value];
    if (instruction->opcode == OP_STORE) {
        return instruction->slot;
    }
    bool direct = own->next_store != NO_VALUE && instruction->opcode != OP_CALL &&
                  instruction->type.kind != KIND_BOOL;
    own->home = direct ? instruction_at(compiler, own->next_store)->slot
                       : take_temporary(compiler, instruction->type.size);
    return own->home;
}

static bool copy_to_outputs(Compiler *compiler, int32_t value) {
    Type type = instruction_at(compiler, value)->type;
    Value *own = &compiler->values[value];
    for (int32_t store = own->next_store; store != NO_VALUE;
         store = compiler->values[store].next_store) {
        Step step = {plain_copy(type), .result = instruction_at(compiler, store)->slot,
                     .size = type.size, .arguments = {own->home}};
        if (step.result != own->home && !add_step(compiler, step)) {
            return false;
        }
    }
    own->done = true;
    return own->last_use >= 0 || free_temporary(compiler, own);
}

static StepFunction *block_kernel(const Compiler *compiler, const Instruction *instruction) {
    if (instruction->opcode == OP_STORE) {
        return plain_copy(instruction->type);
    }
    if (operation_has(instruction->opcode, IS_MATH)) {
        return math_kernel(compiler->target.isa, instruction->opcode, instruction->type);
    }
    return plain_kernel(instruction->opcode, instruction->type,
                        argument_type(compiler, instruction));
}

/* The cosine that goes with a sine, or the sine with a cosine, if it comes soon. */
static int32_t find_partner(const Compiler *compiler, int32_t position) {
    const Instruction *own = instruction_at(compiler, compiler->order.items[position]);
    if ((own->opcode != OP_SIN && own->opcode != OP_COS) ||
        !math_table(compiler->target.isa)->sine_and_cosine[math_width(own->type)]) {
        return NO_VALUE;
    }
    for (int32_t later = position + 1; later < lesser(position + WINDOW, compiler->order.count);
         later++) {
        const Instruction *other = instruction_at(compiler, compiler->order.items[later]);
        if (other->opcode == OP_SIN + OP_COS - own->opcode &&
            other->arguments[0] == own->arguments[0]) {
            return compiler->order.items[later];
        }
    }
    return NO_VALUE;
}

static bool add_block_step(Compiler *compiler, int32_t position) {
    int32_t value = compiler->order.items[position];
    const Instruction *instruction = instruction_at(compiler, value);
    Step step = {block_kernel(compiler, instruction), .detail = instruction->slot,
                 .size = instruction->type.size};
    for (int index = 0; index < instruction->count; index++) {
        step.arguments[index] = block_of(compiler, instruction->arguments[index]);
        if (step.arguments[index] == NO_SLOT) {
            return false;
        }
    }
    step.result = place_result(compiler, value);
    int32_t partner = find_partner(compiler, position);
    if (partner != NO_VALUE) {
        int32_t slots[] = {step.result, place_result(compiler, partner)};
        step.run = math_table(compiler->target.isa)->sine_and_cosine[math_width(instruction->type)];
        step.result = slots[instruction->opcode == OP_COS];
        step.second_result = slots[instruction->opcode == OP_SIN];
    }
    if (step.result == NO_SLOT || step.second_result == NO_SLOT || !add_step(compiler, step) ||
        !retire(compiler, position, position + 1)) {
        return false;
    }
    compiler->has_stored |= partner != NO_VALUE && compiler->values[partner].next_store != NO_VALUE;
    return (instruction->opcode == OP_STORE || copy_to_outputs(compiler, value)) &&
           (partner == NO_VALUE || copy_to_outputs(compiler, partner));
}

/* An argument's number in the run being built: computed there, a source repeated, or loaded. */
static int32_t local_argument(Compiler *compiler, ProgramBuilder *builder, int32_t value,
                              bool from_memory) {
    const Instruction *instruction = instruction_at(compiler, value);
    if (compiler->values[value].attempt == compiler->attempt) {
        return compiler->values[value].local;
    }
    if (is_source(compiler, value) && !from_memory) {
        return program_add(builder, *instruction);
    }
    int32_t slot = block_of(compiler, value);
    return slot == NO_SLOT ? NO_VALUE : program_source(builder, OP_LOAD, instruction->type, slot);
}

static bool add_computations(Compiler *compiler, ProgramBuilder *builder, int32_t first,
                             int32_t end) {
    for (int32_t position = first; position < end; position++) {
        int32_t value = compiler->order.items[position];
        Instruction copy = *instruction_at(compiler, value);
        for (int index = 0; index < copy.count; index++) {
            copy.arguments[index] =
                local_argument(compiler, builder, copy.arguments[index],
                               copy.opcode == OP_FIRST || copy.opcode == OP_SECOND);
        }
        Value *own = &compiler->values[value];
        own->local = copy.opcode == OP_STORE ? copy.arguments[0] : program_add(builder, copy);
        own->attempt = compiler->attempt;
        if (own->local == NO_VALUE) {
            return false;
        }
    }
    return true;
}

static bool add_stores(Compiler *compiler, ProgramBuilder *builder, int32_t value, int32_t end) {
    const Instruction *instruction = instruction_at(compiler, value);
    Value *own = &compiler->values[value];
    if (own->last_use >= end) {
        own->home = take_temporary(compiler, instruction->type.size);
        if (own->home == NO_SLOT ||
            program_unary(builder, OP_STORE, instruction->type, own->home, own->local) < 0) {
            return false;
        }
    }
    int32_t store = instruction->opcode == OP_STORE ? value : own->next_store;
    for (; store != NO_VALUE; store = compiler->values[store].next_store) {
        int32_t slot = instruction_at(compiler, store)->slot;
        if (program_unary(builder, OP_STORE, instruction->type, slot, own->local) < 0) {
            return false;
        }
    }
    return true;
}

/* Only a fold can be run twice, since it never overwrites what it reads. */
static JitStatus emit_run(Compiler *compiler, const Program *run, bool is_last, Entry *entry) {
    JitStatus status = jit_emit(&compiler->assembly, run, &entry->offset);
    if (status != JIT_EMITTED || !compiler->is_fold || !is_last || !jit_gains_by_haste(run) ||
        !nan_watch_works()) {
        return status;
    }
    size_t offset = 0;
    compiler->assembly.hasty = true;
    status = jit_emit(&compiler->assembly, run, &offset);
    compiler->assembly.hasty = false;
    entry->hasty_offset = status == JIT_EMITTED ? offset : 0;
    return status == JIT_NO_MEMORY ? status : JIT_EMITTED;
}

static JitStatus try_to_emit(Compiler *compiler, int32_t first, int32_t end, Entry *entry) {
    Arena arena = {.error = compiler->arena.error};
    ProgramBuilder builder = {.arena = &arena};
    Program run;
    compiler->attempt++;
    bool built = add_computations(compiler, &builder, first, end);
    for (int32_t position = first; built && position < end; position++) {
        built = add_stores(compiler, &builder, compiler->order.items[position], end);
    }
    built = built &&
            program_finish(&builder, compiler->program->slot_count + compiler->sizes.count, &run);
    /* Temporaries are read again at once, so only the last step may bypass the caches. */
    compiler->assembly.streaming = compiler->target.streaming && end == compiler->order.count;
    JitStatus status =
        built ? emit_run(compiler, &run, end == compiler->order.count, entry) : JIT_NO_MEMORY;
    arena_free(&arena);
    for (int32_t position = first; status == JIT_TOO_LARGE && position < end; position++) {
        if (!free_temporary(compiler, &compiler->values[compiler->order.items[position]])) {
            status = JIT_NO_MEMORY;
        }
    }
    return status;
}

/* A fold's accumulators, and all that is stored, must be in its one last emitted step. */
static bool breaks_fold(const Compiler *compiler, int32_t first, int32_t end, bool emitted) {
    if (!compiler->is_fold || (emitted && end == compiler->order.count)) {
        return false;
    }
    for (int32_t position = first; position < end; position++) {
        int32_t value = compiler->order.items[position];
        Opcode opcode = instruction_at(compiler, value)->opcode;
        if (opcode == OP_ACCUMULATOR || opcode == OP_STORE ||
            compiler->values[value].next_store != NO_VALUE) {
            return true;
        }
    }
    return false;
}

/* Adds one step from `first` on, no longer than `longest`; returns its end, or -1. */
static int32_t add_next_step(Compiler *compiler, int32_t first, int32_t longest) {
    if (compiler->values[compiler->order.items[first]].done) {
        bool has_stored = compiler->has_stored;
        compiler->has_stored = false; /* its partner's step did its reading */
        bool retired = retire(compiler, first, first + 1);
        compiler->has_stored = has_stored;
        return retired ? first + 1 : -1;
    }
    int32_t end = first;
    while (end < lesser(first + longest, compiler->order.count) &&
           compiler->values[compiler->order.items[end]].emitted) {
        end++;
    }
    for (; end > first; end = first + (end - first) / 2) {
        Entry entry = {0};
        if (breaks_fold(compiler, first, end, true)) {
            continue;
        }
        JitStatus status = try_to_emit(compiler, first, end, &entry);
        if (status == JIT_NO_MEMORY) {
            error_no_memory(compiler->arena.error);
            return -1;
        }
        if (status == JIT_EMITTED) {
            entry.step = compiler->kernel->steps.count;
            bool added = LIST_PUSH(&compiler->arena, compiler->entries, entry) &&
                         add_step(compiler, (Step){0}) && retire(compiler, first, end);
            return added ? end : -1;
        }
    }
    return !breaks_fold(compiler, first, first + 1, false) && add_block_step(compiler, first)
               ? first + 1
               : -1;
}

static bool add_steps(Compiler *compiler) {
    int32_t longest = LONGEST_RUN;
    for (int32_t first = 0; first < compiler->order.count;) {
        int32_t attempts = compiler->attempt;
        int32_t end = add_next_step(compiler, first, longest);
        if (end < 0) {
            return false;
        }
        /* After a run that did not fit, the next is likely to be no easier. */
        bool was_cut = compiler->attempt > attempts + 1;
        longest = (int32_t)lesser(2 * (ptrdiff_t)(was_cut ? end - first : longest), LONGEST_RUN);
        first = end;
    }
    return true;
}

static bool lay_out_scratch(Compiler *compiler) {
    Kernel *kernel = compiler->kernel;
    ptrdiff_t bytes = 1;
    for (int32_t index = 0; index < compiler->sizes.count; index++) {
        bytes += compiler->sizes.items[index];
    }
    kernel->block = bytes * 2 * FOLD_LEAF <= BLOCK_BYTES ? 2 * FOLD_LEAF : FOLD_LEAF;
    kernel->block = greater(lesser(kernel->block, MOST_SCRATCH / bytes), 1);
    for (int32_t index = 0; index < compiler->sizes.count; index++) {
        if (kernel->scratch > INT32_MAX) {
            return error_no_memory(compiler->arena.error);
        }
        if (!LIST_PUSH(&kernel->arena, kernel->temporaries, (int32_t)kernel->scratch)) {
            return false;
        }
        /* The gap keeps blocks apart for the host's loops, and off each other's cache sets. */
        kernel->scratch += round_up(kernel->block * compiler->sizes.items[index], CACHE_LINE);
        kernel->scratch += CACHE_LINE;
    }
    kernel->first_temporary = compiler->program->slot_count;
    kernel->slot_count = kernel->first_temporary + compiler->sizes.count;
    return !compiler->is_fold || kernel->block % FOLD_LEAF == 0;
}

static bool list_streams(Compiler *compiler) {
    Kernel *kernel = compiler->kernel;
    for (int32_t value = 0; value < compiler->program->length; value++) {
        const Instruction *instruction = instruction_at(compiler, value);
        ptrdiff_t advance = kernel->block * instruction->type.size;
        if (instruction->opcode == OP_INDEX) {
            advance = kernel->block;
        } else if (instruction->opcode == OP_STORE) {
            advance /= compiler->is_fold ? FOLD_DEPTH : 1;
        } else if (instruction->opcode != OP_LOAD) {
            continue;
        }
        if (!LIST_PUSH(&kernel->arena, kernel->streams,
                       (Stream){instruction->slot, (int32_t)advance})) {
            return false;
        }
    }
    return true;
}

static bool install(Compiler *compiler) {
    Kernel *kernel = compiler->kernel;
    if (compiler->entries.count && !jit_install(&compiler->assembly, &kernel->code)) {
        return false;
    }
    for (int32_t index = 0; index < compiler->entries.count; index++) {
        Entry entry = compiler->entries.items[index];
        Step *step = &kernel->steps.items[entry.step];
        step->run = step->careful = jit_step(&kernel->code, entry.offset);
        if (entry.hasty_offset) {
            step->hasty = jit_step(&kernel->code, entry.hasty_offset);
            step->run = nan_watch_step;
        }
    }
    kernel->emitted_steps = compiler->entries.count;
    return true;
}

/* `refused` is set if only executable memory was lacking. */
static Kernel *compile(const Program *program, Target target, Error *error, bool *refused) {
    Kernel *kernel = memory_allocate(sizeof *kernel);
    if (!kernel) {
        error_no_memory(error);
        return NULL;
    }
    *kernel = (Kernel){.references = 1,
                       .arena = {.error = error},
                       .runs_in_place = true,
                       .streams_out = target.streaming};
    Compiler compiler = {program, target, kernel, .arena = {.error = error},
                         .assembly = {.isa = target.isa}};
    compiler.values = ARENA_NEW(&compiler.arena, Value, program->length);
    bool built = compiler.values && analyse(&compiler) && add_steps(&compiler) &&
                 lay_out_scratch(&compiler) && list_streams(&compiler);
    bool installed = built && install(&compiler);
    jit_discard(&compiler.assembly);
    arena_free(&compiler.arena);
    kernel->arena.error = NULL;
    if (installed) {
        return kernel;
    }
    kernel_release(kernel);
    *refused = built;
    return NULL;
}

Kernel *kernel_compile(const Program *program, Target target, Error *error) {
    bool refused = false;
    Kernel *kernel = compile(program, target, error, &refused);
    /* The block kernels give the same bits. */
    return refused ? compile(program, (Target){.isa = target.isa}, error, &refused) : kernel;
}
