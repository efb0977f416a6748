/* Finds the reductions of a function of two factors, each of which is used for many results: matrix
 * products, distances, min-plus products and their like. */
#include "rewrite/rewrites.h"

enum {
    /* Below these, packing and padding cost more than the tile saves. */
    LEAST_LONG_SIDE = FOLD_LANES / 2,
    LEAST_SHORT_SIDE = FOLD_COLUMNS,
    LEAST_DEPTH = 4,
    LEAST_TERMS = 4096,
    MOST_UNROLLED = 8,           /* terms */
    LARGEST_TEMPORARY = 4 << 20, /* bytes */
};

/* The tensors of a map or a combiner, arguments first. */
typedef struct {
    int count, input_count;
    const Tensor *tensors[LONGEST_FOLDING_PROGRAM - 1];
    const Tensor *inputs[2];
} Subgraph;

static bool is_scalar(const Tensor *tensor) {
    return tensor->kind == TENSOR_SCALAR && tensor->type.kind <= KIND_FLOAT64;
}

static bool is_inside(const Device *device, const Tensor *tensor, const Tensor *root) {
    return tensor->kind == TENSOR_OPERATION &&
           (tensor->rank == 0 || tensor_size(tensor) == tensor_size(root)) &&
           device->folds_with(tensor->opcode, tensor->type, tensor->arguments[0]->type);
}

static int place_of(const Subgraph *subgraph, const Tensor *tensor) {
    int place = 0;
    while (place < subgraph->count && subgraph->tensors[place] != tensor) {
        place++;
    }
    return place;
}

static bool include(Subgraph *subgraph, const Tensor *tensor) {
    if (place_of(subgraph, tensor) < subgraph->count) {
        return true;
    }
    if (subgraph->count == COUNT_OF(subgraph->tensors)) {
        return false;
    }
    subgraph->tensors[subgraph->count++] = tensor;
    return true;
}

static void sort_by_id(Subgraph *subgraph) {
    for (int next = 1; next < subgraph->count; next++) {
        const Tensor *tensor = subgraph->tensors[next];
        int place = next;
        for (; place > 0 && subgraph->tensors[place - 1]->id > tensor->id; place--) {
            subgraph->tensors[place] = subgraph->tensors[place - 1];
        }
        subgraph->tensors[place] = tensor;
    }
}

/* Whether the root is a short formula of scalars and of exactly two inputs of its own type. */
static bool read_subgraph(const Device *device, const Tensor *root, Subgraph *subgraph) {
    *subgraph = (Subgraph){.count = 1, .tensors = {root}};
    for (int place = 0; place < subgraph->count; place++) {
        const Tensor *tensor = subgraph->tensors[place];
        if (is_inside(device, tensor, root)) {
            for (int32_t index = 0; index < tensor->count; index++) {
                if (!include(subgraph, tensor->arguments[index])) {
                    return false;
                }
            }
        } else if (!is_scalar(tensor)) {
            if (subgraph->input_count == 2 || !type_equal(tensor->type, root->type)) {
                return false;
            }
            subgraph->inputs[subgraph->input_count++] = tensor;
        }
    }
    sort_by_id(subgraph);
    return subgraph->input_count == 2;
}

/* The subgraph's root, with a term's parameters in place of its inputs. */
static const Tensor *as_term(Graph *graph, const Subgraph *subgraph, const Tensor *root) {
    Type type = root->type;
    const Region *region = graph_region(graph, REGION_TERM, 2, (Type[]){type, type});
    const Tensor *made[COUNT_OF(subgraph->tensors)] = {0};
    for (int place = 0; place < subgraph->count; place++) {
        const Tensor *tensor = subgraph->tensors[place];
        if (tensor == subgraph->inputs[0] || tensor == subgraph->inputs[1]) {
            made[place] = graph_parameter(graph, region, tensor == subgraph->inputs[1]);
            continue;
        }
        const Tensor *arguments[MAX_ARGUMENTS];
        for (int32_t index = 0; index < tensor->count; index++) {
            arguments[index] = made[place_of(subgraph, tensor->arguments[index])];
        }
        made[place] = tensor->count ? graph_with_arguments(graph, tensor, arguments) : tensor;
    }
    return made[place_of(subgraph, root)];
}

static bool never_rounds(const Subgraph *combiner) {
    bool exact = true;
    for (int place = 0; place < combiner->count; place++) {
        const Tensor *tensor = combiner->tensors[place];
        exact &= tensor->kind != TENSOR_OPERATION || !type_is_float(tensor->type) ||
                 tensor->opcode == OP_SELECT ||
                 (tensor->opcode >= OP_MINIMUM && tensor->opcode <= OP_FMAX);
    }
    return exact;
}

static bool repays_tiling(const Tensor *const *factors, const Tensor *reduction) {
    Sides sides = measure_sides(factors, reduction);
    return greater(sides.rows, sides.columns) >= LEAST_LONG_SIDE &&
           lesser(sides.rows, sides.columns) >= LEAST_SHORT_SIDE && sides.depth >= LEAST_DEPTH &&
           sides.rows * sides.columns * sides.depth >= LEAST_TERMS;
}

/* A contraction makes its whole result at once, where a reduction can go a slab at a time. */
static bool has_room(const Graph *graph, const Tensor *reduction) {
    ptrdiff_t size = tensor_size(reduction);
    bool fits = size <= LARGEST_TEMPORARY / reduction->arguments[0]->type.size;
    for (int32_t index = 0; !fits && index < graph->results.count; index++) {
        fits = tensor_size(graph->results.items[index].value) >= size;
    }
    return fits;
}

/* Whether the reduction suits a contraction, with `map` as its term. */
static bool has_two_factors(const Device *device, const Tensor *reduction, Subgraph *map) {
    const Tensor *space = reduction->arguments[0];
    Combiner combiner = combiner_of(reduction);
    Subgraph combined;
    return combiner.count == 1 && combiner.grouping == GROUPING_FREE && combiner.commutes &&
           (KINDS_REAL >> space->type.kind & 1) && space->type.size >= 4 &&
           tensor_size(space) >= LEAST_TERMS && read_subgraph(device, space, map) &&
           repays_tiling(map->inputs, reduction) &&
           read_subgraph(device, combiner.combined[0], &combined) &&
           combined.inputs[0]->kind == TENSOR_PARAMETER &&
           combined.inputs[1]->kind == TENSOR_PARAMETER &&
           (never_rounds(&combined) || term_count(space, reduction->axes) <= device->deepest_fold);
}

bool contraction_beats_unrolling(const Device *device, const Tensor *reduction) {
    Subgraph map;
    return contracts_as_products(device, reduction) ||
           (term_count(reduction->arguments[0], reduction->axes) > MOST_UNROLLED &&
            has_two_factors(device, reduction, &map));
}

static const Tensor *contract_if_reused(Graph *graph, const Tensor *tensor, void *device) {
    if (tensor->kind != TENSOR_COMPONENT || tensor->arguments[0]->kind != TENSOR_REDUCTION) {
        return tensor;
    }
    const Tensor *reduction = tensor->arguments[0];
    const Tensor *const *factors = reduction->arguments[0]->arguments;
    const Tensor *term = NULL;
    Subgraph map;
    if (!contracts_as_products(device, reduction)) {
        if (!has_two_factors(device, reduction, &map) || !has_room(graph, reduction)) {
            return tensor;
        }
        factors = map.inputs;
        term = as_term(graph, &map, reduction->arguments[0]);
    }
    return graph_contract(graph, &(Contracted){{factors[0], factors[1]},
                                               term,
                                               reduction->axes,
                                               .combiner = combiner_of(reduction)});
}

bool find_contractions(Graph *graph, const RewriteOptions *options) {
    return graph_rebuild(graph, contract_if_reused, (void *)&options->device);
}
