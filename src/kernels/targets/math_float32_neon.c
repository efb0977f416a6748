#ifdef __aarch64__
#include "kernels/simd/neon.h"

#define REAL_BITS 32
#define STEP(name) name##_float32_neon
#include "kernels/math/functions.h"
#endif
