/* The arithmetic of each operation, as an expression in a, b and c. */
#include "kernels/plain/parts.h"

#include <tgmath.h>

/* In these lists T is the element type and U is unsigned and at least as wide as both T and int,
 * so that arithmetic in it wraps. */
// clang-format off
#define ORDER_ARITHMETIC(X, ...)                                                                   \
    X(EQUAL,         2, uint8_t, a == b, __VA_ARGS__)                                              \
    X(NOT_EQUAL,     2, uint8_t, a != b, __VA_ARGS__)                                              \
    X(LESS,          2, uint8_t, a < b, __VA_ARGS__)                                               \
    X(LESS_EQUAL,    2, uint8_t, a <= b, __VA_ARGS__)

#define BIT_ARITHMETIC(X, ...)                                                                     \
    X(AND,           2, T, a & b, __VA_ARGS__)                                                     \
    X(OR,            2, T, a | b, __VA_ARGS__)                                                     \
    X(XOR,           2, T, a ^ b, __VA_ARGS__)

#define BOOL_ARITHMETIC(X, ...)                                                                    \
    ORDER_ARITHMETIC(X, __VA_ARGS__) BIT_ARITHMETIC(X, __VA_ARGS__)                                \
    X(NOT,           1, T, !a, __VA_ARGS__)

#define INTEGER_ARITHMETIC(X, ...)                                                                 \
    ORDER_ARITHMETIC(X, __VA_ARGS__) BIT_ARITHMETIC(X, __VA_ARGS__)                                \
    X(NOT,           1, T, ~a, __VA_ARGS__)                                                        \
    X(ADD,           2, T, (U)a + (U)b, __VA_ARGS__)                                               \
    X(SUBTRACT,      2, T, (U)a - (U)b, __VA_ARGS__)                                               \
    X(MULTIPLY,      2, T, (U)a * (U)b, __VA_ARGS__)                                               \
    X(NEGATE,        1, T, -(U)a, __VA_ARGS__)                                                     \
    X(ABSOLUTE,      1, T, NEGATIVE(a) ? -(U)a : (U)a, __VA_ARGS__)                                \
    X(MINIMUM,       2, T, a < b ? a : b, __VA_ARGS__)                                             \
    X(MAXIMUM,       2, T, a > b ? a : b, __VA_ARGS__)                                             \
    X(SHIFT_LEFT,    2, T, (U)b < WIDTH ? (U)a << b : 0, __VA_ARGS__)                              \
    X(SHIFT_RIGHT,   2, T, (U)b < WIDTH ? (U)(a >> b) : -(U)NEGATIVE(a), __VA_ARGS__)              \
    X(QUOTIENT,      2, T, TRAPS(b) ? (U)a * (U)b : (U)(a / b), __VA_ARGS__)                       \
    X(FMOD,          2, T, TRAPS(b) ? 0 : a % b, __VA_ARGS__)                                      \
    X(FLOOR_DIVIDE,  2, T, TRAPS(b) ? (U)a * (U)b : (U)(a / b - ROUNDED_UP(a, b)), __VA_ARGS__)    \
    X(REMAINDER,     2, T, TRAPS(b) ? 0 : a % b + (ROUNDED_UP(a, b) ? b : 0), __VA_ARGS__)         \
    X(WHOLE_POWER,   2, T, NEGATIVE(b) ? 0 : whole_power((U)a, (U)b), __VA_ARGS__)

#define WORD_ARITHMETIC(X, ...)                                                                    \
    INTEGER_ARITHMETIC(X, __VA_ARGS__)                                                             \
    X(MULTIPLY_HIGH, 2, T, (__uint128_t)a * b >> WIDTH, __VA_ARGS__)                               \
    X(DIVISOR_SHIFT, 1, T, divisor_shift(a), __VA_ARGS__)                                          \
    X(DIVISOR_MAGIC, 1, T, divisor_magic(a, WIDTH), __VA_ARGS__)

#define FLOAT_ARITHMETIC(X, ...)                                                                   \
    ORDER_ARITHMETIC(X, __VA_ARGS__)                                                               \
    X(ADD,           2, T, a + b, __VA_ARGS__)                                                     \
    X(SUBTRACT,      2, T, a - b, __VA_ARGS__)                                                     \
    X(MULTIPLY,      2, T, a * b, __VA_ARGS__)                                                     \
    X(DIVIDE,        2, T, a / b, __VA_ARGS__)                                                     \
    X(NEGATE,        1, T, -a, __VA_ARGS__)                                                        \
    X(ABSOLUTE,      1, T, fabs(a), __VA_ARGS__)                                                   \
    X(SQRT,          1, T, sqrt(a), __VA_ARGS__)                                                   \
    X(FMA,           3, T, fma(a, b, c), __VA_ARGS__)                                              \
    X(COPYSIGN,      2, T, copysign(a, b), __VA_ARGS__)                                            \
    X(MINIMUM,       2, T, ((a < b) | (a != a)) ? a : b, __VA_ARGS__)                              \
    X(MAXIMUM,       2, T, ((a > b) | (a != a)) ? a : b, __VA_ARGS__)                              \
    X(FMIN,          2, T, ((a < b) | (b != b)) ? a : b, __VA_ARGS__)                              \
    X(FMAX,          2, T, ((a > b) | (b != b)) ? a : b, __VA_ARGS__)                              \
    X(FLOOR,         1, T, floor(a), __VA_ARGS__)                                                  \
    X(CEIL,          1, T, ceil(a), __VA_ARGS__)                                                   \
    X(TRUNC,         1, T, trunc(a), __VA_ARGS__)                                                  \
    X(RINT,          1, T, rint(a), __VA_ARGS__)

#define EVERY_KERNEL(X)                                                                            \
    BOOL_ARITHMETIC(X,    BOOL,    uint8_t,  bool,     unsigned)                                   \
    INTEGER_ARITHMETIC(X, INT8,    int8_t,   int8_t,   uint32_t)                                   \
    INTEGER_ARITHMETIC(X, UINT8,   uint8_t,  uint8_t,  uint32_t)                                   \
    INTEGER_ARITHMETIC(X, INT16,   int16_t,  int16_t,  uint32_t)                                   \
    INTEGER_ARITHMETIC(X, UINT16,  uint16_t, uint16_t, uint32_t)                                   \
    INTEGER_ARITHMETIC(X, INT32,   int32_t,  int32_t,  uint32_t)                                   \
    WORD_ARITHMETIC(X,    UINT32,  uint32_t, uint32_t, uint32_t)                                   \
    INTEGER_ARITHMETIC(X, INT64,   int64_t,  int64_t,  uint64_t)                                   \
    WORD_ARITHMETIC(X,    UINT64,  uint64_t, uint64_t, uint64_t)                                   \
    FLOAT_ARITHMETIC(X,   FLOAT32, float,    float,    unsigned)                                   \
    FLOAT_ARITHMETIC(X,   FLOAT64, double,   double,   unsigned)
// clang-format on

#define WIDTH (8 * sizeof(T))
#define NEGATIVE(x) ((x) < 1 && (x) != 0)
/* The CPU traps on 0, and on -1 with the least integer; for both, a * b is the quotient. */
#define TRAPS(b) ((b) == 0 || (NEGATIVE(b) && (b) == (T) - 1))
#define ROUNDED_UP(a, b) ((a) % (b) != 0 && NEGATIVE(a) != NEGATIVE(b))

static uint64_t whole_power(uint64_t base, uint64_t exponent) {
    uint64_t power = 1;
    for (; exponent; exponent >>= 1, base *= base) {
        power *= exponent & 1 ? base : 1;
    }
    return power;
}

static unsigned divisor_shift(uint64_t divisor) {
    return divisor < 2 ? 0 : 64 - (unsigned)__builtin_clzll(divisor - 1);
}

static uint64_t divisor_magic(uint64_t divisor, unsigned width) {
    __uint128_t excess = ((__uint128_t)1 << divisor_shift(divisor)) - divisor;
    return divisor ? (uint64_t)((excess << width) / divisor) + 1 : 0;
}

#define DEFINE_KERNEL(opcode, arity, Result, expression, kind, Stored, Element, Unsigned)          \
    KERNEL(opcode##_##kind) {                                                                      \
        typedef Element T;                                                                         \
        __attribute__((unused)) typedef Unsigned U;                                                \
        const Stored *first = ARGUMENT(Stored, 0);                                                 \
        const Stored *second = ARGUMENT(Stored, (arity) > 1 ? 1 : 0);                              \
        const Stored *third = ARGUMENT(Stored, (arity) > 2 ? 2 : 0);                               \
        Result *result = RESULT(Result); /* NOLINT(bugprone-macro-parentheses): a type */          \
        EACH_ELEMENT {                                                                             \
            __attribute__((unused)) T a = first[at], b = second[at], c = third[at];                \
            result[at] = (Result)(expression);                                                     \
        }                                                                                          \
        return true;                                                                               \
    }

EVERY_KERNEL(DEFINE_KERNEL)

StepFunction *plain_arithmetic(Opcode opcode, Type type) {
#define TABLE_ENTRY(opcode, arity, Result, expression, kind, ...)                                  \
    [OP_##opcode][KIND_##kind] = opcode##_##kind,
    static StepFunction *const kernels[OP_COUNT][KIND_FLOAT64 + 1] = {EVERY_KERNEL(TABLE_ENTRY)};
    return type.kind <= KIND_FLOAT64 ? kernels[opcode][type.kind] : NULL;
}
