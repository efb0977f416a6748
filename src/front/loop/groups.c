/* Finds the temporaries that a statement needs, and the elements that share its ranges. */
#include "front/loop/parts.h"

#include <stdlib.h>

/* Each reduction with ranges of its own goes through all the temporaries that it uses. */
enum { MOST_VISITS = 1 << 24 };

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
