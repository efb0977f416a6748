#include "cpu/sweep/pass.h"

#include "base/memory.h"

const Kernel *planner_compile(Planner *planner, const Program *program, bool streaming) {
    Target target = planner->target;
    target.streaming = streaming && target.emit;
    return planner_compile_for(planner, program, target);
}

const Kernel *planner_compile_for(Planner *planner, const Program *program, Target target) {
    Kernel *kernel = kernel_cache_get(planner->cache, program, target, planner->arena->error);
    if (kernel && !LIST_PUSH(planner->arena, planner->kernels, kernel)) {
        kernel_release(kernel);
        return NULL;
    }
    return kernel;
}

int planner_workers(const Planner *planner, const Work *work, double cost) {
    return work->serial ? 1 : team_size(&(Runtime){.threads = planner->threads}, cost);
}

bool scratch_acquire(Scratch *scratch, size_t size, Error *error) {
    scratch->start = size <= STACK_SCRATCH ? scratch->local : memory_borrow(size);
    return scratch->start || error_no_memory(error);
}

void scratch_release(Scratch *scratch) {
    if (scratch->start != scratch->local) {
        memory_give_back(scratch->start);
    }
}
