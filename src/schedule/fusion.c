/* Goes through the graph from its results to its arrays. When a tensor is reached, all that want it
 * are known, so it can be fused into their jobs or given a place and a job of its own. */
#include "schedule/draft.h"

/* The demand that fills the place joins the others, for visit_computed to follow. A result may have
 * lent its own place. Pieces get a draft to themselves, which can always be cut at their seams. */
static bool store(Scheduler *scheduler, const Tensor *tensor) {
    TensorUse *use = &scheduler->uses[tensor->id];
    DraftKey key = {
        tensor->shape, 0, FOR_STORE, tensor->rank, tensor->depth, .height = use->table_height};
    for (const Demand *demand = use->demands; demand; demand = demand->next) {
        key.height = (int32_t)greater(key.height, demand->key.draft->key.height + 1);
    }
    use->place = use->place ? use->place : new_place(scheduler, tensor, 'K');
    if (!use->place || !needs_job(scheduler, tensor)) {
        return use->place != NULL; /* an empty table, which no lookup reads */
    }
    Draft *draft =
        tensor->kind == TENSOR_PIECES ? new_draft(scheduler, key) : shared_draft(scheduler, key);
    Demand *demand =
        draft ? add_demand(scheduler, &(Demand){{tensor, draft, draft->identity, PROGRAM_MAP, 0},
                                                .computes = true})
              : NULL;
    return add_output(scheduler, draft, use->place, (OutputDemands){.by_role[PROGRAM_MAP] = demand},
                      0, NULL) &&
           (tensor->kind != TENSOR_PIECES || cut_at_seams(scheduler, demand));
}

/* False if some draft cannot be cut, and so needs the pieces joined in memory. */
static bool cut_for_all(Scheduler *scheduler, const TensorUse *use) {
    bool all = true;
    for (Demand *demand = use->demands; demand; demand = demand->next) {
        demand->computes = cut_at_seams(scheduler, demand);
        all &= demand->computes;
    }
    return all;
}

static bool store_if_needed(Scheduler *scheduler, const Tensor *tensor) {
    const TensorUse *use = &scheduler->uses[tensor->id];
    Keeping keeping = tensor->kind == TENSOR_STORED || use->is_guard
                          ? KEEP_WHOLE
                          : choose_keeping(scheduler, tensor);
    if (keeping == KEEP_NOTHING && (tensor->kind != TENSOR_PIECES || cut_for_all(scheduler, use))) {
        return true;
    }
    return store(scheduler, tensor) &&
           (keeping != KEEP_SLABS ||
            LIST_PUSH(scheduler->graph->arena, scheduler->marginal, tensor));
}

static bool visit_computed(Scheduler *scheduler, const Tensor *tensor) {
    const TensorUse *use = &scheduler->uses[tensor->id];
    bool visited = store_if_needed(scheduler, tensor);
    for (Demand *demand = use->demands; visited && demand; demand = demand->next) {
        visited = demand_is_loaded(scheduler, demand) ||
                  (tensor->kind == TENSOR_PIECES ? want_pieces : want_arguments)(scheduler, demand);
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

static int fastest_axis(const Tensor *tensor) {
    ptrdiff_t strides[MAX_RANK];
    tensor_new_strides(tensor, 'K', strides);
    int found = 0;
    for (int axis = 1; axis < tensor->rank; axis++) {
        bool is_faster = tensor->shape[found] == 1 || strides[axis] < strides[found];
        found = tensor->shape[axis] > 1 && is_faster ? axis : found;
    }
    return found;
}

static bool visit_reduction(Scheduler *scheduler, const Tensor *reduction) {
    Combiner combiner = combiner_of(reduction);
    DraftKey key = {reduction->arguments[0]->shape,
                    reduction->axes,
                    FOR_REDUCTION,
                    reduction->rank,
                    reduction->depth,
                    .commutes = combiner.commutes,
                    .grouping = (int32_t)combiner.grouping,
                    .fastest_axis = fastest_axis(reduction->arguments[0])};
    Draft *draft = combiner.commutes && !combiner.is_dot ? shared_draft(scheduler, key)
                                                         : new_draft(scheduler, key);
    if (draft) {
        draft->job.fold.is_dot = combiner.is_dot;
    }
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
    draft->job.fold.is_dot = contracted.combiner.is_dot;
    draft->job.fold.alpha = scaled->alpha ? scaled->alpha->offset : NO_SCALAR;
    draft->job.fold.beta = scaled->beta ? scaled->beta->offset : NO_SCALAR;
    OutputDemands demands = {0};
    for (int side = 0; side < 2; side++) {
        const Tensor *factor = contracted.factors[side];
        Demand whole = {.key = {&space, draft, draft->identity, .role = PROGRAM_LEFT + side}};
        draft->factor_sizes[side] = tensor_size(factor);
        demands.by_role[PROGRAM_LEFT + side] = want_argument(scheduler, &whole, factor, NULL, 0);
    }
    return add_states(scheduler, contraction, draft, contracted.term ? &contracted.term : NULL,
                      demands);
}

static bool visit(Scheduler *scheduler, const Tensor *tensor) {
    TensorUse *use = &scheduler->uses[tensor->id];
    if (!use->components && !use->demands && !use->table_height && !use->is_guard) {
        return true;
    }
    if (scheduler->options.in_chunks &&
        (tensor->kind == TENSOR_PIECES || tensor->kind == TENSOR_RESHAPED)) {
        return error_set(scheduler->graph->error, ERROR_TYPE,
                         "Dask and labelled arrays cannot be %s here; do that with their own "
                         "library first, and pass the result",
                         tensor->kind == TENSOR_PIECES ? "joined, padded or rolled" : "reshaped");
    }
    switch (tensor->kind) {
    case TENSOR_SCALAR:
    case TENSOR_PARAMETER:
        return true;
    case TENSOR_ARRAY:
    case TENSOR_INDEX:
        use->place = new_array_place(scheduler, tensor);
        return use->place != NULL;
    case TENSOR_RESHAPED:
        for (const Demand *demand = use->demands; demand; demand = demand->next) {
            want_whole(scheduler, demand, tensor->arguments[0]);
        }
        return true;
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
