/* The front ends for formulas: `evaluate` and `reduce`. Each adds its results to the graph. */
#pragma once

#include "lower/formula/walker.h"

typedef struct {
    const Formula *formula;
    const Argument *arguments;
    const Value *dtype; /* or NULL */
    bool as_numexpr;    /* max(x, 0) takes an axis, and beside bytes 'a' is b'a' */
    Destination destination;
} Evaluation;

bool lower_evaluation(Graph *graph, const Evaluation *evaluation);

typedef struct {
    const Formula *neutral, *combiner, *map;
    const Formula *post; /* or NULL */
    const Argument *arguments;
    const Value *axis, *keepdims, *dtype; /* each may be NULL */
    const Value *range;                   /* a VALUE_SLICE, or NULL */
    bool range_is_slice;                  /* so it is clipped to the elements that there are */
    bool wants_probe;
    Destination destination;
} CustomReduction;

/* If `probed` is set, there is one more result after the others: a bool that is true if regrouping
 * the first few elements plainly changes the combiner's answer. */
bool lower_custom_reduction(Graph *graph, const CustomReduction *reduction, bool *probed);

/* associativity.c */

/* A combiner applied to two states, each a list of `count` tensors. */
typedef bool Combiner(void *context, const Tensor *const *a, const Tensor *const *b,
                      const Tensor **combined);

typedef struct {
    int32_t count;
    const Tensor *const *neutral, *const *mapped;
    uint64_t axes;
    Combiner *combine;
    void *context;
} Probe;

/* That bool; NULL, without an error, if there are too few elements to tell. */
const Tensor *probe_associativity(Graph *graph, const Probe *probe);
