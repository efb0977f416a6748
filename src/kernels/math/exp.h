/* e^x = 2^n e^r. */
#pragma once

#include "kernels/math/exponential.h"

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
            y[i] = mend_range(x[i], scale(y[i], exponent[i]));
        }
        return;
    }
    FOR_BATCH (i) {
        y[i] = scale(y[i], exponent[i]);
    }
}

MATH_STEP(EXP, exp_batch)
