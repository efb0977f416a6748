/* Recognises the sums of products that the contraction driver runs. Nothing here allocates. */
#pragma once

#include "graph/graph.h"

/* A reduction over two factors, seen as a product of matrices. Axes that both factors keep, and
 * reduced ones that only one has, count for nothing. */
typedef struct {
    ptrdiff_t rows, columns, depth;
} Sides;

/* The two factors broadcast to `space`, of which `axes` are reduced. */
Sides measure_sides(const Tensor *const *factors, const Tensor *space, uint64_t axes);

/* Whether summing a product over these axes uses each factor's elements often enough to repay
 * packing. */
bool repays_packing(const Graph *graph, const Tensor *product, uint64_t axes);

/* Whether a TENSOR_REDUCTION runs as a contraction: a dot, or a plain sum of products whose error
 * bound the pairwise micro-kernel can keep. Its first argument is then the product. */
bool is_contraction(const Graph *graph, const Tensor *reduction);
