/* One worker's state in the reduce driver. All of its memory is the scratch that it is given. */
#pragma once

#include "base/numbers.h"
#include "cpu/fold/states.h"
#include "cpu/reduce/parts.h"

#include <stdatomic.h>
#include <string.h>

/* What the workers of a GROUPING_TESTED reduction collect, each in places of its own. */
typedef struct {
    char *memory; /* trial_size bytes */
    atomic_bool compared_nan;
} Evidence;

typedef struct {
    const ReducePlan *plan;
    Cursor cursor;
    Worker *worker;
    char *stack; /* of partial results, each covering twice as many leaves as the next */
    int depth;
    ptrdiff_t pushed;
    States buffer, spare;
    ptrdiff_t tile, results; /* the current one, and how many it has */
    bool is_final;           /* as the last search found */
    /* A leaf that settles the pass's only result. The workers share it; NULL in a slab. */
    atomic_ptrdiff_t *settled_at;
    Evidence *evidence; /* likewise; NULL unless the combiner is tested */
} Reducer;

static inline char *component_at(const ReducePlan *plan, States states, int32_t component) {
    for (int32_t state = 0; state < component; state++) {
        states.base += states.capacity * plan->states[state].type.size;
    }
    return states.base + states.at * plan->states[component].type.size;
}

static inline void point(const Reducer *reducer, int32_t first_slot, States states) {
    StateShape shape = {reducer->plan->states, .count = reducer->plan->state_count};
    states_point(&shape, reducer->cursor.slots + first_slot, states);
}

static inline void copy_states(const ReducePlan *plan, States target, States source,
                               ptrdiff_t count) {
    states_copy(&(StateShape){plan->states, .count = plan->state_count}, target, source, count);
}

static inline bool run_into(const Reducer *reducer, const Kernel *kernel, States target,
                            ptrdiff_t count) {
    point(reducer, reducer->plan->states[0].slot, target);
    return cursor_run(&reducer->cursor, kernel, count);
}

static inline bool combine_into(const Reducer *reducer, States a, States b, States target,
                                ptrdiff_t count) {
    point(reducer, reducer->plan->earlier_slot, a);
    point(reducer, reducer->plan->later_slot, b);
    return run_into(reducer, reducer->plan->combine, target, count);
}

/* reduce.c: puts the cursor at the start of a leaf. */
void reducer_enter(Reducer *reducer, ptrdiff_t tile, ptrdiff_t leaf);

/* searching.c: the state of the cursor's row. */
bool search_row(Reducer *reducer, States target);

/* trial.c: tests a combiner on the call's own values. */

size_t trial_size(const ReducePlan *plan);

/* These bracket each leaf, while the cursor is in it. `partial` is its result. */
bool trial_before_leaf(Reducer *reducer, ptrdiff_t leaf);
void trial_after_leaf(const Reducer *reducer, ptrdiff_t leaf, States partial);
void trial_note_totals(const Reducer *reducer, States totals);

/* Once every tile is done, with the cursor in any leaf. Fails with ERROR_GROUPING or
 * ERROR_NAN_GROUPING if the combiner does. */
bool trial_run(Reducer *reducer);

enum { TRIAL_LANES = 64, VERDICT_BUFFERS = 10 };

/* trial_extremes.c. The lists have room for TRIAL_LANES states, and `element` is any of the call's.
 */

/* False if the component is no real number. */
bool trial_read_reals(const ReducePlan *plan, States states, int32_t component, ptrdiff_t count,
                      double *reals);

/* Maps every element again, and hands them over, up to TRIAL_LANES at a time. */
typedef void ElementVisitor(void *context, States elements, ptrdiff_t count);
bool trial_visit_elements(Reducer *reducer, ElementVisitor *visit, void *context);

/* These return how many states they have listed. The second maps every element again, and returns
 * -1 if that fails. */
ptrdiff_t trial_list_special(const Reducer *reducer, States list, States element);
ptrdiff_t trial_list_extremes(Reducer *reducer, States list, States element);

/* trial_verdict.c */

/* Compares (x.y).z with x.(y.z) in each lane; fails if they differ by more than rounding. `spare`
 * is the first of VERDICT_BUFFERS buffers of TRIAL_LANES states. */
typedef struct {
    States x, y, z, start, spare;
    ptrdiff_t count;
    bool total_is_nan; /* in one of the results that were sampled */
} Triples;

ErrorKind trial_verdict(const Reducer *reducer, const Triples *triples);
