#include "cpu/routine/routine.h"

#include "base/memory.h"
#include "base/numbers.h"

#include <string.h>
#include <sys/mman.h>

enum { SMALL_TEMPORARIES = 1024, HUGE_PAGES_FROM = 4 << 20 };

typedef struct {
    const Routine *routine;
    char **buffers;
    Bindings bindings;
    int32_t stage;
    int32_t next_temporary; /* they are listed by their first stage */
    size_t small_used;
    _Alignas(CACHE_LINE) char small[SMALL_TEMPORARIES];
} Execution;

typedef struct {
    const Execution *call;
    char *scratch;
    size_t worker_size, pass_scratch;
} SlabRun;

static char *allocate_temporary(Execution *call, size_t size) {
    size = round_up(size ? size : 1, _Alignof(max_align_t));
    if (size <= SMALL_TEMPORARIES - call->small_used) {
        call->small_used += size;
        return call->small + call->small_used - size;
    }
    char *start = memory_borrow(size);
#ifdef MADV_HUGEPAGE
    if (start && size >= HUGE_PAGES_FROM) {
        size_t head = -(uintptr_t)start % PAGE;
        (void)madvise(start + head, size - head, MADV_HUGEPAGE);
    }
#endif
    return start;
}

static void free_temporary(Execution *call, const Temporary *temporary) {
    char *start = call->buffers[temporary->buffer];
    if ((uintptr_t)start - (uintptr_t)call->small >= SMALL_TEMPORARIES) {
        memory_give_back(start);
    }
    call->buffers[temporary->buffer] = NULL;
}

static bool open_stage(Execution *call, Error *error) {
    const Routine *routine = call->routine;
    for (; call->next_temporary < routine->temporaries.count; call->next_temporary++) {
        const Temporary *temporary = &routine->temporaries.items[call->next_temporary];
        if (temporary->first_stage > call->stage) {
            break;
        }
        char *start = temporary->per_worker ? NULL : allocate_temporary(call, temporary->size);
        if (!start && !temporary->per_worker) {
            return error_set(error, ERROR_MEMORY, "cannot allocate %zu bytes for a partial result",
                             temporary->size);
        }
        call->buffers[temporary->buffer] = start;
    }
    const Stage *stage = &routine->stages.items[call->stage];
    for (int32_t index = stage->first_table; index < stage->end_table; index++) {
        const TableSource *source = &routine->tables.items[index];
        ((Table *)(call->bindings.scalars + source->scalar_offset))->data =
            address_plus(call->buffers[source->buffer], source->offset);
    }
    return true;
}

static void close_stage(Execution *call) {
    const Stage *stage = &call->routine->stages.items[call->stage];
    for (int32_t index = 0; index < stage->ended.count; index++) {
        free_temporary(call, &call->routine->temporaries.items[stage->ended.items[index]]);
    }
}

/* Gives a worker its own copy of the buffers, with its slab's temporaries placed after it. Returns
 * the size of both; with no `start`, only measures. */
static size_t place_slab_buffers(const Execution *call, char *start) {
    const Routine *routine = call->routine;
    const Stage *stage = &routine->stages.items[call->stage];
    size_t size = routine->buffer_count * sizeof(char *);
    if (start) {
        memcpy(start, (const void *)call->buffers, size);
    }
    size = round_up(size, CACHE_LINE);
    for (int32_t index = 0; index < stage->ended.count; index++) {
        const Temporary *temporary = &routine->temporaries.items[stage->ended.items[index]];
        if (temporary->per_worker) {
            if (start) {
                ((char **)start)[temporary->buffer] = start + size;
            }
            size += round_up(temporary->size, CACHE_LINE) + CACHE_LINE;
        }
    }
    return size;
}

static bool run_slab(void *context, Worker *worker, ptrdiff_t slab) {
    const SlabRun *run = context;
    const Stage *stage = &run->call->routine->stages.items[run->call->stage];
    char *scratch = run->scratch + worker->index * run->worker_size;
    char *own = scratch + run->pass_scratch;
    place_slab_buffers(run->call, own);
    Bindings bindings = run->call->bindings;
    bindings.buffers = (char **)own;
    bindings.slab = slab;
    const Pass **passes = slab + 1 < stage->slab_count ? stage->passes : stage->last_passes;
    for (int32_t index = 0; index < stage->pass_count; index++) {
        if (!passes[index]->run_alone(passes[index], &bindings, worker, scratch)) {
            return false;
        }
    }
    return true;
}

static bool run_slabs(const Execution *call, const Stage *stage, Runtime *runtime) {
    SlabRun run = {.call = call};
    for (int32_t index = 0; index < stage->pass_count; index++) {
        ptrdiff_t needed = greater((ptrdiff_t)stage->passes[index]->scratch,
                                   (ptrdiff_t)stage->last_passes[index]->scratch);
        run.pass_scratch = greater((ptrdiff_t)run.pass_scratch, needed);
    }
    run.worker_size = run.pass_scratch + place_slab_buffers(call, NULL);
    run.scratch = memory_borrow(stage->workers * run.worker_size);
    bool succeeded = run.scratch
                         ? team_run(runtime, stage->workers, stage->slab_count, run_slab, &run)
                         : error_no_memory(runtime->error);
    memory_give_back(run.scratch);
    return succeeded;
}

static bool run_stage(Execution *call, Runtime *runtime) {
    const Stage *stage = &call->routine->stages.items[call->stage];
    return open_stage(call, runtime->error) &&
           (stage->slab_count ? run_slabs(call, stage, runtime)
                              : stage->passes[0]->run(stage->passes[0], &call->bindings, runtime));
}

/* These stages only copy, from temporaries that exist. The first error is the one to report. */
static void undo(const Execution *call, const Runtime *failed) {
    const Routine *routine = call->routine;
    Error ignored;
    error_clear(&ignored);
    Runtime runtime = {failed->threads, failed->isa, .error = &ignored};
    for (int32_t index = routine->stages.count - routine->undo_count;
         call->stage >= routine->first_writing && index < routine->stages.count; index++) {
        const Pass *pass = routine->stages.items[index].passes[0];
        pass->run(pass, &call->bindings, &runtime);
    }
}

bool routine_run(const Routine *routine, char **buffers, char *scalars, bool pages_are_new,
                 Runtime *runtime) {
    Execution call;
    call.routine = routine;
    call.buffers = buffers;
    call.bindings = (Bindings){buffers, scalars, 0, pages_are_new};
    call.next_temporary = 0;
    call.small_used = 0;
    const void *wanted[MOST_WANTED] = {
        &call.bindings, (const void *)buffers,
        (const void *)(buffers + lesser(routine->buffer_count, CACHE_LINE / sizeof *buffers)),
        scalars};
    memcpy((void *)runtime->wanted, (const void *)wanted, sizeof wanted);
    runtime->is_brief = routine->cost < BRIEF_COST && !routine->needs_host_threads;
    int32_t end = routine->stages.count - routine->undo_count;
    for (call.stage = 0; call.stage < end && run_stage(&call, runtime); call.stage++) {
        close_stage(&call);
    }
    if (call.stage < end) {
        undo(&call, runtime);
    }
    for (int32_t index = 0; call.stage < routine->stages.count && index < call.next_temporary;
         index++) {
        free_temporary(&call, &routine->temporaries.items[index]);
    }
    return call.stage == end;
}

void routine_free(Routine *routine) {
    for (int32_t index = 0; index < routine->kernel_count; index++) {
        kernel_release(routine->kernels[index]);
    }
    arena_free(&routine->arena);
}
