/* The scatter driver. One thread computes a run of elements and their offsets, and then writes them
 * one by one, so that of two writes to a place the later wins. */
#include "cpu/sweep/cursor.h"
#include "cpu/sweep/driver.h"
#include "cpu/sweep/tile.h"

#include "base/memory.h"

#include <string.h>

enum { RUN_BYTES = 16 << 10, WRITE_COST = 20 };

typedef struct {
    Pass pass;
    Sweep sweep;
    const Kernel *kernel;
    size_t offsets_at, elements_at; /* in scratch, after the cursor's */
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

static bool scatter_tile(const ScatterRun *run, Cursor *cursor) {
    const Sweep *sweep = &run->plan->sweep;
    const Operand *output = &sweep->work.nest.operands[sweep->work.nest.input_count];
    char *offsets = run->scratch + run->plan->offsets_at;
    char *elements = run->scratch + run->plan->elements_at;
    cursor_enter(cursor);
    do {
        cursor_aim(cursor, 0);
        cursor->slots[output[0].slot] = elements;
        cursor->slots[output[1].slot] = offsets;
        if (!cursor_run(cursor, run->plan->kernel, cursor->run_length)) {
            return false;
        }
        if (output->swapped) {
            ptrdiff_t word = type_word_size(output->type);
            pack_swap(sweep->packers, elements, elements,
                      cursor->run_length * output->type.size / word, word);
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
    ptrdiff_t size = work.nest.operands[work.nest.input_count].type.size;
    plan->kernel = sweep_compile(sweep, planner, program, false);
    tile_fill(sweep, 0, rank, RUN_BYTES / (size + 8 + sweep_packed_size(sweep)));
    sweep_finish(sweep);
    ptrdiff_t elements = product_of(rank, sweep->tile);
    int64_t cost = program_cost(program) + sweep_cost(sweep) + WRITE_COST;
    plan->tile_cost = cost * elements;
    plan->offsets_at = round_up(cursor_scratch_size(sweep), CACHE_LINE);
    plan->elements_at = plan->offsets_at + round_up(elements * sizeof(int64_t), CACHE_LINE);
    plan->pass = (Pass){run, NULL, plan->elements_at + elements * size,
                        .cost = (double)cost * (double)product_of(rank, work.nest.extents)};
    if (plan->kernel && planner->explanation) {
        sweep_describe(sweep, plan->kernel, planner->explanation);
    }
    return plan->kernel ? &plan->pass : NULL;
}

const Driver scatter_driver = {plan_job, "scatter", .titles = {[PROGRAM_MAP] = "program"}};
