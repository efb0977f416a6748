#ifdef __x86_64__
#include "kernels/math/libm.h"

const MathTable math_avx512 = {
    .functions = {[OP_ERF] = {erf_float32, erf_float64}, [OP_ERFC] = {erfc_float32, erfc_float64}},
};
#endif
