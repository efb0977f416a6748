/* Builds graphs by hand, most of them wrong, and prints what the verifier says of each. */
#include "graph/combiner.h"
#include "graph/rebuild.h"

#include <stdio.h>

static const Tensor *sum_with(Graph *graph, const Tensor *x, Type state, RegionKind kind) {
    Combiner combiner = graph_combiner(graph, 1, &state);
    const Tensor *other =
        graph_parameter(graph, graph_region(graph, kind, 2, (Type[]){state, state}), 1);
    const Tensor *combined = graph_binary(graph, OP_ADD, earlier_state(graph, &combiner, 0), other);
    const Tensor *total = NULL;
    combiner.combined = &combined;
    return graph_reduce(graph, &x, 1, &combiner, &total) ? total : NULL;
}

enum { CASE_COUNT = 8 };

static const Tensor *build(Graph *graph, const Tensor *x, int number) {
    Type integer = type_of(KIND_INT64);
    Combiner combiner = graph_combiner(graph, 1, &x->type);
    const Tensor *values[CASE_COUNT] = {
        sum_with(graph, x, x->type, REGION_COMBINER),
        graph_binary(graph, OP_ADD, x, graph_integer(graph, integer, 1)),
        graph_binary(graph, OP_AND, x, x),
        graph_unary(graph, OP_ADD, x),
        graph_view(graph, graph_unary(graph, OP_SQRT, x), 1, x->shape, (ptrdiff_t[]){1, 1}),
        earlier_state(graph, &combiner, 0),
        sum_with(graph, x, x->type, REGION_TERM),
        sum_with(graph, x, integer, REGION_COMBINER),
    };
    return values[number];
}

int main(void) {
    for (int number = 0; number < CASE_COUNT; number++) {
        Error error;
        error_clear(&error);
        Arena arena = {.error = &error};
        Graph graph = {&arena, &arena, &error, .buffer_count = 1};
        Layout layout = {type_of(KIND_FLOAT64), 1, (ptrdiff_t[]){5}, .strides = (ptrdiff_t[]){8}};
        const Tensor *value = build(&graph, graph_array(&graph, 0, &layout, "x"), number);
        bool added = graph_add_result(&graph, (Result){value, .order = 'K'});
        const char *fault = added ? graph_find_fault(&graph) : error.message;
        puts(fault ? fault : "none");
        arena_free(&arena);
    }
    return 0;
}
