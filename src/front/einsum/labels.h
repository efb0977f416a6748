/* einsum's subscripts, read against the operands' shapes. What they fill in lives in the graph's
 * arena. */
#pragma once

#include "graph/graph.h"

/* Labels are numbered from 0: the result's in its order, then those that are summed. Each axis that
 * an ellipsis stands for is a label too. */
typedef struct {
    int count, result_rank;
    ptrdiff_t extents[MAX_RANK];
    int **places; /* for each operand, each axis's label */
} Labels;

bool einsum_read_labels(Graph *graph, const char *subscripts, int32_t count,
                        const Tensor *const *operands, Labels *labels);
