/* Gives each result its place, and a job that fills it unless a reduction can. */
#include "schedule/job.h"

#include "rewrite/products.h"

/* A reduction's own result, with or without its unit axes, needs no pass to copy it. */
static bool adopt_component(Scheduler *scheduler, const Tensor *value, Place *place) {
    const Tensor *total = value->kind == TENSOR_VIEW ? value->arguments[0] : value;
    if (total->kind != TENSOR_COMPONENT || tensor_size(total) != tensor_size(value)) {
        return false;
    }
    Place **places = component_places(scheduler, total->arguments[0]);
    ptrdiff_t *strides = ARENA_NEW(scheduler->graph->arena, ptrdiff_t, total->rank);
    if (!places || !strides || places[total->component]) {
        return false;
    }
    for (int axis = 0, own = 0; axis < total->rank; axis++) {
        if (total->shape[axis] == 1) {
            continue;
        }
        while (own < value->rank && value->shape[own] == 1) {
            own++;
        }
        if (own == value->rank || value->shape[own] != total->shape[axis] ||
            (value->map && value->map[axis * (value->rank + 1) + own] != 1)) {
            return false;
        }
        strides[axis] = place->strides[own++];
    }
    place->strides = strides;
    places[total->component] = place;
    return true;
}

/* A contraction scales its sum as it stores it, and may write the caller's array itself, since its
 * result can be as large as anything that the call touches. */
static bool adopt_contraction(Scheduler *scheduler, const Result *result, Place *place) {
    const Tensor *sum = result->scaled.sum ? result->scaled.sum : result->value;
    const Tensor *total = sum->kind == TENSOR_VIEW ? sum->arguments[0] : sum;
    if (scheduler->overlap != OVERLAP_NONE || scheduler->graph->results.count != 1 ||
        scheduler->writes_last || result->mask || place->flags & TENSOR_SWAPPED ||
        total->kind != TENSOR_COMPONENT ||
        !(is_contraction(scheduler->graph, total->arguments[0]) ||
          (!result->scaled.sum && find_pairing(scheduler->graph, total->arguments[0]))) ||
        !adopt_component(scheduler, sum, place)) {
        return false;
    }
    place->scaled = result->scaled;
    scheduler->writes_early = place->is_given;
    return true;
}

/* Lists what the call returns: the array, with these strides if the host is to allocate it. */
static bool list_output(Scheduler *scheduler, const Tensor *tensor, const Place *place,
                        const ptrdiff_t *strides, bool is_in_parts) {
    Arena *lasting = scheduler->graph->lasting;
    __auto_type outputs = &scheduler->routine->outputs;
    for (int32_t index = outputs->count - 1; is_in_parts && index >= 0; index--) {
        if (outputs->items[index].buffer == place->buffer) {
            return true;
        }
    }
    Layout layout = {tensor->type, tensor->rank,
                     arena_copy(lasting, tensor->shape, tensor->rank, sizeof(ptrdiff_t)),
                     .strides = arena_copy(lasting, strides, tensor->rank, sizeof(ptrdiff_t))};
    return layout.shape && layout.strides &&
           LIST_PUSH(lasting, *outputs, (Output){place->buffer, layout, place->is_given});
}

static Place *place_of_result(Scheduler *scheduler, const Result *result) {
    const Tensor *target = result->target;
    Place *place = target ? ARENA_NEW(scheduler->graph->arena, Place, 1)
                          : new_place(scheduler, result->value, result->order);
    if (!place) {
        return NULL;
    }
    if (target) {
        *place = place_of_array(target);
        place->is_given = result_is_given(result);
    }
    place->size = 0;
    const Tensor *whole = result->whole;
    return list_output(scheduler, whole ? whole : result->value, place,
                       whole ? whole->strides : place->strides, target != NULL)
               ? place
               : NULL;
}

static bool add_output(Scheduler *scheduler, Job *job, Place *place, const Tensor *value) {
    Demand *demand = want_tensor(scheduler, value, job, job->identity, ROLE_MAP, 0);
    return add_job_output(scheduler, job, (JobOutput){place, .demands = {demand}});
}

static Place *place_of_mask(Scheduler *scheduler, const Place *masked) {
    Place mask = {masked->buffer, type_of(KIND_BOOL), masked->offset, masked->strides,
                  .is_mask = true};
    return arena_copy(scheduler->graph->arena, &mask, 1, sizeof mask);
}

/* A reduction runs as soon as its terms are known, and its result must last while it is used. */
static bool may_be_written_early(const Result *result) {
    return !result_is_given(result) && !result->shares_target;
}

bool want_result(Scheduler *scheduler, const Result *result) {
    const Tensor *value = result->value;
    Place *place = place_of_result(scheduler, result);
    if (!place || tensor_size(value) == 0 || adopt_contraction(scheduler, result, place) ||
        (may_be_written_early(result) && adopt_component(scheduler, value, place))) {
        return place != NULL;
    }
    Job model = {.key = {value->shape, 0, JOB_RESULT, value->rank,
                         .depth = (result->phase + 1) * PHASE_DEPTH - 1}};
    Job *job = shared_job(scheduler, &model);
    return job && add_output(scheduler, job, place, value) &&
           (!result->mask ||
            add_output(scheduler, job, place_of_mask(scheduler, place), result->mask));
}
