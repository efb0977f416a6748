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

/* needs.c: lists in the routine what a call must provide for the job, and must check. */
bool list_needs(Routine *routine, const Schedule *schedule, const Job *job, JobGroup group);

/* explain.c: what `explain` says of a job before its plan. */
void describe_job(const Planner *planner, const Schedule *schedule, const Job *job,
                  const Driver *driver);
