#include "schedule/draft.h"

static bool arrange(Scheduler *scheduler) {
    const Graph *graph = scheduler->graph;
    *scheduler->schedule = (Schedule){.argument_count = graph->buffer_count - graph->new_count,
                                      .buffer_count = graph->buffer_count,
                                      .scalars = graph->scalars.items,
                                      .scalars_size = (size_t)graph->scalars.count,
                                      .overlap = scheduler->options.overlap};
    return find_jobs(scheduler) && build_programs(scheduler) && order_jobs(scheduler) &&
           find_groups(scheduler);
}

bool graph_schedule(Graph *graph, ScheduleOptions options, Schedule *schedule) {
    Scheduler scheduler = {graph, options, schedule, .shares_costly = !options.in_chunks};
    bool arranged = arrange(&scheduler);
    if (arranged && scheduler.sharing_wastes_memory) {
        arranged = arrange(&(Scheduler){graph, options, schedule, .shares_costly = false});
    }
    bool *varies = arranged ? ARENA_NEW(graph->arena, bool, graph->scalars.count) : NULL;
    for (int32_t id = 0; varies && id < graph->tensors.count; id++) {
        if (graph->tensors.items[id]->flags & TENSOR_VARIES) {
            varies[graph->tensors.items[id]->offset] = true;
        }
    }
    schedule->varies = varies;
    return varies && graph->error->kind == ERROR_NONE;
}
