/* The front end for `einsum`. */
#pragma once

#include "front/numpy/value.h"

/* As np.einsum_path gives it: each step takes some of the operands, by their places among those
 * that are left, and puts their product at the end. */
typedef struct {
    int32_t count;
    const int32_t *places;
} PathEntry;

typedef struct {
    int32_t count; /* 0 multiplies all the operands at once */
    const PathEntry *entries;
} Path;

typedef struct Einsum Einsum;

struct Einsum {
    const char *subscripts;
    int32_t count;
    const Tensor *const *operands;
    const Value *dtype, *alpha, *beta; /* each may be NULL: the common type, 1 and 0 */
    Destination destination;
    /* Asked only once the subscripts are known to be good. May be NULL. */
    bool (*find_path)(Graph *graph, const Einsum *einsum, Path *path);
    void *context;
    bool is_greedy; /* what the path leaves is multiplied in pairs, the cheapest first */
};

/* Without alpha and beta. */
const Tensor *einsum_product(Graph *graph, const Einsum *einsum);

/* Adds it to the graph's results. */
bool lower_einsum(Graph *graph, const Einsum *einsum);
