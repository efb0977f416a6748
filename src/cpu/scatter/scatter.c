/* The scatter driver. One thread computes a run of elements and their offsets, and then writes them
 * one by one, so that of two writes to a place the later wins, or combines with the earlier. */
#include "cpu/fold/compose.h"
#include "cpu/sweep/tile.h"

#include "base/memory.h"

#include <string.h>

enum { RUN_BYTES = 16 << 10, WRITE_COST = 20 };

typedef struct {
    Pass pass;
    Sweep sweep;
    const Kernel *kernel;
    StateShape target;
    const Kernel *combine;                    /* NULL where elements are only written */
    const Kernel *at_offsets;                 /* the same in machine code, or NULL */
    int32_t offset_slot;                      /* for that */
    const Operand *element;                   /* the output that gives the new elements */
    size_t offsets_at, elements_at, cells_at; /* in scratch, after the cursor's */
    int64_t tile_cost;
} ScatterPlan;

typedef struct {
    const ScatterPlan *plan;
    const Bindings *bindings;
    char *scratch;
} ScatterRun;

static inline void write_each(char *target, const int64_t *offsets, const char *elements,
                              ptrdiff_t count, size_t size) {
    for (ptrdiff_t index = 0; index < count; index++) {
        memcpy(target + offsets[index], elements + index * size, size);
    }
}

/* A size that the compiler knows makes each copy one instruction. */
static void write_run(char *target, const int64_t *offsets, const char *elements, ptrdiff_t count,
                      size_t size) {
    if (size == 8) {
        write_each(target, offsets, elements, count, 8);
    } else if (size == 4) {
        write_each(target, offsets, elements, count, 4);
    } else if (size == 1) {
        write_each(target, offsets, elements, count, 1);
    } else {
        write_each(target, offsets, elements, count, size);
    }
}

static void swap_bytes(const Sweep *sweep, Type type, char *elements, ptrdiff_t count) {
    ptrdiff_t word = type_word_size(type);
    pack_swap(sweep->packers, elements, elements, count * type.size / word, word);
}

/* The target may be unaligned or swapped, so block kernels see a copy of each element. */
static bool combine_run(const ScatterRun *run, const Cursor *cursor, char *target, char *offsets,
                        char *elements) {
    const ScatterPlan *plan = run->plan;
    const int32_t *slots = plan->target.slots;
    const Operand *output = plan->target.parts;
    if (plan->at_offsets) {
        cursor->slots[slots[SLOTS_OUTPUT]] = target;
        cursor->slots[slots[SLOTS_LATER]] = elements;
        cursor->slots[plan->offset_slot] = offsets;
        return cursor_run(cursor, plan->at_offsets, cursor->run_length);
    }
    char *old = run->scratch + plan->cells_at,
         *made = old + round_up(output->type.size, CACHE_LINE);
    for (ptrdiff_t index = 0; index < cursor->run_length; index++) {
        char *place = target + ((const int64_t *)offsets)[index];
        memcpy(old, place, output->type.size);
        if (output->swapped) {
            swap_bytes(&plan->sweep, output->type, old, 1);
        }
        cursor->slots[slots[SLOTS_OUTPUT]] = made;
        cursor->slots[slots[SLOTS_EARLIER]] = old;
        cursor->slots[slots[SLOTS_LATER]] = elements + index * plan->element->type.size;
        if (!cursor_run(cursor, plan->combine, 1)) {
            return false;
        }
        if (output->swapped) {
            swap_bytes(&plan->sweep, output->type, made, 1);
        }
        memcpy(place, made, output->type.size);
    }
    return true;
}

static bool scatter_tile(const ScatterRun *run, Cursor *cursor) {
    const Sweep *sweep = &run->plan->sweep;
    const Operand *output = &sweep->work.nest.operands[sweep->work.nest.input_count];
    char *offsets = run->scratch + run->plan->offsets_at;
    char *elements = run->scratch + run->plan->elements_at;
    cursor_enter(cursor);
    do {
        cursor_aim(cursor, 0);
        cursor->slots[run->plan->element->slot] = elements;
        cursor->slots[output[1].slot] = offsets;
        if (!cursor_run(cursor, run->plan->kernel, cursor->run_length)) {
            return false;
        }
        if (run->plan->combine) {
            if (!combine_run(run, cursor, cursor_address(cursor, output), offsets, elements)) {
                return false;
            }
            continue;
        }
        if (output->swapped) {
            swap_bytes(sweep, output->type, elements, cursor->run_length);
        }
        write_run(cursor_address(cursor, output), (const int64_t *)offsets, elements,
                  cursor->run_length, output->type.size);
    } while (cursor_next_row(cursor));
    return true;
}

static bool run_all(void *context, Worker *worker, ptrdiff_t task) {
    (void)task;
    const ScatterRun *run = context;
    const Sweep *sweep = &run->plan->sweep;
    int rank = sweep->work.nest.rank;
    Cursor cursor;
    cursor_start(&cursor, sweep, run->bindings, worker, run->scratch);
    bool succeeded = true;
    for (ptrdiff_t tile = 0; succeeded && tile < product_of(rank, sweep->tile_counts); tile++) {
        cursor_seek(&cursor, 0, rank, tile);
        succeeded = scatter_tile(run, &cursor) && worker_continues(worker, run->plan->tile_cost);
    }
    return succeeded;
}

static bool run(const Pass *pass, const Bindings *bindings, Runtime *runtime) {
    Scratch scratch;
    if (!scratch_acquire(&scratch, pass->scratch, runtime->error)) {
        return false;
    }
    ScatterRun context = {(const ScatterPlan *)pass, bindings, scratch.start};
    bool succeeded = team_run(runtime, 1, 1, run_all, &context);
    scratch_release(&scratch);
    return succeeded;
}

static void compile_combiner(ScatterPlan *plan, Planner *planner, const Job *job) {
    plan->target = state_shape(job, &plan->sweep.work.nest, 0);
    plan->element = plan->target.parts;
    if (job->programs[PROGRAM_COMBINE].length) {
        plan->element += 2;
        plan->target.count = 1;
        plan->offset_slot = job->programs[PROGRAM_MAP].slot_count;
        plan->combine =
            sweep_compile(&plan->sweep, planner, &job->programs[PROGRAM_COMBINE], false);
        plan->at_offsets =
            plan->target.parts->swapped
                ? NULL
                : compile_one_by_one(planner, &plan->sweep, job, &plan->target, NULL, PACE_OFFSETS);
    }
}

static Pass *plan_job(Planner *planner, const Assignment *assignment) {
    Work work = assignment->work;
    const Program *program = &assignment->job->programs[PROGRAM_MAP];
    nest_simplify(&work.nest, false);
    ScatterPlan *plan = ARENA_NEW(planner->arena, ScatterPlan, 1);
    if (!plan || !sweep_start(&plan->sweep, planner, &work, tile_run_start(&work.nest, 0), false)) {
        return NULL;
    }
    Sweep *sweep = &plan->sweep;
    int rank = work.nest.rank;
    plan->kernel = sweep_compile(sweep, planner, program, false);
    compile_combiner(plan, planner, assignment->job);
    ptrdiff_t size = plan->element->type.size;
    tile_fill(sweep, 0, rank, RUN_BYTES / (size + 8 + sweep_packed_size(sweep)));
    sweep_finish(sweep);
    ptrdiff_t elements = product_of(rank, sweep->tile);
    int64_t cost = program_cost(program) + sweep_cost(sweep) + WRITE_COST;
    plan->tile_cost = cost * elements;
    plan->offsets_at = round_up(cursor_scratch_size(sweep), CACHE_LINE);
    plan->elements_at = plan->offsets_at + round_up(elements * sizeof(int64_t), CACHE_LINE);
    plan->cells_at = plan->elements_at + round_up(elements * size, CACHE_LINE);
    plan->pass =
        (Pass){run, NULL, plan->cells_at + 2 * round_up(plan->target.parts->type.size, CACHE_LINE),
               .cost = (double)cost * (double)product_of(rank, work.nest.extents)};
    if (plan->kernel && planner->explanation) {
        sweep_describe(sweep, plan->kernel, planner->explanation);
    }
    return planner->arena->error->kind == ERROR_NONE ? &plan->pass : NULL;
}

const Driver scatter_driver = {plan_job,
                               "scatter",
                               {[PROGRAM_MAP] = "program", [PROGRAM_COMBINE] = "combiner"},
                               {NULL, "a[%d]", "b[%d]"}};
