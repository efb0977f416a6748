/* Copies of a few bytes, whose size is known only within a factor of two. */
#pragma once

#include <stddef.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))

enum {
    MAX_PIECE = 32,
    MAX_INLINE_SIZE = 256, /* beyond this, memcpy repays its call */
};

/* Moves `size` bytes in pieces of a constant size, the last overlapping its neighbour. */
INLINE void move(char *target, const char *source, ptrdiff_t size, ptrdiff_t piece) {
    if (piece == MAX_PIECE) {
        for (ptrdiff_t at = 0; at < size - piece; at += piece) {
            memcpy(target + at, source + at, (size_t)piece);
        }
    } else if (size != piece) {
        memcpy(target, source, (size_t)piece);
    }
    memcpy(target + size - piece, source + size - piece, (size_t)piece);
}
