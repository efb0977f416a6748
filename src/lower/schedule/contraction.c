/* Recognises contractions in the graph, and hands their jobs to the driver. */
#include "lower/schedule/contraction.h"

#include "base/numbers.h"
#include "exec/contract_pairwise.h"
#include "exec/contract_pass.h"
#include "lower/schedule/job.h"
#include "lower/values/builtins.h"

/* Below these, packing and padding cost more than the micro-kernel saves. A side shorter
 * than LEAST_SIDE still pays if the other side and the depth are LONG. */
enum { LEAST_SIDE = 4, LONG = 16, LEAST_TERMS = 200 };

static ptrdiff_t extent_along(const Tensor *factor, const Tensor *product, int axis) {
    axis -= product->rank - factor->rank;
    return axis < 0 ? 1 : factor->shape[axis];
}

/* Whether each factor's elements are used often enough to repay packing. */
static bool is_product_like(const Graph *graph, const Tensor *product, uint64_t axes) {
    ptrdiff_t rows = 1, columns = 1, depth = 1;
    for (int axis = 0; axis < product->rank; axis++) {
        ptrdiff_t left = extent_along(product->arguments[0], product, axis);
        ptrdiff_t right = extent_along(product->arguments[1], product, axis);
        if (has_axis(axes, axis)) {
            depth *= lesser(left, right);
        } else {
            rows *= right == 1 ? left : 1;
            columns *= left == 1 ? right : 1;
        }
    }
    bool is_long = lesser(greater(rows, columns), depth) >= LONG;
    return product_kernel(graph->isa, product->type) && tensor_size(product) > 0 && depth > 1 &&
           lesser(rows, columns) >= (is_long ? 2 : LEAST_SIDE) &&
           rows * columns * depth >= LEAST_TERMS;
}

const Tensor *graph_dot(Graph *graph, const Tensor *left, const Tensor *right, uint64_t axes) {
    /* For complex types these two operations only stand for the micro-kernel's. */
    const Tensor *product = graph_binary(graph, OP_MULTIPLY, left, right);
    if (!product || !is_product_like(graph, product, axes)) {
        return graph_sum(graph, apply_ufunc(graph, "multiply", left, right), axes);
    }
    const Tensor *earlier = graph_parameter(graph, product->type, 0, false);
    const Tensor *sum =
        graph_binary(graph, OP_ADD, earlier, graph_parameter(graph, product->type, 0, true));
    Reduction dot = {1, &product, &sum, .axes = axes, .commutes = true, .is_dot = true};
    const Tensor *total = NULL;
    return graph_reduce(graph, &dot, &total) ? total : NULL;
}

static bool is_operation(const Tensor *tensor, Opcode opcode) {
    return tensor->kind == TENSOR_OPERATION && tensor->opcode == opcode;
}

static bool adds_its_states(const Tensor *combined) {
    return is_operation(combined, OP_ADD) && combined->arguments[0]->kind == TENSOR_PARAMETER &&
           combined->arguments[1]->kind == TENSOR_PARAMETER &&
           combined->arguments[0] != combined->arguments[1];
}

bool is_contraction(const Graph *graph, const Tensor *reduction) {
    const Tensor *product = reduction->arguments[0];
    return reduction->flags & TENSOR_DOT ||
           (reduction->count == ROLE_COUNT && adds_its_states(reduction->arguments[ROLE_COMBINE]) &&
            is_operation(product, OP_MULTIPLY) &&
            term_count(product, reduction->detail) <= MAX_PAIRWISE_DEPTH &&
            is_product_like(graph, product, reduction->detail));
}

/* Leaves in the nest only the inputs that the program loads, and then the output. */
static bool keep_loaded_inputs(Arena *arena, const Program *program, Nest *nest) {
    bool *loaded = ARENA_NEW(arena, bool, program->slot_count);
    if (!loaded) {
        return false;
    }
    for (int32_t value = 0; value < program->length; value++) {
        if (program->instructions[value].opcode == OP_LOAD) {
            loaded[program->instructions[value].slot] = true;
        }
    }
    int32_t kept = 0;
    for (int32_t index = 0; index < nest->input_count; index++) {
        if (loaded[nest->operands[index].slot]) {
            nest->operands[kept++] = nest->operands[index];
        }
    }
    nest->operands[kept] = nest->operands[nest->input_count];
    nest->input_count = kept;
    nest->operand_count = kept + 1;
    return true;
}

static ptrdiff_t distinct_elements(const Nest *nest, const Operand *operand) {
    ptrdiff_t count = 1;
    for (int axis = 0; axis < nest->rank; axis++) {
        count *= operand->strides[axis] != 0 ? nest->extents[axis] : 1;
    }
    return operand->buffer == INDEX_BUFFER ? 0 : count;
}

/* A computed factor is laid out as its largest input is, with the axes that only others have
 * outermost. */
static void suggest_layout(Nest *nest) {
    ptrdiff_t *strides = nest->operands[nest->input_count].strides;
    const Operand *largest = nest->operands;
    for (int32_t index = 1; index < nest->input_count; index++) {
        if (distinct_elements(nest, &nest->operands[index]) > distinct_elements(nest, largest)) {
            largest = &nest->operands[index];
        }
    }
    ptrdiff_t outermost = 1;
    for (int axis = 0; axis < nest->rank; axis++) {
        outermost = greater(outermost, magnitude(largest->strides[axis]) * nest->extents[axis]);
    }
    for (int axis = 0; axis < nest->rank; axis++) {
        bool varies = false;
        for (int32_t index = 0; index < nest->input_count; index++) {
            varies |= nest->operands[index].strides[axis] != 0;
        }
        strides[axis] = !varies ? 0 : largest->strides[axis] ? largest->strides[axis] : outermost;
    }
}

static bool make_factor(Graph *graph, const Program *program, Factor *factor) {
    Nest *nest = &factor->work.nest;
    if (!keep_loaded_inputs(graph->arena, program, nest)) {
        return false;
    }
    const Operand *input = nest->operands;
    factor->program = *program;
    factor->is_computed = nest->input_count != 1 || program->length != 2 || input->swapped ||
                          input->buffer == INDEX_BUFFER;
    suggest_layout(nest);
    return true;
}

static const ProductKernel *kernel_for(Planner *planner, const Job *job, Type type) {
    const ProductKernel *ordinary = product_kernel(planner->target.isa, type);
    if (job->is_dot) {
        return ordinary;
    }
    PairwiseKernel *pairwise = ARENA_NEW(planner->arena, PairwiseKernel, 1);
    if (!pairwise) {
        return NULL;
    }
    pairwise_kernel(ordinary, type.size, pairwise);
    return &pairwise->kernel;
}

const Pass *plan_contraction(Scheduler *scheduler, const Job *job, const Work *works) {
    const Place *place = job->outputs.items[0].place;
    const Nest *nest = &works[0].nest;
    PairKernel *pairs =
        job->pairing ? pair_kernel_new(scheduler->planner, &job->pairing->work) : NULL;
    if (job->pairing && !pairs) {
        return NULL;
    }
    ContractWork work = {.kernel = pairs ? &pairs->kernel
                                         : kernel_for(scheduler->planner, job, place->type),
                         .pairs = pairs,
                         .factors = {{.work = works[0]}, {.work = works[1]}},
                         .output = nest->operands[nest->input_count],
                         .alpha = place->scaled.alpha ? place->scaled.alpha->offset : NO_SCALAR,
                         .beta = place->scaled.beta ? place->scaled.beta->offset : NO_SCALAR};
    work.output.strides =
        arena_copy(scheduler->planner->arena, work.output.strides, nest->rank, sizeof(ptrdiff_t));
    bool ready = work.kernel && work.output.strides &&
                 make_factor(scheduler->graph, &job->programs[0], &work.factors[0]) &&
                 make_factor(scheduler->graph, &job->programs[1], &work.factors[1]);
    return ready ? contract_pass_plan(scheduler->planner, &work) : NULL;
}
