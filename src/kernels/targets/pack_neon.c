#include "kernels/pack/table.h"

#ifdef __aarch64__
#define PACK_TABLE pack_neon
#define PACK_BYTES 16
#define PACK_SHUFFLES_BYTES 1
#include "kernels/pack/packers.h"
#endif
