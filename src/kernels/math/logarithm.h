/* What the functions built on log x share: x = 2^k (1 + f), so that log x = k ln 2 + log(1 + f). */
#pragma once

#include "kernels/math/batch.h"

/* short_ln2 is a sum of two parts, and any k times the first is exact. For f up to 1/2:
 *   float32  log(1 + f) = f + f^2 log_series(f), from f = -1/4
 *   float64  log(1 + f) = 2 s + s^3 log_series(s^2), with s = f / (2 + f), from f = -1/3 */
#if REAL_BITS == 32
static const Real short_ln2[] = {0x1.62e4p-1F, 0x1.7f7d1cp-20F};
static const Real log_series[] = {-0x1.000014p-1F, 0x1.5555e4p-2F, -0x1.ffddep-3F,  0x1.992226p-3F,
                                  -0x1.588576p-3F, 0x1.32d5a2p-3F, -0x1.ee410cp-4F, 0x1.bb9048p-5F};
#else
static const Real short_ln2[] = {0x1.62e42fefa38p-1, 0x1.ef35793c7673p-45};
static const Real log_series[] = {0x1.5555555555775p-1, 0x1.99999998f0ff6p-2, 0x1.249249b1f55c7p-2,
                                  0x1.c71c0181a1517p-3, 0x1.7474de07d2e28p-3, 0x1.385334acca3e1p-3,
                                  0x1.3abb5522a276bp-3};
#endif

typedef struct {
    Reals k;
    Words exponent; /* k in the exponent field */
    Reals f;
} Split;

/* For a positive normal x. 1 + f lies in [least, 2 least), where 1/2 < least <= 1. */
SIMD_INLINE Split split_exponent(Reals x, Real least) {
    Words one = (Words)splat(1);
    Words shifted = (Words)x + (one - (Words)splat(least));
    Words fraction = shifted & (((Word)1 << FRACTION_BITS) - 1);
    Reals k = (Reals)(shifted >> FRACTION_BITS | (Words)splat(ROUNDER)) - (ROUNDER + EXPONENT_BIAS);
    return (Split){k, shifted - fraction - one, (Reals)(fraction + (Words)splat(least)) - 1};
}

/* Any x that is not positive and normal gives a k beyond this in magnitude. */
#define USUAL_K_LIMIT (EXPONENT_BIAS - 3)

#define LOG_LEAST 0.75F

/* log(1 + f) = f + factor rest. In float64 a division halves the series. As 2 s = f - s f, its
 * rounding error stays out of the first term: log(1 + f) = f + s (s^2 log_series(s^2) - f). */
SIMD_INLINE void log_in_parts(Reals factor[BATCH], Reals rest[BATCH], const Reals f[BATCH]) {
    Reals square[BATCH];
    FOR_BATCH (i) {
        factor[i] = BY_WIDTH(f[i] * f[i], f[i] / (2 + f[i]));
        square[i] = factor[i] * factor[i];
    }
    POLYNOMIAL(rest, log_series, REAL_BITS == 32 ? f : square);
    FOR_BATCH (i) {
        rest[i] = BY_WIDTH(rest[i], fused(square[i], rest[i], -f[i]));
    }
}

/* y = k ln 2 + log(1 + f) */
SIMD_INLINE void log_of_split(Reals y[BATCH], const Reals k[BATCH], const Reals f[BATCH]) {
    Reals factor[BATCH];
    log_in_parts(factor, y, f);
    FOR_BATCH (i) {
        if (REAL_BITS == 32) {
            y[i] = fused(k[i], splat((Real)M_LN2), fused(factor[i], y[i], f[i]));
        } else {
            /* head + low = k ln 2 + f */
            Reals whole = k[i] * short_ln2[0];
            Reals head = whole + f[i];
            Reals low = fused(k[i], splat(short_ln2[1]), (whole - head) + f[i]);
            y[i] = head + fused(factor[i], y[i], low);
        }
    }
}

/* y, but the logarithm's limits where x is not positive and finite. */
SIMD_INLINE Reals log_limits(Reals x, Reals y) {
    y = choose(x < INFINITY, y, x);
    y = choose(x < 0, splat(NAN), y);
    return choose(x == 0, splat(-INFINITY), y);
}
