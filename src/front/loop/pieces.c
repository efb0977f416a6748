#include "front/loop/pieces.h"

#include <string.h>

void piece_shape(const Piece *piece, IndexSet set, ptrdiff_t *shape) {
    for (int number = 0; number < piece->loop->count; number++) {
        shape[number] = set & only_index(number) ? piece->spans[number].count : 1;
    }
}

bool piece_is_empty(const Piece *piece, IndexSet set) {
    ptrdiff_t shape[MAX_INDICES];
    piece_shape(piece, set, shape);
    for (int number = 0; number < piece->loop->count; number++) {
        if (shape[number] == 0) {
            return true;
        }
    }
    return false;
}

/* Turns the row of a sum into that of the clamped sum. False unless that is affine and in bounds.
 */
static bool clamp_row(const Subscript *subscript, ptrdiff_t low, ptrdiff_t high, int rank,
                      ptrdiff_t *row) {
    if (high <= subscript->least || low >= subscript->most) {
        memset(row, 0, rank * sizeof *row);
        low = high = row[rank] = high <= subscript->least ? subscript->least : subscript->most;
    }
    return low >= greater(subscript->least, 0) &&
           high <= lesser(subscript->most, subscript->axis.count - 1);
}

bool piece_map_subscript(const Piece *piece, const Subscript *subscript, ptrdiff_t *row) {
    int rank = piece->loop->count;
    ptrdiff_t low = 0;
    ptrdiff_t high = 0;
    memset(row, 0, (rank + 1) * sizeof *row);
    if (piece_is_empty(piece, subscript->indices) ||
        (subscript->is_computed && !subscript->is_clamped)) {
        return !subscript->is_computed;
    }
    /* Terms may be far out even where their sum is in bounds, so they are added with wrapping. */
    size_t first = (size_t)subscript->constant;
    for (int number = 0; number < rank; number++) {
        Span span = piece->spans[number];
        row[number] =
            span.count > 1 ? (ptrdiff_t)((size_t)subscript->factors[number] * span.step) : 0;
        first += (size_t)subscript->factors[number] * span.start;
    }
    row[rank] = (ptrdiff_t)first;
    subscript_bounds(subscript, piece->spans, &low, &high);
    if (subscript->is_clamped) {
        return clamp_row(subscript, low, high, rank, row);
    }
    ptrdiff_t turn = subscript->modulus ? divide_down(low, subscript->modulus) : 0;
    row[rank] -= turn * subscript->modulus + subscript->axis.start;
    for (int column = 0; column <= rank; column++) {
        row[column] /= subscript->axis.step;
    }
    return !subscript->modulus || divide_down(high, subscript->modulus) == turn;
}

static void add_cut(Cuts *cuts, ptrdiff_t at) {
    int place = 0;
    while (place < cuts->count && cuts->at[place] < at) {
        place++;
    }
    if (place < cuts->count && cuts->at[place] != at && place > 0 &&
        cuts->count < COUNT_OF(cuts->at)) {
        memmove(cuts->at + place + 1, cuts->at + place, (cuts->count++ - place) * sizeof at);
        cuts->at[place] = at;
    }
}

/* For a value that moves by `step` at each position: cuts where it passes from below the border to
 * the border or above, or back. */
static void cut_at_border(Cuts *cuts, ptrdiff_t value, ptrdiff_t step, ptrdiff_t border) {
    ptrdiff_t distance = step > 0 ? border - value : value - border + 1;
    if (distance > 0) {
        add_cut(cuts, divide_up(distance, magnitude(step)));
    }
}

/* Cuts where the subscript's least or greatest value passes a multiple of the modulus, or without
 * one, a bound of its clamp or an end of its axis. */
static void cut_for_subscript(const Piece *whole, const Subscript *subscript, int number,
                              Cuts *cuts) {
    Piece first = *whole;
    ptrdiff_t ends[2];
    first.spans[number].count = 1;
    subscript_bounds(subscript, first.spans, &ends[0], &ends[1]);
    ptrdiff_t modulus = subscript->modulus;
    ptrdiff_t step = (ptrdiff_t)((size_t)subscript->factors[number] * whole->spans[number].step);
    for (int end = 0; step && whole->spans[number].count > 1 && end < 2; end++) {
        for (ptrdiff_t turn = 0; modulus && turn < MOST_CUTS; turn++) {
            ptrdiff_t multiple = divide_down(ends[end], modulus) + (step > 0 ? turn + 1 : -turn);
            cut_at_border(cuts, ends[end], step, multiple * modulus);
        }
        for (int side = 0; !modulus && side < 2; side++) {
            ptrdiff_t last = subscript->axis.count - 1;
            ptrdiff_t bound = lesser(greater(side ? subscript->most : subscript->least, 0), last);
            cut_at_border(cuts, ends[end], step,
                          (subscript->is_clamped ? bound : span_end(subscript->axis, side)) + side);
        }
    }
}

static void cut_for_site(const Piece *whole, const LoopSite *site, IndexSet cuttable, int number,
                         Cuts *cuts) {
    for (int32_t axis = 0; site->subscripts && axis < site->node->count - 1; axis++) {
        const Subscript *subscript = &site->subscripts[axis];
        IndexSet candidates = subscript->indices & cuttable;
        bool has_seams = subscript->is_computed ? subscript->is_clamped
                                                : subscript->modulus || is_conditional(site);
        if (has_seams && candidates && first_index(candidates) == number &&
            !piece_is_empty(whole, subscript->indices)) {
            cut_for_subscript(whole, subscript, number, cuts);
        }
    }
}

/* The target's cuts come first, since only reads can be gathered. */
ptrdiff_t piece_find_cuts(const Piece *whole, const LoopSite *target, Cuts *cuts) {
    const Loop *loop = whole->loop;
    IndexSet cuttable = piece_is_empty(whole, target->open) ? 0 : target->open & ~loop->reduced;
    ptrdiff_t pieces = 1;
    for (int number = 0; number < MAX_INDICES; number++) {
        cuts[number] = (Cuts){2, {0, whole->spans[number].count}};
    }
    for (int round = 0; round < 2 * loop->count; round++) {
        int number = round % loop->count;
        Cuts more = cuts[number];
        for (int32_t at = 0; at < loop->elements.count; at++) {
            const LoopSite *site = loop->elements.items[at];
            if (site == target || round >= loop->count) {
                cut_for_site(whole, site, cuttable, number, &more);
            }
        }
        ptrdiff_t with_more = pieces / (cuts[number].count - 1) * (more.count - 1);
        if (with_more <= MOST_PIECES) {
            cuts[number] = more;
            pieces = with_more;
        }
    }
    return pieces;
}

Piece piece_numbered(const Piece *whole, const Cuts *cuts, ptrdiff_t number) {
    Piece piece = *whole;
    for (int index = MAX_INDICES - 1; index >= 0; index--) {
        const ptrdiff_t *at = cuts[index].at + number % (cuts[index].count - 1);
        number /= cuts[index].count - 1;
        piece.spans[index].start += at[0] * piece.spans[index].step;
        piece.spans[index].count = at[1] - at[0];
    }
    return piece;
}
