/* Copies, and the orders in memory that NumPy gives new arrays. Nothing is copied: only the layouts
 * of results depend on them. */
#include "front/functions/parts.h"

/* An index's strides are steps of its value, and say nothing of its layout. NumPy gives a new array
 * with no elements strides of 0. */
static ptrdiff_t stride_of(const Tensor *tensor, int axis) {
    if (tensor->kind != TENSOR_ARRAY && !tensor_size(tensor)) {
        return 0;
    }
    return tensor->strides && tensor->kind != TENSOR_INDEX
               ? tensor->strides[axis]
               : tensor->type.size * product_of(tensor->rank - axis - 1, tensor->shape + axis + 1);
}

static bool is_contiguous(const Tensor *tensor, char order) {
    ptrdiff_t expected = tensor->type.size;
    for (int place = 0; place < tensor->rank && tensor_size(tensor); place++) {
        int axis = order == 'F' ? place : tensor->rank - 1 - place;
        if (tensor->shape[axis] != 1 && stride_of(tensor, axis) != expected) {
            return false;
        }
        expected *= tensor->shape[axis];
    }
    return true;
}

bool is_only_fortran(const Tensor *tensor) {
    return is_contiguous(tensor, 'F') && !is_contiguous(tensor, 'C');
}

static void rank_strides(const Tensor *tensor, char order, ptrdiff_t *strides) {
    bool is_fortran = order == 'F' || (order != 'C' && is_only_fortran(tensor));
    bool is_sorted = order == 'K' && !is_fortran && !is_contiguous(tensor, 'C');
    for (int axis = 0; axis < tensor->rank; axis++) {
        strides[axis] = is_sorted ? 1 : is_fortran ? axis + 1 : tensor->rank - axis;
        for (int other = 0; is_sorted && other < tensor->rank; other++) {
            ptrdiff_t lead =
                magnitude(stride_of(tensor, axis)) - magnitude(stride_of(tensor, other));
            strides[axis] += lead > 0 || (lead == 0 && other > axis);
        }
    }
}

/* 1 if all that have both axes lay the first outside the second, -1 if any does not, else 0. */
static int lies_outside(int32_t count, const Tensor *const *tensors, int first, int second) {
    int verdict = 0;
    for (int32_t index = 0; index < count && verdict >= 0; index++) {
        const Tensor *tensor = tensors[index];
        if (tensor->shape[first] != 1 && tensor->shape[second] != 1) {
            verdict =
                magnitude(stride_of(tensor, first)) > magnitude(stride_of(tensor, second)) ? 1 : -1;
        }
    }
    return verdict;
}

void rank_joint_strides(int32_t count, const Tensor *const *tensors, ptrdiff_t *strides) {
    int rank = tensors[0]->rank, order[MAX_RANK]; /* from the outermost axis */
    for (int axis = 0; axis < rank; axis++) {
        int place = axis;
        for (int other = axis - 1, verdict = 0; other >= 0 && verdict >= 0; other--) {
            verdict = lies_outside(count, tensors, axis, order[other]);
            place = verdict > 0 ? other : place;
        }
        memmove(order + place + 1, order + place, (axis - place) * sizeof *order);
        order[place] = axis;
    }
    for (int place = 0; place < rank; place++) {
        strides[order[place]] = rank - place;
    }
}

const Tensor *laid_out_like(Graph *graph, const Tensor *tensor, const Tensor *model, char order) {
    ptrdiff_t strides[MAX_RANK];
    if (!tensor) {
        return NULL;
    }
    rank_strides(model, order, strides);
    return graph_copy(graph, tensor, strides);
}

static const Value *copy_in_order(const Call *call, char order) {
    const Tensor *x = array_argument(call, "a");
    return order_argument(call, "CFAK", &order)
               ? give(call,
                      call->scope.per_element ? x : laid_out_like(call->scope.graph, x, x, order))
               : NULL;
}

const Value *lower_copy(const Call *call) {
    return copy_in_order(call, 'K');
}

const Value *lower_c_copy(const Call *call) {
    return copy_in_order(call, 'C');
}

const Value *lower_contiguous(const Call *call) {
    Graph *graph = call->scope.graph;
    const Value *given = call_argument(call, "a"), *dtype = call_argument(call, "dtype");
    Type type;
    if (given->kind == VALUE_TUPLE && !value_is_none(dtype)) {
        return FAILURE(graph, ERROR_EXPRESSION, "%s takes no dtype with %s", call->name,
                       value_describe(given));
    }
    const Tensor *x = value_is_none(dtype) ? value_array(graph, given)
                      : given->kind != VALUE_NUMBER
                          ? value_tensor(graph, value_astype(call->scope, given, dtype))
                      : value_type(graph, dtype, &type) ? value_as(graph, given, type)
                                                        : NULL;
    return give(call, graph_copy(graph, with_rank(graph, x, 1), NULL));
}
