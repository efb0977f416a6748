/* What the rules for our own ufuncs share. A rule gives NULL after an error, or without one to
 * leave the ufunc to NumPy's loop. */
#pragma once

#include "front/numpy/value.h"

typedef struct {
    Scope scope;
    Graph *graph;
    const Tensor *a, *b;
    Type type;
    Opcode opcode; /* from the rule's row */
} NativeSite;

#define UNARY(opcode, a) graph_unary(site->graph, opcode, a)
#define BINARY(opcode, a, b) graph_binary(site->graph, opcode, a, b)
#define CONSTANT(value) graph_real(site->graph, site->type, value)

static inline const Tensor *renamed(const NativeSite *site) {
    return site->b ? BINARY(site->opcode, site->a, site->b) : UNARY(site->opcode, site->a);
}

typedef const Tensor *NativeRule(const NativeSite *site);

/* native_division.c */
NativeRule native_whole_division;

/* native_complex.c */
NativeRule native_by_parts, native_conjugate, native_complex_product, native_complex_quotient,
    native_complex_size, native_complex_order, native_complex_extreme;

/* native_times.c */
NativeRule native_time_comparison, native_time_extreme;
