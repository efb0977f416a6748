/* Finds each index's range: the axes where it stands alone, shrunk to keep accesses in bounds. */
#include "lower/loop/parts.h"

#include "base/numbers.h"

static const ptrdiff_t UNBOUNDED = (ptrdiff_t)1 << 56;

/* One subscript of one array. */
typedef struct {
    const Subscript *subscript;
    const char *array;
    int axis;
    ptrdiff_t length;
} Limit;

typedef LIST(Limit) Limits;

static bool read_given(Loop *loop, Index *index) {
    const Argument *argument = walker_argument(&loop->walker, index->symbol);
    index->origin = argument ? RANGE_GIVEN : RANGE_UNKNOWN;
    index->span = (Span){-UNBOUNDED, 1, 2 * UNBOUNDED};
    return !argument || range_span(loop->graph, argument->value, false, -1, &index->span);
}

static bool list_limits(Loop *loop, Limits *limits) {
    for (const LoopSite *site = loop->sites.items; site < loop->sites.items + loop->sites.count;
         site++) {
        for (int axis = 0; site->array && site->subscripts && axis < site->array->rank; axis++) {
            const char *name = loop->syntax->symbols.items[site->node->children[0]->symbol].name;
            if (!LIST_PUSH(
                    loop->graph->arena, *limits,
                    (Limit){&site->subscripts[axis], name, axis, site->array->shape[axis]})) {
                return false;
            }
        }
    }
    return true;
}

static bool measure_lone_indices(Loop *loop, const Limits *limits) {
    const Limit *setters[MAX_INDICES] = {0};
    for (int32_t at = 0; at < limits->count; at++) {
        const Limit *limit = &limits->items[at];
        const Subscript *subscript = limit->subscript;
        int number = subscript->node->kind == NODE_NAME && subscript->indices
                         ? first_index(subscript->indices)
                         : -1;
        if (number < 0 || loop->indices[number].origin == RANGE_GIVEN) {
            continue;
        }
        const Limit *setter = setters[number] = setters[number] ? setters[number] : limit;
        if (setter->length != limit->length) {
            return LOOP_FAIL(
                loop, ERROR_VALUE, subscript->node,
                "the index %.60s runs over axis %d of %.60s with size %td, and over axis %d "
                "of %.60s with size %td; to use a part, give ranges=",
                loop->indices[number].name, setter->axis, setter->array, setter->length,
                limit->axis, limit->array, limit->length);
        }
        loop->indices[number].origin = RANGE_MEASURED;
        loop->indices[number].span = (Span){0, 1, limit->length};
    }
    return true;
}

static IndexSet with_origin(const Loop *loop, IndexSet set, RangeOrigin origin) {
    IndexSet found = 0;
    for (; set; set &= set - 1) {
        found |=
            loop->indices[first_index(set)].origin == origin ? only_index(first_index(set)) : 0;
    }
    return found;
}

/* False if one of the subscript's indices has no values, so that it reads nothing. */
static bool bounds_now(const Loop *loop, const Subscript *subscript, ptrdiff_t *low,
                       ptrdiff_t *high) {
    Span spans[MAX_INDICES];
    for (int number = 0; number < loop->count; number++) {
        spans[number] = loop->indices[number].span;
        if (subscript->indices & only_index(number) && spans[number].count == 0) {
            return false;
        }
    }
    subscript_bounds(subscript, spans, low, high);
    return true;
}

static const char *describe_ranges(const Loop *loop, IndexSet set) {
    Text text = {.arena = loop->graph->arena};
    for (; set; set &= set - 1) {
        const Index *index = &loop->indices[first_index(set)];
        if (index->origin != RANGE_UNKNOWN) {
            text_append(&text, "%s %.40s has size %td and starts at %td",
                        text.length ? "," : ", where", index->name, index->span.count,
                        index->span.start);
        }
    }
    return text_string(&text);
}

static bool report_out_of_bounds(const Loop *loop, const Limit *limit) {
    const Subscript *subscript = limit->subscript;
    return LOOP_FAIL(loop, ERROR_INDEX, subscript->node,
                     "the subscript %s cannot stay within axis %d of %.60s with size %td%s",
                     walker_quote(&loop->walker, subscript->node), limit->axis, limit->array,
                     limit->length, describe_ranges(loop, subscript->indices));
}

/* Keeps the index's values for which the access is in bounds whatever the others are. */
static bool shrink(Loop *loop, const Limit *limit, int number, RangeOrigin origin) {
    Index *index = &loop->indices[number];
    Subscript rest = *limit->subscript;
    ptrdiff_t factor = rest.factors[number];
    ptrdiff_t low = 0;
    ptrdiff_t high = 0;
    rest.indices &= ~only_index(number);
    if (index->span.count == 0 || !bounds_now(loop, &rest, &low, &high)) {
        return true;
    }
    /* -low <= factor * index <= length - 1 - high */
    ptrdiff_t ends[2] = {-low, limit->length - 1 - high};
    ptrdiff_t first = greater(-divide_down(-ends[factor < 0], factor), index->span.start);
    ptrdiff_t last =
        lesser(divide_down(ends[factor > 0], factor), index->span.start + index->span.count - 1);
    if (first > last) {
        return report_out_of_bounds(loop, limit);
    }
    index->span = (Span){first, 1, last - first + 1};
    index->origin = origin;
    return true;
}

/* An index that nothing bounds, but that steps by one through periodic subscripts of one modulus,
 * goes round once. */
static void go_round_once(Loop *loop, const Limits *limits, int number) {
    ptrdiff_t period = 0;
    for (int32_t at = 0; at < limits->count; at++) {
        const Subscript *subscript = limits->items[at].subscript;
        if (subscript->indices & only_index(number)) {
            bool agrees = subscript->modulus && magnitude(subscript->factors[number]) == 1 &&
                          (period == 0 || period == subscript->modulus);
            period = agrees ? subscript->modulus : -1;
        }
    }
    if (period > 0 && !(loop->reduced & only_index(number))) {
        loop->indices[number].origin = RANGE_GIVEN;
        loop->indices[number].span = (Span){0, 1, period};
    }
}

/* An index that only shares subscripts gets what the others leave it, once those are known. */
static bool solve_shared(Loop *loop, const Limits *limits) {
    for (int round = 0; round < loop->count; round++) {
        for (int32_t at = 0; at < limits->count; at++) {
            const Limit *limit = &limits->items[at];
            IndexSet unknown = with_origin(loop, limit->subscript->indices, RANGE_UNKNOWN);
            if (!limit->subscript->modulus && is_single(unknown) &&
                !shrink(loop, limit, first_index(unknown), RANGE_SOLVED)) {
                return false;
            }
        }
    }
    for (int number = 0; number < loop->count; number++) {
        if (loop->indices[number].origin == RANGE_UNKNOWN) {
            go_round_once(loop, limits, number);
        }
    }
    IndexSet unknown = with_origin(loop, all_axes(loop->count), RANGE_UNKNOWN);
    const Index *index = unknown ? &loop->indices[first_index(unknown)] : NULL;
    return !index ||
           error_at(loop->graph->error, ERROR_VALUE, loop->syntax->text,
                    loop->syntax->symbols.items[index->symbol].position,
                    "the range of the index %.60s is ambiguous, as no axis fixes its size; give "
                    "ranges={'%.60s': range(...)}",
                    index->name, index->name);
}

static bool fit(Loop *loop, const Limit *limit) {
    const Subscript *subscript = limit->subscript;
    ptrdiff_t modulus = subscript->modulus;
    ptrdiff_t low = 0;
    ptrdiff_t high = 0;
    if (!bounds_now(loop, subscript, &low, &high)) {
        return true;
    }
    if (modulus) {
        if (low < -UNBOUNDED || high > UNBOUNDED) {
            return LOOP_FAIL(loop, ERROR_OVERFLOW, subscript->node, "this subscript is too large");
        }
        ptrdiff_t turn = divide_down(low, modulus);
        high = turn == divide_down(high, modulus) ? high - turn * modulus : modulus - 1;
        return high < limit->length || report_out_of_bounds(loop, limit);
    }
    if (low >= 0 && high < limit->length) {
        return true;
    }
    IndexSet solved = with_origin(loop, subscript->indices, RANGE_SOLVED);
    IndexSet yielding = solved ? solved : with_origin(loop, subscript->indices, RANGE_MEASURED);
    if (is_single(yielding)) {
        return shrink(loop, limit, first_index(yielding), solved ? RANGE_SOLVED : RANGE_MEASURED);
    }
    if (!yielding) {
        return report_out_of_bounds(loop, limit);
    }
    return LOOP_FAIL(
        loop, ERROR_VALUE, subscript->node,
        "the subscript %s goes from %td to %td, beyond axis %d of %.60s with size %td%s; which "
        "index should shrink is ambiguous, so give ranges=",
        walker_quote(&loop->walker, subscript->node), low, high, limit->axis, limit->array,
        limit->length, describe_ranges(loop, subscript->indices));
}

bool loop_find_ranges(Loop *loop) {
    Limits limits = {0};
    bool found = list_limits(loop, &limits);
    for (int number = 0; found && number < loop->count; number++) {
        found = read_given(loop, &loop->indices[number]);
    }
    found = found && measure_lone_indices(loop, &limits);
    for (int32_t at = 0; found && at < limits.count; at++) {
        const Limit *limit = &limits.items[at];
        IndexSet own = limit->subscript->indices;
        if (is_single(own) && !limit->subscript->modulus && !with_origin(loop, own, RANGE_GIVEN)) {
            found = shrink(loop, limit, first_index(own), RANGE_MEASURED);
        }
    }
    found = found && solve_shared(loop, &limits);
    for (int32_t at = 0; found && at < limits.count; at++) {
        const Limit *limit = &limits.items[at];
        found = fit(loop, limit);
    }
    return found;
}
