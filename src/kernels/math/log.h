/* log x = k ln 2 + log(1 + f). */
#pragma once

#include "kernels/math/logarithm.h"

SIMD_INLINE void log_batch(Reals y[BATCH], const Reals x[BATCH]) {
    Reals k[BATCH];
    Reals f[BATCH];
    Mask unusual = {0};
    FOR_BATCH (i) {
        unusual |= sign_if_outside(x[i], LEAST_NORMAL, GREATEST_FINITE);
    }
    if (RARELY(any(unusual))) {
        /* A subnormal x is 2^-64 times a normal one. */
        FOR_BATCH (i) {
            Mask normal = x[i] >= LEAST_NORMAL;
            Split split = split_exponent(choose(normal, x[i], x[i] * 0x1p64F), LOG_LEAST);
            k[i] = split.k - zero_where(normal, splat(64));
            f[i] = split.f;
        }
        log_of_split(y, k, f);
        FOR_BATCH (i) {
            y[i] = log_limits(x[i], y[i]);
        }
        return;
    }
    FOR_BATCH (i) {
        Split split = split_exponent(x[i], LOG_LEAST);
        k[i] = split.k;
        f[i] = split.f;
    }
    log_of_split(y, k, f);
}

MATH_STEP(LOG, log_batch)
