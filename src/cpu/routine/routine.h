/* Everything that one call runs, planned for its operands' types, shapes and strides: a list of
 * stages with the temporaries between them. A routine is immutable once made, holds no arrays and
 * no addresses, and owns its arena and its references to kernels. */
#pragma once

#include "cpu/sweep/pass.h"

typedef struct {
    int32_t buffer;
    size_t size;
    int32_t first_stage;
} Temporary;

typedef struct {
    int32_t buffer;
    ptrdiff_t offset;
    int32_t scalar_offset; /* where the Table is; all of it but the address is filled in */
} TableSource;

typedef struct {
    ptrdiff_t rows;
    const Pass *pass;
} SlabPass;

/* A job in slabs. It has a pass for each number of rows that a slab takes: fewer at its ends. */
typedef struct {
    Interval window;
    ptrdiff_t extent;
    LIST(SlabPass) passes;
} SlabJob;

/* NULL if it has none, as for no rows. */
static inline const Pass *pass_for_rows(const SlabJob *job, ptrdiff_t rows) {
    for (int32_t index = 0; index < job->passes.count; index++) {
        if (job->passes.items[index].rows == rows) {
            return job->passes.items[index].pass;
        }
    }
    return NULL;
}

/* One pass on all threads; or several jobs with the same rows, each slab of which goes through all
 * of them on one thread while it is in the cache. */
typedef struct {
    const Pass *pass; /* NULL for slabs */
    LIST(SlabJob) jobs;
    ptrdiff_t rows, slab_count;
    LIST(SlabBuffer) buffers;
    size_t pass_scratch, buffer_scratch; /* of a worker */
    int workers;
    bool watches_overflow;          /* see Job */
    int32_t first_table, end_table; /* the routine's tables that it reads */
    LIST(int32_t) ended;            /* the temporaries that no later stage reads */
} Stage;

/* How a pass touches one of the caller's arrays, before planning rearranged it. */
typedef struct {
    int32_t buffer;
    int32_t stage, job;
    bool is_written;
    ptrdiff_t offset, low, high; /* the first element, and the bytes [low, high) */
    int32_t size;
    int rank; /* -1 if elements are taken out of step with the pass, as a table's are */
    const ptrdiff_t *strides, *extents;
    int slab_axis;       /* along which its stage is cut, if it is */
    ptrdiff_t first_row; /* of the first slab */
    bool leads_results;  /* no two slabs read a row, and each does so before it writes results */
    int32_t phase;       /* a later one is meant to see what an earlier one wrote */
} Access;

/* The bytes [low, high) that all accesses to one buffer keep within. */
typedef struct {
    int32_t buffer;
    bool is_written;
    ptrdiff_t low, high;
} BufferSpan;

typedef struct {
    Arena arena;
    LIST(Stage) stages;
    /* The last so many stages run only after a failure, to put back what the stages from
     * `first_writing` on have overwritten. */
    int32_t undo_count, first_writing;
    bool
        regrouping_may_fail; /* a tested combiner may meet a bad index that it would not in order */
    LIST(Output) outputs;
    LIST(Temporary) temporaries;
    LIST(TableSource) tables;
    bool writes_arguments; /* and only then lists its accesses */
    LIST(Access) accesses;
    bool has_too_many_accesses; /* to compare, so spans that meet are taken to be tangled */
    LIST(BufferSpan) spans;
    Overlap own_overlap; /* between accesses to one buffer, which is the same at every call */
    Kernel **kernels;
    int32_t kernel_count;
    int32_t buffer_count;
    const char *scalars; /* what a call's scalars start as */
    size_t scalars_size;
    double cost;
    /* If set before planning, jobs of more than one element go straight through contiguous arrays,
     * for as many elements as each call says, up to this. Planning clears it if a pass cannot. */
    ptrdiff_t capacity;
    bool runs_in_place; /* as planned, an output may be the very view that an input is */
    bool needs_host_threads;
} Routine;

/* `buffers` has the caller's arrays and the outputs, and room for the rest; the bindings need none.
 * Their scalars are the call's own copy, aligned for any type. */
bool routine_run(const Routine *routine, char **buffers, Bindings bindings, Runtime *runtime);
void routine_free(Routine *routine);
