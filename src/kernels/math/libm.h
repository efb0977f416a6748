/* The two functions that NumPy lacks, from the C library. */
#pragma once

#include <math.h>

#include "kernels/math.h"

#define LIBM_STEP(name, Element, function)                                                         \
    static bool name(char *const *slots, ptrdiff_t count, const Step *step) {                      \
        const Element *from = (const Element *)slots[step->arguments[0]];                          \
        for (ptrdiff_t i = 0; i < count; i++) {                                                    \
            ((Element *)slots[step->result])[i] = (Element)function(from[i]);                      \
        }                                                                                          \
        return true;                                                                               \
    }
LIBM_STEP(erf_float32, float, erf)
LIBM_STEP(erf_float64, double, erf)
LIBM_STEP(erfc_float32, float, erfc)
LIBM_STEP(erfc_float64, double, erfc)
