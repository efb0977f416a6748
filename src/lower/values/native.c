/* The ufuncs that are our own operations, or a few of them. Each gives NumPy's bits, but for the
 * vector math and complex products, which agree to rounding. */
#include "lower/values/value.h"

#include "base/numbers.h"
#include "kernels/math.h"

#include <math.h>
#include <string.h>

typedef struct {
    Scope scope;
    Graph *graph;
    const Tensor *a, *b;
    Type type;
    Opcode opcode; /* from the rule's row */
} Site;

#define UNARY(opcode, a) graph_unary(site->graph, opcode, a)
#define BINARY(opcode, a, b) graph_binary(site->graph, opcode, a, b)
#define CONSTANT(value) graph_real(site->graph, site->type, value)

static const Tensor *same(const Site *site) {
    return site->a;
}

static const Tensor *renamed(const Site *site) {
    return site->b ? BINARY(site->opcode, site->a, site->b) : UNARY(site->opcode, site->a);
}

/* The operation itself, if it has a kernel for this type on this CPU. */
static const Tensor *if_available(const Site *site) {
    Opcode opcode = site->opcode;
    bool has_kernel =
        opcode != OP_COUNT && operation_accepts(opcode, site->type) &&
        (!operation_has(opcode, IS_MATH) || math_kernel(site->graph->isa, opcode, site->type));
    return has_kernel ? renamed(site) : NULL;
}

static const Tensor *mirrored(const Site *site) {
    return BINARY(site->opcode, site->b, site->a);
}

static const Tensor *with_itself(const Site *site) {
    return BINARY(site->opcode, site->a, site->a);
}

static const Tensor *logical(const Site *site) {
    Site truths = *site;
    truths.a = graph_cast(site->graph, site->a, type_of(KIND_BOOL));
    truths.b = graph_cast(site->graph, site->b, type_of(KIND_BOOL));
    return renamed(&truths);
}

static const Tensor *reciprocal(const Site *site) {
    return BINARY(OP_DIVIDE, CONSTANT(1), site->a);
}

static const Tensor *size_against_infinity(const Site *site) {
    const Tensor *size = UNARY(OP_ABSOLUTE, site->a);
    return BINARY(site->opcode, size, CONSTANT(INFINITY));
}

static const Tensor *sign_bit(const Site *site) {
    const Tensor *unit = BINARY(OP_COPYSIGN, CONSTANT(1), site->a);
    return BINARY(OP_LESS, unit, CONSTANT(0));
}

static const Tensor *sign(const Site *site) {
    const Tensor *zero = CONSTANT(0);
    const Tensor *rest = graph_select(site->graph, BINARY(OP_EQUAL, site->a, zero), zero, site->a);
    const Tensor *negative = BINARY(OP_LESS, site->a, zero);
    rest = graph_select(site->graph, negative, CONSTANT(-1), rest);
    const Tensor *positive = BINARY(OP_LESS, zero, site->a);
    return graph_select(site->graph, positive, CONSTANT(1), rest);
}

/* NumPy rounds the factor in the argument's own type. */
static const Tensor *to_radians(const Site *site) {
    double factor = site->type.kind == KIND_FLOAT32 ? (float)M_PI / 180.0F : M_PI / 180;
    return BINARY(OP_MULTIPLY, site->a, CONSTANT(factor));
}

static const Tensor *to_degrees(const Site *site) {
    double factor = site->type.kind == KIND_FLOAT32 ? 180.0F / (float)M_PI : 180 / M_PI;
    return BINARY(OP_MULTIPLY, site->a, CONSTANT(factor));
}

static bool is_constant_number(const Graph *graph, const Tensor *tensor) {
    if (tensor->kind != TENSOR_SCALAR || tensor->flags & TENSOR_VARIES) {
        return false;
    }
    const void *bytes = graph->scalars.items + tensor->offset;
    return tensor->type.kind == KIND_FLOAT32 ? !isnan(*(const float *)bytes)
                                             : !isnan(*(const double *)bytes);
}

/* Against a limit that is not NaN, one comparison keeps NumPy's rule, and CPUs do that in one step.
 */
static const Tensor *limited(const Site *site) {
    bool is_second = is_constant_number(site->graph, site->b);
    if (!is_second && !is_constant_number(site->graph, site->a)) {
        return renamed(site);
    }
    const Tensor *limit = is_second ? site->b : site->a;
    const Tensor *x = is_second ? site->a : site->b;
    const Tensor *beyond =
        site->opcode == OP_MINIMUM ? BINARY(OP_LESS, limit, x) : BINARY(OP_LESS, x, limit);
    return x->has_parameter ? renamed(site) : graph_select(site->graph, beyond, limit, x);
}

static const Tensor *whole_power(const Site *site) {
    static const Check check = {ERROR_VALUE,
                                "Integers to negative integer powers are not allowed."};
    const Tensor *exponent = site->b;
    if (type_is_signed(site->type)) {
        const Tensor *negative = BINARY(OP_LESS, exponent, CONSTANT(0));
        exponent = graph_check(site->graph, exponent, negative, site->scope.mask, &check);
    }
    return BINARY(OP_WHOLE_POWER, site->a, exponent);
}

/* Granlund and Montgomery's division of words: with t the upper half of magic * n, the quotient is
 * (t + ((n - t) >> min(s, 1))) >> (s - min(s, 1)). */
static const Tensor *divide_words(const Site *site, const Tensor *dividend, const Tensor *divisor) {
    const Tensor *shift = UNARY(OP_DIVISOR_SHIFT, divisor);
    const Tensor *first = BINARY(OP_MINIMUM, shift, graph_integer(site->graph, divisor->type, 1));
    const Tensor *second = graph_stored(site->graph, BINARY(OP_SUBTRACT, shift, first), false);
    first = graph_stored(site->graph, first, false);
    const Tensor *high = BINARY(OP_MULTIPLY_HIGH, dividend, UNARY(OP_DIVISOR_MAGIC, divisor));
    const Tensor *half = BINARY(OP_SHIFT_RIGHT, BINARY(OP_SUBTRACT, dividend, high), first);
    return BINARY(OP_SHIFT_RIGHT, BINARY(OP_ADD, high, half), second);
}

static const Tensor *ones_where(const Site *site, const Tensor *truth, Type type) {
    return UNARY(OP_NEGATE, graph_cast(site->graph, truth, type));
}

/* With flip all ones for a negative divisor, and s all ones where a < (flip & 1):
 * a // b = (((a + flip) ^ s) / |b|) ^ s ^ flip. */
static const Tensor *floor_quotient(const Site *site) {
    Graph *graph = site->graph;
    Type word = type_of(site->type.size == 8 ? KIND_UINT64 : KIND_UINT32);
    const Tensor *size = graph_cast(graph, site->b, word);
    if (!type_is_signed(site->type)) {
        return size ? divide_words(site, graph_cast(graph, site->a, word), size) : NULL;
    }
    const Tensor *backward = BINARY(OP_LESS, site->b, CONSTANT(0));
    const Tensor *flip = ones_where(site, backward, word);
    const Tensor *signs =
        ones_where(site, BINARY(OP_LESS, site->a, graph_cast(graph, backward, site->type)), word);
    const Tensor *dividend =
        BINARY(OP_XOR, BINARY(OP_ADD, graph_cast(graph, site->a, word), flip), signs);
    size = BINARY(OP_SUBTRACT, BINARY(OP_XOR, size, flip), flip);
    return size ? BINARY(OP_XOR, BINARY(OP_XOR, divide_words(site, dividend, size), signs), flip)
                : NULL;
}

/* Where each divisor serves many elements, multiplying beats the CPU's divide. */
static const Tensor *divide_whole(const Site *site) {
    enum { LEAST_USES = 256 };
    bool repeats =
        site->a->has_parameter || tensor_size(site->a) / LEAST_USES >= tensor_size(site->b);
    if (site->b->has_parameter || !repeats) {
        return renamed(site);
    }
    const Tensor *result = graph_cast(site->graph, floor_quotient(site), site->type);
    if (site->opcode == OP_REMAINDER) {
        result = BINARY(OP_SUBTRACT, site->a, BINARY(OP_MULTIPLY, result, site->b));
    }
    const Tensor *is_divisor = BINARY(OP_NOT_EQUAL, site->b, CONSTANT(0));
    return BINARY(OP_AND, result, ones_where(site, is_divisor, site->type));
}

static const Tensor *by_parts(const Site *site) {
    const Tensor *parts[2];
    for (int part = 0; part < 2; part++) {
        Site half = *site;
        half.a = UNARY(OP_FIRST + part, site->a);
        half.b = UNARY(OP_FIRST + part, site->b);
        parts[part] = renamed(&half);
    }
    Opcode join = site->opcode == OP_EQUAL       ? OP_AND
                  : site->opcode == OP_NOT_EQUAL ? OP_OR
                                                 : OP_PAIR;
    return BINARY(join, parts[0], parts[1]);
}

static const Tensor *conjugate(const Site *site) {
    const Tensor *real = UNARY(OP_FIRST, site->a);
    return BINARY(OP_PAIR, real, UNARY(OP_NEGATE, UNARY(OP_SECOND, site->a)));
}

/* (p + qi)(r + si) = (pr - qs) + (ps + qr)i */
static const Tensor *complex_product(const Site *site) {
    const Tensor *p = UNARY(OP_FIRST, site->a);
    const Tensor *q = UNARY(OP_SECOND, site->a);
    const Tensor *r = UNARY(OP_FIRST, site->b ? site->b : site->a);
    const Tensor *s = UNARY(OP_SECOND, site->b ? site->b : site->a);
    const Tensor *pr = BINARY(OP_MULTIPLY, p, r);
    const Tensor *real = BINARY(OP_SUBTRACT, pr, BINARY(OP_MULTIPLY, q, s));
    const Tensor *ps = BINARY(OP_MULTIPLY, p, s);
    return BINARY(OP_PAIR, real, BINARY(OP_ADD, ps, BINARY(OP_MULTIPLY, r, q)));
}

static const Tensor *is_finite(const Site *site, const Tensor *x) {
    const Tensor *size = UNARY(OP_ABSOLUTE, x);
    return size ? BINARY(OP_LESS, size, graph_real(site->graph, size->type, INFINITY)) : NULL;
}

/* exp(p + qi) = h (h cos q) + h (h sin q) i, with h = exp(p/2) so that nothing overflows before the
 * result does. As in C, q = 0 stays as it is, and with an infinite p any q gives 0 or infinity. */
static const Tensor *complex_exponential(const Site *site) {
    Graph *graph = site->graph;
    Type part = type_part(site->type);
    if (!math_kernel(graph->isa, OP_EXP, part) || !math_kernel(graph->isa, OP_SIN, part)) {
        return NULL;
    }
    const Tensor *zero = graph_real(graph, part, 0);
    const Tensor *p = UNARY(OP_FIRST, site->a);
    const Tensor *q = UNARY(OP_SECOND, site->a);
    const Tensor *h = UNARY(OP_EXP, BINARY(OP_MULTIPLY, p, graph_real(graph, part, 0.5)));
    const Tensor *real = BINARY(OP_MULTIPLY, h, BINARY(OP_MULTIPLY, h, UNARY(OP_COS, q)));
    const Tensor *imaginary = BINARY(OP_MULTIPLY, h, BINARY(OP_MULTIPLY, h, UNARY(OP_SIN, q)));
    const Tensor *is_ordinary = BINARY(OP_OR, is_finite(site, p), is_finite(site, q));
    const Tensor *limit =
        graph_select(graph, BINARY(OP_LESS, p, zero), BINARY(OP_COPYSIGN, zero, q), imaginary);
    imaginary = graph_select(graph, is_ordinary, imaginary, limit);
    real = graph_select(graph, is_ordinary, real, h);
    return BINARY(OP_PAIR, real, graph_select(graph, BINARY(OP_EQUAL, q, zero), q, imaginary));
}

#define KINDS_COMPLEX (1U << KIND_COMPLEX64 | 1U << KIND_COMPLEX128)
#define KINDS_NUMBER ((2U << KIND_CLONGDOUBLE) - 1)

static const struct {
    const char *name;
    unsigned kinds;
    const Tensor *(*build)(const Site *site);
    Opcode opcode;
} rules[] = {
    {"greater", KINDS_ORDERED, mirrored, OP_LESS},
    {"greater_equal", KINDS_ORDERED, mirrored, OP_LESS_EQUAL},
    {"square", KINDS_REAL, with_itself, OP_MULTIPLY},
    {"isnan", KINDS_ORDERED, with_itself, OP_NOT_EQUAL},
    {"isinf", KINDS_FLOAT, size_against_infinity, OP_EQUAL},
    {"isfinite", KINDS_FLOAT, size_against_infinity, OP_LESS},
    {"logical_and", KINDS_NUMBER, logical, OP_AND},
    {"logical_or", KINDS_NUMBER, logical, OP_OR},
    {"logical_xor", KINDS_NUMBER, logical, OP_XOR},
    {"logical_not", KINDS_NUMBER, logical, OP_NOT},
    {"add", KINDS_BOOL, renamed, OP_OR},
    {"maximum", KINDS_BOOL, renamed, OP_OR},
    {"multiply", KINDS_BOOL, renamed, OP_AND},
    {"minimum", KINDS_BOOL, renamed, OP_AND},
    {"fmax", KINDS_INTEGER, renamed, OP_MAXIMUM},
    {"fmin", KINDS_INTEGER, renamed, OP_MINIMUM},
    {"minimum", KINDS_FLOAT, limited, OP_MINIMUM},
    {"maximum", KINDS_FLOAT, limited, OP_MAXIMUM},
    {"fabs", KINDS_FLOAT, renamed, OP_ABSOLUTE},
    {"positive", KINDS_NUMBER, same, OP_COUNT},
    {"conjugate", KINDS_REAL, same, OP_COUNT},
    {"reciprocal", KINDS_FLOAT, reciprocal, OP_COUNT},
    {"signbit", KINDS_FLOAT, sign_bit, OP_COUNT},
    {"sign", KINDS_REAL, sign, OP_COUNT},
    {"radians", KINDS_FLOAT, to_radians, OP_COUNT},
    {"deg2rad", KINDS_FLOAT, to_radians, OP_COUNT},
    {"degrees", KINDS_FLOAT, to_degrees, OP_COUNT},
    {"rad2deg", KINDS_FLOAT, to_degrees, OP_COUNT},
    {"power", KINDS_INTEGER, whole_power, OP_COUNT},
    {"floor_divide", KINDS_INTEGER, divide_whole, OP_FLOOR_DIVIDE},
    {"remainder", KINDS_INTEGER, divide_whole, OP_REMAINDER},
    {"floor_divide", KINDS_FLOAT, if_available, OP_FLOAT_FLOOR_DIVIDE},
    {"remainder", KINDS_FLOAT, if_available, OP_FLOAT_REMAINDER},
    {"fmod", KINDS_FLOAT, if_available, OP_FLOAT_FMOD},
    {"add", KINDS_COMPLEX, by_parts, OP_ADD},
    {"subtract", KINDS_COMPLEX, by_parts, OP_SUBTRACT},
    {"negative", KINDS_COMPLEX, by_parts, OP_NEGATE},
    {"equal", KINDS_COMPLEX, by_parts, OP_EQUAL},
    {"not_equal", KINDS_COMPLEX, by_parts, OP_NOT_EQUAL},
    {"conjugate", KINDS_COMPLEX, conjugate, OP_COUNT},
    {"multiply", KINDS_COMPLEX, complex_product, OP_COUNT},
    {"exp", KINDS_COMPLEX, complex_exponential, OP_COUNT},
    {"square", KINDS_COMPLEX, complex_product, OP_COUNT},
};

const Tensor *native_ufunc(Scope scope, const char *name, int count, const Tensor *const *arguments,
                           Type result) {
    Site site = {scope,
                 scope.graph,
                 arguments[0],
                 count > 1 ? arguments[1] : NULL,
                 arguments[0]->type,
                 operation_for_ufunc(name)};
    if (count > 2 || (site.b && !type_equal(site.b->type, site.type)) ||
        (result.kind != KIND_BOOL && !type_equal(result, site.type))) {
        return NULL;
    }
    for (int rule = 0; rule < COUNT_OF(rules); rule++) {
        if (rules[rule].kinds >> site.type.kind & 1 && strcmp(rules[rule].name, name) == 0) {
            site.opcode = rules[rule].opcode;
            return rules[rule].build(&site);
        }
    }
    return if_available(&site);
}
