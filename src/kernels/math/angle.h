/* What the inverse circular functions share: an angle is k pi/4 and a short odd series. */
#pragma once

#include "kernels/math/batch.h"

/* quarter_pi is a sum of two parts, and up to 4 times the first is exact. */
#if REAL_BITS == 32
static const Real quarter_pi[] = {0x1.921fb8p-1F, -0x1.5dde98p-24F};
#else
static const Real quarter_pi[] = {0x1.921fb54442d18p-1, 0x1.1a62633145c07p-55};
#endif

/* k pi/4 + t + t^3 series + low, where k is zero or its term is the largest. The bound of float32
 * is met without the low part and the first sum's rounding error. */
SIMD_INLINE Reals sum_angle(Reals k, Reals t, Reals square, Reals series, Reals low) {
    if (REAL_BITS == 32) {
        return fused(k, splat(quarter_pi[0]), t + fused(t * square, series, k * quarter_pi[1]));
    }
    Reals tail = fused(t * square, series, fused(k, splat(quarter_pi[1]), low));
    Reals whole = k * quarter_pi[0];
    Reals head = whole + t;
    return head + (((whole - head) + t) + tail);
}
