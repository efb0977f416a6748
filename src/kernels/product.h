/* What a contraction needs from the CPU: packers, a micro-kernel and block sizes for each element
 * type, in one const table per instruction set. The caller owns all memory.
 *
 * A panel holds `width` rows of an operand, depth by depth: element (row, depth) is at index
 * depth * width + row. The micro-kernel multiplies a panel of the output's rows by a panel of its
 * columns. Tensors are reached through vectors of byte offsets, so any strides will do. */
#pragma once

#include "base/cpu.h"
#include "base/type.h"

enum { MAX_BOX_ROWS = 2048, MAX_TILE_ROWS = 48, MAX_TILE_COLUMNS = 8, MAX_TILE_BYTES = 1536 };

/* Where a vector of offsets moves by one element: `length` times in a row, `period` entries apart.
 * The pattern repeats to the vector's end. A length of 1 promises nothing. */
typedef struct {
    ptrdiff_t period, length;
} UnitRun;

typedef struct {
    ptrdiff_t *offsets;
    ptrdiff_t count;
    UnitRun run;
} Scatter;

/* Element (row, depth) is read at source + rows->offsets[row] + depths->offsets[depth], which need
 * not be aligned. The last panel is filled up with zeros. */
typedef struct {
    char *panels;
    ptrdiff_t panel_stride;
    const char *source;
    const Scatter *rows; /* at most MAX_BOX_ROWS */
    const Scatter *depths;
} Packing;

/* How values reach the output: it becomes alpha * value + beta * output. */
typedef struct {
    const void *alpha; /* one element, or NULL for 1 */
    const void *beta;  /* likewise */
    bool overwrites;   /* the output is not read, and beta is ignored */
} Scaling;

typedef struct {
    const char *row_panel, *column_panel;
    ptrdiff_t depth;
    char *output;
    const ptrdiff_t *row_offsets, *column_offsets;
    ptrdiff_t rows, columns;
    bool whole_vectors; /* the rows come in contiguous groups of `lanes` */
    Scaling scaling;
    const void *context; /* the kernel's own */
    char *scalars;       /* the call's, for a kernel that runs a program */
} ProductTile;

/* A matrix whose rows are contiguous, a vector and a contiguous result. None need be aligned. */
typedef struct {
    const char *matrix;
    ptrdiff_t rows, columns, pitch;
    const char *vector;
    ptrdiff_t stride; /* of the vector; used only where it has an element for each row */
    char *result;
} MatrixVector;

typedef struct {
    int rows, columns; /* the widths of the two kinds of panel */
    int lanes;         /* elements in a vector; divides `rows` */
    int depth;         /* the most that one block sums; results' bits depend on it */
    bool keeps_depth;  /* blocks may not be thinned to suit the caches */
    int cost;          /* of one depth of a tile, in tenths of a cycle */
    void (*pack_rows)(const Packing *packing);
    void (*pack_columns)(const Packing *packing);
    /* Updates a tile of at most `rows` by `columns`. An element's bits do not depend on where in
     * which tile it lies. */
    void (*multiply)(const ProductTile *tile);
    /* Updates a tile of any size from `values`, whose columns are contiguous and `stride` bytes
     * apart, as `multiply` would. Reads no panel. */
    void (*update)(const ProductTile *tile, const char *values, ptrdiff_t stride);
    const void *context;
    /* Optional: `multiply` for a tile of any size, from the sources of the rows and of the columns.
     * The rows are contiguous in their source and in the output. */
    void (*multiply_unpacked)(const ProductTile *tile, const Packing sides[2]);
    /* Only for plain products: matrix @ vector, and vector @ matrix. A result's bits do not depend
     * on its place among the others. */
    void (*dot_rows)(const MatrixVector *product);
    void (*add_rows)(const MatrixVector *product);
} Microkernel;

/* For panels of FOLD_LANES rows and of FOLD_COLUMNS columns, which a fold reads. */
typedef struct {
    void (*pack_rows)(const Packing *packing);
    void (*pack_columns)(const Packing *packing);
} FoldPackers;

typedef struct {
    Microkernel float32, float64, complex64, complex128;
    FoldPackers fold32, fold64;
} ProductTable;

/* NULL for a type that has none. */
const Microkernel *product_microkernel(Isa isa, Type type);

/* For elements of 4 or 8 bytes. */
const FoldPackers *fold_packers(Isa isa, ptrdiff_t size);
