/* Makes jobs, demands and places, one of each description. */
#include "schedule/job.h"

#include <string.h>

enum { MOST_SHARED_OUTPUTS = 8 };

Job *new_job(Scheduler *scheduler, const Job *model) {
    Graph *graph = scheduler->graph;
    int rank = model->key.rank;
    Job *job = arena_copy(graph->arena, model, 1, sizeof *job);
    ptrdiff_t *identity = ARENA_NEW(graph->arena, ptrdiff_t, rank *(rank + 1));
    if (!job || !identity || !LIST_PUSH(graph->arena, scheduler->jobs, job)) {
        return NULL;
    }
    job->number = scheduler->jobs.count;
    job->size = product_of(rank, job->key.shape);
    job->row_axis = rank;
    for (int axis = rank - 1; axis >= 0; axis--) {
        identity[axis * (rank + 1) + axis] = job->key.shape[axis] != 1;
        job->row_axis = job->key.shape[axis] != 1 ? axis : job->row_axis;
    }
    job->identity = graph_intern(graph, identity, sizeof *identity * rank * (rank + 1));
    return job->identity ? job : NULL;
}

Job *shared_job(Scheduler *scheduler, const Job *model) {
    Arena *arena = scheduler->graph->arena;
    int32_t number = dictionary_intern(&scheduler->job_numbers, arena, &model->key,
                                       sizeof model->key, scheduler->open_jobs.count);
    if (number == ABSENT ||
        (number == scheduler->open_jobs.count && !LIST_PUSH(arena, scheduler->open_jobs, NULL))) {
        return NULL;
    }
    Job **open = &scheduler->open_jobs.items[number];
    if (!*open ||
        (model->key.kind != JOB_RESULT && (*open)->outputs.count >= MOST_SHARED_OUTPUTS)) {
        *open = new_job(scheduler, model);
    }
    return *open;
}

Demand *add_demand(Scheduler *scheduler, const Demand *model) {
    Arena *arena = scheduler->graph->arena;
    Demand *demand = arena_copy(arena, model, 1, sizeof *demand);
    if (!demand || !LIST_PUSH(arena, scheduler->demands, demand)) {
        return NULL;
    }
    TensorUse *use = &scheduler->uses[model->key.tensor->id];
    demand->next = use->demands;
    use->demands = demand;
    use->demand_count++;
    return demand;
}

Demand *want_tensor(Scheduler *scheduler, const Tensor *tensor, Job *job, const ptrdiff_t *map,
                    Role role, int32_t first_state) {
    if (!job || !map || !graph_may_grow(scheduler->graph)) {
        return NULL;
    }
    Demand model = {.key = {tensor, job, tensor->rank ? map : job->identity, role,
                            tensor->has_parameter ? first_state : 0}};
    int32_t number = dictionary_intern(&scheduler->demand_numbers, scheduler->graph->arena,
                                       &model.key, sizeof model.key, scheduler->demands.count);
    if (number == scheduler->demands.count) {
        return add_demand(scheduler, &model);
    }
    return number == ABSENT ? NULL : scheduler->demands.items[number];
}

const ptrdiff_t *argument_map(Graph *graph, const Demand *demand, const Tensor *argument) {
    const Tensor *tensor = demand->key.tensor;
    int rank = demand->key.job->key.rank;
    if (!argument->rank || (tensor->kind != TENSOR_VIEW && argument->shape == tensor->shape)) {
        return demand->key.map;
    }
    ptrdiff_t *map = graph_new_map(graph, argument, rank);
    if (!map) {
        return NULL;
    }
    size_t row_size = (rank + 1) * sizeof *map;
    if (tensor->kind == TENSOR_VIEW) {
        map_compose(tensor, demand->key.map, rank, map);
    } else {
        memcpy(map, demand->key.map + (ptrdiff_t)(tensor->rank - argument->rank) * (rank + 1),
               argument->rank * row_size);
    }
    for (ptrdiff_t axis = 0; axis < argument->rank; axis++) {
        if (argument->shape[axis] == 1) {
            memset(map + axis * (rank + 1), 0, row_size);
        }
    }
    return graph_intern(graph, map, argument->rank * row_size);
}

bool want_arguments(Scheduler *scheduler, Demand *demand) {
    const Tensor *tensor = demand->key.tensor;
    int32_t count = tensor->count;
    if (tensor->opcode == OP_LOOKUP) {
        TensorUse *table = &scheduler->uses[tensor->arguments[--count]->id];
        table->table_height =
            (int32_t)greater(table->table_height, demand->key.job->key.height + 1);
    }
    demand->arguments = ARENA_NEW(scheduler->graph->arena, Demand *, count);
    for (int32_t index = 0; demand->arguments && index < count; index++) {
        const Tensor *argument = tensor->arguments[index];
        demand->arguments[index] = want_tensor(scheduler, argument, demand->key.job,
                                               argument_map(scheduler->graph, demand, argument),
                                               demand->key.role, demand->key.first_state);
        if (!demand->arguments[index]) {
            return false;
        }
    }
    return demand->arguments != NULL;
}

Place *new_place(Scheduler *scheduler, const Tensor *tensor, char order) {
    Place *place = ARENA_NEW(scheduler->graph->arena, Place, 1);
    ptrdiff_t *strides = ARENA_NEW(scheduler->graph->arena, ptrdiff_t, tensor->rank);
    if (!place || !strides) {
        return NULL;
    }
    tensor_new_strides(tensor, order, strides);
    *place = (Place){scheduler->routine->buffer_count++, tensor->type, .strides = strides,
                     .size = (size_t)greater(tensor_size(tensor), 1) * tensor->type.size};
    return place;
}

bool add_job_output(Scheduler *scheduler, Job *job, JobOutput output) {
    if (!output.place || !output.demands[ROLE_MAP]) {
        return false;
    }
    output.place->producer = job;
    return LIST_PUSH(scheduler->graph->arena, job->outputs, output);
}

Place **component_places(Scheduler *scheduler, const Tensor *reduction) {
    TensorUse *use = &scheduler->uses[reduction->id];
    if (!use->components) {
        use->components = ARENA_NEW(scheduler->graph->arena, Place *, component_count(reduction));
    }
    return use->components;
}
