/* Goes through the graph from its results to its arrays. When a tensor is reached, all that want it
 * are known, so it can be fused into their jobs or given a place and a job of its own. */
#include "schedule/job.h"

#include "rewrite/products.h"

#include <stdlib.h>

enum {
    MOST_PASSES = 16, /* that compute one tensor; in a chain of reductions, every later one would */
    COSTLY = 10,      /* per element */
    PASS_COST = 2000,
    LARGE = 1 << 16, /* elements; from here a temporary's memory costs too */
    COSTLY_WHEN_LARGE = 30,
    LEAST_SHARED = 1 << 13, /* elements; fewer make no slabs */
};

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
    Job *job = shared_job(scheduler, &model);
    Demand *demand =
        job ? add_demand(scheduler,
                         &(Demand){.key = {tensor, job, .map = job->identity}, .computes = true})
            : NULL;
    return add_job_output(scheduler, job, (JobOutput){use->place, .demands = {demand}}) &&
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
    return several && tensor->rank > 1 && tensor_size(tensor) >= LEAST_SHARED &&
           !tensor->can_fail && tensor->cost >= 2 * COSTLY;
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
    if (tensor->kind == TENSOR_STORED || use->is_guard) {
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

static bool visit_reduction(Scheduler *scheduler, const Tensor *reduction) {
    const Tensor *space = reduction->arguments[0];
    bool commutes = (reduction->flags & TENSOR_COMMUTES) != 0;
    Job model = {.key = {space->shape, reduction->axes, JOB_REDUCE, space->rank, reduction->depth,
                         .commutes = commutes, .grouping = reduction->component}};
    Job *job = commutes ? shared_job(scheduler, &model) : new_job(scheduler, &model);
    Place **places = scheduler->uses[reduction->id].components;
    int32_t count = component_count(reduction);
    int32_t first = job ? job->outputs.count : 0;
    for (int32_t state = 0; job && state < count; state++) {
        Tensor component = *reduction;
        component.type = reduction->arguments[state]->type;
        places[state] = places[state] ? places[state] : new_place(scheduler, &component, 'K');
        JobOutput output = {.place = places[state],
                            .from_zero = reduction->flags & TENSOR_FROM_ZERO};
        for (Role role = 0; role < (model.key.grouping ? ROLE_COUNT : ROLE_START); role++) {
            output.demands[role] =
                want_tensor(scheduler, reduction->arguments[role * count + state], job,
                            job->identity, role, first);
        }
        scheduler->routine->regrouping_may_fail |=
            model.key.grouping == GROUPING_TESTED &&
            reduction->arguments[ROLE_COMBINE * count + state]->can_fail;
        job->advances |= reduction->arguments[ROLE_COMBINE * count + state] !=
                         reduction->arguments[ROLE_ADVANCE * count + state];
        if (scheduler->graph->error->kind || !add_job_output(scheduler, job, output)) {
            return false;
        }
    }
    return job != NULL;
}

static bool visit_contraction(Scheduler *scheduler, const Tensor *reduction,
                              const Pairing *pairing) {
    const Tensor *product = reduction->arguments[0];
    Job model = {.key = {product->shape, reduction->axes, JOB_CONTRACT, product->rank,
                         .depth = reduction->depth},
                 .pairing = pairing,
                 .is_dot = (reduction->flags & TENSOR_DOT) != 0};
    Job *job = new_job(scheduler, &model);
    JobOutput output = {.place = scheduler->uses[reduction->id].components[0]};
    for (Role side = 0; job && side < 2; side++) {
        const Tensor *factor = pairing ? pairing->factors[side] : product->arguments[side];
        Demand whole = {.key = {product, job, .map = job->identity}};
        job->factor_sizes[side] = tensor_size(factor);
        output.demands[side] = want_tensor(scheduler, factor, job,
                                           argument_map(scheduler->graph, &whole, factor), side, 0);
    }
    return job && !scheduler->graph->error->kind && add_job_output(scheduler, job, output);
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
    if (!tensor->count || (!use->demands && !use->table_height && !use->is_guard)) {
        return true;
    }
    if (tensor->kind != TENSOR_COMPONENT) {
        return visit_computed(scheduler, tensor);
    }
    Place **places = component_places(scheduler, tensor->arguments[0]);
    if (places && !places[tensor->component]) {
        places[tensor->component] = new_place(scheduler, tensor, 'K');
    }
    use->place = places ? places[tensor->component] : NULL;
    return use->place != NULL;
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
    for (int32_t index = 0; found && index < graph->guards.count; index++) {
        scheduler->uses[graph->guards.items[index]->id].is_guard = true;
    }
    for (int32_t id = graph->tensors.count - 1; found && id >= 0; id--) {
        found = visit(scheduler, graph->tensors.items[id]);
    }
    if (found && scheduler->jobs.count > 1) {
        qsort((void *)scheduler->jobs.items, scheduler->jobs.count, sizeof(Job *), compare_jobs);
    }
    return found && graph->error->kind == ERROR_NONE;
}
