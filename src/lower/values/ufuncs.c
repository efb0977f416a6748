/* NumPy's meaning for ufuncs and operators: its types, its treatment of Python numbers, and its own
 * loop wherever we have nothing better. */
#include "lower/values/value.h"

#include "base/numbers.h"

#include <string.h>

static const char *const operator_ufuncs[OPERATOR_COUNT] = {
    [OPERATOR_ADD] = "add",
    [OPERATOR_SUBTRACT] = "subtract",
    [OPERATOR_MULTIPLY] = "multiply",
    [OPERATOR_DIVIDE] = "divide",
    [OPERATOR_FLOOR_DIVIDE] = "floor_divide",
    [OPERATOR_REMAINDER] = "remainder",
    [OPERATOR_POWER] = "power",
    [OPERATOR_SHIFT_LEFT] = "left_shift",
    [OPERATOR_SHIFT_RIGHT] = "right_shift",
    [OPERATOR_BIT_AND] = "bitwise_and",
    [OPERATOR_BIT_OR] = "bitwise_or",
    [OPERATOR_BIT_XOR] = "bitwise_xor",
    [OPERATOR_LESS] = "less",
    [OPERATOR_LESS_EQUAL] = "less_equal",
    [OPERATOR_GREATER] = "greater",
    [OPERATOR_GREATER_EQUAL] = "greater_equal",
    [OPERATOR_EQUAL] = "equal",
    [OPERATOR_NOT_EQUAL] = "not_equal",
    [OPERATOR_AND] = "logical_and",
    [OPERATOR_OR] = "logical_or",
    [OPERATOR_NOT] = "logical_not",
    [OPERATOR_NEGATE] = "negative",
    [OPERATOR_PLUS] = "positive",
    [OPERATOR_INVERT] = "invert",
};

static bool is_named(const Function *function, const char *name) {
    return function->is_numpy && strcmp(function->name, name) == 0;
}

static Operator comparison_of(const Function *function) {
    for (Operator each = OPERATOR_LESS; each <= OPERATOR_NOT_EQUAL; each++) {
        if (is_named(function, operator_ufuncs[each])) {
            return each;
        }
    }
    return OPERATOR_NONE;
}

static const Value *all_equal_to(Graph *graph, bool truth, int count, const Tensor *const *like) {
    ptrdiff_t shape[MAX_RANK];
    int rank = graph_common_shape(graph, count, like, shape);
    return rank < 0 ? NULL
                    : value_of_tensor(
                          graph, graph_broadcast(graph, graph_truth(graph, truth), rank, shape));
}

/* `uint8 < 300` is true everywhere, though 300 is no uint8. NULL if it is no such case. */
static const Value *compare_out_of_range(Graph *graph, Operator comparison,
                                         const Value *const *arguments) {
    int side = arguments[0]->kind == VALUE_NUMBER ? 0 : 1;
    const Value *number = arguments[side];
    const Value *other = arguments[1 - side];
    if (number->kind != VALUE_NUMBER || number->number.kind != NUMBER_INTEGER ||
        other->kind != VALUE_TENSOR || !type_is_integer(other->tensor->type)) {
        return NULL;
    }
    int64_t beyond = graph->host->ask(graph->host, number->number, ASK_RANGE, other->tensor->type);
    bool left_is_less = (beyond < 0) == (side == 0);
    bool truth =
        comparison == OPERATOR_NOT_EQUAL ||
        (comparison != OPERATOR_EQUAL && left_is_less == (comparison <= OPERATOR_LESS_EQUAL));
    return beyond ? all_equal_to(graph, truth, 1, &other->tensor) : NULL;
}

static const Tensor *multiply_out(Graph *graph, const Tensor *base, int64_t exponent) {
    const Tensor *power = base;
    for (int bit = 62 - __builtin_clzll((unsigned long long)exponent); bit >= 0; bit--) {
        power = graph_binary(graph, OP_MULTIPLY, power, power);
        power = exponent >> bit & 1 ? graph_binary(graph, OP_MULTIPLY, power, base) : power;
    }
    return power;
}

static const Value *general_function(Scope scope, const Function *function, const Type *types,
                                     const Value *const *arguments);

static const Value *unary_function(Scope scope, const char *name, const Tensor *argument) {
    const Function *function = scope.graph->host->find_function(scope.graph->host, name);
    const Value *value = value_of_tensor(scope.graph, argument);
    return function && function->inputs == 1 && value
               ? general_function(scope, function, (Type[]){argument->type, argument->type}, &value)
               : NULL;
}

/* The powers that NumPy, or a few products, get without pow. NULL if it is none of them. */
static const Value *special_power(Scope scope, Type type, const Value *const *arguments) {
    Graph *graph = scope.graph;
    bool is_inexact = type_is_float(type) || type_is_complex(type);
    if (arguments[1]->kind != VALUE_NUMBER || !type_is_number(type)) {
        return NULL;
    }
    int64_t twice = graph->host->ask(graph->host, arguments[1]->number, ASK_EXPONENT, type);
    if (twice >= 4 && operation_accepts(OP_MULTIPLY, type)) {
        return value_of_tensor(graph,
                               multiply_out(graph, value_as(graph, arguments[0], type), twice / 2));
    }
    const char *name = twice == 4    ? "square"
                       : twice == 1  ? "sqrt"
                       : twice == -2 ? "reciprocal"
                                     : NULL;
    return name && is_inexact ? unary_function(scope, name, value_as(graph, arguments[0], type))
                              : NULL;
}

/* A Python number's exponent has been asked about; a NumPy scalar's is left to NumPy's loop, which
 * has special cases of its own for it. */
static bool needs_numpy_power(const Function *function, Type type, const Value *exponent) {
    return is_named(function, "power") && type_is_float(type) && exponent &&
           exponent->kind == VALUE_TENSOR && tensor_is_uniform(exponent->tensor);
}

static const Value *general_function(Scope scope, const Function *function, const Type *types,
                                     const Value *const *arguments) {
    Graph *graph = scope.graph;
    const Tensor *tensors[MAX_ARGUMENTS] = {0};
    const Value *outputs[MAX_ARGUMENTS] = {0};
    unsigned uniform = 0;
    int count = function->inputs;
    for (int index = 0; index < count; index++) {
        tensors[index] = value_as(graph, arguments[index], types[index]);
        if (!tensors[index]) {
            return NULL;
        }
        uniform |= (unsigned)tensor_is_uniform(tensors[index]) << index;
    }
    if (function->is_numpy && function->outputs == 1 &&
        !(count == 2 && needs_numpy_power(function, types[1], arguments[1]))) {
        const Tensor *native = native_ufunc(scope, function->name, count, tensors, types[count]);
        if (native || graph->error->kind != ERROR_NONE) {
            return value_of_tensor(graph, native);
        }
    }
    for (int output = 0; output < function->outputs; output++) {
        const Callee *callee = graph->host->callee(graph->host, function, types, output, uniform);
        outputs[output] =
            value_of_tensor(graph, callee ? graph_operation(graph, OP_CALL, types[count + output],
                                                            count, tensors, callee)
                                          : NULL);
    }
    return function->outputs == 1 ? outputs[0] : value_of_tuple(graph, function->outputs, outputs);
}

static bool check_count(Graph *graph, const Function *function, int count) {
    static const char *const words[] = {"no", "one", "two", "three", "four"};
    if (function->inputs > MAX_ARGUMENTS || function->outputs > MAX_ARGUMENTS) {
        return error_set(graph->error, ERROR_TYPE, "%s has more than %d inputs or outputs",
                         function->name, MAX_ARGUMENTS);
    }
    if (count == function->inputs) {
        return true;
    }
    if (function->inputs >= COUNT_OF(words)) {
        return error_set(graph->error, ERROR_TYPE, "%s takes %d arguments, not %d", function->name,
                         function->inputs, count);
    }
    return error_set(graph->error, ERROR_TYPE, "%s takes %s argument%s, not %d", function->name,
                     words[function->inputs], function->inputs == 1 ? "" : "s", count);
}

/* NumPy's message often leaves out which operands and types it could not handle. */
static bool resolve(Graph *graph, const Function *function, const Value *const *arguments,
                    const Promotable *inputs, Type *types) {
    static const char *const numbers[] = {"", "", "a Python int", "a Python float",
                                          "a Python complex"};
    if (graph->host->resolve(graph->host, function, inputs, types)) {
        return true;
    }
    Text text = {.arena = graph->arena};
    for (int index = 0; graph->error->kind == ERROR_TYPE && index < function->inputs; index++) {
        const char *name = arguments[index]->tensor ? arguments[index]->tensor->name : NULL;
        text_append(&text, "%s%s", index ? " and " : "",
                    inputs[index].weak ? numbers[inputs[index].weak]
                                       : type_name(inputs[index].type));
        if (name) {
            text_append(&text, " (from %.60s)", name);
        }
    }
    if (text.length) {
        Error cause = *graph->error;
        error_clear(graph->error);
        error_set(graph->error, ERROR_TYPE, "%s does not take %s: %s", function->name,
                  text_string(&text), cause.message);
    }
    return false;
}

const Value *apply_function(Scope scope, const Function *function, int count,
                            const Value *const *arguments) {
    Graph *graph = scope.graph;
    Promotable inputs[MAX_ARGUMENTS];
    Type types[2 * MAX_ARGUMENTS];
    if (!function || !check_count(graph, function, count)) {
        return NULL;
    }
    for (int index = 0; index < count; index++) {
        if (!value_promotable(graph, arguments[index], &inputs[index])) {
            return NULL;
        }
    }
    Operator comparison = count == 2 ? comparison_of(function) : OPERATOR_NONE;
    if (comparison && inputs[0].weak == NUMBER_INTEGER && inputs[1].weak == NUMBER_INTEGER) {
        Number truth = graph->host->combine(graph->host, comparison, arguments[0]->number,
                                            arguments[1]->number, NULL);
        return value_of_tensor(graph, value_tensor(graph, value_of_number(graph, truth)));
    }
    const Value *special = comparison ? compare_out_of_range(graph, comparison, arguments) : NULL;
    if (special || graph->error->kind || !resolve(graph, function, arguments, inputs, types)) {
        return special;
    }
    special = count == 2 && is_named(function, "power") ? special_power(scope, types[2], arguments)
                                                        : NULL;
    return special || graph->error->kind ? special
                                         : general_function(scope, function, types, arguments);
}

const Tensor *apply_ufunc(Graph *graph, const char *name, const Tensor *a, const Tensor *b) {
    const Function *function = graph->host->find_function(graph->host, name);
    const Value *arguments[] = {value_of_tensor(graph, a), value_of_tensor(graph, b)};
    return function ? value_tensor(graph, apply_function((Scope){.graph = graph}, function,
                                                         function->inputs > 1 ? 2 : 1, arguments))
                    : NULL;
}

static bool is_inexact(const Value *value) {
    return value->kind == VALUE_NUMBER
               ? value->number.kind >= NUMBER_FLOAT
               : value->kind == VALUE_TENSOR &&
                     (type_is_float(value->tensor->type) || type_is_complex(value->tensor->type));
}

static bool is_text(const Value *value) {
    return value->kind == VALUE_STRING || value->kind == VALUE_BYTES ||
           (value->kind == VALUE_TENSOR && value->tensor->type.kind >= KIND_BYTES);
}

/* An array of bools squared is int8, as `square` has it, and not `power`'s int64. */
static bool squares_bools(Graph *graph, const Value *base, const Value *exponent) {
    return base->kind == VALUE_TENSOR && base->tensor->type.kind == KIND_BOOL &&
           base->tensor->rank && exponent->kind == VALUE_NUMBER &&
           exponent->number.kind == NUMBER_INTEGER &&
           graph->host->ask(graph->host, exponent->number, ASK_EXPONENT, (Type){0}) == 4;
}

const Value *apply_operator(Scope scope, Operator operator, const Value *a, const Value *b) {
    Graph *graph = scope.graph;
    Host *host = graph->host;
    if (graph->error->kind != ERROR_NONE) {
        return NULL;
    }
    if (operator == OPERATOR_BIT_XOR && b && (is_inexact(a) || is_inexact(b))) {
        error_set(graph->error, ERROR_TYPE,
                  "^ is exclusive or, which floats do not have; for a power write **");
        return NULL;
    }
    if (a->kind == VALUE_NUMBER && (!b || b->kind == VALUE_NUMBER)) {
        return value_of_number(graph, host->combine(host, operator, a->number,
                                                    b ? b->number : (Number){0}, scope.deferred));
    }
    bool compares = operator >= OPERATOR_LESS && operator <= OPERATOR_NOT_EQUAL;
    if (!compares && operator != OPERATOR_ADD && (is_text(a) || (b && is_text(b)))) {
        error_set(graph->error, ERROR_TYPE, "strings can be compared and joined, but have no %s",
                  operator_spelling(operator));
        return NULL;
    }
    if (operator == OPERATOR_POWER && b && squares_bools(graph, a, b)) {
        return value_of_tensor(graph, graph_cast(graph, a->tensor, type_of(KIND_INT8)));
    }
    return apply_function(scope, host->find_function(host, operator_ufuncs[operator]), b ? 2 : 1,
                          (const Value *[]){a, b});
}

static const Value *choose(Graph *graph, const Tensor *truth, const Value *a, const Value *b) {
    Type type;
    if (!truth || !value_common_type(graph, 2, (const Value *[]){a, b}, &type)) {
        return NULL;
    }
    const Tensor *first = value_as(graph, a, type);
    return value_of_tensor(graph, graph_select(graph, truth, first, value_as(graph, b, type)));
}

const Value *apply_where(Graph *graph, const Value *condition, const Value *a, const Value *b) {
    const Tensor *truth = value_truth(graph, condition);
    if (!truth || a->kind != VALUE_TUPLE || b->kind != VALUE_TUPLE) {
        return choose(graph, truth, a, b);
    }
    if (a->count != b->count) {
        error_set(graph->error, ERROR_VALUE, "cannot choose between tuples of %d and %d values",
                  a->count, b->count);
        return NULL;
    }
    const Value **items = ARENA_NEW(graph->arena, const Value *, a->count);
    for (int32_t index = 0; items && index < a->count; index++) {
        items[index] = choose(graph, truth, a->items[index], b->items[index]);
    }
    return value_new(graph, (Value){VALUE_TUPLE, .count = a->count, .items = items});
}
