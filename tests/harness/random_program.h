/* Builds programs and folds that the emitter supports, from a seed or from a fuzzer's bytes. A
 * Sample owns everything it needs. */
#pragma once

#include "base/numbers.h"
#include "jit/jit.h"

#include <string.h>

enum {
    MAX_LENGTH = 800,
    RANDOM_LENGTH = 200,
    MAX_SLOTS = 96,
    SCALAR_SIZE = 16,
    LONGEST_TABLE = 300
};

typedef struct {
    uint64_t state;
    const uint8_t *bytes; /* choices come from these while they last */
    size_t left;
} Chooser;

static inline uint64_t random_bits(Chooser *chooser) {
    uint64_t bits = chooser->state += 0x9e3779b97f4a7c15ULL;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9ULL;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebULL;
    return bits ^ bits >> 31;
}

static inline int choose(Chooser *chooser, int count) {
    if (chooser->left) {
        chooser->left--;
        return *chooser->bytes++ % count;
    }
    return (int)(random_bits(chooser) % (uint64_t)count);
}

typedef struct {
    Opcode opcode; /* of the instruction that names the slot; OP_COUNT for an anchor */
    Type type;
    Type part;      /* the type itself, unless that is a pair */
    int32_t shares; /* the slot of the input whose memory an output has, or 0 */
    int32_t offset; /* of an input, from the anchor in the slot before */
    int32_t stride; /* of a STRIDED */
    int32_t length; /* of a table */
    bool wraps;
    int32_t bound; /* if not 0, an input holds indices that are nearly all below it */
} SlotUse;

typedef struct {
    Chooser *chooser;
    unsigned kinds; /* a bit for each kind that may be used */
    bool is_fold, streaming, may_fail;
    int32_t length, slot_count, scalar_count;
    Instruction instructions[MAX_LENGTH];
    SlotUse slots[MAX_SLOTS];
    Type scalars[MAX_LENGTH];
} Sample;

static inline void sample_start(Sample *sample, Chooser *chooser) {
    sample->chooser = chooser;
    sample->kinds = 0;
    sample->is_fold = sample->streaming = sample->may_fail = false;
    sample->length = sample->scalar_count = 0;
    sample->slot_count = SLOT_FIRST_FREE;
}

static inline Program sample_program(const Sample *sample) {
    return (Program){sample->instructions, sample->length, sample->slot_count};
}

static inline int32_t add_instruction(Sample *sample, Opcode opcode, Type type, int32_t slot,
                                      const int32_t arguments[3]) {
    Instruction *instruction = &sample->instructions[sample->length];
    *instruction = (Instruction){opcode, operations[opcode].arity, type, slot, {0}};
    for (int index = 0; arguments && index < instruction->count; index++) {
        instruction->arguments[index] = arguments[index];
    }
    return sample->length++;
}

static inline int32_t apply(Sample *sample, Opcode opcode, Type type, int32_t a, int32_t b,
                            int32_t c) {
    return add_instruction(sample, opcode, type, 0, (int32_t[]){a, b, c});
}

static inline int32_t add_slot(Sample *sample, Opcode opcode, Type type, Type part) {
    sample->slots[sample->slot_count] = (SlotUse){opcode, type, .part = part};
    return sample->slot_count++;
}

static inline int32_t add_source(Sample *sample, Opcode opcode, Type type) {
    if (opcode != OP_SCALAR) {
        return add_instruction(sample, opcode, type, add_slot(sample, opcode, type, type), NULL);
    }
    sample->scalars[sample->scalar_count] = type;
    return add_instruction(sample, opcode, type, SCALAR_SIZE * sample->scalar_count++, NULL);
}

/* A source that is reached through another slot, which nothing else reads. */
static inline int32_t add_anchored(Sample *sample, Opcode opcode, Type type) {
    int32_t anchor = add_slot(sample, OP_COUNT, type, type);
    int32_t value = add_source(sample, opcode, type);
    int32_t offset = type.size * choose(sample->chooser, FARTHEST_FROM_ANCHOR / 8);
    sample->instructions[value].arguments[ANCHOR_SLOT] = anchor;
    sample->instructions[value].arguments[ANCHOR_OFFSET] = sample->slots[anchor + 1].offset =
        offset;
    return value;
}

static inline int32_t add_store(Sample *sample, int32_t value) {
    const Instruction *made = &sample->instructions[value];
    Type part = made->opcode == OP_PAIR ? sample->instructions[made->arguments[0]].type
                                        : type_part(made->type);
    int32_t slot = add_slot(sample, OP_STORE, made->type, part);
    add_instruction(sample, OP_STORE, made->type, slot, (int32_t[3]){value});
    return slot;
}

static inline Type pair_of(Type part) {
    return type_is_float(part) ? type_of(part.size == 4 ? KIND_COMPLEX64 : KIND_COMPLEX128)
                               : (Type){.kind = KIND_PAIR, .size = 2 * part.size};
}

/* Gives the first half; the second is the next value. */
static inline int32_t add_halves(Sample *sample, Opcode source, Type part) {
    int32_t slot = add_slot(sample, source, pair_of(part), part);
    int32_t whole = add_instruction(sample, source, pair_of(part), slot, NULL);
    apply(sample, OP_FIRST, part, whole, 0, 0);
    return apply(sample, OP_SECOND, part, whole, 0, 0) - 1;
}

static inline int32_t add_strided(Sample *sample, Type type, int32_t stride) {
    int32_t value = add_source(sample, OP_STRIDED, type);
    sample->instructions[value].arguments[STRIDE] = sample->slots[sample->slot_count - 1].stride =
        stride;
    return value;
}

/* A stream of indices of any type, as int64. */
static inline int32_t add_indices(Sample *sample, Type type, int32_t bound) {
    int32_t value = add_source(sample, OP_LOAD, type);
    sample->slots[sample->slot_count - 1].bound = bound;
    return type.kind == KIND_INT64 ? value
                                   : apply(sample, OP_CAST, type_of(KIND_INT64), value, 0, 0);
}

static inline int32_t add_lookup(Sample *sample, Type type, int32_t length, int hints,
                                 int32_t indices, int32_t needed) {
    int32_t slot = add_slot(sample, OP_LOOKUP, type, type_part(type));
    sample->slots[slot].length = length;
    sample->slots[slot].wraps = !(hints & NEVER_WRAPS) && choose(sample->chooser, 4);
    int32_t value = add_instruction(sample, OP_LOOKUP, type, slot, (int32_t[3]){indices, needed});
    sample->instructions[value].arguments[LOOKUP_HINTS] = hints;
    return value;
}

/* True for about one element in 256. */
static inline int32_t add_rare_truth(Sample *sample) {
    const Type word = type_of(KIND_UINT32);
    int32_t bits = add_source(sample, OP_LOAD, word);
    sample->slots[sample->slot_count - 1].bound = 256;
    return apply(sample, OP_EQUAL, type_of(KIND_BOOL), bits,
                 apply(sample, OP_XOR, word, bits, bits, 0), 0);
}

static inline int32_t add_check(Sample *sample, int32_t value, int32_t failed) {
    Type type = sample->instructions[value].type;
    return add_instruction(sample, OP_CHECK, type, add_slot(sample, OP_CHECK, type, type),
                           (int32_t[3]){value, failed});
}

static inline bool is_emitted(Opcode opcode, Type result, Type argument) {
    return jit_supports(ISA_AVX2, opcode, result, argument);
}

static inline Type any_type(Sample *sample) {
    int kind = choose(sample->chooser, KIND_FLOAT64 + 1);
    while (!(sample->kinds >> kind & 1)) {
        kind = (kind + 5) % (KIND_FLOAT64 + 1);
    }
    return type_of(kind);
}

static inline bool has_columns_of(const Sample *sample, Type type) {
    const SlotUse *use = &sample->slots[SLOT_COLUMNS];
    return sample->slot_count > SLOT_COLUMNS && use->opcode == OP_COLUMN &&
           type_equal(use->type, type);
}

static inline int32_t any_source(Sample *sample, Type type, bool invariant) {
    int choice = choose(sample->chooser, 10);
    if (!invariant && choice >= 6 && has_columns_of(sample, type)) {
        return add_instruction(sample, OP_COLUMN, type, choose(sample->chooser, FOLD_COLUMNS),
                               NULL);
    }
    if (invariant || choice < 2 || sample->slot_count > MAX_SLOTS - 16) {
        bool uniform = choice == 0 && sample->slot_count <= MAX_SLOTS - 16;
        return add_source(sample, uniform ? OP_UNIFORM : OP_SCALAR, type);
    }
    if (choice == 2 && type.size >= 4) {
        Opcode source = choose(sample->chooser, 8) ? OP_LOAD : OP_UNIFORM;
        return add_halves(sample, source, type) + choose(sample->chooser, 2);
    }
    if (choice == 3 && type.kind == KIND_INT32) {
        return apply(sample, OP_CAST, type, add_source(sample, OP_INDEX, type_of(KIND_INT64)), 0,
                     0);
    }
    if (choice == 5 && choose(sample->chooser, 2)) {
        int32_t steps = 1 + choose(sample->chooser, WIDEST_STRIDE / type.size);
        return add_strided(sample, type, (choose(sample->chooser, 2) ? steps : -steps) * type.size);
    }
    if (choice == 4) {
        return add_anchored(sample, choose(sample->chooser, 4) ? OP_LOAD : OP_UNIFORM, type);
    }
    return add_source(sample, choice == 3 && type.kind == KIND_INT64 ? OP_INDEX : OP_LOAD, type);
}

/* Mostly the latest values, so that little of a program is dead. */
static inline int32_t any_value(Sample *sample, Type type, int fresh_in) {
    int skipped = choose(sample->chooser, 3) ? 0 : choose(sample->chooser, 12);
    int32_t found = NO_VALUE;
    for (int32_t at = sample->length - 1; at >= 0 && skipped >= 0; at--) {
        const Instruction *made = &sample->instructions[at];
        if (made->opcode != OP_STORE && type_equal(made->type, type)) {
            found = at;
            skipped--;
        }
    }
    return found == NO_VALUE || choose(sample->chooser, fresh_in) == 0
               ? any_source(sample, type, choose(sample->chooser, 3) == 0)
               : found;
}

/* Which NaN an operation gives is open, so no sign is ever taken from a computed one. */
static inline int32_t without_nan(Sample *sample, int32_t value) {
    Type type = sample->instructions[value].type;
    int32_t is_number = apply(sample, OP_EQUAL, type_of(KIND_BOOL), value, value, 0);
    return apply(sample, OP_SELECT, type, is_number, value, add_source(sample, OP_SCALAR, type));
}

static inline int32_t any_operation(Sample *sample, Type type, int32_t a) {
    const Type truth = type_of(KIND_BOOL);
    Opcode opcode = OP_CAST + choose(sample->chooser, OP_LESS_EQUAL - OP_CAST + 1);
    Type result = operation_has(opcode, COMPARES) ? truth : type;
    if (opcode == OP_CAST || !is_emitted(opcode, result, type)) {
        result = any_type(sample);
        return is_emitted(OP_CAST, result, type) ? apply(sample, OP_CAST, result, a, 0, 0) : a;
    }
    int32_t b = operations[opcode].arity > 1 ? any_value(sample, type, 2) : 0;
    if (opcode == OP_SELECT) {
        return apply(sample, opcode, type, any_value(sample, truth, 8), a, b);
    }
    int32_t c = operations[opcode].arity > 2 ? any_value(sample, type, 2) : 0;
    if (operations[opcode].arity == 2 && choose(sample->chooser, 2)) {
        c = a;
        a = b;
        b = c;
    }
    return apply(sample, opcode, result, a, opcode == OP_COPYSIGN ? without_nan(sample, b) : b, c);
}

/* Indices are nearly all in bounds, or else any value at all, where it seldom or never matters. */
static inline void any_lookup(Sample *sample, Type type) {
    Chooser *chooser = sample->chooser;
    const Type truth = type_of(KIND_BOOL);
    int32_t length = choose(chooser, 16) ? 1 + choose(chooser, LONGEST_TABLE) : 0;
    bool is_wild = choose(chooser, 3) == 0;
    int32_t indices = is_wild
                          ? any_value(sample, type_of(KIND_INT64), 8)
                          : add_indices(sample, type_of(KIND_INT8 + choose(chooser, 8)), length);
    int hints = choose(chooser, 4);
    int32_t needed = is_wild ? add_rare_truth(sample) : any_value(sample, truth, 2);
    needed = hints & NEVER_FAILS ? apply(sample, OP_XOR, truth, needed, needed, 0) : needed;
    bool in_parts = type_is_float(type) && type.size >= 4 && choose(chooser, 4) == 0;
    int32_t found =
        add_lookup(sample, in_parts ? pair_of(type) : type, length, hints, indices, needed);
    if (in_parts) {
        apply(sample, OP_FIRST + choose(chooser, 2), type, found, 0, 0);
    }
}

static inline void add_operations(Sample *sample, int count) {
    for (; count > 0 && sample->length < RANDOM_LENGTH; count--) {
        Type type = any_type(sample);
        const Instruction *last = &sample->instructions[greater(sample->length - 1, 0)];
        if (sample->length && last->opcode != OP_STORE && choose(sample->chooser, 4)) {
            type = last->type;
        }
        int choice = sample->may_fail && sample->slot_count < MAX_SLOTS - 24
                         ? choose(sample->chooser, 8)
                         : 8;
        if (choice < 2) {
            any_lookup(sample, type);
        } else if (choice == 2) {
            int32_t value = any_value(sample, type, 16);
            add_check(sample, value, add_rare_truth(sample));
        } else {
            any_operation(sample, type, any_value(sample, type, 16));
        }
    }
}

static inline void add_output(Sample *sample) {
    int32_t value = sample->length - 1;
    if (value < 0 || sample->instructions[value].opcode == OP_STORE) {
        value = any_value(sample, any_type(sample), 16);
    }
    Type type = sample->instructions[value].type;
    if (type.size >= 4 && choose(sample->chooser, 6) == 0) {
        value = apply(sample, OP_PAIR, pair_of(type), value, any_value(sample, type, 16), 0);
    }
    SlotUse *output = &sample->slots[add_store(sample, value)];
    int32_t input = choose(sample->chooser, sample->slot_count);
    for (int32_t slot = SLOT_FIRST_FREE; slot < sample->slot_count; slot++) {
        input = sample->slots[slot].shares == input ? 0 : input;
    }
    if (input >= SLOT_FIRST_FREE && sample->slots[input].opcode == OP_LOAD &&
        sample->slots[input].type.size == output->type.size) {
        output->shares = input;
    }
}

static inline void add_fold(Sample *sample, int size) {
    enum { MOST = 5 };
    int32_t states[MOST];
    int count = 1 + choose(sample->chooser, choose(sample->chooser, 2) ? MOST : 1);
    sample->is_fold = true;
    Type column = any_type(sample);
    if (sample->slot_count == SLOT_COLUMNS && is_emitted(OP_COLUMN, column, column) &&
        choose(sample->chooser, 2)) {
        add_slot(sample, OP_COLUMN, column, column);
    }
    add_operations(sample, size / 2);
    for (int at = 0; at < count; at++) {
        states[at] = any_value(sample, any_type(sample), 8);
    }
    for (int at = 0; at < count; at++) {
        Type type = sample->instructions[states[at]].type;
        int32_t slot = add_slot(sample, OP_ACCUMULATOR, type, type);
        states[at] = add_instruction(sample, OP_ACCUMULATOR, type, slot, (int32_t[3]){states[at]});
    }
    for (int at = 0; at < count; at++) {
        const Instruction state = sample->instructions[states[at]];
        int32_t next = any_operation(sample, state.type, states[at]);
        add_operations(sample, choose(sample->chooser, 1 + size / 4));
        if (!type_equal(sample->instructions[next].type, state.type) ||
            choose(sample->chooser, 3) == 0) {
            next = any_value(sample, state.type, 16);
        }
        add_instruction(sample, OP_STORE, state.type, state.slot, (int32_t[3]){next});
    }
}

/* Many terms that are all alive at once, or many streams and invariants taken one by one. */
static inline void add_crowd(Sample *sample) {
    enum { MOST = 40 };
    int32_t terms[MOST];
    Type type = any_type(sample);
    type = type.kind == KIND_FLOAT16 ? type_of(KIND_FLOAT32) : type;
    Opcode join = type.kind == KIND_BOOL ? OP_XOR : OP_ADD;
    Opcode scale = type.kind == KIND_BOOL ? OP_AND : OP_MULTIPLY;
    bool at_once = choose(sample->chooser, 3) == 0;
    bool invariant = choose(sample->chooser, 4) == 0;
    int count = 2 + choose(sample->chooser, MOST - 1);
    int32_t total = add_source(sample, OP_LOAD, type);
    for (int at = 0; at < count; at++) {
        int32_t weight = any_source(sample, type, true);
        if (choose(sample->chooser, 2)) {
            weight = apply(sample, join, type, weight, any_source(sample, type, true), 0);
        }
        terms[at] = apply(sample, scale, type, weight, any_source(sample, type, invariant), 0);
        total = at_once ? total : apply(sample, join, type, total, terms[at], 0);
    }
    for (int at = count - 1; at_once && at >= 0; at--) {
        total = apply(sample, join, type, total, terms[at], 0);
    }
    if (choose(sample->chooser, 3)) {
        add_output(sample);
        return;
    }
    sample->is_fold = true;
    int32_t slot = add_slot(sample, OP_ACCUMULATOR, type, type);
    int32_t state = add_instruction(sample, OP_ACCUMULATOR, type, slot, (int32_t[3]){total});
    total = apply(sample, join, type, state, total, 0);
    add_instruction(sample, OP_STORE, type, slot, (int32_t[3]){total});
}

static inline void random_sample(Sample *sample, Chooser *chooser) {
    sample_start(sample, chooser);
    for (int count = 1 + choose(chooser, 4); count > 0; count--) {
        sample->kinds |= 1U << choose(chooser, KIND_FLOAT64 + 1);
    }
    int shape = choose(chooser, 8);
    int size = 1 + choose(chooser, choose(chooser, 4) ? 12 : 60);
    sample->streaming = choose(chooser, 4) == 0;
    sample->may_fail = choose(chooser, 4) == 0;
    if (shape == 0) {
        add_crowd(sample);
    } else if (shape < 3) {
        add_fold(sample, size);
    } else {
        for (int outputs = 1 + choose(chooser, 4); outputs > 0; outputs--) {
            add_operations(sample, 1 + size / 2);
            add_output(sample);
        }
    }
}
