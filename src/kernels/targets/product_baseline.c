#include "kernels/simd/baseline.h"

#define PRODUCT_TABLE product_baseline
enum { TILE_VECTORS = 2, TILE_COLUMNS = 4, BLOCK_DEPTH = 256 };

#include "kernels/product/table.h"
