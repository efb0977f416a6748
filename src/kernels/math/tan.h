/* With |x| = n pi/2 + r, tan |x| is tan r for an even n, and -1 / tan r for an odd one. */
#pragma once

#include "kernels/math/sincos.h"

/* tan r = r + r^3 tan_series(r^2) for |r| a little over pi/4 */
#if REAL_BITS == 32
static const Real tan_series[] = {0x1.55557p-2F,  0x1.11095ap-3F,   0x1.bb9798p-5F, 0x1.5544dap-6F,
                                  0x1.889b76p-7F, -0x1.5b4b66p-10F, 0x1.4b4362p-8F};
#else
static const Real tan_series[] = {
    0x1.555555555555ep-2,  0x1.11111111105d3p-3,   0x1.ba1ba1babf1f7p-5,  0x1.664f485d2a17p-6,
    0x1.226e3a80c6133p-7,  0x1.d6d2e7ca37499p-9,   0x1.7db18d5c4e291p-10, 0x1.34bc2b490a579p-11,
    0x1.ff2d9502c231ep-13, 0x1.5e7de25fbe6cdp-14,  0x1.19ec4e88c2bd9p-14, -0x1.adfcf60b550ccp-16,
    0x1.97fadf9df3064p-15, -0x1.9743c578be288p-16, 0x1.48d1a115d1c71p-17};
#endif

SIMD_INLINE void tan_batch(Reals y[BATCH], const Reals x[BATCH]) {
    bool huge = any_exceeds(x, REDUCTION_LIMIT);
    Words n[BATCH];
    Reals r[BATCH];
    Reals low[BATCH];
    Reals square[BATCH];
    FOR_BATCH (i) {
        Reals rounded = fused(magnitude(x[i]), splat((Real)M_2_PI), splat(ROUNDER));
        n[i] = (Words)rounded;
        r[i] = reduce_by_half_pi(magnitude(x[i]), rounded - ROUNDER, &low[i]);
        square[i] = r[i] * r[i];
    }
    POLYNOMIAL(y, tan_series, square);
    FOR_BATCH (i) {
        /* The low part counts by the slope, 1 + tan^2 r, which is near 1 + 3/2 r^2. */
        Reals sloped = fused(low[i] * 1.5F, square[i], low[i]);
        Reals tail = fused(r[i] * square[i], y[i], sloped);
        Reals t = r[i] + tail;
        /* The rounding errors of t and of its inverse are put back. */
        Reals inverse = -1 / t;
        Reals error = fused((r[i] - t) + tail, inverse, fused(t, inverse, splat(1)));
        y[i] = flip_sign((Words)x[i], choose(is_odd(n[i]), fused(error, inverse, inverse), t));
    }
    if (RARELY(huge)) {
        FOR_BATCH (i) {
            y[i] = from_libm_beyond(REDUCTION_LIMIT, LIBM(tan), x[i], y[i]);
        }
    }
}

MATH_STEP(TAN, tan_batch)
