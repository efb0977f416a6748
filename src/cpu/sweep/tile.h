/* Chooses the run and the boxes of a map. Any choice gives the same bits. */
#pragma once

#include "cpu/sweep/sweep.h"

/* The first of the axes, no earlier than `first`, that together make a run worth a kernel call. */
int tile_run_start(const Nest *nest, int first);

/* The same for a map, whose run also takes in the further axes that cost nothing. */
int tile_map_run_start(const Nest *nest);

/* The axis along which the operand's memory runs, if it moves along the last axis but does not run
 * along it; else -1. */
int tile_crossing_axis(const Nest *nest, const Operand *operand);

/* Lengthens the box along axes [first, end), innermost first, until it has about `elements`. */
void tile_fill(Sweep *sweep, int first, int end, ptrdiff_t elements);

/* How many elements a box should have when operands are packed from along its run. */
ptrdiff_t tile_packed_elements(const Sweep *sweep);

/* Whether the operand's memory runs along an axis outside the run. */
bool tile_is_crossed(const Sweep *sweep, const Operand *operand);

/* Sets the sweep's tile. `task_elements` is the most that one worker should take at a time.
 * `uses_scratch` is false where packers copy from array to array. */
void tile_choose(Sweep *sweep, Planner *planner, ptrdiff_t task_elements, bool uses_scratch);
