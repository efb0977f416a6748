/* log x = k ln 2 + log(1 + f), and the same in bases 2 and 10. */
#pragma once

#include "kernels/math/logarithm.h"

/* Each is a sum of two parts, and any k times the first of short_log10_2 is exact. */
#if REAL_BITS == 32
static const Real log2_e[] = {0x1.715476p+0F, 0x1.4ae0cp-26F};
static const Real log10_e[] = {0x1.bcb7b2p-2F, -0x1.5b235ep-27F};
static const Real short_log10_2[] = {0x1.3442p-2F, -0x1.95ec1p-19F};
#else
static const Real log2_e[] = {0x1.71547652b82fep+0, 0x1.777d0ffda0d24p-56};
static const Real log10_e[] = {0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57};
static const Real short_log10_2[] = {0x1.34413509f78p-2, 0x1.fef311f12b358p-46};
#endif

/* The bound of float64 needs the split at which the two terms cancel least. */
#define IN_BASE_LEAST BY_WIDTH(LOG_LEAST, M_SQRT1_2)

/* y = k log_2 + log_e log(1 + f). The error before the last rounding is small enough that a power
 * of the base gives its exponent exactly. A log_2 of NULL is 1. */
SIMD_INLINE void in_base(Reals y[BATCH], const Reals k[BATCH], const Reals f[BATCH],
                         const Real *log_2, const Real *log_e) {
    Reals factor[BATCH];
    log_in_parts(factor, y, f);
    FOR_BATCH (i) {
        Reals whole = log_2 ? k[i] * log_2[0] : k[i];
        Reals head = whole + f[i] * log_e[0];
        Reals low = fused(f[i], splat(log_e[1]), fused(f[i], splat(log_e[0]), whole - head));
        low = log_2 ? fused(k[i], splat(log_2[1]), low) : low;
        y[i] = head + fused(factor[i] * log_e[0], y[i], low);
    }
}

SIMD_INLINE void log2_of_split(Reals y[BATCH], const Reals k[BATCH], const Reals f[BATCH]) {
    in_base(y, k, f, NULL, log2_e);
}

SIMD_INLINE void log10_of_split(Reals y[BATCH], const Reals k[BATCH], const Reals f[BATCH]) {
    in_base(y, k, f, short_log10_2, log10_e);
}

typedef void OfSplit(Reals *y, const Reals *k, const Reals *f);

SIMD_INLINE void logarithm_by(OfSplit *of_split, Real least, Reals y[BATCH], const Reals x[BATCH]) {
    Reals k[BATCH];
    Reals f[BATCH];
    FOR_BATCH (i) {
        Split split = split_exponent(x[i], least);
        k[i] = split.k;
        f[i] = split.f;
    }
    if (RARELY(may_exceed(k, USUAL_K_LIMIT))) {
        /* A subnormal x is 2^-64 times a normal one. */
        FOR_BATCH (i) {
            Mask normal = x[i] >= LEAST_NORMAL;
            Split split = split_exponent(choose(normal, x[i], x[i] * 0x1p64F), least);
            k[i] = split.k - zero_where(normal, splat(64));
            f[i] = split.f;
        }
        of_split(y, k, f);
        FOR_BATCH (i) {
            y[i] = log_limits(x[i], y[i]);
        }
        return;
    }
    of_split(y, k, f);
}

SIMD_INLINE void log_batch(Reals y[BATCH], const Reals x[BATCH]) {
    logarithm_by(log_of_split, LOG_LEAST, y, x);
}

SIMD_INLINE void log2_batch(Reals y[BATCH], const Reals x[BATCH]) {
    logarithm_by(log2_of_split, IN_BASE_LEAST, y, x);
}

SIMD_INLINE void log10_batch(Reals y[BATCH], const Reals x[BATCH]) {
    logarithm_by(log10_of_split, IN_BASE_LEAST, y, x);
}

MATH_STEP(LOG, log_batch)
MATH_STEP(LOG2, log2_batch)
MATH_STEP(LOG10, log10_batch)
