/* Lists in the routine what a call must provide for a job and must check: temporaries, tables, and
 * the bytes of the caller's arrays that it touches. */
#include "schedule/job.h"

static bool list_access(Scheduler *scheduler, const Job *job, JobGroup group,
                        const Operand *operand, bool is_written) {
    Arena *arena = scheduler->graph->lasting;
    int rank = job->key.rank;
    Access access = {operand->buffer,
                     job->stage,
                     is_written,
                     operand->offset,
                     .size = operand->type.size,
                     .rank = rank,
                     .strides = arena_copy(arena, operand->strides, rank, sizeof(ptrdiff_t)),
                     .extents = arena_copy(arena, job->key.shape, rank, sizeof(ptrdiff_t)),
                     .slab_axis = job->row_axis,
                     .leads_results = group.rows && job->key.kind != JOB_RESULT,
                     .phase = job_phase(job)};
    if (!access.strides || !access.extents) {
        return false;
    }
    access_measure(&access);
    return LIST_PUSH(arena, scheduler->routine->accesses, access);
}

/* The others are indices, and arrays that the host allocates for results. */
static bool is_callers(const Scheduler *scheduler, int32_t buffer) {
    return buffer >= 0 && buffer < scheduler->graph->buffer_count - scheduler->graph->new_count;
}

static bool list_accesses(Scheduler *scheduler, const Job *job, JobGroup group) {
    bool listed = true;
    for (int32_t index = 0; listed && index < job->inputs.count; index++) {
        const JobInput *input = &job->inputs.items[index];
        listed = input->place || !is_callers(scheduler, input->operand.buffer) ||
                 list_access(scheduler, job, group, &input->operand, false);
    }
    for (int32_t index = 0; listed && index < job->outputs.count; index++) {
        Operand operand = output_operand(job, index);
        listed = !job->outputs.items[index].place->is_given ||
                 list_access(scheduler, job, group, &operand, true);
    }
    for (int32_t index = 0; listed && index < job->tables.count; index++) {
        const JobTable *table = &job->tables.items[index];
        ptrdiff_t start = table->source.offset;
        listed = table->place || !is_callers(scheduler, table->source.buffer) ||
                 LIST_PUSH(scheduler->graph->lasting, scheduler->routine->accesses,
                           (Access){table->source.buffer, job->stage, false, start, start,
                                    start + table->size, .rank = -1, .phase = job_phase(job)});
    }
    return listed;
}

bool list_needs(Scheduler *scheduler, const Job *job, JobGroup group) {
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
    return !any_given || list_accesses(scheduler, job, group);
}
