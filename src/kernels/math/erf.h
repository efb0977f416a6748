/* The error function. The two widths go different ways, as float32 has too many lanes for a table
 * to pay. */
#pragma once

#include "kernels/math/batch.h"

/* From this |x| on, the result is exactly 1. */
#define ERF_SATURATES BY_WIDTH(4.0F, 6.0)

#if REAL_BITS == 32

/* erf |x| is a series in x below 1, and 1 - 2^Q(|x| - 1) from there on. The power is under 0.16,
 * so its errors shrink in the result, and Q need be accurate only where the power is large.
 *
 * erf x = x + x erf_series(x^2) for |x| <= 1; log2 erfc(1 + u) = erf_exponent(u) until erf
 * saturates; 2^r = erf_power(r) for |r| <= 1/2. */
static const float erf_series[] = {0x1.06eba2p-3F, -0x1.812672p-2F, 0x1.ce0906p-4F,
                                   -0x1.b5a1fp-6F, 0x1.4244a8p-8F,  -0x1.2742f6p-11F};
static const float erf_exponent[] = {-0x1.558eaep+1F, -0x1.e752d2p+1F, -0x1.376cc4p+0F,
                                     -0x1.e52946p-5F, 0x1.abbdb4p-7F,  -0x1.b588fp-10F};
static const float erf_power[] = {0x1.000002p+0F, 0x1.62e432p-1F, 0x1.ebf8p-3F,
                                  0x1.c6a9b4p-5F, 0x1.3d6048p-7F, 0x1.627268p-10F};

SIMD_INLINE void erf_near_zero(Reals y[BATCH], const Reals x[BATCH]) {
    Reals square[BATCH];
    FOR_BATCH (i) {
        square[i] = x[i] * x[i];
    }
    POLYNOMIAL(y, erf_series, square);
    FOR_BATCH (i) {
        y[i] = fused(x[i], y[i], x[i]);
    }
}

SIMD_INLINE void erf_near_one(Reals y[BATCH], const Reals x[BATCH]) {
    Reals u[BATCH];
    FOR_BATCH (i) {
        u[i] = at_most(splat(ERF_SATURATES), magnitude(x[i])) - 1;
    }
    Reals r[BATCH];
    POLYNOMIAL(r, erf_exponent, u);
    /* 2^Q = 2^n 2^r */
    Words exponent[BATCH];
    FOR_BATCH (i) {
        Reals rounded = r[i] + ROUNDER;
        exponent[i] = (Words)rounded << FRACTION_BITS;
        r[i] -= rounded - ROUNDER;
    }
    POLYNOMIAL(y, erf_power, r);
    FOR_BATCH (i) {
        y[i] = with_sign_of(x[i], 1 - scale(y[i], exponent[i]));
    }
}

SIMD_INLINE void erf_batch(Reals y[BATCH], const Reals x[BATCH]) {
    bool large = any_exceeds(x, 1);
    erf_near_zero(y, x);
    if (large) {
        Reals outer[BATCH];
        erf_near_one(outer, x);
        FOR_BATCH (i) {
            y[i] = choose(magnitude(x[i]) > 1, outer[i], y[i]);
        }
    }
}

#else

#include "kernels/math/erf_table.h"

/* With r the entry nearest to a = |x|, and d = a - r, erf a = erf r + erf'(r) d G, where G is the
 * integral of e^(-v t + w t (1 - t)) for t from 0 to 1, with v = a^2 - r^2 and w = d^2. Its Taylor
 * series is G = 1 + v erf_row0(v) + w erf_row1(v) + w^2 erf_row2(v) + w^3 / 840. */
static const double erf_row0[] = {-0x1p-1,
                                  0x1.5555555555555p-3,
                                  -0x1.5555555555555p-5,
                                  0x1.1111111111111p-7,
                                  -0x1.6c16c16c16c17p-10,
                                  0x1.a01a01a01a01ap-13};
static const double erf_row1[] = {0x1.5555555555555p-3, -0x1.5555555555555p-4, 0x1.999999999999ap-6,
                                  -0x1.6c16c16c16c17p-8, 0x1.041041041041p-10};
static const double erf_row2[] = {0x1.1111111111111p-6, -0x1.1111111111111p-7,
                                  0x1.3813813813814p-9};

SIMD_INLINE void erf_batch(Reals y[BATCH], const Reals x[BATCH]) {
    FOR_BATCH (i) {
        Reals a = at_most(splat(ERF_SATURATES), magnitude(x[i]));
        Reals rounded = fused(a, splat(1 / ERF_STEP), splat(ROUNDER));
        Pairs at_r = look_up_pairs(erf_table, (Words)rounded, ERF_ENTRIES - 1);
        Reals r = (rounded - ROUNDER) * ERF_STEP;
        Reals d = a - r;
        Reals v = d * (a + r);
        Reals w = d * d;
        Reals rest = fused(w, splat(1.0 / 840), SERIES(erf_row2, v));
        rest = fused(w, fused(w, rest, SERIES(erf_row1, v)), v * SERIES(erf_row0, v));
        y[i] = with_sign_of(x[i], fused(at_r.second, fused(d, rest, d), at_r.first));
    }
}

#endif

MATH_STEP(ERF, erf_batch)
