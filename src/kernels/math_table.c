#include "kernels/math.h"

/* Each is defined by its stub in kernels/targets/. */
extern const MathTable math_baseline, math_avx2, math_avx512, math_neon;

const MathTable *math_table(Isa isa) {
    static const MathTable *const tables[ISA_COUNT] = {
        [ISA_BASELINE] = &math_baseline,
#if defined(__x86_64__)
        [ISA_AVX2] = &math_avx2,
        [ISA_AVX512] = &math_avx512,
#elif defined(__aarch64__)
        [ISA_NEON] = &math_neon,
#endif
    };
    return tables[isa] ? tables[isa] : &math_baseline;
}
