/* Cheap tests of whether views share memory. They may see overlap where there is none, never the
 * reverse, and allocate nothing. */
#pragma once

#include "cpu/routine/routine.h"

/* The worst overlap between the routine's inputs and its given outputs, at these addresses. */
Overlap overlap_in_call(const Routine *routine, char *const *buffers);

bool outputs_may_overlap(const Routine *routine, char *const *buffers);

/* Fills in `low` and `high` from the rest of an access. */
void access_measure(Access *access);
