/* A small stand-in for Python and NumPy. Its numbers are doubles, its promotion is near NumPy's,
 * and its loops only read their arguments and copy the first. All lives in the graph's arenas. */
#pragma once

#include "base/numbers.h"
#include "graph/graph.h"
#include "graph/host.h"
#include "kernels/plain/plain.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    Host host;
    Graph *graph;
    LIST(double) numbers;
} SmallHost;

/* Grouped by the types that they give, and in each group those of one input come first. Those
 * that would show a NaN's sign are left out. */
static const char *const ufunc_names[] = {
    /* the arguments' own */
    "negative", "positive", "invert", "absolute", "square", "sign", "conjugate", "floor", "ceil",
    "trunc", "add", "subtract", "multiply", "floor_divide", "remainder", "power", "left_shift",
    "right_shift", "bitwise_and", "bitwise_or", "bitwise_xor", "minimum", "maximum", "fmin", "fmax",
    "divmod",
    /* inexact */
    "sqrt", "exp", "log", "sin", "cos", "tanh", "rint", "reciprocal", "fabs", "divide", "hypot",
    /* bool */
    "isnan", "isinf", "isfinite", "logical_not", "less", "less_equal", "greater", "greater_equal",
    "equal", "not_equal", "logical_and", "logical_or", "logical_xor"};

static int ufunc_number(const char *name) {
    int number = COUNT_OF(ufunc_names) - 1;
    while (number >= 0 && strcmp(ufunc_names[number], name) != 0) {
        number--;
    }
    return number;
}

enum {
    FIRST_BINARY = 10,
    DIVMOD = 25,
    FIRST_INEXACT = 26,
    DIVIDE = 35,
    FIRST_TEST = 37,
    LESS = 41
};

static Graph *graph_of(Host *host) {
    return ((SmallHost *)host)->graph;
}

static const Function *find_function(Host *host, const char *name) {
    static Function functions[COUNT_OF(ufunc_names)];
    int number = ufunc_number(name);
    (void)host;
    if (number < 0) {
        return NULL;
    }
    bool is_binary = (number >= FIRST_BINARY && number < FIRST_INEXACT) ||
                     (number >= DIVIDE && number < FIRST_TEST) || number >= LESS;
    functions[number] =
        (Function){ufunc_names[number], 1 + is_binary, 1 + (number == DIVMOD), true};
    return &functions[number];
}

static void offer_names(Host *host, Suggestion *suggestion, bool called) {
    (void)host;
    suggestion_offer(suggestion, called ? "sqrt" : "idx");
}

static bool promote(Host *host, int count, const Promotable *inputs, Type *result) {
    static const Kind defaults[] = {KIND_BOOL, KIND_BOOL, KIND_INT64, KIND_FLOAT64,
                                    KIND_COMPLEX128};
    static const Kind least[] = {KIND_BOOL, KIND_BOOL, KIND_INT8, KIND_FLOAT16, KIND_COMPLEX64};
    Kind kind = KIND_BOOL;
    NumberKind weak = NUMBER_NONE;
    for (int index = 0; index < count; index++) {
        const Promotable *input = &inputs[index];
        if (!input->weak && !type_is_number(input->type)) {
            return error_set(graph_of(host)->error, ERROR_TYPE, "not a number");
        }
        weak = input->weak > weak ? input->weak : weak;
        kind = !input->weak && input->type.kind > kind ? input->type.kind : kind;
    }
    *result = type_of(kind < least[weak] ? defaults[weak] : kind);
    return true;
}

static bool resolve(Host *host, const Function *function, const Promotable *inputs, Type *types) {
    int number = ufunc_number(function->name);
    Type type;
    if (!promote(host, function->inputs, inputs, &type)) {
        return false;
    }
    if (number >= FIRST_INEXACT && number < FIRST_TEST && type.kind < KIND_FLOAT16) {
        type = type_of(KIND_FLOAT64);
    }
    Type result = number >= FIRST_TEST                 ? type_of(KIND_BOOL)
                  : number == ufunc_number("absolute") ? type_part(type)
                                                       : type;
    for (int index = 0; index < function->inputs + function->outputs; index++) {
        types[index] = index < function->inputs ? type : result;
    }
    return true;
}

typedef struct {
    Callee callee;
    int count;
    Type from, to;
} SmallLoop;

static bool run_small_loop(char *const *slots, ptrdiff_t count, const Step *step) {
    const SmallLoop *loop = (const SmallLoop *)slots[step->detail];
    for (int index = 0; count && index < loop->count; index++) {
        (void)((volatile char *)slots[step->arguments[index]])[count * loop->from.size - 1];
    }
    if (type_equal(loop->from, loop->to)) {
        memmove(slots[step->result], slots[step->arguments[0]], count * loop->to.size);
    } else {
        memset(slots[step->result], 0, count * loop->to.size);
    }
    return true;
}

static const Callee *new_loop(Host *host, int count, Type from, Type to) {
    SmallLoop loop = {{.run = run_small_loop, .name = "loop"}, count, from, to};
    return arena_copy(graph_of(host)->lasting, &loop, 1, sizeof loop);
}

static const Callee *callee(Host *host, const Function *function, const Type *types, int output,
                            unsigned uniform, Watch watch) {
    (void)uniform, (void)watch;
    return new_loop(host, function->inputs, types[0], types[function->inputs + output]);
}

static const Callee *cast_callee(Host *host, Type from, Type to, Watch watch) {
    (void)watch;
    return new_loop(host, 1, from, to);
}

static bool can_cast(Host *host, Type from, Type to, Casting casting) {
    (void)host;
    return type_is_number(from) && type_is_number(to) &&
           (casting == CASTING_UNSAFE || from.kind <= to.kind);
}

/* A long double has padding, which two runs need not fill alike. */
static bool find_type(Host *host, const char *name, Type *type) {
    (void)host;
    for (Kind kind = KIND_BOOL; kind <= KIND_COMPLEX128; kind++) {
        if (kind != KIND_LONGDOUBLE && strcmp(type_name(type_of(kind)), name) == 0) {
            *type = type_of(kind);
            return true;
        }
    }
    return false;
}

static bool read_time(Host *host, Kind kind, const char *text, const char *unit, Type *type,
                      int64_t *ticks) {
    *type = (Type){(uint16_t)kind, unit != NULL, 1, sizeof *ticks};
    *ticks = (int64_t)strlen(text);
    return *ticks || error_set(graph_of(host)->error, ERROR_VALUE, "no time");
}

static Number new_number(Host *base, NumberKind kind, double value) {
    SmallHost *host = (SmallHost *)base;
    return LIST_PUSH(host->graph->arena, host->numbers, value)
               ? (Number){kind, host->numbers.count - 1, false}
               : (Number){0};
}

static double number_of(Host *host, Number number) {
    return number.kind ? ((SmallHost *)host)->numbers.items[number.id] : 0;
}

static Number literal(Host *host, NodeKind kind, const char *text) {
    return kind == NODE_TRUE || kind == NODE_FALSE
               ? new_number(host, NUMBER_BOOL, kind == NODE_TRUE)
               : new_number(host, NUMBER_INTEGER + (kind - NODE_INTEGER), strtod(text, NULL));
}

static Number integer(Host *host, int64_t value) {
    return new_number(host, NUMBER_INTEGER, (double)value);
}

static Number combine(Host *host, Operator operator, Number a, Number b, const Check **deferred) {
    static const Check by_zero = {ERROR_ZERO_DIVISION, "division by zero"};
    double x = number_of(host, a), y = number_of(host, b);
    NumberKind kind = greater(greater(a.kind, b.kind), NUMBER_INTEGER);
    if (operator>= OPERATOR_LESS && operator<= OPERATOR_NOT) {
        bool truth = operator== OPERATOR_EQUAL       ? x == y
                     : operator== OPERATOR_NOT_EQUAL ? x != y
                     : operator== OPERATOR_GREATER   ? x > y
                                                     : x<y;
        return new_number(host, NUMBER_BOOL, truth);
    }
    if (operator== OPERATOR_DIVIDE && y == 0) {
        if (!deferred) {
            error_set(graph_of(host)->error, by_zero.kind, "%s", by_zero.message);
            return (Number){0};
        }
        *deferred = &by_zero;
        return new_number(host, kind, 0);
    }
    if (operator== OPERATOR_DIVIDE) {
        return new_number(host, greater(kind, NUMBER_FLOAT), x / y);
    }
    if (operator== OPERATOR_REMAINDER) { /* which lowering trusts to be in range */
        double rest = isfinite(x) && isfinite(y) && y != 0 ? fmod(x, y) : 0;
        return new_number(host, kind, rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest);
    }
    double value = operator== OPERATOR_NEGATE         ? -x
                   : operator== OPERATOR_SUBTRACT     ? x - y
                   : operator== OPERATOR_MULTIPLY     ? x * y
                   : operator== OPERATOR_FLOOR_DIVIDE ? floor(x / y)
                   : operator== OPERATOR_POWER        ? pow(x, y)
                                                      : x + y;
    return new_number(host, kind, kind == NUMBER_INTEGER ? trunc(value) : value);
}

static int64_t clamped(double value) {
    return value >= 0x1p63 ? INT64_MAX : value > -0x1p63 ? (int64_t)value : INT64_MIN;
}

static int64_t ask(Host *host, Number number, Question question, Type type) {
    double value = number_of(host, number);
    double end = ldexp(1, 8 * (int)lesser(type.size, 8) - type_is_signed(type));
    switch (question) {
    case ASK_INTEGER:
        return clamped(value);
    case ASK_TRUTH:
        return value != 0;
    case ASK_RANGE:
        return value >= end ? 1 : value >= (type_is_signed(type) ? -end : 0) ? 0 : -1;
    case ASK_INFINITE:
        return isinf(value) ? (value > 0) - (value < 0) : 0;
    default:
        return value == 0.5 || value == -1 || (value >= 2 && value <= 8 && value == floor(value))
                   ? (int64_t)(2 * value)
                   : 0;
    }
}

static bool convert(Host *host, Number number, Type type, void *bytes, ptrdiff_t offset) {
    (void)offset;
    if (!type_is_number(type) || (type_is_integer(type) && ask(host, number, ASK_RANGE, type))) {
        return error_set(graph_of(host)->error, ERROR_OVERFLOW, "out of range");
    }
    double value = number_of(host, number);
    char *slots[] = {bytes, (char *)&value};
    memset(bytes, 0, type.size);
    return plain_step(OP_CAST, type_part(type), type_of(KIND_FLOAT64))(slots, 1,
                                                                       &(Step){.arguments = {1}});
}

static void small_host_start(SmallHost *host, Graph *graph) {
    *host = (SmallHost){{find_function, offer_names, resolve, callee, cast_callee, promote,
                         can_cast, find_type, read_time, literal, integer, combine, ask, convert},
                        .graph = graph};
    graph->host = &host->host;
}
