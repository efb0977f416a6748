/* NumPy's basic slicing, as views, and lookups along the first axis. */
#include "front/numpy/value.h"

#include "base/numbers.h"

#include <string.h>

static bool slice_end(Graph *graph, const Value *given, ptrdiff_t length, bool backward,
                      ptrdiff_t *end) {
    int64_t value = 0;
    if (value_is_none(given)) {
        return true;
    }
    if (!value_integer(graph, given, "a slice's bound", &value)) {
        return false;
    }
    *end = value < 0 ? greater(value + length, -backward) : lesser(value, length - backward);
    return true;
}

static bool slice_span(Graph *graph, const Value *slice, ptrdiff_t length, Span *span) {
    int64_t step = 1;
    if (!value_is_none(slice->items[2]) &&
        !value_integer(graph, slice->items[2], "a slice's step", &step)) {
        return false;
    }
    if (step == 0) {
        return error_set(graph->error, ERROR_VALUE, "slice step cannot be zero");
    }
    ptrdiff_t start = step < 0 ? length - 1 : 0;
    ptrdiff_t stop = step < 0 ? -1 : length;
    if (!slice_end(graph, slice->items[0], length, step < 0, &start) ||
        !slice_end(graph, slice->items[1], length, step < 0, &stop)) {
        return false;
    }
    ptrdiff_t distance = greater(step < 0 ? start - stop : stop - start, 0);
    ptrdiff_t count = divide_up(distance, magnitude(greater(step, -PTRDIFF_MAX)));
    *span = (Span){count ? start : 0, count > 1 ? step : 1, count};
    return true;
}

bool range_span(Graph *graph, const Value *range, bool is_slice, ptrdiff_t length, Span *span) {
    if (is_slice) {
        if (length < 0 && (value_is_none(range->items[1]) ||
                           !value_integer(graph, range->items[1], "stop", &length) || length < 0)) {
            return error_set(graph->error, ERROR_VALUE,
                             "with no array to measure, range needs an end");
        }
        return slice_span(graph, range, length, span);
    }
    int64_t bounds[3];
    for (int index = 0; index < 3; index++) {
        if (!value_integer(graph, range->items[index], "range", &bounds[index])) {
            return false;
        }
        if (bounds[index] > INT64_MAX / 4 || bounds[index] < INT64_MIN / 4) {
            return error_set(graph->error, ERROR_OVERFLOW, "range is too large");
        }
    }
    ptrdiff_t distance = greater(bounds[2] < 0 ? bounds[0] - bounds[1] : bounds[1] - bounds[0], 0);
    *span = (Span){bounds[0], bounds[2], divide_up(distance, magnitude(bounds[2]))};
    ptrdiff_t last = span->start + (span->count - 1) * span->step;
    if (length >= 0 && span->count &&
        (lesser(span->start, last) < 0 || greater(span->start, last) >= length)) {
        return error_set(graph->error, ERROR_INDEX,
                         "range goes from %td to %td, but there are %td elements", span->start,
                         last, length);
    }
    *span = (Span){span->count ? span->start : 0, span->count > 1 ? span->step : 1, span->count};
    return true;
}

typedef struct {
    Graph *graph;
    const Tensor *tensor;
    const char *name;
    int rank;
    ptrdiff_t shape[MAX_RANK];
    ptrdiff_t *map;
    int from, to; /* the next axis of the tensor, and of the view */
} Slicer;

static void keep_axis(Slicer *slicer, Span span) {
    ptrdiff_t *row = slicer->map + (ptrdiff_t)slicer->from++ * (slicer->rank + 1);
    row[slicer->to] = span.step;
    row[slicer->rank] = span.start;
    slicer->shape[slicer->to++] = span.count;
}

static void keep_whole_axes(Slicer *slicer, int count) {
    for (; count > 0; count--) {
        keep_axis(slicer, (Span){0, 1, slicer->tensor->shape[slicer->from]});
    }
}

static bool take_subscript(Slicer *slicer, const Value *subscript, int unnamed_axes) {
    Graph *graph = slicer->graph;
    if (subscript->kind == VALUE_NONE) {
        slicer->shape[slicer->to++] = 1;
        return true;
    }
    if (subscript->kind == VALUE_ELLIPSIS) {
        keep_whole_axes(slicer, unnamed_axes);
        return true;
    }
    ptrdiff_t length = slicer->tensor->shape[slicer->from];
    if (subscript->kind == VALUE_SLICE) {
        Span span;
        bool valid = slice_span(graph, subscript, length, &span);
        if (valid) {
            keep_axis(slicer, span);
        }
        return valid;
    }
    int64_t index = 0;
    if (subscript->number.kind != NUMBER_INTEGER) {
        return error_set(graph->error, ERROR_INDEX,
                         "only integers, slices, ..., None, or one integer array alone are valid "
                         "subscripts of %s",
                         slicer->name);
    }
    if (!value_integer(graph, subscript, "a subscript", &index)) {
        return false;
    }
    if (index < -length || index >= length) {
        return error_set(graph->error, ERROR_INDEX,
                         "index %lld is out of bounds for axis %d of %s with size %td",
                         (long long)index, slicer->from, slicer->name, length);
    }
    slicer->map[slicer->from++ * (slicer->rank + 1) + slicer->rank] =
        index < 0 ? index + length : index;
    return true;
}

static const Tensor *slice(Slicer *slicer, int count, const Value *const *subscripts) {
    Graph *graph = slicer->graph;
    int named = 0;
    int ellipses = 0;
    slicer->rank = slicer->tensor->rank;
    for (int index = 0; index < count; index++) {
        ValueKind kind = subscripts[index]->kind;
        ellipses += kind == VALUE_ELLIPSIS;
        named += kind != VALUE_ELLIPSIS && kind != VALUE_NONE;
        slicer->rank += kind == VALUE_NONE                              ? 1
                        : kind == VALUE_ELLIPSIS || kind == VALUE_SLICE ? 0
                                                                        : -1;
    }
    if (ellipses > 1) {
        error_set(graph->error, ERROR_INDEX, "an index can only have a single ellipsis ('...')");
    } else if (named > slicer->tensor->rank) {
        error_set(graph->error, ERROR_INDEX,
                  "too many indices: %s is %d-dimensional, but %d were indexed", slicer->name,
                  slicer->tensor->rank, named);
    } else if (slicer->rank > MAX_RANK) {
        error_set(graph->error, ERROR_INDEX, "indexing %s would give %d dimensions, more than %d",
                  slicer->name, slicer->rank, MAX_RANK);
    } else {
        slicer->map = graph_new_map(graph, slicer->tensor, slicer->rank);
    }
    for (int index = 0; slicer->map && index < count; index++) {
        if (!take_subscript(slicer, subscripts[index], slicer->tensor->rank - named)) {
            return NULL;
        }
    }
    if (!slicer->map) {
        return NULL;
    }
    keep_whole_axes(slicer, slicer->tensor->rank - slicer->from);
    return graph_view(graph, slicer->tensor, slicer->rank, slicer->shape, slicer->map);
}

/* The first lookup, in the table of row starts, checks the index; the second cannot fail. */
static const Tensor *look_up_rows(Scope scope, const Tensor *table, const Tensor *index,
                                  const char *name) {
    Graph *graph = scope.graph;
    int rank = index->rank + table->rank - 1;
    if (rank > MAX_RANK) {
        error_set(graph->error, ERROR_INDEX, "indexing %s would give too many dimensions", name);
        return NULL;
    }
    ptrdiff_t shape[MAX_RANK];
    int places[MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        shape[axis] = axis < index->rank ? index->shape[axis] : 1;
        places[axis] = axis;
    }
    ptrdiff_t row = product_of(table->rank - 1, table->shape + 1);
    const Tensor *starts = graph_index(graph, 1, table->shape, &row, 0);
    const Tensor *start = graph_lookup(
        graph, starts, graph_place_axes(graph, index, rank, shape, places), scope.mask, true, name);
    const Tensor *within =
        graph_position(graph, table->rank - 1, table->shape + 1, all_axes(MAX_RANK));
    const Tensor *flat = graph_binary(graph, OP_ADD, start, within);
    return graph_lookup(graph, table, flat, graph_truth(graph, false), false, name);
}

static const Tensor *look_up(Scope scope, const Tensor *table, const Tensor *index,
                             const char *name) {
    Graph *graph = scope.graph;
    if (!index) {
        return NULL;
    }
    if (!type_is_integer(index->type)) {
        error_set(graph->error, ERROR_INDEX,
                  index->type.kind == KIND_BOOL
                      ? "%s cannot be indexed by a mask of %s here; use where(mask, x, y), or a "
                        "reduction's where="
                      : "the subscript of %s must be integers, not %s",
                  name, type_name(index->type));
        return NULL;
    }
    if (table->rank == 0) {
        error_set(graph->error, ERROR_INDEX, "too many indices: %s is 0-dimensional", name);
        return NULL;
    }
    if (index->type.kind == KIND_UINT64) {
        /* So that a huge index is out of bounds, not negative. */
        index =
            graph_binary(graph, OP_MINIMUM, index, graph_integer(graph, index->type, INT64_MAX));
    }
    index = graph_cast(graph, index, type_of(KIND_INT64));
    return table->rank == 1 || !index ? graph_lookup(graph, table, index, scope.mask, true, name)
                                      : look_up_rows(scope, table, index, name);
}

static const Value *tuple_item(Graph *graph, const Value *tuple, int count, const Value *subscript,
                               const char *name) {
    int64_t index = 0;
    if (count > 1) {
        error_set(graph->error, ERROR_TYPE, "the tuple %s takes one subscript", name);
        return NULL;
    }
    if (!value_integer(graph, subscript, "a tuple's subscript", &index)) {
        return NULL;
    }
    if (index < -tuple->count || index >= tuple->count) {
        error_set(graph->error, ERROR_INDEX,
                  "index %lld is out of range for the tuple %s of %d values", (long long)index,
                  name, tuple->count);
        return NULL;
    }
    return tuple->items[index < 0 ? index + tuple->count : index];
}

/* Under a condition, an integer out of bounds must fail only where that holds. */
static bool may_be_skipped(Scope scope, const Tensor *tensor, const Value *subscript) {
    int64_t index = 0;
    return scope.mask && tensor->rank == 1 && subscript->number.kind == NUMBER_INTEGER &&
           value_integer(scope.graph, subscript, "a subscript", &index) &&
           (index < -tensor->shape[0] || index >= tensor->shape[0]);
}

/* A tuple, as np.nonzero gives, holds an index for each axis. */
static const Tensor *only_index(Graph *graph, const Tensor *indices, const char *name) {
    if (indices->shape[0] == 1) {
        return graph_squeeze(graph, indices, 1);
    }
    error_set(graph->error, ERROR_INDEX,
              "a tuple of %td indices would index as many axes of %s, but only the first takes an "
              "array; for several, index a flat array with np.ravel_multi_index",
              indices->shape[0], name);
    return NULL;
}

const Value *apply_subscript(Scope scope, const Value *base, int count,
                             const Value *const *subscripts, const char *name) {
    Graph *graph = scope.graph;
    if (count == 1 && value_is_tuple(subscripts[0])) {
        count = subscripts[0]->count;
        subscripts = subscripts[0]->items;
    } else if (count == 1 && subscripts[0]->was_tuple && base->kind == VALUE_TENSOR) {
        const Tensor *index = only_index(graph, subscripts[0]->tensor, name);
        return value_of_tensor(graph, look_up(scope, base->tensor, index, name));
    }
    if (base->kind == VALUE_TUPLE && count > 0) {
        return tuple_item(graph, base, count, subscripts[0], name);
    }
    if (base->kind == VALUE_MARKED_STRINGS) {
        return value_of_tensor(graph, value_tensor(graph, base)); /* which says why not */
    }
    if (base->kind != VALUE_TENSOR) {
        error_set(graph->error, ERROR_TYPE, "%s is not an array, so it takes no subscript", name);
        return NULL;
    }
    if (count == 1 && ((subscripts[0]->kind == VALUE_TENSOR && !subscripts[0]->number.kind) ||
                       may_be_skipped(scope, base->tensor, subscripts[0]))) {
        return value_of_tensor(
            graph, look_up(scope, base->tensor, value_tensor(graph, subscripts[0]), name));
    }
    Slicer slicer = {graph, base->tensor, .name = name};
    return value_of_tensor(graph, slice(&slicer, count, subscripts));
}
