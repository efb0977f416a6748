/* Finds row-wise chains, such as a softmax: jobs that share their first axis and need only the same
 * rows of each other. Those run slab by slab, so each finds the last one's rows in the cache, and
 * what they hand on needs no more memory than a slab. The slabs shape the reductions' trees, so
 * they follow from shapes and strides alone. */
#include "schedule/draft.h"

enum {
    SLAB_BYTES = 128 << 10,
    SLAB_COST = 4000000,
    LEAST_SLABS = 4,
    LEAST_SHARED_COST = 300000,
    MOST_SLAB_JOBS = 32,
    LONGEST_ROW = 1 << 20, /* bytes; longer ones gain nothing from the cache, and are shared */
    PLENTY_OF_ROWS = 256,
    ROW_MULTIPLE = 64,
    MOST_KEPT_BYTES = 256 << 10,
};

static bool is_outermost(const Job *job, const ptrdiff_t *strides) {
    for (int axis = job->row_axis + 1; strides[job->row_axis] && axis < job->rank; axis++) {
        if (job->shape[axis] > 1 && magnitude(strides[axis]) > magnitude(strides[job->row_axis])) {
            return false;
        }
    }
    return true;
}

static bool is_in(const Place *place, const Scheduler *scheduler, int32_t first) {
    return place && place->producer &&
           place->producer->stage == scheduler->schedule->jobs.items[first]->stage;
}

/* Adds to `bytes` what a row of the job touches; false if it cannot be cut into slabs. */
static bool measure_row(const Job *job, ptrdiff_t *bytes) {
    if (job->row_axis == job->rank || has_axis(job->axes, job->row_axis) || job->serial ||
        job->kind == JOB_CONTRACT) {
        return false;
    }
    for (int32_t index = 0; index < job->inputs.count; index++) {
        const JobOperand *input = &job->inputs.items[index];
        if (input->place->buffer != INDEX_BUFFER) {
            *bytes += lesser(magnitude(input->strides[job->row_axis]),
                             product_of(job->rank, job->shape) / job->shape[job->row_axis] *
                                 input->place->layout.type.size);
            if (!is_outermost(job, input->strides)) {
                return false;
            }
        }
    }
    for (int32_t index = 0; index < job->outputs.count; index++) {
        *bytes += magnitude(job->outputs.items[index].operand.strides[job->row_axis]);
    }
    return true;
}

/* False if the job needs more of the group's results than its own rows. */
static bool can_join(const Scheduler *scheduler, const Job *job, int32_t first, bool *is_linked) {
    if (job->gives_results && scheduler->options.overlap == OVERLAP_TANGLED) {
        return false; /* it would overwrite what later slabs have yet to read */
    }
    const Job *leader = scheduler->schedule->jobs.items[first];
    if (job->phase != leader->phase || job->fold.grouping == GROUPING_TESTED ||
        (job->gives_results && scheduler->graph->writes_last)) {
        return false;
    }
    for (int32_t index = 0; index < job->attachments.count; index++) {
        if (is_in(job->attachments.items[index].table, scheduler, first)) {
            return false;
        }
    }
    for (int32_t index = 0; index < job->inputs.count; index++) {
        const JobOperand *input = &job->inputs.items[index];
        if (is_in(input->place, scheduler, first)) {
            *is_linked = true;
            if (!input->follows_rows) {
                return false;
            }
        }
    }
    return true;
}

static ptrdiff_t rows_per_slab(ptrdiff_t extent, ptrdiff_t bytes, double cost) {
    ptrdiff_t rows = greater(SLAB_BYTES / greater(bytes, 1), 1);
    rows = lesser(rows, greater((ptrdiff_t)(SLAB_COST / cost), ROW_MULTIPLE));
    /* Small work is cut finer, since a parallel region for each pass would cost more. */
    rows = cost * (double)extent >= LEAST_SHARED_COST
               ? lesser(rows, greater(extent / LEAST_SLABS, 1))
               : rows;
    rows -= rows > ROW_MULTIPLE ? rows % ROW_MULTIPLE : 0;
    bool pays = extent / rows >= LEAST_SLABS && (bytes <= LONGEST_ROW || extent >= PLENTY_OF_ROWS);
    return pays ? rows : 0;
}

/* Also gives the group's jobs their stage number. */
static JobGroup next_group(const Scheduler *scheduler, int32_t first, int32_t stage) {
    Job *const *jobs = scheduler->schedule->jobs.items;
    JobGroup group = {first, first + 1, 0};
    ptrdiff_t bytes = 0;
    ptrdiff_t extent = 0;
    double cost = 0;
    for (int32_t index = first;
         index < lesser(scheduler->schedule->jobs.count, first + MOST_SLAB_JOBS); index++) {
        Job *job = jobs[index];
        ptrdiff_t own_bytes = 0;
        bool is_linked = false;
        job->stage = stage;
        if (scheduler->options.in_chunks || !measure_row(job, &own_bytes) ||
            (extent && job->shape[job->row_axis] != extent) ||
            !can_join(scheduler, job, first, &is_linked)) {
            break;
        }
        extent = job->shape[job->row_axis];
        bytes = greater(bytes, own_bytes);
        cost += (double)program_cost(&job->programs[PROGRAM_MAP]) *
                (double)product_of(job->rank, job->shape) / (double)extent;
        ptrdiff_t rows = is_linked ? rows_per_slab(extent, bytes, cost) : 0;
        group = rows ? (JobGroup){first, index + 1, rows} : group;
    }
    for (int32_t index = group.end;
         index < lesser(scheduler->schedule->jobs.count, first + MOST_SLAB_JOBS); index++) {
        jobs[index]->stage = 0;
    }
    return group;
}

/* The bytes that one slab of a temporary takes, or 0 if it must be whole. */
static size_t slab_size(const Place *place, JobGroup group) {
    const Job *job = place->producer;
    if (!group.rows || !place->size || place->last_stage > job->stage) {
        return 0;
    }
    size_t row = (size_t)place->layout.strides[job->row_axis];
    bool is_dense = row * job->shape[job->row_axis] == place->size;
    return is_dense && (!place->needs_slabs || row * group.rows <= MOST_KEPT_BYTES)
               ? row * group.rows
               : 0;
}

static void note_use(Place *place, int32_t stage) {
    if (place) {
        place->last_stage = stage;
    }
}

static void note_uses(const Job *job) {
    for (int32_t index = 0; index < job->inputs.count; index++) {
        note_use(job->inputs.items[index].place, job->stage);
    }
    for (int32_t index = 0; index < job->attachments.count; index++) {
        note_use(job->attachments.items[index].table, job->stage);
    }
    for (int32_t index = 0; index < job->outputs.count; index++) {
        note_use(job->outputs.items[index].operand.place, job->stage);
    }
}

static void keep_in_slabs(Scheduler *scheduler, const Job *job) {
    for (int32_t index = 0; index < job->outputs.count; index++) {
        Place *place = job->outputs.items[index].operand.place;
        place->slab_size = slab_size(place, scheduler->schedule->groups.items[job->stage - 1]);
        scheduler->sharing_wastes_memory |= place->needs_slabs && !place->slab_size;
    }
}

bool find_groups(Scheduler *scheduler) {
    for (int32_t first = 0; first < scheduler->schedule->jobs.count;) {
        JobGroup group = next_group(scheduler, first, scheduler->schedule->groups.count + 1);
        if (!LIST_PUSH(scheduler->graph->arena, scheduler->schedule->groups, group)) {
            return false;
        }
        for (; first < group.end; first++) {
            note_uses(scheduler->schedule->jobs.items[first]);
        }
    }
    for (int32_t index = 0; index < scheduler->schedule->jobs.count; index++) {
        keep_in_slabs(scheduler, scheduler->schedule->jobs.items[index]);
    }
    return true;
}
