/* The packers of one instruction set. Each moves a plane: the two axes that pack_copy has chosen
 * from a box. Tables are constant, and the caller owns all memory. */
#pragma once

#include "kernels/pack.h"

enum {
    SEGMENT_BYTES =
        16,           /* shuffles stay within segments of this size, as the cheap instructions do */
    SIZE_CLASSES = 5, /* elements of 1, 2, 4, 8 and 16 bytes */
    MIN_CHANNELS = 2,
    MAX_CHANNELS = 4,
    CHANNEL_CLASSES = MAX_CHANNELS - MIN_CHANNELS + 1,
};

typedef struct {
    ptrdiff_t count;
    ptrdiff_t target, source; /* strides in bytes */
} PackAxis;

typedef struct {
    ptrdiff_t target, source;
} PackOffsets;

typedef struct {
    PackAxis inner, outer;
    ptrdiff_t size;
    char *target;
    const char *source;
    char *next_target; /* of the plane that follows, or NULL */
    const char *next_source;
    /* Only for transposing. */
    bool scatters;           /* the target, rather than the source, is the side in main memory */
    PackAxis layers;         /* a third axis, along which that side's rows continue */
    const PackOffsets *list; /* for pack_listed, in place of the inner axis's strides */
} Plane;

typedef void Packer(const Plane *plane);

/* In all of these the target is contiguous along the inner axis. A "vector" is as many elements
 * as fill vector_bytes, and a "segment" as many as fill SEGMENT_BYTES. */
typedef struct {
    /* The source is contiguous along the outer axis. At least a vector by a segment. */
    Packer *transpose;
    /* The source runs backwards along the inner axis. At least a vector. */
    Packer *reverse;
    /* The source stands still along the inner axis. At least a vector. */
    Packer *fill;
    /* The source takes every second, third or fourth element. More than two vectors. */
    Packer *step[CHANNEL_CLASSES];
    /* The source is dense, and its channels are the outer axis. At least two vectors. */
    Packer *split[CHANNEL_CLASSES];
    /* The target is dense, its channels are the inner axis, and the source is contiguous along
     * the outer one, which is at least two vectors. */
    Packer *join[CHANNEL_CLASSES];
} Packers;

struct PackTable {
    ptrdiff_t vector_bytes;
    Packers sizes[SIZE_CLASSES]; /* NULL where the plain loop is as good */
    /* Swaps all but a short tail of words of 2, 4, 8 or 16 bytes; returns the bytes done. */
    ptrdiff_t (*swap)(char *target, const char *source, ptrdiff_t bytes, ptrdiff_t word_size);
    Finding (*search)(const char *values, ptrdiff_t count, Type type, bool seeks_least);
    /* Optional: copies the selected ones of all but a short tail of contiguous elements; returns
     * how many it has dealt with. */
    ptrdiff_t (*copy_selected)(char *target, const char *source, const char *mask, ptrdiff_t count,
                               ptrdiff_t size);
    /* Optional: pack_compact, for elements of 4 or 8 bytes. */
    ptrdiff_t (*compact)(char *target, const char *source, const char *mask, ptrdiff_t count,
                         ptrdiff_t size);
};

extern const PackTable pack_baseline, pack_avx2, pack_avx512, pack_neon;

/* For elements of any size, at any strides. */
void pack_strided(const Plane *plane);

/* For elements of any size, where the target is contiguous along the inner axis and the source
 * stands still. */
void pack_repeated(const Plane *plane);

/* For elements of any size, where several short axes together stand for the inner one. */
void pack_listed(const Plane *plane);
