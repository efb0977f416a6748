#include "kernels/pack/table.h"

#ifdef __x86_64__
#define PACK_TABLE pack_avx2
#define PACK_BYTES 32
#define PACK_SHUFFLES_BYTES 1
#include "kernels/pack/packers.h"
#endif
