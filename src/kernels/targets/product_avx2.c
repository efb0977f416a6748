#ifdef __x86_64__
#include "kernels/simd/avx2.h"

#define PRODUCT_TABLE product_avx2
enum { TILE_VECTORS = 3, TILE_COLUMNS = 4, BLOCK_DEPTH = 256 };

#include "kernels/product/table.h"
#endif
