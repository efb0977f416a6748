/* Shapes, layouts and views of the graph's tensors. */
#include "lower/graph/graph.h"

#include "base/numbers.h"

#include <string.h>

static void describe(Text *text, const Tensor *tensor) {
    text_append(text, "%s has shape ", tensor->name ? tensor->name : "one");
    text_append_shape(text, tensor->rank, tensor->shape);
}

static int report_mismatch(Graph *graph, const Tensor *first, const Tensor *second) {
    Text text = {.arena = graph->arena};
    describe(&text, first);
    text_append(&text, " and ");
    describe(&text, second);
    error_set(graph->error, ERROR_VALUE, "operands could not be broadcast together: %s",
              text_string(&text));
    return -1;
}

int graph_common_shape(Graph *graph, int count, const Tensor *const *tensors, ptrdiff_t *shape) {
    int rank = 0;
    for (int index = 0; index < count; index++) {
        rank = (int)greater(rank, tensors[index]->rank);
    }
    for (int back = 1; back <= rank; back++) {
        const Tensor *setter = NULL;
        shape[rank - back] = 1;
        for (int index = 0; index < count; index++) {
            const Tensor *tensor = tensors[index];
            ptrdiff_t extent = back <= tensor->rank ? tensor->shape[tensor->rank - back] : 1;
            if (extent != 1 && setter && extent != shape[rank - back]) {
                return report_mismatch(graph, setter, tensor);
            }
            if (extent != 1) {
                setter = tensor;
                shape[rank - back] = extent;
            }
        }
    }
    return rank;
}

/* Along one of `rank` axes that the tensor is broadcast to; 0 if it has no view on that axis. */
static ptrdiff_t layout_stride(const Tensor *tensor, int rank, int axis) {
    axis -= rank - tensor->rank;
    if (axis < 0 || tensor->shape[axis] == 1 || tensor->kind == TENSOR_INDEX) {
        return 0;
    }
    return tensor->strides ? magnitude(tensor->strides[axis]) : tensor->rank - axis;
}

/* As in NumPy: 1 if all arguments with a view would have `outer` inside `inner`, -1 if any would
 * not, 0 if none has a view. */
static int should_swap(const Tensor *result, int outer, int inner) {
    int verdict = 0;
    for (int32_t index = 0; index < result->count && verdict >= 0; index++) {
        ptrdiff_t along_outer = layout_stride(result->arguments[index], result->rank, outer);
        ptrdiff_t along_inner = layout_stride(result->arguments[index], result->rank, inner);
        if (along_outer && along_inner) {
            verdict = along_outer < along_inner ? 1 : -1;
        }
    }
    return verdict;
}

/* Lists the axes from the innermost to the outermost; false if that is C order. */
static bool order_axes(const Tensor *result, int *order) {
    bool moved = false;
    for (int count = 0; count < result->rank; count++) {
        int axis = result->rank - 1 - count;
        int place = count;
        for (int other = count - 1, verdict = 0; other >= 0 && verdict >= 0; other--) {
            verdict = should_swap(result, axis, order[other]);
            place = verdict > 0 ? other : place;
        }
        memmove(order + place + 1, order + place, (count - place) * sizeof *order);
        order[place] = axis;
        moved |= place != count;
    }
    return moved;
}

static void dense_strides(const Tensor *tensor, const int *order, ptrdiff_t *strides) {
    ptrdiff_t stride = tensor->type.size;
    for (int place = 0; place < tensor->rank; place++) {
        strides[order[place]] = stride;
        stride *= greater(tensor->shape[order[place]], 1);
    }
}

bool layout_of_result(const Tensor *result, ptrdiff_t *strides) {
    int order[MAX_RANK];
    if (result->rank < 2 || !order_axes(result, order)) {
        return false;
    }
    dense_strides(result, order, strides);
    return true;
}

void tensor_new_strides(const Tensor *tensor, char order, ptrdiff_t *strides) {
    Tensor copy = *tensor;
    copy.count = 1;
    copy.arguments = &tensor;
    if (order != 'K' || !layout_of_result(&copy, strides)) {
        int axes[MAX_RANK];
        for (int place = 0; place < tensor->rank; place++) {
            axes[place] = order == 'F' ? place : tensor->rank - 1 - place;
        }
        dense_strides(tensor, axes, strides);
    }
}

bool tensor_is_flat(const Tensor *tensor) {
    if (tensor->kind != TENSOR_ARRAY || tensor->flags & (TENSOR_SWAPPED | TENSOR_UNALIGNED)) {
        return false;
    }
    ptrdiff_t expected = tensor->type.size;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        if (tensor->shape[axis] > 1 && tensor->strides[axis] != expected) {
            return false;
        }
        expected *= tensor->shape[axis];
    }
    return true;
}

ptrdiff_t *graph_new_map(Graph *graph, const Tensor *tensor, int rank) {
    return tensor ? ARENA_NEW(graph->arena, ptrdiff_t, tensor->rank *(rank + 1)) : NULL;
}

void map_strides(const ptrdiff_t *map, int rows, int rank, const ptrdiff_t *strides,
                 ptrdiff_t *mapped) {
    for (int column = 0; column <= rank; column++) {
        mapped[column] = 0;
        for (int row = 0; row < rows; row++) {
            mapped[column] += strides[row] * map[row * (rank + 1) + column];
        }
    }
}

void map_compose(const Tensor *view, const ptrdiff_t *map, int rank, ptrdiff_t *composed) {
    for (ptrdiff_t row = 0; row < view->arguments[0]->rank; row++) {
        const ptrdiff_t *factors = view->map + row * (view->rank + 1);
        map_strides(map, view->rank, rank, factors, composed + row * (rank + 1));
        composed[row * (rank + 1) + rank] += factors[view->rank];
    }
}

static bool is_identity(const Tensor *view) {
    const Tensor *tensor = view->arguments[0];
    bool same = tensor->rank == view->rank;
    for (int row = 0; same && row < view->rank; row++) {
        same = tensor->shape[row] == view->shape[row];
        for (int column = 0; same && view->shape[row] != 1 && column <= view->rank; column++) {
            same = view->map[row * (view->rank + 1) + column] == (row == column);
        }
    }
    return same;
}

const Tensor *graph_view(Graph *graph, const Tensor *tensor, int rank, const ptrdiff_t *shape,
                         const ptrdiff_t *map) {
    if (!tensor || !map) {
        return NULL;
    }
    if (tensor->kind == TENSOR_VIEW) {
        ptrdiff_t *composed = graph_new_map(graph, tensor->arguments[0], rank);
        if (!composed) {
            return NULL;
        }
        map_compose(tensor, map, rank, composed);
        map = composed;
        tensor = tensor->arguments[0];
    }
    ptrdiff_t own[MAX_RANK] = {0};
    ptrdiff_t strides[MAX_RANK + 1];
    Tensor view = {.kind = TENSOR_VIEW,
                   .type = tensor->type,
                   .rank = (uint16_t)rank,
                   .count = 1,
                   .arguments = &tensor,
                   .shape = shape,
                   .strides = rank ? strides : NULL,
                   .map = map};
    if (is_identity(&view)) {
        return tensor;
    }
    if (tensor->kind == TENSOR_ARRAY || tensor->kind == TENSOR_INDEX) {
        map_strides(map, tensor->rank, rank, tensor->strides, strides);
        Tensor moved = *tensor;
        moved.rank = view.rank;
        moved.shape = shape;
        moved.strides = view.strides;
        moved.offset += strides[rank];
        return graph_add(graph, moved);
    }
    tensor_new_strides(tensor, 'K', own);
    map_strides(map, tensor->rank, rank, own, strides);
    return graph_add(graph, view);
}

const Tensor *graph_place_axes(Graph *graph, const Tensor *tensor, int rank, const ptrdiff_t *shape,
                               const int *places) {
    ptrdiff_t *map = graph_new_map(graph, tensor, rank);
    for (int axis = 0; map && axis < tensor->rank; axis++) {
        if (places[axis] >= 0 && tensor->shape[axis] != 1) {
            map[axis * (rank + 1) + places[axis]] = 1;
        }
    }
    return graph_view(graph, tensor, rank, shape, map);
}

bool tensor_broadcasts_to(const Tensor *tensor, int rank, const ptrdiff_t *shape) {
    bool fits = tensor->rank <= rank;
    for (int axis = 0; fits && axis < tensor->rank; axis++) {
        fits = tensor->shape[axis] == 1 || tensor->shape[axis] == shape[rank - tensor->rank + axis];
    }
    return fits;
}

const Tensor *graph_broadcast(Graph *graph, const Tensor *tensor, int rank,
                              const ptrdiff_t *shape) {
    if (!tensor) {
        return NULL;
    }
    if (!tensor_broadcasts_to(tensor, rank, shape)) {
        error_set(graph->error, ERROR_VALUE, "%s with shape %s cannot be broadcast to shape %s",
                  tensor->name ? tensor->name : "an operand",
                  shape_string(graph->arena, tensor->rank, tensor->shape),
                  shape_string(graph->arena, rank, shape));
        return NULL;
    }
    int places[MAX_RANK];
    for (int axis = 0; axis < tensor->rank; axis++) {
        places[axis] = rank - tensor->rank + axis;
    }
    return graph_place_axes(graph, tensor, rank, shape, places);
}

const Tensor *graph_transpose(Graph *graph, const Tensor *tensor, const int *axes) {
    int places[MAX_RANK];
    ptrdiff_t shape[MAX_RANK];
    for (int place = 0; tensor && place < tensor->rank; place++) {
        int axis = axes ? axes[place] : tensor->rank - 1 - place;
        places[axis] = place;
        shape[place] = tensor->shape[axis];
    }
    return tensor ? graph_place_axes(graph, tensor, tensor->rank, shape, places) : NULL;
}

const Tensor *graph_squeeze(Graph *graph, const Tensor *tensor, uint64_t axes) {
    int places[MAX_RANK];
    ptrdiff_t shape[MAX_RANK];
    int rank = 0;
    for (int axis = 0; tensor && axis < tensor->rank; axis++) {
        shape[rank] = tensor->shape[axis];
        places[axis] = has_axis(axes, axis) ? -1 : rank++;
    }
    return graph_place_axes(graph, tensor, rank, shape, places);
}
