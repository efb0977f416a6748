/* Integer arrays as subscripts: the shape and layout that NumPy gives the result, and the lookup in
 * the view that fills it. */
#include "front/numpy/subscripts/slicer.h"

#include "base/numbers.h"
#include "front/numpy/builtins.h"
#include "graph/lookups.h"

#include <string.h>

static IndexedAxis indexed_axis(Graph *graph, const Tensor *table, int axis, bool wraps,
                                const char *name) {
    Text text = {.arena = graph->arena};
    if (table->rank > 1) {
        text_append(&text, "axis %d of ", axis);
    }
    text_append(&text, "%s", name);
    return (IndexedAxis){table->shape[axis], wraps, text_string(&text)};
}

/* The result of indexing with arrays. */
typedef struct {
    int rank;
    ptrdiff_t shape[MAX_RANK];
    ptrdiff_t strides[MAX_RANK];
    int index_rank; /* how many of its axes are the indices' */
} Selection;

/* The result's axis for one of the view's that has no indices. */
static int place_of(const Slicer *slicer, const Selection *selection, int axis) {
    int place = 0;
    for (int earlier = 0; earlier < axis; earlier++) {
        place += !slicer->indices[earlier];
    }
    return place < slicer->leading ? place : place + selection->index_rank;
}

/* NumPy puts the indices' axes outermost in memory, wherever they are in the shape. They are in C
 * order, unless each index picks one element. The other axes keep the order of their strides. */
static bool lay_out(const Slicer *slicer, const Tensor *view, const Tensor *const *indices,
                    Selection *selection) {
    ptrdiff_t of_view[MAX_RANK];
    tensor_new_strides(view, 'K', of_view);
    ptrdiff_t row = 1;
    for (int axis = 0; axis < view->rank; axis++) {
        row *= slicer->indices[axis] ? 1 : view->shape[axis];
        of_view[axis] = view->strides ? magnitude(view->strides[axis]) : of_view[axis];
    }
    for (int axis = 0; axis < view->rank; axis++) {
        ptrdiff_t inner = 0;
        for (int other = 0; other < view->rank; other++) {
            inner += of_view[other] < of_view[axis] ||
                     (of_view[other] == of_view[axis] && other >= axis);
        }
        if (!slicer->indices[axis]) {
            selection->strides[place_of(slicer, selection, axis)] = inner;
        }
    }
    ptrdiff_t *strides = selection->strides + slicer->leading;
    for (int axis = 0; axis < selection->index_rank; axis++) {
        strides[axis] = 2 * MAX_RANK - axis;
    }
    return row != 1 ||
           graph_common_strides(slicer->scope.graph, slicer->index_count, indices, strides);
}

static bool measure_selection(const Slicer *slicer, const Tensor *view, Selection *selection) {
    Graph *graph = slicer->scope.graph;
    const Tensor *indices[MAX_RANK];
    ptrdiff_t shape[MAX_RANK];
    for (int axis = 0, count = 0; axis < view->rank; axis++) {
        if (slicer->indices[axis]) {
            indices[count++] = slicer->indices[axis];
        }
    }
    selection->index_rank = graph_common_shape(graph, slicer->index_count, indices, shape);
    if (selection->index_rank < 0) {
        graph->error->kind = ERROR_INDEX;
        return false;
    }
    selection->rank = view->rank - slicer->index_count + selection->index_rank;
    if (!slicer_rank_fits(slicer, selection->rank)) {
        return false;
    }
    memcpy(selection->shape + slicer->leading, shape, selection->index_rank * sizeof *shape);
    for (int axis = 0; axis < view->rank; axis++) {
        if (!slicer->indices[axis]) {
            selection->shape[place_of(slicer, selection, axis)] = view->shape[axis];
        }
    }
    return lay_out(slicer, view, indices, selection);
}

/* The index with an axis of extent 1 for each of the result's that follows the indices'. */
static const Tensor *line_up(const Slicer *slicer, const Selection *selection,
                             const Tensor *index) {
    int after = selection->rank - slicer->leading - selection->index_rank;
    ptrdiff_t shape[MAX_RANK];
    int places[MAX_RANK];
    for (int axis = 0; axis < index->rank + after; axis++) {
        shape[axis] = axis < index->rank ? index->shape[axis] : 1;
        places[axis] = axis;
    }
    return index->rank
               ? graph_place_axes(slicer->scope.graph, index, index->rank + after, shape, places)
               : index;
}

/* Gives each axis of the view the positions that the result's elements have along it. */
static bool find_positions(const Slicer *slicer, const Tensor *view, const Selection *selection,
                           const Tensor **positions) {
    Graph *graph = slicer->scope.graph;
    const Tensor *mask = slicer->scope.mask;
    /* NumPy checks the indices even if the rows that they pick are empty. */
    bool only_checks = !product_of(selection->rank, selection->shape) &&
                       product_of(selection->index_rank, selection->shape + slicer->leading);
    mask = only_checks && mask ? any_at_all(graph, mask) : mask;
    for (int axis = 0; axis < view->rank; axis++) {
        const Tensor *index = slicer->indices[axis];
        if (!index) {
            positions[axis] = graph_position(graph, selection->rank, selection->shape,
                                             (uint64_t)1 << place_of(slicer, selection, axis));
            continue;
        }
        IndexedAxis indexed =
            indexed_axis(graph, slicer->tensor, slicer->origins[axis], true, slicer->name);
        positions[axis] =
            graph_checked_position(graph, line_up(slicer, selection, index), indexed, mask);
        if (only_checks && positions[axis] && positions[axis]->can_fail &&
            !positions[axis]->region && !LIST_PUSH(graph->arena, graph->guards, positions[axis])) {
            return false;
        }
    }
    return all_present(view->rank, positions);
}

/* A mask may have given the tensor more axes than the selection has. */
static const Tensor *with_layout(Graph *graph, const Tensor *tensor, const Selection *selection) {
    return tensor && tensor->rank > 1 && tensor->rank == selection->rank
               ? graph_copy(graph, tensor, selection->strides)
               : tensor;
}

const Tensor *slicer_look_up(const Slicer *slicer, const Tensor *view) {
    Graph *graph = slicer->scope.graph;
    Selection selection;
    const Tensor *positions[MAX_RANK];
    if (!measure_selection(slicer, view, &selection)) {
        return NULL;
    }
    if (view->rank == 1) {
        IndexedAxis axis =
            indexed_axis(graph, slicer->tensor, slicer->origins[0], true, slicer->name);
        return graph_checked_elements(graph, view, slicer->indices[0], axis, slicer->scope.mask);
    }
    return find_positions(slicer, view, &selection, positions)
               ? with_layout(graph, graph_elements(graph, view, positions, slicer->name),
                             &selection)
               : NULL;
}

const Tensor *slicer_offsets(const Slicer *slicer, const Tensor *view) {
    Selection selection;
    const Tensor *positions[MAX_RANK];
    return measure_selection(slicer, view, &selection) &&
                   find_positions(slicer, view, &selection, positions)
               ? graph_broadcast(slicer->scope.graph,
                                 graph_offsets(slicer->scope.graph, view->rank, positions,
                                               view->strides,
                                               view->offset - slicer->tensor->offset),
                                 selection.rank, selection.shape)
               : NULL;
}

const Tensor *look_up_elements(Scope scope, const Tensor *table, const Tensor *const *indices,
                               bool wraps, const char *name) {
    Graph *graph = scope.graph;
    const Tensor *positions[MAX_RANK];
    for (int axis = 0; table && axis < table->rank; axis++) {
        if (!holds_integers(graph, indices[axis], name)) {
            return NULL;
        }
        IndexedAxis indexed = indexed_axis(graph, table, axis, wraps, name);
        if (table->rank == 1) {
            return graph_checked_elements(graph, table, indices[0], indexed, scope.mask);
        }
        positions[axis] = graph_checked_position(graph, indices[axis], indexed, scope.mask);
    }
    return graph_elements(graph, table, positions, name);
}
