/* |x| = 2^(3 n) m, with m = 2^j (1 + f) and j from -1 to 1. A rough m^(-1/3) gives a root without
 * dividing, and Newton's step with an exact residual leaves little but the last rounding. */
#pragma once

#include "kernels/math/logarithm.h"

/* (1 + f)^(-1/3) = cbrt_series(f) to five digits, and 2^(-j/3) = cbrt_powers(j) */
#if REAL_BITS == 32
static const Real cbrt_series[] = {0x1.ffffccp-1F,  -0x1.553c68p-2F, 0x1.c76742p-3F,
                                   -0x1.6b9ab8p-3F, 0x1.2f9976p-3F,  -0x1.43718ap-4F};
static const Real cbrt_powers[] = {0x1p+0F, -0x1.dd68eap-3F, 0x1.b74498p-6F};
#else
static const Real cbrt_series[] = {0x1.ffffcbb2524e8p-1, -0x1.553c6572b5be2p-2,
                                   0x1.c767f11b1a5e7p-3, -0x1.6b9bd95d22a31p-3,
                                   0x1.2f8eb06b76b81p-3, -0x1.434582960e995p-4};
static const Real cbrt_powers[] = {0x1p+0, -0x1.dd68e9bbaedb3p-3, 0x1.b744985853524p-6};
#endif

/* For a positive normal a. */
SIMD_INLINE void cube_roots(Reals y[BATCH], const Reals a[BATCH]) {
    Words exponent[BATCH];
    Reals inverse[BATCH];
    FOR_BATCH (i) {
        Split split = split_exponent(a[i], LOG_LEAST);
        Reals rounded = fused(split.k, splat((Real)1 / 3), splat(ROUNDER));
        Reals j = fused(rounded - ROUNDER, splat(-3), split.k);
        exponent[i] = (Words)rounded << FRACTION_BITS;
        inverse[i] = SERIES(cbrt_series, split.f) * SERIES(cbrt_powers, j);
    }
    FOR_BATCH (i) {
        Reals m = scale(a[i], -3 * exponent[i]);
        Reals slope = inverse[i] * inverse[i];
        Reals root = m * slope;
        if (REAL_BITS == 64) {
            /* The root lacks a factor (1 - e)^(-2/3). */
            Reals e = fused(-root, inverse[i], splat(1));
            root = fused(root * e, fused(e, splat((Real)5 / 9), splat((Real)2 / 3)), root);
        }
        Reals square = root * root;
        Reals residual = fused(fused(-root, root, square), root, fused(-square, root, m));
        y[i] = scale(fused(residual, slope * ((Real)1 / 3), root), exponent[i]);
    }
}

SIMD_INLINE void cbrt_batch(Reals y[BATCH], const Reals x[BATCH]) {
    Reals a[BATCH];
    Mask unusual = {0};
    FOR_BATCH (i) {
        a[i] = magnitude(x[i]);
        unusual |= sign_if_outside(a[i], LEAST_NORMAL, GREATEST_FINITE);
    }
    bool has_unusual = any(unusual);
    if (RARELY(has_unusual)) {
        FOR_BATCH (i) {
            a[i] *= choose(a[i] < LEAST_NORMAL, splat(0x1p60F), splat(1));
        }
    }
    cube_roots(y, a);
    if (RARELY(has_unusual)) {
        FOR_BATCH (i) {
            y[i] *= choose(magnitude(x[i]) < LEAST_NORMAL, splat(0x1p-20F), splat(1));
            y[i] = choose((a[i] > 0) & (a[i] < INFINITY), y[i], a[i]);
        }
    }
    FOR_BATCH (i) {
        y[i] = with_sign_of(x[i], y[i]);
    }
}

MATH_STEP(CBRT, cbrt_batch)
