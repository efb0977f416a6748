/* Sums of products that the contraction driver runs. What is made here lives in the graph's
 * arena. */
#pragma once

#include "lower/graph/graph.h"

/* The sum over `axes` of left * right, with those axes kept at extent 1 and with a dot product's
 * error bound. The factors have one numeric type, and no summed extent is 0. */
const Tensor *graph_dot(Graph *graph, const Tensor *left, const Tensor *right, uint64_t axes);

/* Whether a TENSOR_REDUCTION runs as a contraction: a dot, or a plain sum of products whose error
 * bound the pairwise micro-kernel can keep. Its first argument is then the product. */
bool is_contraction(const Graph *graph, const Tensor *reduction);
