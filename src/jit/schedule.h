/* The nodes of a flow that one stretch of code needs, in order, with where each value dies. The
 * caller owns the Schedule. */
#pragma once

#include "jit/flow.h"

enum { MAX_ACCUMULATORS = 32, NOT_FOLDED = -1, NO_ACCUMULATOR = -1 };

typedef struct {
    Value value;
    int16_t folded;     /* the argument that is read straight from its stream, or NOT_FOLDED */
    int8_t accumulator; /* whose register the result can go straight to, or NO_ACCUMULATOR */
    uint8_t dying;      /* a bit for each argument that no later task reads */
} Task;

typedef struct {
    int length;
    int pressure[BANK_COUNT]; /* the most values alive at once, invariants and states apart */
    int depth;                /* of the longest chain of dependent tasks */
    Task tasks[MAX_NODES];
} Schedule;

/* What the nodes with the role need, invariants apart. Adds `weight` to demand[value] each time
 * an invariant is read. */
void schedule_varying(Schedule *schedule, const Flow *flow, Role role, int weight, int32_t *demand);

/* The invariants in demand, and what they are made from. */
void schedule_invariants(Schedule *schedule, const Flow *flow, const int32_t *demand);
