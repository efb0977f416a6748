#include "lower/graph/graph.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "kernels/plain.h"
#include "lower/graph/host.h"
#include "lower/graph/unroll.h"

#include <string.h>

enum { MOST_COST = 1 << 20, SCALAR_ALIGNMENT = 16, LARGEST_NUMBER = 32 };

bool graph_may_grow(Graph *graph) {
    enum { BASE_ALLOWANCE = 512 << 20, ALLOWANCE_PER_BYTE = 2048 };
    size_t allowance = BASE_ALLOWANCE + ALLOWANCE_PER_BYTE * graph->text_size;
    return graph->error->kind == ERROR_NONE &&
           (graph->arena->total <= allowance ||
            error_set(graph->error, ERROR_EXPRESSION,
                      "this is too complex: compiling it would take more than %zu MiB",
                      allowance >> 20));
}

const void *graph_intern(Graph *graph, const void *items, size_t size) {
    int32_t next = graph->interned_items.count;
    int32_t number = dictionary_intern(&graph->interned, graph->arena, items, size, next);
    if (number == next) {
        const void *copy = arena_copy(graph->arena, items, size, 1);
        return copy && LIST_PUSH(graph->arena, graph->interned_items, copy) ? copy : NULL;
    }
    return number == ABSENT || number > next ? NULL : graph->interned_items.items[number];
}

/* Windows of an array span fewer elements than they have. */
static ptrdiff_t reach_of_array(const Tensor *array) {
    ptrdiff_t bytes = array->type.size;
    for (int axis = 0; axis < array->rank; axis++) {
        bytes += greater(array->shape[axis] - 1, 0) * magnitude(array->strides[axis]);
    }
    return lesser(bytes / array->type.size, tensor_size(array));
}

static void derive(Tensor *tensor) {
    bool is_in_memory = tensor->kind == TENSOR_COMPONENT || tensor->kind == TENSOR_STORED;
    tensor->reach = tensor->kind == TENSOR_ARRAY ? reach_of_array(tensor)
                    : is_in_memory               ? tensor_size(tensor)
                                                 : 0;
    int64_t cost = tensor->kind == TENSOR_OPERATION ? operations[tensor->opcode].cost : 0;
    bool fuses = tensor->kind == TENSOR_OPERATION || tensor->kind == TENSOR_VIEW;
    tensor->has_parameter = tensor->kind == TENSOR_PARAMETER;
    tensor->can_fail = tensor->opcode == OP_LOOKUP || tensor->opcode == OP_CHECK;
    for (int32_t index = 0; index < tensor->count; index++) {
        const Tensor *argument = tensor->arguments[index];
        tensor->depth = (int32_t)greater(tensor->depth, argument->depth);
        tensor->can_fail |= argument->can_fail;
        tensor->has_parameter |= fuses && argument->has_parameter;
        cost += fuses ? argument->cost : 0;
        tensor->reach = greater(tensor->reach, fuses ? argument->reach : 0);
        tensor->name =
            tensor->name || argument->shape != tensor->shape ? tensor->name : argument->name;
    }
    tensor->depth += tensor->kind == TENSOR_REDUCTION;
    tensor->cost = (int32_t)lesser(cost, MOST_COST);
}

static bool size_fits(Graph *graph, const Tensor *tensor) {
    ptrdiff_t size = greater(tensor->type.size, 1);
    for (int axis = 0; axis < tensor->rank; axis++) {
        if (__builtin_mul_overflow(size, greater(tensor->shape[axis], 1), &size)) {
            return error_set(graph->error, ERROR_VALUE, "an array of shape %s is too big",
                             shape_string(graph->arena, tensor->rank, tensor->shape));
        }
    }
    return true;
}

static bool intern_arrays(Graph *graph, Tensor *tensor) {
    size_t axes = tensor->rank * sizeof(ptrdiff_t);
    if (tensor->map) {
        size_t size = tensor->arguments[0]->rank * (axes + sizeof(ptrdiff_t));
        tensor->map = graph_intern(graph, tensor->map, size);
    }
    tensor->shape = graph_intern(graph, tensor->shape, axes);
    tensor->strides = tensor->strides ? graph_intern(graph, tensor->strides, axes) : NULL;
    if (tensor->count) {
        tensor->arguments = (const Tensor *const *)graph_intern(
            graph, (const void *)tensor->arguments, tensor->count * sizeof(Tensor *));
    }
    return graph->error->kind == ERROR_NONE;
}

const Tensor *graph_add(Graph *graph, Tensor tensor) {
    if (!graph_may_grow(graph) || !size_fits(graph, &tensor) || !intern_arrays(graph, &tensor)) {
        return NULL;
    }
    tensor.id = graph->tensors.count;
    int32_t id =
        dictionary_intern(&graph->known, graph->arena, &tensor, offsetof(Tensor, id), tensor.id);
    if (id != tensor.id) {
        return id == ABSENT ? NULL : graph->tensors.items[id];
    }
    derive(&tensor);
    if (tensor.has_parameter && tensor.rank) {
        error_set(
            graph->error, ERROR_VALUE,
            "expr combines a or b with the array %s whole; there an array can be read only by one "
            "subscript, as in w[a], or for a table, flat[a*n + b]",
            tensor.name ? tensor.name : "in it");
        return NULL;
    }
    const Tensor *added = arena_copy(graph->arena, &tensor, 1, sizeof tensor);
    return added && LIST_PUSH(graph->arena, graph->tensors, added) ? added : NULL;
}

const Tensor *graph_array(Graph *graph, int32_t buffer, const Layout *layout, const char *name) {
    unsigned flags =
        (layout->swapped ? TENSOR_SWAPPED : 0) | (layout->unaligned ? TENSOR_UNALIGNED : 0);
    return graph_add(graph, (Tensor){.kind = TENSOR_ARRAY,
                                     .type = layout->type,
                                     .rank = (uint16_t)layout->rank,
                                     .flags = (uint16_t)flags,
                                     .shape = layout->shape,
                                     .strides = layout->rank ? layout->strides : NULL,
                                     .detail = (uint64_t)buffer,
                                     .name = name});
}

const Tensor *graph_new_array(Graph *graph, Type type, int rank, const ptrdiff_t *shape) {
    ptrdiff_t strides[MAX_RANK];
    Tensor array = {.kind = TENSOR_ARRAY,
                    .type = type,
                    .rank = (uint16_t)rank,
                    .flags = TENSOR_NEW,
                    .shape = shape,
                    .detail = (uint64_t)graph->buffer_count++};
    if (!size_fits(graph, &array)) {
        return NULL;
    }
    tensor_new_strides(&array, 'C', strides);
    array.strides = rank ? strides : NULL;
    return graph_add(graph, array);
}

ptrdiff_t graph_reserve(Graph *graph, size_t size) {
    size_t alignment = size >= SCALAR_ALIGNMENT ? SCALAR_ALIGNMENT : sizeof(int64_t);
    size_t start = round_up(graph->scalars.count, alignment);
    while ((size_t)graph->scalars.count < start + size) {
        if (!LIST_PUSH(graph->arena, graph->scalars, 0)) {
            return -1;
        }
    }
    return (ptrdiff_t)start;
}

const Tensor *graph_variable(Graph *graph, Type type) {
    ptrdiff_t offset = graph_reserve(graph, type.size);
    Tensor variable = {.kind = TENSOR_SCALAR, .type = type, .offset = offset, .detail = 1};
    return offset < 0 ? NULL : graph_add(graph, variable);
}

const Tensor *graph_constant(Graph *graph, Type type, const void *bytes) {
    ptrdiff_t offset = dictionary_find(&graph->constants, bytes, type.size);
    if (offset == ABSENT) {
        offset = graph_reserve(graph, type.size);
        if (offset < 0 || dictionary_intern(&graph->constants, graph->arena, bytes, type.size,
                                            (int32_t)offset) == ABSENT) {
            return NULL;
        }
        memcpy(graph->scalars.items + offset, bytes, type.size);
    }
    return graph_add(graph, (Tensor){.kind = TENSOR_SCALAR, .type = type, .offset = offset});
}

static const Tensor *converted_constant(Graph *graph, Type type, Kind kind, void *value) {
    _Alignas(SCALAR_ALIGNMENT) char bytes[LARGEST_NUMBER] = {0};
    char *slots[] = {bytes, value};
    Type part = type_is_time(type) ? type_of(KIND_INT64) : type_part(type);
    plain_kernel(OP_CAST, part, type_of(kind))(slots, 1, &(Step){.arguments = {1}});
    return graph_constant(graph, type, bytes);
}

const Tensor *graph_integer(Graph *graph, Type type, int64_t value) {
    return converted_constant(graph, type, KIND_INT64, &value);
}

const Tensor *graph_real(Graph *graph, Type type, double value) {
    return converted_constant(graph, type, KIND_FLOAT64, &value);
}

const Tensor *graph_truth(Graph *graph, bool value) {
    return graph_integer(graph, type_of(KIND_BOOL), value);
}

const Tensor *graph_index(Graph *graph, int rank, const ptrdiff_t *shape, const ptrdiff_t *strides,
                          ptrdiff_t offset) {
    return graph_add(graph, (Tensor){.kind = TENSOR_INDEX,
                                     .type = type_of(KIND_INT64),
                                     .rank = (uint16_t)rank,
                                     .shape = shape,
                                     .strides = rank ? strides : NULL,
                                     .offset = offset});
}

const Tensor *graph_position(Graph *graph, int rank, const ptrdiff_t *shape, uint64_t axes) {
    ptrdiff_t extents[MAX_RANK];
    ptrdiff_t strides[MAX_RANK];
    ptrdiff_t stride = 1;
    for (int axis = rank - 1; axis >= 0; axis--) {
        extents[axis] = has_axis(axes, axis) ? shape[axis] : 1;
        strides[axis] = stride;
        stride *= extents[axis];
    }
    return graph_index(graph, rank, extents, strides, 0);
}

static bool all_present(int count, const Tensor *const *tensors) {
    while (count > 0 && tensors[count - 1]) {
        count--;
    }
    return count == 0;
}

/* The first `spread` arguments are broadcast together. */
static const Tensor *add_broadcast(Graph *graph, Tensor tensor, int spread) {
    ptrdiff_t shape[MAX_RANK];
    ptrdiff_t strides[MAX_RANK];
    int rank = all_present(tensor.count, tensor.arguments)
                   ? graph_common_shape(graph, spread, tensor.arguments, shape)
                   : -1;
    if (rank < 0) {
        return NULL;
    }
    tensor.rank = (uint16_t)rank;
    tensor.shape = shape;
    Tensor voters = tensor;
    voters.count = spread;
    tensor.strides =
        size_fits(graph, &tensor) && layout_of_result(&voters, strides) ? strides : NULL;
    return graph_add(graph, tensor);
}

const Tensor *graph_operation(Graph *graph, Opcode opcode, Type type, int count,
                              const Tensor *const *arguments, const void *attachment) {
    Tensor tensor = {TENSOR_OPERATION, (uint16_t)opcode,       type,
                     .count = count,   .arguments = arguments, .attachment = attachment};
    return add_broadcast(graph, tensor, count);
}

const Tensor *graph_with_arguments(Graph *graph, const Tensor *operation,
                                   const Tensor *const *arguments) {
    Tensor tensor = {TENSOR_OPERATION,
                     operation->opcode,
                     operation->type,
                     .flags = operation->flags,
                     .count = operation->count,
                     .arguments = arguments,
                     .attachment = operation->attachment};
    return add_broadcast(graph, tensor, tensor.count - (tensor.opcode == OP_LOOKUP));
}

const Tensor *graph_unary(Graph *graph, Opcode opcode, const Tensor *a) {
    if (!a) {
        return NULL;
    }
    if (opcode != OP_FIRST && opcode != OP_SECOND) {
        return graph_operation(graph, opcode, a->type, 1, &a, NULL);
    }
    Type part = type_part(a->type);
    if (a->kind == TENSOR_SCALAR) {
        Tensor half = *a;
        half.type = part;
        half.offset += opcode == OP_SECOND ? part.size : 0;
        return graph_add(graph, half);
    }
    if (a->opcode == OP_PAIR && a->arguments[opcode == OP_SECOND]->shape == a->shape) {
        return a->arguments[opcode == OP_SECOND];
    }
    return graph_operation(graph, opcode, part, 1, &a, NULL);
}

const Tensor *graph_binary(Graph *graph, Opcode opcode, const Tensor *a, const Tensor *b) {
    if (!a) {
        return NULL;
    }
    Type type = operation_has(opcode, COMPARES) ? type_of(KIND_BOOL) : a->type;
    if (opcode == OP_PAIR) {
        type = type_of(a->type.kind - KIND_FLOAT32 + KIND_COMPLEX64);
    }
    return graph_operation(graph, opcode, type, 2, (const Tensor *[]){a, b}, NULL);
}

static const Tensor *select_whole(Graph *graph, const Tensor *condition, const Tensor *a,
                                  const Tensor *b) {
    return a ? graph_operation(graph, OP_SELECT, a->type, 3, (const Tensor *[]){condition, a, b},
                               NULL)
             : NULL;
}

const Tensor *graph_select(Graph *graph, const Tensor *condition, const Tensor *a,
                           const Tensor *b) {
    if (!a || !type_is_complex(a->type)) {
        return select_whole(graph, condition, a, b);
    }
    const Tensor *parts[2];
    for (int part = 0; part < 2; part++) {
        const Tensor *of_a = graph_unary(graph, OP_FIRST + part, a);
        parts[part] = select_whole(graph, condition, of_a, graph_unary(graph, OP_FIRST + part, b));
    }
    return graph_binary(graph, OP_PAIR, parts[0], parts[1]);
}

static const Tensor *cast_real(Graph *graph, const Tensor *tensor, Type type) {
    return !tensor || type_equal(tensor->type, type)
               ? tensor
               : graph_operation(graph, OP_CAST, type, 1, &tensor, NULL);
}

const Tensor *graph_cast(Graph *graph, const Tensor *tensor, Type type) {
    if (!tensor || type_equal(tensor->type, type)) {
        return tensor;
    }
    if (!type_is_number(tensor->type) || !type_is_number(type)) {
        const Callee *callee = graph->host->cast_callee(graph->host, tensor->type, type);
        return callee ? graph_operation(graph, OP_CALL, type, 1, &tensor, callee) : NULL;
    }
    Type part = type_part(type);
    bool has_parts = type_is_complex(tensor->type);
    const Tensor *real =
        cast_real(graph, has_parts ? graph_unary(graph, OP_FIRST, tensor) : tensor, part);
    if (!type_is_complex(type) && !(has_parts && type.kind == KIND_BOOL)) {
        return real;
    }
    const Tensor *imaginary = has_parts
                                  ? cast_real(graph, graph_unary(graph, OP_SECOND, tensor), part)
                                  : graph_integer(graph, part, 0);
    return graph_binary(graph, type.kind == KIND_BOOL ? OP_OR : OP_PAIR, real, imaginary);
}

const Tensor *graph_and_mask(Graph *graph, const Tensor *condition, const Tensor *mask) {
    return mask ? graph_binary(graph, OP_AND, mask, condition) : condition;
}

const Tensor *graph_check(Graph *graph, const Tensor *value, const Tensor *failed,
                          const Tensor *mask, const Check *check) {
    const Tensor *arguments[] = {value, graph_and_mask(graph, failed, mask)};
    return value ? graph_operation(graph, OP_CHECK, value->type, 2, arguments, check) : NULL;
}

const Tensor *graph_stored(Graph *graph, const Tensor *tensor, bool flat) {
    return tensor ? graph_add(graph, (Tensor){.kind = TENSOR_STORED,
                                              .type = tensor->type,
                                              .rank = tensor->rank,
                                              .count = 1,
                                              .arguments = &tensor,
                                              .shape = tensor->shape,
                                              .strides = flat ? NULL : tensor->strides})
                  : NULL;
}

const Tensor *graph_lookup(Graph *graph, const Tensor *table, const Tensor *index,
                           const Tensor *mask, bool wraps, const char *name) {
    if (!table) {
        return NULL;
    }
    /* Casting the few elements found saves a converted copy of the table. */
    const Tensor *source = table->opcode == OP_CAST ? table->arguments[0] : table;
    const Tensor *arguments[] = {index, mask ? mask : graph_truth(graph, true),
                                 tensor_is_flat(source) ? source
                                                        : graph_stored(graph, source, true)};
    Tensor lookup = {TENSOR_OPERATION,
                     OP_LOOKUP,
                     source->type,
                     .flags = wraps ? TENSOR_WRAPS : 0,
                     .count = 3,
                     .arguments = arguments,
                     .attachment = graph_intern(graph, name, strlen(name) + 1)};
    return graph_cast(graph, add_broadcast(graph, lookup, 2), table->type);
}

const Tensor *graph_parameter(Graph *graph, Type type, int32_t component, bool later) {
    return graph_add(graph, (Tensor){.kind = TENSOR_PARAMETER,
                                     .type = type,
                                     .flags = later ? TENSOR_LATER : 0,
                                     .detail = (uint64_t)component});
}

static const Tensor *add_reduction(Graph *graph, const Reduction *reduction) {
    int32_t count = reduction->count;
    const Tensor **arguments = ARENA_NEW(graph->arena, const Tensor *, 3 * count);
    ptrdiff_t shape[MAX_RANK];
    int rank = arguments && all_present(count, reduction->mapped)
                   ? graph_common_shape(graph, count, reduction->mapped, shape)
                   : -1;
    for (int32_t index = 0; rank >= 0 && index < count; index++) {
        arguments[index] = graph_broadcast(graph, reduction->mapped[index], rank, shape);
        arguments[count + index] = reduction->combined[index];
        arguments[2 * count + index] =
            (reduction->advanced ? reduction->advanced : reduction->combined)[index];
    }
    if (rank < 0 || !all_present(3 * count, arguments)) {
        return NULL;
    }
    for (int axis = 0; axis < rank; axis++) {
        shape[axis] = has_axis(reduction->axes, axis) ? 1 : shape[axis];
    }
    return graph_add(graph, (Tensor){.kind = TENSOR_REDUCTION,
                                     .rank = (uint16_t)rank,
                                     .flags = (reduction->commutes ? TENSOR_COMMUTES : 0) |
                                              (reduction->is_dot ? TENSOR_DOT : 0) |
                                              (reduction->from_zero ? TENSOR_FROM_ZERO : 0),
                                     .count = 3 * count,
                                     .arguments = arguments,
                                     .shape = shape,
                                     .strides = arguments[0]->strides,
                                     .detail = reduction->axes});
}

bool graph_reduce(Graph *graph, const Reduction *reduction, const Tensor **components) {
    const Tensor *whole = add_reduction(graph, reduction);
    if (whole && repays_unrolling(graph, whole)) {
        return unroll_reduction(graph, whole, components);
    }
    for (int32_t index = 0; whole && index < reduction->count; index++) {
        const Tensor *mapped = whole->arguments[index];
        if (mapped->shape != whole->shape) {
            components[index] = graph_add(graph, (Tensor){.kind = TENSOR_COMPONENT,
                                                          .type = mapped->type,
                                                          .rank = whole->rank,
                                                          .count = 1,
                                                          .arguments = &whole,
                                                          .shape = whole->shape,
                                                          .strides = whole->strides,
                                                          .detail = (uint64_t)index});
        } else if (reduction->from_zero) {
            components[index] =
                graph_binary(graph, OP_ADD, mapped, graph_real(graph, mapped->type, 0));
        } else {
            components[index] = mapped; /* one term is its own total */
        }
    }
    return whole && all_present(reduction->count, components);
}

bool graph_add_result(Graph *graph, Result result) {
    return result.value && LIST_PUSH(graph->arena, graph->results, result);
}
