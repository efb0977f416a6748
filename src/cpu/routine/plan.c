/* Takes a graph through the scheduler's steps, and has the drivers plan each stage's jobs. */
#include "schedule/job.h"

#include "base/numbers.h"
#include "cpu/map/map.h"
#include "cpu/reduce/reduce.h"

/* Planning rewrites a nest, so each plan gets its own, with room for one more axis. */
static bool copy_nest(Arena *arena, const Job *job, JobGroup group, ptrdiff_t rows, Nest *nest) {
    int rank = job->key.rank;
    int32_t count = job->inputs.count + job->outputs.count;
    *nest = (Nest){rank,
                   ARENA_NEW(arena, ptrdiff_t, (count + 1) * (rank + 1)),
                   ARENA_NEW(arena, bool, rank + 1),
                   ARENA_NEW(arena, Operand, count),
                   job->inputs.count,
                   count};
    if (!nest->extents || !nest->reduced || !nest->operands) {
        return false;
    }
    for (int axis = 0; axis < rank; axis++) {
        nest->extents[axis] = rows && axis == job->row_axis ? rows : job->key.shape[axis];
        nest->reduced[axis] = has_axis(job->key.axes, axis);
    }
    for (int32_t index = 0; index < count; index++) {
        int32_t output = index - job->inputs.count;
        Operand operand =
            output < 0 ? job->inputs.items[index].operand : output_operand(job, output);
        const Place *place =
            output < 0 ? job->inputs.items[index].place : job->outputs.items[output].place;
        ptrdiff_t *strides = nest->extents + (ptrdiff_t)(index + 1) * (rank + 1);
        for (int axis = 0; axis < rank; axis++) {
            strides[axis] = output >= 0 && nest->reduced[axis] ? 0 : operand.strides[axis];
        }
        operand.strides = strides;
        operand.slab_stride =
            rows && !(place && place->per_worker) ? group.rows * strides[job->row_axis] : 0;
        nest->operands[index] = operand;
    }
    return true;
}

static const Pass *plan_job(Scheduler *scheduler, const Job *job, JobGroup group, ptrdiff_t rows) {
    Planner *planner = scheduler->planner;
    Work work = {.attachment_count = job->attachments.count, .serial = job->serial || rows};
    work.attachments = arena_copy(planner->arena, job->attachments.items, job->attachments.count,
                                  sizeof(Attachment));
    if (!work.attachments || !copy_nest(planner->arena, job, group, rows, &work.nest)) {
        return NULL;
    }
    if (job->key.kind == JOB_CONTRACT) {
        Work works[] = {work, work};
        return copy_nest(planner->arena, job, group, rows, &works[1].nest)
                   ? plan_contraction(scheduler, job, works)
                   : NULL;
    }
    if (job->key.kind == JOB_REDUCE) {
        return reduce_plan(
            planner, &(ReduceWork){work, job->programs[ROLE_MAP], job->programs[ROLE_COMBINE],
                                   job->programs[ROLE_ADVANCE], job->programs[ROLE_START],
                                   job_slot(job, SLOTS_EARLIER, 0), job_slot(job, SLOTS_LATER, 0),
                                   job->key.commutes, job->key.grouping});
    }
    bool in_place = job->key.kind == JOB_RESULT && scheduler->overlap == OVERLAP_IDENTICAL;
    return map_plan(planner,
                    &(MapWork){work, job->programs[ROLE_MAP], in_place, job->key.kind == JOB_RESULT,
                               rows ? job->key.shape[job->row_axis] / group.rows : 0});
}

static bool plan_passes(Scheduler *scheduler, JobGroup group, int32_t index, Stage *stage) {
    Planner *planner = scheduler->planner;
    Text *explanation = planner->explanation;
    const Job *job = scheduler->jobs.items[index];
    ptrdiff_t extent = group.rows ? job->key.shape[job->row_axis] : 0;
    if (explanation) {
        text_append(explanation, "pass %d: ", index + 1);
        describe_job(scheduler, job, explanation);
    }
    const Pass *pass = plan_job(scheduler, job, group, group.rows);
    const Pass *last = pass;
    if (pass && group.rows && extent % group.rows) {
        planner->explanation = NULL;
        last = plan_job(scheduler, job, group, extent % group.rows);
        planner->explanation = explanation;
    }
    stage->slab_count = group.rows ? divide_up(extent, group.rows) : 0;
    stage->passes[index - group.first] = pass;
    stage->last_passes[index - group.first] = last;
    return last && list_needs(scheduler, job, group);
}

static bool plan_stage(Scheduler *scheduler, JobGroup group, Stage *stage) {
    Routine *routine = scheduler->routine;
    Planner *planner = scheduler->planner;
    stage->pass_count = group.end - group.first;
    stage->passes = ARENA_NEW(planner->arena, const Pass *, 2 * stage->pass_count);
    if (!stage->passes) {
        return false;
    }
    stage->last_passes = stage->passes + stage->pass_count;
    stage->first_table = routine->tables.count;
    double cost = 0;
    for (int32_t index = group.first; index < group.end; index++) {
        if (!plan_passes(scheduler, group, index, stage)) {
            return false;
        }
        cost += stage->passes[index - group.first]->cost * (double)greater(stage->slab_count, 1);
    }
    stage->end_table = routine->tables.count;
    const Job *last = scheduler->jobs.items[group.end - 1];
    routine->undo_count += job_phase(last) == UNDO_PHASE;
    if (last->key.kind == JOB_RESULT) {
        routine->first_writing = (int32_t)lesser(routine->first_writing, last->stage - 1);
    }
    stage->workers = planner_workers(planner, &(Work){0}, cost);
    routine->cost += cost;
    if (planner->explanation && group.rows) {
        text_append(planner->explanation,
                    "passes %d to %d run together, %td rows at a time; threads: %d\n",
                    group.first + 1, group.end, group.rows, stage->workers);
    }
    return true;
}

static bool arrange(Scheduler *scheduler) {
    scheduler->routine->buffer_count = scheduler->graph->buffer_count;
    scheduler->writes_last = graph_writes_last(scheduler->graph);
    scheduler->routine->outputs.count = 0;
    return find_jobs(scheduler) && build_programs(scheduler) && find_groups(scheduler);
}

static bool plan_all(Scheduler *scheduler) {
    Graph *graph = scheduler->graph;
    Routine *routine = scheduler->routine;
    routine->stages.items = ARENA_NEW(graph->lasting, Stage, scheduler->groups.count);
    routine->stages.count = scheduler->groups.count;
    routine->first_writing = scheduler->groups.count;
    routine->scalars_size = (size_t)graph->scalars.count;
    routine->scalars = arena_copy(graph->lasting, graph->scalars.items, routine->scalars_size, 1);
    bool planned = routine->stages.items && routine->scalars;
    for (int32_t index = 0; planned && index < scheduler->groups.count; index++) {
        planned =
            plan_stage(scheduler, scheduler->groups.items[index], &routine->stages.items[index]);
    }
    routine->kernels = scheduler->planner->kernels.items;
    routine->kernel_count = scheduler->planner->kernels.count;
    routine->runs_in_place = !scheduler->writes_early;
    for (int32_t index = 0; index < routine->kernel_count; index++) {
        routine->runs_in_place &=
            routine->kernels[index]->runs_in_place && !routine->kernels[index]->streams_out;
    }
    return planned && graph->error->kind == ERROR_NONE;
}

bool schedule(Graph *graph, Planner *planner, Overlap overlap, Routine *routine) {
    if (graph->error->kind != ERROR_NONE || !prepare_for_failure(graph)) {
        return false;
    }
    for (int32_t index = 0; overlap == OVERLAP_TANGLED && index < graph->results.count; index++) {
        Result *result = &graph->results.items[index];
        result->value = graph_stored(graph, result->value, false);
        result->mask = graph_stored(graph, result->mask, false);
    }
    if (graph->error->kind != ERROR_NONE) {
        return false;
    }
    Scheduler scheduler = {graph, planner, routine, overlap, .shares_costly = true};
    if (!arrange(&scheduler)) {
        return false;
    }
    if (scheduler.sharing_wastes_memory) {
        scheduler = (Scheduler){graph, planner, routine, overlap, .shares_costly = false};
        if (!arrange(&scheduler)) {
            return false;
        }
    }
    return plan_all(&scheduler);
}
