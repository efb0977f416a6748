#include "lower/values/associativity.h"

#include "lower/graph/unroll.h"
#include "lower/values/builtins.h"

/* Data is often sorted, so some values are taken from further on. */
enum { FIRST_SAMPLES = 4, LATER_SAMPLES = 4, SAMPLES = FIRST_SAMPLES + LATER_SAMPLES };

_Static_assert(4 * (SAMPLES + FIRST_SAMPLES - 2) <= MOST_PROBE_COMBINES, "four for each triple");

/* Relative to the largest value involved. Rounding stays far below it. */
static const double PLAIN_DIFFERENCE = 0.01;

typedef struct {
    Graph *graph;
    const Probe *probe;
    const Tensor *scale; /* float64; NaN or infinite if any value was */
} Trial;

static const Tensor *element(Graph *graph, const Tensor *tensor, uint64_t axes, ptrdiff_t number) {
    const Tensor *terms = graph_term(graph, tensor, axes, number);
    return graph_view(graph, terms, 0, NULL, graph_new_map(graph, terms, 0));
}

static const Tensor *size_of(Graph *graph, const Tensor *tensor) {
    return graph_cast(graph, apply_ufunc(graph, "absolute", tensor, NULL), type_of(KIND_FLOAT64));
}

static void widen_scale(Trial *trial, const Tensor *const *state) {
    for (int32_t part = 0; state && part < trial->probe->count; part++) {
        if (type_is_inexact(state[part]->type)) {
            trial->scale = graph_binary(trial->graph, OP_MAXIMUM, trial->scale,
                                        size_of(trial->graph, state[part]));
        }
    }
}

static const Tensor *const *combine(Trial *trial, const Tensor *const *a, const Tensor *const *b) {
    const Tensor **combined = ARENA_NEW(trial->graph->arena, const Tensor *, trial->probe->count);
    if (!a || !b || !combined || !trial->probe->combine(trial->probe->context, a, b, combined)) {
        return NULL;
    }
    widen_scale(trial, combined);
    return combined;
}

static const Tensor *regrouping_differs(Trial *trial, const Tensor *const *const *states) {
    Graph *graph = trial->graph;
    trial->scale = graph_real(graph, type_of(KIND_FLOAT64), 0);
    for (int index = 0; index < 3; index++) {
        widen_scale(trial, states[index]);
    }
    const Tensor *const *left = combine(trial, combine(trial, states[0], states[1]), states[2]);
    const Tensor *const *right = combine(trial, states[0], combine(trial, states[1], states[2]));
    const Tensor *differs = graph_truth(graph, false);
    const Tensor *allowed =
        graph_binary(graph, OP_MULTIPLY, trial->scale,
                     graph_real(graph, type_of(KIND_FLOAT64), PLAIN_DIFFERENCE));
    for (int32_t part = 0; left && right && part < trial->probe->count; part++) {
        const Tensor *unlike =
            type_is_inexact(left[part]->type)
                ? graph_binary(
                      graph, OP_LESS, allowed,
                      size_of(graph, apply_ufunc(graph, "subtract", left[part], right[part])))
                : apply_ufunc(graph, "not_equal", left[part], right[part]);
        differs = graph_binary(graph, OP_OR, differs, unlike);
    }
    return graph_binary(graph, OP_AND, differs, graph_binary(graph, OP_EQUAL, allowed, allowed));
}

static bool is_plain_operation(const Tensor *tensor, int32_t part) {
    if (tensor->kind != TENSOR_OPERATION || !operation_has(tensor->opcode, COMMUTES)) {
        return false;
    }
    const Tensor *a = tensor->arguments[0];
    const Tensor *b = tensor->arguments[1];
    return a != b && a->kind == TENSOR_PARAMETER && b->kind == TENSOR_PARAMETER &&
           a->component == part && b->component == part;
}

static bool is_worth_trying(const Probe *probe) {
    bool is_plain = true;
    for (int32_t part = 0; part < probe->count; part++) {
        if (probe->combined[part]->can_fail) {
            return false; /* values that it was never meant for might be out of bounds */
        }
        is_plain &= is_plain_operation(probe->combined[part], part);
    }
    return !is_plain && term_count(probe->mapped[0], probe->axes) > 1 &&
           tensor_size(probe->mapped[0]) > 0;
}

static const Tensor *const *sample(Graph *graph, const Probe *probe, ptrdiff_t number) {
    ptrdiff_t terms = term_count(probe->mapped[0], probe->axes);
    if (number >= FIRST_SAMPLES && terms > SAMPLES) {
        number = terms - 1 - (SAMPLES - 1 - number) * ((terms - FIRST_SAMPLES) / LATER_SAMPLES);
    }
    const Tensor **state = ARENA_NEW(graph->arena, const Tensor *, probe->count);
    for (int32_t part = 0; state && part < probe->count; part++) {
        state[part] = element(graph, probe->mapped[part], probe->axes, number);
    }
    return graph->error->kind == ERROR_NONE ? state : NULL;
}

const Tensor *probe_associativity(Graph *graph, const Probe *probe) {
    if (!is_worth_trying(probe)) {
        return NULL;
    }
    ptrdiff_t terms = term_count(probe->mapped[0], probe->axes);
    const Tensor *const *states[SAMPLES + 1] = {probe->neutral};
    Trial trial = {graph, .probe = probe};
    const Tensor *differs = graph_truth(graph, false);
    for (ptrdiff_t last = 1; last <= SAMPLES && last <= terms; last++) {
        states[last] = sample(graph, probe, last - 1);
        /* Taken twice, one value that passes the test in a + (b > 0.5) is enough. */
        const Tensor *const *repeated[] = {states[last - 1], states[last], states[last]};
        differs = graph_binary(graph, OP_OR, differs, regrouping_differs(&trial, repeated));
        if (last >= 2 && last < FIRST_SAMPLES) {
            differs =
                graph_binary(graph, OP_OR, differs, regrouping_differs(&trial, states + last - 2));
        }
    }
    return differs;
}
