/* The front end for kernels in C syntax. All that it makes lives in the graph's arena. */
#pragma once

#include "lower/values/value.h"
#include "syntax/c_syntax.h"

/* The declarations of the arguments, stage 2's last. */
int32_t c_argument_count(const CSyntax *kernel);
const Node *c_argument(const CSyntax *kernel, int32_t index);

typedef struct {
    const CSyntax *kernel;
    Type result; /* of a reduction */
    const Value *const *arguments;
    const Value *range; /* a VALUE_SLICE, or NULL */
    bool range_is_slice;
    Destination destination; /* of a reduction */
    bool wants_probe;
} KernelCall;

/* Gives a tensor for each argument: 1-D for a pointer, else 0-d. */
bool c_read_arguments(Graph *graph, const KernelCall *call, const Tensor **tensors);

/* Adds a reduction's result to the graph, or one for each array that the operation writes. If
 * `probed` is set, there is one more: probe_associativity's. */
bool lower_c_kernel(Graph *graph, const KernelCall *call, bool *probed);

/* Finds every error in the text, and sets written[k] if it assigns to argument k. It needs only
 * the call's `kernel` and `result`, and adds no results. */
bool survey_c_kernel(Graph *graph, const KernelCall *call, bool *written);
