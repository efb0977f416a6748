/* Folds with a user's combiner, which is tested unless its form shows that it is associative. */
#include "graph/graph.h"

static bool are_both_states(const Tensor *const *both, int32_t part) {
    return both[0] != both[1] && both[0]->kind == TENSOR_PARAMETER &&
           both[1]->kind == TENSOR_PARAMETER && both[0]->component == part &&
           both[1]->component == part;
}

static bool is_associative(const Tensor *combined, int32_t part) {
    switch (combined->kind == TENSOR_OPERATION ? combined->opcode : OP_COUNT) {
    case OP_ADD:
    case OP_MULTIPLY:
    case OP_MINIMUM:
    case OP_MAXIMUM:
    case OP_FMIN:
    case OP_FMAX:
    case OP_AND:
    case OP_OR:
    case OP_XOR:
        return are_both_states(combined->arguments, part);
    case OP_CALL:
        return combined->count == 2 && are_both_states(combined->arguments, part) &&
               ((const Callee *)combined->attachment)->adds;
    case OP_SELECT: /* a < b ? a : b, which for floats a NaN would spoil */
        return type_is_integer(combined->type) && are_both_states(combined->arguments + 1, part) &&
               (combined->arguments[0]->opcode == OP_LESS ||
                combined->arguments[0]->opcode == OP_LESS_EQUAL) &&
               are_both_states(combined->arguments[0]->arguments, part);
    default:
        return false;
    }
}

static Grouping choose_grouping(const Graph *graph, const Reduction *reduction) {
    bool is_free = true;
    for (int32_t part = 0; part < reduction->count; part++) {
        is_free &= is_associative(reduction->combined[part], part);
    }
    return is_free || term_count(reduction->mapped[0], reduction->axes) == 1 ? GROUPING_FREE
           : graph->folds_in_sequence || graph->watches_combiner             ? GROUPING_IN_SEQUENCE
                                                                             : GROUPING_TESTED;
}

bool graph_fold(Graph *graph, Reduction reduction, Combiner *combine, void *context,
                const Tensor **results) {
    const Tensor **totals = ARENA_NEW(graph->arena, const Tensor *, reduction.count);
    reduction.grouping = choose_grouping(graph, &reduction);
    if (reduction.grouping == GROUPING_IN_SEQUENCE) {
        return graph_reduce(graph, &reduction, results);
    }
    if (!totals || !graph_reduce(graph, &reduction, totals) ||
        !combine(context, reduction.start, totals, results)) {
        return false;
    }
    /* A combiner such as a + 1 ignores the total, whose pass must still run to test it. */
    for (int32_t part = 0; reduction.grouping == GROUPING_TESTED && part < reduction.count;
         part++) {
        results[part] = graph_select(graph, graph_truth(graph, true), results[part], totals[part]);
    }
    return graph->error->kind == ERROR_NONE;
}
