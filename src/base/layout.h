/* Where an array's elements lie, relative to its first. The caller owns the shape and strides. */
#pragma once

#include "base/type.h"

#include <stddef.h>

typedef struct {
    Type type;
    int rank;
    const ptrdiff_t *shape, *strides; /* strides are in bytes */
    bool swapped;                     /* in the other byte order */
    bool unaligned;                   /* some element is not aligned for its type */
} Layout;

/* False if the layout's elements are certainly all apart. */
bool layout_may_overlap_itself(const Layout *layout);

static inline uint64_t all_axes(int rank) {
    return rank < MAX_RANK ? ((uint64_t)1 << rank) - 1 : ~(uint64_t)0;
}

static inline bool has_axis(uint64_t axes, int axis) {
    return (axes >> axis & 1) != 0;
}
