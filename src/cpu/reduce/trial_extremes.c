/* The states at which a combiner is most likely to go wrong, and which samples would miss: made-up
 * ones, or the extremes of the call's own elements. */
#include "cpu/reduce/reducer.h"
#include "kernels/plain/plain.h"

#include <math.h>

enum { MOST_VARIED = 8 }; /* components; any later ones keep an element's value */

static const double SPECIAL_VALUES[] = {0, 1, -1, 0.3, 7, -7, 1000, -1000, 0x1p30, -0x1p30, NAN};

enum { LEAST, GREATEST, WITH_NAN, EXTREME_KINDS };

_Static_assert(EXTREME_KINDS *MOST_VARIED + COUNT_OF(SPECIAL_VALUES) + MOST_SENTINELS <=
                   TRIAL_LANES,
               "every state has a lane");

typedef struct {
    double least, greatest;
} ValueBounds;

static int32_t varied_count(const ReducePlan *plan) {
    return (int32_t)lesser(plan->state_count, MOST_VARIED);
}

static void convert(void *target, Type to, const void *source, Type from, ptrdiff_t count) {
    plain_step(OP_CAST, to, from)((char *[]){target, (char *)source}, count,
                                  &(Step){.arguments = {1}});
}

bool trial_read_reals(const ReducePlan *plan, States states, int32_t component, ptrdiff_t count,
                      double *reals) {
    Type type = plan->states[component].type;
    bool is_real = type_is_number(type) && !type_is_complex(type);
    if (is_real) {
        convert(reals, type_of(KIND_FLOAT64), component_at(plan, states, component), type, count);
    }
    return is_real;
}

/* Leaves the component as it is if its type has no such number. */
static void set_number(const ReducePlan *plan, States state, int32_t component, double value) {
    Type type = plan->states[component].type;
    char *place = component_at(plan, state, component);
    if (type_is_float(type)) {
        convert(place, type, &value, type_of(KIND_FLOAT64), 1);
    } else if (type_is_integer(type) && fabs(value) < 0x1p63) {
        convert(place, type, &(int64_t){(int64_t)value}, type_of(KIND_INT64), 1);
    }
}

/* Special numbers and the combiner's own constants, in each component whose bounds, if given, hold
 * them. NaN is tried only on a combiner that may be meant to skip it. */
static ptrdiff_t list_special(const Reducer *reducer, States list, States element,
                              const ValueBounds *bounds) {
    const ReducePlan *plan = reducer->plan;
    ptrdiff_t count = 0;
    for (int each = -plan->sentinel_count; each < COUNT_OF(SPECIAL_VALUES); each++) {
        double value = each < 0 ? 0 : SPECIAL_VALUES[each];
        if (each < 0) {
            const Instruction *sentinel = &plan->sentinels[~each];
            convert(&value, type_of(KIND_FLOAT64),
                    reducer->cursor.bindings->scalars + sentinel->slot, sentinel->type, 1);
        }
        copy_states(plan, states_plus(list, count), element, 1);
        bool is_listed = false;
        for (int32_t part = 0; part < varied_count(plan); part++) {
            if (bounds ? bounds[part].least < value && value < bounds[part].greatest
                       : !isnan(value) || plan->tests_equality) {
                set_number(plan, states_plus(list, count), part, value);
                is_listed = true;
            }
        }
        count += is_listed;
    }
    return count;
}

ptrdiff_t trial_list_special(const Reducer *reducer, States list, States element) {
    return list_special(reducer, list, element, NULL);
}

/* Times too, with NaT as NaN. */
static bool read_ordered(const ReducePlan *plan, States states, int32_t component, ptrdiff_t count,
                         double *reals) {
    if (!type_is_time(plan->states[component].type)) {
        return trial_read_reals(plan, states, component, count, reals);
    }
    const int64_t *counts = (const int64_t *)component_at(plan, states, component);
    for (ptrdiff_t at = 0; at < count; at++) {
        reals[at] = counts[at] == INT64_MIN ? NAN : (double)counts[at];
    }
    return true;
}

typedef struct {
    const ReducePlan *plan;
    States list;
    ValueBounds bounds[MOST_VARIED];
} ExtremesSoFar;

static void note_extremes(void *context, States elements, ptrdiff_t count) {
    ExtremesSoFar *found = context;
    const ReducePlan *plan = found->plan;
    double reals[TRIAL_LANES];
    for (int32_t part = 0; part < varied_count(plan); part++) {
        ValueBounds *own = &found->bounds[part];
        ptrdiff_t length = read_ordered(plan, elements, part, count, reals) ? count : 0;
        for (ptrdiff_t at = 0; at < length; at++) {
            double value = reals[at];
            if ((value >= own->least && value <= own->greatest) || isinf(value)) {
                continue;
            }
            int kind = isnan(value) ? WITH_NAN : value < own->least ? LEAST : GREATEST;
            copy_states(plan, states_plus(found->list, EXTREME_KINDS * part + kind),
                        states_plus(elements, at), 1);
            *own = (ValueBounds){fmin(own->least, value), fmax(own->greatest, value)};
        }
    }
}

static bool visit_leaf(Reducer *reducer, ElementVisitor *visit, void *context) {
    Cursor *cursor = &reducer->cursor;
    do {
        for (ptrdiff_t first = 0; first < cursor->run_length; first += reducer->spare.capacity) {
            ptrdiff_t count = lesser(reducer->spare.capacity, cursor->run_length - first);
            cursor_aim(cursor, first);
            if (!run_into(reducer, reducer->plan->map, reducer->spare, count)) {
                return false;
            }
            for (ptrdiff_t at = 0; at < count; at += TRIAL_LANES) {
                visit(context, states_plus(reducer->spare, at), lesser(TRIAL_LANES, count - at));
            }
        }
    } while (cursor_next_row(cursor));
    return worker_continues(reducer->worker, reducer->plan->leaf_cost);
}

bool trial_visit_elements(Reducer *reducer, ElementVisitor *visit, void *context) {
    const ReducePlan *plan = reducer->plan;
    for (ptrdiff_t unit = 0; unit < plan->result_tiles * plan->leaves; unit++) {
        reducer_enter(reducer, unit / plan->leaves, unit % plan->leaves);
        if (!visit_leaf(reducer, visit, context)) {
            return false;
        }
    }
    return true;
}

ptrdiff_t trial_list_extremes(Reducer *reducer, States list, States element) {
    const ReducePlan *plan = reducer->plan;
    ptrdiff_t count = (ptrdiff_t)EXTREME_KINDS * varied_count(plan);
    ExtremesSoFar found = {plan, .list = list};
    ValueBounds *bounds = found.bounds;
    for (int32_t part = 0; part < MOST_VARIED; part++) {
        double first = 0;
        bool is_known = part < varied_count(plan) &&
                        trial_read_reals(plan, element, part, 1, &first) && isfinite(first);
        bounds[part] = is_known ? (ValueBounds){first, first} : (ValueBounds){INFINITY, -INFINITY};
    }
    for (ptrdiff_t each = 0; each < count; each++) {
        copy_states(plan, states_plus(list, each), element, 1);
    }
    if (!trial_visit_elements(reducer, note_extremes, &found)) {
        return -1;
    }
    /* Where components depend on each other, a state with one of them changed may mean nothing. */
    return count + (plan->mixes_components
                        ? 0
                        : list_special(reducer, states_plus(list, count), element, bounds));
}
