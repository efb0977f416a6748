/* Groups the jobs into stages, has the drivers plan them, and lists what a call must provide. */
#include "lower/schedule/job.h"

#include "base/numbers.h"
#include "exec/map.h"
#include "exec/reduce.h"

#include <string.h>

typedef LIST(JobGroup) JobGroups;

static Operand output_operand(const Job *job, int32_t index) {
    const Place *place = job->outputs.items[index].place;
    return (Operand){place->buffer,
                     job_slot(job, 0, index),
                     place->type,
                     (place->flags & TENSOR_SWAPPED) != 0,
                     (place->flags & TENSOR_UNALIGNED) != 0,
                     place->offset,
                     .strides = (ptrdiff_t *)place->strides};
}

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
        return reduce_plan(planner,
                           &(ReduceWork){work, job->programs[ROLE_MAP], job->programs[ROLE_COMBINE],
                                         job->programs[ROLE_ADVANCE], job_slot(job, 1, 0),
                                         job_slot(job, 2, 0), job->key.commutes});
    }
    bool given = job->outputs.items[0].place->is_given;
    return map_plan(
        planner,
        &(MapWork){work, job->programs[ROLE_MAP],
                   job->key.kind == JOB_RESULT && scheduler->overlap == OVERLAP_IDENTICAL, given});
}

static bool list_access(Scheduler *scheduler, const Job *job, const Operand *operand,
                        bool is_written) {
    Arena *arena = scheduler->graph->lasting;
    int rank = job->key.rank;
    Access access = {operand->buffer,
                     job->stage,
                     is_written,
                     operand->offset,
                     .size = operand->type.size,
                     .rank = rank,
                     .strides = arena_copy(arena, operand->strides, rank, sizeof(ptrdiff_t)),
                     .extents = arena_copy(arena, job->key.shape, rank, sizeof(ptrdiff_t))};
    if (!access.strides || !access.extents) {
        return false;
    }
    access_measure(&access);
    return LIST_PUSH(arena, scheduler->routine->accesses, access);
}

static bool list_accesses(Scheduler *scheduler, const Job *job) {
    bool listed = true;
    for (int32_t index = 0; listed && index < job->inputs.count; index++) {
        const JobInput *input = &job->inputs.items[index];
        listed = input->place || input->operand.buffer == INDEX_BUFFER ||
                 list_access(scheduler, job, &input->operand, false);
    }
    for (int32_t index = 0; listed && index < job->outputs.count; index++) {
        Operand operand = output_operand(job, index);
        listed = !job->outputs.items[index].place->is_given ||
                 list_access(scheduler, job, &operand, true);
    }
    for (int32_t index = 0; listed && index < job->tables.count; index++) {
        const JobTable *table = &job->tables.items[index];
        ptrdiff_t start = table->source.offset;
        listed = table->place || LIST_PUSH(scheduler->graph->lasting, scheduler->routine->accesses,
                                           (Access){table->source.buffer, job->stage, false, start,
                                                    start, start + table->size, .rank = -1});
    }
    return listed;
}

static bool list_needs(Scheduler *scheduler, const Job *job, JobGroup group) {
    Routine *routine = scheduler->routine;
    Arena *arena = scheduler->graph->lasting;
    for (int32_t index = 0; index < job->outputs.count; index++) {
        const Place *place = job->outputs.items[index].place;
        Temporary temporary = {place->buffer,
                               place->per_worker ? slab_size(place, group) : place->size,
                               job->stage - 1, place->per_worker};
        Stage *last = &routine->stages.items[place->last_stage - 1];
        if (place->size && !(LIST_PUSH(arena, last->ended, routine->temporaries.count) &&
                             LIST_PUSH(arena, routine->temporaries, temporary))) {
            return false;
        }
    }
    for (int32_t index = 0; index < job->tables.count; index++) {
        if (!LIST_PUSH(arena, routine->tables, job->tables.items[index].source)) {
            return false;
        }
    }
    bool any_given = false;
    for (int32_t index = 0; !any_given && index < routine->outputs.count; index++) {
        any_given = routine->outputs.items[index].is_given;
    }
    return !any_given || list_accesses(scheduler, job);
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
    stage->workers = planner_workers(planner, &(Work){0}, cost);
    routine->cost += cost;
    if (planner->explanation && group.rows) {
        text_append(planner->explanation,
                    "passes %d to %d run together, %td rows at a time; threads: %d\n",
                    group.first + 1, group.end, group.rows, stage->workers);
    }
    return true;
}

static void note_use(Place *place, int32_t stage) {
    if (place) {
        place->last_stage = stage;
    }
}

static bool find_groups(Scheduler *scheduler, JobGroups *groups) {
    for (int32_t first = 0; first < scheduler->jobs.count;) {
        JobGroup group = next_group(scheduler, first, groups->count + 1);
        if (!LIST_PUSH(scheduler->graph->arena, *groups, group)) {
            return false;
        }
        for (; first < group.end; first++) {
            const Job *job = scheduler->jobs.items[first];
            for (int32_t index = 0; index < job->inputs.count; index++) {
                note_use(job->inputs.items[index].place, job->stage);
            }
            for (int32_t index = 0; index < job->tables.count; index++) {
                note_use(job->tables.items[index].place, job->stage);
            }
            for (int32_t index = 0; index < job->outputs.count; index++) {
                note_use(job->outputs.items[index].place, job->stage);
            }
        }
    }
    return true;
}

/* False if a tensor that was stored only to save work would need a whole array. */
static bool keep_in_slabs(const Scheduler *scheduler, const JobGroups *groups) {
    bool all_fit = true;
    for (int32_t index = 0; index < scheduler->jobs.count; index++) {
        const Job *job = scheduler->jobs.items[index];
        for (int32_t output = 0; output < job->outputs.count; output++) {
            Place *place = job->outputs.items[output].place;
            place->per_worker = slab_size(place, groups->items[job->stage - 1]) != 0;
            all_fit &= place->per_worker || !place->needs_slabs;
        }
    }
    return all_fit;
}

static bool arrange(Scheduler *scheduler, JobGroups *groups) {
    scheduler->routine->buffer_count = scheduler->graph->buffer_count;
    scheduler->routine->outputs.count = 0;
    groups->count = 0;
    return find_jobs(scheduler) && build_programs(scheduler) && find_groups(scheduler, groups) &&
           keep_in_slabs(scheduler, groups);
}

static bool plan_all(Scheduler *scheduler, const JobGroups *groups) {
    Graph *graph = scheduler->graph;
    Routine *routine = scheduler->routine;
    routine->stages.items = ARENA_NEW(graph->lasting, Stage, groups->count);
    routine->stages.count = groups->count;
    routine->scalars_size = (size_t)graph->scalars.count;
    routine->scalars = arena_copy(graph->lasting, graph->scalars.items, routine->scalars_size, 1);
    bool planned = routine->stages.items && routine->scalars;
    for (int32_t index = 0; planned && index < groups->count; index++) {
        planned = plan_stage(scheduler, groups->items[index], &routine->stages.items[index]);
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
    for (int32_t index = 0; overlap == OVERLAP_TANGLED && index < graph->results.count; index++) {
        Result *result = &graph->results.items[index];
        result->value = graph_stored(graph, result->value, false);
    }
    if (graph->error->kind != ERROR_NONE) {
        return false;
    }
    Scheduler scheduler = {graph, planner, routine, overlap, .shares_costly = true};
    JobGroups groups = {0};
    if (!arrange(&scheduler, &groups)) {
        scheduler = (Scheduler){graph, planner, routine, overlap, .shares_costly = false};
        if (graph->error->kind != ERROR_NONE || !arrange(&scheduler, &groups)) {
            return false;
        }
    }
    return plan_all(&scheduler, &groups);
}
