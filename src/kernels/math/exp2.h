/* 2^x = 2^n 2^r, with n the integer nearest to x. */
#pragma once

#include "kernels/math/exponential.h"

/* 2^r = 1 + r exp2_series(r) for |r| <= 1/2 */
#if REAL_BITS == 32
static const Real exp2_series[] = {0x1.62e43p-1F,  0x1.ebfbdcp-3F,  0x1.c6af7ap-5F,
                                   0x1.3b2dcep-7F, 0x1.5f092cp-10F, 0x1.417e32p-13F};
#else
static const Real exp2_series[] = {
    0x1.62e42fefa39efp-1,  0x1.ebfbdff82c59cp-3,  0x1.c6b08d704a0d4p-5,  0x1.3b2ab6fba11fdp-7,
    0x1.5d87fe78b3ac7p-10, 0x1.4309130bff3f8p-13, 0x1.ffcbfbf933f06p-17, 0x1.62bfcde31688fp-20,
    0x1.b5260c86fd758p-24, 0x1.e61198f415067p-28, 0x1.e810b9b3ad9c2p-32};
#endif

SIMD_INLINE void exp2_batch(Reals y[BATCH], const Reals x[BATCH]) {
    Words exponent[BATCH];
    Reals r[BATCH];
    bool extreme = may_exceed(x, EXPONENT_BIAS - 3);
    FOR_BATCH (i) {
        Reals rounded = x[i] + ROUNDER;
        exponent[i] = (Words)rounded << FRACTION_BITS;
        r[i] = x[i] - (rounded - ROUNDER);
    }
    POLYNOMIAL(y, exp2_series, r);
    FOR_BATCH (i) {
        y[i] = scale(fused(y[i], r[i], splat(1)), exponent[i]);
    }
    if (RARELY(extreme)) {
        FOR_BATCH (i) {
            y[i] = mend_range(x[i] * ln2[0], y[i]);
        }
    }
}

MATH_STEP(EXP2, exp2_batch)
