#ifdef __x86_64__
#include "kernels/simd/avx512.h"

#define REAL_BITS 32
#define STEP(name) name##_float32_avx512
#include "kernels/math/functions.h"
#endif
