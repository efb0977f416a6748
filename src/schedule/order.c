/* Puts the jobs in an order that their dependences allow.
 *
 * A job follows those whose outputs it reads. The caller's arrays may share memory in ways that
 * only a call shows, so a write depends on every read and every check in its phase, and the next
 * phase depends on every write. Where that leaves a choice, shallow jobs go first, which makes
 * neighbours of the jobs that can share slabs. */
#include "schedule/draft.h"

#include <stdlib.h>

/* Jobs that give results are the deepest of their phase, so sorting by depth also puts each write
 * after the reads of its own phase, and before those of the next. */
static int compare_drafts(const void *first, const void *second) {
    const Draft *a = *(const Draft *const *)first;
    const Draft *b = *(const Draft *const *)second;
    if (a->key.depth != b->key.depth) {
        return a->key.depth < b->key.depth ? -1 : 1;
    }
    return a->key.purpose != b->key.purpose ? a->key.purpose - b->key.purpose
                                            : a->number - b->number;
}

/* The next job that this one reads and that is not listed yet, or NULL. */
static Draft *next_dependence(Draft *draft) {
    const Job *job = &draft->job;
    while (draft->visited < job->inputs.count + job->attachments.count) {
        int32_t index = draft->visited++;
        const Place *place = index < job->inputs.count
                                 ? job->inputs.items[index].place
                                 : job->attachments.items[index - job->inputs.count].table;
        Draft *producer = place ? (Draft *)place->producer : NULL;
        if (producer && !producer->is_listed) {
            return producer;
        }
    }
    return NULL;
}

bool order_jobs(Scheduler *scheduler) {
    Arena *arena = scheduler->graph->arena;
    int32_t count = scheduler->drafts.count;
    Draft **waiting = ARENA_NEW(arena, Draft *, count);
    if (count > 1) {
        qsort((void *)scheduler->drafts.items, count, sizeof(Draft *), compare_drafts);
    }
    for (int32_t index = 0; waiting && index < count; index++) {
        waiting[0] = scheduler->drafts.items[index];
        for (int32_t depth = waiting[0]->is_listed ? -1 : 0; depth >= 0;) {
            Draft *draft = waiting[depth];
            Draft *needed = next_dependence(draft);
            if (needed) {
                waiting[++depth] = needed;
            } else if (LIST_PUSH(arena, scheduler->schedule->jobs, &draft->job)) {
                draft->is_listed = true;
                depth--;
            } else {
                return false;
            }
        }
    }
    return waiting != NULL;
}
