#include "exec/tile.h"

#include "base/numbers.h"

enum {
    SHORTEST_RUN = 32, /* below this, packing costs less than a kernel call for each row */
    LEAST_PACKED = 256,
    MOST_PACKED_BYTES = 512 << 10,
};

int tile_run_start(const Nest *nest, int first) {
    int start = nest->rank - 1;
    for (ptrdiff_t length = nest->extents[start]; length < SHORTEST_RUN && start > first;) {
        length *= nest->extents[--start];
    }
    return start;
}

void tile_fill(Sweep *sweep, int first, int end, ptrdiff_t elements) {
    const Nest *nest = &sweep->work.nest;
    for (int axis = end - 1; axis >= first; axis--) {
        ptrdiff_t others = product_of(nest->rank, sweep->tile) / sweep->tile[axis];
        ptrdiff_t wanted = axis > sweep->run_start ? nest->extents[axis] : elements / others;
        sweep->tile[axis] = lesser(greater(wanted, sweep->tile[axis]), nest->extents[axis]);
    }
}

ptrdiff_t tile_packed_elements(const Sweep *sweep) {
    ptrdiff_t size = greater(sweep_packed_size(sweep), 1);
    ptrdiff_t elements = greater((ptrdiff_t)cpu_caches().level1 / 2 / size, LEAST_PACKED);
    return greater(lesser(elements, MOST_PACKED_BYTES / 2 / size), 1);
}

bool tile_is_crossed(const Sweep *sweep, const Operand *operand) {
    int fastest = nest_fastest_axis(&sweep->work.nest, operand);
    return operand->packed && !operand->uniform && operand->buffer != INDEX_BUFFER &&
           fastest >= 0 && fastest < sweep->run_start;
}

/* Widens the box until it holds `edge` bytes of the operand's closest elements. */
static void cover(Sweep *sweep, const Operand *operand, ptrdiff_t edge) {
    const Nest *nest = &sweep->work.nest;
    ptrdiff_t wanted = greater(edge / operand->type.size, 1);
    for (ptrdiff_t passed = 0; wanted > 1;) {
        int next = -1;
        for (int axis = 0; axis < nest->rank; axis++) {
            ptrdiff_t stride = magnitude(operand->strides[axis]);
            if (stride > passed && (next < 0 || stride < magnitude(operand->strides[next]))) {
                next = axis;
            }
        }
        if (next < 0) {
            return;
        }
        sweep->tile[next] = greater(sweep->tile[next], lesser(wanted, nest->extents[next]));
        wanted = divide_up(wanted, nest->extents[next]);
        passed = magnitude(operand->strides[next]);
    }
}

static void shrink(Sweep *sweep, ptrdiff_t elements) {
    int rank = sweep->work.nest.rank;
    while (product_of(rank, sweep->tile) > elements) {
        int longest = 0;
        for (int axis = 1; axis <= sweep->run_start; axis++) {
            longest = sweep->tile[axis] > sweep->tile[longest] ? axis : longest;
        }
        if (sweep->tile[longest] == 1) {
            return;
        }
        sweep->tile[longest] = divide_up(sweep->tile[longest], 2);
    }
}

void tile_choose(Sweep *sweep, Planner *planner, ptrdiff_t task_elements) {
    const Nest *nest = &sweep->work.nest;
    ptrdiff_t packed_size = sweep_packed_size(sweep);
    bool crossed = false;
    double bytes = 0;
    for (int32_t index = 0; index < nest->operand_count; index++) {
        crossed |= tile_is_crossed(sweep, &nest->operands[index]);
        bytes += (double)product_of(nest->rank, nest->extents) * nest->operands[index].type.size;
    }
    ptrdiff_t edge = crossed ? (ptrdiff_t)planner->tile_size(planner, bytes) : 0;
    tile_fill(sweep, sweep->run_start, nest->rank, 1);
    for (int32_t index = 0; edge && index < nest->operand_count; index++) {
        cover(sweep, &nest->operands[index], edge);
    }
    if (edge) {
        shrink(sweep, lesser(MOST_PACKED_BYTES, (ptrdiff_t)cpu_caches().level2 / 2) / packed_size);
    }
    tile_fill(sweep, 0, nest->rank,
              packed_size ? lesser(tile_packed_elements(sweep), task_elements) : task_elements);
}
