/* erfc a = e^(-a^2) / (1 + a H) for a = |x|, and erfc -a = 2 - erfc a. H rises gently from
 * 2/sqrt(pi) to sqrt(pi), and is a polynomial in t = (a - K) / (a + K) over the whole range. */
#pragma once

#include "kernels/math/exponential.h"

/* H = erfc_series(t) */
#if REAL_BITS == 32
static const Real erfc_series[] = {0x1.752eep+0F,   0x1.6fbcbep-2F,  -0x1.2409fcp-7F,
                                   -0x1.78531ep-5F, 0x1.719334p-10F, 0x1.76ac28p-7F,
                                   0x1.508636p-11F, -0x1.aca9acp-9F, -0x1.a47ceep-11F,
                                   0x1.7d101ep-11F, 0x1.8162dap-12F};
#else
static const Real erfc_series[] = {
    0x1.7f5a94ff536a5p+0,  0x1.677d67d2ff27dp-2,   -0x1.ff0a4664b954ap-5,  -0x1.0c57494bbf3fp-5,
    0x1.494b9f56107e6p-6,  0x1.07df43a6a4c31p-8,   -0x1.992608fbc3637p-8,  -0x1.cedaba10962dbp-13,
    0x1.f689d60090384p-10, -0x1.1569836556d84p-13, -0x1.331e906d3ee9fp-11, 0x1.499d36e60e4d7p-14,
    0x1.74ac2e3a11d67p-13, -0x1.f28b06922a74ap-16, -0x1.bc347c65cb867p-15, 0x1.365fc3576b847p-17,
    0x1.fe54538f21547p-17, -0x1.51e919a8d7b4ep-19, -0x1.123399af172d2p-18, 0x1.443355c94ce6ep-21,
    0x1.04b521e0e73dcp-20, -0x1.f830f160adf75p-24, -0x1.837cdb085fc7dp-23, 0x1.cbc0cb3f9679ap-27,
    0x1.46a9b30352a79p-26};
#endif

#define ERFC_CENTRE BY_WIDTH(2.0F, 2.5) /* K */

/* From this x on, the result is zero. */
#define ERFC_VANISHES BY_WIDTH(10.125F, 27.25)

/* e^(-a^2) = 2^n y, with the rounding error of a^2 put back, since the exponential magnifies it. */
SIMD_INLINE void gaussian(Reals y[BATCH], Words exponent[BATCH], const Reals a[BATCH]) {
    Reals r[BATCH];
    FOR_BATCH (i) {
        Reals square = a[i] * a[i];
        Reduced reduced = reduce_by_ln2(-square);
        exponent[i] = reduced.exponent;
        r[i] = reduced.r + fused(reduced.n, splat(-ln2[1]), fused(-a[i], a[i], square));
    }
    exp_of_reduced(y, r);
}

/* numerator / (1 + a h), with the rounding errors of the divisor and the quotient put back. */
SIMD_INLINE Reals divide_by_one_plus(Reals numerator, Reals a, Reals h) {
    Reals d = fused(a, h, splat(1));
    Reals d_low = fused(a, h, 1 - d);
    Reals inverse = 1 / d;
    Reals q = numerator * inverse;
    return fused(fused(-q, d_low, fused(-q, d, numerator)), inverse, q);
}

SIMD_INLINE void erfc_batch(Reals y[BATCH], const Reals x[BATCH]) {
    Reals a[BATCH];
    Reals t[BATCH];
    FOR_BATCH (i) {
        a[i] = at_most(splat(ERFC_VANISHES), magnitude(x[i]));
        t[i] = 1 - 2 * ERFC_CENTRE / (a[i] + ERFC_CENTRE);
    }
    Words exponent[BATCH];
    gaussian(y, exponent, a);
    Reals h[BATCH];
    POLYNOMIAL(h, erfc_series, t);
    FOR_BATCH (i) {
        /* 2^n as 2^(n + 64) 2^-64, so that a subnormal result is rounded once. Underflow is slow on
         * some CPUs, so a result that is known to vanish comes from a factor of zero. */
        Reals raised = divide_by_one_plus(y[i], a[i], h[i]) * scale(splat(0x1p64F), exponent[i]);
        Reals upper = raised * zero_where(a[i] == ERFC_VANISHES, splat(0x1p-64F));
        y[i] = choose(x[i] < 0, 2 - upper, upper);
    }
}

MATH_STEP(ERFC, erfc_batch)
