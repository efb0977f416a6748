/* What the scheduler's files share. A job is a pass before it is planned: an index space, and the
 * tensors that are computed on it. Everything here lives in the graph's arena. */
#pragma once

#include "rewrite/two_factors.h"
#include "schedule/schedule.h"

typedef struct Job Job;
typedef struct Demand Demand;

/* The memory that holds a tensor. */
typedef struct {
    int32_t buffer;
    Type type;
    ptrdiff_t offset;
    const ptrdiff_t *strides; /* along the axes of its producer */
    unsigned flags;           /* TENSOR_SWAPPED, TENSOR_UNALIGNED */
    Job *producer;
    size_t size;      /* of a temporary; 0 for a result */
    bool is_given;    /* one of the caller's arrays */
    bool is_mask;     /* no memory: see Operand */
    bool needs_slabs; /* stored only to save work, which an array-sized temporary would not repay */
    bool per_worker;
    int32_t last_stage;
    Scaled scaled; /* how a contraction writes it */
} Place;

typedef enum { JOB_REDUCE, JOB_CONTRACT, JOB_STORE, JOB_RESULT } JobKind;

/* A tensor wanted in one of a job's programs, at positions that `map` gives as in a view. */
struct Demand {
    struct {
        const Tensor *tensor;
        Job *job;
        const ptrdiff_t *map;
        int32_t role;
        int32_t first_state; /* of the reduction whose combiner this is in */
    } key;
    bool computes; /* even though the tensor has a place: this is what fills it */
    Demand **arguments;
    Demand *next; /* for the same tensor */
    int32_t value;
};

typedef struct {
    Place *place;
    Demand *demands[ROLE_COUNT]; /* only a reduction has more than the first */
    bool from_zero;
} JobOutput;

typedef struct {
    Operand operand;
    Place *place;      /* NULL for the caller's arrays and for indices */
    bool follows_rows; /* reads the row of its place that the job is at */
    const char *name;
} JobInput;

typedef struct {
    Place *place; /* NULL for one of the caller's arrays */
    TableSource source;
    ptrdiff_t size;
    int32_t slot;
} JobTable;

struct Job {
    struct {
        const ptrdiff_t *shape;
        uint64_t axes; /* reduced */
        int32_t kind, rank;
        int32_t depth;  /* jobs run by increasing depth, as tensors have it, reductions first, */
        int32_t height; /* then by decreasing height */
        int32_t commutes, grouping;
    } key;
    int32_t number;
    const Tensor *last_counted; /* so that a tensor counts each job that wants it once */
    ptrdiff_t size;
    int row_axis; /* the first that is longer than 1, or the rank */
    const ptrdiff_t *identity;
    LIST(JobOutput) outputs;
    LIST(JobInput) inputs;
    LIST(JobTable) tables;
    LIST(Attachment) attachments;
    int32_t slot_count;
    bool advances; /* some reduction in it has a combiner for elements in order */
    bool serial;
    bool is_dot;               /* a contraction that need not sum pairwise */
    const Pairing *pairing;    /* of a contraction whose terms are not products */
    ptrdiff_t factor_sizes[2]; /* of a contraction, which computes each factor on its own axes */
    ProgramBuilder builders[ROLE_COUNT]; /* a contraction's first two are its factors' */
    Program programs[ROLE_COUNT];
    int32_t stage; /* counts from 1 */
};

typedef struct {
    Demand *demands;
    int32_t demand_count;
    int32_t table_height; /* above that of every job that looks things up in it; 0 if none does */
    bool is_guard;
    Place *place;
    Place **components; /* of a reduction */
} TensorUse;

/* Jobs [first, end) make a stage. They run together, `rows` of their first axis at a time, if that
 * is set. */
typedef struct {
    int32_t first, end;
    ptrdiff_t rows;
} JobGroup;

typedef struct {
    Graph *graph;
    Planner *planner;
    Routine *routine;
    Overlap overlap;
    bool shares_costly;         /* may store a costly tensor that several jobs want */
    bool sharing_wastes_memory; /* one of those could not be kept in slabs */
    bool writes_early;          /* a contraction writes the caller's array while it still reads */
    bool writes_last; /* the call may fail, and must not have written the caller's arrays by then */
    TensorUse *uses;  /* by tensor id */
    LIST(Job *) jobs;
    LIST(JobGroup) groups;
    LIST(Demand *) demands;
    LIST(Job *) open_jobs;
    Dictionary demand_numbers, job_numbers, operand_slots, attachment_slots;
} Scheduler;

/* A job's first slots: its outputs, then a reduction's earlier and later states. */
enum { SLOTS_OUTPUT, SLOTS_EARLIER, SLOTS_LATER, SLOT_GROUP_COUNT };

static inline int32_t job_slot(const Job *job, int group, int32_t output) {
    return SLOT_FIRST_FREE + group * job->outputs.count + output;
}

/* Of a TENSOR_ARRAY or a TENSOR_INDEX. */
static inline Place place_of_array(const Tensor *array) {
    return (Place){array->kind == TENSOR_INDEX ? INDEX_BUFFER : array->buffer, array->type,
                   array->offset, array->strides, .flags = array->flags};
}

static inline Operand place_operand(const Place *place, int32_t slot) {
    return (Operand){place->buffer,
                     slot,
                     place->type,
                     (place->flags & TENSOR_SWAPPED) != 0,
                     (place->flags & TENSOR_UNALIGNED) != 0,
                     place->is_mask,
                     place->offset,
                     .strides = (ptrdiff_t *)place->strides};
}

static inline Operand output_operand(const Job *job, int32_t index) {
    return place_operand(job->outputs.items[index].place, job_slot(job, SLOTS_OUTPUT, index));
}

/* jobs.c. These give NULL or false after an error. */

Job *new_job(Scheduler *scheduler, const Job *model);

/* Jobs with one key do not depend on each other, so they are one job, up to a size. */
Job *shared_job(Scheduler *scheduler, const Job *model);

bool add_job_output(Scheduler *scheduler, Job *job, JobOutput output);

/* A new demand, which no one else shares. */
Demand *add_demand(Scheduler *scheduler, const Demand *model);

/* The one demand with this key. */
Demand *want_tensor(Scheduler *scheduler, const Tensor *tensor, Job *job, const ptrdiff_t *map,
                    Role role, int32_t first_state);
bool want_arguments(Scheduler *scheduler, Demand *demand);

/* Where the demand needs an argument of its tensor. */
const ptrdiff_t *argument_map(Graph *graph, const Demand *demand, const Tensor *argument);

/* A temporary for the tensor, in order K, C or F. */
Place *new_place(Scheduler *scheduler, const Tensor *tensor, char order);

/* One for each component, NULL until something needs it. Asking makes the reduction run. */
Place **component_places(Scheduler *scheduler, const Tensor *reduction);

static inline int32_t job_phase(const Job *job) {
    return job->key.depth / PHASE_DEPTH;
}

/* failures.c: makes a call that fails leave the caller's arrays as they were. */

bool graph_writes_last(const Graph *graph);

/* Adds guards and, if a phase may fail after another has written, results in UNDO_PHASE that put
 * the old elements back. */
bool prepare_for_failure(Graph *graph);

enum { UNDO_PHASE = MOST_PHASES };

/* results.c */

static inline bool result_is_given(const Result *result) {
    return result->target && !(result->target->flags & TENSOR_NEW);
}

bool want_result(Scheduler *scheduler, const Result *result);

/* fusion.c: decides what is fused, and lists the jobs in the order they run. */
bool find_jobs(Scheduler *scheduler);

/* job_programs.c */
bool build_programs(Scheduler *scheduler);

/* slabs.c: groups the jobs into stages, and finds how long each place is needed. */
bool find_groups(Scheduler *scheduler);

/* The bytes that one slab of a temporary takes, or 0 if it must be whole. */
size_t slab_size(const Place *place, JobGroup group);

/* contraction.c: `works` are two copies of the job's, one for each factor. */
const Pass *plan_contraction(Scheduler *scheduler, const Job *job, const Work *works);

/* needs.c */
bool list_needs(Scheduler *scheduler, const Job *job, JobGroup group);

/* job_printer.c */
void describe_job(const Scheduler *scheduler, const Job *job, Text *text);
