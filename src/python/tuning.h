/* The tile size. */
#pragma once

#include "python/core.h"

#include "exec/pass.h"

/* The Planner's callback. */
size_t tuning_tile_size(Planner *planner, double bytes);

/* A new reference to the size, or to None until it is known. */
PyObject *tuning_known_size(void);
