/* Reductions, and the combiners that they fold with. The lists in these structs are the caller's
 * when it builds a reduction, and the graph's when it takes one apart. */
#pragma once

#include "graph/graph.h"

/* A function of two states that gives a third. A state has `count` components, all 0-d. */
typedef struct {
    int32_t count;
    const Region *region; /* its parameters are the earlier state, then the later one */
    const Tensor *const *combined;
    /* Optional: a cheaper form, which may assume that the later state's terms follow in C order. */
    const Tensor *const *advanced;
    const Tensor *const *start; /* the user's neutral; needed unless the grouping is free */
    /* Optional, where there is an operation: the total is combined with it once. That is how a sum
     * starts from +0, as NumPy's do, and so is never -0. */
    const Tensor *identity;
    Grouping grouping;
    bool commutes;
    bool is_dot; /* see TENSOR_DOT */
} Combiner;

/* A combiner with only its region, over states of these types. */
Combiner graph_combiner(Graph *graph, int32_t count, const Type *types);

static inline const Tensor *earlier_state(Graph *graph, const Combiner *combiner, int32_t part) {
    return graph_parameter(graph, combiner->region, part);
}

static inline const Tensor *later_state(Graph *graph, const Combiner *combiner, int32_t part) {
    return graph_parameter(graph, combiner->region, combiner->count + part);
}

/* The one commuting operation that it applies to its two states, or else OP_COUNT. */
Opcode combiner_operation(const Combiner *combiner);

/* reductions.c */

/* Folds the terms over the axes, none of which is empty. Broadcast together, the terms span the
 * space. Gives each component of the result, with the reduced axes kept at extent 1. Only a result
 * in sequence includes the start, and that takes at least two terms. */
bool graph_reduce(Graph *graph, const Tensor *const *terms, uint64_t axes, const Combiner *combiner,
                  const Tensor **components);

/* The fold of a function of two factors, which broadcast together to span the space. */
typedef struct {
    const Tensor *factors[2];
    const Tensor *term; /* in a REGION_TERM; NULL for the factors' product */
    uint64_t axes;
    Combiner combiner; /* of one component; it commutes, and its grouping is free */
} Contracted;

const Tensor *graph_contract(Graph *graph, const Contracted *contracted);

/* These take apart a TENSOR_REDUCTION or a TENSOR_CONTRACTION. The first arguments of the one are
 * its terms, each in the shape of the space, and of the other its factors. */
Combiner combiner_of(const Tensor *fold);
Contracted contracted_of(const Tensor *contraction);

/* The fold or component with other arguments of the same types and shapes. */
const Tensor *graph_refold(Graph *graph, const Tensor *tensor, const Tensor *const *arguments);

/* The total with the combiner's identity, if it has one, combined in. */
const Tensor *with_identity(Graph *graph, const Combiner *combiner, const Tensor *total);

/* product.c */

/* The product of float32, float64 or complex terms, and of `start` unless that is NULL, in the
 * shape that graph_reduce gives. It leaves the range of floats only if a running product does. */
const Tensor *graph_product(Graph *graph, const Tensor *terms, uint64_t axes, const Tensor *start);

/* combiner.c */

/* Applies a user's combiner to two states that may have axes. */
typedef bool CombinerText(void *context, const Tensor *const *a, const Tensor *const *b,
                          const Tensor **combined);

/* functools.reduce(combiner, terms, combiner.start), in the shape that graph_reduce gives. It works
 * out the grouping, and whether the combiner commutes. */
bool graph_fold(Graph *graph, const Tensor *const *terms, uint64_t axes, Combiner combiner,
                CombinerText *combine, void *context, const Tensor **results);
