/* The reduce driver. Stage 1 cuts the reduced axes into leaves and folds each to a partial result;
 * stage 2 combines the partial results in a binary tree. Leaves, lanes and tree follow from the
 * program, shapes and strides alone, and workers take aligned subtrees, so the bits do not depend
 * on threads or on the tuned tile. */
#pragma once

#include "cpu/sweep/driver.h"

/* The nest's outputs are the components of the state, with stride 0 on the reduced axes. All
 * programs store component k to output k's slot. The combiners load the earlier state's from
 * `earlier_slot + k` and the later one's from `later_slot + k`, and any input they read is the
 * same everywhere. */
typedef struct {
    Work work;
    Program map, combine;
    /* Optional: a cheaper combiner for when all of the later state's elements come later in C
     * order. */
    Program advance;
    Program start; /* the user's neutral; only where the grouping is not free */
    int32_t earlier_slot, later_slot;
    bool commutes;
    Grouping grouping;
    bool is_dot; /* as in Job */
} ReduceWork;
