/* tanh |x| = q / (q + 2), with q = e^(2|x|) - 1. Nothing cancels, and q + 2 is mostly exact where
 * the result nears 1. */
#pragma once

#include "kernels/math/exponential.h"

/* From this |x| on, the result is exactly 1. */
#define TANH_SATURATES BY_WIDTH(10.0F, 20.0)

SIMD_INLINE Reals twice_bounded(Reals x) {
    Reals bounded = at_most(splat(TANH_SATURATES), magnitude(x));
    return bounded + bounded;
}

#if REAL_BITS == 32

/* The second part of ln 2 is left out: its error grows with n, but the slope of tanh falls faster.
 */
SIMD_INLINE void tanh_batch(Reals y[BATCH], const Reals x[BATCH]) {
    Reals power[BATCH];
    Reals r[BATCH];
    FOR_BATCH (i) {
        Reduced reduced = reduce_by_ln2(twice_bounded(x[i]));
        power[i] = scale(splat(1), reduced.exponent);
        r[i] = reduced.r;
    }
    POLYNOMIAL(y, exp_series, r);
    FOR_BATCH (i) {
        /* q = 2^n (e^r - 1) + (2^n - 1) */
        Reals q = fused(power[i], fused(r[i] * r[i], y[i], r[i]), power[i] - 1);
        y[i] = with_sign_of(x[i], q / (q + 2));
    }
}

#else

/* The tighter bound of float64 needs the rounding errors of q, q + 2 and the quotient put back. */
SIMD_INLINE void tanh_batch(Reals y[BATCH], const Reals x[BATCH]) {
    Reals twice[BATCH];
    FOR_BATCH (i) {
        twice[i] = twice_bounded(x[i]);
    }
    Reduced reduced[BATCH];
    Reals tail[BATCH];
    exp_in_parts(reduced, tail, twice, NULL);
    FOR_BATCH (i) {
        /* q + q_low = e^(2|x|) - 1, and d + d_low = q + 2 */
        Reals power = scale(splat(1), reduced[i].exponent);
        Reals head = fused(power, reduced[i].r, power - 1);
        Reals q = fused(power, tail[i], head);
        Reals q_low = fused(power, tail[i], head - q);
        Reals d = q + 2;
        Reals d_low = q - (d - 2);
        /* t + (q + q_low - t (d + d_low + q_low)) / d */
        Reals inverse = 1 / d;
        Reals t = q * inverse;
        Reals residual = fused(-t, d_low + q_low, fused(-t, d, q) + q_low);
        y[i] = with_sign_of(x[i], fused(residual, inverse, t));
    }
}

#endif

MATH_STEP(TANH, tanh_batch)
