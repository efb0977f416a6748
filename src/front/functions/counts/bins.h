/* The bins of a histogram. As elsewhere, NULL and false stand for an error that is already
 * recorded. */
#pragma once

#include "front/functions/parts.h"

typedef struct {
    ptrdiff_t count;
    const Tensor *edges;
    const Tensor *labels;  /* int64, for each element: its bin, or `count` if it is in none */
    const Tensor *are_bad; /* a 0-d bool, which the results must fail on with `complaint` */
    const Check *complaint;
} HistogramBins;

/* Whether the comparison holds between any element of a table and the next, as a 0-d bool. */
static inline const Tensor *any_neighbours(Graph *graph, const char *comparison,
                                           const Tensor *table) {
    if (!table || table->shape[0] < 2) {
        return table ? graph_truth(graph, false) : NULL;
    }
    const Tensor *earlier = graph_range(graph, table, 0, 0, table->shape[0] - 1);
    const Tensor *later = graph_range(graph, table, 0, 1, table->shape[0]);
    return any_at_all(graph, apply_ufunc(graph, comparison, earlier, later));
}

/* equal_bins.c: fills in all but `count`. `range` may be NULL or None. */
bool find_equal_bins(Scope scope, const Tensor *x, const Value *range, HistogramBins *bins);
