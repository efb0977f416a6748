/* arcsin and arccos. Up to a = 1/2, arcsin a is a series. Beyond, it is pi/2 - 2 arcsin s with
 * s^2 = (1 - a)/2, which is exact. arccos x = pi/2 - arcsin x, and the multiples of pi/2 cancel
 * before anything is rounded. */
#pragma once

#include "kernels/math/angle.h"

/* arcsin s = s + s^3 arcsin_series(s^2) for |s| <= 1/2 */
#if REAL_BITS == 32
static const Real arcsin_series[] = {0x1.5555c8p-3F, 0x1.330204p-4F, 0x1.747bcap-5F, 0x1.8c3d3ep-6F,
                                     0x1.595d5cp-5F};
#else
static const Real arcsin_series[] = {
    0x1.555555555539p-3,  0x1.333333336e84cp-4, 0x1.6db6db4275c1ap-5,  0x1.f1c72c3aed06bp-6,
    0x1.6e89f409baa44p-6, 0x1.1c6be5272fb92p-6, 0x1.c6fd78b534617p-7,  0x1.8ec4eaad4d31bp-7,
    0x1.abbe630369f77p-8, 0x1.40005e4381cfcp-6, -0x1.09e59044cfd91p-6, 0x1.0573b8bb8bbdap-5};
#endif

/* arcsin |x| = k pi/4 + t + t square series */
typedef struct {
    Reals k[BATCH], t[BATCH], square[BATCH], series[BATCH];
} Arcs;

SIMD_INLINE void find_arcs(Arcs *found, const Reals x[BATCH]) {
    FOR_BATCH (i) {
        Reals a = magnitude(x[i]);
        Mask large = a > 0.5F;
        Reals reflected = fused(a, splat(-0.5F), splat(0.5F));
        found->square[i] = choose(large, reflected, a * a);
        found->t[i] = choose(large, -2 * square_root(reflected), a);
        found->k[i] = only_where(large, splat(2));
    }
    POLYNOMIAL(found->series, arcsin_series, found->square);
}

SIMD_INLINE void arcsin_batch(Reals y[BATCH], const Reals x[BATCH]) {
    Arcs arcs;
    find_arcs(&arcs, x);
    FOR_BATCH (i) {
        Reals angle = sum_angle(arcs.k[i], arcs.t[i], arcs.square[i], arcs.series[i], splat(0));
        y[i] = with_sign_of(x[i], angle);
    }
}

SIMD_INLINE void arccos_batch(Reals y[BATCH], const Reals x[BATCH]) {
    Arcs arcs;
    find_arcs(&arcs, x);
    FOR_BATCH (i) {
        Reals k = 2 - flip_sign((Words)x[i], arcs.k[i]);
        Reals t = flip_sign(~(Words)x[i], arcs.t[i]);
        y[i] = sum_angle(k, t, arcs.square[i], arcs.series[i], splat(0));
    }
}

MATH_STEP(ARCSIN, arcsin_batch)
MATH_STEP(ARCCOS, arccos_batch)
