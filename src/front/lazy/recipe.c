#include "front/lazy/recipe.h"

#include "base/numbers.h"

#include <string.h>

static const Value *ufunc(const Call *call) {
    if (call->arguments[0]->kind != VALUE_FUNCTION) {
        error_set(call->scope.graph->error, ERROR_TYPE, "expected a ufunc");
        return NULL;
    }
    return apply_function(call->scope, call->arguments[0]->function, call->count - 1,
                          call->arguments + 1);
}

static const Value *subscript(const Call *call) {
    return apply_subscript(call->scope, call->arguments[0], call->count - 1, call->arguments + 1,
                           "the array");
}

static const Value *astype(const Call *call) {
    return value_astype(call->scope, call->arguments[0], call->arguments[1]);
}

static const Value *tuple(const Call *call) {
    return value_of_tuple(call->scope.graph, call->count, call->arguments);
}

static const Value *list(const Call *call) {
    return value_of_list(call->scope.graph, call->count, call->arguments);
}

static const Value *first(const Call *call) {
    return call->arguments[0];
}

static const Value *update(const Call *call) {
    Graph *graph = call->scope.graph;
    const Tensor *old = value_tensor(graph, call->arguments[0]);
    return old ? value_of_tensor(
                     graph, fit_to_output(call->scope, call->arguments[1], old, CASTING_SAME_KIND))
               : NULL;
}

static const Value *ellipsis(const Call *call) {
    return value_new(call->scope.graph, (Value){.kind = VALUE_ELLIPSIS});
}

static const struct {
    const char *name;
    BuiltinLowering *apply;
    int fewest_arguments;
} own_nodes[] = {
    {"ufunc", ufunc, 1}, {"subscript", subscript, 1}, {"astype", astype, 2}, {"tuple", tuple, 0},
    {"list", list, 0},   {"...", ellipsis, 0},        {"first", first, 1},   {"update", update, 2},
};

static Operator find_operator(const Call *call) {
    for (Operator each = OPERATOR_ADD; each < OPERATOR_COUNT; each++) {
        if (call->count == (each < OPERATOR_NOT ? 2 : 1) &&
            strcmp(operator_spelling(each), call->name) == 0) {
            return each;
        }
    }
    return OPERATOR_NONE;
}

static const Value *apply_node(const Call *call) {
    Operator found = find_operator(call);
    if (found) {
        return apply_operator(call->scope, found, call->arguments[0],
                              call->count == 2 ? call->arguments[1] : NULL);
    }
    for (int index = 0; index < COUNT_OF(own_nodes); index++) {
        if (strcmp(own_nodes[index].name, call->name) == 0 &&
            call->count >= own_nodes[index].fewest_arguments) {
            return own_nodes[index].apply(call);
        }
    }
    const Builtin *builtin = find_builtin(call->name);
    if (!builtin) {
        error_set(call->scope.graph->error, ERROR_VALUE,
                  "there is no node '%.100s' of %d arguments", call->name, call->count);
        return NULL;
    }
    return apply_builtin(builtin, *call);
}

bool node_takes_argument(const RecipeNode *node) {
    return strcmp(node->name, "operand") == 0 || strcmp(node->name, "setting") == 0;
}

static const Value *lower_node(Graph *graph, const RecipeNode *node, const Value *const *earlier) {
    int32_t count = node->count + node->keyword_count;
    const Value **arguments = ARENA_NEW(graph->arena, const Value *, count);
    if (!arguments) {
        return NULL;
    }
    for (int32_t index = 0; index < count; index++) {
        arguments[index] = earlier[node->arguments[index]];
    }
    return apply_node(&(Call){{.graph = graph},
                              node->name,
                              node->count,
                              node->keyword_count,
                              arguments,
                              .keywords = node->keywords});
}

const Value *lower_recipe(Graph *graph, const Recipe *recipe, const Argument *arguments) {
    const Value **values = ARENA_NEW(graph->arena, const Value *, recipe->count);
    for (int32_t index = 0; values && index < recipe->count; index++) {
        const RecipeNode *node = &recipe->nodes[index];
        values[index] =
            node_takes_argument(node) ? (arguments++)->value : lower_node(graph, node, values);
        if (!values[index]) {
            return NULL;
        }
    }
    return values ? values[recipe->count - 1] : NULL;
}
