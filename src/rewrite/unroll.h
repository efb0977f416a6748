/* A reduction of few terms over data that is read again and again, as in a small convolution, is
 * cheaper written out: it becomes elementwise, and fuses with whatever uses it. */
#pragma once

#include "graph/graph.h"

/* Given a TENSOR_REDUCTION. */
bool repays_unrolling(const Graph *graph, const Tensor *reduction);

/* Its components, as a tree of its combiner over views of its terms, in order. */
bool unroll_reduction(Graph *graph, const Tensor *reduction, const Tensor **components);
