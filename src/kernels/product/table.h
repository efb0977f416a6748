/* Makes one instruction set's ProductTable. Its stub includes the SIMD header and defines
 * PRODUCT_TABLE, the table's name; TILE_VECTORS by TILE_COLUMNS, the sums that the micro-kernel
 * keeps in registers; and BLOCK_DEPTH. */
#pragma once

#include "ir/program.h"
#include "kernels/product/panels.h"

#define JOIN_EXPANDED(first, second) first##_##second
#define JOIN(first, second) JOIN_EXPANDED(first, second)

#define EACH(index, count) UNROLLED for (int index = 0; index < (count); index++)

/* Even, since a complex column is two real ones. */
enum { NARROW_COLUMNS = (TILE_COLUMNS + 2) / 4 * 2 };

_Static_assert(TILE_VECTORS *LANES_32 <= MAX_TILE_ROWS && (int)TILE_COLUMNS <= MAX_TILE_COLUMNS &&
                   TILE_VECTORS * TILE_COLUMNS * VECTOR_BYTES <= MAX_TILE_BYTES,
               "the tile is too large");

#define REAL float32
#define Real float
#define Vector Float32s
#define TYPE float32
#define PARTS 1
#include "kernels/product/multiply.h"
#define TYPE complex64
#define PARTS 2
#include "kernels/product/multiply.h"
#undef REAL
#undef Real
#undef Vector

#define REAL float64
#define Real double
#define Vector Float64s
#define TYPE float64
#define PARTS 1
#include "kernels/product/multiply.h"
#define TYPE complex128
#define PARTS 2
#include "kernels/product/multiply.h"

#define PACKER(name, size, width)                                                                  \
    static void name(const Packing *packing) {                                                     \
        pack_panels(size, width, packing);                                                         \
    }

PACKER(pack_fold_rows_32, 4, FOLD_LANES)
PACKER(pack_fold_rows_64, 8, FOLD_LANES)
PACKER(pack_fold_columns_32, 4, FOLD_COLUMNS)
PACKER(pack_fold_columns_64, 8, FOLD_COLUMNS)

/* The cost supposes two multiply-adds a cycle. */
#define PRODUCT_MICROKERNEL(type, size, parts)                                                     \
    .type = {.rows = TILE_VECTORS * VECTOR_BYTES / (size),                                         \
             .columns = TILE_COLUMNS / (parts),                                                    \
             .lanes = VECTOR_BYTES / (size),                                                       \
             .depth = BLOCK_DEPTH,                                                                 \
             .cost = 5 * TILE_VECTORS * TILE_COLUMNS,                                              \
             .pack_rows = pack_rows_##type,                                                        \
             .pack_columns = pack_columns_##type,                                                  \
             .multiply = multiply_##type,                                                          \
             .update = update_##type,                                                              \
             .multiply_unpacked = multiply_unpacked_##type,                                        \
             .dot_rows = dot_rows_##type,                                                          \
             .add_rows = add_rows_##type}

const ProductTable PRODUCT_TABLE = {
    PRODUCT_MICROKERNEL(float32, 4, 1),
    PRODUCT_MICROKERNEL(float64, 8, 1),
    PRODUCT_MICROKERNEL(complex64, 8, 2),
    PRODUCT_MICROKERNEL(complex128, 16, 2),
    .fold32 = {pack_fold_rows_32, pack_fold_columns_32},
    .fold64 = {pack_fold_rows_64, pack_fold_columns_64},
};
