#include "kernels/pack/table.h"

#define PACK_TABLE pack_baseline
#define PACK_BYTES 16
#define PACK_SHUFFLES_BYTES 0
#include "kernels/pack/packers.h"
