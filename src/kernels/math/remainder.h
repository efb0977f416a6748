/* C's fmod, and Python's % and //, with NumPy's bits. With n the integer nearest to |x / y|,
 * |x| - n |y| is representable, so a fused multiply-add gives it exactly. The other two follow
 * from fmod by the steps that NumPy takes, since their roundings show in the result. */
#pragma once

#include "kernels/math/batch.h"

/* Below this, adding ROUNDER rounds a quotient to an integer that is off by less than 1. */
#define QUOTIENT_LIMIT BY_WIDTH(0x1p22F, 0x1p51)

SIMD_INLINE Mask is_hard_division(Reals x, Reals y) {
    return (magnitude(x) / magnitude(y) >= QUOTIENT_LIMIT) | (magnitude(y) == INFINITY);
}

RARE_PATH Reals fmod_from_libm(Reals x, Reals y, Reals rest) {
    Mask hard = is_hard_division(x, y);
    for (int lane = 0; lane < LANES; lane++) {
        if (hard[lane]) {
            rest[lane] = BY_WIDTH(fmodf, fmod)(x[lane], y[lane]);
        }
    }
    return rest;
}

SIMD_INLINE void fmod_batch(Reals rest[BATCH], const Reals x[2 * BATCH]) {
    const Reals *y = x + BATCH;
    Mask hard = {0};
    FOR_BATCH (i) {
        Reals a = magnitude(x[i]);
        Reals b = magnitude(y[i]);
        hard |= is_hard_division(x[i], y[i]);
        Reals nearest = fused(ROUNDER - (a / b + ROUNDER), b, a);
        rest[i] = with_sign_of(x[i], nearest + only_where(nearest < 0, b));
    }
    if (RARELY(any(hard))) {
        FOR_BATCH (i) {
            rest[i] = fmod_from_libm(x[i], y[i], rest[i]);
        }
    }
}

/* Where cutting the quotient off rounded it up. */
SIMD_INLINE Mask has_wrong_sign(Reals rest, Reals y) {
    return flip_sign((Words)y, rest) < 0;
}

SIMD_INLINE void remainder_batch(Reals rest[BATCH], const Reals x[2 * BATCH]) {
    const Reals *y = x + BATCH;
    fmod_batch(rest, x);
    FOR_BATCH (i) {
        Reals moved = rest[i] + only_where(has_wrong_sign(rest[i], y[i]), y[i]);
        rest[i] = with_sign_of(y[i], magnitude(moved));
    }
}

SIMD_INLINE void floor_divide_batch(Reals quotient[BATCH], const Reals x[2 * BATCH]) {
    const Reals *y = x + BATCH;
    Reals rest[BATCH];
    fmod_batch(rest, x);
    FOR_BATCH (i) {
        Reals near = (x[i] - rest[i]) / y[i] - only_where(has_wrong_sign(rest[i], y[i]), splat(1));
        Reals whole = round_down(near);
        whole += only_where(near - whole > 0.5F, splat(1));
        whole = choose(y[i] == 0, x[i] * INFINITY, whole);
        quotient[i] = with_sign_of(flip_sign((Words)y[i], x[i]), magnitude(whole));
    }
}

MATH_STEP(FLOAT_FMOD, fmod_batch)
MATH_STEP(FLOAT_REMAINDER, remainder_batch)
MATH_STEP(FLOAT_FLOOR_DIVIDE, floor_divide_batch)
