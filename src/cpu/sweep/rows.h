/* In `table[k, :]` the index is the same along a row, so the lookup is a copy of contiguous memory.
 * Such a lookup leaves the program and becomes an operand, which is packed like any other. What is
 * rewritten lives in the arena. */
#pragma once

#include "cpu/sweep/driver.h"

/* Rewrites the job and the nest of a map or a reduction. False when memory is short. */
bool rows_become_operands(Arena *arena, Assignment *assignment);
