/* NumPy's products. They differ only in which axes they pair. */
#include "front/functions/parts.h"

#include "front/einsum/einsum.h"

enum { MOST_FACTORS = 63 }; /* as in NumPy */

const Value *lower_matmul(const Call *call) {
    const Tensor *a = array_argument(call, "x1");
    return give(call, apply_matmul(call->scope, a, array_argument(call, "x2")));
}

/* Sums over pairs of axes, one from each list. The result has the first factor's other axes, and
 * then the second's. */
static const Value *sum_pairs(const Call *call, const Tensor *a, const Tensor *b,
                              const Integers axes[2]) {
    Pairing pairing = {a->rank + b->rank - 2 * axes[0].count,
                       .rank = a->rank + b->rank - axes[0].count};
    for (int side = 0, next = 0; side < 2; side++) {
        int *places = pairing.places[side];
        uint64_t summed = 0;
        for (int pair = 0; pair < axes[side].count; pair++) {
            places[axes[side].items[pair]] = pairing.kept + pair;
            summed |= (uint64_t)1 << axes[side].items[pair];
        }
        for (int axis = 0; axis < (side ? b : a)->rank; axis++) {
            places[axis] = has_axis(summed, axis) ? places[axis] : next++;
        }
    }
    return give(call, apply_product(call->scope, call->name, a, b, &pairing));
}

/* Pairs the last axis of a with the axis of b that lies `back` from its end. */
static const Value *sum_one_pair(const Call *call, int back) {
    Graph *graph = call->scope.graph;
    const Tensor *a = array_argument(call, "a"), *b = array_argument(call, "b");
    if (!a || !b) {
        return NULL;
    }
    Integers axes[] = {{1, {a->rank - 1}}, {1, {greater(b->rank - back, 0)}}};
    if (a->rank && b->rank) {
        return sum_pairs(call, a, b, axes);
    }
    axes[0].count = axes[1].count = 0;
    const Tensor *product = value_tensor(graph, sum_pairs(call, a, b, axes));
    /* NumPy multiplies elementwise where its BLAS does not apply. */
    bool is_blas =
        product && product->rank <= 2 && KINDS_FLOAT >> type_part(product->type).kind & 1;
    return give(call, is_blas || !product
                          ? product
                          : apply_ufunc(graph, "multiply", graph_cast(graph, a, product->type),
                                        graph_cast(graph, b, product->type)));
}

const Value *lower_dot(const Call *call) {
    return sum_one_pair(call, 2);
}

const Value *lower_inner(const Call *call) {
    return sum_one_pair(call, 1);
}

const Value *lower_vdot(const Call *call) {
    Graph *graph = call->scope.graph;
    const Tensor *a = array_argument(call, "a"), *b = array_argument(call, "b");
    if (a && b && a->shape != b->shape) {
        a = flattened(graph, a);
        b = flattened(graph, b);
    }
    a = a && type_is_complex(a->type) ? apply_ufunc(graph, "conjugate", a, NULL) : a;
    if (!a || !b) {
        return NULL;
    }
    Pairing pairing = {.rank = a->rank};
    for (int axis = 0; axis < a->rank; axis++) {
        pairing.places[0][axis] = pairing.places[1][axis] = axis;
    }
    return give(call, apply_product(call->scope, call->name, a, b, &pairing));
}

const Value *lower_outer(const Call *call) {
    Graph *graph = call->scope.graph;
    const Tensor *column = with_new_axes(graph, flattened(graph, array_argument(call, "a")), 2);
    const Tensor *row = flattened(graph, array_argument(call, "b"));
    return give(call, apply_ufunc(graph, "multiply", column, row));
}

static bool read_paired_axes(Graph *graph, const Value *given, const int ranks[2],
                             Integers axes[2]) {
    if (given && value_has_items(given)) {
        uint64_t set = 0;
        return (given->count == 2 ||
                error_set(graph->error, ERROR_VALUE,
                          "the axes of tensordot are a count, or two lists")) &&
               read_axes(graph, given->items[0], ranks[0], &axes[0], &set) &&
               read_axes(graph, given->items[1], ranks[1], &axes[1], &set) &&
               (axes[0].count == axes[1].count ||
                error_set(graph->error, ERROR_VALUE, "tensordot needs as many axes of a as of b"));
    }
    int64_t count = 2;
    if (given && !value_integer(graph, given, "axes", &count)) {
        return false;
    }
    if (count > lesser(ranks[0], ranks[1])) {
        return error_set(graph->error, ERROR_INDEX, "tensordot cannot sum over %lld axes of %td",
                         (long long)count, lesser(ranks[0], ranks[1]));
    }
    axes[0].count = axes[1].count = (int)greater(count, 0);
    for (int pair = 0; pair < count; pair++) {
        axes[0].items[pair] = ranks[0] - count + pair;
        axes[1].items[pair] = pair;
    }
    return true;
}

const Value *lower_tensordot(const Call *call) {
    const Tensor *a = array_argument(call, "a"), *b = array_argument(call, "b");
    Integers axes[2] = {0};
    return a && b &&
                   read_paired_axes(call->scope.graph, call_argument(call, "axes"),
                                    (int[]){a->rank, b->rank}, axes)
               ? sum_pairs(call, a, b, axes)
               : NULL;
}

const Value *lower_trace(const Call *call) {
    Graph *graph = call->scope.graph;
    const Value *arguments[] = {lower_diagonal(call), value_of_integer(graph, -1),
                                call_argument(call, "dtype")};
    Call sum = {{.graph = graph}, call->name, arguments[2] ? 3 : 2, .arguments = arguments};
    return graph->error->kind ? NULL : apply_builtin(find_builtin("sum"), sum);
}

/* Any `optimize` gives the same sum but for rounding, so the path is always our own. */
const Value *lower_einsum_call(const Call *call) {
    Graph *graph = call->scope.graph;
    const Value *subscripts = call->arguments[0];
    const Tensor *operands[MOST_FACTORS];
    Casting casting = CASTING_SAFE;
    int path = 0;
    const Value *optimize = call_argument(call, "optimize");
    if (subscripts->kind != VALUE_STRING || strlen(subscripts->text) != (size_t)subscripts->count) {
        return FAILURE(graph, ERROR_EXPRESSION,
                       "einsum takes its subscripts first, as a string of letters");
    }
    if (call->count < 2 || call->count > MOST_FACTORS + 1) {
        return FAILURE(graph, ERROR_EXPRESSION, "einsum takes from 1 to %d operands", MOST_FACTORS);
    }
    for (int index = 1; index < call->count; index++) {
        operands[index - 1] = value_array(graph, call->arguments[index]);
    }
    if (!all_present(call->count - 1, operands) || !casting_argument(call, &casting) ||
        (!value_is_none(optimize) && optimize->number.kind != NUMBER_BOOL &&
         !word_argument(call, "optimize", "greedy optimal", &path))) {
        return NULL;
    }
    return give(call, einsum_product(graph, &(Einsum){subscripts->text, call->count - 1, operands,
                                                      call_argument(call, "dtype"),
                                                      .destination = {.casting = casting},
                                                      .is_greedy = true}));
}
