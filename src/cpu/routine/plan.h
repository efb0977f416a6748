/* The CPU as a back end: what it tells the rewrites, and how it turns a schedule into a routine. */
#pragma once

#include "cpu/routine/routine.h"
#include "cpu/sweep/driver.h"
#include "ir/device.h"

/* device.c */
Device cpu_device(Isa isa);

/* plan.c: fills a routine whose arena is the planner's. The routine is to be freed whether or not
 * this succeeds, and does not refer to the schedule. */
bool routine_plan(Planner *planner, const Schedule *schedule, Routine *routine);

/* accesses.c: lists in the routine how the job with this number touches the caller's arrays. */
bool list_accesses(Routine *routine, const Schedule *schedule, int32_t number, bool in_slabs);

/* explain.c: what `explain` says of a job before its plan. */
void describe_job(const Planner *planner, const Schedule *schedule, const Job *job,
                  const Driver *driver);
