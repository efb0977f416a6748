/* The map driver: one program at every point of a nest. */
#pragma once

#include "exec/pass.h"

typedef struct {
    Work work;
    Program program;
    bool in_place;      /* an output may be the very memory of an input */
    bool outputs_exist; /* and were not just allocated, so that bypassing the caches can pay */
} MapWork;

Pass *map_plan(Planner *planner, MapWork *map);
