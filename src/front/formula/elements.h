/* The elements that `reduce` maps: their space, the index `i`, `x[i]`, and `range`. */
#pragma once

#include "front/formula/formulas.h"

typedef struct {
    const Value *value;  /* the map's, perhaps a tuple; its tensors broadcast to the space */
    const Tensor *space; /* only its shape counts */
} Elements;

bool map_elements(Graph *graph, const CustomReduction *reduction, Elements *elements);

/* A value as a list: a tuple's items, or itself. */
static inline int32_t part_count(const Value *value) {
    return value->kind == VALUE_TUPLE ? value->count : 1;
}

static inline const Value *part_of(const Value *value, int32_t index) {
    return value->kind == VALUE_TUPLE ? value->items[index] : value;
}

/* Starts a walker in the language of `reduce`'s texts. */
bool start_reduce_walker(Walker *walker, Graph *graph, const Formula *formula,
                         const Argument *arguments);
