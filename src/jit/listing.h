/* The nodes of a flow that one stretch of code needs, in order, with where each value dies. The
 * caller owns the Listing. */
#pragma once

#include "jit/flow.h"

enum { MAX_ACCUMULATORS = 32, NOT_FOLDED = -1, NO_ACCUMULATOR = -1 };

typedef struct {
    FlowValue value;
    int16_t folded;     /* the argument that is read straight from its stream, or NOT_FOLDED */
    int8_t accumulator; /* whose register the result can go straight to, or NO_ACCUMULATOR */
    uint8_t dying;      /* a bit for each argument that no later item reads */
    bool is_unused;     /* it is here only because it may fail */
} ListedValue;

typedef struct {
    int length;
    int pressure[BANK_COUNT]; /* the most values alive at once, invariants and states apart */
    int depth;                /* of the longest chain of dependent items */
    ListedValue items[MAX_NODES];
} Listing;

/* What the nodes with the role need, invariants apart. Adds `weight` to demand[value] each time
 * an invariant is read. */
void list_varying(Listing *listing, const Flow *flow, FlowRole role, int weight, int32_t *demand);

/* The invariants in demand, and what they are made from. */
void list_invariants(Listing *listing, const Flow *flow, const int32_t *demand);
