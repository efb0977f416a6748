#ifdef __x86_64__
#include "kernels/simd/avx2.h"

#define REAL_BITS 64
#define STEP(name) name##_float64_avx2
#include "kernels/math/functions.h"
#endif
