/* Assigns to a target that has no index: a slice, a mask or an array of positions. */
#include "front/loop/numpy/statements.h"

static bool report_misfit(Graph *graph, const Tensor *tensor, const Tensor *view) {
    return error_set(graph->error, ERROR_VALUE,
                     "could not broadcast a value of shape %s into shape %s",
                     shape_string(graph->arena, tensor->rank, tensor->shape),
                     shape_string(graph->arena, view->rank, view->shape));
}

static bool write_view(Loop *loop, const LoopStatement *statement, const LoopSite *site,
                       const Tensor *view, const Value *value) {
    Graph *graph = loop->graph;
    const Tensor *mask = loop->selection.lined_up;
    bool drops_axes = view->rank && value->kind != VALUE_TUPLE; /* as NumPy does only for arrays */
    value = value->kind == VALUE_TUPLE ? value_of_tensor(graph, value_array(graph, value)) : value;
    const Tensor *tensor =
        value ? apply_conversion((Scope){graph, .mask = mask}, value, view->type) : NULL;
    uint64_t extra = 0;
    for (int axis = 0; tensor && drops_axes && axis < tensor->rank - view->rank; axis++) {
        extra |= (uint64_t)(tensor->shape[axis] == 1) << axis;
    }
    tensor = extra ? graph_squeeze(graph, tensor, extra) : tensor;
    if (!tensor || !(tensor_broadcasts_to(tensor, view->rank, view->shape) ||
                     report_misfit(graph, tensor, view))) {
        return false;
    }
    Result result = {graph_broadcast(graph, tensor, view->rank, view->shape),
                     view,
                     .whole = site->array,
                     .mask = graph_broadcast(graph, mask, view->rank, view->shape),
                     .phase = statement->phase,
                     .shares_target = loop->arrays[array_symbol(site)].assignments > 1};
    if (statement->rewrites_allocated) {
        result.value = graph_stored(graph, result.value, false);
        result.mask = graph_stored(graph, result.mask, false);
    }
    return graph_add_result(graph, result);
}

/* The first `t = ...` of a name that is later written by subscript makes its array. */
static bool allocate(const Piece *whole, const LoopStatement *statement, LoopSite *site) {
    Loop *loop = whole->loop;
    const Node *name = site->node->children[0], *right = statement->node->children[1];
    if (loop_operand(loop, loop_site(loop, name))) {
        return LOOP_FAIL(
            loop, ERROR_EXPRESSION, name,
            "%.100s is both a temporary and a target; to fill it, write %.100s[...] = ", name->text,
            name->text);
    }
    const Value *value = piece_value(whole, 0);
    const Tensor *tensor = value_tensor(loop->graph, value);
    if (tensor &&
        (loop_origin(loop, right).is_view || value->kind != VALUE_TENSOR || !tensor->rank)) {
        return LOOP_FAIL(loop, ERROR_EXPRESSION, right,
                         "%.100s is written by subscript, so it must be a new array, such as "
                         "zeros(n) or x.copy()",
                         name->text);
    }
    site->array = loop->arrays[name->symbol].allocated =
        tensor ? graph_new_array(loop->graph, tensor->type, tensor->rank, tensor->shape) : NULL;
    return site->array && write_view(loop, statement, site, site->array, value);
}

static bool assign(const Piece *whole, const LoopStatement *statement, LoopSite *site,
                   int32_t item) {
    Loop *loop = whole->loop;
    Graph *graph = loop->graph;
    const Node *node = site->node, *name = node->children[0];
    const Value *array = loop_operand(loop, loop_site(loop, name));
    const Value **subscripts = ARENA_NEW(graph->arena, const Value *, node->count);
    if (!array || !subscripts) {
        return LOOP_FAIL(loop, ERROR_NAME, name,
                         "%.100s has no indices to give it a shape, so it must be given as a "
                         "keyword, as in %.100s=%.100s",
                         name->text, name->text, name->text);
    }
    site->array = array->tensor;
    for (int32_t child = 1; !graph->error->kind && child < node->count; child++) {
        subscripts[child - 1] = walk(&loop->walker, node->children[child]);
    }
    const Tensor *view =
        graph->error->kind ? NULL : loop_select(loop, site, site->array, subscripts);
    const Value *value = graph->error->kind ? NULL : piece_value(whole, item);
    if (!value) {
        return false;
    }
    if (view) {
        const Node *right = right_item(statement, item);
        return loop_check_unselected(
                   loop,
                   right ? right : statement->node->children[statement->node->operator ? 0 : 1],
                   value) &&
               write_view(loop, statement, site, view, value);
    }
    const Value *index = node->flags & NODE_HAS_COMMA
                             ? value_of_tuple(graph, node->count - 1, subscripts)
                             : subscripts[0];
    if (index && !subscripts_are_basic(1, &index)) {
        return error_set(graph->error, ERROR_EXPRESSION,
                         "a loop cannot assign to an array of positions");
    }
    view = index ? value_tensor(graph,
                                apply_subscript(loop->walker.scope, array, 1, &index, name->text))
                 : NULL;
    return view && write_view(loop, statement, site, view, value);
}

bool loop_assign(const Piece *whole, const LoopStatement *statement, int32_t item) {
    Loop *loop = whole->loop;
    LoopSite *site = loop_site(loop, left_item(statement, item));
    if (left_count(statement) > 1) {
        return LOOP_FAIL(loop, ERROR_EXPRESSION, site->node, "only single elements can be assigned together; give this target a statement of its own");
    }
    bool assigned = is_whole_target(site->node) && !statement->node->operator
                        ? allocate(whole, statement, site)
                        : assign(whole, statement, site, item);
    loop->selection = (MaskSelection){0};
    error_locate(loop->graph->error, loop->syntax->text, site->node->position);
    return assigned;
}
