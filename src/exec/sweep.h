/* Walks a nest box by box and hands kernels contiguous runs. The innermost axes of a box form its
 * run, and the others its rows. An operand that is neither contiguous nor uniform along the run,
 * or is byte-swapped or unaligned, is packed: its part of the box is copied to or from scratch.
 * The map and reduce drivers share this. A Sweep is part of a plan; a Cursor is one worker's. */
#pragma once

#include "exec/pass.h"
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

/* The bytes that packing needs for each element of a box. */
ptrdiff_t sweep_packed_size(const Sweep *sweep);

/* The cost per element of moving the operands, beyond the program's. */
int64_t sweep_cost(const Sweep *sweep);

/* Ends the plan, once tile, slack and kernels are known. Returns a cursor's scratch size. */
size_t sweep_finish(Sweep *sweep);
void sweep_describe(const Sweep *sweep, const Kernel *kernel, Text *text);

typedef struct Track Track;

typedef struct {
    const Sweep *sweep;
    const Bindings *bindings;
    char **slots;
    char *kernel_scratch;
    char *packed_scratch;
    Track *tracks;
    ptrdiff_t *origin, *extents; /* of the current box */
    ptrdiff_t *row;              /* the position within it */
    ptrdiff_t run_length;
} Cursor;

void cursor_start(Cursor *cursor, const Sweep *sweep, const Bindings *bindings, Worker *worker,
                  char *scratch);

/* Chooses the box's place on axes [first, end) by its number in C order among them. */
void cursor_seek(Cursor *cursor, int first, int end, ptrdiff_t number);

/* Packs the box's inputs and goes to its first row. */
void cursor_enter(Cursor *cursor);

/* Points the operands' slots at the current row, `skip` elements into its run. */
void cursor_aim(const Cursor *cursor, ptrdiff_t skip);
bool cursor_next_row(Cursor *cursor);

/* Unpacks the box's outputs. */
void cursor_leave(const Cursor *cursor);

/* The address of the operand's element at the box's origin. */
char *cursor_address(const Cursor *cursor, const Operand *operand);

static inline bool cursor_run(const Cursor *cursor, const Kernel *kernel, ptrdiff_t count) {
    return kernel_run(kernel, cursor->slots, count, cursor->kernel_scratch);
}
