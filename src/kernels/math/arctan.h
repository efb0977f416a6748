/* arctan and arctan2. The point (run, rise) of the first quadrant is turned back by k pi/4, with k
 * from 0 to 2, so that its slope t is at most 1/2 in magnitude. */
#pragma once

#include "kernels/math/angle.h"

/* arctan t = t + t^3 arctan_series(t^2) for |t| <= 1/2 */
#if REAL_BITS == 32
static const Real arctan_series[] = {-0x1.555512p-2F, 0x1.997b04p-3F, -0x1.22497ep-3F,
                                     0x1.9ff85p-4F, -0x1.a3ca04p-5F};
#else
static const Real arctan_series[] = {
    -0x1.5555555555516p-2, 0x1.999999999113ep-3, -0x1.249249215dba2p-3, 0x1.c71c7090d4cdap-4,
    -0x1.745cf4c8bcbe3p-4, 0x1.3b113d937dc8cp-4, -0x1.10f31d111f1c8p-4, 0x1.dfe959c36ac8ap-5,
    -0x1.a397d84d2733ap-5, 0x1.56f42909c2984p-5, -0x1.c17a884adc891p-6, 0x1.4b7c9ade9801ep-7};
#endif

/* Where rise + run is between this and its inverse, nothing that matters leaves the range. */
#define ARCTAN_LIMIT BY_WIDTH(0x1p100F, 0x1p900)

/* y = arctan(rise / run) + start pi/4, where no start is 0. */
SIMD_INLINE void angle_of(Reals y[BATCH], const Reals rise[BATCH], const Reals run[BATCH],
                          const Reals *start) {
    Reals k[BATCH];
    Reals t[BATCH];
    Reals low[BATCH];
    Reals square[BATCH];
    FOR_BATCH (i) {
        /* Where neither holds, the two are within a factor of 2, so their difference is exact. */
        Mask flat = rise[i] + rise[i] < run[i];
        Mask steep = run[i] + run[i] < rise[i];
        Reals above = zero_where(steep, rise[i]) - zero_where(flat, run[i]);
        Reals along = zero_where(steep, run[i]) + zero_where(flat, rise[i]);
        k[i] = zero_where(flat, splat(1)) + only_where(steep, splat(1));
        t[i] = above / along;
        low[i] = fused(-t[i], along, above) / along;
        square[i] = t[i] * t[i];
    }
    POLYNOMIAL(y, arctan_series, square);
    FOR_BATCH (i) {
        y[i] = sum_angle(start ? k[i] + start[i] : k[i], t[i], square[i], y[i], low[i]);
    }
}

SIMD_INLINE void arctan_batch(Reals y[BATCH], const Reals x[BATCH]) {
    Reals rise[BATCH];
    Reals run[BATCH];
    FOR_BATCH (i) {
        rise[i] = at_most(splat(ARCTAN_LIMIT), magnitude(x[i]));
        run[i] = splat(1);
    }
    angle_of(y, rise, run, NULL);
    FOR_BATCH (i) {
        y[i] = with_sign_of(x[i], y[i]);
    }
}

/* What stands for a coordinate of an extreme point. Only the direction counts: beside an infinity
 * a finite number is 0, and the origin lies along the axis. */
SIMD_INLINE Reals tamed(Reals own, Reals other, Real at_origin) {
    Reals size = own + other;
    Reals factor = choose(size > ARCTAN_LIMIT, splat(0.25F), splat(1));
    factor = choose(size < 1 / ARCTAN_LIMIT, splat(ARCTAN_LIMIT), factor);
    Reals scaled = own * zero_where(other == INFINITY, factor);
    return choose(own == INFINITY, splat(1), choose(size == 0, splat(at_origin), scaled));
}

SIMD_INLINE void arctan2_batch(Reals angle[BATCH], const Reals y[2 * BATCH]) {
    const Reals *x = y + BATCH;
    Reals rise[BATCH];
    Reals run[BATCH];
    Reals start[BATCH];
    Mask extreme = {0};
    FOR_BATCH (i) {
        rise[i] = magnitude(y[i]);
        run[i] = magnitude(x[i]);
        extreme |= sign_if_outside(rise[i] + run[i], 1 / ARCTAN_LIMIT, ARCTAN_LIMIT);
        /* On the left the angle is pi - arctan, which is |arctan - pi|. */
        start[i] = only_where((Mask)x[i] < 0, splat(-4));
    }
    if (RARELY(any(extreme))) {
        FOR_BATCH (i) {
            rise[i] = tamed(rise[i], run[i], 0);
            run[i] = tamed(run[i], magnitude(y[i]), 1);
        }
    }
    angle_of(angle, rise, run, start);
    FOR_BATCH (i) {
        angle[i] = with_sign_of(y[i], magnitude(angle[i]));
    }
}

MATH_STEP(ARCTAN, arctan_batch)
MATH_STEP(ARCTAN2, arctan2_batch)
