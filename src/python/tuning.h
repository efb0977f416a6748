/* The process's tile size: where it comes from, and the functions that read and set it. It is kept
 * in a C variable, and for other code to see or supply, in an entry of sys.modules. */
#pragma once

#include "python/core.h"

#include "cpu/sweep/pass.h"

/* Checks the environment, and measures nothing. False with an exception. */
bool tuning_start(void);

/* The Planner's callback. It leaves a failure in the planner's error. */
size_t tuning_tile_size(Planner *planner, double bytes);

/* A new reference to the size, or to None until it is known. Measures nothing. */
PyObject *tuning_known_size(void);

extern PyMethodDef tuning_methods[];
