#ifdef __aarch64__
#include "kernels/simd/neon.h"

#define REAL_BITS 64
#define STEP(name) name##_float64_neon
#include "kernels/math/functions.h"
#endif
