/* Compares emitted code with the plain kernels, or prints it.
 *
 *   emitter available            the instruction sets whose code can run here
 *   emitter each ISA             every operation and cast on every type, alone
 *   emitter random ISA FROM TO   the random programs with those seeds
 *   emitter paced ISA            steps that take one element after another
 *   emitter starve ISA           emission with each allocation failing in turn
 *   emitter print ISA [hopeful]  machine code for the programs on standard input
 *   emitter dump ISA FROM TO     machine code for random programs
 */
#include "base/memory.h"
#include "paced_check.h"

static Sample sample;
static long verdicts[VERDICT_WRONG + 1];

/* Bochs 2.7 gets four instructions wrong: vpsravq by exactly 64, vcvtudq2ps from 2^31 up, vcvtps2ph
 * at 2^-25, and vpinsrb with a short EVEX offset. Programs that use them are left out there, and
 * only there. */
static bool trips_emulator(Isa isa) {
    for (int32_t at = 0; at < sample.length; at++) {
        const Instruction *instruction = &sample.instructions[at];
        Kind to = instruction->type.kind;
        Kind from = sample.instructions[instruction->arguments[0]].type.kind;
        bool shifts = instruction->opcode == OP_SHIFT_RIGHT && to == KIND_INT64;
        bool casts = instruction->opcode == OP_CAST;
        bool inserts = instruction->opcode == OP_STRIDED && instruction->type.size == 1;
        if ((isa == ISA_AVX512 &&
             (shifts || inserts || (casts && from == KIND_UINT32 && to == KIND_FLOAT32))) ||
            (casts && from == KIND_FLOAT32 && to == KIND_FLOAT16)) {
            return getenv("ARREXPR_BOCHS") != NULL;
        }
    }
    return false;
}

static void check(Isa isa) {
    if (!trips_emulator(isa)) {
        verdicts[check_sample(&sample, isa)]++;
    }
}

/* Which arguments are scalars, and whether a wider stream leaves the vectors partly empty. */
enum { SCALAR_FIRST = 1, SCALAR_LAST = 2, BESIDE_WIDER = 4 };

static void check_alone(Isa isa, Opcode opcode, Type result, Type argument, int variant) {
    Chooser chooser = {.state = (uint64_t)verdicts[VERDICT_AGREES]};
    int32_t arguments[3] = {0};
    int arity = operations[opcode].arity;
    sample_start(&sample, &chooser);
    for (int index = 0; index < arity; index++) {
        bool is_scalar =
            (variant & SCALAR_FIRST && index == 0) || (variant & SCALAR_LAST && index == arity - 1);
        Type type = opcode == OP_SELECT && index == 0 ? type_of(KIND_BOOL) : argument;
        arguments[index] = add_source(&sample, is_scalar ? OP_SCALAR : OP_LOAD, type);
    }
    add_store(&sample, add_instruction(&sample, opcode, result, 0, arguments));
    if (variant & BESIDE_WIDER) {
        add_store(&sample, add_source(&sample, OP_INDEX, type_of(KIND_INT64)));
    }
    check(isa);
}

static void check_variants(Isa isa, Opcode opcode, Type result, Type argument) {
    if (!jit_supports(isa, opcode, result, argument)) {
        return;
    }
    check_alone(isa, opcode, result, argument, 0);
    if (result.size < 8 && argument.size < 8) {
        check_alone(isa, opcode, result, argument, BESIDE_WIDER);
    }
    if (operations[opcode].arity > 1) {
        check_alone(isa, opcode, result, argument, SCALAR_FIRST);
        check_alone(isa, opcode, result, argument, SCALAR_LAST);
    }
}

/* With nothing but pairs in a program, its lanes may be out of order. */
static void check_pairs(Isa isa, Type part, bool only_pairs) {
    Chooser chooser = {.state = part.kind};
    sample_start(&sample, &chooser);
    int32_t first = add_halves(&sample, OP_LOAD, part);
    int32_t other =
        only_pairs ? add_halves(&sample, OP_LOAD, part) : add_source(&sample, OP_LOAD, part);
    int32_t sum = apply(&sample, OP_ADD, part, first, other, 0);
    add_store(&sample, apply(&sample, OP_PAIR, pair_of(part), first + 1, sum, 0));
    check(isa);
}

/* Scalars too far apart for a short offset, and more invariants than fit in a page of stack. */
static void check_far_invariants(Isa isa) {
    enum { UNUSED_SCALARS = 300, INVARIANTS = 350 };
    Chooser chooser = {0};
    Type type = type_of(KIND_UINT32);
    sample_start(&sample, &chooser);
    while (sample.scalar_count < UNUSED_SCALARS) {
        sample.scalars[sample.scalar_count++] = type;
    }
    int32_t step = add_source(&sample, OP_SCALAR, type);
    int32_t invariant = add_source(&sample, OP_SCALAR, type);
    int32_t total = add_source(&sample, OP_LOAD, type);
    for (int count = 0; count < INVARIANTS; count++) {
        invariant = apply(&sample, OP_ADD, type, invariant, step, 0);
        total = apply(&sample, count % 2 ? OP_ADD : OP_XOR, type, total, invariant, 0);
    }
    add_store(&sample, total);
    check(isa);
}

/* Indices of each width and sign, and of floats, which come from lanes rather than from memory. */
static void check_lookups(Isa isa, Type type) {
    static const Kind kinds[] = {KIND_INT8,  KIND_UINT8,  KIND_INT16, KIND_UINT16,
                                 KIND_INT32, KIND_UINT32, KIND_INT64, KIND_FLOAT64};
    for (int at = 0; at < 2 * COUNT_OF(kinds); at++) {
        Chooser chooser = {.state = (uint64_t)verdicts[VERDICT_AGREES]};
        sample_start(&sample, &chooser);
        int32_t indices =
            add_indices(&sample, type_of(kinds[at / 2]), at % 2 ? LONGEST_TABLE : 100);
        int32_t needed = add_source(&sample, OP_LOAD, type_of(KIND_BOOL));
        add_store(&sample,
                  add_lookup(&sample, type, at % 2 ? LONGEST_TABLE : 100, 0, indices, needed));
        check(isa);
    }
}

/* Alone, so that each has as many lanes as its width allows. */
static void check_strides_and_checks(Isa isa, Type type) {
    static const int32_t steps[] = {-3, -1, 2, 3};
    for (int at = 0; at < COUNT_OF(steps); at++) {
        Chooser chooser = {.state = (uint64_t)verdicts[VERDICT_AGREES]};
        sample_start(&sample, &chooser);
        add_store(&sample, add_strided(&sample, type, steps[at] * type.size));
        check(isa);
        sample_start(&sample, &chooser);
        int32_t value = add_source(&sample, OP_LOAD, type);
        int32_t other = add_source(&sample, OP_LOAD, type);
        sample.slots[SLOT_FIRST_FREE].bound = sample.slots[SLOT_FIRST_FREE + 1].bound = 100;
        if (type_is_integer(type)) {
            add_store(&sample,
                      add_check(&sample, value,
                                apply(&sample, OP_EQUAL, type_of(KIND_BOOL), value, other, 0)));
            check(isa);
        }
    }
}

static void check_each(Isa isa) {
    for (Kind kind = KIND_BOOL; kind <= KIND_FLOAT64; kind++) {
        Type type = type_of(kind);
        for (Kind result = KIND_BOOL; result <= KIND_FLOAT64; result++) {
            check_variants(isa, OP_CAST, type_of(result), type);
        }
        for (Opcode opcode = OP_SELECT; opcode <= OP_LESS_EQUAL; opcode++) {
            Type result = operation_has(opcode, COMPARES) ? type_of(KIND_BOOL) : type;
            check_variants(isa, opcode, result, type);
        }
        check_lookups(isa, type);
        check_strides_and_checks(isa, type);
        if (type.size >= 4) {
            check_pairs(isa, type, true);
            check_pairs(isa, type, false);
        }
    }
    check_variants(isa, OP_SELECT, type_of(KIND_DATETIME), type_of(KIND_DATETIME));
    check_lookups(isa, type_of(KIND_COMPLEX64));
    check_lookups(isa, type_of(KIND_COMPLEX128));
    check_far_invariants(isa);
}

/* Alone, and beside a state of another width, which a stream of offsets cannot serve. */
static void check_paces(Isa isa, Opcode opcode, Type type) {
    for (Pace pace = type_is_complex(type) ? PACE_INDICES : PACE_CHAIN; pace <= PACE_OFFSETS;
         pace++) {
        for (int count = 1; count <= (pace == PACE_OFFSETS ? 1 : MOST_PACED_STATES); count++) {
            Chooser chooser = {.state = (uint64_t)verdicts[VERDICT_AGREES]};
            PacedState states[] = {
                {opcode, .type = type},
                {OP_SUBTRACT, .type = type_of(type.size < 8 ? KIND_FLOAT64 : KIND_INT16)}};
            sample_start(&sample, &chooser);
            verdicts[check_paced(&sample, isa, pace, states, count)]++;
        }
    }
}

static void check_each_pace(Isa isa) {
    for (Kind kind = KIND_BOOL; kind <= KIND_FLOAT64; kind++) {
        for (Opcode opcode = OP_SELECT; opcode <= OP_LESS_EQUAL; opcode++) {
            if (operations[opcode].arity == 2 && !operation_has(opcode, COMPARES) &&
                jit_supports(isa, opcode, type_of(kind), type_of(kind))) {
                check_paces(isa, opcode, type_of(kind));
            }
        }
    }
    check_paces(isa, OP_ADD, type_of(KIND_COMPLEX64));
    check_paces(isa, OP_ADD, type_of(KIND_COMPLEX128));
}

/* A line with the offset of the entry and the bytes, or an empty one if it is too large. */
static void print_code(Isa isa, bool hopeful) {
    Assembly assembly = {.isa = isa, .streaming = sample.streaming, .hopeful = hopeful};
    Program program = sample_program(&sample);
    size_t offset = 0;
    if (jit_emit(&assembly, &program, &offset) == JIT_EMITTED) {
        printf("%zu ", offset);
    }
    for (size_t at = 0; at < assembly.length; at++) {
        printf("%02x", assembly.bytes[at]);
    }
    printf("\n");
    jit_discard(&assembly);
}

/* A program is its streaming flag and length, then for each instruction its operation's name, its
 * type's name, its slot and its arguments. */
static bool read_sample(void) {
    char words[2][32];
    int streaming = 0;
    // NOLINTBEGIN(bugprone-unchecked-string-to-number-conversion): the test writes these numbers
    bool read = scanf("%d %d", &streaming, &sample.length) == 2 && sample.length <= MAX_LENGTH;
    sample.streaming = streaming;
    for (int32_t at = 0; read && at < sample.length; at++) {
        Instruction *instruction = &sample.instructions[at];
        *instruction = (Instruction){0};
        read = scanf("%31s %31s %d", words[0], words[1], &instruction->slot) == 3;
        for (Opcode opcode = 0; opcode < OP_COUNT; opcode++) {
            if (strcmp(operations[opcode].name, words[0]) == 0) {
                instruction->opcode = opcode;
                instruction->count = operations[opcode].arity;
            }
        }
        for (Kind kind = 0; kind < KIND_COUNT; kind++) {
            if (strcmp(type_name(type_of(kind)), words[1]) == 0) {
                instruction->type = type_of(kind);
            }
        }
        for (int index = 0; read && index < instruction->count; index++) {
            read = scanf("%d", &instruction->arguments[index]) == 1;
        }
    }
    // NOLINTEND(bugprone-unchecked-string-to-number-conversion)
    return read;
}

/* Appends one step over and over, so that the assembly has to grow in the middle of some. */
static void starve(Isa isa) {
    Chooser chooser = {0};
    sample_start(&sample, &chooser);
    int32_t whole = add_source(&sample, OP_LOAD, type_of(KIND_UINT64));
    add_store(&sample, apply(&sample, OP_CAST, type_of(KIND_FLOAT32), whole, 0, 0));
    Program program = sample_program(&sample);
    Assembly assembly = {.isa = isa};
    for (long round = 0, allowed = 0; round < 100; allowed++) {
        size_t length = assembly.length;
        size_t offset = 0;
        memory_fail_after(allowed);
        JitStatus status = jit_emit(&assembly, &program, &offset);
        bool failed = memory_fail_after(-1) < 0;
        bool right = failed ? status == JIT_NO_MEMORY && assembly.length == length
                            : status == JIT_EMITTED && offset >= length;
        verdicts[right ? VERDICT_AGREES : VERDICT_WRONG] += failed || !right;
        round += !failed;
        allowed = failed ? allowed : -1;
    }
    jit_discard(&assembly);
}

static void each_seed(Isa isa, char **range, bool only_print) {
    for (long seed = strtol(range[0], NULL, 10); seed < strtol(range[1], NULL, 10); seed++) {
        Chooser chooser = {.state = (uint64_t)seed << 32};
        random_sample(&sample, &chooser);
        if (only_print) {
            print_code(isa, seed % 2);
            continue;
        }
        check(isa);
        if (verdicts[VERDICT_WRONG]) {
            printf("that was seed %ld\n", seed);
            return;
        }
    }
}

int main(int count, char **words) {
    const char *mode = count > 1 ? words[1] : "";
    Isa isa = ISA_BASELINE;
    for (Isa named = 0; named < ISA_COUNT; named++) {
        isa = count > 2 && strcmp(words[2], isa_name(named)) == 0 ? named : isa;
        if (strcmp(mode, "available") == 0 && jit_available(named)) {
            printf("%s\n", isa_name(named));
        }
    }
    if (strcmp(mode, "print") == 0) {
        while (read_sample()) {
            print_code(isa, count > 3);
        }
    } else if (strcmp(mode, "dump") == 0 && count == 5) {
        each_seed(isa, words + 3, true);
    } else if (strcmp(mode, "random") == 0 && count == 5 && jit_available(isa)) {
        each_seed(isa, words + 3, false);
    } else if (strcmp(mode, "each") == 0 && jit_available(isa)) {
        check_each(isa);
    } else if (strcmp(mode, "paced") == 0 && jit_available(isa)) {
        check_each_pace(isa);
    } else if (strcmp(mode, "starve") == 0) {
        starve(isa);
    } else if (strcmp(mode, "available") != 0) {
        printf("unknown mode, or an instruction set that cannot run here\n");
        return 2;
    }
    if (verdicts[VERDICT_AGREES] || verdicts[VERDICT_TOO_LARGE] || verdicts[VERDICT_WRONG]) {
        printf("%ld right, %ld too large, %ld wrong\n", verdicts[VERDICT_AGREES],
               verdicts[VERDICT_TOO_LARGE], verdicts[VERDICT_WRONG]);
    }
    return verdicts[VERDICT_WRONG] != 0;
}
