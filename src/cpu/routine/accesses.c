/* Lists the bytes of the caller's arrays that a job touches. */
#include "cpu/routine/plan.h"

#include "base/numbers.h"
#include "cpu/routine/overlap.h"

/* `access` has what all of the job's have in common. */
static bool list_operand(Routine *routine, Access access, const JobOperand *operand) {
    access.buffer = operand->place->buffer;
    access.offset = operand->offset;
    access.size = operand->place->layout.type.size;
    access.strides = arena_copy(&routine->arena, operand->strides, access.rank, sizeof(ptrdiff_t));
    if (!access.strides) {
        return false;
    }
    access_measure(&access);
    return LIST_PUSH(&routine->arena, routine->accesses, access);
}

/* Any element of the place may be touched at any time. */
static bool list_whole(Routine *routine, Access access, const Place *place) {
    const Layout *layout = &place->layout;
    Access whole = {place->buffer,
                    access.stage,
                    access.job,
                    access.is_written,
                    place->offset,
                    .size = layout->type.size,
                    .rank = layout->rank,
                    .strides = layout->strides,
                    .extents = layout->shape,
                    .phase = access.phase};
    access_measure(&whole);
    whole.rank = -1;
    whole.strides = whole.extents = NULL;
    return !product_of(layout->rank, layout->shape) ||
           LIST_PUSH(&routine->arena, routine->accesses, whole);
}

/* The others are indices, temporaries, and arrays that the host allocates for results. */
static bool is_argument(const Schedule *schedule, const Place *place) {
    return place && !place->producer && place->buffer >= 0 &&
           place->buffer < schedule->argument_count;
}

bool list_accesses(Routine *routine, const Schedule *schedule, int32_t number, bool in_slabs) {
    if (!routine->writes_arguments) {
        return true;
    }
    const Job *job = schedule->jobs.items[number];
    Access access = {.stage = job->stage,
                     .job = number,
                     .rank = job->rank,
                     .extents =
                         arena_copy(&routine->arena, job->shape, job->rank, sizeof(ptrdiff_t)),
                     .slab_axis = job->row_axis,
                     .first_row = job->window.first,
                     .leads_results = in_slabs && !job->halo && !job->gives_results,
                     .phase = job->phase};
    bool listed = access.extents != NULL;
    for (int32_t index = 0; listed && index < job->inputs.count; index++) {
        const JobOperand *input = &job->inputs.items[index];
        listed = !is_argument(schedule, input->place) || list_operand(routine, access, input);
    }
    for (int32_t index = 0; listed && index < job->attachments.count; index++) {
        const Place *table = job->attachments.items[index].table;
        listed = !is_argument(schedule, table) || list_whole(routine, access, table);
    }
    access.is_written = true;
    for (int32_t index = 0; listed && index < job->outputs.count; index++) {
        const JobOperand *output = &job->outputs.items[index].operand;
        listed = !output->place->is_given ||
                 (job->kind == JOB_SCATTER ? list_whole(routine, access, output->place)
                                           : list_operand(routine, access, output));
    }
    return listed;
}
