/* How much memory Python objects hold, for the caches that are bounded in bytes. */
#pragma once

#include "python/core.h"

/* An estimate from above for a number, a text, a source, or tuples of them, as cache keys are.
 * Anything else, such as a ufunc or a dtype, is shared with the program and counts only its struct.
 */
size_t footprint_of(const Core *core, PyObject *object);
