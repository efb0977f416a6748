/* With |x| = n ln 2 + r, and p and q for 2^n / 2 and 2^-n / 2,
 *   sinh |x| = (p - q) cosh r + (p + q) sinh r
 *   cosh x   = (p + q) cosh r + (p - q) sinh r
 * Near zero p = q, so nothing cancels, and there is no division. */
#pragma once

#include "kernels/math/exponential.h"

/* sinh r = r + r^3 sinh_series(r^2) and cosh r = 1 + r^2 cosh_series(r^2) for |r| <= ln(2)/2 */
#if REAL_BITS == 32
static const Real sinh_series[] = {0x1.5554bp-3F, 0x1.1227c6p-7F};
static const Real cosh_series[] = {0x1p-1F, 0x1.5554e6p-5F, 0x1.6d4f3ep-10F};
#else
static const Real sinh_series[] = {0x1.5555555555559p-3, 0x1.111111110f62p-7, 0x1.a01a01b0278afp-13,
                                   0x1.71ddf7962d51ap-19, 0x1.af602c9625916p-26};
static const Real cosh_series[] = {0x1.000000000000cp-1, 0x1.555555554fd25p-5,
                                   0x1.6c16c18656bb6p-10, 0x1.a01994a768bcep-16,
                                   0x1.28b21fb185626p-22};
#endif

SIMD_INLINE Reals hyperbolic(Reals x, bool is_sine) {
    Reduced reduced = reduce_by_ln2(magnitude(x));
    Reals low = reduced.n * -ln2[1];
    Reals r = reduced.r + low;
    Reals square = r * r;
    Reals p = scale(splat(0.5F), reduced.exponent);
    Reals q = scale(splat(is_sine ? -0.5F : 0.5F), -reduced.exponent);
    Reals even = p + q;
    Reals odd = p - q;
    Reals tail = fused(even * square, SERIES(cosh_series, square), (p - even) + q);
    tail = fused(odd, fused(r * square, SERIES(sinh_series, square), low), tail);
    Reals y = even + fused(odd, reduced.r, tail);
    return is_sine ? with_sign_of(x, y) : y;
}

SIMD_INLINE void hyperbolic_batch(Reals y[BATCH], const Reals x[BATCH], bool is_sine) {
    FOR_BATCH (i) {
        y[i] = hyperbolic(x[i], is_sine);
    }
    if (RARELY(any_exceeds(x, EXP_NORMAL_LIMIT))) {
        FOR_BATCH (i) {
            y[i] =
                from_libm_beyond(EXP_NORMAL_LIMIT, is_sine ? LIBM(sinh) : LIBM(cosh), x[i], y[i]);
        }
    }
}

SIMD_INLINE void sinh_batch(Reals y[BATCH], const Reals x[BATCH]) {
    hyperbolic_batch(y, x, true);
}

SIMD_INLINE void cosh_batch(Reals y[BATCH], const Reals x[BATCH]) {
    hyperbolic_batch(y, x, false);
}

MATH_STEP(SINH, sinh_batch)
MATH_STEP(COSH, cosh_batch)
