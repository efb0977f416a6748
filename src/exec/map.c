#include "exec/map.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "exec/tile.h"

enum {
    TASK_COST = 1000000, /* some 30 microseconds */
    TASK_ALIGNMENT = 256,
    SHORTEST_ALIGNED_RUN = 1024,
};

typedef struct {
    Pass pass;
    Sweep sweep;
    const Kernel *kernel;
    ptrdiff_t tile_count, tiles_per_task;
    int64_t tile_cost;
    int workers;
} MapPlan;

typedef struct {
    const MapPlan *plan;
    const Bindings *bindings;
    char *scratch;
} MapRun;

/* The elements before the first output reaches a cache line; vector stores that straddle lines
 * are slow, and those that bypass the caches impossible. */
static ptrdiff_t unaligned_head(const Cursor *cursor) {
    const Nest *nest = &cursor->sweep->work.nest;
    const Operand *output = &nest->operands[nest->input_count];
    uintptr_t gap = -(uintptr_t)cursor->slots[output->slot] % CACHE_LINE;
    return cursor->run_length < SHORTEST_ALIGNED_RUN ? 0 : (ptrdiff_t)gap / output->type.size;
}

static bool run_row(const Cursor *cursor, const Kernel *kernel) {
    cursor_aim(cursor, 0);
    ptrdiff_t head = unaligned_head(cursor);
    if (head) {
        if (!cursor_run(cursor, kernel, head)) {
            return false;
        }
        cursor_aim(cursor, head);
    }
    return cursor_run(cursor, kernel, cursor->run_length - head);
}

static bool run_tiles(const MapPlan *plan, Cursor *cursor, Worker *worker, ptrdiff_t first,
                      ptrdiff_t end) {
    for (ptrdiff_t tile = first; tile < end; tile++) {
        cursor_seek(cursor, 0, plan->sweep.work.nest.rank, tile);
        cursor_enter(cursor);
        do {
            if (!run_row(cursor, plan->kernel)) {
                return false;
            }
        } while (cursor_next_row(cursor));
        cursor_leave(cursor);
        if (!worker_continues(worker, plan->tile_cost)) {
            return false;
        }
    }
    return true;
}

static bool run_task(void *context, Worker *worker, ptrdiff_t task) {
    const MapRun *run = context;
    const MapPlan *plan = run->plan;
    Cursor cursor;
    cursor_start(&cursor, &plan->sweep, run->bindings, worker,
                 run->scratch + worker->index * plan->pass.scratch);
    ptrdiff_t first = task * plan->tiles_per_task;
    return run_tiles(plan, &cursor, worker, first,
                     lesser(first + plan->tiles_per_task, plan->tile_count));
}

static bool run_alone(const Pass *pass, const Bindings *bindings, Worker *worker, char *scratch) {
    const MapPlan *plan = (const MapPlan *)pass;
    Cursor cursor;
    cursor_start(&cursor, &plan->sweep, bindings, worker, scratch);
    return run_tiles(plan, &cursor, worker, 0, plan->tile_count);
}

static bool run(const Pass *pass, const Bindings *bindings, Runtime *runtime) {
    const MapPlan *plan = (const MapPlan *)pass;
    Scratch scratch;
    if (!scratch_acquire(&scratch, plan->workers * pass->scratch, runtime->error)) {
        return false;
    }
    MapRun context = {plan, bindings, scratch.start};
    ptrdiff_t tasks = plan->tile_count > 1 ? divide_up(plan->tile_count, plan->tiles_per_task) : 1;
    bool succeeded = team_run(runtime, plan->workers, tasks, run_task, &context);
    scratch_release(&scratch);
    return succeeded;
}

/* Results too large to stay in the last cache would only push the inputs out of it. */
static bool should_stream(const MapWork *map, const Sweep *sweep, ptrdiff_t elements) {
    const Nest *nest = &sweep->work.nest;
    double bytes = 0;
    for (int32_t index = nest->input_count; index < nest->operand_count; index++) {
        if (nest->operands[index].packed) {
            return false;
        }
        bytes += (double)elements * nest->operands[index].type.size;
    }
    return map->outputs_exist && !map->in_place && bytes >= (double)cpu_caches().level3;
}

/* Tasks are short, so that workers finish together, and as many as a multiple of the workers. */
static ptrdiff_t task_elements(ptrdiff_t elements, int64_t cost, int workers) {
    ptrdiff_t longest = greater(TASK_COST / cost, 1);
    ptrdiff_t tasks = divide_up(divide_up(elements, longest), workers) * workers;
    ptrdiff_t share = divide_up(elements, tasks);
    return share < TASK_ALIGNMENT ? share : (ptrdiff_t)round_up(share, TASK_ALIGNMENT);
}

Pass *map_plan(Planner *planner, MapWork *map) {
    Nest *nest = &map->work.nest;
    nest_simplify(nest, true);
    MapPlan *plan = ARENA_NEW(planner->arena, MapPlan, 1);
    if (!plan || !sweep_start(&plan->sweep, planner, &map->work, tile_run_start(nest, 0), true)) {
        return NULL;
    }
    Sweep *sweep = &plan->sweep;
    ptrdiff_t elements = product_of(nest->rank, nest->extents);
    plan->kernel =
        sweep_compile(sweep, planner, &map->program, should_stream(map, sweep, elements));
    if (!plan->kernel) {
        return NULL;
    }
    for (int32_t index = nest->input_count; index < nest->operand_count; index++) {
        nest->operands[index].packed |= map->in_place && !plan->kernel->runs_in_place;
    }
    int64_t cost = program_cost(&map->program) + sweep_cost(sweep);
    plan->workers = planner_workers(planner, &map->work, (double)cost * (double)elements);
    ptrdiff_t per_task = task_elements(elements, cost, plan->workers);
    tile_choose(sweep, planner, per_task);
    plan->pass = (Pass){run, run_alone, sweep_finish(sweep), (double)cost * (double)elements};
    plan->tile_count = product_of(nest->rank, sweep->tile_counts);
    plan->tile_cost = cost * product_of(nest->rank, sweep->tile);
    plan->tiles_per_task = greater(per_task / product_of(nest->rank, sweep->tile), 1);
    if (planner->explanation) {
        sweep_describe(sweep, plan->kernel, planner->explanation);
        text_append(planner->explanation, "  threads: %d\n", plan->workers);
    }
    return &plan->pass;
}
