/* Copies only the elements of a box that a mask selects. */
#include "kernels/pack/table.h"

#include "base/type.h"

#include <string.h>

enum { GROUP = sizeof(uint64_t), WIDEST_NUMBER = 16 };

static const uint64_t ALL_SELECTED = 0x0101010101010101;

typedef struct {
    char *target;
    const char *source, *mask;
    ptrdiff_t count, stride;
} MaskedRow;

/* A branch on a random mask is mispredicted half the time, so a number that is not selected is
 * written too, to a place that does not matter. */
__attribute__((always_inline)) static inline void copy_one(MaskedRow row, ptrdiff_t at,
                                                           ptrdiff_t size, char *nowhere) {
    if (size <= WIDEST_NUMBER) {
        char *places[] = {nowhere, row.target + at * row.stride};
        memcpy(places[row.mask[at] != 0], row.source + at * size, size);
    } else if (row.mask[at]) {
        memcpy(row.target + at * row.stride, row.source + at * size, size);
    }
}

__attribute__((always_inline)) static inline void copy_row_of(MaskedRow row, ptrdiff_t size) {
    char nowhere[WIDEST_NUMBER];
    ptrdiff_t at = 0;
    for (; at + GROUP <= row.count; at += GROUP) {
        uint64_t group = 0;
        memcpy(&group, row.mask + at, GROUP);
        if (group == ALL_SELECTED && row.stride == size) {
            memcpy(row.target + at * size, row.source + at * size, GROUP * size);
        } else if (group) {
            _Pragma("GCC unroll 8") for (int each = 0; each < GROUP; each++) {
                copy_one(row, at + each, size, nowhere);
            }
        }
    }
    for (; at < row.count; at++) {
        copy_one(row, at, size, nowhere);
    }
}

static void copy_row(const PackTable *table, MaskedRow row, ptrdiff_t size) {
    if (table->copy_selected && row.stride == size) {
        ptrdiff_t done = table->copy_selected(row.target, row.source, row.mask, row.count, size);
        row = (MaskedRow){row.target + done * size, row.source + done * size, row.mask + done,
                          row.count - done, size};
    }
    switch (size) {
    case 1:
        copy_row_of(row, 1);
        break;
    case 2:
        copy_row_of(row, 2);
        break;
    case 4:
        copy_row_of(row, 4);
        break;
    case 8:
        copy_row_of(row, 8);
        break;
    case WIDEST_NUMBER:
        copy_row_of(row, WIDEST_NUMBER);
        break;
    default:
        copy_row_of(row, size);
    }
}

void pack_copy_where(const PackTable *table, const BoxCopy *copy, const char *mask,
                     const ptrdiff_t *mask_strides) {
    int last = copy->rank - 1;
    ptrdiff_t position[MAX_RANK + 1];
    memset(position, 0, copy->rank * sizeof *position);
    MaskedRow row = {copy->target, copy->source, mask, copy->extents[last],
                     copy->target_strides[last]};
    for (int axis = 0; axis >= 0;) {
        copy_row(table, row, copy->size);
        for (axis = last - 1; axis >= 0; axis--) {
            bool wraps = ++position[axis] == copy->extents[axis];
            ptrdiff_t move = wraps ? 1 - copy->extents[axis] : 1;
            row.target += move * copy->target_strides[axis];
            row.source += move * copy->source_strides[axis];
            row.mask += move * mask_strides[axis];
            if (!wraps) {
                break;
            }
            position[axis] = 0;
        }
    }
}

static inline bool is_all_false(const char *mask) {
    uint64_t words[COMPACTED_TOGETHER / GROUP], any = 0;
    memcpy(words, mask, sizeof words);
    for (size_t index = 0; index < sizeof words / GROUP; index++) {
        any |= words[index];
    }
    return !any;
}

/* Every element is moved, and kept or overwritten, since a branch would often be guessed wrong. */
__attribute__((always_inline)) static inline ptrdiff_t
compact_each(char *target, const char *source, const char *mask, ptrdiff_t count, ptrdiff_t size) {
    ptrdiff_t kept = 0;
    for (ptrdiff_t first = 0; first < count; first += COMPACTED_TOGETHER) {
        if (is_all_false(mask + first)) {
            continue;
        }
        _Pragma("GCC unroll 8") for (ptrdiff_t at = first; at < first + COMPACTED_TOGETHER; at++) {
            memmove(target + kept * size, source + at * size, size);
            kept += mask[at];
        }
    }
    return kept;
}

ptrdiff_t pack_compact(const PackTable *table, char *target, const char *source, const char *mask,
                       ptrdiff_t count, ptrdiff_t size) {
    if (table->compact && (size == 4 || size == 8)) {
        return table->compact(target, source, mask, count, size);
    }
    return size == WIDEST_NUMBER ? compact_each(target, source, mask, count, WIDEST_NUMBER)
           : size == 8           ? compact_each(target, source, mask, count, 8)
           : size == 4           ? compact_each(target, source, mask, count, 4)
           : size == 2           ? compact_each(target, source, mask, count, 2)
           : size == 1           ? compact_each(target, source, mask, count, 1)
                                 : compact_each(target, source, mask, count, size);
}
