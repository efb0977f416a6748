/* The plan for walking a nest in boxes, which the drivers share. The innermost axes of a box form
 * its run, and the others its rows. An operand that is neither contiguous nor uniform along the
 * run, or is byte-swapped or unaligned, is packed: its part of the box is copied to or from
 * scratch. Only an input with a short stride may be read where it lies instead. A Sweep lives in
 * its routine's arena. */
#pragma once

#include "cpu/sweep/pass.h"
#include "kernels/pack.h"

typedef struct {
    Work work;
    int run_start;    /* the first axis of the run */
    int32_t streamed; /* how many operands, from the first, the cursor looks after */
    /* A box's extents. The run's axes after its first are whole, unless every input is packed. The
     * last box on an axis is up to `slack` longer, so that it need not be very short. */
    ptrdiff_t *tile, *slack;
    ptrdiff_t *tile_counts;
    const PackTable *packers;
    int32_t slot_count;
    size_t kernel_scratch, packed_scratch;
} Sweep;

/* Starts a plan with boxes of one element, and decides which operands are uniform and packed. */
bool sweep_start(Sweep *sweep, Planner *planner, const Work *work, int run_start, bool has_outputs);

/* Compiles a program for this sweep, in which inputs may turn out to be uniform or indices. */
const Kernel *sweep_compile(Sweep *sweep, Planner *planner, const Program *program, bool streaming);

/* NULL, without an error, if machine code cannot keep that pace. */
const Kernel *sweep_compile_paced(Sweep *sweep, Planner *planner, const Program *program,
                                  Pace pace);

/* A program may read several rows at once. Its slots for the later rows follow its own
 * `slot_count`. */
static inline int32_t slot_of_later_row(const Nest *nest, int32_t slot_count, int row,
                                        int32_t input) {
    return slot_count + (row - 1) * nest->input_count + input;
}
const Kernel *sweep_compile_rows(Sweep *sweep, Planner *planner, const Program *program, int rows);

/* The bytes that packing needs for each element of a box. */
ptrdiff_t sweep_packed_size(const Sweep *sweep);

/* The cost per element of moving the operands, beyond the program's. */
int64_t sweep_cost(const Sweep *sweep);

/* Ends the plan, once tile, slack and kernels are known. */
void sweep_finish(Sweep *sweep);
void sweep_describe(const Sweep *sweep, const Kernel *kernel, Text *text);

/* In scratch, an operand is repeated only along the run, where kernels need it contiguous. */
static inline bool sweep_spans(const Sweep *sweep, const Operand *operand, int axis) {
    return axis >= sweep->run_start
               ? !operand->uniform
               : operand->strides[axis] || (operand->table && operand[1].strides[axis]);
}

/* Bytes to add to a row of scratch. Transposing walks down the rows, which at a round pitch would
 * share a few sets of the cache. */
ptrdiff_t sweep_row_padding(const Sweep *sweep, const Operand *operand, ptrdiff_t row_size);
