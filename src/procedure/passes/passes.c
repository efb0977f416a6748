#include "procedure/passes/passes.h"

void optimise_procedure(Builder *builder, const Machine *machine) {
    simplify_procedure(builder);
    hoist_checks(builder, machine);
    find_obstacles(builder);
    make_strips(builder, machine);
    carry_elements(builder);
    mark_time_loops(builder);
    mark_shared_loops(builder, machine);
    choose_lanes(builder, machine);
    complete_loops(builder);
    list_captured(builder);
}
