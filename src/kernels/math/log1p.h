/* log(1 + x) = k ln 2 + log(1 + f). The rounded 1 + x gives only k, and then
 * f = 2^-k x + (2^-k - 1) is exact for every x small enough that the 1 matters. */
#pragma once

#include "kernels/math/logarithm.h"

/* Up to here 2^-k is normal. */
#define LOG1P_LIMIT BY_WIDTH(0x1p126F, 0x1p1022)

SIMD_INLINE void log1p_batch(Reals y[BATCH], const Reals x[BATCH]) {
    Reals k[BATCH];
    Reals f[BATCH];
    FOR_BATCH (i) {
        Split split = split_exponent(1 + x[i], LOG_LEAST);
        Reals power = scale(splat(1), -split.exponent);
        k[i] = split.k;
        f[i] = fused(power, x[i], power - 1);
    }
    bool unusual = may_exceed(k, USUAL_K_LIMIT);
    log_of_split(y, k, f);
    FOR_BATCH (i) {
        y[i] = with_sign_of(x[i], y[i]);
    }
    if (RARELY(unusual)) {
        FOR_BATCH (i) {
            y[i] = log_limits(1 + x[i], y[i]);
            if (any(x[i] > LOG1P_LIMIT)) {
                y[i] = from_libm_beyond(LOG1P_LIMIT, LIBM(log1p), x[i], y[i]);
            }
        }
    }
}

MATH_STEP(LOG1P, log1p_batch)
