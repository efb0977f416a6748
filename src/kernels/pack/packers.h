/* The vector packers, written once. A stub includes a SIMD header, defines PACK_TABLE (the table's
 * name) and PACK_SHUFFLES_BYTES (whether one instruction can reorder a segment's bytes), then
 * includes this.
 *
 * A ragged edge is covered by a last block that steps back over its neighbour, which is harmless
 * because source and target do not overlap. */
#pragma once

#include "base/numbers.h"
#include "kernels/pack/transpose.h"

#include "kernels/pack/search.h"

enum { BLOCK_BYTES = 2 * VECTOR_BYTES, READ_AHEAD = 1024 };

/* Asks for what a block of so many channels will read later, perhaps in the next box. */
SIMD_INLINE void read_ahead(const char *source, ptrdiff_t distance, int channels) {
    UNROLLED for (int at = 0; at < channels * BLOCK_BYTES; at += CACHE_LINE) {
        prefetch(address_plus(source, distance + at));
    }
}

SIMD_INLINE void reverse_vector(char *target, const char *source, ptrdiff_t size) {
    store_uint64(target,
                 reverse_groups(load_segments(source, -SEGMENT_BYTES), size, SEGMENT_BYTES));
}

SIMD_INLINE void reverse_block(char *target, const char *source, ptrdiff_t size) {
    reverse_vector(target, source, size);
    reverse_vector(target + VECTOR_BYTES, source - VECTOR_BYTES, size);
}

SIMD_INLINE void reverse(const Plane *plane, ptrdiff_t size) {
    const Plane p = *plane;
    const ptrdiff_t bytes = p.inner.count * size;
    for (ptrdiff_t row = 0; row < p.outer.count; row++) {
        char *target = p.target + row * p.outer.target;
        const char *source = p.source + row * p.outer.source + size - SEGMENT_BYTES;
        for (ptrdiff_t at = 0; at + BLOCK_BYTES <= bytes; at += BLOCK_BYTES) {
            read_ahead(source - at, -READ_AHEAD, 1);
            reverse_block(target + at, source - at, size);
        }
        for (ptrdiff_t done = bytes & -BLOCK_BYTES; done < bytes; done += VECTOR_BYTES) {
            ptrdiff_t at = lesser(done, bytes - VECTOR_BYTES);
            reverse_vector(target + at, source - at, size);
        }
    }
}

SIMD_INLINE Vector load_repeated(const char *source, ptrdiff_t size) {
    if (size == SEGMENT_BYTES) {
        return load_segments(source, 0);
    }
    union {
        uint8_t byte;
        uint16_t half;
        uint32_t word;
        uint64_t whole;
    } element = {.whole = 0};
    memcpy(&element, source, (size_t)lesser(size, sizeof element));
    return size == 1   ? (Vector)((Uint8s){0} + element.byte)
           : size == 2 ? (Vector)((Uint16s){0} + element.half)
           : size == 4 ? (Vector)((Uint32s){0} + element.word)
                       : (Vector){0} + element.whole;
}

SIMD_INLINE void fill(const Plane *plane, ptrdiff_t size) {
    const Plane p = *plane;
    const ptrdiff_t last = p.inner.count * size - VECTOR_BYTES;
    for (ptrdiff_t row = 0; row < p.outer.count; row++) {
        char *target = p.target + row * p.outer.target;
        Vector v = load_repeated(p.source + row * p.outer.source, size);
        for (ptrdiff_t at = 0; at < last; at += VECTOR_BYTES) {
            store_uint64(target + at, v);
        }
        store_uint64(target + last, v);
    }
}

/* Reads two vectors of pixels and stores the first `kept` of their channels, `pitch` apart. Two,
 * so that the deck can be cut in half whatever the number of channels. */
SIMD_INLINE void split_block(char *target, ptrdiff_t pitch, const char *source, ptrdiff_t size,
                             int channels, int kept) {
    const ptrdiff_t segment_span = (ptrdiff_t)channels * SEGMENT_BYTES;
    Vector deck[2 * MAX_CHANNELS];
    read_ahead(source, READ_AHEAD, channels);
    UNROLLED for (int index = 0; index < 2 * channels; index++) {
        ptrdiff_t at = index / channels * segment_span * SEGMENTS +
                       (ptrdiff_t)(index % channels) * SEGMENT_BYTES;
        deck[index] = load_segments(source + at, segment_span);
    }
    if (channels == 3) {
        riffle(deck, 2 * channels, size, 2 * (SEGMENT_BYTES / size));
    } else {
        unriffle(deck, 2 * channels, size, channels);
    }
    UNROLLED for (int index = 0; index < 2 * kept; index++) {
        store_uint64(target + index / 2 * pitch + (ptrdiff_t)(index % 2) * VECTOR_BYTES,
                     deck[index]);
    }
}

SIMD_INLINE void split(const Plane *plane, ptrdiff_t size, int channels) {
    const Plane p = *plane;
    const ptrdiff_t bytes = p.inner.count * size;
    for (ptrdiff_t done = 0; done < bytes; done += BLOCK_BYTES) {
        ptrdiff_t at = lesser(done, bytes - BLOCK_BYTES);
        split_block(p.target + at, p.outer.target, p.source + at * channels, size, channels,
                    channels);
    }
}

SIMD_INLINE void step(const Plane *plane, ptrdiff_t size, int channels) {
    const Plane p = *plane;
    /* The last element goes alone, since the gap after it may not be readable. */
    const ptrdiff_t bytes = (p.inner.count - 1) * size;
    for (ptrdiff_t row = 0; row < p.outer.count; row++) {
        char *target = p.target + row * p.outer.target;
        const char *source = p.source + row * p.outer.source;
        for (ptrdiff_t done = 0; done < bytes; done += BLOCK_BYTES) {
            ptrdiff_t at = lesser(done, bytes - BLOCK_BYTES);
            split_block(target + at, 0, source + at * channels, size, channels, 1);
        }
        memcpy(target + bytes, source + bytes * channels, (size_t)size);
    }
}

/* The inverse of split_block. */
SIMD_INLINE void join_block(char *target, const char *source, ptrdiff_t pitch, ptrdiff_t size,
                            int channels) {
    const ptrdiff_t segment_span = (ptrdiff_t)channels * SEGMENT_BYTES;
    Vector deck[2 * MAX_CHANNELS];
    UNROLLED for (int index = 0; index < 2 * channels; index++) {
        deck[index] =
            load_uint64(source + index / 2 * pitch + (ptrdiff_t)(index % 2) * VECTOR_BYTES);
    }
    if (channels == 3) {
        unriffle(deck, 2 * channels, size, 2 * (SEGMENT_BYTES / size));
    } else {
        riffle(deck, 2 * channels, size, channels);
    }
    UNROLLED for (int index = 0; index < 2 * channels; index++) {
        ptrdiff_t at = index / channels * segment_span * SEGMENTS +
                       (ptrdiff_t)(index % channels) * SEGMENT_BYTES;
        store_segments(target + at, segment_span, deck[index]);
    }
}

SIMD_INLINE void join(const Plane *plane, ptrdiff_t size, int channels) {
    const Plane p = *plane;
    const ptrdiff_t bytes = p.outer.count * size;
    for (ptrdiff_t done = 0; done < bytes; done += BLOCK_BYTES) {
        ptrdiff_t at = lesser(done, bytes - BLOCK_BYTES);
        join_block(p.target + at * channels, p.source + at, p.inner.source, size, channels);
    }
}

SIMD_INLINE void swap_block(char *target, const char *source, ptrdiff_t size) {
    UNROLLED for (int at = 0; at < BLOCK_BYTES; at += VECTOR_BYTES) {
        store_uint64(target + at, reverse_groups(load_uint64(source + at), 1, size));
    }
}

SIMD_INLINE ptrdiff_t swap_words(char *target, const char *source, ptrdiff_t bytes,
                                 ptrdiff_t size) {
    for (ptrdiff_t at = 0; at + BLOCK_BYTES <= bytes; at += BLOCK_BYTES) {
        read_ahead(source + at, READ_AHEAD, 1);
        swap_block(target + at, source + at, size);
    }
    return bytes & -BLOCK_BYTES;
}

static ptrdiff_t swap(char *target, const char *source, ptrdiff_t bytes, ptrdiff_t word_size) {
    switch (word_size) {
    case 2:
        return swap_words(target, source, bytes, 2);
    case 4:
        return swap_words(target, source, bytes, 4);
    case 8:
        return swap_words(target, source, bytes, 8);
    case 16:
        return swap_words(target, source, bytes, 16);
    default:
        return 0;
    }
}

#ifdef SIMD_STORES_SELECTED
SIMD_INLINE ptrdiff_t copy_selected_of(char *target, const char *source, const char *mask,
                                       ptrdiff_t count, ptrdiff_t size) {
    ptrdiff_t at = 0;
    for (; (count - at) * size >= VECTOR_BYTES; at += VECTOR_BYTES / size) {
        store_selected(target + at * size, load_uint64(source + at * size), mask + at, size);
    }
    return at;
}

static ptrdiff_t copy_selected(char *target, const char *source, const char *mask, ptrdiff_t count,
                               ptrdiff_t size) {
    return size == 1   ? copy_selected_of(target, source, mask, count, 1)
           : size == 2 ? copy_selected_of(target, source, mask, count, 2)
           : size == 4 ? copy_selected_of(target, source, mask, count, 4)
           : size == 8 ? copy_selected_of(target, source, mask, count, 8)
                       : 0;
}

SIMD_INLINE ptrdiff_t compact_of(char *target, const char *source, const char *mask,
                                 ptrdiff_t count, ptrdiff_t size) {
    ptrdiff_t kept = 0;
    for (ptrdiff_t at = 0; at < count; at += VECTOR_BYTES / size) {
        Uint64s vector = load_uint64(source + at * size);
        ptrdiff_t more = compress_selected(&vector, mask + at, size);
        store_uint64(target + kept * size, vector);
        kept += more;
    }
    return kept;
}

static ptrdiff_t compact(char *target, const char *source, const char *mask, ptrdiff_t count,
                         ptrdiff_t size) {
    return size == 4 ? compact_of(target, source, mask, count, 4)
                     : compact_of(target, source, mask, count, 8);
}
#endif

#define DEFINE(name, size)                                                                         \
    static void name##_##size(const Plane *plane) {                                                \
        name(plane, size);                                                                         \
    }
#define DEFINE_CHANNELS(name, size, channels)                                                      \
    static void name##_##size##_##channels(const Plane *plane) {                                   \
        name(plane, size, channels);                                                               \
    }
#define DEFINE_ALL_CHANNELS(name, size)                                                            \
    DEFINE_CHANNELS(name, size, 2) DEFINE_CHANNELS(name, size, 3) DEFINE_CHANNELS(name, size, 4)
#define DEFINE_FOR_ROWS(size) DEFINE(transpose, size) DEFINE(reverse, size) DEFINE(fill, size)
#define DEFINE_ALL(size)                                                                           \
    DEFINE_FOR_ROWS(size)                                                                          \
    DEFINE_ALL_CHANNELS(step, size) DEFINE_ALL_CHANNELS(split, size) DEFINE_ALL_CHANNELS(join, size)

DEFINE_ALL(1)
DEFINE_ALL(2)
DEFINE_ALL(4)
DEFINE_ALL(8)
DEFINE_FOR_ROWS(16)

#define CHANNELS(name, size) .name = {name##_##size##_2, name##_##size##_3, name##_##size##_4}
#define FOR_ROWS(size) .transpose = transpose_##size, .reverse = reverse_##size, .fill = fill_##size
#define ALL(size) FOR_ROWS(size), CHANNELS(step, size), CHANNELS(split, size), CHANNELS(join, size)

const PackTable PACK_TABLE = {
    .vector_bytes = VECTOR_BYTES,
    .sizes = {{ALL(1)}, {ALL(2)}, {ALL(4)}, {ALL(8)}, {FOR_ROWS(16)}},
    .swap = swap,
    .search = search,
#ifdef SIMD_STORES_SELECTED
    .copy_selected = copy_selected,
    .compact = compact,
#endif
};
