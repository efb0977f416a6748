/* Tries a user's combiner on a few of its values, grouped both ways. All that it makes lives in the
 * graph's arena. */
#pragma once

#include "lower/graph/graph.h"

enum { MOST_PROBE_COMBINES = 40 }; /* how often one probe applies the combiner */

/* A combiner applied to two states, each a list of `count` tensors. */
typedef bool Combiner(void *context, const Tensor *const *a, const Tensor *const *b,
                      const Tensor **combined);

typedef struct {
    int32_t count;
    const Tensor *const *neutral, *const *mapped;
    const Tensor *const *combined; /* of the parameters */
    uint64_t axes;
    Combiner *combine;
    void *context;
} Probe;

/* A bool that is true if regrouping plainly changes the answer. NULL, without an error, if there is
 * no need or no way to try. */
const Tensor *probe_associativity(Graph *graph, const Probe *probe);
