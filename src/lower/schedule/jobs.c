/* Goes through the graph from its results to its arrays. When a tensor is reached, all that want it
 * are known, so it can be fused into their jobs or given a place and a job of its own. */
#include "lower/schedule/job.h"

#include "base/numbers.h"
#include "lower/schedule/contraction.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_SHARED_OUTPUTS = 8,
    MOST_PASSES = 16, /* that compute one tensor; in a chain of reductions, every later one would */
    COSTLY = 10,      /* per element */
    PASS_COST = 2000,
    LARGE = 1 << 16, /* elements; from here a temporary's memory costs too */
    COSTLY_WHEN_LARGE = 30,
};

static Job *new_job(Scheduler *scheduler, const Job *model) {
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

/* Jobs with one key do not depend on each other, so they are one job, up to a size. */
static Job *job_like(Scheduler *scheduler, const Job *model, bool may_share) {
    Arena *arena = scheduler->graph->arena;
    if (!may_share) {
        return new_job(scheduler, model);
    }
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

static Demand *add_demand(Scheduler *scheduler, const Demand *model) {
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

static Demand *want(Scheduler *scheduler, const Tensor *tensor, Job *job, const ptrdiff_t *map,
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

static const ptrdiff_t *argument_map(Graph *graph, const Demand *demand, const Tensor *argument) {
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

static bool want_arguments(Scheduler *scheduler, Demand *demand) {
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
        demand->arguments[index] = want(scheduler, argument, demand->key.job,
                                        argument_map(scheduler->graph, demand, argument),
                                        demand->key.role, demand->key.first_state);
        if (!demand->arguments[index]) {
            return false;
        }
    }
    return demand->arguments != NULL;
}

static Place *new_place(Scheduler *scheduler, const Tensor *tensor, char order) {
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

static bool add_output(Scheduler *scheduler, Job *job, JobOutput output) {
    if (!output.place || !output.demands[ROLE_MAP]) {
        return false;
    }
    output.place->producer = job;
    return LIST_PUSH(scheduler->graph->arena, job->outputs, output);
}

static bool store(Scheduler *scheduler, const Tensor *tensor, bool needs_slabs) {
    TensorUse *use = &scheduler->uses[tensor->id];
    Job model = {.key = {tensor->shape, 0, JOB_STORE, tensor->rank, tensor->depth,
                         .height = use->table_height}};
    for (const Demand *demand = use->demands; demand; demand = demand->next) {
        model.key.height = (int32_t)greater(model.key.height, demand->key.job->key.height + 1);
    }
    use->place = new_place(scheduler, tensor, 'K');
    if (!use->place || tensor_size(tensor) == 0) {
        return use->place != NULL; /* an empty table, which no lookup reads */
    }
    use->place->needs_slabs = needs_slabs;
    Job *job = job_like(scheduler, &model, true);
    Demand *demand =
        job ? add_demand(scheduler,
                         &(Demand){.key = {tensor, job, .map = job->identity}, .computes = true})
            : NULL;
    return add_output(scheduler, job, (JobOutput){use->place, .demands = {demand}}) &&
           want_arguments(scheduler, demand);
}

static bool repays_hoisting(const Tensor *tensor, const TensorUse *use) {
    double size = (double)tensor_size(tensor);
    for (const Demand *demand = use->demands; demand; demand = demand->next) {
        const Job *job = demand->key.job;
        ptrdiff_t wanted =
            job->key.kind == JOB_CONTRACT ? job->factor_sizes[demand->key.role] : job->size;
        double repeats = (double)wanted / size - 1;
        double saved = repeats * tensor->cost;
        if (repeats >= 1 && saved * size >= PASS_COST &&
            (size < LARGE || saved >= COSTLY_WHEN_LARGE)) {
            return true;
        }
    }
    return false;
}

/* As the exponential in a softmax, which both the sum and the quotient want. */
static bool repays_sharing(const Tensor *tensor, const TensorUse *use) {
    bool several = false;
    for (const Demand *demand = use->demands; demand; demand = demand->next) {
        if (demand->key.job->key.shape != tensor->shape) {
            return false;
        }
        several |= demand->key.job != use->demands->key.job;
    }
    return several && tensor->rank > 1 && tensor_size(tensor) >= LARGE && !tensor->can_fail &&
           tensor->cost >= 2 * COSTLY;
}

static bool has_too_many_copies(const Tensor *tensor, const TensorUse *use) {
    int32_t passes = 0;
    for (const Demand *demand = use->demands; demand; demand = demand->next) {
        passes += demand->key.job->last_counted != tensor;
        demand->key.job->last_counted = tensor;
    }
    return use->demand_count > MOST_COPIES || passes > MOST_PASSES;
}

static bool visit_computed(Scheduler *scheduler, const Tensor *tensor) {
    const TensorUse *use = &scheduler->uses[tensor->id];
    if (tensor->kind == TENSOR_STORED) {
        return store(scheduler, tensor, false);
    }
    if (tensor->kind == TENSOR_OPERATION && !tensor->has_parameter) {
        bool is_costly = tensor->cost >= COSTLY;
        if (has_too_many_copies(tensor, use) || (is_costly && repays_hoisting(tensor, use))) {
            return store(scheduler, tensor, false);
        }
        if (scheduler->shares_costly && repays_sharing(tensor, use)) {
            return store(scheduler, tensor, true);
        }
    }
    for (Demand *demand = use->demands; demand; demand = demand->next) {
        if (!want_arguments(scheduler, demand)) {
            return false;
        }
    }
    return true;
}

static Place **component_places(Scheduler *scheduler, const Tensor *reduction) {
    TensorUse *use = &scheduler->uses[reduction->id];
    if (!use->components) {
        use->components = ARENA_NEW(scheduler->graph->arena, Place *, component_count(reduction));
    }
    return use->components;
}

static bool visit_reduction(Scheduler *scheduler, const Tensor *reduction) {
    const Tensor *space = reduction->arguments[0];
    bool commutes = (reduction->flags & TENSOR_COMMUTES) != 0;
    Job model = {.key = {space->shape, reduction->detail, JOB_REDUCE, space->rank, reduction->depth,
                         .commutes = commutes}};
    Job *job = job_like(scheduler, &model, commutes);
    Place **places = scheduler->uses[reduction->id].components;
    int32_t count = component_count(reduction);
    int32_t first = job ? job->outputs.count : 0;
    for (int32_t state = 0; job && state < count; state++) {
        Tensor component = *reduction;
        component.type = reduction->arguments[state]->type;
        places[state] = places[state] ? places[state] : new_place(scheduler, &component, 'K');
        JobOutput output = {.place = places[state],
                            .from_zero = reduction->flags & TENSOR_FROM_ZERO};
        for (Role role = 0; role < ROLE_COUNT; role++) {
            output.demands[role] = want(scheduler, reduction->arguments[role * count + state], job,
                                        job->identity, role, first);
        }
        job->advances |=
            reduction->arguments[count + state] != reduction->arguments[2 * count + state];
        if (scheduler->graph->error->kind || !add_output(scheduler, job, output)) {
            return false;
        }
    }
    return job != NULL;
}

static bool visit_contraction(Scheduler *scheduler, const Tensor *reduction,
                              const Pairing *pairing) {
    const Tensor *product = reduction->arguments[0];
    Job model = {.key = {product->shape, reduction->detail, JOB_CONTRACT, product->rank,
                         .depth = reduction->depth},
                 .pairing = pairing,
                 .is_dot = (reduction->flags & TENSOR_DOT) != 0};
    Job *job = new_job(scheduler, &model);
    JobOutput output = {.place = scheduler->uses[reduction->id].components[0]};
    for (Role side = 0; job && side < 2; side++) {
        const Tensor *factor = pairing ? pairing->factors[side] : product->arguments[side];
        Demand whole = {.key = {product, job, .map = job->identity}};
        job->factor_sizes[side] = tensor_size(factor);
        output.demands[side] =
            want(scheduler, factor, job, argument_map(scheduler->graph, &whole, factor), side, 0);
    }
    return job && !scheduler->graph->error->kind && add_output(scheduler, job, output);
}

static bool choose_driver(Scheduler *scheduler, const Tensor *reduction) {
    if (is_contraction(scheduler->graph, reduction)) {
        return visit_contraction(scheduler, reduction, NULL);
    }
    const Pairing *pairing = find_pairing(scheduler->graph, reduction);
    return pairing ? visit_contraction(scheduler, reduction, pairing)
                   : visit_reduction(scheduler, reduction);
}

static bool visit(Scheduler *scheduler, const Tensor *tensor) {
    TensorUse *use = &scheduler->uses[tensor->id];
    if (tensor->kind == TENSOR_REDUCTION) {
        return !use->components || choose_driver(scheduler, tensor);
    }
    if (!tensor->count || (!use->demands && !use->table_height)) {
        return true;
    }
    if (tensor->kind != TENSOR_COMPONENT) {
        return visit_computed(scheduler, tensor);
    }
    Place **places = component_places(scheduler, tensor->arguments[0]);
    if (places && !places[tensor->detail]) {
        places[tensor->detail] = new_place(scheduler, tensor, 'K');
    }
    use->place = places ? places[tensor->detail] : NULL;
    return use->place != NULL;
}

/* A reduction's own result, with or without its unit axes, needs no pass to copy it. */
static bool adopt_component(Scheduler *scheduler, const Tensor *value, Place *place) {
    const Tensor *component = value->kind == TENSOR_VIEW ? value->arguments[0] : value;
    if (component->kind != TENSOR_COMPONENT || tensor_size(component) != tensor_size(value)) {
        return false;
    }
    Place **places = component_places(scheduler, component->arguments[0]);
    ptrdiff_t *strides = ARENA_NEW(scheduler->graph->arena, ptrdiff_t, component->rank);
    if (!places || !strides || places[component->detail]) {
        return false;
    }
    for (int axis = 0, own = 0; axis < component->rank; axis++) {
        if (component->shape[axis] == 1) {
            continue;
        }
        while (own < value->rank && value->shape[own] == 1) {
            own++;
        }
        if (own == value->rank || value->shape[own] != component->shape[axis] ||
            (value->map && value->map[axis * (value->rank + 1) + own] != 1)) {
            return false;
        }
        strides[axis] = place->strides[own++];
    }
    place->strides = strides;
    places[component->detail] = place;
    return true;
}

/* A contraction scales its sum as it stores it, and may write the caller's array itself, since its
 * result can be as large as anything that the call touches. */
static bool adopt_contraction(Scheduler *scheduler, const Result *result, Place *place) {
    const Tensor *sum = result->scaled.sum ? result->scaled.sum : result->value;
    const Tensor *component = sum->kind == TENSOR_VIEW ? sum->arguments[0] : sum;
    if (scheduler->overlap != OVERLAP_NONE || scheduler->graph->results.count != 1 ||
        place->flags & TENSOR_SWAPPED || component->kind != TENSOR_COMPONENT ||
        !(is_contraction(scheduler->graph, component->arguments[0]) ||
          (!result->scaled.sum && find_pairing(scheduler->graph, component->arguments[0]))) ||
        !adopt_component(scheduler, sum, place)) {
        return false;
    }
    place->scaled = result->scaled;
    scheduler->writes_early = place->is_given;
    return true;
}

/* Lists what the call returns: the array, with these strides if the host is to allocate it. */
static bool list_output(Scheduler *scheduler, const Tensor *tensor, const Place *place,
                        const ptrdiff_t *strides) {
    Arena *lasting = scheduler->graph->lasting;
    __auto_type outputs = &scheduler->routine->outputs;
    if (outputs->count && outputs->items[outputs->count - 1].buffer == place->buffer) {
        return true;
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
        *place = (Place){(int32_t)target->detail, target->type,
                         target->offset,          target->strides,
                         target->flags,           .is_given = !(target->flags & TENSOR_NEW)};
    }
    place->size = 0;
    const Tensor *whole = result->whole;
    return list_output(scheduler, whole ? whole : result->value, place,
                       whole ? whole->strides : place->strides)
               ? place
               : NULL;
}

static bool want_result(Scheduler *scheduler, const Result *result) {
    const Tensor *value = result->value;
    Place *place = place_of_result(scheduler, result);
    if (!place || tensor_size(value) == 0 || adopt_contraction(scheduler, result, place) ||
        (!place->is_given && adopt_component(scheduler, value, place))) {
        return place != NULL;
    }
    Job model = {.key = {value->shape, 0, JOB_RESULT, value->rank, .depth = INT32_MAX}};
    Job *job = job_like(scheduler, &model, true);
    return job && add_output(scheduler, job,
                             (JobOutput){place, .demands = {want(scheduler, value, job,
                                                                 job->identity, ROLE_MAP, 0)}});
}

static int compare_jobs(const void *first, const void *second) {
    const Job *a = *(const Job *const *)first;
    const Job *b = *(const Job *const *)second;
    if (a->key.depth != b->key.depth) {
        return a->key.depth < b->key.depth ? -1 : 1;
    }
    if (a->key.kind != b->key.kind) {
        return a->key.kind - b->key.kind;
    }
    return a->key.height != b->key.height ? b->key.height - a->key.height : a->number - b->number;
}

bool find_jobs(Scheduler *scheduler) {
    Graph *graph = scheduler->graph;
    scheduler->uses = ARENA_NEW(graph->arena, TensorUse, graph->tensors.count);
    bool found = scheduler->uses != NULL;
    for (int32_t index = 0; found && index < graph->results.count; index++) {
        found = want_result(scheduler, &graph->results.items[index]);
    }
    for (int32_t id = graph->tensors.count - 1; found && id >= 0; id--) {
        found = visit(scheduler, graph->tensors.items[id]);
    }
    if (found && scheduler->jobs.count > 1) {
        qsort((void *)scheduler->jobs.items, scheduler->jobs.count, sizeof(Job *), compare_jobs);
    }
    return found && graph->error->kind == ERROR_NONE;
}
