#ifdef __aarch64__
#include "kernels/simd/neon.h"

#define PACK_TABLE pack_neon
#define PACK_SHUFFLES_BYTES 1
#include "kernels/pack/packers.h"
#endif
