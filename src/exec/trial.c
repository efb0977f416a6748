/* Chooses the values on which a combiner is tested: elements, partial results and totals from fixed
 * places, and what combining those gives. None depends on the number of threads, so neither does
 * the verdict. */
#include "exec/nan_watch.h"
#include "exec/reducer.h"
#include "kernels/plain.h"

#include <math.h>

enum {
    SAMPLED_LEAVES = 6,
    SAMPLED_TILES = 4,
    SAMPLED_ELEMENTS = 12, /* from those leaves together */
    MOST_DOUBLINGS = 12,
    MOST_NAN_COMPONENTS = 8,
    /* Buffers of TRIAL_LANES states. The samples take two, since they are listed twice over. */
    START_BUFFER = 2,
    WITH_NAN_BUFFER,
    DOUBLING_BUFFERS, /* and the next */
    FIRST_SPARE_BUFFER = DOUBLING_BUFFERS + 2,
    BUFFER_COUNT = FIRST_SPARE_BUFFER + VERDICT_BUFFERS,
};

static const double SPECIAL_VALUES[] = {0, 1, -1, 0x1p30, -0x1p30, NAN};

_Static_assert(3 * SAMPLED_ELEMENTS + SAMPLED_LEAVES + SAMPLED_TILES + COUNT_OF(SPECIAL_VALUES) +
                       MOST_SENTINELS <=
                   TRIAL_LANES,
               "every sample has a lane");

/* Elements come first among the samples, then partial results, then totals. */
typedef struct {
    ptrdiff_t leaves, per_leaf, tiles;
    ptrdiff_t first_partial, first_total, end;
} Samples;

static Samples samples_of(const ReducePlan *plan) {
    ptrdiff_t leaves = lesser(plan->result_tiles * plan->leaves, SAMPLED_LEAVES);
    ptrdiff_t tiles = lesser(plan->result_tiles, SAMPLED_TILES);
    ptrdiff_t elements = SAMPLED_ELEMENTS / leaves * leaves;
    return (Samples){leaves,   elements / leaves, tiles,
                     elements, elements + leaves, elements + leaves + tiles};
}

/* Sample k of `count` is at the k-th of so many even steps from the first to the last of `all`. */
static ptrdiff_t place_of_sample(ptrdiff_t sample, ptrdiff_t count, ptrdiff_t all) {
    return count > 1 ? sample * (all - 1) / (count - 1) : 0;
}

/* The inverse, for `count` no greater than `all`; -1 at any other place. */
static ptrdiff_t sample_at(ptrdiff_t place, ptrdiff_t count, ptrdiff_t all) {
    ptrdiff_t sample = all > 1 ? divide_up(place * (count - 1), all - 1) : 0;
    return place_of_sample(sample, count, all) == place ? sample : -1;
}

static ptrdiff_t sample_of_leaf(const Reducer *reducer, Samples samples, ptrdiff_t leaf) {
    const ReducePlan *plan = reducer->plan;
    return sample_at(reducer->tile * plan->leaves + leaf, samples.leaves,
                     plan->result_tiles * plan->leaves);
}

static States buffer(const Reducer *reducer, ptrdiff_t number) {
    return (States){reducer->evidence->memory + number * TRIAL_LANES * reducer->plan->state_size,
                    number ? TRIAL_LANES : 2 * TRIAL_LANES, 0};
}

static States sample(const Reducer *reducer, ptrdiff_t number) {
    return states_plus(buffer(reducer, 0), number);
}

size_t trial_size(const ReducePlan *plan) {
    return plan->grouping == GROUPING_TESTED ? (size_t)plan->state_size * BUFFER_COUNT * TRIAL_LANES
                                             : 0;
}

bool trial_before_leaf(Reducer *reducer, ptrdiff_t leaf) {
    Samples samples = samples_of(reducer->plan);
    ptrdiff_t number = sample_of_leaf(reducer, samples, leaf);
    ptrdiff_t length = reducer->cursor.run_length;
    for (ptrdiff_t each = 0; number >= 0 && each < samples.per_leaf; each++) {
        cursor_aim(&reducer->cursor, samples.per_leaf > 1
                                         ? place_of_sample(each, samples.per_leaf, length)
                                         : place_of_sample(number, samples.leaves, length));
        if (!run_into(reducer, reducer->plan->map,
                      sample(reducer, number * samples.per_leaf + each), 1)) {
            return false;
        }
    }
    if (reducer->plan->compares_floats) {
        nan_watch_start();
    }
    return true;
}

static bool holds_nan(const ReducePlan *plan, States states, ptrdiff_t count) {
    bool found = false;
    for (int32_t state = 0; state < plan->state_count; state++) {
        Type type = plan->states[state].type;
        for (ptrdiff_t at = states.at; type.kind == KIND_FLOAT32 && at < states.at + count; at++) {
            found |= isnan(((const float *)states.base)[at]) != 0;
        }
        for (ptrdiff_t at = states.at; type.kind == KIND_FLOAT64 && at < states.at + count; at++) {
            found |= isnan(((const double *)states.base)[at]) != 0;
        }
        states.base += states.capacity * type.size;
    }
    return found;
}

/* One NaN is enough to spoil `b if b > a else a`, and samples would miss it. The CPU's flag says
 * that a comparison met one, but that may have been in the map, so the leaf is mapped again. */
static bool look_for_nan(Reducer *reducer) {
    Cursor *cursor = &reducer->cursor;
    cursor_enter(cursor);
    do {
        for (ptrdiff_t first = 0; first < cursor->run_length; first += reducer->spare.capacity) {
            ptrdiff_t count = lesser(reducer->spare.capacity, cursor->run_length - first);
            cursor_aim(cursor, first);
            if (!run_into(reducer, reducer->plan->map, reducer->spare, count)) {
                return false;
            }
            if (holds_nan(reducer->plan, reducer->spare, count)) {
                atomic_store_explicit(&reducer->evidence->has_nan, true, memory_order_relaxed);
            }
        }
    } while (cursor_next_row(cursor));
    return true;
}

bool trial_after_leaf(Reducer *reducer, ptrdiff_t leaf, States partial) {
    Samples samples = samples_of(reducer->plan);
    ptrdiff_t number = sample_of_leaf(reducer, samples, leaf);
    if (number >= 0) {
        copy_states(reducer->plan, sample(reducer, samples.first_partial + number), partial, 1);
    }
    return !reducer->plan->compares_floats || !nan_watch_fired() ||
           atomic_load_explicit(&reducer->evidence->has_nan, memory_order_relaxed) ||
           look_for_nan(reducer);
}

void trial_note_totals(const Reducer *reducer, States totals) {
    Samples samples = samples_of(reducer->plan);
    ptrdiff_t number = sample_at(reducer->tile, samples.tiles, reducer->plan->result_tiles);
    if (number >= 0) {
        copy_states(reducer->plan, sample(reducer, samples.first_total + number), totals, 1);
    }
}

static ErrorKind worse(ErrorKind a, ErrorKind b) {
    return a == ERROR_GROUPING || b == ERROR_NONE ? a : b;
}

/* Partial results of noise stay small, and would never meet the cap in min(a + b, 5). So each
 * element is also combined with itself, again and again, but to no more terms than a result has.
 * Every round is tried, and two are added to the samples. */
static ErrorKind try_doubled(const Reducer *reducer, Triples triples, ptrdiff_t elements,
                             ptrdiff_t *count) {
    const ReducePlan *plan = reducer->plan;
    int doublings =
        (int)lesser(63 - __builtin_clzll((unsigned long long)plan->terms), MOST_DOUBLINGS);
    States last = sample(reducer, 0);
    ErrorKind verdict = ERROR_NONE;
    triples.count = elements - 1;
    for (int done = 1; done <= doublings && verdict != ERROR_GROUPING; done++) {
        bool is_kept = done == doublings || done == doublings / 4;
        States next =
            is_kept ? sample(reducer, *count) : buffer(reducer, DOUBLING_BUFFERS + done % 2);
        point(reducer, plan->earlier_slot, last);
        point(reducer, plan->later_slot, last);
        if (!run_into(reducer, plan->combine, next, elements)) {
            return ERROR_GROUPING;
        }
        *count += is_kept ? elements : 0;
        last = triples.x = triples.y = next;
        triples.z = states_plus(next, 1);
        verdict = worse(verdict, trial_verdict(reducer, &triples));
    }
    return verdict;
}

static char *component_at(const ReducePlan *plan, States states, int32_t component) {
    for (int32_t state = 0; state < component; state++) {
        states.base += states.capacity * plan->states[state].type.size;
    }
    return states.base + states.at * plan->states[component].type.size;
}

/* Leaves the component as it is if its type has no such number. */
static void set_number(const ReducePlan *plan, States state, int32_t component, double value) {
    Type type = plan->states[component].type;
    if (type_is_float(type) || (type_is_integer(type) && !isnan(value))) {
        int64_t whole = isnan(value) ? 0 : (int64_t)value;
        char *slots[] = {component_at(plan, state, component),
                         type_is_float(type) ? (char *)&value : (char *)&whole};
        Type given = type_of(type_is_float(type) ? KIND_FLOAT64 : KIND_INT64);
        plain_kernel(OP_CAST, type, given)(slots, 1, &(Step){.arguments = {1}});
    }
}

/* A combiner that filters only one side, such as a + (0 if b == -999 else b), goes wrong at values
 * that may be rare. Its components stand alone, so it makes sense on any numbers. */
static void add_special(const Reducer *reducer, ptrdiff_t *count) {
    const ReducePlan *plan = reducer->plan;
    for (int each = 0; each < COUNT_OF(SPECIAL_VALUES) + plan->sentinel_count; each++) {
        States state = sample(reducer, (*count)++);
        int sentinel = each - COUNT_OF(SPECIAL_VALUES);
        copy_states(plan, state, sample(reducer, 0), 1);
        for (int32_t part = 0; part < lesser(plan->state_count, MOST_NAN_COMPONENTS); part++) {
            Type type = plan->states[part].type;
            if (sentinel < 0) {
                set_number(plan, state, part, SPECIAL_VALUES[each]);
            } else if (type_equal(plan->sentinels[sentinel].type, type)) {
                memcpy(component_at(plan, state, part),
                       reducer->cursor.bindings->scalars + plan->sentinels[sentinel].slot,
                       type.size);
            }
        }
    }
}

static ErrorKind try_nan(const Reducer *reducer, Triples triples) {
    const ReducePlan *plan = reducer->plan;
    ErrorKind verdict = ERROR_NONE;
    triples.y = buffer(reducer, WITH_NAN_BUFFER);
    triples.z = sample(reducer, 1);
    for (int32_t part = 0; part < lesser(plan->state_count, MOST_NAN_COMPONENTS); part++) {
        copy_states(plan, triples.y, sample(reducer, 0), triples.count);
        for (ptrdiff_t lane = 0; lane < triples.count; lane++) {
            set_number(plan, states_plus(triples.y, lane), part, NAN);
        }
        for (int with_start = 0; with_start < 2; with_start++) {
            triples.x = with_start ? triples.start : sample(reducer, 0);
            verdict = worse(verdict, trial_verdict(reducer, &triples));
        }
    }
    return verdict;
}

/* The neutral need not be an identity, so it only ever comes first. */
static ErrorKind try_samples(const Reducer *reducer, Triples triples) {
    const ptrdiff_t third = triples.count / 3, first = -1;
    const ptrdiff_t shifts[][3] = {{0, 0, 0},        {0, 1, 2},     {0, third, 2 * third},
                                   {third, 0, 0},    {0, 0, third}, {first, 0, 0},
                                   {first, 0, third}};
    ErrorKind verdict = ERROR_NONE;
    for (int round = 0; round < COUNT_OF(shifts) && verdict != ERROR_GROUPING; round++) {
        triples.x = shifts[round][0] == first ? triples.start : sample(reducer, shifts[round][0]);
        triples.y = sample(reducer, shifts[round][1]);
        triples.z = sample(reducer, shifts[round][2]);
        verdict = worse(verdict, trial_verdict(reducer, &triples));
    }
    return verdict == ERROR_NONE && atomic_load(&reducer->evidence->has_nan)
               ? try_nan(reducer, triples)
               : verdict;
}

static ErrorKind try_everything(const Reducer *reducer) {
    const ReducePlan *plan = reducer->plan;
    Samples samples = samples_of(plan);
    Triples triples = {.start = buffer(reducer, START_BUFFER),
                       .spare = buffer(reducer, FIRST_SPARE_BUFFER),
                       .count = samples.end,
                       .total_is_nan =
                           holds_nan(plan, sample(reducer, samples.first_total), samples.tiles)};
    ErrorKind verdict = run_into(reducer, plan->start, triples.start, TRIAL_LANES)
                            ? try_doubled(reducer, triples, samples.first_partial, &triples.count)
                            : ERROR_GROUPING;
    if (verdict == ERROR_GROUPING) {
        return verdict;
    }
    if (plan->filters_one_side) {
        add_special(reducer, &triples.count);
    }
    copy_states(plan, sample(reducer, triples.count), sample(reducer, 0), triples.count);
    return worse(verdict, try_samples(reducer, triples));
}

bool trial_run(const Reducer *reducer) {
    ErrorKind verdict = try_everything(reducer);
    Error *error = &reducer->worker->error;
    if (verdict == ERROR_NONE || error->kind == ERROR_HOST) {
        return verdict == ERROR_NONE;
    }
    /* A lookup that failed on a regrouped value might not have in order. */
    error_clear(error);
    return error_set(error, verdict, "%s",
                     verdict == ERROR_NAN_GROUPING
                         ? "the combiner is not associative on NaN: compare with maximum or fmax, "
                           "or replace NaN in map_expr"
                         : "the combiner is not associative: do in map_expr whatever concerns one "
                           "element, as in reduce(0, 'a + b', 'x*x')");
}
