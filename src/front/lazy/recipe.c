#include "front/lazy/recipe.h"

#include "base/numbers.h"
#include "front/statements/statements.h"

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
    return fit_update(call->scope.graph, call->arguments[0], call->arguments[1]);
}

static const Value *selection(const Call *call) {
    return subscript_or_select(call->scope, call->arguments[0], call->count - 1,
                               call->arguments + 1, "the array");
}

static const Value *after(const Call *call) {
    Graph *graph = call->scope.graph;
    const Tensor *array = value_tensor(graph, call->arguments[0]);
    int64_t statement = 0;
    if (!array || !value_integer(graph, call->arguments[1], "a statement", &statement)) {
        return NULL;
    }
    return array->kind == TENSOR_ARRAY && statement >= 0 && statement < MOST_PHASES
               ? value_new(graph, (Value){VALUE_TENSOR,
                                          graph_array_in_phase(graph, array, (int32_t)statement),
                                          .is_array = call->arguments[0]->is_array})
               : FAILURE(graph, ERROR_VALUE, "expected an operand and a statement's number");
}

static Assignee assignee(const Call *call) {
    return (Assignee){value_tensor(call->scope.graph, call->arguments[0]), call->count - 2,
                      call->arguments + 2, "the array"};
}

static const Value *assign(const Call *call) {
    Assignee target = assignee(call);
    return target.array && assign_in_place(call->scope.graph, target, call->arguments[1],
                                           target.array->component)
               ? call->arguments[0]
               : NULL;
}

static const Value *assigned(const Call *call) {
    Graph *graph = call->scope.graph;
    Assignee target = assignee(call);
    return target.array ? value_of_tensor(graph, assign_to_copy(graph, target, call->arguments[1]))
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
    {"ufunc", ufunc, 1}, {"subscript", subscript, 1}, {"astype", astype, 2},
    {"tuple", tuple, 0}, {"list", list, 0},           {"...", ellipsis, 0},
    {"first", first, 1}, {"update", update, 2},       {"selection", selection, 2},
    {"after", after, 2}, {"assign", assign, 2},       {"assigned", assigned, 2},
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
    bool has_selection = false;
    for (int32_t index = 0; index < count; index++) {
        arguments[index] = earlier[node->arguments[index]];
        has_selection |= arguments[index]->kind == VALUE_SELECTED;
    }
    Call call = {{.graph = graph},    node->name, node->count,
                 node->keyword_count, arguments,  .keywords = node->keywords};
    const Value *model = NULL;
    bool spreads =
        has_selection && (strcmp(node->name, "ufunc") == 0 ||
                          (find_operator(&call) && find_operator(&call) != OPERATOR_MATMUL));
    return !spreads || spread_selections(&call.scope, count, arguments, &model)
               ? select_like(graph, apply_node(&call), model)
               : NULL;
}

const Value *lower_recipe(Graph *graph, const Recipe *recipe, const Argument *arguments,
                          bool takes_empty) {
    const Value **values = ARENA_NEW(graph->arena, const Value *, recipe->count);
    for (int32_t index = 0; values && index < recipe->count; index++) {
        const RecipeNode *node = &recipe->nodes[index];
        values[index] =
            node_takes_argument(node) ? (arguments++)->value : lower_node(graph, node, values);
        if (!values[index]) {
            return NULL;
        }
        if (!takes_empty && values[index]->tensor && !tensor_size(values[index]->tensor)) {
            return FAILURE(graph, ERROR_VALUE, "an array is empty");
        }
    }
    return values ? values[recipe->count - 1] : NULL;
}
