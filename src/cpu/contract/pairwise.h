/* A micro-kernel with the error bound of pairwise summation, made from an ordinary one, so that a
 * plain sum of products can run as a contraction. The caller owns the result, which refers to the
 * ordinary kernel. */
#pragma once

#include "kernels/product.h"

/* Boxes are added one after another, so the bound holds only up to a few of them. */
enum { PAIRWISE_BOX_DEPTH = 1024, MAX_PAIRWISE_DEPTH = 2 * PAIRWISE_BOX_DEPTH };

typedef struct {
    Microkernel kernel;
    const Microkernel *ordinary;
    ptrdiff_t size;                                                         /* of an element */
    ptrdiff_t row_offsets[MAX_TILE_ROWS], column_offsets[MAX_TILE_COLUMNS]; /* of a dense tile */
} PairwiseMicrokernel;

void pairwise_microkernel(const Microkernel *ordinary, ptrdiff_t size,
                          PairwiseMicrokernel *pairwise);
