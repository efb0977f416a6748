#include "rewrite/products.h"

#include "cpu/contract/pairwise.h"

/* Below these, packing and padding cost more than the micro-kernel saves. A side shorter
 * than LEAST_SIDE still pays if the other side and the depth are LONG. */
enum { LEAST_SIDE = 4, LONG = 16, LEAST_TERMS = 200 };

static ptrdiff_t extent_along(const Tensor *factor, const Tensor *space, int axis) {
    axis -= space->rank - factor->rank;
    return axis < 0 ? 1 : factor->shape[axis];
}

Sides measure_sides(const Tensor *const *factors, const Tensor *space, uint64_t axes) {
    Sides sides = {1, 1, 1};
    for (int axis = 0; axis < space->rank; axis++) {
        ptrdiff_t left = extent_along(factors[0], space, axis);
        ptrdiff_t right = extent_along(factors[1], space, axis);
        if (has_axis(axes, axis)) {
            sides.depth *= lesser(left, right);
        } else {
            sides.rows *= right == 1 ? left : 1;
            sides.columns *= left == 1 ? right : 1;
        }
    }
    return sides;
}

bool repays_packing(const Graph *graph, const Tensor *product, uint64_t axes) {
    Sides sides = measure_sides(product->arguments, product, axes);
    bool is_long = lesser(greater(sides.rows, sides.columns), sides.depth) >= LONG;
    return product_microkernel(graph->isa, product->type) && tensor_size(product) > 0 &&
           sides.depth > 1 && lesser(sides.rows, sides.columns) >= (is_long ? 2 : LEAST_SIDE) &&
           sides.rows * sides.columns * sides.depth >= LEAST_TERMS;
}

static bool is_operation(const Tensor *tensor, Opcode opcode) {
    return tensor->kind == TENSOR_OPERATION && tensor->opcode == opcode;
}

static bool adds_its_states(const Tensor *combined) {
    return is_operation(combined, OP_ADD) && combined->arguments[0]->kind == TENSOR_PARAMETER &&
           combined->arguments[1]->kind == TENSOR_PARAMETER &&
           combined->arguments[0] != combined->arguments[1];
}

bool is_contraction(const Graph *graph, const Tensor *reduction) {
    const Tensor *product = reduction->arguments[0];
    return reduction->flags & TENSOR_DOT ||
           (reduction->count == ROLE_COUNT && adds_its_states(reduction->arguments[ROLE_COMBINE]) &&
            is_operation(product, OP_MULTIPLY) &&
            term_count(product, reduction->axes) <= MAX_PAIRWISE_DEPTH &&
            repays_packing(graph, product, reduction->axes));
}
