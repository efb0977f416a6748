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

static const Value *conditional(const Call *call) {
    return apply_where(call->scope.graph, call->arguments[0], call->arguments[1],
                       call->arguments[2]);
}

static const Value *membership(const Call *call) {
    return apply_membership(call->scope, call->arguments[0], call->arguments[1]);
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

static const Value *combine(const Call *call) {
    Graph *graph = call->scope.graph;
    const Value *value = call->arguments[1], *function = call->arguments[call->count - 1];
    if (function->kind != VALUE_FUNCTION) {
        return FAILURE(graph, ERROR_TYPE, "expected a ufunc");
    }
    Assignee target = assignee(call);
    target.count--;
    return target.array && combine_at(graph, target, function->function,
                                      value_is_none(value) ? NULL : value, target.array->component)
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

/* What a node does with an argument that a mask selects. */
typedef enum {
    SELECTION_COMPACTED,
    SELECTION_SPREAD,  /* the node is elementwise, so it may work before the mask selects */
    SELECTION_REDUCED, /* its first argument is not compacted */
    SELECTION_KEPT,
} SelectionUse;

typedef struct {
    const char *name;
    BuiltinLowering *apply;
    int fewest_arguments;
    SelectionUse use;
} OwnNode;

// clang-format off
static const OwnNode own_nodes[] = {
    {"ufunc",     ufunc,       1, SELECTION_SPREAD},
    {"subscript", subscript,   1, SELECTION_COMPACTED},
    {"astype",    astype,      2, SELECTION_SPREAD},
    {"if",        conditional, 3, SELECTION_COMPACTED},
    {"in",        membership,  2, SELECTION_COMPACTED},
    {"tuple",     tuple,       0, SELECTION_KEPT},
    {"list",      list,        0, SELECTION_COMPACTED},
    {"...",       ellipsis,    0, SELECTION_KEPT},
    {"first",     first,       1, SELECTION_KEPT},
    {"item",      subscript,   2, SELECTION_KEPT},
    {"update",    update,      2, SELECTION_KEPT},
    {"selection", selection,   2, SELECTION_COMPACTED},
    {"after",     after,       2, SELECTION_KEPT},
    {"assign",    assign,      2, SELECTION_KEPT},
    {"at",        combine,     3, SELECTION_COMPACTED},
    {"assigned",  assigned,    2, SELECTION_KEPT},
};
// clang-format on

static Operator find_operator(const Call *call) {
    for (Operator each = OPERATOR_ADD; each < OPERATOR_COUNT; each++) {
        if (call->count == (each < OPERATOR_NOT ? 2 : 1) &&
            strcmp(operator_spelling(each), call->name) == 0) {
            return each;
        }
    }
    return OPERATOR_NONE;
}

static const OwnNode *find_own_node(const Call *call) {
    for (const OwnNode *own = own_nodes; own < own_nodes + COUNT_OF(own_nodes); own++) {
        if (strcmp(own->name, call->name) == 0 && call->count >= own->fewest_arguments) {
            return own;
        }
    }
    return NULL;
}

static const Value *apply_node(const Call *call) {
    Operator found = find_operator(call);
    if (found) {
        return apply_operator(call->scope, found, call->arguments[0],
                              call->count == 2 ? call->arguments[1] : NULL);
    }
    const OwnNode *own = find_own_node(call);
    if (own) {
        return own->apply(call);
    }
    const Builtin *builtin = find_builtin(call->name);
    const Function *function = builtin ? NULL : find_ufunc(call->scope.graph->host, call->name);
    if (function && !call->keyword_count) {
        return apply_function(call->scope, function, call->count, call->arguments);
    }
    if (!builtin) {
        error_set(call->scope.graph->error, ERROR_VALUE,
                  "there is no node '%.100s' of %d arguments", call->name, call->count);
        return NULL;
    }
    return apply_builtin(builtin, *call);
}

static SelectionUse selection_use(const Call *call) {
    Operator found = find_operator(call);
    if (found) {
        return found == OPERATOR_MATMUL ? SELECTION_COMPACTED : SELECTION_SPREAD;
    }
    const OwnNode *own = find_own_node(call);
    const Builtin *builtin = own ? NULL : find_builtin(call->name);
    return own                                          ? own->use
           : builtin && builtin_is_elementwise(builtin) ? SELECTION_SPREAD
           : builtin && builtin->flags & REDUCES        ? SELECTION_REDUCED
                                                        : SELECTION_COMPACTED;
}

static const Value *apply_spread(const void *context, Scope scope, const Value *const *arguments) {
    Call call = *(const Call *)context;
    call.scope = scope;
    call.arguments = arguments;
    return apply_node(&call);
}

/* NumPy warns of a mean or a variance of too few elements, so a fused region fails there, and
 * leaves that to the user's statement. */
static const Value *with_count_checked(Call call, const Value *result) {
    static const Check is_short = {ERROR_VALUE, "a mask selects too few elements"};
    Graph *graph = call.scope.graph;
    call.builtin = find_builtin(call.name);
    if (!result || (call.builtin->lower != lower_mean && call.builtin->lower != lower_variance)) {
        return result;
    }
    const Tensor *mask = call.arguments[0]->selection;
    const Value *ddof = call_argument(&call, "ddof");
    ddof = ddof ? ddof : call_argument(&call, "correction");
    /* The reduction counts in int64 too, and a state of another width would slow its loop. */
    uint64_t axes = all_axes(mask->rank);
    const Tensor *count = graph_sum(graph, graph_cast(graph, mask, type_of(KIND_INT64)), axes);
    const Value *too_few =
        count ? apply_operator(call.scope, OPERATOR_LESS_EQUAL,
                               value_of_tensor(graph, graph_squeeze(graph, count, axes)),
                               ddof ? ddof : value_of_integer(graph, 0))
              : NULL;
    const Tensor *fails = value_tensor(graph, too_few);
    return value_of_tensor(graph, graph_check(graph, result->tensor, fails, NULL, &is_short));
}

/* A region's planner has already judged what its selections cost. Where nothing can be measured, as
 * when a node is described, there is no other way than to work before selecting. */
static const Value *apply_to_selections(const Call *call, const Value **arguments, bool is_region) {
    Graph *graph = call->scope.graph;
    int count = call->count + call->keyword_count;
    SelectionUse use = selection_use(call);
    if (use == SELECTION_SPREAD) {
        bool at_any_cost = is_region || !graph->measurements.answers;
        const Value *value =
            apply_before_selecting(call->scope, count, arguments, at_any_cost, apply_spread, call);
        if (value || graph->error->kind != ERROR_NONE) {
            return value;
        }
    }
    bool reduces = use == SELECTION_REDUCED && arguments[0]->kind == VALUE_SELECTED;
    if (use != SELECTION_KEPT && !compact_arguments(graph, count, arguments, reduces)) {
        return NULL;
    }
    return reduces && is_region ? with_count_checked(*call, apply_node(call)) : apply_node(call);
}

bool node_takes_argument(const RecipeNode *node) {
    return strcmp(node->name, "operand") == 0 || strcmp(node->name, "setting") == 0;
}

static const Value *lower_node(Graph *graph, const RecipeNode *node, const Value *const *earlier,
                               bool is_region) {
    int32_t count = node->count + node->keyword_count;
    const Value **arguments = ARENA_NEW(graph->arena, const Value *, count);
    if (!arguments) {
        return NULL;
    }
    bool may_be_selected = false;
    for (int32_t index = 0; index < count; index++) {
        arguments[index] = earlier[node->arguments[index]];
        may_be_selected |=
            arguments[index]->kind == VALUE_SELECTED || arguments[index]->kind == VALUE_TUPLE;
    }
    Call call = {{.graph = graph},    node->name, node->count,
                 node->keyword_count, arguments,  .keywords = node->keywords};
    return may_be_selected ? apply_to_selections(&call, arguments, is_region) : apply_node(&call);
}

const Value *lower_recipe(Graph *graph, const Recipe *recipe, const Argument *arguments,
                          bool is_region) {
    bool takes_empty = !is_region || graph->is_chunked;
    const Value **values = ARENA_NEW(graph->arena, const Value *, recipe->count);
    for (int32_t index = 0; values && index < recipe->count; index++) {
        const RecipeNode *node = &recipe->nodes[index];
        values[index] = node_takes_argument(node) ? (arguments++)->value
                                                  : lower_node(graph, node, values, is_region);
        if (!values[index]) {
            return NULL;
        }
        if (!takes_empty && values[index]->tensor && !tensor_size(values[index]->tensor)) {
            return FAILURE(graph, ERROR_VALUE, "an array is empty");
        }
    }
    return values ? values[recipe->count - 1] : NULL;
}
