/* Joins a job's programs into one, so that a state passes between them in registers. A composer's
 * memory is freed when it compiles. */
#pragma once

#include "cpu/fold/states.h"

typedef struct {
    const StateShape *shape;
    Planner *planner;
    Arena arena;
    ProgramBuilder builder;
    int32_t *by_slot;   /* as for program_inline; NULL after an error */
    int32_t slot_count; /* the job's, and those that were added */
} Composer;

/* The program may use `more_slots` after the job's own. */
void compose_start(Composer *composer, Planner *planner, const Job *job, const StateShape *shape,
                   int32_t more_slots);

void compose_run(Composer *composer, const Program *program);

/* The state that the last program gave becomes the next one's earlier or later state. */
void compose_pass(Composer *composer, int group);

/* The next program's earlier or later state is loaded from the slots that start here. */
void compose_load(Composer *composer, int group, int32_t first_slot);

/* The program stores `count` of the job's outputs. NULL as from sweep_compile_paced. */
const Kernel *compose_finish(Composer *composer, Sweep *sweep, const Operand *outputs,
                             int32_t count, Pace pace);

/* The combiner of a loaded state and the element that `term` maps, which is in that group of slots.
 */
const Kernel *compile_accumulate(Planner *planner, Sweep *sweep, const Job *job,
                                 const StateShape *shape, ProgramRole term, int group);

/* The combiner at PACE_CHAIN, from the one earlier state; or at PACE_INDICES or PACE_OFFSETS, whose
 * slots follow the job's own. With a `term`, the later state is mapped from the element rather than
 * loaded. NULL as from sweep_compile_paced. */
const Kernel *compile_one_by_one(Planner *planner, Sweep *sweep, const Job *job,
                                 const StateShape *shape, const Program *term, Pace pace);
