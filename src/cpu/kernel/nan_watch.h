/* NumPy's rule for NaN triples the cost of a minimum. So a fold first runs as if there were none,
 * and is run again in full if the CPU's invalid flag says that a comparison met one. The flag
 * belongs to the thread, and NumPy clears it before any use of its own. */
#pragma once

#include "ir/step.h"

#include <fenv.h>

/* Clearing is slow and testing is not. */
static inline void nan_watch_start(void) {
    if (fetestexcept(FE_INVALID)) {
        feclearexcept(FE_INVALID);
    }
}

static inline bool nan_watch_fired(void) {
    return fetestexcept(FE_INVALID) != 0;
}

/* False under an emulator that does not keep the flag. */
bool nan_watch_works(void);

/* Runs the step's `hasty` code, then its `careful` code if need be. */
StepFunction nan_watch_step;
