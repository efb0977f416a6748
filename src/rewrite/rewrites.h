/* The rewrites that rewrite.c lists, and the questions that they share. */
#pragma once

#include "graph/combiner.h"
#include "graph/rebuild.h"
#include "rewrite/rewrite.h"

/* False after an error. */
typedef bool Rewrite(Graph *graph, const RewriteOptions *options);

/* legalise.c: math that the device lacks goes to the host's loops, and complex math to real. */
Rewrite legalise;

/* reshapes.c: a reshape of a formula becomes the formula of reshaped arrays. */
Rewrite move_reshapes;

/* products.c: a dot that would not repay packing becomes a plain sum. */
Rewrite expand_small_dots;

/* unroll.c: a reduction of few terms becomes elementwise. */
Rewrite unroll_reductions;

/* contractions.c: a reduction of a function of two factors becomes a contraction. */
Rewrite find_contractions;

/* order.c: statements become phases, and what a write would spoil is stored before it. */
Rewrite order_statements;

/* scaling.c: a result that only adds a product to a multiple of its target says so. */
Rewrite scale_contractions;

/* writes.c: a call that fails on its data leaves the caller's arrays as they were, and one whose
 * outputs overlap its inputs reads all of them first. */
Rewrite guard_writes, store_tangled_results;

/* writes.c: has all that the result reads from memory be read before its job starts. */
void store_result(Graph *graph, Result *result);

/* Two factors, seen as a product of matrices. Axes that both keep, and reduced ones that only one
 * has, count for nothing. */
typedef struct {
    ptrdiff_t rows, columns, depth;
} Sides;

/* products.c. `fold` reduces a space that the factors broadcast to. */
Sides measure_sides(const Tensor *const *factors, const Tensor *fold);

/* Whether a TENSOR_REDUCTION is a plain sum of products that the device is to contract. */
bool contracts_as_products(const Device *device, const Tensor *reduction);

/* contractions.c: whether a TENSOR_REDUCTION is better contracted than written out. */
bool contraction_beats_unrolling(const Device *device, const Tensor *reduction);

/* guards.c: adds guards that raise, before the results are needed, whatever a job that computes
 * them could. Returns the greatest depth at which something may then fail, or -1. */
int32_t add_guards(Graph *graph);
