/* hypot(x, y) = sqrt(x^2 + y^2), scaled by a power of two where the squares leave the range. */
#pragma once

#include "kernels/math/batch.h"

/* From this sum of squares on, an underflow of the lesser square does not show. */
#define HYPOT_LEAST BY_WIDTH(0x1p-100F, 0x1p-960)
#define HYPOT_SCALE BY_WIDTH(0x1p100F, 0x1p600)

/* The lesser square is the one that is rounded, so the order of the arguments does not matter. */
SIMD_INLINE Reals sum_of_squares(Reals x, Reals y) {
    Mask ascending = magnitude(x) < magnitude(y);
    Reals lesser = choose(ascending, x, y);
    Reals greater = choose(ascending, y, x);
    return fused(greater, greater, lesser * lesser);
}

RARE_PATH Reals hypot_scaled(Reals x, Reals y) {
    Reals sum = sum_of_squares(x, y);
    Reals factor = choose(sum < HYPOT_LEAST, splat(HYPOT_SCALE), splat(1));
    factor = choose(sum == INFINITY, splat(1 / HYPOT_SCALE), factor);
    Reals length = square_root(sum_of_squares(x * factor, y * factor)) / factor;
    Mask infinite = (magnitude(x) == INFINITY) | (magnitude(y) == INFINITY);
    return choose(infinite, splat(INFINITY), length);
}

SIMD_INLINE void hypot_batch(Reals length[BATCH], const Reals x[2 * BATCH]) {
    const Reals *y = x + BATCH;
    Mask extreme = {0};
    FOR_BATCH (i) {
        Reals sum = sum_of_squares(x[i], y[i]);
        extreme |= sign_if_outside(sum, HYPOT_LEAST, GREATEST_FINITE);
        length[i] = square_root(sum);
    }
    if (RARELY(any(extreme))) {
        FOR_BATCH (i) {
            length[i] = hypot_scaled(x[i], y[i]);
        }
    }
}

MATH_STEP(HYPOT, hypot_batch)
