/* Tries a combiner on the neutral and the first few mapped values, grouped both ways. */
#include "lower/formula/formulas.h"

#include "base/numbers.h"
#include "lower/graph/unroll.h"

enum { MOST_ELEMENTS = 8 };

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

static bool is_inexact(const Tensor *tensor) {
    return type_is_float(tensor->type) || type_is_complex(tensor->type);
}

static const Tensor *size_of(Graph *graph, const Tensor *tensor) {
    return graph_cast(graph, apply_ufunc(graph, "absolute", tensor, NULL), type_of(KIND_FLOAT64));
}

static void widen_scale(Trial *trial, const Tensor *const *state) {
    for (int32_t part = 0; state && part < trial->probe->count; part++) {
        if (is_inexact(state[part])) {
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
            is_inexact(left[part])
                ? graph_binary(
                      graph, OP_LESS, allowed,
                      size_of(graph, apply_ufunc(graph, "subtract", left[part], right[part])))
                : apply_ufunc(graph, "not_equal", left[part], right[part]);
        differs = graph_binary(graph, OP_OR, differs, unlike);
    }
    return graph_binary(graph, OP_AND, differs, graph_binary(graph, OP_EQUAL, allowed, allowed));
}

const Tensor *probe_associativity(Graph *graph, const Probe *probe) {
    ptrdiff_t elements = lesser(term_count(probe->mapped[0], probe->axes), MOST_ELEMENTS);
    if (elements < 2 || tensor_size(probe->mapped[0]) == 0) {
        return NULL;
    }
    const Tensor *const *states[MOST_ELEMENTS + 1] = {probe->neutral};
    for (ptrdiff_t number = 0; number < elements; number++) {
        const Tensor **state = ARENA_NEW(graph->arena, const Tensor *, probe->count);
        for (int32_t part = 0; state && part < probe->count; part++) {
            state[part] = element(graph, probe->mapped[part], probe->axes, number);
        }
        states[number + 1] = state;
    }
    Trial trial = {graph, .probe = probe};
    const Tensor *differs = graph_truth(graph, false);
    for (ptrdiff_t first = 0; graph->error->kind == ERROR_NONE && first + 2 <= elements; first++) {
        differs = graph_binary(graph, OP_OR, differs, regrouping_differs(&trial, states + first));
    }
    return differs;
}
