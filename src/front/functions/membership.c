/* Whether each element is among some values. */
#include "front/functions/parts.h"

/* The items of a written tuple or list are compared one by one, as Python's `in` does. */
const Value *apply_membership(Scope scope, const Value *x, const Value *collection) {
    Graph *graph = scope.graph;
    if (collection->kind != VALUE_TUPLE || x->kind == VALUE_TUPLE) {
        return FAILURE(graph, ERROR_TYPE,
                    "`in` looks for elements in a tuple, a list or an array, not for %s in %s",
                    value_describe(x), value_describe(collection));
    }
    const Value *found = NULL;
    for (int32_t index = 0; index < collection->count; index++) {
        const Value *item = collection->items[index];
        if (item->kind == VALUE_TUPLE ||
            (item->tensor && item->tensor->rank && !scope.per_element)) {
            return FAILURE(graph, ERROR_TYPE, "the items after `in` must be single values, not %s",
                        value_describe(item));
        }
        const Value *equal = apply_operator(scope, OPERATOR_EQUAL, x, item);
        found = found ? apply_operator(scope, OPERATOR_OR, found, equal) : equal;
    }
    if (collection->count || x->kind == VALUE_NUMBER) {
        return collection->count
                   ? found
                   : value_of_number(graph, graph->host->literal(graph->host, NODE_FALSE, ""));
    }
    const Tensor *tensor = value_tensor(graph, x);
    return tensor ? value_all(graph, false, 1, &tensor) : NULL;
}
