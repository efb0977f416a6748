/* One worker's place in a sweep. It walks box by box and hands kernels contiguous runs. All of its
 * memory is the scratch that it is given. */
#pragma once

#include "cpu/sweep/sweep.h"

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

/* For a finished sweep. */
size_t cursor_scratch_size(const Sweep *sweep);

void cursor_start(Cursor *cursor, const Sweep *sweep, const Bindings *bindings, Worker *worker,
                  char *scratch);

/* Chooses the box's place on axes [first, end) by its number in C order among them. */
void cursor_seek(Cursor *cursor, int first, int end, ptrdiff_t number);

/* Packs the box's inputs and goes to its first row. */
void cursor_enter(Cursor *cursor);

/* Points the operands' slots at the current row, `skip` elements into its run. */
void cursor_aim(const Cursor *cursor, ptrdiff_t skip);
bool cursor_next_row(Cursor *cursor);

/* Goes so many rows along one axis, within the box. */
void cursor_move(Cursor *cursor, int axis, ptrdiff_t rows);

/* The bytes from one row of an input to the next along the axis, where kernels read it. */
ptrdiff_t cursor_row_stride(const Cursor *cursor, int32_t input, int axis);

/* Points the slots of a program's later row at the current one. */
void cursor_aim_later_row(const Cursor *cursor, int32_t slot_count, int row);

/* Writes what an operand with a table stands for, from the box's origin on. */
void cursor_look_up(const Cursor *cursor, const Operand *operand, const ptrdiff_t *extents,
                    char *target, const ptrdiff_t *strides);

/* Unpacks the box's outputs. */
void cursor_leave(const Cursor *cursor);

/* The address of the operand's element at the box's origin. */
char *cursor_address(const Cursor *cursor, const Operand *operand);

static inline bool cursor_run(const Cursor *cursor, const Kernel *kernel, ptrdiff_t count) {
    return kernel_run(kernel, cursor->slots, count, cursor->kernel_scratch);
}
