#include "graph/rebuild.h"

#include "graph/combiner.h"

enum { ROOTS_PER_RESULT = 7 };

static int32_t root_count(const Graph *graph) {
    return graph->guards.count + ROOTS_PER_RESULT * graph->results.count;
}

/* Where the graph keeps one of its roots, which may be NULL. */
static const Tensor **root_at(Graph *graph, int32_t index) {
    if (index < graph->guards.count) {
        return &graph->guards.items[index];
    }
    index -= graph->guards.count;
    Result *result = &graph->results.items[index / ROOTS_PER_RESULT];
    const Tensor **roots[ROOTS_PER_RESULT] = {
        &result->value,        &result->mask,        &result->offsets, &result->scaled.sum,
        &result->scaled.alpha, &result->scaled.beta, &result->combined};
    return roots[index % ROOTS_PER_RESULT];
}

bool *graph_live_tensors(Graph *graph) {
    bool *is_live = ARENA_NEW(graph->arena, bool, graph->tensors.count);
    for (int32_t index = 0; is_live && index < root_count(graph); index++) {
        const Tensor *root = *root_at(graph, index);
        if (root) {
            is_live[root->id] = true;
        }
    }
    for (int32_t id = graph->tensors.count - 1; is_live && id >= 0; id--) {
        const Tensor *tensor = graph->tensors.items[id];
        for (int32_t index = 0; is_live[id] && index < tensor->count; index++) {
            is_live[tensor->arguments[index]->id] = true;
        }
    }
    return is_live;
}

const Tensor *graph_remake(Graph *graph, const Tensor *tensor, const Tensor *const *arguments) {
    switch (tensor->kind) {
    case TENSOR_OPERATION:
        return tensor->opcode == OP_FIRST || tensor->opcode == OP_SECOND
                   ? graph_unary(graph, tensor->opcode, arguments[0])
                   : graph_with_arguments(graph, tensor, arguments);
    case TENSOR_VIEW:
        return graph_view(graph, arguments[0], tensor->rank, tensor->shape, tensor->map);
    case TENSOR_PIECES:
        return graph_concatenate(graph, tensor->count, arguments, tensor->component);
    case TENSOR_COPY:
        return graph_copy(graph, arguments[0], tensor->strides);
    case TENSOR_RESHAPED:
        return graph_reshape(graph, arguments[0], tensor->rank, tensor->shape);
    case TENSOR_STORED:
        return graph_stored(graph, arguments[0], !tensor->strides);
    case TENSOR_SELECTION:
        return graph_selection(graph, arguments[0], arguments[1], tensor->shape[0]);
    default:
        return graph_refold(graph, tensor, arguments);
    }
}

static const Tensor *with_replacements(Graph *graph, const Tensor *tensor,
                                       const Tensor *const *replacements) {
    bool changes = false;
    for (int32_t index = 0; index < tensor->count; index++) {
        changes |= replacements[tensor->arguments[index]->id] != tensor->arguments[index];
    }
    if (!changes) {
        return tensor;
    }
    const Tensor **arguments = ARENA_NEW(graph->arena, const Tensor *, tensor->count);
    for (int32_t index = 0; arguments && index < tensor->count; index++) {
        arguments[index] = replacements[tensor->arguments[index]->id];
    }
    return arguments ? graph_remake(graph, tensor, arguments) : NULL;
}

bool graph_rebuild(Graph *graph, Rule *rule, void *context) {
    int32_t count = graph->tensors.count;
    const bool *is_live = graph_live_tensors(graph);
    const Tensor **replacements = ARENA_NEW(graph->arena, const Tensor *, count);
    if (!is_live || !replacements) {
        return false;
    }
    for (int32_t id = 0; id < count; id++) {
        if (is_live[id]) {
            const Tensor *tensor = with_replacements(graph, graph->tensors.items[id], replacements);
            replacements[id] = tensor ? rule(graph, tensor, context) : NULL;
            if (!replacements[id]) {
                return false;
            }
        }
    }
    for (int32_t index = 0; index < root_count(graph); index++) {
        const Tensor **root = root_at(graph, index);
        *root = *root ? replacements[(*root)->id] : NULL;
    }
    return true;
}
