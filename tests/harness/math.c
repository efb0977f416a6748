/* Checks the math tables that this CPU supports, against the C library at a wider precision.
 *
 *   math [SAMPLES [ISA [FUNCTION]]]   SAMPLES random inputs in each range of each function
 *   math sweep STRIDE [FUNCTION]      every STRIDEth float32, on the best table
 *
 * ISA is a name or "best"; without it every table runs.
 * It prints a line a function: instruction set, name, bits, worst error in ULP, its arguments, and
 * a digest of the results that the C library has no part in. It exits with 1 if a check fails. */
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "kernels/math.h"

enum { BLOCK = 1024, LONGEST_TAIL = 150, DEFAULT_SAMPLES = 2048, RANGES = 4 };

typedef struct {
    double low, high;
} Range;

typedef struct {
    Opcode opcode;
    double (*for_float32)(double);
    long double (*for_float64)(long double);
    double (*binary_for_float32)(double, double);
    long double (*binary_for_float64)(long double, long double);
    double bounds[MATH_WIDTHS];
    Range ranges[RANGES]; /* on which all instruction sets give the same bits */
} Function;

#define UNARY(opcode, function) OP_##opcode, function, function##l, NULL, NULL
#define BINARY(opcode, function) OP_##opcode, NULL, NULL, function, function##l

/* Python's % and //, which round as the type T does. */
#define FLOORED_DIVISION(suffix, Wide, T)                                                          \
    static Wide modulo##suffix(Wide x, Wide y) {                                                   \
        T rest = (T)fmod##suffix(x, y);                                                            \
        return rest == 0 ? copysign##suffix(0, y) : (rest < 0) != (y < 0) ? rest + (T)y : rest;    \
    }                                                                                              \
    static Wide floored##suffix(Wide x, Wide y) {                                                  \
        T rest = (T)fmod##suffix(x, y);                                                            \
        T near = ((T)x - rest) / (T)y - (T)(rest != 0 && (rest < 0) != (y < 0));                   \
        T whole = (T)floor##suffix((Wide)near);                                                    \
        return y == 0 ? x / y : copysign##suffix(whole + (T)(near - whole > 0.5), x / y);          \
    }
FLOORED_DIVISION(, double, float)
FLOORED_DIVISION(l, long double, double)

#define DIVISION_RANGES {{-1, 1}, {-100, 100}, {-1e7, 1e7}, {-1e16, 1e16}}

static const Function functions[] = {
    {UNARY(EXP, exp), {2.5, 1.5}, {{-1, 1}, {-10, 10}, {-110, 110}, {-750, 750}}},
    {UNARY(EXPM1, expm1), {2.5, 1.5}, {{-0.01, 0.01}, {-1, 1}, {-4, 4}, {-50, 86}}},
    {UNARY(LOG, log), {2.5, 1.5}, {{0.99, 1.01}, {0.5, 2}, {0, 8}, {0, 1e6}}},
    {UNARY(LOG1P, log1p), {2.5, 1.5}, {{-0.01, 0.01}, {-1, 1}, {0, 8}, {0, 1e17}}},
    {UNARY(SIN, sin), {2.5, 1.5}, {{-0.1, 0.1}, {-2, 2}, {-100, 100}, {-1e6, 1e6}}},
    {UNARY(COS, cos), {2.5, 1.5}, {{-0.1, 0.1}, {-2, 2}, {-100, 100}, {-1e6, 1e6}}},
    {UNARY(TANH, tanh), {2.5, 1.5}, {{-0.05, 0.05}, {-0.6, 0.6}, {-3, 3}, {-25, 25}}},
    {BINARY(POWER, pow), {3, 3}, {{0.99, 1.01}, {0.6, 1.5}, {0, 10}, {0, 1e6}}},
    {UNARY(ERF, erf), {2.5, 1.5}, {{-0.1, 0.1}, {-1, 1}, {0.9, 1.5}, {-7, 7}}},
    {UNARY(ERFC, erfc), {3, 3}, {{-1, 1}, {0, 4}, {-7, 11}, {0, 28}}},
    {UNARY(ARCSIN, asin), {2.5, 1.5}, {{-0.1, 0.1}, {0.45, 0.6}, {0.99, 1}, {-1, 1}}},
    {UNARY(ARCCOS, acos), {2.5, 1.5}, {{-0.1, 0.1}, {0.45, 0.6}, {0.99, 1}, {-1, 1}}},
    {UNARY(ARCTAN, atan), {2.5, 1.5}, {{-0.1, 0.1}, {0.2, 0.6}, {-3, 3}, {-100, 100}}},
    {BINARY(ARCTAN2, atan2), {2.5, 1.5}, {{-1, 1}, {0, 1.3}, {-3, 3}, {-100, 100}}},
    {UNARY(EXP2, exp2), {2.5, 1.5}, {{-1, 1}, {-10, 10}, {-160, 160}, {-1100, 1100}}},
    {UNARY(LOG2, log2), {2.5, 1.5}, {{0.99, 1.01}, {0.5, 2}, {0, 8}, {0, 1e6}}},
    {UNARY(LOG10, log10), {2.5, 1.5}, {{0.99, 1.01}, {0.5, 2}, {0, 8}, {0, 1e6}}},
    {UNARY(TAN, tan), {2.5, 1.5}, {{-0.1, 0.1}, {-2, 2}, {-100, 100}, {-1e6, 1e6}}},
    {UNARY(SINH, sinh), {2.5, 1.5}, {{-0.4, 0.4}, {-2, 2}, {6, 22}, {-86, 86}}},
    {UNARY(COSH, cosh), {2.5, 1.5}, {{-0.4, 0.4}, {-2, 2}, {6, 22}, {-86, 86}}},
    {UNARY(CBRT, cbrt), {2.5, 1.5}, {{-0.01, 0.01}, {0.3, 4}, {-100, 100}, {-1e20, 1e20}}},
    {BINARY(HYPOT, hypot), {2.5, 1.5}, {{-1, 1}, {0, 1.3}, {-3, 3}, {-1e9, 1e9}}},
    {BINARY(FLOAT_FMOD, fmod), {0, 0}, DIVISION_RANGES},
    {BINARY(FLOAT_REMAINDER, modulo), {0, 0}, DIVISION_RANGES},
    {BINARY(FLOAT_FLOOR_DIVIDE, floored), {0, 0}, DIVISION_RANGES},
};
enum { FUNCTION_COUNT = sizeof functions / sizeof *functions };

#define ROW(opcode, ...) ROW_##opcode,
enum { MATH_OPERATIONS(ROW) ROW_COUNT };
_Static_assert((int)FUNCTION_COUNT == ROW_COUNT, "each math operation needs its reference");

/* Each is also tried negated, and in every pair. */
static const double special_values[] = {
    0,          0x1p-1074,  DBL_MIN, 0x1p-149,   FLT_MIN,    1e-20,      0.5,
    1,          1.5,        2,       3,          88.7,       89,         104,
    709.7,      710,        745,     0x1p21 + 1, 0x1p23 + 1, 0x1p24 + 2, 0x1p50 + 1,
    0x1p52 + 1, 0x1p53 + 2, FLT_MAX, 1e300,      DBL_MAX,    INFINITY,   NAN,
};
enum { SPECIAL_COUNT = 2 * (sizeof special_values / sizeof *special_values) };

typedef union {
    float narrow[BLOCK];
    double wide[BLOCK];
    char bytes[BLOCK * sizeof(double)];
} Block;

/* One function of one table, and what has been found about it. */
typedef struct {
    Isa isa;
    const Function *function;
    int width;
    Block x, y, result;
    uint64_t random, digest;
    double worst, worst_x, worst_y;
} Trial;

static bool failed;

static size_t element_size(const Trial *trial) {
    return trial->width == MATH_FLOAT32 ? sizeof(float) : sizeof(double);
}

static double get(const Trial *trial, const Block *block, int i) {
    return trial->width == MATH_FLOAT32 ? block->narrow[i] : block->wide[i];
}

static void put(const Trial *trial, Block *block, int i, double value) {
    if (trial->width == MATH_FLOAT32) {
        block->narrow[i] = (float)value;
    } else {
        block->wide[i] = value;
    }
}

static void expect(const Trial *trial, bool holds, const char *claim) {
    if (!holds) {
        (void)fprintf(stderr, "%s %s float%zu: not true that %s\n", isa_name(trial->isa),
                      operations[trial->function->opcode].name, 8 * element_size(trial), claim);
        failed = true;
    }
}

static uint64_t random_bits(Trial *trial) {
    trial->random ^= trial->random << 13;
    trial->random ^= trial->random >> 7;
    trial->random ^= trial->random << 17;
    return trial->random;
}

/* The second draw fills the low bits of small values. */
static double random_in(Trial *trial, Range range) {
    double length = range.high - range.low;
    double coarse = range.low + length * 0x1p-32 * (double)(random_bits(trial) >> 32);
    return coarse + length * 0x1p-96 * (double)random_bits(trial);
}

static StepFunction *step_of(const Trial *trial) {
    return math_table(trial->isa)->functions[trial->function->opcode][trial->width];
}

static void run(StepFunction *function, char *x, char *y, char *result, char *second, int count) {
    char *slots[] = {x, y, result, second};
    function(slots, count, &(Step){.arguments = {0, 1}, .result = 2, .second_result = 3});
}

/* Infinite unless NaNs, infinities and signs are the reference's. */
static double error_in_ulp(int width, double found, long double exact) {
    bool narrow = width == MATH_FLOAT32;
    double nearest = narrow ? (float)(double)exact : (double)exact;
    if (isnan(nearest) || isnan(found)) {
        return isnan(nearest) && isnan(found) ? 0 : INFINITY;
    }
    if (!signbit(nearest) != !signbit(found) || isinf(nearest) || exact == 0) {
        return found == nearest && !signbit(nearest) == !signbit(found) ? 0 : INFINITY;
    }
    int exponent = ilogbl(exact);
    int least = narrow ? FLT_MIN_EXP - 1 : DBL_MIN_EXP - 1;
    int fraction_bits = narrow ? FLT_MANT_DIG - 1 : DBL_MANT_DIG - 1;
    return (double)ldexpl(fabsl(found - exact),
                          fraction_bits - (exponent > least ? exponent : least));
}

static bool is_binary(const Trial *trial) {
    return operations[trial->function->opcode].arity == 2;
}

static long double reference(const Trial *trial, double x, double y) {
    const Function *function = trial->function;
    if (trial->width == MATH_FLOAT32) {
        return is_binary(trial) ? function->binary_for_float32(x, y) : function->for_float32(x);
    }
    return is_binary(trial) ? function->binary_for_float64(x, y) : function->for_float64(x);
}

static void record(Trial *trial, int i, long double exact) {
    double error = error_in_ulp(trial->width, get(trial, &trial->result, i), exact);
    if (error > trial->worst) {
        trial->worst = error;
        trial->worst_x = get(trial, &trial->x, i);
        trial->worst_y = get(trial, &trial->y, i);
    }
}

static void measure(Trial *trial, int count) {
    run(step_of(trial), trial->x.bytes, trial->y.bytes, trial->result.bytes, NULL, count);
    for (int i = 0; i < count; i++) {
        record(trial, i, reference(trial, get(trial, &trial->x, i), get(trial, &trial->y, i)));
    }
}

/* An exponent that takes the power anywhere in the normal range: |log x| < |x - 1| / sqrt(x). */
static double random_exponent(Trial *trial, double x) {
    double reach = trial->width == MATH_FLOAT32 ? 86 : 707;
    double logarithm = fmin(fabs(x - 1) / sqrt(x), abs(ilogb(x)) + 1);
    return random_in(trial, (Range){-reach, reach}) / fmax(logarithm, 1e-9);
}

static double second_argument(Trial *trial, int i) {
    if (trial->function->opcode == OP_POWER) {
        return random_exponent(trial, get(trial, &trial->x, i));
    }
    return is_binary(trial) ? random_in(trial, trial->function->ranges[i % RANGES]) : 0;
}

static void measure_range(Trial *trial, Range range) {
    for (int i = 0; i < BLOCK; i++) {
        put(trial, &trial->x, i, random_in(trial, range));
        put(trial, &trial->y, i, second_argument(trial, i));
    }
    measure(trial, BLOCK);
    for (size_t i = 0; i < BLOCK * element_size(trial); i++) {
        trial->digest = (trial->digest ^ (uint8_t)trial->result.bytes[i]) * 0x100000001b3;
    }
}

static double random_pattern(Trial *trial) {
    union {
        uint64_t bits;
        float narrow;
        double wide;
    } pattern = {random_bits(trial)};
    double value = trial->width == MATH_FLOAT32 ? pattern.narrow : pattern.wide;
    return isnan(value) ? NAN : value; /* C99 leaves signalling NaNs open */
}

static void measure_bit_patterns(Trial *trial) {
    for (int i = 0; i < BLOCK; i++) {
        double x = random_pattern(trial);
        double small = random_in(trial, (Range){-4, 4});
        put(trial, &trial->x, i, x);
        if (trial->function->opcode == OP_POWER) {
            put(trial, &trial->y, i, i % 2 ? small : rint(small));
        } else {
            put(trial, &trial->y, i, i % 2 ? small * x : random_pattern(trial));
        }
    }
    measure(trial, BLOCK);
}

static double special_value(uint64_t index) {
    double value = special_values[index % SPECIAL_COUNT / 2];
    return index % 2 ? -value : value;
}

static void measure_special_values(Trial *trial) {
    for (int row = 0; row < (is_binary(trial) ? SPECIAL_COUNT : 1); row++) {
        for (int i = 0; i < SPECIAL_COUNT; i++) {
            put(trial, &trial->x, i, special_value(i));
            put(trial, &trial->y, i, special_value(row));
        }
        measure(trial, SPECIAL_COUNT);
    }
}

static bool same_results(const Trial *trial, const char *found, int first, int count) {
    Block block;
    memcpy(block.bytes, found, count * element_size(trial));
    for (int i = 0; i < count; i++) {
        double a = get(trial, &block, i);
        double b = get(trial, &trial->result, first + i);
        if (isnan(a) ? !isnan(b) : a != b || !signbit(a) != !signbit(b)) {
            return false;
        }
    }
    return true;
}

/* Ordinary inputs with a special one now and then, and the result of each taken alone. */
static void prepare_mixture(Trial *trial) {
    size_t size = element_size(trial);
    for (int i = 0; i < BLOCK; i++) {
        double x = random_in(trial, trial->function->ranges[i % RANGES]);
        double y = random_in(trial, (Range){-4, 4});
        put(trial, &trial->x, i, random_bits(trial) % 24 ? x : special_value(random_bits(trial)));
        put(trial, &trial->y, i, random_bits(trial) % 24 ? y : special_value(random_bits(trial)));
        run(step_of(trial), trial->x.bytes + i * size, trial->y.bytes + i * size,
            trial->result.bytes + i * size, NULL, 1);
    }
}

/* The end of a page that is followed by one that faults. */
static char *guarded_end(void) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *start = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED || mprotect(start + page, page, PROT_NONE) != 0) {
        perror("guard page");
        exit(1);
    }
    return start + page;
}

static void check_streams(Trial *trial, char *const ends[2]) {
    size_t size = element_size(trial);
    Opcode opcode = trial->function->opcode;
    StepFunction *both = math_table(trial->isa)->sine_and_cosine[trial->width];
    prepare_mixture(trial);
    for (int count = 0; count <= LONGEST_TAIL; count++) {
        int first = (int)(random_bits(trial) % (BLOCK - LONGEST_TAIL));
        char *x = memcpy(ends[0] - count * size, trial->x.bytes + first * size, count * size);
        char *y = memcpy(ends[1] - count * size, trial->y.bytes + first * size, count * size);
        char *result = count % 2 ? x : y;
        run(step_of(trial), x, y, result, NULL, count);
        expect(trial, same_results(trial, result, first, count),
               "results are the same in place, at any position and with any neighbours");
        if (both && (opcode == OP_SIN || opcode == OP_COS)) {
            memcpy(x, trial->x.bytes + first * size, count * size);
            char *other = result == x ? y : x;
            run(both, x, NULL, result, other, count);
            expect(trial, same_results(trial, opcode == OP_SIN ? result : other, first, count),
                   "sine and cosine together give the bits of each alone");
        }
    }
}

static void report(const Trial *trial) {
    printf("%s %s %zu %.3f %a %a %016" PRIx64 "\n", isa_name(trial->isa),
           operations[trial->function->opcode].name, 8 * element_size(trial), trial->worst,
           trial->worst_x, trial->worst_y, trial->digest);
    expect(trial, trial->worst <= trial->function->bounds[trial->width],
           "the error is within its bound");
}

static void check(Trial *trial, long samples, char *const ends[2]) {
    /* Where long double is double, it cannot judge the last place of float64. */
    bool has_reference = trial->width == MATH_FLOAT32 || LDBL_MANT_DIG > DBL_MANT_DIG;
    for (long done = 0; has_reference && done < samples; done += BLOCK) {
        for (int k = 0; k < RANGES; k++) {
            measure_range(trial, trial->function->ranges[k]);
        }
        measure_bit_patterns(trial);
    }
    measure_special_values(trial);
    check_streams(trial, ends);
    report(trial);
}

/* Nearly every result is settled in double arithmetic, which makes the sweep several times faster.
 */
static bool is_no_worse(const Trial *trial, float found, double exact) {
    union {
        double value;
        uint64_t bits;
    } binade = {exact};
    binade.bits &= 0x7ffULL << 52;
    double ulp = (binade.value > FLT_MIN ? binade.value : FLT_MIN) * FLT_EPSILON;
    if (isnan(exact) || isinf((float)exact)) {
        return isnan(exact) ? isnan(found) : found == (float)exact;
    }
    return exact != 0 && !signbit(found) == !signbit(exact) &&
           fabs(found - exact) <= trial->worst * ulp;
}

static void sweep(Trial *trial, uint64_t stride) {
    for (uint64_t next = 0; next <= INT32_MAX;) {
        int count = 0;
        for (; count < BLOCK && next <= INT32_MAX; count += 2, next += stride) {
            uint32_t both_signs[] = {(uint32_t)next, (uint32_t)next | 1U << 31};
            memcpy(&trial->x.narrow[count], both_signs, sizeof both_signs);
        }
        run(step_of(trial), trial->x.bytes, NULL, trial->result.bytes, NULL, count);
        for (int i = 0; i < count; i++) {
            double exact = trial->function->for_float32(trial->x.narrow[i]);
            if (!is_no_worse(trial, trial->result.narrow[i], exact)) {
                record(trial, i, exact);
            }
        }
    }
    report(trial);
}

static bool is_wanted(const char *wanted, const char *name) {
    return !wanted || strcmp(wanted, name) == 0;
}

/* Both return the number of trials. */
static int sweep_named(uint64_t stride, const char *wanted) {
    int trials = 0;
    for (const Function *function = functions; function < functions + FUNCTION_COUNT; function++) {
        Trial trial = {.isa = cpu_best_isa(), .function = function, .width = MATH_FLOAT32};
        if (is_wanted(wanted, operations[function->opcode].name) && step_of(&trial)) {
            trials++;
            if (!is_binary(&trial)) {
                sweep(&trial, stride);
            }
        }
    }
    return trials;
}

static int check_named(long samples, const char *isa_wanted, const char *function_wanted) {
    char *ends[] = {guarded_end(), guarded_end()};
    if (isa_wanted && strcmp(isa_wanted, "best") == 0) {
        isa_wanted = isa_name(cpu_best_isa());
    }
    int trials = 0;
    for (Isa isa = 0; isa < ISA_COUNT; isa++) {
        for (int k = 0; k < FUNCTION_COUNT * MATH_WIDTHS; k++) {
            Trial trial = {isa, &functions[k / MATH_WIDTHS], k % MATH_WIDTHS,
                           .random = 0x9e3779b97f4a7c15};
            if (cpu_supports(isa) && is_wanted(isa_wanted, isa_name(isa)) && step_of(&trial) &&
                is_wanted(function_wanted, operations[trial.function->opcode].name)) {
                check(&trial, samples, ends);
                trials++;
            }
        }
    }
    return trials;
}

int main(int count, char **arguments) {
    int trials =
        count > 2 && strcmp(arguments[1], "sweep") == 0
            ? sweep_named(strtoull(arguments[2], NULL, 0), count > 3 ? arguments[3] : NULL)
            : check_named(count > 1 ? strtol(arguments[1], NULL, 0) : DEFAULT_SAMPLES,
                          count > 2 ? arguments[2] : NULL, count > 3 ? arguments[3] : NULL);
    if (trials == 0) {
        (void)fputs("this CPU supports no such table or function\n", stderr);
    }
    return failed || trials == 0;
}
