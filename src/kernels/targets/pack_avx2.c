#ifdef __x86_64__
#include "kernels/simd/avx2.h"

#define PACK_TABLE pack_avx2
#define PACK_SHUFFLES_BYTES 1
#include "kernels/pack/packers.h"
#endif
