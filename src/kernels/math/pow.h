/* x^y = e^(y log x). The exponential magnifies the relative error of its argument by up to 700, so
 * the logarithm and the product are carried as sums of two numbers. The error before the last
 * rounding is under half an ULP, so a power that is exactly representable comes out exactly. */
#pragma once

#include "kernels/math/exponential.h"
#include "kernels/math/logarithm.h"

/* twelfth is a sum of two parts. With s = 2 f / (2 + f) and 1 + f within a factor sqrt(2) of 1,
 * log(1 + f) = s + s^3 (1/12 + s^2 pow_series(s^2)). */
#if REAL_BITS == 32
static const Real twelfth[] = {0x1.555556p-4F, -0x1.555556p-29F};
static const Real pow_series[] = {0x1.999ap-7F, 0x1.245278p-9F, 0x1.dfa32p-12F};
#else
static const Real twelfth[] = {0x1.5555555555555p-4, 0x1.5555555555555p-58};
static const Real pow_series[] = {
    0x1.9999999999b31p-7, 0x1.2492492457b48p-9,  0x1.c71c722d9a955p-12, 0x1.745ce9cfb0591p-14,
    0x1.3b1eefde7335p-16, 0x1.0f7f8adc539d4p-18, 0x1.0e464736e6f95p-20};
#endif

/* The sum of a number and a far smaller one. */
typedef struct {
    Reals high, low;
} Extended;

SIMD_INLINE Extended extended_product(Extended a, Reals b) {
    Reals high = a.high * b;
    return (Extended){high, fused(a.low, b, fused(a.high, b, -high))};
}

/* a b + c, for a c that is zero or the larger term. */
SIMD_INLINE Extended extended_fused(Reals a, Reals b, Reals c) {
    Reals high = fused(a, b, c);
    return (Extended){high, fused(a, b, c - high)};
}

/* s = f / (1 + f/2) */
SIMD_INLINE Extended extended_ratio(Reals f) {
    Reals half = f * 0.5F;
    Reals inverse = 1 / (1 + half);
    Reals s = f * inverse;
    return (Extended){s, fused(-s, half, f - s) * inverse};
}

/* log(1 + f), from s and pow_series(s^2) */
SIMD_INLINE Extended sum_log_series(Extended s, Reals square, Reals series) {
    Extended cube = extended_product((Extended){square, fused(s.high, s.high, -square)}, s.high);
    Extended factor = extended_fused(square, series, splat(twelfth[0]));
    Extended sum = extended_fused(cube.high, factor.high, s.high);
    /* s.low counts by the slope, 1 + s^2/4 + s^4/16 + ... */
    Reals slope = fused(square, fused(square, splat(0.0625F), splat(0.25F)), splat(1));
    Reals low = fused(cube.high, factor.low + twelfth[1], cube.low * factor.high);
    return (Extended){sum.high, sum.low + fused(s.low, slope, low)};
}

/* log |x|, for a normal x. Returns false only if every |x| is. */
SIMD_INLINE bool extended_log(Extended y[BATCH], const Reals x[BATCH]) {
    Reals k[BATCH];
    Extended s[BATCH];
    Reals square[BATCH];
    FOR_BATCH (i) {
        Split split = split_exponent(magnitude(x[i]), (Real)M_SQRT1_2);
        k[i] = split.k;
        s[i] = extended_ratio(split.f);
        square[i] = s[i].high * s[i].high;
    }
    Reals series[BATCH];
    POLYNOMIAL(series, pow_series, square);
    FOR_BATCH (i) {
        Extended part = sum_log_series(s[i], square[i], series[i]);
        Reals whole = k[i] * short_ln2[0];
        y[i].high = whole + part.high;
        y[i].low = ((whole - y[i].high) + part.high) + fused(k[i], splat(short_ln2[1]), part.low);
    }
    return may_exceed(k, USUAL_K_LIMIT);
}

/* Mends `power`, which is |x|^y = e^product where both it and x are normal. Zeros, NaNs, negative
 * bases and underflow fill whole arrays, so they stay in vector code; the C library has the rest.
 */
RARE_PATH Reals pow_unusual(Reals x, Reals y, Reals product, Reals power) {
    Mask zero = (x == 0) & (y > 0);
    Mask missing = (is_nan(x) & (y != 0)) | (is_nan(y) & (x != 1));
    Mask normal = (magnitude(x) >= LEAST_NORMAL) & (magnitude(x) < INFINITY) & ~is_nan(product);
    Mask parity_known = (magnitude(y) < ROUNDER / 4) | (x > 0);
    Reals rounded = y + ROUNDER;
    Mask whole = rounded - ROUNDER == y;
    Words negative_and_odd = (Words)(whole & (Mask)x) & (Words)rounded << (REAL_BITS - 1);
    power = flip_sign(negative_and_odd, zero_where(zero, mend_range(product, power)));
    power = choose(missing | ((x < 0) & ~whole), splat(NAN), power);
    Mask left = ~(((zero | normal) & parity_known) | missing);
    if (any(left)) {
        for (int lane = 0; lane < LANES; lane++) {
            if (left[lane]) {
                power[lane] = BY_WIDTH(powf, pow)(x[lane], y[lane]);
            }
        }
    }
    return power;
}

SIMD_INLINE void pow_batch(Reals power[BATCH], const Reals x[2 * BATCH]) {
    const Reals *y = x + BATCH;
    Extended logarithm[BATCH];
    bool unusual = extended_log(logarithm, x);
    Reals high[BATCH];
    Reals low[BATCH];
    Mask negative = {0};
    FOR_BATCH (i) {
        Extended product = extended_product(logarithm[i], y[i]);
        high[i] = product.high;
        low[i] = product.low;
        negative |= (Mask)x[i];
    }
    unusual |= any(negative);
    unusual |= may_exceed(high, EXP_NORMAL_LIMIT);
    Reduced reduced[BATCH];
    Reals tail[BATCH];
    exp_in_parts(reduced, tail, high, low);
    FOR_BATCH (i) {
        power[i] = scale(one_plus(reduced[i].r, tail[i]), reduced[i].exponent);
    }
    if (RARELY(unusual)) {
        FOR_BATCH (i) {
            power[i] = pow_unusual(x[i], y[i], high[i], power[i]);
        }
    }
}

MATH_STEP(POWER, pow_batch)
