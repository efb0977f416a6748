/* What the functions built on e^x share: x = n ln 2 + r, so that e^x = 2^n e^r. */
#pragma once

#include "kernels/math/batch.h"

/* ln2 is a sum of two parts. e^r = 1 + r + r^2 exp_series(r) for |r| <= ln(2)/2. */
#if REAL_BITS == 32
static const Real ln2[] = {0x1.62e43p-1F, -0x1.05c61p-29F};
static const Real exp_series[] = {0x1.000004p-1F, 0x1.5554c8p-3F, 0x1.554deap-5F, 0x1.1214ep-7F,
                                  0x1.723294p-10F};
#else
static const Real ln2[] = {0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56};
static const Real exp_series[] = {
    0x1.0000000000005p-1,  0x1.555555555554cp-3,  0x1.5555555552218p-5,  0x1.11111111157a8p-7,
    0x1.6c16c17ee6b2cp-10, 0x1.a01a01842bd02p-13, 0x1.a019a7660be78p-16, 0x1.71de6c274345dp-19,
    0x1.28a1e580715c5p-22, 0x1.ae913c781b1fp-26};
#endif

/* e^x is a normal number, with room to spare, up to this |x|. */
#define EXP_NORMAL_LIMIT BY_WIDTH(86.5F, 707.5)

typedef struct {
    Reals n;
    Words exponent; /* n in the exponent field */
    Reals r;        /* x - n ln2[0], which is exact */
} Reduced;

SIMD_INLINE Reduced reduce_by_ln2(Reals x) {
    Reals rounded = fused(x, splat((Real)M_LOG2E), splat(ROUNDER));
    Reals n = rounded - ROUNDER;
    return (Reduced){n, (Words)rounded << FRACTION_BITS, fused(n, splat(-ln2[0]), x)};
}

/* e^(x + x_low) = 2^n (1 + r + tail). The series' rounding errors are all in the tail, which is
 * small, so the sum is good to a fifth of an ULP. */
SIMD_INLINE void exp_in_parts(Reduced reduced[BATCH], Reals tail[BATCH], const Reals x[BATCH],
                              const Reals *x_low) {
    Reals low[BATCH];
    Reals r[BATCH];
    FOR_BATCH (i) {
        reduced[i] = reduce_by_ln2(x[i]);
        low[i] = x_low ? fused(reduced[i].n, splat(-ln2[1]), x_low[i]) : reduced[i].n * -ln2[1];
        r[i] = reduced[i].r + low[i];
    }
    POLYNOMIAL(tail, exp_series, r);
    FOR_BATCH (i) {
        tail[i] = fused(r[i] * r[i], tail[i], low[i]);
    }
}

/* 1 + r + tail, with one rounding that matters. */
SIMD_INLINE Reals one_plus(Reals r, Reals tail) {
    Reals head = 1 + r;
    return head + (((1 - head) + r) + tail);
}

/* y = 1 + r (1 + r exp_series(r)): quicker, and good to one ULP. */
SIMD_INLINE void exp_of_reduced(Reals y[BATCH], const Reals r[BATCH]) {
    POLYNOMIAL(y, exp_series, r);
    FOR_BATCH (i) {
        y[i] = fused(y[i], r[i], splat(1));
    }
    FOR_BATCH (i) {
        y[i] = fused(y[i], r[i], splat(1));
    }
}

/* Beyond this |x|, e^x is zero or infinite. */
#define EXP_LIMIT BY_WIDTH(104.0F, 746.0)

/* e^x, from a y in which `scale` may have wrapped the exponent around. The exponent moves 64 back
 * into range, and a multiplication by 2^64 or 2^-64 then overflows or underflows as it should.
 * Masks of -inf and far tails are common input, so this too is vector code. */
SIMD_INLINE Reals mend_range(Reals x, Reals y) {
    Mask negative = x < 0;
    Reals factor = choose(negative, splat(0x1p-64F), splat(0x1p64F));
    y = scale(y, (Words)splat(1) - (Words)factor);
    Reals limit = zero_where(negative, x + INFINITY);
    return choose(magnitude(x) < EXP_LIMIT, y, limit) * factor;
}
