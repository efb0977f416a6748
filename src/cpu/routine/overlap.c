#include "cpu/routine/overlap.h"

#include "base/numbers.h"

void access_measure(Access *access) {
    access->low = access->offset;
    access->high = access->offset + access->size;
    for (int axis = 0; axis < access->rank; axis++) {
        ptrdiff_t reach = (access->extents[axis] - 1) * access->strides[axis];
        *(reach < 0 ? &access->low : &access->high) += reach;
    }
}

static ptrdiff_t stride_divisor(ptrdiff_t divisor, const Access *access) {
    for (int axis = 0; axis < access->rank; axis++) {
        divisor = common_divisor(divisor, access->extents[axis] > 1 ? access->strides[axis] : 0);
    }
    return divisor;
}

/* The bytes [*low, *high) from its first element that the access covers, modulo the period. */
static void cover_within(const Access *access, ptrdiff_t period, ptrdiff_t *low, ptrdiff_t *high) {
    *low = 0;
    *high = access->size;
    for (int axis = 0; axis < access->rank; axis++) {
        ptrdiff_t stride = access->strides[axis];
        *(stride < 0 ? low : high) += stride % period ? (access->extents[axis] - 1) * stride : 0;
    }
}

static bool are_apart_modulo(const Access *a, const Access *b, ptrdiff_t distance,
                             ptrdiff_t period) {
    if (period == 0) {
        return false;
    }
    ptrdiff_t low[2], high[2];
    cover_within(a, period, &low[0], &high[0]);
    cover_within(b, period, &low[1], &high[1]);
    ptrdiff_t phase = ((distance + low[1] - low[0]) % period + period) % period;
    return phase >= high[0] - low[0] && phase + high[1] - low[1] <= period;
}

/* Views such as x[::2] and x[1::2], two fields of a record, or u[:, :-1] and u[:, -1] keep to
 * different residues. */
static bool interleave(const Access *a, const Access *b, ptrdiff_t distance) {
    if (a->rank < 0 || b->rank < 0) {
        return false;
    }
    bool apart = are_apart_modulo(a, b, distance, stride_divisor(stride_divisor(0, a), b));
    for (int axis = 0; !apart && axis < a->rank + b->rank; axis++) {
        ptrdiff_t stride = axis < a->rank ? a->strides[axis] : b->strides[axis - a->rank];
        apart = are_apart_modulo(a, b, distance, magnitude(stride));
    }
    return apart;
}

static bool walk_alike(const Access *a, const Access *b) {
    if (a->stage != b->stage || a->size != b->size || a->rank != b->rank) {
        return false;
    }
    for (int axis = 0; axis < a->rank; axis++) {
        if (a->extents[axis] != b->extents[axis] ||
            (a->extents[axis] > 1 && a->strides[axis] != b->strides[axis])) {
            return false;
        }
    }
    return true;
}

/* Whether each row is read only by the slab that writes it, and before that, as when x / sum(x,
 * axis=1) reads x's columns one by one. It is so if both first rows fit in the step between rows.
 */
static bool read_ahead_in_slab(const Access *written, const Access *read, ptrdiff_t apart) {
    if (!read->leads_results || read->stage != written->stage) {
        return false;
    }
    ptrdiff_t pitch = written->strides[written->slab_axis];
    ptrdiff_t to_last_row = (written->extents[written->slab_axis] - 1) * pitch;
    ptrdiff_t span =
        greater(written->high, apart + read->high) - lesser(written->low, apart + read->low);
    return read->strides[read->slab_axis] == pitch &&
           span - magnitude(to_last_row) <= magnitude(pitch);
}

static Overlap compare(const Access *written, const Access *read, char *const *buffers) {
    ptrdiff_t apart =
        (ptrdiff_t)((uintptr_t)buffers[read->buffer] - (uintptr_t)buffers[written->buffer]);
    if (apart + read->low >= written->high || apart + read->high <= written->low ||
        read->stage < written->stage) {
        return OVERLAP_NONE;
    }
    ptrdiff_t distance = apart + read->offset - written->offset;
    if (distance == 0 && walk_alike(written, read)) {
        return OVERLAP_IDENTICAL;
    }
    return interleave(written, read, distance) || read_ahead_in_slab(written, read, apart)
               ? OVERLAP_NONE
               : OVERLAP_TANGLED;
}

/* Accesses are listed by phase, and only those of one phase are compared. */
static const Access *start_of_phase(const Access *start, const Access *access) {
    return start->phase == access->phase ? start : access;
}

Overlap overlap_in_call(const Routine *routine, char *const *buffers) {
    Overlap worst = OVERLAP_NONE;
    const Access *all = routine->accesses.items;
    const Access *start = all;
    for (int32_t at = 0; at < routine->accesses.count; at++) {
        const Access *written = &all[at];
        start = start_of_phase(start, written);
        for (const Access *read = start;
             written->is_written && read < all + routine->accesses.count &&
             read->phase == written->phase;
             read++) {
            Overlap overlap = read->is_written ? OVERLAP_NONE : compare(written, read, buffers);
            worst = overlap > worst ? overlap : worst;
        }
    }
    return worst;
}

bool outputs_may_overlap(const Routine *routine, char *const *buffers) {
    const Access *start = routine->accesses.items;
    for (int32_t at = 0; at < routine->accesses.count; at++) {
        const Access *later = &routine->accesses.items[at];
        start = start_of_phase(start, later);
        for (const Access *earlier = start; later->is_written && earlier < later; earlier++) {
            if (earlier->is_written && compare(earlier, later, buffers)) {
                return true;
            }
        }
    }
    return false;
}
