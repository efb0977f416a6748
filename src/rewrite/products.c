/* Decides which sums of products are contractions. */
#include "rewrite/rewrites.h"

#include "front/numpy/builtins.h"

/* Below these, packing and padding cost more than the micro-kernel saves. A side shorter
 * than LEAST_SIDE still pays if the other side and the depth are LONG. */
enum { LEAST_SIDE = 4, LONG = 16, LEAST_TERMS = 200 };

static ptrdiff_t extent_along(const Tensor *factor, const Tensor *fold, int axis) {
    axis -= fold->rank - factor->rank;
    return axis < 0 ? 1 : factor->shape[axis];
}

Sides measure_sides(const Tensor *const *factors, const Tensor *fold) {
    Sides sides = {1, 1, 1};
    for (int axis = 0; axis < fold->rank; axis++) {
        ptrdiff_t left = extent_along(factors[0], fold, axis);
        ptrdiff_t right = extent_along(factors[1], fold, axis);
        if (has_axis(fold->axes, axis)) {
            sides.depth *= lesser(left, right);
        } else {
            sides.rows *= right == 1 ? left : 1;
            sides.columns *= left == 1 ? right : 1;
        }
    }
    return sides;
}

/* Whether each factor's elements are used often enough. */
static bool repays_packing(const Device *device, const Tensor *const *factors, const Tensor *fold) {
    Sides sides = measure_sides(factors, fold);
    bool is_long = lesser(greater(sides.rows, sides.columns), sides.depth) >= LONG;
    return device->multiplies(device, factors[0]->type) && tensor_size(fold) > 0 &&
           sides.depth > 1 && lesser(sides.rows, sides.columns) >= (is_long ? 2 : LEAST_SIDE) &&
           sides.rows * sides.columns * sides.depth >= LEAST_TERMS;
}

bool contracts_as_products(const Device *device, const Tensor *reduction) {
    const Tensor *product = reduction->arguments[0];
    Combiner combiner = combiner_of(reduction);
    return combiner_operation(&combiner) == OP_ADD && product->opcode == OP_MULTIPLY &&
           term_count(product, reduction->axes) <= device->deepest_products &&
           repays_packing(device, product->arguments, reduction);
}

static const Tensor *expand_if_small(Graph *graph, const Tensor *tensor, void *device) {
    const Tensor *fold = tensor->kind == TENSOR_COMPONENT ? tensor->arguments[0] : NULL;
    if (!fold || !(fold->flags & TENSOR_DOT) || repays_packing(device, fold->arguments, fold)) {
        return tensor;
    }
    return graph_sum(graph, apply_ufunc(graph, "multiply", fold->arguments[0], fold->arguments[1]),
                     fold->axes);
}

bool expand_small_dots(Graph *graph, const RewriteOptions *options) {
    return graph_rebuild(graph, expand_if_small, (void *)&options->device);
}
