/* The vector packers, written once. A stub defines PACK_TABLE (the table's name), PACK_BYTES (a
 * vector's size) and PACK_SHUFFLES_BYTES (whether one instruction can reorder a lane's bytes),
 * then includes this.
 *
 * A ragged edge is covered by a last block that steps back over its neighbour, which is harmless
 * because source and target do not overlap. */
#pragma once

#include "base/memory.h"
#include "base/numbers.h"
#include "kernels/pack/lanes.h"

/* A vector of source rows by a lane of columns. */
INLINE void transpose_block(char *target, ptrdiff_t target_pitch, const char *source,
                            ptrdiff_t source_pitch, ptrdiff_t size) {
    const int side = (int)(LANE_BYTES / size);
    Vector deck[LANE_BYTES];
    UNROLLED for (int row = 0; row < side; row++) {
        deck[row] = load_lanes(source + row * source_pitch, side * source_pitch);
    }
    riffle(deck, side, size, side);
    UNROLLED for (int column = 0; column < side; column++) {
        store_vector(target + column * target_pitch, deck[column]);
    }
}

INLINE void transpose(const Plane *plane, ptrdiff_t size) {
    const Plane p = *plane;
    const ptrdiff_t side = LANE_BYTES / size;
    const ptrdiff_t height = PACK_BYTES / size;
    for (ptrdiff_t top = 0; top < p.inner.count; top += height) {
        ptrdiff_t row = lesser(top, p.inner.count - height);
        for (ptrdiff_t left = 0; left < p.outer.count; left += side) {
            ptrdiff_t column = lesser(left, p.outer.count - side);
            transpose_block(p.target + row * size + column * p.outer.target, p.outer.target,
                            p.source + row * p.inner.source + column * size, p.inner.source, size);
        }
    }
}

INLINE void reverse(const Plane *plane, ptrdiff_t size) {
    const Plane p = *plane;
    const ptrdiff_t bytes = p.inner.count * size;
    for (ptrdiff_t row = 0; row < p.outer.count; row++) {
        char *target = p.target + row * p.outer.target;
        const char *source = p.source + row * p.outer.source + size - LANE_BYTES;
        for (ptrdiff_t done = 0; done < bytes; done += PACK_BYTES) {
            ptrdiff_t at = lesser(done, bytes - PACK_BYTES);
            Vector v = load_lanes(source - at, -LANE_BYTES);
            store_vector(target + at, reverse_groups(v, size, LANE_BYTES));
        }
    }
}

INLINE Vector load_repeated(const char *source, ptrdiff_t size) {
    if (size == LANE_BYTES) {
        return load_lanes(source, 0);
    }
    union {
        uint8_t byte;
        uint16_t half;
        uint32_t word;
        uint64_t whole;
    } element = {.whole = 0};
    memcpy(&element, source, (size_t)size);
    return size == 1   ? (Vector)((Bytes){0} + element.byte)
           : size == 2 ? (Vector)((Halves){0} + element.half)
           : size == 4 ? (Vector)((Words){0} + element.word)
                       : (Vector){0} + element.whole;
}

INLINE void fill(const Plane *plane, ptrdiff_t size) {
    const Plane p = *plane;
    const ptrdiff_t last = p.inner.count * size - PACK_BYTES;
    for (ptrdiff_t row = 0; row < p.outer.count; row++) {
        char *target = p.target + row * p.outer.target;
        Vector v = load_repeated(p.source + row * p.outer.source, size);
        for (ptrdiff_t at = 0; at < last; at += PACK_BYTES) {
            store_vector(target + at, v);
        }
        store_vector(target + last, v);
    }
}

/* Reads two vectors of pixels and stores the first `kept` of their channels, `pitch` apart. Two,
 * so that the deck can be cut in half whatever the number of channels. */
INLINE void split_block(char *target, ptrdiff_t pitch, const char *source, ptrdiff_t size,
                        int channels, int kept) {
    const ptrdiff_t lane_span = (ptrdiff_t)channels * LANE_BYTES;
    Vector deck[2 * MAX_CHANNELS];
    UNROLLED for (int index = 0; index < 2 * channels; index++) {
        ptrdiff_t at =
            index / channels * lane_span * LANES + (ptrdiff_t)(index % channels) * LANE_BYTES;
        deck[index] = load_lanes(source + at, lane_span);
    }
    if (channels == 3) {
        riffle(deck, 2 * channels, size, 2 * (LANE_BYTES / size));
    } else {
        unriffle(deck, 2 * channels, size, channels);
    }
    UNROLLED for (int index = 0; index < 2 * kept; index++) {
        store_vector(target + index / 2 * pitch + (ptrdiff_t)(index % 2) * PACK_BYTES, deck[index]);
    }
}

INLINE void split(const Plane *plane, ptrdiff_t size, int channels) {
    const Plane p = *plane;
    const ptrdiff_t bytes = p.inner.count * size;
    const ptrdiff_t block = (ptrdiff_t)2 * PACK_BYTES;
    for (ptrdiff_t done = 0; done < bytes; done += block) {
        ptrdiff_t at = lesser(done, bytes - block);
        split_block(p.target + at, p.outer.target, p.source + at * channels, size, channels,
                    channels);
    }
}

INLINE void step(const Plane *plane, ptrdiff_t size, int channels) {
    const Plane p = *plane;
    /* The last element goes alone, since the gap after it may not be readable. */
    const ptrdiff_t bytes = (p.inner.count - 1) * size;
    const ptrdiff_t block = (ptrdiff_t)2 * PACK_BYTES;
    for (ptrdiff_t row = 0; row < p.outer.count; row++) {
        char *target = p.target + row * p.outer.target;
        const char *source = p.source + row * p.outer.source;
        for (ptrdiff_t done = 0; done < bytes; done += block) {
            ptrdiff_t at = lesser(done, bytes - block);
            split_block(target + at, 0, source + at * channels, size, channels, 1);
        }
        memcpy(target + bytes, source + bytes * channels, (size_t)size);
    }
}

/* The inverse of split_block. */
INLINE void join_block(char *target, const char *source, ptrdiff_t pitch, ptrdiff_t size,
                       int channels) {
    const ptrdiff_t lane_span = (ptrdiff_t)channels * LANE_BYTES;
    Vector deck[2 * MAX_CHANNELS];
    UNROLLED for (int index = 0; index < 2 * channels; index++) {
        deck[index] = load_vector(source + index / 2 * pitch + (ptrdiff_t)(index % 2) * PACK_BYTES);
    }
    if (channels == 3) {
        unriffle(deck, 2 * channels, size, 2 * (LANE_BYTES / size));
    } else {
        riffle(deck, 2 * channels, size, channels);
    }
    UNROLLED for (int index = 0; index < 2 * channels; index++) {
        ptrdiff_t at =
            index / channels * lane_span * LANES + (ptrdiff_t)(index % channels) * LANE_BYTES;
        store_lanes(target + at, lane_span, deck[index]);
    }
}

INLINE void join(const Plane *plane, ptrdiff_t size, int channels) {
    const Plane p = *plane;
    const ptrdiff_t bytes = p.outer.count * size;
    const ptrdiff_t block = (ptrdiff_t)2 * PACK_BYTES;
    for (ptrdiff_t done = 0; done < bytes; done += block) {
        ptrdiff_t at = lesser(done, bytes - block);
        join_block(p.target + at * channels, p.source + at, p.inner.source, size, channels);
    }
}

INLINE ptrdiff_t swap_words(char *target, const char *source, ptrdiff_t bytes, ptrdiff_t size) {
    ptrdiff_t done = 0;
    for (; done + PACK_BYTES <= bytes; done += PACK_BYTES) {
        store_vector(target + done, reverse_groups(load_vector(source + done), 1, size));
    }
    return done;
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
    .vector_bytes = PACK_BYTES,
    .sizes = {{ALL(1)}, {ALL(2)}, {ALL(4)}, {ALL(8)}, {FOR_ROWS(16)}},
    .swap = swap,
};
