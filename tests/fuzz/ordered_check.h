/* Runs a text with loops twice: interpreted just as it is lowered, and then optimised, as machine
 * code. Both must end at the same check, and leave the same bits. */
#pragma once

#include "host.h"

#include "cpu/procedure/execution.h"
#include "cpu/routine/plan.h"
#include "front/ordered/ordered.h"
#include "kernels/math.h"

enum { ORDERED_LENGTH = 37, ORDERED_WORDS = 4 * MOST_ORDERED_NAMES, ORDERED_ARRAYS = 12 };

/* Those of tests/random_nests.py, and one that is the transpose of `a`. */
static const struct {
    char name;
    Kind kind;
    int rank;
} ordered_arrays[ORDERED_ARRAYS] = {
    {'x', KIND_FLOAT64, 1}, {'y', KIND_FLOAT64, 1}, {'f', KIND_FLOAT32, 1}, {'p', KIND_INT64, 1},
    {'q', KIND_INT32, 1},   {'u', KIND_UINT8, 1},   {'m', KIND_BOOL, 1},    {'b', KIND_FLOAT64, 2},
    {'g', KIND_FLOAT32, 2}, {'h', KIND_INT16, 2},   {'a', KIND_FLOAT64, 2}, {'A', KIND_FLOAT64, 2}};

typedef struct {
    Error error;
    Arena arena;
    jmp_buf escape;
    OrderedName names[MOST_ORDERED_NAMES];
    int64_t words[ORDERED_WORDS];
    int32_t word_count;
    GivenArray arrays[ORDERED_ARRAYS];
    ptrdiff_t shape[2], strides[ORDERED_ARRAYS][2];
    Runnable runnable;
    Assembly assembly;
    Invocation invocation;
    bool has_ended;
} OrderedTrial;

static ptrdiff_t elements_of(int number) {
    return ordered_arrays[number].rank > 1 ? ORDERED_LENGTH * ORDERED_LENGTH : ORDERED_LENGTH;
}

static void make_arrays(OrderedTrial *trial, Builder *builder) {
    trial->shape[0] = trial->shape[1] = ORDERED_LENGTH;
    for (int number = 0; number < ORDERED_ARRAYS; number++) {
        Kind kind = ordered_arrays[number].kind;
        int size = size_of(kind), rank = ordered_arrays[number].rank,
            is_transposed = number == ORDERED_ARRAYS - 1;
        char *data = is_transposed ? trial->arrays[number - 1].data
                                   : BUILDER_NEW(builder, char, elements_of(number) * size);
        for (ptrdiff_t at = 0; at < elements_of(number); at++) {
            int64_t whole = (at * 11 + number) % (kind == KIND_BOOL ? 2 : ORDERED_LENGTH);
            int64_t word = is_real_kind(kind) ? word_of_real(kind, (double)whole / 7 - 2) : whole;
            memcpy(data + at * size, &word, (size_t)size);
        }
        trial->strides[number][is_transposed] = rank > 1 ? ORDERED_LENGTH * size : size;
        trial->strides[number][!is_transposed] = size;
        trial->arrays[number] =
            (GivenArray){number - is_transposed,
                         data,
                         {type_of(kind), rank, trial->shape, .strides = trial->strides[number]},
                         false};
    }
}

static int16_t add_word(OrderedTrial *trial, int64_t word) {
    trial->words[trial->word_count] = word;
    return (int16_t)trial->word_count++;
}

static void give_name(OrderedTrial *trial, OrderedName *name, const Symbol *symbol) {
    char letter = symbol->name[1] ? '\0' : symbol->name[0];
    name->is_index = letter && strchr("ijk", letter) && symbol->flags == SYMBOL_READ;
    if (letter && strchr("nwc", letter)) {
        name->sort = letter == 'c' ? SORT_FLOAT : SORT_INT;
        name->size = letter == 'c' ? SIZE_ANY : SIZE_SMALL;
        name->word = add_word(trial, letter == 'c'   ? word_of_real(KIND_FLOAT64, 0.3)
                                     : letter == 'n' ? ORDERED_LENGTH
                                                     : 3);
    }
    for (int number = 0; number < ORDERED_ARRAYS; number++) {
        const GivenArray *array = &trial->arrays[number];
        if (letter != ordered_arrays[number].name) {
            continue;
        }
        *name = (OrderedName){SORT_NUMPY + array->layout.type.kind, array->layout.rank,
                              .source = array->source, .is_tangled = letter == 'A' || letter == 'a',
                              .word = add_word(trial, (intptr_t)array->data)};
        for (int axis = 0; axis < name->rank; axis++) {
            name->unit_axes |= (array->layout.strides[axis] == array->layout.type.size) << axis;
            name->stride_words[axis] = add_word(trial, array->layout.strides[axis]);
        }
    }
}

static StepFunction *ordered_math(int model, Opcode opcode, Type type) {
    return math_step((Isa)model, opcode, type);
}

/* If this is set, a run is given up when it first listens for an interrupt. */
static bool ordered_may_not_end;

static bool is_too_long(Runtime *runtime) {
    (void)runtime;
    return ordered_may_not_end;
}

/* Both runs use the same one, so any place will do that depends on every element. */
#define DEFINE_FINDER(size)                                                                        \
    static int find_##size(void *elements, ptrdiff_t count, ptrdiff_t *place, void *unused) {      \
        (void)unused;                                                                              \
        *place = 0;                                                                                \
        for (ptrdiff_t at = 0; at < count; at++) {                                                 \
            *place += ((const char *)elements)[(at + 1) * (size) - 1] & 1;                         \
        }                                                                                          \
        *place %= count;                                                                           \
        return 0;                                                                                  \
    }

DEFINE_FINDER(1)
DEFINE_FINDER(2)
DEFINE_FINDER(4)
DEFINE_FINDER(8)

static ExtremeFinder *ordered_finder(Kind kind, bool is_greatest) {
    (void)is_greatest;
    return (ExtremeFinder *[]){find_1, find_2, find_4, find_8}[__builtin_ctz(size_of(kind))];
}

/* Without a machine, the procedure is left as it is lowered. */
static void compile_and_run(OrderedTrial *trial, const Syntax *syntax, Isa isa,
                            const Machine *machine) {
    Graph graph = {&trial->arena, &trial->arena, &trial->error, .text_size = strlen(syntax->text)};
    Builder builder = {&trial->arena, .escape = &trial->escape};
    SmallHost host;
    small_host_start(&host, &graph);
    make_arrays(trial, &builder);
    add_word(trial, ORDERED_LENGTH); /* for every extent */
    bool has_transpose = dictionary_find(&syntax->symbol_numbers, "A", 1) != ABSENT;
    for (int32_t symbol = 0; symbol < syntax->symbols.count; symbol++) {
        give_name(trial, &trial->names[symbol], &syntax->symbols.items[symbol]);
        trial->names[symbol].is_tangled &= has_transpose;
    }
    const Function **functions = BUILDER_NEW(&builder, const Function *, syntax->symbols.count);
    lower_ordered(&builder, &graph,
                  &(OrderedText){syntax, trial->names, functions, false, cpu_device(isa),
                                 ordered_math, ordered_finder},
                  trial->word_count);
    trial->assembly.isa = isa;
    trial->runnable =
        (Runnable){builder.procedure, .layout.cell_count = (size_t)builder.procedure.count +
                                                           (size_t)trial->word_count};
    if (machine) {
        runnable_make(&trial->runnable, &builder, *machine,
                      jit_available(isa) ? &trial->assembly : NULL, &trial->arena);
    }
    Runtime runtime = {machine ? machine->threads : 1, isa, &trial->error,
                       .interrupted = is_too_long};
    trial->invocation = (Invocation){&trial->runnable,   trial->words, trial->arrays,
                                     ORDERED_ARRAYS - 1, &runtime,     .is_eager = true};
    trial->has_ended = invocation_run(&trial->invocation);
}

static OrderedTrial *ordered_trial(const Syntax *syntax, Isa isa, const Machine *machine) {
    OrderedTrial *volatile trial = calloc(1, sizeof(OrderedTrial));
    trial->arena.error = &trial->error;
    if (!setjmp(trial->escape)) {
        compile_and_run(trial, syntax, isa, machine);
    }
    return trial;
}

static void ordered_trial_free(OrderedTrial *trial) {
    invocation_clear(&trial->invocation);
    jit_release(&trial->runnable.code);
    jit_discard(&trial->assembly);
    arena_free(&trial->arena);
    free(trial);
}

static bool trials_agree(const OrderedTrial *a, const OrderedTrial *b) {
    bool agree = invocation_fault(&a->invocation)->kind == invocation_fault(&b->invocation)->kind;
    for (int number = 0; number < ORDERED_ARRAYS; number++) {
        Kind kind = ordered_arrays[number].kind;
        for (ptrdiff_t at = 0; at < elements_of(number) * size_of(kind); at += size_of(kind)) {
            int64_t x = word_from(kind, a->arrays[number].data + at),
                    y = word_from(kind, b->arrays[number].data + at);
            agree &= x == y || (is_real_kind(kind) && isnan(real_of_word(kind, x)) &&
                                isnan(real_of_word(kind, y)));
        }
    }
    return agree;
}

typedef enum { ORDERED_SKIPPED, ORDERED_AGREES, ORDERED_DIFFERS } OrderedVerdict;

/* The caches are so small that these arrays get tiles. */
static OrderedVerdict check_ordered(const char *text, size_t length, Isa isa, int threads) {
    Error error;
    error_clear(&error);
    Syntax syntax = {0};
    OrderedVerdict verdict = ORDERED_SKIPPED;
    if (syntax_parse(&syntax, text, length, &(ParseOptions){GRAMMAR_LOOP, .is_method = is_method},
                     &error) &&
        syntax.is_ordered && syntax.symbols.count <= MOST_ORDERED_NAMES) {
        OrderedTrial *plain = ordered_trial(&syntax, isa, NULL);
        for (bool is_careful = false, goes_on = plain->has_ended; goes_on; is_careful = true) {
            OrderedTrial *fast = ordered_trial(
                &syntax, isa, &(Machine){threads, .level1_bytes = 1024, 4096, 256, is_careful});
            goes_on = fast->has_ended && invocation_fault(&fast->invocation)->cause == CAUSE_DOUBT;
            verdict = !fast->has_ended || goes_on ? ORDERED_SKIPPED
                      : trials_agree(plain, fast) ? ORDERED_AGREES
                                                  : ORDERED_DIFFERS;
            ordered_trial_free(fast);
        }
        ordered_trial_free(plain);
    }
    syntax_free(&syntax);
    return verdict;
}
