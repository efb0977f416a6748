/* e^x = 2^n e^r. */
#pragma once

#include "kernels/math/exponential.h"

/* Beyond this |x|, e^x is zero or infinite. */
#define EXP_LIMIT BY_WIDTH(104.0F, 746.0)

/* 2^n y as 2^(n -+ 64) y times 2^(+-64), so that the multiplication overflows or underflows. Masks
 * of -inf and far tails are common input, so this path too is vector code. */
SIMD_INLINE Reals scale_in_two_steps(Reals x, Reals y, Words exponent) {
    Mask negative = x < 0;
    Reals factor = choose(negative, splat(0x1p-64F), splat(0x1p64F));
    y = scale(y, exponent + (Words)splat(1) - (Words)factor);
    Reals limit = zero_where(negative, x + INFINITY);
    return choose(magnitude(x) < EXP_LIMIT, y, limit) * factor;
}

SIMD_INLINE void exp_batch(Reals y[BATCH], const Reals x[BATCH]) {
    Words exponent[BATCH];
    Reals r[BATCH];
    bool extreme = may_exceed(x, EXP_NORMAL_LIMIT);
    FOR_BATCH (i) {
        Reduced reduced = reduce_by_ln2(x[i]);
        exponent[i] = reduced.exponent;
        r[i] = fused(reduced.n, splat(-ln2[1]), reduced.r);
    }
    exp_of_reduced(y, r);
    if (RARELY(extreme)) {
        FOR_BATCH (i) {
            y[i] = scale_in_two_steps(x[i], y[i], exponent[i]);
        }
        return;
    }
    FOR_BATCH (i) {
        y[i] = scale(y[i], exponent[i]);
    }
}

MATH_STEP(exp, 1, 1)
