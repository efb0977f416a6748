/* Hands a contraction's job to its driver, as two factors and an output. */
#include "schedule/job.h"

#include "cpu/contract/pairwise.h"
#include "cpu/contract/pass.h"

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

static const Microkernel *kernel_for(Planner *planner, const Job *job, Type type) {
    const Microkernel *ordinary = product_microkernel(planner->target.isa, type);
    if (job->is_dot) {
        return ordinary;
    }
    PairwiseMicrokernel *pairwise = ARENA_NEW(planner->arena, PairwiseMicrokernel, 1);
    if (!pairwise) {
        return NULL;
    }
    pairwise_microkernel(ordinary, type.size, pairwise);
    return &pairwise->kernel;
}

const Pass *plan_contraction(Scheduler *scheduler, const Job *job, const Work *works) {
    const Place *place = job->outputs.items[0].place;
    const Nest *nest = &works[0].nest;
    FoldingMicrokernel *pairs =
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
