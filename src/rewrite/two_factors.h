/* Reductions of a function of two factors, each of which is used for many results: distances,
 * min-plus products and their like. The contraction driver runs them. What is made here lives in
 * the graph's arena. */
#pragma once

#include "cpu/contract/folding.h"
#include "graph/graph.h"

typedef struct {
    const Tensor *factors[2];
    PairWork work;
} Pairing;

/* NULL for a TENSOR_REDUCTION that is not of this kind, and after an error. The answer does not
 * depend on the threads or on whether there is machine code, since a result's bits depend on it. */
const Pairing *find_pairing(const Graph *graph, const Tensor *reduction);

/* Whether a TENSOR_REDUCTION is of this kind, and too deep to be better written out. */
bool pairs_beat_unrolling(const Graph *graph, const Tensor *reduction);
