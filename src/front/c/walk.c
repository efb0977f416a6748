/* Runs the tree of a kernel in C syntax once, on tensors: its operators, blocks and branches. */
#include "front/c/walk.h"

bool frame_descend(CWalk *walk, const Node *child) {
    return environment_spend(walk->environment, walk->environment->calls.count > 1) &&
           LIST_PUSH(walk->graph->arena, walk->frames, (CFrame){child, .first = walk->items.count});
}

bool frame_finish(CWalk *walk, Item item) {
    walk->items.count = walk->frames.items[--walk->frames.count].first;
    return LIST_PUSH(walk->graph->arena, walk->items, item);
}

bool frame_give(CWalk *walk, const Tensor *tensor) {
    return tensor && frame_finish(walk, (Item){.tensor = tensor});
}

Item frame_item(const CWalk *walk, const CFrame *frame, int32_t child) {
    return walk->items.items[frame->first + child];
}

const Tensor *item_number(CWalk *walk, Item item) {
    if (item.pointer) {
        FAIL(walk, ERROR_TYPE, "%s is a pointer, which can only be subscripted: write %s[i]",
             item.pointer->name, item.pointer->name);
    } else if (!item.tensor) {
        FAIL(walk, ERROR_TYPE, "a void function has no value to use");
    }
    return item.tensor;
}

const Tensor *frame_number(CWalk *walk, const CFrame *frame, int32_t child) {
    return item_number(walk, frame_item(walk, frame, child));
}

static bool visit_block(CWalk *walk, CFrame *frame, int32_t visit) {
    const Tensor *returned = environment_call(walk->environment)->returned.value;
    if (visit == 0) {
        frame->outer_block = block_enter(walk->environment);
    }
    if (visit < frame->node->count && !(returned && returned == graph_truth(walk->graph, true))) {
        return frame_descend(walk, frame->node->children[visit]);
    }
    block_leave(walk->environment, frame->outer_block);
    return frame_finish(walk, (Item){0});
}

/* For `if` and ?: alike. */
static bool visit_choice(CWalk *walk, CFrame *frame, int32_t visit) {
    Environment *environment = walk->environment;
    const Node *node = frame->node;
    if ((visit == 1 &&
         !branch_begin(environment, &frame->branch,
                       c_convert(walk->graph, frame_number(walk, frame, 0), KIND_BOOL))) ||
        (visit == 2 && !branch_turn(environment, &frame->branch))) {
        return false;
    }
    if (visit < node->count) {
        return frame_descend(walk, node->children[visit]);
    }
    if (!branch_join(environment, &frame->branch)) {
        return false;
    }
    if (node->kind == NODE_IF) {
        return frame_finish(walk, (Item){0});
    }
    const Tensor *a = frame_number(walk, frame, 1);
    const Tensor *b = frame_number(walk, frame, 2);
    if (!a || !b) {
        return false;
    }
    /* Two of one type need no promotion until they are used. */
    Kind kind =
        a->type.kind == b->type.kind ? a->type.kind : c_common_kind(a->type.kind, b->type.kind);
    a = c_convert(walk->graph, a, kind);
    return frame_give(
        walk, graph_select(walk->graph, frame->branch.truth, a, c_convert(walk->graph, b, kind)));
}

static bool visit_logical(CWalk *walk, CFrame *frame, int32_t visit) {
    Graph *graph = walk->graph;
    bool is_and = frame->node->operator == OPERATOR_AND;
    if (visit == 0) {
        return frame_descend(walk, frame->node->children[0]);
    }
    const Tensor *left = c_convert(graph, frame_number(walk, frame, 0), KIND_BOOL);
    if (visit == 1) {
        return branch_begin(walk->environment, &frame->branch,
                            is_and ? left : graph_unary(graph, OP_NOT, left)) &&
               frame_descend(walk, frame->node->children[1]);
    }
    const Tensor *right = c_convert(graph, frame_number(walk, frame, 1), KIND_BOOL);
    return branch_turn(walk->environment, &frame->branch) &&
           branch_join(walk->environment, &frame->branch) &&
           frame_give(walk, graph_binary(graph, is_and ? OP_AND : OP_OR, left, right));
}

/* A node that needs only its children's items. */
static bool combine(CWalk *walk, const CFrame *frame) {
    Graph *graph = walk->graph;
    const Node *node = frame->node;
    switch (node->kind) {
    case NODE_NAME:
        return visit_name(walk, node);
    case NODE_UNARY:
        return frame_give(walk, c_unary(graph, node->operator, frame_number(walk, frame, 0)));
    case NODE_BINARY: {
        const Tensor *left = frame_number(walk, frame, 0);
        return frame_give(walk,
                          c_binary(graph, node->operator, left, frame_number(walk, frame, 1)));
    }
    case NODE_CAST:
        return frame_give(walk, c_convert(graph, frame_number(walk, frame, 0), node->type));
    case NODE_SUBSCRIPT:
        return visit_subscript(walk, frame);
    case NODE_DECLARE:
        return visit_declaration(walk, frame);
    case NODE_RETURN:
        return visit_return(walk, frame);
    default:
        return frame_give(walk, c_literal(graph, node));
    }
}

static bool visit_frame(CWalk *walk, CFrame *frame) {
    const Node *node = frame->node;
    int32_t visit = frame->visit++;
    switch (node->kind) {
    case NODE_BLOCK:
        return visit_block(walk, frame, visit);
    case NODE_IF:
    case NODE_CONDITIONAL:
        return visit_choice(walk, frame, visit);
    case NODE_ASSIGN:
        return visit_assignment(walk, frame, visit);
    case NODE_CALL:
        return visit_call(walk, frame, visit);
    default:
        if (node->operator == OPERATOR_AND || node->operator == OPERATOR_OR) {
            return visit_logical(walk, frame, visit);
        }
        return visit < node->count ? frame_descend(walk, node->children[visit])
                                   : combine(walk, frame);
    }
}

bool c_walk(Environment *environment, const Node *root, const Tensor **value) {
    CWalk walk = {.environment = environment, .graph = environment->graph};
    Error *error = walk.graph->error;
    const Node *node = root;
    bool is_valid = frame_descend(&walk, root);
    while (is_valid && walk.frames.count) {
        CFrame *frame = &walk.frames.items[walk.frames.count - 1];
        node = frame->node;
        is_valid = visit_frame(&walk, frame) && error->kind == ERROR_NONE;
    }
    if (is_valid && value) {
        *value = item_number(&walk, walk.items.items[0]);
    }
    error_locate(error, environment->syntax->text, node->position);
    return error->kind == ERROR_NONE;
}
