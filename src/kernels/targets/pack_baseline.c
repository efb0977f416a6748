#include "kernels/simd/baseline.h"

#define PACK_TABLE pack_baseline
#define PACK_SHUFFLES_BYTES 0
#include "kernels/pack/packers.h"
