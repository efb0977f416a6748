#include "rewrite/unroll.h"

#include "base/numbers.h"
#include "rewrite/products.h"
#include "rewrite/two_factors.h"

enum { MOST_TERMS = 64, LEAST_REUSE = 4, LEAST_RESULTS = 1024, MOST_COMBINER_COST = 32 };

/* Rows of coordinates or colours, which the packers split in one go. A costly term is better
 * computed along the rows, where another pass can share it. */
enum { MOST_CHANNELS = 4, MOST_CHANNEL_COST = 19 };

static bool reuses_data(const Tensor *reduction) {
    ptrdiff_t reach = 0;
    for (int32_t part = 0; part < component_count(reduction); part++) {
        reach = greater(reach, reduction->arguments[part]->reach);
    }
    return tensor_size(reduction->arguments[0]) / LEAST_REUSE >= reach;
}

bool repays_unrolling(const Graph *graph, const Tensor *reduction) {
    const Tensor *space = reduction->arguments[0];
    ptrdiff_t terms = term_count(space, reduction->axes);
    int32_t count = component_count(reduction);
    ptrdiff_t cost = 0;
    for (int32_t part = 0; part < count; part++) {
        cost += reduction->arguments[part]->cost;
        if (reduction->arguments[ROLE_ADVANCE * count + part]->cost > MOST_COMBINER_COST) {
            return false;
        }
    }
    return terms <= MOST_TERMS && terms * cost <= MOST_COPIES &&
           tensor_size(reduction) >= LEAST_RESULTS &&
           ((terms <= MOST_CHANNELS && cost <= MOST_CHANNEL_COST) || reuses_data(reduction)) &&
           !is_contraction(graph, reduction) && !pairs_beat_unrolling(graph, reduction);
}

/* The elements at one position, counted in C order, of these axes; they stay at extent 1. */
static const Tensor *term_at(Graph *graph, const Tensor *tensor, uint64_t axes, ptrdiff_t number) {
    int rank = tensor->rank;
    ptrdiff_t *map = graph_new_map(graph, tensor, rank);
    ptrdiff_t shape[MAX_RANK];
    for (int axis = rank - 1; map && axis >= 0; axis--) {
        bool is_fixed = has_axis(axes, axis);
        shape[axis] = is_fixed ? 1 : tensor->shape[axis];
        map[axis * (rank + 1) + (is_fixed ? rank : axis)] =
            is_fixed ? number % tensor->shape[axis] : 1;
        number /= is_fixed ? tensor->shape[axis] : 1;
    }
    return graph_view(graph, tensor, rank, shape, map);
}

/* The combiner's tensor with states in place of its parameters. Each of its operations costs
 * something, so MOST_COMBINER_COST bounds the depth and the work. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static const Tensor *substitute(Graph *graph, const Tensor *tensor, const Tensor *const *earlier,
                                const Tensor *const *later) {
    if (tensor->kind == TENSOR_PARAMETER) {
        return (tensor->flags & TENSOR_LATER ? later : earlier)[tensor->component];
    }
    if (!tensor->has_parameter) {
        return tensor;
    }
    const Tensor *arguments[MAX_ARGUMENTS];
    for (int32_t index = 0; index < tensor->count; index++) {
        arguments[index] = substitute(graph, tensor->arguments[index], earlier, later);
    }
    return graph_with_arguments(graph, tensor, arguments);
}

/* Replaces the earlier state with the two combined. */
static void combine(Graph *graph, const Tensor *reduction, const Tensor **earlier,
                    const Tensor **later, const Tensor **spare) {
    int32_t count = component_count(reduction);
    for (int32_t part = 0; part < count; part++) {
        spare[part] =
            substitute(graph, reduction->arguments[ROLE_ADVANCE * count + part], earlier, later);
    }
    for (int32_t part = 0; part < count; part++) {
        earlier[part] = spare[part];
    }
}

/* So that it is stored rather than computed again for each element of its row. */
static const Tensor *priced(Graph *graph, const Tensor *total) {
    if (!total || total->kind != TENSOR_OPERATION) {
        return total;
    }
    Tensor marked = *total;
    marked.flags |= TENSOR_GATHERS;
    return graph_add(graph, marked);
}

/* Terms are taken in a few chains, which are as accurate as a fold's and need fewer registers than
 * a tree does. */
bool unroll_reduction(Graph *graph, const Tensor *reduction, const Tensor **components) {
    enum { LEVELS = 3 }; /* the total, the chain and the term */
    ptrdiff_t count = component_count(reduction);
    ptrdiff_t terms = term_count(reduction->arguments[0], reduction->axes);
    const Tensor **stack = ARENA_NEW(graph->arena, const Tensor *, LEVELS *count);
    const Tensor **top = stack;
    for (ptrdiff_t term = 0; stack && term < terms; term++, top += count) {
        for (int32_t part = 0; part < count; part++) {
            top[part] = term_at(graph, reduction->arguments[part], reduction->axes, term);
        }
        bool ends_chain = (term + 1) % FOLD_DEPTH == 0 || term + 1 == terms;
        for (const Tensor **rest = stack + (ends_chain || term < FOLD_DEPTH ? 0 : count);
             top > rest; top -= count) {
            combine(graph, reduction, top - count, top, components);
        }
    }
    bool gathers = !reuses_data(reduction);
    for (int32_t part = 0; stack && part < count; part++) {
        components[part] = stack[part] && reduction->flags & TENSOR_FROM_ZERO
                               ? graph_binary(graph, OP_ADD, stack[part],
                                              graph_integer(graph, stack[part]->type, 0))
                               : stack[part];
        components[part] = gathers ? priced(graph, components[part]) : components[part];
    }
    return graph->error->kind == ERROR_NONE;
}
