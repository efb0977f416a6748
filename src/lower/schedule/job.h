/* What the scheduler's files share. A job is a pass before it is planned: an index space, and the
 * tensors that are computed on it. Everything here lives in the graph's arena. */
#pragma once

#include "lower/schedule/pairs.h"
#include "lower/schedule/schedule.h"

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
        int32_t depth;  /* jobs run by increasing depth, reductions first, */
        int32_t height; /* then by decreasing height */
        int32_t commutes, unused;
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
    int32_t stage;
};

typedef struct {
    Demand *demands;
    int32_t demand_count;
    int32_t table_height; /* above that of every job that looks things up in it; 0 if none does */
    Place *place;
    Place **components; /* of a reduction */
} TensorUse;

typedef struct {
    Graph *graph;
    Planner *planner;
    Routine *routine;
    Overlap overlap;
    bool shares_costly; /* may store a costly tensor that several jobs want */
    bool writes_early;  /* a contraction writes the caller's array while it still reads */
    TensorUse *uses;    /* by tensor id */
    LIST(Job *) jobs;
    LIST(Demand *) demands;
    LIST(Job *) open_jobs;
    Dictionary demand_numbers, job_numbers, operand_slots, attachment_slots;
} Scheduler;

/* A job's first slots: its outputs, then a reduction's earlier and later states. */
static inline int32_t job_slot(const Job *job, int group, int32_t output) {
    return SLOT_FIRST_FREE + group * job->outputs.count + output;
}

/* jobs.c: decides what is fused, and lists the jobs in the order they run. */
bool find_jobs(Scheduler *scheduler);

/* job_programs.c */
bool build_programs(Scheduler *scheduler);

/* contraction.c: `works` are two copies of the job's, one for each factor. */
const Pass *plan_contraction(Scheduler *scheduler, const Job *job, const Work *works);

/* job_printer.c */
void describe_job(const Scheduler *scheduler, const Job *job, Text *text);

/* slabs.c: jobs [first, end) run together, `rows` of their first axis at a time, if that is set. */
typedef struct {
    int32_t first, end;
    ptrdiff_t rows;
} JobGroup;

/* Also gives the group's jobs their stage number, which counts from 1. */
JobGroup next_group(const Scheduler *scheduler, int32_t first, int32_t stage);

/* The bytes that one slab of a temporary takes, or 0 if it must be whole. */
size_t slab_size(const Place *place, JobGroup group);
