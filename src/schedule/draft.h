/* What the scheduler's files share. A draft is a job with the tensors that it is to compute.
 * Everything here lives in the graph's arena. */
#pragma once

#include "graph/combiner.h"
#include "schedule/scheduler.h"

typedef struct Draft Draft;
typedef struct Demand Demand;

/* A tensor wanted in one of a job's programs, at positions that `map` gives as in a view. */
struct Demand {
    struct {
        const Tensor *tensor;
        Draft *draft;
        const ptrdiff_t *map;
        int32_t role;
        int32_t first_state; /* of the fold whose region this is in */
    } key;
    bool computes; /* even if the tensor has a place, as when this is what fills it */
    Demand **arguments;
    Demand *next; /* for the same tensor */
    int32_t value;
};

/* Why a job exists. Among jobs of one depth that may run in any order, they run in this one. */
typedef enum { FOR_REDUCTION, FOR_CONTRACTION, FOR_STORE, FOR_RESULT } Purpose;

/* Jobs with one key do not depend on each other. */
typedef struct {
    const ptrdiff_t *shape;
    uint64_t axes;
    int32_t purpose, rank;
    int32_t depth;  /* of its tensors */
    int32_t height; /* of a store: above that of every job that reads it */
    int32_t commutes, grouping;
} DraftKey;

typedef struct {
    Demand *by_role[PROGRAM_COUNT]; /* NULL for a program that the job does not have */
    Opcode operation;               /* of its combiner */
} OutputDemands;

struct Draft {
    Job job; /* first, so that a place's producer leads back here */
    DraftKey key;
    int32_t number;
    const Tensor *last_counted; /* so that a tensor counts each job that wants it once */
    ptrdiff_t size;
    ptrdiff_t factor_sizes[2]; /* of a contraction, which computes each factor on its own axes */
    const ptrdiff_t *identity; /* the map of its own space */
    LIST(OutputDemands) demands;
    bool advances; /* some reduction in it has a combiner for terms in order */
    int32_t slot_count;
    ProgramBuilder builders[PROGRAM_COUNT];
    int32_t visited; /* how many of its inputs and attachments the ordering has followed */
    bool is_listed;
};

typedef struct {
    Demand *demands;
    int32_t demand_count;
    int32_t table_height; /* above that of every job that looks things up in it; 0 if none does */
    bool is_guard;
    Place *place;
    Place **components; /* of a fold */
} TensorUse;

typedef struct {
    Graph *graph;
    ScheduleOptions options;
    Schedule *schedule;
    bool shares_costly;         /* may store a costly tensor that several jobs want */
    bool sharing_wastes_memory; /* one of those could not be kept in slabs */
    TensorUse *uses;            /* by tensor id */
    const Tensor *scaled_fold;  /* a contraction that writes the one result, as that says */
    LIST(Draft *) drafts;
    LIST(Draft *) open_drafts;
    LIST(Demand *) demands;
    Dictionary demand_numbers, draft_numbers, operand_slots, attachment_slots;
} Scheduler;

static inline bool needs_job(const Scheduler *scheduler, const Tensor *tensor) {
    return tensor_size(tensor) > 0 || scheduler->options.in_chunks;
}

/* drafts.c. These give NULL or false after an error. */

Draft *new_draft(Scheduler *scheduler, DraftKey key);

/* Jobs with one key are one job, up to a size. */
Draft *shared_draft(Scheduler *scheduler, DraftKey key);

/* `identity` may be NULL. */
bool add_output(Scheduler *scheduler, Draft *draft, Place *place, OutputDemands demands,
                int32_t first_state, const Tensor *identity);

/* A new demand, which no one else shares. */
Demand *add_demand(Scheduler *scheduler, const Demand *model);

/* The one demand with this key. */
Demand *want_tensor(Scheduler *scheduler, const Tensor *tensor, Draft *draft, const ptrdiff_t *map,
                    ProgramRole role, int32_t first_state);
bool want_arguments(Scheduler *scheduler, Demand *demand);

/* Where the demand needs an argument of its tensor. */
const ptrdiff_t *argument_map(Graph *graph, const Demand *demand, const Tensor *argument);

/* A temporary for the tensor, in order K, C or F. */
Place *new_place(Scheduler *scheduler, const Tensor *tensor, char order);

/* For a TENSOR_ARRAY or a TENSOR_INDEX. */
Place *new_array_place(Scheduler *scheduler, const Tensor *array);

/* One for each component, NULL until something needs it. Asking makes the fold run. */
Place **component_places(Scheduler *scheduler, const Tensor *fold);

/* results.c */
bool want_result(Scheduler *scheduler, const Result *result);

/* fusion.c: decides what is fused, and so what jobs there are. */
bool find_jobs(Scheduler *scheduler);

/* programs.c */
bool build_programs(Scheduler *scheduler);

/* order.c: lists the jobs in the schedule. */
bool order_jobs(Scheduler *scheduler);

/* slabs.c: groups the jobs into stages, and finds how long each place is needed. */
bool find_groups(Scheduler *scheduler);
