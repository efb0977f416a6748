/* Lists a job's temporaries, and the bytes of the caller's arrays that it touches. */
#include "cpu/routine/plan.h"

#include "base/numbers.h"
#include "cpu/routine/overlap.h"

static bool list_access(Routine *routine, const Job *job, JobGroup group, const JobOperand *operand,
                        bool is_written) {
    Arena *arena = &routine->arena;
    Access access = {operand->place->buffer,
                     job->stage,
                     is_written,
                     operand->offset,
                     .size = operand->place->layout.type.size,
                     .rank = job->rank,
                     .strides = arena_copy(arena, operand->strides, job->rank, sizeof(ptrdiff_t)),
                     .extents = arena_copy(arena, job->shape, job->rank, sizeof(ptrdiff_t)),
                     .slab_axis = job->row_axis,
                     .leads_results = group.rows && !job->gives_results,
                     .phase = job->phase};
    if (!access.strides || !access.extents) {
        return false;
    }
    access_measure(&access);
    return LIST_PUSH(arena, routine->accesses, access);
}

static bool list_table_access(Routine *routine, const Job *job, const Place *table) {
    ptrdiff_t size = product_of(table->layout.rank, table->layout.shape) * table->layout.type.size;
    return !size ||
           LIST_PUSH(&routine->arena, routine->accesses,
                     (Access){table->buffer, job->stage, false, table->offset, table->offset,
                              table->offset + size, .rank = -1, .phase = job->phase});
}

/* The others are indices, temporaries, and arrays that the host allocates for results. */
static bool is_argument(const Schedule *schedule, const Place *place) {
    return place && !place->producer && place->buffer >= 0 &&
           place->buffer < schedule->argument_count;
}

static bool list_accesses(Routine *routine, const Schedule *schedule, const Job *job,
                          JobGroup group) {
    bool listed = true;
    for (int32_t index = 0; listed && index < job->inputs.count; index++) {
        const JobOperand *input = &job->inputs.items[index];
        listed =
            !is_argument(schedule, input->place) || list_access(routine, job, group, input, false);
    }
    for (int32_t index = 0; listed && index < job->outputs.count; index++) {
        const JobOperand *output = &job->outputs.items[index].operand;
        listed = !output->place->is_given || list_access(routine, job, group, output, true);
    }
    for (int32_t index = 0; listed && index < job->attachments.count; index++) {
        const Place *table = job->attachments.items[index].table;
        listed = !is_argument(schedule, table) || list_table_access(routine, job, table);
    }
    return listed;
}

bool list_needs(Routine *routine, const Schedule *schedule, const Job *job, JobGroup group) {
    for (int32_t index = 0; index < job->outputs.count; index++) {
        const Place *place = job->outputs.items[index].operand.place;
        Temporary temporary = {place->buffer, place->slab_size ? place->slab_size : place->size,
                               job->stage - 1, place->slab_size != 0};
        Stage *last = &routine->stages.items[place->last_stage - 1];
        if (place->size && !(LIST_PUSH(&routine->arena, last->ended, routine->temporaries.count) &&
                             LIST_PUSH(&routine->arena, routine->temporaries, temporary))) {
            return false;
        }
    }
    bool any_given = false;
    for (int32_t index = 0; !any_given && index < routine->outputs.count; index++) {
        any_given = routine->outputs.items[index].is_given;
    }
    return !any_given || list_accesses(routine, schedule, job, group);
}
