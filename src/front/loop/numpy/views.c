/* In NumPy, t = u[1:] shares u's memory. A tensor has only values, so what may share is read from
 * the text. */
#include "front/loop/numpy/statements.h"

/* The child whose memory the node's value may share, or NULL. */
static const Node *viewed_child(const Loop *loop, const Node *node) {
    if (node->kind == NODE_CALL) {
        const Builtin *builtin = walker_builtin(&loop->walker, node);
        int32_t place = builtin && is_among_words(builtin->name, "einsum") ? 2 : 1;
        bool is_product = place == 2 && node->count > 3 && node->children[3]->kind != NODE_KEYWORD;
        return builtin && builtin->flags & GIVES_VIEW && place < node->count && !is_product
                   ? node->children[place]
                   : NULL;
    }
    bool passes = node->kind == NODE_SUBSCRIPT || node->kind == NODE_KEYWORD ||
                  (node->kind == NODE_ATTRIBUTE && !node_is_measure(node));
    return passes ? node->children[0] : NULL;
}

/* Goes down to the name or the new value that the node is a view of. */
static const LoopSite *follow_views(const Loop *loop, const Node *node, LoopOrigin *origin) {
    for (const Node *inner = viewed_child(loop, node); inner; inner = viewed_child(loop, node)) {
        origin->is_unsure |= node->kind == NODE_CALL || is_among_words(node->text, "real imag");
        for (int32_t child = 1; node->kind == NODE_SUBSCRIPT && child < node->count; child++) {
            origin->has_ellipsis |= node->children[child]->kind == NODE_ELLIPSIS;
        }
        node = inner;
    }
    return loop_site(loop, node);
}

/* A tuple or a list may hold any array. */
static void share_items(const Loop *loop, const LoopSite *sequence, LoopOrigin *origin) {
    for (int32_t item = 0; item < sequence->node->count; item++) {
        LoopOrigin own = {0};
        const LoopSite *source = follow_views(loop, sequence->node->children[item], &own);
        if (source->definition) {
            defining_site(loop, source)->has_views = true;
        }
        NodeKind kind = source->node->kind;
        if (kind == NODE_NAME || kind == NODE_TUPLE || kind == NODE_LIST) {
            *origin = (LoopOrigin){ANY_ARRAY, .is_view = true, .is_unsure = true};
        }
    }
}

LoopOrigin loop_origin(const Loop *loop, const Node *node) {
    LoopOrigin origin = {.array = ABSENT};
    const LoopSite *source = follow_views(loop, node, &origin);
    if (loop_site(loop, node)->is_indexed) {
        return origin;
    }
    if (source->definition) {
        LoopSite *defined = defining_site(loop, source);
        defined->has_views = true;
        origin.array = defined->origin.array;
        origin.is_unsure |= defined->origin.is_unsure;
        origin.has_ellipsis |= source->node == node && defined->origin.has_ellipsis;
    } else if (source->node->kind == NODE_TUPLE || source->node->kind == NODE_LIST) {
        share_items(loop, source, &origin);
    } else {
        origin.array = source->node->symbol;
    }
    origin.is_view |= source->node->kind == NODE_NAME;
    return origin;
}

void loop_note_origins(const Loop *loop, const LoopStatement *statement) {
    for (int32_t item = 0; item < left_count(statement); item++) {
        const Node *right = right_item(statement, item);
        loop_site(loop, left_item(statement, item))->origin =
            statement->node->operator
                ? (LoopOrigin){.array = ABSENT}
                : loop_origin(loop, right ? right : statement->node->children[1]);
    }
}

static bool holds_arrays(const Value *value, LoopOrigin origin) {
    bool holds = value->kind == VALUE_TENSOR &&
                 (value->tensor->rank || value->is_array || origin.has_ellipsis);
    for (int32_t item = 0; value->kind == VALUE_TUPLE && item < value->count; item++) {
        const Value *own = value->items[item];
        holds |= own->kind == VALUE_TUPLE || (own->tensor && own->tensor->rank);
    }
    return holds;
}

const Value *loop_current_value(const Loop *loop, const Node *node, LoopOrigin origin,
                                const Value *value, int32_t then, int32_t now) {
    Graph *graph = loop->graph;
    if (now == then || origin.array == ABSENT || !holds_arrays(value, origin) ||
        (origin.array != ANY_ARRAY && !graph->aliases &&
         loop->arrays[origin.array].phase <= then)) {
        return value;
    }
    if (origin.is_unsure || !value->tensor) {
        LOOP_FAIL(loop, ERROR_EXPRESSION, node,
                  "%s may be a view of an array that has been written since; for the old values "
                  "give it a .copy(), and for the new ones take the view again",
                  walker_quote(&loop->walker, node));
        return NULL;
    }
    /* Anything but an array comes from arrays of indices, which make a copy. */
    Value view = *value;
    if (view.tensor->kind == TENSOR_ARRAY) {
        view.tensor = graph_array_in_phase(graph, view.tensor, now);
    }
    return value_new(graph, view);
}
