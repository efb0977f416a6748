/* Makes statements take effect in order. They share a phase, and so perhaps a pass, until one
 * touches an array that the phase writes. */
#include "front/loop/numpy/statements.h"

#include <stdlib.h>

/* Each reduction with ranges of its own goes through all the temporaries that it uses. */
enum { MOST_VISITS = 1 << 24 };

/* Where the phase of the writes to a name's array is kept; NULL if it names none. All given arrays
 * share the first of two common places if they may share memory; the second is for any write. */
static int32_t *phase_of(const Loop *loop, const LoopSite *site, int32_t *shared) {
    int32_t symbol =
        site->definition ? defining_site(loop, site)->origin.array : site->node->symbol;
    if (symbol == ABSENT || symbol == ANY_ARRAY) {
        return symbol == ABSENT ? NULL : &shared[1];
    }
    const Argument *argument = walker_argument(&loop->walker, symbol);
    if (loop->is_aliased && argument && argument->value->tensor) {
        return shared;
    }
    return loop->syntax->symbols.items[symbol].flags & SYMBOL_TARGET ? &loop->arrays[symbol].phase
                                                                     : NULL;
}

static void note_writes(Loop *loop, const LoopStatement *statement, int32_t *shared) {
    for (int32_t item = 0; item < target_count(statement); item++) {
        const LoopSite *name = loop_site(loop, left_item(statement, item)->children[0]);
        *phase_of(loop, name, shared) = shared[1] = statement->phase + 1;
    }
}

/* Overlap between reads and writes is checked only for the caller's arrays. So a statement that
 * rewrites an allocated array gets a phase to itself. */
static bool rewrites_allocated(const Loop *loop, const LoopStatement *statement) {
    bool rewrites = false;
    for (int32_t item = 0; item < target_count(statement); item++) {
        int32_t symbol = left_item(statement, item)->children[0]->symbol;
        rewrites |= loop->arrays[symbol].phase && !walker_argument(&loop->walker, symbol);
    }
    return rewrites;
}

static void number_phases(Loop *loop) {
    int32_t shared[2] = {0};
    int32_t phase = 0;
    bool has_results = false;
    for (int32_t number = 0; number < loop->syntax->root->count; number++) {
        LoopStatement *statement = &loop->statements[number];
        bool runs_apart = statement->rewrites_allocated = rewrites_allocated(loop, statement);
        statement->phase = phase + (runs_apart && has_results);
        for (int32_t at = statement->first_site; at < statement->end_site; at++) {
            LoopSite *site = &loop->sites.items[at];
            const int32_t *written = phase_of(loop, site, shared);
            site->phase = written ? *written : 0;
            statement->phase = (int32_t)greater(statement->phase, site->phase);
        }
        note_writes(loop, statement, shared);
        has_results =
            !runs_apart && (statement->gives_result || (has_results && statement->phase == phase));
        phase = statement->phase + runs_apart;
    }
}

/* Going backwards, an array's phase is the one after its next write, or 0 if there is none. */
static void find_stale_temporaries(Loop *loop) {
    int32_t shared[2] = {0};
    for (int32_t symbol = 0; symbol < loop->syntax->symbols.count; symbol++) {
        loop->arrays[symbol].phase = 0;
    }
    for (int32_t number = loop->syntax->root->count - 1; number >= 0; number--) {
        LoopStatement *statement = &loop->statements[number];
        statement->stale_from = INT32_MAX;
        for (int32_t at = statement->first_site; at < statement->end_site; at++) {
            const int32_t *next = phase_of(loop, &loop->sites.items[at], shared);
            if (next && *next) {
                statement->stale_from = (int32_t)lesser(statement->stale_from, *next);
            }
        }
        note_writes(loop, statement, shared);
    }
}

void loop_find_phases(Loop *loop) {
    number_phases(loop);
    find_stale_temporaries(loop);
}

static int compare_places(const void *first, const void *second) {
    const LoopStatement *a = *(const LoopStatement *const *)first;
    const LoopStatement *b = *(const LoopStatement *const *)second;
    return (a > b) - (a < b);
}

static bool list_definitions(Loop *loop, const LoopStatement *member, LoopStatement *user) {
    loop->sites_visited += member->end_site - member->first_site;
    for (int32_t at = member->first_site; at < member->end_site; at++) {
        LoopStatement *definition = loop->sites.items[at].definition;
        if (definition && definition->last_user != user) {
            definition->last_user = user;
            /* The user's value, if it is kept, reads what the definition does. */
            user->stale_from = (int32_t)lesser(user->stale_from, definition->stale_from);
            if (!LIST_PUSH(loop->graph->arena, loop->group, definition)) {
                return false;
            }
        }
    }
    return true;
}

static bool list_elements(Loop *loop, const LoopStatement *member) {
    for (int32_t at = member->first_site; at < member->end_site; at++) {
        LoopSite *site = &loop->sites.items[at];
        loop->reduced |= site->over;
        if (site->is_element && !LIST_PUSH(loop->graph->arena, loop->elements, site)) {
            return false;
        }
    }
    return true;
}

bool loop_gather_group(Loop *loop, LoopStatement *statement) {
    loop->group.count = loop->elements.count = 0;
    loop->reduced = 0;
    bool listed = LIST_PUSH(loop->graph->arena, loop->group, statement);
    for (int32_t next = 0; listed && next < loop->group.count; next++) {
        const LoopStatement *member = loop->group.items[next];
        listed = (next && member->stands_alone) || list_definitions(loop, member, statement);
    }
    if (listed) {
        qsort((void *)loop->group.items, loop->group.count, sizeof(LoopStatement *),
              compare_places);
    }
    for (int32_t next = 0; listed && next < loop->group.count; next++) {
        const LoopStatement *member = loop->group.items[next];
        listed = (member != statement && member->stands_alone) || list_elements(loop, member);
    }
    return listed &&
           (loop->sites_visited <= MOST_VISITS + (int64_t)MOST_PHASES * loop->sites.count ||
            LOOP_FAIL(loop, ERROR_EXPRESSION, statement->node,
                      "this is too complex: too many reductions use one long chain of "
                      "temporaries; assign some of those to targets"));
}
