#include "rewrite/two_factors.h"

#include "base/numbers.h"
#include "rewrite/products.h"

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
    const Tensor *tensors[LONGEST_PAIR_PROGRAM - 1];
    const Tensor *inputs[2];
} Subgraph;

/* Asks of one instruction set, since all that have an encoder know the same operations. */
static bool is_cheap(const Tensor *operation) {
    Type argument = operation->arguments[0]->type;
    return operation->opcode >= OP_CAST && argument.kind <= KIND_FLOAT64 &&
           jit_supports(ISA_AVX2, operation->opcode, operation->type, argument);
}

static bool is_scalar(const Tensor *tensor) {
    return tensor->kind == TENSOR_SCALAR && tensor->type.kind <= KIND_FLOAT64;
}

static bool is_inside(const Tensor *tensor, const Tensor *root) {
    return tensor->kind == TENSOR_OPERATION &&
           (tensor->rank == 0 || tensor_size(tensor) == tensor_size(root)) && is_cheap(tensor);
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
static bool read_subgraph(const Tensor *root, Subgraph *subgraph) {
    *subgraph = (Subgraph){.count = 1, .tensors = {root}};
    for (int place = 0; place < subgraph->count; place++) {
        const Tensor *tensor = subgraph->tensors[place];
        if (is_inside(tensor, root)) {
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

/* The subgraph's value, with its inputs loaded from these slots. */
static int32_t add_subgraph(ProgramBuilder *builder, const Subgraph *subgraph, int32_t first_slot,
                            int32_t second_slot) {
    int32_t values[COUNT_OF(subgraph->tensors)] = {0}, value = NO_VALUE;
    for (int place = 0; place < subgraph->count; place++) {
        const Tensor *tensor = subgraph->tensors[place];
        Instruction instruction = {OP_LOAD, .type = tensor->type};
        if (tensor == subgraph->inputs[0] || tensor == subgraph->inputs[1]) {
            instruction.slot = tensor == subgraph->inputs[0] ? first_slot : second_slot;
        } else if (tensor->kind == TENSOR_SCALAR) {
            instruction.opcode = OP_SCALAR;
            instruction.slot = (int32_t)tensor->offset;
        } else {
            instruction.opcode = tensor->opcode;
            instruction.count = (uint16_t)tensor->count;
        }
        for (int index = 0; index < instruction.count; index++) {
            instruction.arguments[index] = values[place_of(subgraph, tensor->arguments[index])];
        }
        values[place] = value = program_add(builder, instruction);
    }
    return value;
}

static bool make_program(Arena *arena, const Subgraph *subgraph, int32_t first_slot,
                         int32_t second_slot, Program *program) {
    ProgramBuilder builder = {.arena = arena};
    int32_t value = add_subgraph(&builder, subgraph, first_slot, second_slot);
    return program_unary(&builder, OP_STORE, subgraph->inputs[0]->type, PAIR_RESULT, value) !=
               NO_VALUE &&
           program_finish(&builder, PAIR_RESULT + 1, program);
}

static bool is_symmetric(Arena *arena, const Subgraph *combiner) {
    ProgramBuilder builder = {.arena = arena, .sorts_arguments = true};
    int32_t forward = add_subgraph(&builder, combiner, PAIR_EARLIER, PAIR_LATER);
    return forward == add_subgraph(&builder, combiner, PAIR_LATER, PAIR_EARLIER);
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

static bool repays_tiling(const Tensor *const *factors, const Tensor *space, uint64_t axes) {
    Sides sides = measure_sides(factors, space, axes);
    return greater(sides.rows, sides.columns) >= LEAST_LONG_SIDE &&
           lesser(sides.rows, sides.columns) >= LEAST_SHORT_SIDE && sides.depth >= LEAST_DEPTH &&
           sides.rows * sides.columns * sides.depth >= LEAST_TERMS;
}

/* A contraction makes its whole result at once, where the reduce driver can go a slab at a time. */
static bool has_room(const Graph *graph, const Tensor *reduction) {
    ptrdiff_t size = tensor_size(reduction);
    bool fits = size <= LARGEST_TEMPORARY / reduction->arguments[0]->type.size;
    for (int32_t index = 0; !fits && index < graph->results.count; index++) {
        fits = tensor_size(graph->results.items[index].value) >= size;
    }
    return fits;
}

static bool is_candidate(const Tensor *reduction) {
    const Tensor *space = reduction->arguments[0];
    return component_count(reduction) == 1 && reduction->component == GROUPING_FREE &&
           (KINDS_REAL >> space->type.kind & 1) && space->type.size >= 4 &&
           tensor_size(space) >= LEAST_TERMS;
}

static bool read_pairing(const Graph *graph, const Tensor *reduction, Subgraph *map,
                         Subgraph *combiner) {
    const Tensor *space = reduction->arguments[0];
    uint64_t axes = reduction->axes;
    return is_candidate(reduction) && read_subgraph(space, map) &&
           repays_tiling(map->inputs, space, axes) &&
           read_subgraph(reduction->arguments[ROLE_COMBINE], combiner) &&
           combiner->inputs[0]->kind == TENSOR_PARAMETER &&
           combiner->inputs[1]->kind == TENSOR_PARAMETER &&
           (never_rounds(combiner) || term_count(space, axes) <= MAX_ROUNDED_PAIR_DEPTH) &&
           (reduction->flags & TENSOR_COMMUTES || is_symmetric(graph->arena, combiner));
}

bool pairs_beat_unrolling(const Graph *graph, const Tensor *reduction) {
    Subgraph map, combiner;
    return term_count(reduction->arguments[0], reduction->axes) > MOST_UNROLLED &&
           read_pairing(graph, reduction, &map, &combiner);
}

const Pairing *find_pairing(const Graph *graph, const Tensor *reduction) {
    const Tensor *space = reduction->arguments[0];
    Subgraph map, combiner;
    if (!read_pairing(graph, reduction, &map, &combiner) || !has_room(graph, reduction)) {
        return NULL;
    }
    Pairing pairing = {{map.inputs[0], map.inputs[1]},
                       {space->type, .from_zero = (reduction->flags & TENSOR_FROM_ZERO) != 0}};
    bool later_first = (combiner.inputs[0]->flags & TENSOR_LATER) != 0;
    bool made = make_program(graph->arena, &map, PAIR_LEFT, PAIR_RIGHT, &pairing.work.map) &&
                make_program(graph->arena, &combiner, later_first ? PAIR_LATER : PAIR_EARLIER,
                             later_first ? PAIR_EARLIER : PAIR_LATER, &pairing.work.combine);
    return made ? arena_copy(graph->arena, &pairing, 1, sizeof pairing) : NULL;
}
