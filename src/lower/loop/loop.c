/* Lowers a loop's statements to results, a piece of each target at a time. */
#include "lower/loop/pieces.h"

#include "exec/overlap.h"

enum { MOST_TARGETS = 256 };

/* A new target has an axis for each index, and starts where its range does. */
static bool allocate_target(const Piece *whole, LoopSite *site, Type type) {
    Loop *loop = whole->loop;
    ptrdiff_t shape[MAX_INDICES];
    IndexSet seen = 0;
    for (int32_t axis = 0; axis < site->node->count - 1; axis++) {
        const Subscript *subscript = &site->subscripts[axis];
        IndexSet own = subscript->indices;
        if (!is_single(own) || own & seen || subscript->modulus ||
            subscript->factors[first_index(own)] != 1) {
            return LOOP_FAIL(
                loop, ERROR_VALUE, subscript->node,
                "a target is allocated only if each subscript is an index of its own; give "
                "this one as a keyword");
        }
        seen |= own;
        shape[axis] = whole->spans[first_index(own)].count;
    }
    site->array = graph_new_array(loop->graph, type, site->node->count - 1, shape);
    return site->array != NULL;
}

static const Tensor *part_of_new_target(const Piece *piece, const LoopSite *site) {
    int rank = piece->loop->count;
    ptrdiff_t *map = graph_new_map(piece->loop->graph, site->array, rank);
    ptrdiff_t shape[MAX_INDICES];
    for (ptrdiff_t axis = 0; map && axis < site->array->rank; axis++) {
        int number = first_index(site->subscripts[axis].indices);
        map[axis * (rank + 1) + number] = 1;
        map[axis * (rank + 1) + rank] = piece->skipped[number];
    }
    piece_shape(piece, site->open, shape);
    return graph_view(piece->loop->graph, site->array, rank, shape, map);
}

/* A periodic subscript that goes round more than once would, as would one like i + j. */
static bool writes_twice(const Piece *whole, const LoopSite *site) {
    int rank = whole->loop->count;
    ptrdiff_t *map = graph_new_map(whole->loop->graph, site->array, rank);
    if (!map || piece_is_empty(whole, site->open)) {
        return false;
    }
    for (ptrdiff_t axis = 0; axis < site->array->rank; axis++) {
        const Subscript *subscript = &site->subscripts[axis];
        ptrdiff_t low = 0;
        ptrdiff_t high = 0;
        subscript_bounds(subscript, whole->spans, &low, &high);
        if (subscript->modulus && high - low >= subscript->modulus) {
            return true;
        }
        piece_map_subscript(whole, subscript, map + axis * (rank + 1));
    }
    ptrdiff_t shape[MAX_INDICES];
    ptrdiff_t strides[MAX_INDICES + 1];
    piece_shape(whole, site->open, shape);
    map_strides(map, site->array->rank, rank, site->array->strides, strides);
    return layout_may_overlap_itself(&(Layout){site->array->type, rank, shape, .strides = strides});
}

static bool write_piece(const Piece *whole, Piece *piece, int32_t number, LoopSite *site) {
    Loop *loop = whole->loop;
    Graph *graph = loop->graph;
    const Value *value = piece_value(piece, number);
    const Tensor *tensor = site->array ? NULL : value_tensor(graph, value);
    if (tensor) {
        allocate_target(whole, site, tensor->type);
    }
    if (!value || !site->array) {
        return false;
    }
    bool is_new = site->array->flags & TENSOR_NEW;
    const Tensor *part = is_new ? part_of_new_target(piece, site) : piece_element(piece, site);
    const Tensor *fitted = part ? fit_to_output(graph, value, part, CASTING_SAME_KIND) : NULL;
    error_locate(graph->error, loop->syntax->text, site->node->position);
    return graph_add_result(graph, (Result){fitted, part, .whole = site->array});
}

static bool lower_statement(Piece *whole, int32_t number) {
    Loop *loop = whole->loop;
    Graph *graph = loop->graph;
    const Node *left = loop->syntax->root->children[number]->children[0];
    if (left->kind != NODE_SUBSCRIPT) {
        const Tensor *scalar = value_tensor(graph, piece_value(whole, number));
        return graph_add_result(
            graph, (Result){graph_squeeze(graph, scalar, all_axes(MAX_RANK)), .order = 'C'});
    }
    LoopSite *site = loop_site(loop, left);
    if (site->array && writes_twice(whole, site)) {
        return LOOP_FAIL(loop, ERROR_VALUE, site->node,
                         "this target would be written more than once at some element");
    }
    Cuts cuts[MAX_INDICES];
    ptrdiff_t pieces = piece_find_cuts(whole, site, cuts);
    bool written = true;
    for (ptrdiff_t each = 0; written && each < pieces; each++) {
        Piece piece = piece_numbered(whole, cuts, each);
        written = write_piece(whole, &piece, number, site);
    }
    return written;
}

static bool check_targets(const Loop *loop) {
    const Node *root = loop->syntax->root;
    bool *assigned = ARENA_NEW(loop->graph->arena, bool, loop->syntax->symbols.count);
    for (int32_t number = 0; assigned && number < root->count; number++) {
        const Node *left = root->children[number]->children[0];
        if (left->kind == NODE_TUPLE && number == root->count - 1) {
            return LOOP_FAIL(
                loop, ERROR_EXPRESSION, left,
                "give each result a statement of its own, as in s = sum(x[i]); m = max(x[i])");
        }
        if (left->kind != NODE_SUBSCRIPT) {
            continue;
        }
        if (assigned[left->children[0]->symbol]) {
            return LOOP_FAIL(loop, ERROR_EXPRESSION, left,
                             "this target is assigned twice; use a second call");
        }

        assigned[left->children[0]->symbol] = true;
    }
    return assigned != NULL;
}

static bool check_result_count(const Loop *loop) {
    const Node *root = loop->syntax->root;
    int results = 0;
    for (int32_t number = 0; number < root->count; number++) {
        results += loop->gives_result[number];
        if (results > MOST_TARGETS) {
            return LOOP_FAIL(loop, ERROR_EXPRESSION, root->children[number]->children[0],
                             "a loop may have at most %d targets", MOST_TARGETS);
        }
    }
    return true;
}

bool lower_loop(Graph *graph, const Formula *formula, const Argument *arguments) {
    Loop loop = {graph, .syntax = &formula->syntax};
    const Node *root = formula->syntax.root;
    bool lowered = walker_start(&loop.walker, graph, formula, arguments);
    loop.walker.pairs_extremes = true;
    lowered = lowered && check_targets(&loop) && loop_analyse(&loop) && check_result_count(&loop) &&
              loop_read_subscripts(&loop) && loop_find_ranges(&loop);
    Piece whole = {.loop = &loop};
    for (int number = 0; number < loop.count; number++) {
        whole.spans[number] = loop.indices[number].span;
    }
    int results = 0;
    for (int32_t number = 0; lowered && number < root->count; number++) {
        if (loop.gives_result[number]) {
            lowered = lower_statement(&whole, number);
            results++;
        }
    }
    graph->gives_tuple = results > 1;
    return lowered;
}
