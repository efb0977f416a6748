/* Everything that one call runs, planned for its operands' types, shapes and strides: a list of
 * stages with the temporaries between them. A routine is immutable once made, holds no arrays and
 * no addresses, and owns its arena and its references to kernels. */
#pragma once

#include "cpu/sweep/pass.h"

typedef struct {
    int32_t buffer;
    size_t size;
    int32_t first_stage;
    bool per_worker; /* holds only the slab that a worker is at */
} Temporary;

typedef struct {
    int32_t buffer;
    ptrdiff_t offset;
    int32_t scalar_offset; /* where the Table is; all of it but the address is filled in */
} TableSource;

/* One pass on all threads; or several that share their first axis, each slab of which goes through
 * all of them on one thread while it is in the cache. */
typedef struct {
    int32_t pass_count;
    const Pass **passes;
    const Pass **last_passes; /* for the last slab, which may be thinner */
    ptrdiff_t slab_count;     /* 0 for a single pass */
    int workers;
    int32_t first_table, end_table; /* the routine's tables that it reads */
    LIST(int32_t) ended;            /* the temporaries that no later stage reads */
} Stage;

/* How a pass touches one of the caller's arrays, before planning rearranged it. */
typedef struct {
    int32_t buffer;
    int32_t stage;
    bool is_written;
    ptrdiff_t offset, low, high; /* the first element, and the bytes [low, high) */
    int32_t size;
    int rank; /* -1 if elements are read out of step with the pass, as a table's are */
    const ptrdiff_t *strides, *extents;
    int slab_axis;      /* along which its stage is cut, if it is */
    bool leads_results; /* in each slab, its pass is over before any result is written */
    int32_t phase;      /* a later one is meant to see what an earlier one wrote */
} Access;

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
    LIST(Access) accesses; /* listed only when the caller gives an output */
    Kernel **kernels;
    int32_t kernel_count;
    int32_t buffer_count;
    const char *scalars; /* what a call's scalars start as */
    size_t scalars_size;
    double cost;
    bool runs_in_place; /* as planned, an output may be the very view that an input is */
    bool needs_host_threads;
} Routine;

/* `buffers` has the caller's arrays and the outputs, and room for the rest. `scalars` is the call's
 * own copy, aligned for any type. */
bool routine_run(const Routine *routine, char **buffers, char *scalars, bool pages_are_new,
                 Runtime *runtime);
void routine_free(Routine *routine);
