/* NumPy's own loops and casts as steps. A callee lives in its routine's arena, and borrows the
 * ufunc from the routine's owner. */
#pragma once

#include "python/core.h"

/* One output of the ufunc's loop for these types. Bit k of `uniform` says that input k is 0-d.
 * `function` is what the caller supplied: the ufunc, or a wrapper around it. */
const Callee *ufunc_callee(const Core *core, Arena *arena, PyObject *function, PyUFuncObject *ufunc,
                           bool is_numpy, const Type *types, int output, unsigned uniform);
const Callee *cast_callee(const Core *core, Arena *arena, Type from, Type to);

/* What either was made from: (the ufunc or None, the dtypes, the output). */
PyObject *callee_describe(const Callee *callee);

/* A new contextvars.Context in which NumPy ignores floating-point errors, as our own loops do. */
PyObject *quiet_context(void);
