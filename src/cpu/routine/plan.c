/* Has the drivers plan each stage's jobs. */
#include "cpu/routine/plan.h"

#include "base/memory.h"
#include "base/numbers.h"

#include <string.h>

static const Driver *const drivers[JOB_KIND_COUNT] = {
    [JOB_MAP] = &map_driver,
    [JOB_REDUCE] = &reduce_driver,
    [JOB_CONTRACT] = &contract_driver,
};

typedef struct {
    Planner *planner;
    const Schedule *schedule;
    Routine *routine;
    char *scalars; /* the routine's: the schedule's, then a Table for each that a job reads */
} Planning;

/* Planning rewrites a nest, so each plan gets its own. */
static bool make_nest(Arena *arena, const Job *job, JobGroup group, ptrdiff_t rows, Nest *nest) {
    if (!nest_start(arena, job->rank, job->inputs.count, job->outputs.count, nest)) {
        return false;
    }
    for (int axis = 0; axis < job->rank; axis++) {
        nest->extents[axis] = rows && axis == job->row_axis ? rows : job->shape[axis];
        nest->reduced[axis] = has_axis(job->axes, axis);
    }
    for (int32_t index = 0; index < nest->operand_count; index++) {
        int32_t output = index - job->inputs.count;
        const JobOperand *given =
            output < 0 ? &job->inputs.items[index] : &job->outputs.items[output].operand;
        const Place *place = given->place;
        ptrdiff_t *strides = nest->operands[index].strides;
        for (int axis = 0; axis < job->rank; axis++) {
            strides[axis] = output >= 0 && nest->reduced[axis] ? 0 : given->strides[axis];
        }
        nest->operands[index] =
            (Operand){place->buffer,
                      given->slot,
                      place->layout.type,
                      place->layout.swapped,
                      place->layout.unaligned,
                      place->is_mask,
                      given->offset,
                      rows && !place->slab_size ? group.rows * strides[job->row_axis] : 0,
                      .strides = strides};
    }
    return true;
}

static bool add_table(const Planning *planning, const JobAttachment *given,
                      Attachment *attachment) {
    Routine *routine = planning->routine;
    const Place *place = given->table;
    Table table = {NULL, product_of(place->layout.rank, place->layout.shape), given->wraps,
                   arena_string(&routine->arena, given->object, strlen(given->object))};
    *attachment = (Attachment){given->slot, NULL, (int32_t)routine->scalars_size};
    memcpy(planning->scalars + routine->scalars_size, &table, sizeof table);
    routine->scalars_size += sizeof table;
    return table.name && (table.length == 0 || LIST_PUSH(&routine->arena, routine->tables,
                                                         (TableSource){place->buffer, place->offset,
                                                                       attachment->scalar_offset}));
}

static const Attachment *make_attachments(const Planning *planning, const Job *job) {
    Attachment *made = ARENA_NEW(planning->planner->arena, Attachment, job->attachments.count);
    for (int32_t index = 0; made && index < job->attachments.count; index++) {
        const JobAttachment *given = &job->attachments.items[index];
        made[index] = (Attachment){given->slot, given->object, 0};
        if (given->table && !add_table(planning, given, &made[index])) {
            return NULL;
        }
    }
    return made;
}

static const Pass *plan_rows(Planner *planner, Assignment assignment, JobGroup group,
                             ptrdiff_t rows) {
    return make_nest(planner->arena, assignment.job, group, rows, &assignment.work.nest)
               ? drivers[assignment.job->kind]->plan(planner, &assignment)
               : NULL;
}

static bool plan_job(const Planning *planning, JobGroup group, int32_t index, Stage *stage) {
    Planner *planner = planning->planner;
    Text *explanation = planner->explanation;
    const Job *job = planning->schedule->jobs.items[index];
    ptrdiff_t extent = group.rows ? job->shape[job->row_axis] : 0;
    if (explanation) {
        text_append(explanation, "pass %d: ", index + 1);
        describe_job(planner, planning->schedule, job, drivers[job->kind]);
    }
    Assignment assignment = {planning->schedule,
                             job,
                             {.attachments = make_attachments(planning, job),
                              .attachment_count = job->attachments.count,
                              .serial = job->serial || group.rows},
                             group.rows ? extent / group.rows : 0};
    const Pass *pass =
        assignment.work.attachments ? plan_rows(planner, assignment, group, group.rows) : NULL;
    const Pass *last = pass;
    if (pass && group.rows && extent % group.rows) {
        planner->explanation = NULL;
        last = plan_rows(planner, assignment, group, extent % group.rows);
        planner->explanation = explanation;
    }
    stage->slab_count = group.rows ? divide_up(extent, group.rows) : 0;
    stage->passes[index - group.first] = pass;
    stage->last_passes[index - group.first] = last;
    return last && list_needs(planning->routine, planning->schedule, job, group);
}

static bool plan_stage(const Planning *planning, JobGroup group, Stage *stage) {
    Routine *routine = planning->routine;
    Planner *planner = planning->planner;
    stage->pass_count = group.end - group.first;
    stage->passes = ARENA_NEW(planner->arena, const Pass *, 2 * stage->pass_count);
    if (!stage->passes) {
        return false;
    }
    stage->last_passes = stage->passes + stage->pass_count;
    stage->first_table = routine->tables.count;
    double cost = 0;
    for (int32_t index = group.first; index < group.end; index++) {
        if (!plan_job(planning, group, index, stage)) {
            return false;
        }
        cost += stage->passes[index - group.first]->cost * (double)greater(stage->slab_count, 1);
    }
    stage->end_table = routine->tables.count;
    const Job *last = planning->schedule->jobs.items[group.end - 1];
    routine->undo_count += last->phase == UNDO_PHASE;
    if (last->gives_results) {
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

static char *copy_scalars(const Schedule *schedule, Routine *routine) {
    size_t size = routine->scalars_size = round_up(schedule->scalars_size, _Alignof(Table));
    for (int32_t index = 0; index < schedule->jobs.count; index++) {
        size += schedule->jobs.items[index]->attachments.count * sizeof(Table);
    }
    char *scalars = arena_allocate(&routine->arena, size, 1);
    if (scalars && schedule->scalars_size) {
        memcpy(scalars, schedule->scalars, schedule->scalars_size);
    }
    routine->scalars = scalars;
    return scalars;
}

static bool copy_outputs(const Schedule *schedule, Routine *routine) {
    Arena *arena = &routine->arena;
    for (int32_t index = 0; index < schedule->outputs.count; index++) {
        Output output = schedule->outputs.items[index];
        Layout *layout = &output.layout;
        layout->shape = arena_copy(arena, layout->shape, layout->rank, sizeof(ptrdiff_t));
        layout->strides = arena_copy(arena, layout->strides, layout->rank, sizeof(ptrdiff_t));
        if (!layout->shape || !layout->strides || !LIST_PUSH(arena, routine->outputs, output)) {
            return false;
        }
    }
    return true;
}

bool routine_plan(Planner *planner, const Schedule *schedule, Routine *routine) {
    int32_t count = schedule->groups.count;
    Planning planning = {planner, schedule, routine, copy_scalars(schedule, routine)};
    routine->stages.items = ARENA_NEW(planner->arena, Stage, count);
    routine->stages.count = routine->first_writing = count;
    routine->buffer_count = schedule->buffer_count;
    routine->regrouping_may_fail = schedule->regrouping_may_fail;
    routine->needs_host_threads = schedule->needs_host_threads;
    bool planned = planning.scalars && routine->stages.items && copy_outputs(schedule, routine);
    for (int32_t index = 0; planned && index < count; index++) {
        planned =
            plan_stage(&planning, schedule->groups.items[index], &routine->stages.items[index]);
    }
    routine->kernels = planner->kernels.items;
    routine->kernel_count = planner->kernels.count;
    routine->runs_in_place = !schedule->writes_early;
    for (int32_t index = 0; index < routine->kernel_count; index++) {
        routine->runs_in_place &=
            routine->kernels[index]->runs_in_place && !routine->kernels[index]->streams_out;
    }
    return planned && planner->arena->error->kind == ERROR_NONE;
}
