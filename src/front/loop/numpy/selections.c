/* z[m] = f(z[m], c[m]) is computed as f(z, c) where m holds, so nothing is compacted. A selected
 * value keeps the mask's axes in place of NumPy's one axis, and only elementwise work may use it.
 */
#include "front/loop/numpy/statements.h"

#include <string.h>

static const Tensor *mask_in(Graph *graph, const Value *subscript) {
    const Tensor *tensor = subscript->is_list ? value_tensor(graph, subscript) : subscript->tensor;
    return tensor && tensor->type.kind == KIND_BOOL && tensor->rank && !subscript->was_tuple
               ? tensor
               : NULL;
}

static bool refuse(const Loop *loop, const Node *node, const char *reason) {
    return LOOP_FAIL(
        loop, ERROR_EXPRESSION, node,
        "an assignment to a mask works element by element, on what the same mask selects, as in "
        "z[m] = 2*z[m] + c[m]; %s %s",
        walker_quote(&loop->walker, node), reason);
}

/* The axes of the view that the subscripts from `first` on leave. -1 if that depends on an
 * ellipsis. */
static int kept_axes(int first, int end, const Value *const *subscripts) {
    int kept = 0;
    for (int place = first; place < end; place++) {
        if (subscripts[place]->kind == VALUE_ELLIPSIS) {
            return -1;
        }
        kept += !subscripts[place]->number.kind;
    }
    return kept;
}

/* NumPy moves the selected axis to the front if a slice parts the mask from an integer. */
static bool are_plain(int count, const Value *const *subscripts, int place) {
    int runs = 0;
    bool was_index = false;
    for (int other = 0; other < count; other++) {
        bool is_index = other == place || subscripts[other]->number.kind;
        runs += is_index && !was_index;
        was_index = is_index;
        if (other != place && (subscripts[other]->kind == VALUE_TUPLE ||
                               !subscripts_are_basic(1, subscripts + other))) {
            return false;
        }
    }
    return runs == 1 || kept_axes(0, place, subscripts) == 0;
}

/* The view with whole axes in the mask's place. `after` gets the number of axes that follow them.
 */
static const Tensor *view_around(const Loop *loop, const Node *node, const Tensor *array,
                                 const Value *const *subscripts, int place, int *after) {
    Graph *graph = loop->graph;
    const Tensor *mask = mask_in(graph, subscripts[place]);
    int count = node->count - 1;
    const Value *none = value_new(graph, (Value){.kind = VALUE_NONE});
    const Value *all = value_new(
        graph, (Value){VALUE_SLICE, .count = 3, .items = (const Value *[]){none, none, none}});
    const Value **basic = ARENA_NEW(graph->arena, const Value *, count - 1 + mask->rank);
    if (!all || !basic ||
        !(are_plain(count, subscripts, place) ||
          refuse(loop, node, "has other indices apart from its mask"))) {
        return NULL;
    }
    for (int at = 0; at < count - 1 + mask->rank; at++) {
        basic[at] = at < place                ? subscripts[at]
                    : at < place + mask->rank ? all
                                              : subscripts[at + 1 - mask->rank];
    }
    const char *name = walker_quote(&loop->walker, node->children[0]);
    const Tensor *view =
        value_tensor(graph, apply_subscript((Scope){.graph = graph}, value_of_tensor(graph, array),
                                            count - 1 + mask->rank, basic, name));
    if (!view) {
        return NULL;
    }
    int before = kept_axes(0, place, subscripts);
    *after =
        before < 0 ? kept_axes(place + 1, count, subscripts) : view->rank - mask->rank - before;
    const ptrdiff_t *shape = view->shape + view->rank - *after - mask->rank;
    return memcmp(shape, mask->shape, mask->rank * sizeof *shape) == 0
               ? view
               : FAILURE(graph, ERROR_INDEX,
                         "a mask of shape %s does not match axes of %s with shape %s",
                         shape_string(graph->arena, mask->rank, mask->shape), name,
                         shape_string(graph->arena, mask->rank, shape));
}

const Tensor *loop_select(Loop *loop, const LoopSite *target, const Tensor *array,
                          const Value *const *subscripts) {
    Graph *graph = loop->graph;
    MaskSelection *selection = &loop->selection;
    int place = 0;
    while (place < target->node->count - 1 && !mask_in(graph, subscripts[place])) {
        place++;
    }
    const Tensor *view =
        place < target->node->count - 1
            ? view_around(loop, target->node, array, subscripts, place, &selection->after)
            : NULL;
    if (!view) {
        return NULL;
    }
    const Tensor *mask = selection->mask = mask_in(graph, subscripts[place]);
    ptrdiff_t shape[MAX_RANK];
    int places[MAX_RANK];
    for (int axis = 0; axis < mask->rank + selection->after; axis++) {
        shape[axis] = axis < mask->rank ? mask->shape[axis] : 1;
        places[axis] = axis;
    }
    selection->lined_up =
        graph_place_axes(graph, mask, mask->rank + selection->after, shape, places);
    return view;
}

bool loop_check_unselected(const Loop *loop, const Node *node, const Value *value) {
    const MaskSelection *selection = &loop->selection;
    if (loop_site(loop, node)->is_selected) {
        return true;
    }
    const Tensor *tensor =
        value->kind == VALUE_TUPLE ? value_array(loop->graph, value) : value->tensor;
    int own = tensor ? tensor->rank - selection->after - 1 : -1;
    return !loop->graph->error->kind &&
           (own < 0 || (selection->mask->rank == 1 && tensor->shape[own] == 1) ||
            refuse(loop, node, "has an axis in place of the selected one"));
}

/* NULL without an error if the node is no subscript with the target's mask. */
static const Value *select_again(Loop *loop, const Node *node, const Value *const *children) {
    Graph *graph = loop->graph;
    for (int32_t child = 1;
         node->kind == NODE_SUBSCRIPT && children[0]->kind == VALUE_TENSOR && child < node->count;
         child++) {
        if (mask_in(graph, children[child]) == loop->selection.mask &&
            !loop_site(loop, node->children[0])->is_selected) {
            int after = 0;
            const Tensor *view =
                view_around(loop, node, children[0]->tensor, children + 1, child - 1, &after);
            return view && (after == loop->selection.after ||
                            refuse(loop, node,
                                   "has another number of axes after its mask than the target"))
                       ? value_of_tensor(graph, view)
                       : NULL;
        }
    }
    return NULL;
}

/* Whether the child is the same table for every element. */
static bool is_table(const Loop *loop, const Node *node, int32_t child) {
    return node->kind == NODE_SUBSCRIPT ? child == 0
                                        : walker_takes_whole(&loop->walker, node, child);
}

static bool is_elementwise(const Loop *loop, const Node *node, const Value *const *children) {
    if (node->kind == NODE_SUBSCRIPT) {
        bool picks_elements =
            children[0]->tensor ? children[0]->tensor->rank == node->count - 1 : false;
        return picks_elements && loop_site(loop, node)->takes_indices;
    }
    return node->kind != NODE_LIST && node->kind != NODE_TUPLE && node->kind != NODE_SLICE &&
           !(node->kind == NODE_CALL && walker_calls_reduction(&loop->walker, node));
}

const Value *loop_leave_selected(Loop *loop, LoopSite *site, const Value *const *children) {
    const Node *node = site->node;
    int32_t first = node->kind == NODE_CALL;
    const Value *selected = select_again(loop, node, children);
    site->is_selected = selected != NULL;
    for (int32_t child = first; child < node->count; child++) {
        site->is_selected |= loop_site(loop, node->children[child])->is_selected;
    }
    if (selected || !site->is_selected || loop->graph->error->kind) {
        return selected;
    }
    bool is_valid = is_elementwise(loop, node, children) ||
                    refuse(loop, node, "needs the selected elements together");
    for (int32_t child = first; is_valid && child < node->count; child++) {
        const Node *own = node->children[child];
        is_valid = is_table(loop, node, child)
                       ? !loop_site(loop, own)->is_selected ||
                             refuse(loop, node, "needs the selected elements together")
                       : loop_check_unselected(loop, own, children[child - first]);
    }
    loop->walker.scope.mask =
        graph_and_mask(loop->graph, loop->selection.lined_up, loop->walker.scope.mask);
    return NULL;
}
