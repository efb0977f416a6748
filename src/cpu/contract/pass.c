#include "cpu/contract/pass.h"

#include "base/numbers.h"
#include "cpu/contract/contract.h"
#include "cpu/sweep/cursor.h"
#include "cpu/sweep/tile.h"

enum { SHORTEST_RUN = 64 };

/* A computed factor, over its own axes only, in the order of the boxes that it fills. */
typedef struct {
    Sweep sweep;
    const Kernel *kernel; /* NULL for a factor that is read as it is */
    int axes[MAX_RANK];   /* the contraction's, for each of the sweep's */
    int64_t cost;         /* per element */
} FactorPlan;

typedef struct {
    Pass pass;
    ContractWork work;
    FactorPlan evaluations[2];
    size_t factor_scratch; /* of a worker */
    ContractPlan plan;
} ContractPass;

typedef struct {
    const FactorPlan *evaluation;
    const Bindings *bindings;
    char *scratch;
    size_t worker_size;
} FactorSource;

/* Moves to the box's next tile, in the order of the target. */
static bool next_tile(Cursor *cursor, const FactorPlan *evaluation, const OperandBox *box) {
    for (int left = evaluation->sweep.work.nest.rank; left > 0; left--) {
        int axis = left - 1;
        ptrdiff_t start = box->starts[evaluation->axes[axis]];
        ptrdiff_t end = start + box->extents[evaluation->axes[axis]];
        ptrdiff_t next = cursor->origin[axis] + cursor->extents[axis];
        cursor->origin[axis] = next < end ? next : start;
        cursor->extents[axis] = lesser(evaluation->sweep.tile[axis], end - cursor->origin[axis]);
        if (next < end) {
            return true;
        }
    }
    return false;
}

static bool evaluate_box(void *context, Worker *worker, const OperandBox *box) {
    const FactorSource *source = context;
    const FactorPlan *evaluation = source->evaluation;
    const Nest *nest = &evaluation->sweep.work.nest;
    const Operand *output = &nest->operands[nest->input_count];
    Cursor cursor;
    cursor_start(&cursor, &evaluation->sweep, source->bindings, worker,
                 source->scratch + worker->index * source->worker_size);
    for (int axis = 0; axis < nest->rank; axis++) {
        int given = evaluation->axes[axis];
        cursor.origin[axis] = box->starts[given];
        cursor.extents[axis] = lesser(evaluation->sweep.tile[axis], box->extents[given]);
    }
    char *target = box->target;
    do {
        cursor_enter(&cursor);
        do {
            cursor_aim(&cursor, 0);
            cursor.slots[output->slot] = target;
            if (!cursor_run(&cursor, evaluation->kernel, cursor.run_length)) {
                return false;
            }
            target += cursor.run_length * output->type.size;
        } while (cursor_next_row(&cursor));
        if (!worker_continues(worker, evaluation->cost * product_of(nest->rank, cursor.extents))) {
            return false;
        }
    } while (next_tile(&cursor, evaluation, box));
    return true;
}

static char *address_of(const Operand *operand, const Bindings *bindings) {
    return address_plus(bindings->buffers[operand->buffer],
                        operand->offset + bindings->row * operand->row_stride);
}

/* `sources` has the bindings and the scratch in its first item, and is filled in for both sides. */
static ContractData bind(const ContractPass *contraction, FactorSource *sources) {
    const ContractWork *work = &contraction->work;
    const Bindings *bindings = sources->bindings;
    ContractData data = {
        .scalars = bindings->scalars,
        .output = address_of(&work->output, bindings),
        .scaling = {work->alpha == NO_SCALAR ? NULL : bindings->scalars + work->alpha,
                    work->beta == NO_SCALAR ? NULL : bindings->scalars + work->beta,
                    work->beta == NO_SCALAR}};
    for (int side = 0; side < 2; side++) {
        const Factor *factor = &work->factors[side];
        sources[side] = sources[0];
        sources[side].evaluation = &contraction->evaluations[side];
        data.operands[side].data =
            factor->is_computed ? NULL : address_of(factor->work.nest.operands, bindings);
        data.operands[side].source = evaluate_box;
        data.operands[side].context = &sources[side];
    }
    return data;
}

static bool run(const Pass *pass, const Bindings *bindings, Runtime *runtime) {
    const ContractPass *contraction = (const ContractPass *)pass;
    Scratch scratch;
    if (!scratch_acquire(&scratch, contraction->plan.division.workers * contraction->factor_scratch,
                         runtime->error)) {
        return false;
    }
    FactorSource sources[2] = {{NULL, bindings, scratch.start, contraction->factor_scratch}};
    ContractData data = bind(contraction, sources);
    bool succeeded = contract_run(&contraction->plan, &data, runtime);
    scratch_release(&scratch);
    return succeeded;
}

static bool run_alone(const Pass *pass, const Bindings *bindings, Worker *worker, char *scratch) {
    const ContractPass *contraction = (const ContractPass *)pass;
    FactorSource sources[2] = {{NULL, bindings, scratch, 0}};
    ContractData data = bind(contraction, sources);
    return contract_run_alone(&contraction->plan, &data, worker,
                              scratch + contraction->factor_scratch);
}

/* Rewrites a factor's nest over its own labels, the last the fastest, and gives their blocks. */
static void keep_own_axes(const ContractPlan *plan, Party party, Nest *nest, int *axes,
                          ptrdiff_t *blocks) {
    int rank = plan->tensor_ranks[party];
    ptrdiff_t own[MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        const Label *label = &plan->labels[plan->by_stride[party][rank - 1 - axis]];
        axes[axis] = label->axis;
        blocks[axis] = label->block;
        nest->extents[axis] = label->extent;
    }
    for (int32_t index = 0; index < nest->input_count; index++) {
        ptrdiff_t *strides = nest->operands[index].strides;
        for (int axis = 0; axis < rank; axis++) {
            own[axis] = strides[axes[axis]];
        }
        for (int axis = 0; axis < rank; axis++) {
            strides[axis] = own[axis];
        }
    }
    nest->rank = rank;
}

/* Returns a worker's scratch size, or 0 after an error. */
static size_t plan_evaluation(Planner *planner, const ContractPlan *plan, int side, Factor *factor,
                              FactorPlan *evaluation) {
    Nest *nest = &factor->work.nest;
    ptrdiff_t blocks[MAX_RANK];
    keep_own_axes(plan, side ^ plan->exchanged, nest, evaluation->axes, blocks);
    int run_start = nest->rank;
    bool run_is_cut = false;
    for (ptrdiff_t length = 1; run_start > 0 && length < SHORTEST_RUN;
         length *= blocks[run_start]) {
        run_is_cut |= run_start < nest->rank && blocks[run_start] < nest->extents[run_start];
        run_start--;
    }
    Sweep *sweep = &evaluation->sweep;
    if (!sweep_start(sweep, planner, &factor->work, run_start, false)) {
        return 0;
    }
    for (int32_t index = 0; index < nest->input_count; index++) {
        nest->operands[index].packed |= run_is_cut && !nest->operands[index].uniform;
    }
    evaluation->kernel = sweep_compile(sweep, planner, &factor->program, false);
    evaluation->cost = program_cost(&factor->program) + sweep_cost(sweep);
    /* A tile is whole inside the one axis that it cuts, so tiles follow each other in the target.
     */
    ptrdiff_t room = tile_packed_elements(sweep);
    for (int axis = nest->rank - 1; axis >= 0 && room > 1; axis--) {
        sweep->tile[axis] = lesser(blocks[axis], room);
        room /= blocks[axis];
    }
    sweep_finish(sweep);
    return evaluation->kernel ? cursor_scratch_size(sweep) : 0;
}

static void describe(const ContractPass *contraction, Text *text) {
    text_append(text, "  contraction: ");
    contract_describe(&contraction->plan, text);
    text_append(text, "\n  %d of 2 factors computed while packing, workspace %td KiB\n",
                contraction->plan.computed[0] + contraction->plan.computed[1],
                divide_up(contraction->plan.division.workspace_bytes, 1024));
    text_append(text, "  tasks: %td\n  threads: %d\n", contraction->plan.division.task_count,
                contraction->plan.division.workers);
}

Pass *contract_pass_plan(Planner *planner, const ContractWork *work) {
    ContractPass *pass = ARENA_NEW(planner->arena, ContractPass, 1);
    if (!pass) {
        return NULL;
    }
    pass->work = *work;
    Factor *factors = pass->work.factors;
    Contraction contraction = {
        .kernel = work->kernel,
        .size = work->output.type.size,
        .rank = factors[0].work.nest.rank,
        .extents = factors[0].work.nest.extents,
        .strides[PARTY_OUTPUT] = work->output.strides,
        .threads = factors[0].work.serial || factors[1].work.serial ? 1 : planner->threads};
    for (int side = 0; side < 2; side++) {
        const Nest *nest = &factors[side].work.nest;
        contraction.computed[side] = factors[side].is_computed;
        contraction.strides[side] =
            nest->operands[factors[side].is_computed ? nest->input_count : 0].strides;
    }
    contract_plan(&contraction, &pass->plan);
    for (int side = 0; side < 2; side++) {
        if (factors[side].is_computed) {
            size_t scratch = plan_evaluation(planner, &pass->plan, side, &factors[side],
                                             &pass->evaluations[side]);
            if (scratch == 0) {
                return NULL;
            }
            pass->factor_scratch = greater((ptrdiff_t)pass->factor_scratch, (ptrdiff_t)scratch);
        }
    }
    pass->pass = (Pass){run, run_alone, pass->factor_scratch + pass->plan.division.workspace_bytes,
                        .cost = pass->plan.cost};
    if (work->folding && !folding_compile(planner, work->folding, pass->plan.exchanged)) {
        return NULL;
    }
    if (planner->explanation) {
        describe(pass, planner->explanation);
    }
    return &pass->pass;
}
