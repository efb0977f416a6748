/* Subscripts in C syntax. The element at `i` is a variable, which may be assigned. Any other is
 * read from the array as it was before the call, unless it is the memory of such a variable: an
 * iteration sees its own writes, and no other iteration's. */
#include "front/c/variables.h"

#include "base/numbers.h"

static bool stays_within(const Tensor *index, const Tensor *array) {
    return index->kind == TENSOR_INDEX && c_index_within(index, array->shape[0] - 1);
}

const Tensor *elements_view(Graph *graph, const Tensor *array, const Tensor *index) {
    ptrdiff_t count = index->shape[0];
    ptrdiff_t map[] = {count > 1 ? index->strides[0] : 1, count ? index->offset : 0};
    return graph_view(graph, array, 1, index->shape, map);
}

bool elements_attach(Environment *environment, Variable *argument, const Tensor *array) {
    argument->pointee = argument;
    argument->array = array;
    Variable nowhere = {.value = graph_truth(environment->graph, false)};
    argument->assigned = arena_copy(environment->graph->arena, &nowhere, 1, sizeof nowhere);
    if (stays_within(environment->position, array)) {
        argument->value = elements_view(environment->graph, array, environment->position);
    }
    return environment->graph->error->kind == ERROR_NONE;
}

static bool check_long_enough(const Environment *environment, const Variable *argument) {
    const Tensor *position = environment->position;
    ptrdiff_t last = position->offset + (position->shape[0] - 1) * position->strides[0];
    ptrdiff_t least = lesser(position->offset, last);
    return argument->value ||
           error_set(environment->graph->error, ERROR_INDEX,
                     "%s has %td elements, but is used at [i], and i reaches %td; choose the "
                     "positions with range=",
                     argument->name, argument->array->shape[0],
                     least < 0 ? least : greater(position->offset, last));
}

static const Tensor *as_index(Graph *graph, const Variable *pointer, const Tensor *index) {
    if (index->type.kind > KIND_UINT64) {
        error_set(graph->error, ERROR_TYPE,
                  "the subscript of %s must be an integer, not %s; cast it with (int)",
                  pointer->name, type_name(index->type));
        return NULL;
    }
    return c_convert(graph, index, KIND_INT64);
}

static ptrdiff_t stride_of(const Tensor *array) {
    return array->shape[0] > 1 ? array->strides[0] : array->type.size;
}

static const Tensor *with_long(Graph *graph, Operator operator, const Tensor *tensor,
                               ptrdiff_t constant) {
    return constant == (operator == OPERATOR_MULTIPLY)
               ? tensor
               : c_binary(graph, operator, tensor,
                          graph_integer(graph, type_of(KIND_INT64), constant));
}

static bool is_never_zero(const Tensor *tensor) {
    if (tensor->kind != TENSOR_INDEX) {
        return false;
    }
    ptrdiff_t step = tensor->strides[0];
    ptrdiff_t root = step ? -tensor->offset / step : 0;
    return tensor->offset + root * step != 0 || root < 0 || root >= tensor->shape[0];
}

static bool is_always_zero(const Tensor *tensor) {
    return tensor->kind == TENSOR_INDEX && tensor->offset == 0 && tensor->strides[0] == 0;
}

/* `element` is the argument's at the index. This replaces it by what the iteration has assigned to
 * written[i], wherever the two have one address. */
static const Tensor *after_write(Environment *environment, const Variable *argument,
                                 const Tensor *index, const Tensor *element, Sharing sharing) {
    Graph *graph = environment->graph;
    const Tensor *array = argument->array;
    const Tensor *target = sharing.written->array;
    if (!element || !sharing.written->is_written || !environment->position ||
        environment->position->shape[0] == 0) {
        return element;
    }
    /* Addresses in the two arrays differ by the phase, modulo the period. */
    ptrdiff_t period = common_divisor(stride_of(array), stride_of(target));
    ptrdiff_t phase = period ? (sharing.distance % period + period) % period : 0;
    if (!period || (phase >= target->type.size && phase + array->type.size <= period)) {
        return element;
    }
    if (phase || period < array->type.size || !type_equal(array->type, target->type) ||
        (array->flags ^ target->flags) & TENSOR_SWAPPED) {
        error_set(graph->error, ERROR_VALUE,
                  "%s is read after %s is written, and shares its memory but not its elements; "
                  "read %s into a variable first, or pass a copy",
                  argument->name, sharing.written->name, argument->name);
        return NULL;
    }
    const Tensor *read = with_long(graph, OPERATOR_MULTIPLY, index, stride_of(array) / period);
    read = with_long(graph, OPERATOR_ADD, read, sharing.distance / period);
    const Tensor *gap = c_binary(
        graph, OPERATOR_SUBTRACT, read,
        with_long(graph, OPERATOR_MULTIPLY, environment->position, stride_of(target) / period));
    if (!gap || is_never_zero(gap)) {
        return gap ? element : NULL;
    }
    return is_always_zero(gap) && !element->can_fail
               ? sharing.written->value
               : graph_select(graph, c_unary(graph, OPERATOR_NOT, gap), sharing.written->value,
                              element);
}

static const Tensor *read_own(Environment *environment, const Variable *argument,
                              const Tensor *index) {
    Graph *graph = environment->graph;
    const Tensor *mask = environment_mask(environment);
    /* Under a condition, an array may be too short for the positions that do not reach it. */
    if (index == environment->position && (argument->value || !mask)) {
        return check_long_enough(environment, argument) ? argument->value : NULL;
    }
    const Tensor *old =
        stays_within(index, argument->array)
            ? elements_view(graph, argument->array, index)
            : graph_lookup(graph, argument->array, index, mask, false, argument->name);
    return after_write(environment, argument, index, old, (Sharing){argument, 0});
}

const Tensor *element_read(Environment *environment, const Variable *pointer, const Tensor *index) {
    const Variable *argument = pointer->pointee;
    index = as_index(environment->graph, pointer, index);
    const Tensor *element = index ? read_own(environment, argument, index) : NULL;
    for (int32_t other = 0; other < argument->shared.count; other++) {
        element = after_write(environment, argument, index, element, argument->shared.items[other]);
    }
    environment->reads_after_write |= environment->written_count > argument->is_written;
    return element;
}

bool element_write(Environment *environment, const Variable *pointer, const Tensor *index,
                   const Tensor *value) {
    Graph *graph = environment->graph;
    Variable *argument = pointer->pointee;
    if (pointer->is_constant || argument->is_constant) {
        return error_set(graph->error, ERROR_EXPRESSION,
                         "cannot assign to an element of %s, which is const here", pointer->name);
    }
    if (!environment->position || as_index(graph, pointer, index) != environment->position) {
        environment->needs_order = graph->error->kind == ERROR_NONE;
        return error_set(graph->error, ERROR_EXPRESSION,
                         "%s is assigned to, which only an ElementwiseKernel can do",
                         pointer->name);
    }
    if (!check_long_enough(environment, argument)) {
        return false;
    }
    environment->written_count += !argument->is_written;
    argument->is_written = true;
    return variable_set_unless_returned(environment, argument, value) &&
           variable_set_unless_returned(environment, argument->assigned, graph_truth(graph, true));
}
