/* A driver plans the jobs of one kind as passes. Each has a folder, and a row in routine/plan.c. */
#pragma once

#include "cpu/sweep/pass.h"

/* A job, or the rows of it that one slab has. */
typedef struct {
    const Schedule *schedule;
    const Job *job;
    Work work;       /* the driver's to rewrite; it lives in the routine's arena */
    ptrdiff_t slabs; /* how many times it runs in a call; 0 if the job is whole */
} Assignment;

typedef struct {
    /* NULL after an error. */
    Pass *(*plan)(Planner *planner, const Assignment *assignment);
    /* What `explain` calls the job, the programs that it shows, and each group of first slots. An
     * output without a name here has its place's. */
    const char *name;
    const char *titles[PROGRAM_COUNT];
    const char *slot_names[SLOT_GROUP_COUNT];
} Driver;

extern const Driver map_driver, reduce_driver, contract_driver, scatter_driver, scan_driver,
    window_driver, group_driver, select_driver;
