/* A contraction can write alpha * sum + beta * target by itself, so C[:] = a*(A @ B) + b*C and
 * C -= A @ B need no array for the product. The scheduler decides whether it may. */
#include "rewrite/rewrites.h"

/* A tensor as a scalar, which is NULL for 1, times the rest. */
typedef struct {
    const Tensor *scalar, *rest;
} Multiple;

static Multiple as_multiple(const Tensor *tensor) {
    tensor = without_copy(tensor);
    for (int side = 0; tensor->opcode == OP_MULTIPLY && side < 2; side++) {
        if (tensor->arguments[side]->kind == TENSOR_SCALAR) {
            return (Multiple){tensor->arguments[side], without_copy(tensor->arguments[!side])};
        }
    }
    return (Multiple){NULL, tensor};
}

static bool is_product(const Tensor *tensor, const Tensor *value) {
    const Tensor *total = tensor->kind == TENSOR_VIEW ? tensor->arguments[0] : tensor;
    return tensor->shape == value->shape && total->kind == TENSOR_COMPONENT &&
           total->arguments[0]->kind == TENSOR_CONTRACTION &&
           total->arguments[0]->flags & TENSOR_DOT;
}

static Scaled find_scaling(Graph *graph, const Tensor *value, const Tensor *target) {
    Multiple alone = as_multiple(value);
    if (alone.scalar && is_product(alone.rest, value)) {
        return (Scaled){alone.rest, alone.scalar, NULL};
    }
    bool subtracts = value->opcode == OP_SUBTRACT;
    for (int side = subtracts; (subtracts || value->opcode == OP_ADD) && side < 2; side++) {
        Multiple product = as_multiple(value->arguments[side]);
        Multiple kept = as_multiple(value->arguments[!side]);
        if (kept.rest == target && is_product(product.rest, value) &&
            !(subtracts && product.scalar)) {
            return (Scaled){product.rest,
                            subtracts ? graph_integer(graph, value->type, -1) : product.scalar,
                            kept.scalar ? kept.scalar : graph_integer(graph, value->type, 1)};
        }
    }
    return (Scaled){0};
}

bool scale_contractions(Graph *graph, const RewriteOptions *options) {
    (void)options;
    Result *result = graph->results.items;
    if (graph->results.count == 1 && !result->scaled.sum && type_is_float(result->value->type)) {
        result->scaled = find_scaling(graph, without_copy(result->value), result->target);
    }
    return graph->error->kind == ERROR_NONE;
}
