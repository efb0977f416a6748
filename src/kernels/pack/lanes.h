/* Vectors of PACK_BYTES bytes, seen as independent lanes, and the shuffles within a lane. Sizes
 * and counts given to these functions are constants, so each becomes a few instructions. */
#pragma once

#include "kernels/pack/table.h"

#include <stdint.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

enum { LANES = PACK_BYTES / LANE_BYTES };

typedef uint64_t Lane __attribute__((vector_size(LANE_BYTES)));
typedef uint64_t Vector __attribute__((vector_size(PACK_BYTES)));
typedef uint32_t Words __attribute__((vector_size(PACK_BYTES)));
typedef uint16_t Halves __attribute__((vector_size(PACK_BYTES)));
typedef uint8_t Bytes __attribute__((vector_size(PACK_BYTES)));
/* Some instruction sets shuffle two registers of words only under this name. */
typedef float Floats __attribute__((vector_size(PACK_BYTES)));

#define EACH_2(f, i, ...) f(i, __VA_ARGS__), f((i) + 1, __VA_ARGS__)
#define EACH_4(f, i, ...) EACH_2(f, i, __VA_ARGS__), EACH_2(f, (i) + 2, __VA_ARGS__)
#define EACH_8(f, i, ...) EACH_4(f, i, __VA_ARGS__), EACH_4(f, (i) + 4, __VA_ARGS__)
#define EACH_16(f, i, ...) EACH_8(f, i, __VA_ARGS__), EACH_8(f, (i) + 8, __VA_ARGS__)
#define EACH_32(f, i, ...) EACH_16(f, i, __VA_ARGS__), EACH_16(f, (i) + 16, __VA_ARGS__)
#define EACH_64(f, i, ...) EACH_32(f, i, __VA_ARGS__), EACH_32(f, (i) + 32, __VA_ARGS__)

/* EACH_OF_n lists the positions of a vector's n-byte elements. */
#if PACK_BYTES == 16
#define EACH_OF_1 EACH_16
#define EACH_OF_2 EACH_8
#define EACH_OF_4 EACH_4
#define EACH_OF_8 EACH_2
#elif PACK_BYTES == 32
#define EACH_OF_1 EACH_32
#define EACH_OF_2 EACH_16
#define EACH_OF_4 EACH_8
#define EACH_OF_8 EACH_4
#else
#define EACH_OF_1 EACH_64
#define EACH_OF_2 EACH_32
#define EACH_OF_4 EACH_16
#define EACH_OF_8 EACH_8
#endif

#if defined(__clang__) || __GNUC__ >= 12
#define PICK(Indices, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define PICK(Indices, a, b, ...) __builtin_shuffle(a, b, (Indices){__VA_ARGS__})
#endif

/* Element i of the result is element rule(i, ...) of a followed by b. In the rules, a lane holds
 * n elements and a vector `all`. */
#define SHUFFLE(Items, Indices, size, a, b, rule, choice)                                          \
    ((Vector)PICK(Indices, (Items)(a), (Items)(b),                                                 \
                  EACH_OF_##size(rule, 0, LANE_BYTES / (size), PACK_BYTES / (size), choice)))

#define ZIP(i, n, all, half) ((i) / (n) * (n) + (half) * (n) / 2 + (i) % (n) / 2 + (i) % 2 * (all))
#define UNZIP(i, n, all, odd)                                                                      \
    ((i) / (n) * (n) + 2 * (i) % (n) + (odd) + 2 * ((i) % (n)) / (n) * (all))
#define FLIP(i, n, all, mask) ((i) ^ (mask))

#define SHUFFLE_BY_SIZE(size, a, b, rule, choice)                                                  \
    ((size) == 1   ? SHUFFLE(Bytes, Bytes, 1, a, b, rule, choice)                                  \
     : (size) == 2 ? SHUFFLE(Halves, Halves, 2, a, b, rule, choice)                                \
     : (size) == 4 ? SHUFFLE(Floats, Words, 4, a, b, rule, choice)                                 \
                   : SHUFFLE(Vector, Vector, 8, a, b, rule, choice))

/* Alternates the elements of a and b, from the first or second half of each lane. */
INLINE Vector zip(Vector a, Vector b, ptrdiff_t size, bool second) {
    return second ? SHUFFLE_BY_SIZE(size, a, b, ZIP, 1) : SHUFFLE_BY_SIZE(size, a, b, ZIP, 0);
}

/* The even or odd elements of a's lane, then those of b's. */
INLINE Vector unzip(Vector a, Vector b, ptrdiff_t size, bool odd) {
    return odd ? SHUFFLE_BY_SIZE(size, a, b, UNZIP, 1) : SHUFFLE_BY_SIZE(size, a, b, UNZIP, 0);
}

/* Reverses the order of the elements within each group, of at most a lane. */
INLINE Vector reverse_groups(Vector v, ptrdiff_t size, ptrdiff_t group) {
    ptrdiff_t mask = group - size; /* byte i moves to i ^ mask */
#if PACK_SHUFFLES_BYTES
    switch (mask) {
    case 1:
        return SHUFFLE(Bytes, Bytes, 1, v, v, FLIP, 1);
    case 3:
        return SHUFFLE(Bytes, Bytes, 1, v, v, FLIP, 3);
    case 7:
        return SHUFFLE(Bytes, Bytes, 1, v, v, FLIP, 7);
    case 14:
        return SHUFFLE(Bytes, Bytes, 1, v, v, FLIP, 14);
    case 15:
        return SHUFFLE(Bytes, Bytes, 1, v, v, FLIP, 15);
    default:
        break;
    }
#endif
    v = mask & 1 ? (Vector)((Halves)v << 8 | (Halves)v >> 8) : v;
    v = mask & 2 ? (Vector)((Words)v << 16 | (Words)v >> 16) : v;
    switch (mask / 4) {
    case 1:
        return SHUFFLE(Words, Words, 4, v, v, FLIP, 1);
    case 2:
        return SHUFFLE(Words, Words, 4, v, v, FLIP, 2);
    case 3:
        return SHUFFLE(Words, Words, 4, v, v, FLIP, 3);
    default:
        return v;
    }
}

INLINE Vector load_vector(const char *source) {
    Vector v;
    memcpy(&v, source, sizeof v);
    return v;
}

INLINE void store_vector(char *target, Vector v) {
    memcpy(target, &v, sizeof v);
}

INLINE Lane load_lane(const char *source) {
    Lane lane;
    memcpy(&lane, source, sizeof lane);
    return lane;
}

/* Lanes that lie `stride` bytes apart. Loading them so spares every shuffle across lanes. */
INLINE Vector load_lanes(const char *source, ptrdiff_t stride) {
    Lane a = load_lane(source);
#if PACK_BYTES == 16
    (void)stride;
    return a;
#else
    Lane b = load_lane(source + stride);
#if PACK_BYTES == 64
    Lane c = load_lane(source + 2 * stride);
    Lane d = load_lane(source + 3 * stride);
#endif
#if PACK_BYTES == 32 && (defined(__clang__) || __GNUC__ >= 12)
    return __builtin_shufflevector(a, b, 0, 1, 2, 3);
#elif PACK_BYTES == 32
    return (Vector){a[0], a[1], b[0], b[1]};
#elif defined(__clang__) || __GNUC__ >= 12
    return __builtin_shufflevector(__builtin_shufflevector(a, b, 0, 1, 2, 3),
                                   __builtin_shufflevector(c, d, 0, 1, 2, 3), 0, 1, 2, 3, 4, 5, 6,
                                   7);
#else
    return (Vector){a[0], a[1], b[0], b[1], c[0], c[1], d[0], d[1]};
#endif
#endif
}

INLINE void store_lanes(char *target, ptrdiff_t stride, Vector v) {
    UNROLLED for (int index = 0; index < LANES; index++) {
        Lane lane = {v[2 * index], v[2 * index + 1]};
        memcpy(target + index * stride, &lane, sizeof lane);
    }
}

/* One lane of each of `count` vectors makes a deck of N elements. A riffle moves the element at p
 * to 2p mod (N - 1), so riffling a deck of R rows log2(R) times transposes it. */
INLINE void riffle(Vector *deck, int count, ptrdiff_t size, ptrdiff_t rows) {
    UNROLLED for (int round = 0; round < __builtin_ctzl((unsigned long)rows); round++) {
        Vector next[LANE_BYTES];
        UNROLLED for (int index = 0; index < count; index++) {
            next[index] = zip(deck[index / 2], deck[(index + count) / 2], size, index % 2);
        }
        UNROLLED for (int index = 0; index < count; index++) {
            deck[index] = next[index];
        }
    }
}

/* The inverse: transposes a deck whose number of columns is a power of two. */
INLINE void unriffle(Vector *deck, int count, ptrdiff_t size, ptrdiff_t columns) {
    UNROLLED for (int round = 0; round < __builtin_ctzl((unsigned long)columns); round++) {
        Vector next[LANE_BYTES];
        UNROLLED for (int index = 0; index < count; index++) {
            int pair = 2 * index % count;
            next[index] = unzip(deck[pair], deck[pair + 1], size, 2 * index >= count);
        }
        UNROLLED for (int index = 0; index < count; index++) {
            deck[index] = next[index];
        }
    }
}
