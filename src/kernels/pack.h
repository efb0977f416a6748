/* Moving a box of elements between layouts, so that kernels see only contiguous data. Addresses
 * need no alignment, nothing outside the box is touched, and nothing is allocated. */
#pragma once

#include "base/cpu.h"
#include "ir/step.h"

typedef struct PackTable PackTable;

const PackTable *pack_table(Isa isa);

/* Strides are in bytes, of any sign; the source's may be 0. The two sides do not overlap. The
 * rank may be 0, and an extent 1 but not 0. */
typedef struct {
    int rank;
    const ptrdiff_t *extents;
    ptrdiff_t size; /* of an element: any positive number of bytes */
    char *target;
    const ptrdiff_t *target_strides;
    const char *source;
    const ptrdiff_t *source_strides;
    enum {
        ARRAY_UNKNOWN,
        ARRAY_IS_SOURCE,
        ARRAY_IS_TARGET
    } array; /* the side that is not scratch */
} BoxCopy;

void pack_copy(const PackTable *table, const BoxCopy *copy);

/* Copies the elements whose byte in the mask is 1. Where it is 0, the target is neither read nor
 * written, so another thread may own it. The rank is at least 1, and the mask and the source are
 * contiguous along the last axis. */
void pack_copy_where(const PackTable *table, const BoxCopy *copy, const char *mask,
                     const ptrdiff_t *mask_strides);

enum { COMPACTED_TOGETHER = 32 };

/* Moves the elements whose byte in the mask is 1 together, and gives their number. The other bytes
 * are 0, and the count is a multiple of COMPACTED_TOGETHER. The target may be the source or lie
 * before it, and any of its `count` elements may be written. */
ptrdiff_t pack_compact(const PackTable *table, char *target, const char *source, const char *mask,
                       ptrdiff_t count, ptrdiff_t size);

/* Each element of the box is the table's at `start + pitch * pick`, or zeros if that is out of
 * bounds. It is fast where the picks stay the same along the last axis and the start counts up. */
typedef struct {
    int rank; /* at least 1 */
    const ptrdiff_t *extents;
    ptrdiff_t size;
    char *target;
    const ptrdiff_t *target_strides;
    const Table *table;
    int64_t start;
    const ptrdiff_t *start_strides; /* in elements */
    const char *picks;              /* uint8, uint16 or int64 */
    const ptrdiff_t *pick_strides;
    ptrdiff_t pick_size, pitch;
} RowLookup;

void pack_rows(const RowLookup *lookup);

/* Reverses the bytes of each of `count` contiguous words. Target and source may be the same. */
void pack_swap(const PackTable *table, char *target, const char *source, ptrdiff_t count,
               ptrdiff_t word_size);

typedef struct {
    ptrdiff_t position;
    bool is_final; /* no later value could take its place */
} Finding;

/* The first greatest or least of at least one contiguous bool, integer, float32 or float64. A NaN
 * comes before either. */
Finding pack_search(const PackTable *table, const char *values, ptrdiff_t count, Type type,
                    bool seeks_least);
