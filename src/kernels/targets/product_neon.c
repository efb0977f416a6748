#ifdef __aarch64__
#include "kernels/simd/neon.h"

#define PRODUCT_TABLE product_neon
enum { TILE_VECTORS = 3, TILE_COLUMNS = 8, BLOCK_DEPTH = 256 };

#include "kernels/product/table.h"
#endif
