/* Goes through the graph from its results to its arrays. When a tensor is reached, all that want it
 * are known, so it can be fused into their jobs or given a place and a job of its own. */
#include "schedule/draft.h"

enum {
    MOST_JOBS = 16, /* that compute one tensor; in a chain of reductions, every later one would */
    COSTLY = 10,    /* per element */
    JOB_COST = 2000,
    LARGE = 1 << 16, /* elements; from here a temporary's memory costs too */
    COSTLY_WHEN_LARGE = 30,
    LEAST_SHARED = 1 << 13, /* elements; fewer make no slabs */
};

/* The demand that fills the place joins the others, for visit_computed to follow. */
static bool store(Scheduler *scheduler, const Tensor *tensor, bool needs_slabs) {
    TensorUse *use = &scheduler->uses[tensor->id];
    DraftKey key = {
        tensor->shape, 0, FOR_STORE, tensor->rank, tensor->depth, .height = use->table_height};
    for (const Demand *demand = use->demands; demand; demand = demand->next) {
        key.height = (int32_t)greater(key.height, demand->key.draft->key.height + 1);
    }
    use->place = new_place(scheduler, tensor, 'K');
    if (!use->place || !needs_job(scheduler, tensor)) {
        return use->place != NULL; /* an empty table, which no lookup reads */
    }
    use->place->needs_slabs = needs_slabs;
    Draft *draft = shared_draft(scheduler, key);
    Demand *demand =
        draft ? add_demand(scheduler, &(Demand){{tensor, draft, draft->identity, PROGRAM_MAP, 0},
                                                .computes = true})
              : NULL;
    return add_output(scheduler, draft, use->place, (OutputDemands){.by_role[PROGRAM_MAP] = demand},
                      0, NULL);
}

static bool repays_hoisting(const Tensor *tensor, const TensorUse *use) {
    double size = (double)tensor_size(tensor);
    for (const Demand *demand = use->demands; demand; demand = demand->next) {
        const Draft *draft = demand->key.draft;
        ptrdiff_t wanted = demand->key.role < PROGRAM_MAP ? draft->factor_sizes[demand->key.role]
                           : demand->computes             ? 0
                                                          : draft->size;
        double repeats = (double)wanted / size - 1;
        double saved = repeats * tensor->cost;
        if (repeats >= 1 && saved * size >= JOB_COST &&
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
        if (demand->key.draft->key.shape != tensor->shape) {
            return false;
        }
        several |= demand->key.draft != use->demands->key.draft;
    }
    return several && tensor->rank > 1 && tensor_size(tensor) >= LEAST_SHARED &&
           !tensor->can_fail && tensor->cost >= 2 * COSTLY;
}

static bool has_too_many_copies(const Tensor *tensor, const TensorUse *use) {
    int32_t jobs = 0;
    for (const Demand *demand = use->demands; demand; demand = demand->next) {
        jobs += demand->key.draft->last_counted != tensor;
        demand->key.draft->last_counted = tensor;
    }
    return use->demand_count > MOST_COPIES || jobs > MOST_JOBS;
}

static bool store_if_worthwhile(Scheduler *scheduler, const Tensor *tensor) {
    const TensorUse *use = &scheduler->uses[tensor->id];
    if (tensor->kind == TENSOR_STORED || use->is_guard) {
        return store(scheduler, tensor, false);
    }
    if (tensor->kind != TENSOR_OPERATION || tensor->region) {
        return true;
    }
    bool may_hoist = tensor->cost >= COSTLY && !scheduler->options.in_chunks;
    if (has_too_many_copies(tensor, use) || (may_hoist && repays_hoisting(tensor, use))) {
        return store(scheduler, tensor, false);
    }
    return !scheduler->shares_costly || !repays_sharing(tensor, use) ||
           store(scheduler, tensor, true);
}

static bool visit_computed(Scheduler *scheduler, const Tensor *tensor) {
    const TensorUse *use = &scheduler->uses[tensor->id];
    bool visited = store_if_worthwhile(scheduler, tensor);
    for (Demand *demand = use->demands; visited && demand; demand = demand->next) {
        visited = (use->place && !demand->computes) || want_arguments(scheduler, demand);
    }
    return visited;
}

/* Gives each component an output, with the programs of its term and of the combiner. */
static bool add_states(Scheduler *scheduler, const Tensor *fold, Draft *draft,
                       const Tensor *const *terms, OutputDemands demands) {
    Combiner combiner = combiner_of(fold);
    const Tensor *const *lists[PROGRAM_COUNT] = {[PROGRAM_MAP] = terms,
                                                 [PROGRAM_COMBINE] = combiner.combined,
                                                 [PROGRAM_ADVANCE] = combiner.advanced,
                                                 [PROGRAM_START] = combiner.start};
    Place **places = scheduler->uses[fold->id].components;
    int32_t first = draft->demands.count;
    demands.operation = combiner_operation(&combiner);
    for (int32_t state = 0; state < combiner.count; state++) {
        Tensor component = *fold;
        component.type = combiner.region->types[state];
        places[state] = places[state] ? places[state] : new_place(scheduler, &component, 'K');
        for (ProgramRole role = PROGRAM_MAP; role < PROGRAM_COUNT; role++) {
            demands.by_role[role] = lists[role] ? want_tensor(scheduler, lists[role][state], draft,
                                                              draft->identity, role, first)
                                                : NULL;
        }
        scheduler->schedule->regrouping_may_fail |=
            combiner.grouping == GROUPING_TESTED && combiner.combined[state]->can_fail;
        draft->advances |= combiner.combined[state] != combiner.advanced[state];
        if (!add_output(scheduler, draft, places[state], demands, first, combiner.identity)) {
            return false;
        }
    }
    return true;
}

static bool visit_reduction(Scheduler *scheduler, const Tensor *reduction) {
    Combiner combiner = combiner_of(reduction);
    DraftKey key = {reduction->arguments[0]->shape,
                    reduction->axes,
                    FOR_REDUCTION,
                    reduction->rank,
                    reduction->depth,
                    .commutes = combiner.commutes,
                    .grouping = (int32_t)combiner.grouping};
    Draft *draft = combiner.commutes ? shared_draft(scheduler, key) : new_draft(scheduler, key);
    return draft &&
           add_states(scheduler, reduction, draft, reduction->arguments, (OutputDemands){0});
}

static bool visit_contraction(Scheduler *scheduler, const Tensor *contraction) {
    Graph *graph = scheduler->graph;
    Contracted contracted = contracted_of(contraction);
    ptrdiff_t shape[MAX_RANK];
    Tensor space = {.rank = (uint16_t)graph_common_shape(graph, 2, contracted.factors, shape)};
    space.shape = graph_intern(graph, shape, space.rank * sizeof *shape);
    Draft *draft =
        space.shape
            ? new_draft(scheduler, (DraftKey){space.shape, contracted.axes, FOR_CONTRACTION,
                                              space.rank, contraction->depth, .commutes = true})
            : NULL;
    if (!draft) {
        return false;
    }
    const Scaled *scaled =
        contraction == scheduler->scaled_fold ? &graph->results.items->scaled : &(Scaled){0};
    draft->job.fold.is_dot = contracted.is_dot;
    draft->job.fold.alpha = scaled->alpha ? scaled->alpha->offset : NO_SCALAR;
    draft->job.fold.beta = scaled->beta ? scaled->beta->offset : NO_SCALAR;
    OutputDemands demands = {0};
    for (int side = 0; side < 2; side++) {
        const Tensor *factor = contracted.factors[side];
        Demand whole = {.key = {&space, draft, .map = draft->identity}};
        draft->factor_sizes[side] = tensor_size(factor);
        demands.by_role[PROGRAM_LEFT + side] = want_tensor(
            scheduler, factor, draft, argument_map(graph, &whole, factor), PROGRAM_LEFT + side, 0);
    }
    return add_states(scheduler, contraction, draft, contracted.term ? &contracted.term : NULL,
                      demands);
}

static bool visit(Scheduler *scheduler, const Tensor *tensor) {
    TensorUse *use = &scheduler->uses[tensor->id];
    if (!use->components && !use->demands && !use->table_height && !use->is_guard) {
        return true;
    }
    switch (tensor->kind) {
    case TENSOR_SCALAR:
    case TENSOR_PARAMETER:
        return true;
    case TENSOR_ARRAY:
    case TENSOR_INDEX:
        use->place = new_array_place(scheduler, tensor);
        return use->place != NULL;
    case TENSOR_REDUCTION:
        return visit_reduction(scheduler, tensor);
    case TENSOR_CONTRACTION:
        return visit_contraction(scheduler, tensor);
    case TENSOR_COMPONENT: {
        Place **places = component_places(scheduler, tensor->arguments[0]);
        if (places && !places[tensor->component]) {
            places[tensor->component] = new_place(scheduler, tensor, 'K');
        }
        use->place = places ? places[tensor->component] : NULL;
        return use->place != NULL;
    }
    default:
        return visit_computed(scheduler, tensor);
    }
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
    return found && graph->error->kind == ERROR_NONE;
}
