/* erf |x| is a series in x below 1, and 1 - 2^Q(|x| - 1) from there on. The power is under 0.16,
 * so its errors shrink in the result, and Q need be accurate only where the power is large. */
#pragma once

#include "kernels/math/batch.h"

/* erf x = x + x erf_series(x^2) for |x| <= 1; log2 erfc(1 + u) = erf_exponent(u) until erf
 * saturates; 2^r = erf_power(r) for |r| <= 1/2. */
#if REAL_BITS == 32
static const Real erf_series[] = {0x1.06eba2p-3F, -0x1.812672p-2F, 0x1.ce0906p-4F,
                                  -0x1.b5a1fp-6F, 0x1.4244a8p-8F,  -0x1.2742f6p-11F};
static const Real erf_exponent[] = {-0x1.558eaep+1F, -0x1.e752d2p+1F, -0x1.376cc4p+0F,
                                    -0x1.e52946p-5F, 0x1.abbdb4p-7F,  -0x1.b588fp-10F};
static const Real erf_power[] = {0x1.000002p+0F, 0x1.62e432p-1F, 0x1.ebf8p-3F,
                                 0x1.c6a9b4p-5F, 0x1.3d6048p-7F, 0x1.627268p-10F};
#else
static const Real erf_series[] = {
    0x1.06eba8214db68p-3,  -0x1.812746b03799dp-2,  0x1.ce2f21a03f89dp-4,  -0x1.b82ce311a8872p-6,
    0x1.565bcceea7c82p-8,  -0x1.c02daeac781cbp-11, 0x1.f9a2956e11157p-14, -0x1.f4c816e192e25p-17,
    0x1.b96a3c39b8d05p-20, -0x1.5b84929d67a2bp-23, 0x1.d39ffcaaf6fa4p-27, -0x1.a1705e529d9ebp-31};
static const Real erf_exponent[] = {
    -0x1.558eada6637f3p+1,  -0x1.e75328fe78c2cp+1,  -0x1.37627e9b5d8f4p+0,  -0x1.eb313685d6a68p-5,
    0x1.da57640ca01bdp-7,   -0x1.7603d97eedf4bp-9,  0x1.6701a8a6c09b3p-12,  0x1.3e3e4898c761cp-15,
    -0x1.492ad8aa5f908p-15, 0x1.d42e2c6240a4ap-17,  -0x1.9cd324e85395ap-19, 0x1.3d53ddd139ee8p-22,
    0x1.674bad3da263bp-24,  -0x1.9da70ea23726fp-25, 0x1.a616ad11dac92p-27,  -0x1.0566cb0815b4ep-29,
    0x1.7a47dd3a49e92p-33,  -0x1.ed7144e481d4cp-38};
static const Real erf_power[] = {0x1p+0,
                                 0x1.62e42fefa39efp-1,
                                 0x1.ebfbdff82c59cp-3,
                                 0x1.c6b08d704a0d4p-5,
                                 0x1.3b2ab6fba11f6p-7,
                                 0x1.5d87fe78b3a84p-10,
                                 0x1.4309130c00e5fp-13,
                                 0x1.ffcbfbf90a5dap-17,
                                 0x1.62bfcddee5ce8p-20,
                                 0x1.b5260d291d3d6p-24,
                                 0x1.e6119fadb0028p-28,
                                 0x1.e80f8711ac4c1p-32};
#endif

/* From this |x| on, the result is exactly 1. */
#define ERF_SATURATES BY_WIDTH(4.0F, 6.0)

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

MATH_STEP(ERF, erf_batch)
