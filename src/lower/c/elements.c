/* Subscripts in C syntax. The element at `i` is a variable, which may be assigned. Any other is
 * read from the array as it was before the call. */
#include "lower/c/variables.h"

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
                     "%s has %td elements, but is used at [i], and i reaches %td", argument->name,
                     argument->array->shape[0],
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

const Tensor *element_read(Environment *environment, const Variable *pointer, const Tensor *index) {
    Graph *graph = environment->graph;
    const Variable *argument = pointer->pointee;
    index = as_index(graph, pointer, index);
    if (!index) {
        return NULL;
    }
    if (index == environment->position) {
        return check_long_enough(environment, argument) ? argument->value : NULL;
    }
    return stays_within(index, argument->array)
               ? elements_view(graph, argument->array, index)
               : graph_lookup(graph, argument->array, index, environment_mask(environment), false,
                              argument->name);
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
        return error_set(
            graph->error, ERROR_EXPRESSION,
            "only %s[i] can be assigned; shift the array with a slice, read the inputs "
            "at a computed index instead, or scatter with np.add.at",
            pointer->name);
    }
    argument->is_written = true;
    return check_long_enough(environment, argument) &&
           variable_set_unless_returned(environment, argument, value);
}
