/* Strings that a fixed width cannot hold: missing ones, and those that end in NUL. The host marks
 * them with lone surrogates, which keeps equality but not order, length or text. So they are a kind
 * of value that everything else refuses, and its one item is the array with the marks. */
#include "front/numpy/value.h"

/* Stands for a missing value that is like NaN: both == and != are false for it. */
static const uint32_t INCOMPARABLE = 0xd800;

const Value *value_of_marked_strings(Graph *graph, const Tensor *strings) {
    const Value *holder =
        value_of_tuple(graph, 1, (const Value *[]){value_of_tensor(graph, strings)});
    return holder ? value_new(graph, (Value){VALUE_MARKED_STRINGS, .items = holder->items}) : NULL;
}

static bool is_marked(const Value *value) {
    return value->kind == VALUE_MARKED_STRINGS;
}

static bool holds_strings(const Value *value) {
    return is_marked(value) || value->kind == VALUE_STRING ||
           (value->kind == VALUE_TENSOR && value->tensor->type.kind == KIND_UNICODE);
}

/* NumPy takes the meaning of a missing value from the left array's dtype, so a plain array may not
 * be there. One string may, since Python then swaps the sides. */
bool compares_marked_strings(Operator operator, const Value *a, const Value *b) {
    return (operator == OPERATOR_EQUAL || operator == OPERATOR_NOT_EQUAL) &&
           (is_marked(a) ? holds_strings(b) : a->kind == VALUE_STRING && is_marked(b));
}

static const Tensor *strings_of(Graph *graph, const Value *value) {
    return value_tensor(graph, is_marked(value) ? value->items[0] : value);
}

static const Tensor *where_comparable(Graph *graph, const Tensor *truth, const Value *value) {
    if (!is_marked(value)) {
        return truth;
    }
    const Tensor *mark =
        graph_constant(graph, (Type){KIND_UNICODE, .size = sizeof INCOMPARABLE}, &INCOMPARABLE);
    return apply_ufunc(graph, "logical_and", truth,
                       apply_ufunc(graph, "not_equal", strings_of(graph, value), mark));
}

const Value *compare_marked_strings(Graph *graph, Operator operator, const Value *a,
                                    const Value *b) {
    const Tensor *truth =
        apply_ufunc(graph, operator_ufunc(operator), strings_of(graph, a), strings_of(graph, b));
    return value_of_tensor(graph, where_comparable(graph, where_comparable(graph, truth, a), b));
}
