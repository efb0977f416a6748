/* Which conditions on indices enclose each node, as `i > 0` encloses x[i-1] in
 * `x[i-1] if i > 0 else 0`. A condition on data alone does not count. */
#include "front/loop/parts.h"

#include <string.h>

/* The argument that says where a call's others are used, or NULL. */
static const Node *call_test(const Loop *loop, const Node *call) {
    if (!loop_site(loop, call)->is_reduction) {
        bool is_where = strcmp(walker_callee(&loop->walker, call), "where") == 0 &&
                        call->count == 4 && call->children[3]->kind != NODE_KEYWORD;
        return is_where ? call->children[1] : NULL;
    }
    for (int32_t child = 2; child < call->count; child++) {
        const Node *option = call->children[child];
        if (option->kind == NODE_KEYWORD && strcmp(option->text, "where") == 0) {
            return option;
        }
    }
    return NULL;
}

static IndexSet tested_by(const Loop *loop, const Node *test) {
    const LoopSite *site = test ? loop_site(loop, test) : NULL;
    return site && !site->is_element ? site->values & ~site->over : 0;
}

bool loop_call_tests_indices(const Loop *loop, const Node *call) {
    return tested_by(loop, call_test(loop, call)) != 0;
}

/* The indices whose values decide whether a child is evaluated, given those for the one before. */
static IndexSet deciding(const Loop *loop, const LoopSite *site, int32_t child, IndexSet before) {
    const Node *node = site->node;
    switch (node->kind) {
    case NODE_BINARY:
        return child && (node->operator == OPERATOR_AND || node->operator == OPERATOR_OR)
                   ? tested_by(loop, node->children[0])
                   : 0;
    case NODE_CONDITIONAL:
        return child ? tested_by(loop, node->children[0]) : 0;
    case NODE_CHAIN:
        return child < 2 ? 0
                         : before | tested_by(loop, node->children[child - 2]) |
                               tested_by(loop, node->children[child - 1]);
    case NODE_CALL:
        return (site->is_reduction ? child == 1 : child > 1)
                   ? tested_by(loop, call_test(loop, node))
                   : 0;
    default:
        return 0;
    }
}

void loop_find_conditions(Loop *loop, const LoopStatement *statement) {
    for (int32_t at = statement->first_site; at < statement->end_site; at++) {
        const LoopSite *site = &loop->sites.items[at];
        IndexSet tested = 0;
        for (int32_t child = 0; child < site->node->count; child++) {
            LoopSite *inner = loop_site(loop, site->node->children[child]);
            tested = deciding(loop, site, child, tested);
            inner->condition =
                (Condition){site->condition.indices | tested,
                            tested ? (int32_t)(inner - loop->sites.items) : site->condition.branch};
        }
    }
}
