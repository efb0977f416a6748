/* e^x - 1 = ((2^n - 1) + 2^n r) + 2^n tail. The first sum is exact wherever it cancels. */
#pragma once

#include "kernels/math/exponential.h"

/* Below minus this, the result rounds to -1. */
#define EXPM1_SATURATES BY_WIDTH(20.0F, 40.0)

SIMD_INLINE void expm1_batch(Reals y[BATCH], const Reals x[BATCH]) {
    Reals bounded[BATCH];
    FOR_BATCH (i) {
        bounded[i] = -at_most(splat(EXPM1_SATURATES), -x[i]);
    }
    bool extreme = may_exceed(bounded, EXP_NORMAL_LIMIT);
    Reduced reduced[BATCH];
    Reals tail[BATCH];
    exp_in_parts(reduced, tail, bounded, NULL);
    FOR_BATCH (i) {
        Reals power = scale(splat(1), reduced[i].exponent);
        Reals head = fused(power, reduced[i].r, power - 1);
        y[i] = with_sign_of(bounded[i], fused(power, tail[i], head));
    }
    if (RARELY(extreme) && any_exceeds(bounded, EXP_NORMAL_LIMIT)) {
        FOR_BATCH (i) {
            y[i] = from_libm_beyond(EXP_NORMAL_LIMIT, LIBM(expm1), bounded[i], y[i]);
        }
    }
}

MATH_STEP(EXPM1, expm1_batch)
