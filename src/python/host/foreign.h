/* Other libraries' ufuncs: numba's wrapper around one, and loops that may not be thread-safe. */
#pragma once

#include "python/core.h"

/* Whether the object is a ufunc, or the DUFunc that numba.vectorize makes. */
bool is_ufunc(PyObject *object);

/* The ufunc that holds such an object's loops, borrowed from it; NULL with an exception. */
PyUFuncObject *ufunc_of(PyObject *object);

bool is_scipy_ufunc(PyObject *object);

/* True only for NumPy's and SciPy's. */
bool ufunc_is_thread_safe(const PyUFuncObject *ufunc);

/* Runs a step while no other thread runs one this way. The caller must not hold the GIL. */
bool run_exclusively(StepFunction *run, char *const *slots, ptrdiff_t count, const Step *step);
