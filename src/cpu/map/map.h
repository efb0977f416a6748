/* The map driver: one program at every point of a nest. */
#pragma once

#include "cpu/sweep/driver.h"

typedef struct {
    Work work;
    Program program;
    bool in_place;      /* an output may be the very memory of an input */
    bool gives_results; /* rather than temporaries, which are new memory and soon read again */
    ptrdiff_t slabs;    /* how many times it runs in a call, on other rows; 0 counts as 1 */
} MapWork;

Pass *map_plan(Planner *planner, MapWork *map);
