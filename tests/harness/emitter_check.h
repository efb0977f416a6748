/* Runs a Sample as emitted code and as plain kernels, and compares the bits. Every array touches a
 * protected page, so a stray access ends the process. The memory here is static. */
#pragma once

#include "kernels/plain/plain.h"
#include "random_program.h"

#include <fenv.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    LONGEST_MAP = 130,
    LONG_MAP = 2 * 8 * 64 + 77, /* two turns of the longest loop, and some of each shorter one */
    LONGEST_FOLD = 2 * FOLD_LEAF + 3 * FOLD_LANES,
    ARRAY_BYTES = SCALAR_SIZE * LONGEST_FOLD,
    REGION = 1 << 16, /* a multiple of any page size */
    CANARY = 0xa5,
    CANARY_BYTES = 64,
    FIRST_INDEX = -3,
};

static _Alignas(SCALAR_SIZE) char contents[MAX_SLOTS][ARRAY_BYTES]; /* inputs and right answers */
static _Alignas(SCALAR_SIZE) char values[MAX_LENGTH][SCALAR_SIZE * FOLD_LANES];

static Table tables[MAX_SLOTS];
static ptrdiff_t first_failure, first_unusual; /* elements, among those evaluated */
static bool runs_hopeful_code;

static inline char *guarded_region(int32_t slot) {
    static char *regions[MAX_SLOTS];
    if (!regions[slot]) {
        char *start = mmap(NULL, 3 * REGION, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
        if (start == MAP_FAILED || mprotect(start + REGION, REGION, PROT_READ | PROT_WRITE)) {
            abort();
        }
        regions[slot] = start + REGION;
    }
    return regions[slot];
}

static inline double random_real(Chooser *chooser) {
    static const double edges[] = {0,
                                   0.5,
                                   1,
                                   1.5,
                                   2.5,
                                   127.5,
                                   255.5,
                                   65504,
                                   65520,
                                   0x1p23,
                                   0x1p24,
                                   0x1p31,
                                   0x1p32,
                                   0x1p52,
                                   0x1p53,
                                   0x1p63,
                                   0x1p64,
                                   0x1p-14,
                                   0x1p-25,
                                   1e-40,
                                   5e-324,
                                   0x1p-1022,
                                   3.4e38,
                                   0x1p31 - 0.5,
                                   0x1p31 + 0.5,
                                   0x1.8p63,
                                   1.7e308,
                                   0x1p63 - 1024,
                                   0x1p64 - 2048,
                                   INFINITY,
                                   NAN};
    uint64_t bits = random_bits(chooser);
    double sign = bits & 1 ? -1 : 1;
    double fraction = (double)(bits >> 11) * 0x1p-53;
    switch (bits >> 1 & 7) {
    case 0:
    case 1:
        return copysign(edges[(bits >> 8) % COUNT_OF(edges)], sign);
    case 2:
        return sign * fraction * (double)(1ULL << (bits >> 4 & 63)) * 4;
    case 3:
        return sign * (double)(bits >> 8 & 7) / 2;
    default:
        return sign * fraction * 10;
    }
}

/* Shift counts, the ends of each range, and numbers just off a tie when rounded to a float. */
static inline uint64_t random_integer(Chooser *chooser, int size) {
    uint64_t bits = random_bits(chooser);
    uint64_t nudge = (bits >> 16) % 3 - 1;
    int place = (int)(bits >> 8 & (8 * (unsigned)size - 1));
    switch (bits & 7) {
    case 0:
        return nudge;
    case 1:
    case 2:
        return (bits >> 8) % (8 * (unsigned)size + 2);
    case 3:
        return (1ULL << (bits & 8 ? place : 8 * size - 1)) + nudge;
    case 4:
        return (((1ULL << 63 | 1ULL << 39) >> place) + nudge) * (bits & 8 ? 1 : UINT64_MAX);
    default:
        return random_bits(chooser) >> (bits & 8 ? place : 0);
    }
}

static inline void fill(Chooser *chooser, Type type, char *at, ptrdiff_t bytes) {
    for (; bytes > 0; bytes -= type.size, at += type.size) {
        union {
            uint64_t whole;
            float narrow;
            double wide;
        } element = {random_integer(chooser, type.size)};
        if (type.kind == KIND_FLOAT64) {
            element.wide = random_real(chooser);
        } else if (type.kind == KIND_FLOAT32) {
            element.narrow = (float)random_real(chooser);
        } else if (type.kind == KIND_BOOL && random_bits(chooser) & 1) {
            element.whole = 0;
        }
        memcpy(at, &element, (size_t)type.size);
    }
}

static inline void run_plain(StepFunction *kernel, Type type, int32_t detail, char *result,
                             char *const *arguments) {
    char *slots[] = {result, arguments[0], arguments[1], arguments[2]};
    Step step = {.detail = detail, .size = type.size, .arguments = {1, 2, 3}};
    kernel(slots, FOLD_LANES, &step);
}

/* An element at a time, to learn which fail. What a hopeful step may refuse is noted too. */
static inline void run_failing(const Instruction *instruction, ptrdiff_t first, char *result,
                               char *const *arguments) {
    Type type = instruction->type;
    bool looks_up = instruction->opcode == OP_LOOKUP;
    const Table *table = &tables[instruction->slot];
    for (ptrdiff_t at = 0; at < FOLD_LANES; at++) {
        Error error = {0};
        char *given = arguments[0] + at * (looks_up ? 8 : type.size);
        char *slots[] = {result + at * type.size, (char *)&error, given, arguments[1] + at,
                         looks_up ? (char *)table : (char *)&(Check){ERROR_VALUE, "failed"}};
        if (!plain_step(instruction->opcode, type, type)(
                slots, 1, &(Step){.detail = 4, .size = type.size, .arguments = {2, 3}})) {
            first_failure = lesser(first_failure, first + at);
        }
        if (looks_up && *(uint64_t *)given >= (uint64_t)table->length) {
            first_unusual = lesser(first_unusual, first + at);
        }
    }
}

static inline char *states_of(const Instruction *instruction, ptrdiff_t first) {
    return contents[instruction->slot] + first / FOLD_LEAF * FOLD_LANES * instruction->type.size;
}

static inline void evaluate_instruction(const Sample *sample, int32_t at, ptrdiff_t first) {
    const Instruction *instruction = &sample->instructions[at];
    Type type = instruction->type;
    char *arguments[3];
    for (int index = 0; index < 3; index++) {
        arguments[index] = values[instruction->arguments[index]];
    }
    StepFunction *kernel = plain_copy(type);
    int32_t detail = 0;
    switch (instruction->opcode) {
    case OP_LOOKUP:
    case OP_CHECK:
        run_failing(instruction, first, values[at], arguments);
        return;
    case OP_LOAD:
    case OP_STRIDED:
        arguments[0] = contents[instruction->slot] + first * type.size;
        break;
    case OP_UNIFORM:
    case OP_SCALAR:
        kernel = plain_splat(type);
        detail = instruction->opcode == OP_SCALAR ? instruction->slot : 0;
        arguments[0] =
            contents[instruction->opcode == OP_SCALAR ? SLOT_SCALARS : instruction->slot];
        break;
    case OP_COLUMN:
        kernel = plain_splat(type);
        arguments[0] = contents[SLOT_COLUMNS] +
                       (first / FOLD_LANES * FOLD_COLUMNS + instruction->slot) * type.size;
        break;
    case OP_INDEX:
        kernel = plain_count_up;
        arguments[0] = (char *)(FIRST_INDEX + first); // NOLINT(performance-no-int-to-ptr)
        break;
    case OP_ACCUMULATOR:
        arguments[0] = first % FOLD_LEAF ? states_of(instruction, first) : arguments[0];
        break;
    case OP_STORE:
        break;
    default:
        kernel = plain_step(instruction->opcode, type,
                            sample->instructions[instruction->arguments[0]].type);
    }
    run_plain(kernel, type, detail, values[at], arguments);
    for (ptrdiff_t lane = 0;
         instruction->opcode == OP_CAST && type.kind == KIND_INT64 &&
         type_is_float(sample->instructions[instruction->arguments[0]].type) && lane < FOLD_LANES;
         lane++) {
        int64_t whole = ((int64_t *)values[at])[lane];
        first_unusual = whole > INT32_MIN && whole <= INT32_MAX
                            ? first_unusual
                            : lesser(first_unusual, first + lane);
    }
}

/* Leaves the right answers in `contents`, a row of elements at a time. */
static inline void evaluate_plainly(const Sample *sample, ptrdiff_t from, ptrdiff_t to) {
    if (from == 0) {
        first_failure = first_unusual = PTRDIFF_MAX;
    }
    for (ptrdiff_t first = from; first < to; first += FOLD_LANES) {
        Opcode writer = sample->is_fold && first % FOLD_LEAF == 0 ? OP_ACCUMULATOR : OP_STORE;
        for (int32_t at = 0; at < sample->length; at++) {
            evaluate_instruction(sample, at, first);
        }
        for (int32_t at = 0; at < sample->length; at++) {
            const Instruction *store = &sample->instructions[at];
            if (store->opcode == writer) {
                char *target = sample->is_fold ? states_of(store, first)
                                               : contents[store->slot] + first * store->type.size;
                memcpy(target, values[at], (size_t)FOLD_LANES * store->type.size);
            }
        }
    }
}

static inline bool is_nan(Type type, uint64_t bits) {
    return (type.kind == KIND_FLOAT16 && (bits & 0x7fff) > 0x7c00) ||
           (type.kind == KIND_FLOAT32 && (bits & 0x7fffffff) > 0x7f800000) ||
           (type.kind == KIND_FLOAT64 && bits << 1 > 0x7ffULL << 53);
}

static inline bool output_agrees(Type part, const char *given, const char *right, size_t bytes) {
    for (size_t at = memcmp(given, right, bytes) ? 0 : bytes; at < bytes; at += (size_t)part.size) {
        uint64_t bits[2] = {0};
        memcpy(&bits[0], given + at, (size_t)part.size);
        memcpy(&bits[1], right + at, (size_t)part.size);
        if (bits[0] != bits[1] && !(is_nan(part, bits[0]) && is_nan(part, bits[1]))) {
            printf("at byte %zu: %llx, but the plain kernels give %llx\n", at,
                   (unsigned long long)bits[0], (unsigned long long)bits[1]);
            return false;
        }
    }
    return true;
}

static inline bool is_input(const SlotUse *use) {
    return use->opcode == OP_LOAD || use->opcode == OP_STRIDED || use->opcode == OP_UNIFORM ||
           use->opcode == OP_COLUMN;
}

static inline size_t bytes_in(const SlotUse *use, ptrdiff_t count) {
    count = use->opcode == OP_UNIFORM       ? 1
            : use->opcode == OP_COLUMN      ? count / FOLD_LANES * FOLD_COLUMNS
            : use->opcode == OP_ACCUMULATOR ? divide_up(count, FOLD_LEAF) * FOLD_LANES
                                            : count;
    return (size_t)count * (size_t)use->type.size;
}

/* The elements with their gaps, and nothing after the last. Gives the first one's address. */
static inline char *place_strided(const SlotUse *use, int32_t slot, ptrdiff_t count, bool at_end) {
    ptrdiff_t reach = greater(count - 1, 0) * magnitude(use->stride);
    char *first = guarded_region(slot) + (at_end ? REGION - reach - use->type.size : 0) +
                  (use->stride < 0 ? reach : 0);
    for (ptrdiff_t at = 0; at < count; at++) {
        memcpy(first + at * use->stride, contents[slot] + at * use->type.size,
               (size_t)use->type.size);
    }
    return first;
}

static inline char *place_table(const SlotUse *use, int32_t slot, bool at_end) {
    size_t bytes = (size_t)use->length * (size_t)use->type.size;
    char *data =
        memcpy(guarded_region(slot) + (at_end ? REGION - bytes : 0), contents[slot], bytes);
    tables[slot] = (Table){bytes ? data : NULL, use->length, use->wraps, .name = "table"};
    return (char *)&tables[slot];
}

/* Arrays end at a protected page or else start at one, with a canary on the other side. */
static inline bool run_agrees(const Sample *sample, StepFunction *step, ptrdiff_t count,
                              bool at_end) {
    char *slots[MAX_SLOTS] = {contents[SLOT_SCALARS]};
    char *canaries[MAX_SLOTS] = {0};
    char intact[CANARY_BYTES];
    memset(intact, CANARY, sizeof intact);
    for (int32_t slot = SLOT_FIRST_FREE; slot < sample->slot_count; slot++) {
        const SlotUse *use = &sample->slots[slot];
        if (use->opcode == OP_LOOKUP || use->opcode == OP_STRIDED) {
            slots[slot] = use->stride ? place_strided(use, slot, count, at_end)
                                      : place_table(use, slot, at_end);
            continue;
        }
        size_t bytes = bytes_in(use, count);
        int32_t shares = runs_hopeful_code ? 0 : use->shares;
        char *start = guarded_region(shares ? shares : slot) + (at_end ? REGION - bytes : 0);
        canaries[slot] =
            memset(at_end ? start - CANARY_BYTES : start + bytes, CANARY, CANARY_BYTES);
        if (is_input(use)) {
            memcpy(start, contents[slot], bytes);
        } else if (!shares) {
            memset(start, CANARY, bytes);
        }
        // NOLINTNEXTLINE(performance-no-int-to-ptr): such a slot holds a number
        slots[slot] = use->opcode == OP_INDEX ? (char *)(intptr_t)FIRST_INDEX : start;
        if (sample->slots[slot - 1].opcode == OP_COUNT) {
            slots[slot - 1] = start - use->offset;
        }
    }
    bool agrees = step(slots, count, NULL);
    if (!agrees || count > first_failure) {
        bool is_right =
            !agrees && (count > first_failure || (runs_hopeful_code && count > first_unusual));
        if (!is_right) {
            printf("it returned %d after %td elements\n", agrees, count);
        }
        return is_right;
    }
    for (int32_t slot = SLOT_FIRST_FREE; agrees && slot < sample->slot_count; slot++) {
        const SlotUse *use = &sample->slots[slot];
        if (canaries[slot] && (use->opcode == OP_STORE || use->opcode == OP_ACCUMULATOR)) {
            agrees = memcmp(canaries[slot], intact, sizeof intact) == 0 &&
                     output_agrees(use->part, slots[slot], contents[slot], bytes_in(use, count));
        }
        if (!agrees) {
            printf("slot %d is wrong after %td elements\n", slot, count);
        }
    }
    return agrees;
}

static inline bool map_agrees(const Sample *sample, StepFunction *step) {
    evaluate_plainly(sample, 0, LONG_MAP);
    for (ptrdiff_t count = 0; count <= LONGEST_MAP; count++) {
        if (!run_agrees(sample, step, count, true)) {
            return false;
        }
    }
    return run_agrees(sample, step, LONG_MAP, true) && run_agrees(sample, step, LONG_MAP, false);
}

static inline bool fold_agrees(const Sample *sample, StepFunction *step) {
    for (ptrdiff_t count = 0; count <= LONGEST_FOLD; count += FOLD_LANES) {
        evaluate_plainly(sample, greater(count - FOLD_LANES, 0), count);
        if (!run_agrees(sample, step, count, true)) {
            return false;
        }
    }
    return run_agrees(sample, step, LONGEST_FOLD, false);
}

/* Some inputs have a few indices that are negative or just out of bounds. */
static inline void fill_indices(Chooser *chooser, const SlotUse *use, char *at) {
    uint64_t rarity = random_bits(chooser) % 2 ? 200 : UINT64_MAX;
    for (ptrdiff_t count = LONGEST_FOLD; count > 0; count--, at += use->type.size) {
        int64_t index = (int64_t)(random_bits(chooser) % (uint64_t)use->bound);
        const int64_t strays[] = {-1 - index, -use->bound, -use->bound - 1, use->bound,
                                  index + (1LL << 32)};
        index =
            random_bits(chooser) % rarity ? index : strays[random_bits(chooser) % COUNT_OF(strays)];
        memcpy(at, &index, (size_t)use->type.size);
        if (type_is_float(use->type)) {
            *(double *)at = (double)index + 0.5;
        }
    }
}

static inline void fill_inputs(const Sample *sample) {
    for (int32_t at = 0; at < sample->scalar_count; at++) {
        Type type = sample->scalars[at];
        fill(sample->chooser, type, contents[SLOT_SCALARS] + at * SCALAR_SIZE, type.size);
    }
    for (int32_t slot = SLOT_FIRST_FREE; slot < sample->slot_count; slot++) {
        const SlotUse *use = &sample->slots[slot];
        if (use->bound) {
            fill_indices(sample->chooser, use, contents[slot]);
        } else if (use->opcode == OP_LOOKUP) {
            fill(sample->chooser, use->part, contents[slot], (ptrdiff_t)bytes_in(use, use->length));
            place_table(use, slot, true);
        } else if (is_input(use)) {
            fill(sample->chooser, use->part, contents[slot],
                 (ptrdiff_t)bytes_in(use, LONGEST_FOLD));
        }
    }
}

static inline void print_sample(const Sample *sample) {
    for (int32_t at = 0; at < sample->length; at++) {
        const Instruction *instruction = &sample->instructions[at];
        printf("v%d: %s = %s [%d]", at, type_name(instruction->type),
               operations[instruction->opcode].name, instruction->slot);
        for (int index = 0; index < instruction->count; index++) {
            printf(" v%d", instruction->arguments[index]);
        }
        printf("\n");
    }
}

static StepFunction *hasty_code, *careful_code;

static inline bool run_hastily(char *const *slots, ptrdiff_t count, const Step *step) {
    feclearexcept(FE_INVALID);
    return (hasty_code(slots, count, step) && !fetestexcept(FE_INVALID)) ||
           careful_code(slots, count, step);
}

/* Hasty code must be right whenever it leaves the invalid flag clear. */
static inline bool hasty_fold_agrees(const Sample *sample, Isa isa, StepFunction *careful) {
    Assembly assembly = {.isa = isa, .hasty = true};
    Program program = sample_program(sample);
    size_t offset = 0;
    Code code = {0};
    bool agrees = true;
    if (jit_gains_by_haste(&program) && jit_emit(&assembly, &program, &offset) == JIT_EMITTED) {
        agrees = jit_install(&assembly, &code);
        hasty_code = agrees ? jit_step(&code, offset) : NULL;
        careful_code = careful;
        agrees = agrees && fold_agrees(sample, run_hastily);
    }
    jit_release(&code);
    jit_discard(&assembly);
    return agrees;
}

/* Hopeful code may give up at an unusual element, and must be right where it does not. */
static inline bool hopeful_code_agrees(const Sample *sample, Isa isa) {
    Assembly assembly = {.isa = isa, .streaming = sample->streaming, .hopeful = true};
    Program program = sample_program(sample);
    size_t offset = 0;
    Code code = {0};
    bool agrees = true;
    if (jit_gains_by_hope(&program) && jit_emit(&assembly, &program, &offset) == JIT_EMITTED) {
        runs_hopeful_code = true;
        agrees = jit_install(&assembly, &code) &&
                 (sample->is_fold ? fold_agrees : map_agrees)(sample, jit_step(&code, offset));
        runs_hopeful_code = false;
    }
    jit_release(&code);
    jit_discard(&assembly);
    return agrees;
}

typedef enum { VERDICT_AGREES, VERDICT_TOO_LARGE, VERDICT_WRONG } Verdict;

/* Prints what is wrong, if anything is. */
static inline Verdict check_sample(const Sample *sample, Isa isa) {
    Assembly assembly = {.isa = isa, .streaming = sample->streaming};
    Program program = sample_program(sample);
    size_t offset = 0;
    JitStatus status = jit_emit(&assembly, &program, &offset);
    Code code = {0};
    bool agrees = status == JIT_TOO_LARGE && assembly.length == 0;
    if (status == JIT_EMITTED && jit_install(&assembly, &code)) {
        fill_inputs(sample);
        StepFunction *step = jit_step(&code, offset);
        agrees = sample->is_fold ? fold_agrees(sample, step) && hasty_fold_agrees(sample, isa, step)
                                 : map_agrees(sample, step);
        agrees = agrees && hopeful_code_agrees(sample, isa);
    }
    jit_release(&code);
    jit_discard(&assembly);
    if (!agrees) {
        print_sample(sample);
        return VERDICT_WRONG;
    }
    return status == JIT_EMITTED ? VERDICT_AGREES : VERDICT_TOO_LARGE;
}
