/* Decides whether two groupings of three states differ by more than rounding explains. */
#include "exec/reducer.h"

#include <fenv.h>
#include <math.h>

/* Floats may differ by this much of the largest of their component among the states involved, and
 * by NOISE_FACTOR times what rounding upward or downward changes. */
static const double SINGLE_TOLERANCE = 0x1p-14, DOUBLE_TOLERANCE = 0x1p-36, NOISE_FACTOR = 16;

/* Errors may cancel in one lane by chance, so each also gets the others' noise, up to this. */
static const double MOST_SHARED_NOISE = 1e-3;

enum { XY, YZ, LEFT, RIGHT, SPARE_XY, SPARE_YZ, LEFT_UP, RIGHT_UP, LEFT_DOWN, RIGHT_DOWN };

_Static_assert(RIGHT_DOWN + 1 == VERDICT_BUFFERS, "one name for each buffer");

/* One component of the triples. */
typedef struct {
    const ReducePlan *plan;
    const Triples *triples;
    Type type;
    ptrdiff_t before; /* the bytes of the earlier components of one state */
} Component;

static States buffer(const ReducePlan *plan, const Triples *triples, int number) {
    States states = triples->spare;
    states.base += number * states.capacity * plan->state_size;
    return states;
}

static const char *element(const Component *part, States states, ptrdiff_t lane) {
    return states.base + states.capacity * part->before + (states.at + lane) * part->type.size;
}

static const char *computed(const Component *part, int number, ptrdiff_t lane) {
    return element(part, buffer(part->plan, part->triples, number), lane);
}

/* `word` is 1 for an imaginary part. */
static double number_at(Type type, const char *address, int word) {
    switch (type_part(type).kind) {
    case KIND_FLOAT32:
        return ((const float *)address)[word];
    case KIND_FLOAT64:
        return ((const double *)address)[word];
    default:
        return (double)((const long double *)address)[word];
    }
}

/* Infinite if just one is NaN. */
static double distance(const Component *part, const char *a, const char *b) {
    if (!type_is_inexact(part->type)) {
        return memcmp(a, b, part->type.size) ? INFINITY : 0;
    }
    double greatest = 0;
    for (int word = 0; word <= type_is_complex(part->type); word++) {
        double x = number_at(part->type, a, word), y = number_at(part->type, b, word);
        double own = x == y || (isnan(x) && isnan(y)) ? 0 : fabs(x - y);
        greatest = isnan(own) ? INFINITY : own > greatest ? own : greatest;
    }
    return greatest;
}

static double gap(const Component *part, int first, int second, ptrdiff_t lane) {
    return distance(part, computed(part, first, lane), computed(part, second, lane));
}

typedef struct {
    double scale;    /* the largest finite magnitude */
    bool overflowed; /* there is an infinity that is not the neutral's */
    bool makes_nan;
    bool has_nan; /* among the three states */
} Survey;

static Survey survey(const Component *part, ptrdiff_t lane) {
    const Triples *triples = part->triples;
    const char *values[] = {element(part, triples->x, lane), element(part, triples->y, lane),
                            element(part, triples->z, lane), computed(part, XY, lane),
                            computed(part, YZ, lane),        computed(part, LEFT, lane),
                            computed(part, RIGHT, lane)};
    Survey found = {0};
    int words = type_is_inexact(part->type) ? 1 + type_is_complex(part->type) : 0;
    for (int at = 0; at < COUNT_OF(values) * words; at++) {
        double value = number_at(part->type, values[at / words], at % words);
        double neutral = number_at(part->type, element(part, triples->start, 0), at % words);
        found.scale = isfinite(value) && fabs(value) > found.scale ? fabs(value) : found.scale;
        found.overflowed |= isinf(value) && value != neutral;
        found.has_nan |= isnan(value) && at / words < 3;
        found.makes_nan |= isnan(value) && at / words >= 3;
    }
    return found;
}

static double tolerance(const Component *part) {
    return type_part(part->type).kind == KIND_FLOAT32 ? SINGLE_TOLERANCE : DOUBLE_TOLERANCE;
}

static bool plainly_agrees(const Component *part) {
    ptrdiff_t count = part->triples->count;
    const char *left = computed(part, LEFT, 0), *right = computed(part, RIGHT, 0);
    if (memcmp(left, right, count * part->type.size) == 0) {
        return true;
    }
    bool agrees = type_is_inexact(part->type);
    for (ptrdiff_t lane = 0; agrees && lane < count; lane++) {
        double apart = distance(part, left, right);
        agrees = apart == 0 || (isfinite(apart) &&
                                (apart <= tolerance(part) * fabs(number_at(part->type, left, 0)) ||
                                 apart <= tolerance(part) * survey(part, lane).scale));
        left += part->type.size;
        right += part->type.size;
    }
    return agrees;
}

static bool combine_into(const Reducer *reducer, States a, States b, States target,
                         ptrdiff_t count) {
    point(reducer, reducer->plan->earlier_slot, a);
    point(reducer, reducer->plan->later_slot, b);
    return run_into(reducer, reducer->plan->combine, target, count);
}

/* The buffers are `halves` and the next, for x.y and y.z, and `results` and the next. */
static bool group_both_ways(const Reducer *reducer, const Triples *triples, int halves,
                            int results) {
    const ReducePlan *plan = reducer->plan;
    States xy = buffer(plan, triples, halves), yz = buffer(plan, triples, halves + 1);
    return combine_into(reducer, triples->x, triples->y, xy, triples->count) &&
           combine_into(reducer, triples->y, triples->z, yz, triples->count) &&
           combine_into(reducer, xy, triples->z, buffer(plan, triples, results), triples->count) &&
           combine_into(reducer, triples->x, yz, buffer(plan, triples, results + 1),
                        triples->count);
}

static bool measure_noise(const Reducer *reducer, const Triples *triples) {
    int mode = fegetround();
    fesetround(FE_UPWARD);
    bool measured = group_both_ways(reducer, triples, SPARE_XY, LEFT_UP);
    fesetround(FE_DOWNWARD);
    measured = measured && group_both_ways(reducer, triples, SPARE_XY, LEFT_DOWN);
    fesetround(mode);
    return measured;
}

/* An integer that a rounding decides, such as the position of the larger of two sums, has infinite
 * noise. */
static double noise(const Component *part, ptrdiff_t lane) {
    return fmax(gap(part, LEFT_UP, LEFT_DOWN, lane), gap(part, RIGHT_UP, RIGHT_DOWN, lane));
}

/* Sets a bit for each lane of each kind. */
typedef struct {
    uint64_t differing, overflowed, with_nan, making_nan;
} Findings;

static void examine(const Component *part, Findings *findings) {
    double scales[TRIAL_LANES];
    double shared = 0;
    for (ptrdiff_t lane = 0; lane < part->triples->count; lane++) {
        Survey found = survey(part, lane);
        findings->overflowed |= (uint64_t)found.overflowed << lane;
        findings->with_nan |= (uint64_t)found.has_nan << lane;
        findings->making_nan |= (uint64_t)found.makes_nan << lane;
        scales[lane] = found.scale;
        shared = found.scale > 0 ? fmax(shared, noise(part, lane) / found.scale) : shared;
    }
    double relative = tolerance(part) + NOISE_FACTOR * fmin(shared, MOST_SHARED_NOISE);
    for (ptrdiff_t lane = 0; lane < part->triples->count; lane++) {
        double allowed = relative * scales[lane] + NOISE_FACTOR * noise(part, lane);
        findings->differing |= (uint64_t)(gap(part, LEFT, RIGHT, lane) > allowed) << lane;
    }
}

static Component next_component(Component part, int32_t state) {
    part.before += part.type.size;
    part.type = part.plan->states[state].type;
    return part;
}

ErrorKind trial_verdict(const Reducer *reducer, const Triples *triples) {
    const ReducePlan *plan = reducer->plan;
    if (!group_both_ways(reducer, triples, XY, LEFT)) {
        return ERROR_GROUPING;
    }
    bool agrees = true;
    Component part = {plan, .triples = triples};
    for (int32_t state = 0; agrees && state < plan->state_count; state++) {
        part = next_component(part, state);
        agrees = plainly_agrees(&part);
    }
    if (agrees || !measure_noise(reducer, triples)) {
        return agrees ? ERROR_NONE : ERROR_GROUPING;
    }
    Findings findings = {0};
    part = (Component){plan, .triples = triples};
    for (int32_t state = 0; state < plan->state_count; state++) {
        part = next_component(part, state);
        examine(&part, &findings);
    }
    /* Made-up values may meet a 0/0 that the call's own did not. */
    uint64_t singular = triples->total_is_nan ? 0 : findings.making_nan & ~findings.with_nan;
    uint64_t failing = findings.differing & ~findings.overflowed & ~singular;
    return failing & ~findings.with_nan ? ERROR_GROUPING
           : failing                    ? ERROR_NAN_GROUPING
                                        : ERROR_NONE;
}
