/* A call that fails on its data, as at an index out of bounds, leaves the caller's arrays as they
 * were. Usually it is enough that all that can fail runs before anything is written. */
#include "schedule/job.h"

static bool can_fail(const Result *result) {
    return result->value->can_fail || (result->mask && result->mask->can_fail);
}

static int32_t first_writing_phase(const Graph *graph) {
    for (int32_t index = 0; index < graph->results.count; index++) {
        if (result_is_given(&graph->results.items[index])) {
            return graph->results.items[index].phase;
        }
    }
    return MOST_PHASES;
}

bool graph_writes_last(const Graph *graph) {
    bool any = graph->guards.count > 0;
    for (int32_t index = 0; index < graph->results.count; index++) {
        any |= can_fail(&graph->results.items[index]);
    }
    return any && first_writing_phase(graph) < MOST_PHASES;
}

/* Every copy is taken before the first phase writes, so they may be put back in any order. */
static bool add_undoing(Graph *graph, int32_t end_phase) {
    int32_t count = graph->results.count;
    for (int32_t index = 0; index < count; index++) {
        Result undo = graph->results.items[index];
        if (result_is_given(&undo) && undo.phase < end_phase) {
            undo.value = graph_stored(graph, graph_array_in_phase(graph, undo.target, 0), false);
            undo.phase = UNDO_PHASE;
            if (!graph_add_result(graph, undo)) {
                return false;
            }
        }
    }
    return true;
}

bool prepare_for_failure(Graph *graph) {
    if (!graph_writes_last(graph)) {
        return true;
    }
    LIST(const Tensor *) roots = {0};
    for (int32_t index = 0; index < graph->results.count; index++) {
        const Result *result = &graph->results.items[index];
        if (!LIST_PUSH(graph->arena, roots, result->value) ||
            (result->mask && !LIST_PUSH(graph->arena, roots, result->mask))) {
            return false;
        }
    }
    int32_t deepest = graph_guard_failures(graph, roots.count, roots.items);
    return deepest >= 0 && add_undoing(graph, deepest / PHASE_DEPTH);
}
