/* The transposing packer. The side that is taken to lie in main memory is
 * walked in strips of a few rows, a whole cache line of each at a time, while the next strip is
 * fetched. At a power-of-two pitch the rows of a strip share one set of every cache, so there may
 * be no more of them than a set has ways. */
#pragma once

#include "base/memory.h"
#include "base/numbers.h"
#include "kernels/pack/shuffle.h"

enum { CACHE_WAYS = 8, STAGE_BYTES = 8 << 10 };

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

SIMD_INLINE Corner layer_at(Corner corner, PackAxis layers, ptrdiff_t layer) {
    corner.target += layer * layers.target;
    corner.source += layer * layers.source;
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

/* Any rectangle. Blocks that would pass its far edges step back, perhaps beyond its near ones. */
SIMD_INLINE void transpose_ragged(Corner corner, ptrdiff_t rows, ptrdiff_t columns,
                                  ptrdiff_t size) {
    const ptrdiff_t height = VECTOR_BYTES / size;
    const ptrdiff_t width = SEGMENT_BYTES / size;
    for (ptrdiff_t column = 0; column < columns; column += width) {
        for (ptrdiff_t row = 0; row < rows; row += height) {
            ptrdiff_t top = lesser(row, rows - height);
            transpose_block(corner_at(corner, top, lesser(column, columns - width), size), size);
        }
    }
}

/* A rectangle of whole blocks, of constant extents. */
SIMD_INLINE void transpose_whole(Corner corner, ptrdiff_t rows, ptrdiff_t columns, ptrdiff_t size) {
    UNROLLED for (ptrdiff_t column = 0; column < columns; column += SEGMENT_BYTES / size) {
        UNROLLED for (ptrdiff_t row = 0; row < rows; row += VECTOR_BYTES / size) {
            transpose_block(corner_at(corner, row, column, size), size);
        }
    }
}

/* One side of the plane, as rows of contiguous bytes. */
typedef struct {
    const char *first;
    const char *next_plane; /* or NULL */
    ptrdiff_t count, pitch, bytes;
} Rows;

SIMD_INLINE void prefetch(const char *address) {
    __builtin_prefetch(address, 0, 2);
}

/* The strip to fetch during the one at `row`, or NULL. It may overlap that one. */
SIMD_INLINE const char *strip_after(const Rows *rows, ptrdiff_t row, ptrdiff_t strip) {
    if (row + strip < rows->count) {
        return rows->first + lesser(row + strip, rows->count - strip) * rows->pitch;
    }
    return rows->count >= strip ? rows->next_plane : NULL;
}

SIMD_INLINE void prefetch_strip(const char *first, ptrdiff_t at, ptrdiff_t pitch, ptrdiff_t strip) {
    if (first) {
        UNROLLED for (ptrdiff_t row = 0; row < strip; row++) {
            prefetch(first + at + row * pitch);
        }
    }
}

/* One layer of a strip that is `thickness` rows thick, of `strip` in a whole one. */
SIMD_INLINE void transpose_layer(Corner start, const Rows *rows, const char *ahead,
                                 ptrdiff_t thickness, ptrdiff_t strip, bool gathers,
                                 ptrdiff_t size) {
    const ptrdiff_t line = CACHE_LINE / size;
    const ptrdiff_t length = rows->bytes / size;
    for (ptrdiff_t at = 0; at < length; at += line) {
        ptrdiff_t along = lesser(line, length - at);
        prefetch_strip(ahead, (at + along) * size - 1, rows->pitch, strip);
        Corner corner = corner_at(start, gathers ? 0 : at, gathers ? at : 0, size);
        if (thickness == strip && along == line) {
            transpose_whole(corner, gathers ? strip : line, gathers ? line : strip, size);
        } else {
            transpose_ragged(corner, gathers ? thickness : along, gathers ? along : thickness,
                             size);
        }
    }
}

/* `gathers` says whether `rows` are the source's or the target's. */
SIMD_INLINE void transpose_strips(Corner origin, const Rows *rows, PackAxis layers, bool gathers,
                                  ptrdiff_t size) {
    const ptrdiff_t strip =
        greater(lesser(CACHE_LINE / size, CACHE_WAYS), gathers ? 1 : SEGMENT_BYTES / size);
    for (ptrdiff_t row = 0; row < rows->count; row += strip) {
        const char *ahead = strip_after(rows, row, strip);
        Corner corner = corner_at(origin, gathers ? row : 0, gathers ? 0 : row, size);
        prefetch_strip(ahead, 0, rows->pitch, strip);
        for (ptrdiff_t layer = 0; layer < layers.count; layer++) {
            transpose_layer(layer_at(corner, layers, layer), rows,
                            ahead ? ahead + layer * rows->bytes : NULL,
                            lesser(strip, rows->count - row), strip, gathers, size);
        }
    }
}

SIMD_INLINE void stage_row(char *stage, const char *source, const char *ahead, ptrdiff_t bytes) {
    ptrdiff_t at = 0;
    for (; at + CACHE_LINE <= bytes; at += CACHE_LINE) {
        prefetch(ahead + at);
        UNROLLED for (int part = 0; part < CACHE_LINE; part += VECTOR_BYTES) {
            store_uint64(stage + at + part, load_uint64(source + at + part));
        }
    }
    prefetch(ahead + bytes - 1);
    for (; at < bytes; at += SEGMENT_BYTES) {
        ptrdiff_t from = lesser(at, bytes - SEGMENT_BYTES);
        memcpy(stage + from, source + from, SEGMENT_BYTES);
    }
}

/* For blocks that are taller than a strip may be: their rows are first copied, one by one. */
SIMD_INLINE void transpose_staged(Corner origin, const Rows *rows, ptrdiff_t size) {
    const ptrdiff_t height = VECTOR_BYTES / size;
    const ptrdiff_t pitch = STAGE_BYTES / height;
    _Alignas(CACHE_LINE) char stage[STAGE_BYTES];
    for (ptrdiff_t done = 0; done < rows->bytes; done += pitch) {
        ptrdiff_t at = lesser(done, rows->bytes - SEGMENT_BYTES);
        ptrdiff_t bytes = lesser(pitch, rows->bytes - at);
        for (ptrdiff_t next = 0; next < rows->count; next += height) {
            ptrdiff_t top = lesser(next, rows->count - height);
            for (ptrdiff_t row = top; row < top + height; row++) {
                const char *first = rows->first + at;
                stage_row(stage + (row - top) * pitch, first + row * rows->pitch,
                          first + lesser(row + CACHE_WAYS, rows->count - 1) * rows->pitch, bytes);
            }
            Corner corner = corner_at(origin, top, at / size, size);
            corner.source = stage;
            corner.source_pitch = pitch;
            transpose_ragged(corner, height, bytes / size, size);
        }
    }
}

SIMD_INLINE void transpose(const Plane *p, ptrdiff_t size) {
    Corner origin = {p->target, p->source, p->outer.target, p->inner.source};
    Rows sources = {p->source, p->next_source, p->inner.count, p->inner.source,
                    p->outer.count * size};
    Rows targets = {p->target, p->next_target, p->outer.count, p->outer.target,
                    p->inner.count * size};
    if (p->scatters) {
        transpose_strips(origin, &targets, p->layers, false, size);
    } else if (VECTOR_BYTES / size <= CACHE_WAYS) {
        transpose_strips(origin, &sources, p->layers, true, size);
    } else {
        for (ptrdiff_t layer = 0; layer < p->layers.count; layer++) {
            Corner corner = layer_at(origin, p->layers, layer);
            sources.first = corner.source;
            transpose_staged(corner, &sources, size);
        }
    }
}
