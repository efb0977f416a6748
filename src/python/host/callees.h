/* NumPy's own loops and casts as steps. A callee lives in its routine's arena, and borrows the
 * ufunc from the routine's owner. */
#pragma once

#include "python/core.h"

#include "graph/host.h"

/* Where, among a call's scalars, a watched loop gathers NumPy's flags for its errors. */
typedef struct {
    const char *name;
    ptrdiff_t offset;
} ErrorCell;

typedef LIST(ErrorCell) ErrorCells;

/* One output of the ufunc's loop for these types. Bit k of `uniform` says that input k is 0-d.
 * `function` is what the caller supplied: the ufunc, or a wrapper around it. */
Callee *ufunc_callee(const Core *core, Arena *arena, PyObject *function, PyUFuncObject *ufunc,
                     bool is_numpy, const Type *types, int output, unsigned uniform);
Callee *cast_callee(const Core *core, Arena *arena, Type from, Type to);

/* Makes either note its errors in the int at that offset. */
void callee_watch(Callee *callee, Watch watch, ptrdiff_t offset);

/* What either was made from: (the ufunc or None, the dtypes, the output, its Watch). */
PyObject *callee_describe(const Callee *callee);
