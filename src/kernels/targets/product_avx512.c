#ifdef __x86_64__
#include "kernels/simd/avx512.h"

#define PRODUCT_TABLE product_avx512
enum { TILE_VECTORS = 3, TILE_COLUMNS = 8, BLOCK_DEPTH = 256 };

#include "kernels/product/table.h"
#endif
