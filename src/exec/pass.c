#include "exec/pass.h"

#include "base/memory.h"

const Kernel *planner_compile(Planner *planner, const Program *program, bool streaming) {
    Target target = planner->target;
    target.streaming = streaming && target.emit;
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
    /* Aligned here, because glibc maps a large aligned block afresh for every call. */
    bool is_small = size <= STACK_SCRATCH;
    scratch->block = is_small ? NULL : memory_allocate(size + CACHE_LINE);
    if (!is_small && !scratch->block) {
        return error_no_memory(error);
    }
    scratch->start =
        is_small ? scratch->local : scratch->block + -(uintptr_t)scratch->block % CACHE_LINE;
    return true;
}

void scratch_release(Scratch *scratch) {
    if (scratch->block) {
        memory_free(scratch->block);
    }
}
