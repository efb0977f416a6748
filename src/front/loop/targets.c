/* Writes a statement's targets, a piece at a time, and allocates those that are not given. */
#include "front/loop/numpy/statements.h"

/* A new target has an axis for each index, which holds just the subscripts that are written. */
static bool allocate_target(const Piece *whole, LoopSite *site, Type type) {
    Loop *loop = whole->loop;
    LoopArray *array = &loop->arrays[array_symbol(site)];
    ptrdiff_t shape[MAX_INDICES];
    IndexSet seen = 0;
    if (array->allocated) {
        return LOOP_FAIL(loop, ERROR_VALUE, site->node,
                         "a target that one statement assigns twice must be given as a keyword");
    }
    for (int32_t axis = 0; axis < site->node->count - 1; axis++) {
        Subscript *subscript = &site->subscripts[axis];
        IndexSet own = subscript->indices;
        if (!is_single(own) || own & seen || subscript->modulus ||
            subscript->factors[first_index(own)] != 1) {
            return LOOP_FAIL(
                loop, ERROR_VALUE, subscript->node,
                "a target is allocated only if each subscript is an index of its own; give "
                "this one as a keyword");
        }
        seen |= own;
        Span span = whole->spans[first_index(own)];
        subscript->axis =
            (Span){span.start + subscript->constant, span.count > 1 ? span.step : 1, span.count};
        shape[axis] = span.count;
        array->is_shifted |= is_shifted(subscript->axis);
    }
    site->array = array->allocated =
        graph_new_array(loop->graph, type, site->node->count - 1, shape);
    array->subscripts = site->subscripts;
    return site->array != NULL;
}

static bool write_piece(const Piece *whole, const Piece *piece, const LoopStatement *statement,
                        int32_t item) {
    Loop *loop = whole->loop;
    Graph *graph = loop->graph;
    LoopSite *site = loop_site(loop, left_item(statement, item));
    const Value *value = piece_value(piece, item);
    const Tensor *tensor = site->array ? NULL : value_tensor(graph, value);
    if (tensor) {
        allocate_target(whole, site, tensor->type);
    }
    if (!value || !site->array) {
        error_locate(graph->error, loop->syntax->text, site->node->position);
        return false;
    }
    const Tensor *part = piece_element(piece, site, NULL, NULL);
    const Tensor *fitted =
        part ? fit_to_output((Scope){.graph = graph}, value, part, CASTING_SAME_KIND) : NULL;
    error_locate(graph->error, loop->syntax->text, site->node->position);
    return graph_add_result(graph,
                            (Result){fitted, part, .whole = site->array, .phase = site->phase});
}

bool write_targets(const Piece *whole, const LoopStatement *statement) {
    bool written = true;
    for (int32_t item = 0; written && item < target_count(statement); item++) {
        const LoopSite *target = loop_site(whole->loop, left_item(statement, item));
        Cuts cuts[MAX_INDICES];
        bool is_view = target->subscripts && !target->has_computed;
        ptrdiff_t pieces = is_view ? piece_find_cuts(whole, target, cuts) : 0;
        written = is_view ||
                  (target->has_computed ? scatter_target : loop_assign)(whole, statement, item);
        for (ptrdiff_t each = 0; written && each < pieces; each++) {
            Piece piece = piece_numbered(whole, cuts, each);
            written = write_piece(whole, &piece, statement, item);
        }
        whole->loop->arrays[array_symbol(target)].phase = target->phase + 1;
    }
    return written;
}
