/* Turns a graph into a routine. Slices and transposes are pushed to the arrays, and everything is
 * fused into one pass but for reductions whose results are used, and costly tensors that are much
 * smaller than the pass. Passes that write the caller's arrays run last in their phase. */
#pragma once

#include "cpu/routine/overlap.h"
#include "graph/graph.h"

/* Fills a routine whose arena is the graph's lasting one and the planner's. The routine is right
 * for calls whose overlap is no worse than `overlap`, and is to be freed whether or not this
 * succeeds. */
bool schedule(Graph *graph, Planner *planner, Overlap overlap, Routine *routine);
