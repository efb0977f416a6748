/* Carries a mask's selection through the elementwise work on it. The walker sees only the whole
 * tensors, and each site remembers how its value is selected. */
#include "front/loop/numpy/statements.h"

const Value *loop_walk(Loop *loop, const Node *node) {
    const Value *value = walk(&loop->walker, node);
    return select_like(loop->graph, value, loop_site(loop, node)->selected);
}

const Value *loop_unselect(Graph *graph, LoopSite *site, const Value *value) {
    site->selected = value && value->kind == VALUE_SELECTED ? value : NULL;
    return site->selected ? value_of_tensor(graph, value->tensor) : value;
}

const Value *loop_as_mask(Graph *graph, const Value *subscript) {
    const Tensor *tensor = subscript->is_list ? value_tensor(graph, subscript) : subscript->tensor;
    return tensor && tensor->type.kind == KIND_BOOL && tensor->rank && !subscript->was_tuple
               ? value_of_tensor(graph, tensor)
               : NULL;
}

/* NULL without an error if no subscript is a mask. */
static const Value *select_by_mask(Loop *loop, const Node *node, const Value *const *children) {
    Graph *graph = loop->graph;
    for (int32_t child = 1; child < node->count; child++) {
        const Value *mask = loop_as_mask(graph, children[child]);
        const Value **own = mask ? (const Value **)arena_copy(graph->arena, (const void *)children,
                                                              node->count, sizeof(Value *))
                                 : NULL;
        if (own) {
            own[child] = mask;
            return subscript_or_select((Scope){.graph = graph}, own[0], node->count - 1, own + 1,
                                       walker_quote(&loop->walker, node->children[0]));
        }
    }
    return NULL;
}

/* Whether the child is the same table for every element. */
static bool is_table(const Loop *loop, const Node *node, int32_t child) {
    return node->kind == NODE_SUBSCRIPT ? child == 0
                                        : walker_takes_whole(&loop->walker, node, child);
}

static bool is_elementwise(const Loop *loop, const LoopSite *site, const Value *const *children) {
    const Node *node = site->node;
    if (node->kind == NODE_SUBSCRIPT) {
        return site->takes_indices && children[0]->tensor &&
               children[0]->tensor->rank == node->count - 1;
    }
    return node->kind != NODE_LIST && node->kind != NODE_TUPLE && node->kind != NODE_SLICE &&
           !(node->kind == NODE_CALL && walker_calls_reduction(&loop->walker, node));
}

/* Narrows the walker's scope to the mask, and lets the walker do the work. */
static bool pass_selection(Loop *loop, LoopSite *site, const Value *const *children) {
    Graph *graph = loop->graph;
    const Node *node = site->node;
    const Value **operands = ARENA_NEW(graph->arena, const Value *, node->count);
    bool is_valid = !site->is_indexed && is_elementwise(loop, site, children);
    int count = 0;
    for (int32_t first = node->kind == NODE_CALL, child = first; operands && child < node->count;
         child++) {
        const Value *selected = loop_site(loop, node->children[child])->selected;
        if (is_table(loop, node, child)) {
            is_valid &= !selected;
        } else {
            operands[count++] = select_like(graph, children[child - first], selected);
        }
    }
    if (!is_valid) {
        return LOOP_FAIL(loop, ERROR_EXPRESSION, node,
                         "the elements that a mask selects can only be used "
                         "one by one, as in z[m] = 2*z[m] + c[m]; a reduction takes where=m");
    }
    return !graph->error->kind &&
           spread_selections(&loop->walker.scope, count, operands, &site->selected);
}

const Value *loop_leave_selection(Loop *loop, LoopSite *site, const Value *const *children) {
    const Node *node = site->node;
    for (int32_t child = node->kind == NODE_CALL; child < node->count; child++) {
        if (loop_site(loop, node->children[child])->selected) {
            pass_selection(loop, site, children);
            return NULL;
        }
    }
    return node->kind == NODE_SUBSCRIPT && !site->is_indexed
               ? loop_unselect(loop->graph, site, select_by_mask(loop, node, children))
               : NULL;
}
