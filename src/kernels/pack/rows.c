/* Copies the rows of a table that integers pick. */
#include "base/memory.h"
#include "base/numbers.h"
#include "kernels/pack.h"
#include "kernels/pack/move.h"

enum { LONGEST_MOVE = 2048, ROWS_AHEAD = 8, MOST_FETCHED = 256 };

/* One axis of the box, and where it starts, all in bytes. Sums wrap, since a pick that is masked
 * off may be any number. */
typedef struct {
    char *target;
    const char *picks;
    uint64_t start;
    ptrdiff_t count, target_stride, pick_stride, start_stride;
} PickedLine;

static PickedLine along(const RowLookup *lookup, PickedLine line, int axis) {
    return (PickedLine){line.target,
                        line.picks,
                        line.start,
                        lookup->extents[axis],
                        lookup->target_strides[axis],
                        lookup->pick_strides[axis],
                        lookup->start_strides[axis] * lookup->size};
}

INLINE void step_along(PickedLine *line, ptrdiff_t steps) {
    line->count -= steps;
    line->target += steps * line->target_stride;
    line->picks += steps * line->pick_stride;
    line->start += (uint64_t)(steps * line->start_stride);
}

INLINE uint64_t pick(const char *at, ptrdiff_t size) {
    return size == 8   ? *(const uint64_t *)at
           : size == 2 ? *(const uint16_t *)at
                       : *(const uint8_t *)at;
}

static void copy_elements(const RowLookup *lookup, PickedLine line) {
    uint64_t pitch = (uint64_t)(lookup->pitch * lookup->size);
    for (line = along(lookup, line, lookup->rank - 1); line.count > 0; step_along(&line, 1)) {
        uint64_t at = line.start + pitch * pick(line.picks, lookup->pick_size);
        if (at < (uint64_t)(lookup->table->length * lookup->size)) {
            memcpy(line.target, lookup->table->data + at, (size_t)lookup->size);
        } else {
            memset(line.target, 0, (size_t)lookup->size);
        }
    }
}

/* From some 2 KiB on, glibc copies with `rep movsb`, which Zen 3 runs at a quarter of the speed
 * unless both sides are aligned alike. */
static void move_long(char *target, const char *source, ptrdiff_t bytes) {
    for (ptrdiff_t done = 0; done < bytes; done += LONGEST_MOVE) {
        size_t size = (size_t)lesser(bytes - done, LONGEST_MOVE);
        __asm__("" : "+r"(size)); /* GCC too would choose that instruction, if it knew the bound */
        memcpy(target + done, source + done, size);
    }
}

/* What a copying loop is compiled for. */
typedef struct {
    ptrdiff_t bytes, stride; /* of a row, and between rows in the target */
    ptrdiff_t piece;         /* 0 for long rows */
} RowShape;

/* Copies rows until one is not wholly in the table. Their picks are contiguous, and they share a
 * start. */
INLINE void copy_picked(const RowLookup *lookup, PickedLine *rows, ptrdiff_t pick_size,
                        RowShape shape) {
    const char *data = lookup->table->data;
    uint64_t start = rows->start;
    uint64_t pitch = (uint64_t)(lookup->pitch * lookup->size);
    uint64_t last = (uint64_t)(lookup->table->length * lookup->size - shape.bytes);
    char *target = rows->target;
    const char *picks = rows->picks;
    const char *end = picks + rows->count * pick_size;
    _Pragma("GCC unroll 4") for (; picks < end; picks += pick_size, target += shape.stride) {
        uint64_t at = start + pitch * pick(picks, pick_size);
        if (__builtin_expect(at > last, 0)) {
            break;
        }
        if (shape.piece % MAX_PIECE == 0 && end - picks > ROWS_AHEAD * pick_size) {
            uintptr_t later =
                (uintptr_t)data + start + pitch * pick(picks + ROWS_AHEAD * pick_size, pick_size);
            for (ptrdiff_t line = 0; line < lesser(shape.bytes, MOST_FETCHED); line += CACHE_LINE) {
                __builtin_prefetch(address_plus(NULL, (ptrdiff_t)later + line));
            }
        }
        if (shape.piece) {
            move(target, data + at, shape.bytes, shape.piece);
        } else {
            move_long(target, data + at, shape.bytes);
        }
    }
    step_along(rows, (picks - rows->picks) / pick_size);
}

INLINE void copy_shaped(const RowLookup *lookup, PickedLine *rows, RowShape shape) {
    if (lookup->pick_size == 8) {
        copy_picked(lookup, rows, 8, shape);
    } else if (lookup->pick_size == 2) {
        copy_picked(lookup, rows, 2, shape);
    } else {
        copy_picked(lookup, rows, 1, shape);
    }
}

INLINE void copy_sized(const RowLookup *lookup, PickedLine *rows, ptrdiff_t bytes,
                       ptrdiff_t piece) {
    copy_shaped(lookup, rows, (RowShape){bytes, rows->target_stride, piece});
}

INLINE void copy_in_pieces(const RowLookup *lookup, PickedLine *rows, ptrdiff_t bytes,
                           ptrdiff_t piece) {
    if (bytes == piece && rows->target_stride == piece) {
        copy_shaped(lookup, rows, (RowShape){piece, piece, piece});
    } else {
        copy_sized(lookup, rows, bytes, piece);
    }
}

static void copy_rows(const RowLookup *lookup, PickedLine *rows) {
    ptrdiff_t bytes = lookup->extents[lookup->rank - 1] * lookup->size;
    if (bytes >= MAX_INLINE_SIZE) {
        copy_sized(lookup, rows, bytes, 0);
    } else if (bytes >= MAX_PIECE) {
        copy_sized(lookup, rows, bytes, MAX_PIECE);
    } else if (bytes >= 16) {
        copy_in_pieces(lookup, rows, bytes, 16);
    } else if (bytes >= 8) {
        copy_in_pieces(lookup, rows, bytes, 8);
    } else if (bytes >= 4) {
        copy_in_pieces(lookup, rows, bytes, 4);
    } else if (bytes >= 2) {
        copy_sized(lookup, rows, bytes, 2);
    }
}

/* The line has a row at each step. */
static void copy_plane(const RowLookup *lookup, PickedLine line) {
    int last = lookup->rank - 1;
    bool has_rows = lookup->pick_strides[last] == 0 && lookup->start_strides[last] == 1 &&
                    lookup->target_strides[last] == lookup->size &&
                    lookup->extents[last] <= lookup->table->length;
    bool is_regular = line.pick_stride == lookup->pick_size && line.start_stride == 0;
    while (line.count > 0) {
        PickedLine rows = line;
        ptrdiff_t wanted = rows.count = is_regular ? line.count : 1;
        if (has_rows) {
            copy_rows(lookup, &rows);
        }
        if (rows.count > 0) {
            copy_elements(lookup, rows);
            rows.count--;
        }
        step_along(&line, wanted - rows.count);
    }
}

// NOLINTNEXTLINE(misc-no-recursion): once for each axis
static void copy_from_axis(const RowLookup *lookup, PickedLine line, int axis) {
    if (axis >= lookup->rank - 2) {
        line.count = 1;
        copy_plane(lookup, lookup->rank > 1 ? along(lookup, line, axis) : line);
        return;
    }
    for (line = along(lookup, line, axis); line.count > 0; step_along(&line, 1)) {
        copy_from_axis(lookup, line, axis + 1);
    }
}

void pack_rows(const RowLookup *lookup) {
    copy_from_axis(lookup,
                   (PickedLine){lookup->target, lookup->picks,
                                .start = (uint64_t)(lookup->start * lookup->size)},
                   0);
}
