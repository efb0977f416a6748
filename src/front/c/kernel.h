/* The front end for kernels in C syntax. All that it makes lives in the graph's arena. */
#pragma once

#include "front/numpy/value.h"
#include "syntax/c/kernel.h"

/* The declarations of the arguments, stage 2's last. */
int32_t c_argument_count(const CSyntax *kernel);
const Node *c_argument(const CSyntax *kernel, int32_t index);

/* A scan's arguments are its input and its output. */
typedef enum { C_NO_SCAN, C_INCLUSIVE_SCAN, C_EXCLUSIVE_SCAN } CScan;

typedef struct {
    const CSyntax *kernel;
    Type result; /* of a reduction or a scan */
    const Value *const *arguments;
    /* NULL, or a tuple with three integers for each argument that lies within the bytes of a
     * written one: its index, the written one's, and its address less the written one's. */
    const Value *sharing;
    const Value *range;      /* a VALUE_SLICE, or NULL */
    bool range_is_slice;     /* it was given as slice=, so it is clipped to the first pointer */
    Destination destination; /* of a reduction */
    CScan scan;
} CKernelCall;

/* Gives a tensor for each argument: 1-D for a pointer, else 0-d. */
bool c_read_arguments(Graph *graph, const CKernelCall *call, const Tensor **tensors);

/* Gives the positions of `i`, and the value of `n`. `length` is the first pointer's. It and `n` are
 * -1 where there is none. */
bool c_read_span(Graph *graph, const CKernelCall *call, ptrdiff_t length, Span *span, ptrdiff_t *n);

/* Whether CUDA's and OpenCL's compilers have a macro of this name that we also provide. */
bool c_library_defines(const char *name);

/* Adds a reduction's result to the graph, or what an operation or a scan writes. */
bool lower_c_kernel(Graph *graph, const CKernelCall *call);

typedef struct {
    bool *written;          /* by argument */
    bool reads_after_write; /* so calls need `sharing` */
    bool needs_order;       /* it is an operation for front/c/ordered, and nothing else is known */
} CSurvey;

/* Finds every error in the text. It needs only the call's `kernel`, `result` and `scan`, and adds
 * no results. */
bool survey_c_kernel(Graph *graph, const CKernelCall *call, CSurvey *survey);
