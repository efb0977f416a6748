/* The transposing packer. It moves squares of one cache line each way, so that every line on
 * either side is finished at one visit: at a power-of-two pitch, the rows of a square share one set
 * of the cache and will not wait there. */
#pragma once

#include "base/memory.h"
#include "base/numbers.h"
#include "kernels/pack/shuffle.h"

enum { CACHE_WAYS = 8 };

typedef struct {
    char *target;
    const char *source;
    ptrdiff_t target_pitch, source_pitch;
} Corner;

SIMD_INLINE Corner corner_at(Corner corner, ptrdiff_t row, ptrdiff_t column, ptrdiff_t size) {
    corner.target += column * corner.target_pitch + row * size;
    corner.source += row * corner.source_pitch + column * size;
    return corner;
}

/* A vector of the source's rows by a segment of its columns. */
SIMD_INLINE void transpose_block(Corner corner, ptrdiff_t size) {
    const int side = (int)(SEGMENT_BYTES / size);
    Vector deck[SEGMENT_BYTES];
    UNROLLED for (int row = 0; row < side; row++) {
        deck[row] =
            load_segments(corner.source + row * corner.source_pitch, side * corner.source_pitch);
    }
    riffle(deck, side, size, side);
    UNROLLED for (int column = 0; column < side; column++) {
        store_uint64(corner.target + column * corner.target_pitch, deck[column]);
    }
}

SIMD_INLINE void transpose_square(Corner corner, ptrdiff_t size) {
    const ptrdiff_t side = CACHE_LINE / size;
    const ptrdiff_t height = VECTOR_BYTES / size;
    _Alignas(CACHE_LINE) char lines[CACHE_LINE][CACHE_LINE];
    if (height > CACHE_WAYS) {
        _Pragma("GCC unroll 4") for (ptrdiff_t row = 0; row < side; row++) {
            UNROLLED for (int at = 0; at < CACHE_LINE; at += VECTOR_BYTES) {
                store_uint64(lines[row] + at,
                             load_uint64(corner.source + row * corner.source_pitch + at));
            }
        }
        corner.source = lines[0];
        corner.source_pitch = CACHE_LINE;
    }
    for (ptrdiff_t row = 0; row < side; row += height) {
        if (size < 4) {
            for (ptrdiff_t column = 0; column < side; column += SEGMENT_BYTES / size) {
                transpose_block(corner_at(corner, row, column, size), size);
            }
            continue;
        }
        UNROLLED for (ptrdiff_t column = 0; column < side; column += SEGMENT_BYTES / size) {
            transpose_block(corner_at(corner, row, column, size), size);
        }
    }
}

/* Part of a square. Blocks that would pass its far edges step back, perhaps out of the square. */
SIMD_INLINE void transpose_edge(Corner corner, ptrdiff_t rows, ptrdiff_t columns, ptrdiff_t size) {
    const ptrdiff_t height = VECTOR_BYTES / size;
    const ptrdiff_t width = SEGMENT_BYTES / size;
    for (ptrdiff_t row = 0; row < rows; row += height) {
        for (ptrdiff_t column = 0; column < columns; column += width) {
            transpose_block(corner_at(corner, lesser(row, rows - height),
                                      lesser(column, columns - width), size),
                            size);
        }
    }
}

SIMD_INLINE void transpose_at(const Plane *p, ptrdiff_t row, ptrdiff_t column, ptrdiff_t size) {
    const ptrdiff_t side = CACHE_LINE / size;
    Corner corner = {p->target, p->source, p->outer.target, p->inner.source};
    corner = corner_at(corner, row, column, size);
    ptrdiff_t rows = p->inner.count - row;
    ptrdiff_t columns = p->outer.count - column;
    if (rows >= side && columns >= side) {
        transpose_square(corner, size);
    } else {
        transpose_edge(corner, lesser(rows, side), lesser(columns, side), size);
    }
}

SIMD_INLINE void prefetch_lines(const char *first, ptrdiff_t pitch, ptrdiff_t count) {
    _Pragma("GCC unroll 4") for (ptrdiff_t line = 0; line < count; line++) {
        __builtin_prefetch(first + line * pitch, 0, 2);
    }
}

/* Follows the rows of the side with the greater pitch, which is the one in main memory, a strip of
 * them at a time, while the next strip is fetched. */
SIMD_INLINE void transpose(const Plane *plane, ptrdiff_t size) {
    const Plane p = *plane;
    const ptrdiff_t side = CACHE_LINE / size;
    const bool gathers = magnitude(p.inner.source) >= magnitude(p.outer.target);
    const ptrdiff_t rows = gathers ? p.inner.count : p.outer.count;
    const ptrdiff_t length = gathers ? p.outer.count : p.inner.count;
    const ptrdiff_t pitch = gathers ? p.inner.source : p.outer.target;
    const char *first_row = gathers ? p.source : p.target;
    const char *next_plane = gathers ? p.next_source : p.next_target;
    for (ptrdiff_t row = 0; row < rows; row += side) {
        ptrdiff_t left = rows - row - side;
        const char *ahead = left > 0 ? first_row + (row + side) * pitch : next_plane;
        ptrdiff_t ahead_rows = ahead ? lesser(side, left > 0 ? left : rows) : 0;
        for (ptrdiff_t at = 0; at < length; at += side) {
            if (ahead_rows > 0) {
                prefetch_lines(ahead + at * size, pitch, ahead_rows);
            }
            transpose_at(&p, gathers ? row : at, gathers ? at : row, size);
        }
        if (ahead_rows > 0) {
            prefetch_lines(ahead + length * size - 1, pitch, ahead_rows);
        }
    }
}
