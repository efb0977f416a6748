/* The front ends for formulas: `evaluate`, `reduce` and `scan`. Each adds its results to the graph.
 */
#pragma once

#include "front/formula/walker.h"

typedef struct {
    const Formula *formula;
    const Argument *arguments;
    const Value *dtype; /* or NULL */
    Destination destination;
} Evaluation;

bool lower_evaluation(Graph *graph, const Evaluation *evaluation);

typedef struct {
    const Formula *neutral, *combiner, *map;
    const Formula *post; /* or NULL */
    const Argument *arguments;
    FoldingOptions folding;
    const Value *keepdims, *dtype; /* each may be NULL */
    bool is_scan;
    const Value *reverse, *exclusive; /* of a scan; likewise */
    const Value *range;               /* a VALUE_SLICE, or NULL */
    bool range_is_slice;              /* so it is clipped to the elements that there are */
    bool leaves_out; /* the map gives one more value, a bool: whether the element counts */
    Destination destination;
} CustomReduction;

bool lower_custom_reduction(Graph *graph, const CustomReduction *reduction);

/* Whether the combiner is (a + b) % m, and so many of that term can be summed first. */
bool is_modular_sum(Graph *graph, const Combiner *combiner, const Tensor *term, ptrdiff_t count);
