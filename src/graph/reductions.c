/* Adds reductions to the graph, or their terms written out where that is cheaper. */
#include "graph/graph.h"

#include "rewrite/unroll.h"

const Tensor *graph_parameter(Graph *graph, Type type, int32_t component, bool later) {
    return graph_add(graph, (Tensor){.kind = TENSOR_PARAMETER,
                                     .type = type,
                                     .flags = later ? TENSOR_LATER : 0,
                                     .component = component});
}

static const Tensor *add_reduction(Graph *graph, const Reduction *reduction) {
    int32_t count = reduction->count;
    const Tensor **arguments = ARENA_NEW(graph->arena, const Tensor *, ROLE_COUNT *count);
    ptrdiff_t shape[MAX_RANK];
    int rank = arguments && all_present(count, reduction->mapped)
                   ? graph_common_shape(graph, count, reduction->mapped, shape)
                   : -1;
    for (int32_t index = 0; rank >= 0 && index < count; index++) {
        arguments[index] = graph_broadcast(graph, reduction->mapped[index], rank, shape);
        arguments[ROLE_COMBINE * count + index] = reduction->combined[index];
        arguments[ROLE_ADVANCE * count + index] =
            (reduction->advanced ? reduction->advanced : reduction->combined)[index];
        arguments[ROLE_START * count + index] =
            (reduction->grouping ? reduction->start : reduction->combined)[index];
    }
    if (rank < 0 || !all_present(ROLE_COUNT * count, arguments)) {
        return NULL;
    }
    for (int axis = 0; axis < rank; axis++) {
        shape[axis] = has_axis(reduction->axes, axis) ? 1 : shape[axis];
    }
    return graph_add(graph, (Tensor){.kind = TENSOR_REDUCTION,
                                     .rank = (uint16_t)rank,
                                     .flags = (reduction->commutes ? TENSOR_COMMUTES : 0) |
                                              (reduction->is_dot ? TENSOR_DOT : 0) |
                                              (reduction->from_zero ? TENSOR_FROM_ZERO : 0),
                                     .count = ROLE_COUNT * count,
                                     .arguments = arguments,
                                     .shape = shape,
                                     .strides = arguments[0]->strides,
                                     .axes = reduction->axes,
                                     .component = (int32_t)reduction->grouping});
}

bool graph_reduce(Graph *graph, const Reduction *reduction, const Tensor **components) {
    const Tensor *whole = add_reduction(graph, reduction);
    if (whole && reduction->grouping == GROUPING_FREE && repays_unrolling(graph, whole)) {
        return unroll_reduction(graph, whole, components);
    }
    for (int32_t index = 0; whole && index < reduction->count; index++) {
        const Tensor *mapped = whole->arguments[index];
        if (mapped->shape != whole->shape) {
            components[index] = graph_add(graph, (Tensor){.kind = TENSOR_COMPONENT,
                                                          .type = mapped->type,
                                                          .rank = whole->rank,
                                                          .count = 1,
                                                          .arguments = &whole,
                                                          .shape = whole->shape,
                                                          .strides = whole->strides,
                                                          .component = index});
        } else if (reduction->from_zero) {
            components[index] =
                graph_binary(graph, OP_ADD, mapped, graph_real(graph, mapped->type, 0));
        } else {
            components[index] = mapped; /* one term is its own total */
        }
    }
    return whole && all_present(reduction->count, components);
}
