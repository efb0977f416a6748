/* Lowers a loop's statements, piece by piece where a periodic subscript wraps. */
#include "lower/loop/parts.h"

#include "base/numbers.h"
#include "exec/overlap.h"

#include <string.h>

/* Beyond these, what still wraps inside a piece is gathered. */
enum { MOST_CUTS = 16, MOST_PIECES = 256 };

/* A box of the loop's space in which one target is computed. */
typedef struct {
    Loop *loop;
    Span spans[MAX_INDICES];
    ptrdiff_t skipped[MAX_INDICES]; /* positions of each whole range that come before it */
} Piece;

/* Where an index's positions are cut; the first is 0 and the last its size. */
typedef struct {
    int count;
    ptrdiff_t at[MOST_CUTS + 2];
} Cuts;

static void shape_over(const Piece *piece, IndexSet set, ptrdiff_t *shape) {
    for (int number = 0; number < piece->loop->count; number++) {
        shape[number] = set & only_index(number) ? piece->spans[number].count : 1;
    }
}

static bool is_empty(const Piece *piece, IndexSet set) {
    ptrdiff_t shape[MAX_INDICES];
    shape_over(piece, set, shape);
    for (int number = 0; number < piece->loop->count; number++) {
        if (shape[number] == 0) {
            return true;
        }
    }
    return false;
}

/* The subscript as a row of a view's map. False if it wraps inside the piece. */
static bool map_subscript(const Piece *piece, const Subscript *subscript, ptrdiff_t *row) {
    int rank = piece->loop->count;
    ptrdiff_t low = 0;
    ptrdiff_t high = 0;
    memset(row, 0, (rank + 1) * sizeof *row);
    if (is_empty(piece, subscript->indices)) {
        return true;
    }
    /* The terms may be far out even where their sum is in bounds, so they are added with wrapping.
     */
    size_t first = (size_t)subscript->constant;
    for (int number = 0; number < rank; number++) {
        Span span = piece->spans[number];
        row[number] =
            span.count > 1 ? (ptrdiff_t)((size_t)subscript->factors[number] * span.step) : 0;
        first += (size_t)subscript->factors[number] * span.start;
    }
    row[rank] = (ptrdiff_t)first;
    subscript_bounds(subscript, piece->spans, &low, &high);
    ptrdiff_t turn = subscript->modulus ? divide_down(low, subscript->modulus) : 0;
    row[rank] -= turn * subscript->modulus;
    return !subscript->modulus || divide_down(high, subscript->modulus) == turn;
}

static const Tensor *gather(const Piece *piece, const Site *site, const ptrdiff_t *map) {
    Graph *graph = piece->loop->graph;
    int rank = piece->loop->count;
    Type whole = type_of(KIND_INT64);
    const Tensor *flat = graph_integer(graph, whole, 0);
    for (ptrdiff_t axis = 0; axis < site->array->rank; axis++) {
        const Subscript *subscript = &site->subscripts[axis];
        const ptrdiff_t *row = map + axis * (rank + 1);
        ptrdiff_t shape[MAX_INDICES];
        shape_over(piece, subscript->indices, shape);
        const Tensor *place = graph_index(graph, rank, shape, row, row[rank]);
        if (subscript->modulus) {
            place = apply_ufunc(graph, "remainder", place,
                                graph_integer(graph, whole, subscript->modulus));
        }
        flat = graph_binary(graph, OP_MULTIPLY, flat,
                            graph_integer(graph, whole, site->array->shape[axis]));
        flat = graph_binary(graph, OP_ADD, flat, place);
    }
    return graph_lookup(graph, site->array, flat, NULL, false, site->array->name);
}

static const Tensor *element(const Piece *piece, const Site *site) {
    Graph *graph = piece->loop->graph;
    int rank = piece->loop->count;
    ptrdiff_t *map = graph_new_map(graph, site->array, rank);
    ptrdiff_t shape[MAX_INDICES];
    bool is_affine = true;
    for (ptrdiff_t axis = 0; map && axis < site->array->rank; axis++) {
        is_affine &= map_subscript(piece, &site->subscripts[axis], map + axis * (rank + 1));
    }
    shape_over(piece, site->open, shape);
    if (!is_affine && site->is_target) {
        LOOP_FAIL(piece->loop, ERROR_VALUE, site->node,
                  "this target's periodic subscript wraps too often");
        return NULL;
    }
    return is_affine ? graph_view(graph, site->array, rank, shape, map) : gather(piece, site, map);
}

static const Value *enter(Walker *walker, const Node *node, const Node *parent) {
    const Piece *piece = walker->context;
    const Site *site = loop_site(piece->loop, node);
    if (site->subscripts) {
        return value_of_tensor(walker->scope.graph, element(piece, site));
    }
    const Argument *argument = node->kind == NODE_NAME && !walker->bound[node->symbol]
                                   ? walker_argument(walker, node->symbol)
                                   : NULL;
    if (argument && !node_is_whole(node, parent) && argument->value->tensor &&
        argument->value->tensor->rank) {
        LOOP_FAIL(piece->loop, ERROR_EXPRESSION, node,
                  "%s is an array, so in a loop it needs subscripts", walker_quote(walker, node));
    }
    return NULL;
}

/* A position among an index's values becomes that value. */
static const Value *index_at(const Piece *piece, const Site *site, const Value *position) {
    Graph *graph = piece->loop->graph;
    Span span = piece->spans[first_index(site->over)];
    const Tensor *value = value_tensor(graph, position);
    if (span.step != 1) {
        value = graph_binary(graph, OP_MULTIPLY, value,
                             graph_integer(graph, type_of(KIND_INT64), span.step));
    }
    return value_of_tensor(
        graph, span.start ? graph_binary(graph, OP_ADD, value,
                                         graph_integer(graph, type_of(KIND_INT64), span.start))
                          : value);
}

static const Value *axes_value(Graph *graph, IndexSet set) {
    const Value *axes[MAX_INDICES];
    int count = 0;
    for (; set; set &= set - 1) {
        axes[count++] = value_of_integer(graph, first_index(set));
    }
    return count == 1 ? axes[0] : value_of_tuple(graph, count, axes);
}

static const Value *reduction(const Piece *piece, const Site *site, const Value *const *children) {
    Loop *loop = piece->loop;
    Graph *graph = loop->graph;
    const Node *node = site->node;
    const char *name = walker_callee(&loop->walker, node);
    bool finds_position = strstr(name, "arg") != NULL;
    const Value **arguments = ARENA_NEW(graph->arena, const Value *, node->count + 2);
    const char **keywords = ARENA_NEW(graph->arena, const char *, node->count + 2);
    ptrdiff_t shape[MAX_INDICES];
    if (!arguments || !keywords) {
        return NULL;
    }
    Call call = {loop->walker.scope, name,          1,   2, arguments, keywords,
                 walker_lower_again, &loop->walker, node};
    shape_over(piece, site->open | site->over, shape);
    arguments[0] = value_of_tensor(
        graph, graph_broadcast(graph, value_tensor(graph, children[0]), loop->count, shape));
    arguments[1] = axes_value(graph, site->over);
    arguments[2] = value_of_integer(graph, 1);
    keywords[0] = "axis";
    keywords[1] = "keepdims";
    for (int32_t child = 2; child < node->count; child++) {
        const char *keyword =
            node->children[child]->kind == NODE_KEYWORD ? node->children[child]->text : "axis";
        if (strcmp(keyword, "axis") == 0 || strcmp(keyword, "keepdims") == 0) {
            LOOP_FAIL(loop, ERROR_TYPE, node->children[child],
                      "in a loop, %s takes indices with over=, not axes", name);
        } else if (strcmp(keyword, "over") != 0) {
            arguments[1 + call.keyword_count] = children[child - 1];
            keywords[call.keyword_count++] = keyword;
        }
    }
    if (finds_position && site->over & (site->over - 1)) {
        LOOP_FAIL(loop, ERROR_EXPRESSION, node, "%s can run over only one index", name);
    }
    const Value *result = graph->error->kind ? NULL : apply_reduction(&call);
    return finds_position && result ? index_at(piece, site, result) : result;
}

static const Value *leave(Walker *walker, const Node *node, const Value *const *children) {
    const Piece *piece = walker->context;
    const Site *site = loop_site(piece->loop, node);
    bool reshapes =
        (node->kind == NODE_SUBSCRIPT && !site->is_element && children[0]->kind == VALUE_TENSOR) ||
        (node->kind == NODE_ATTRIBUTE && node->text[0] == 'T') ||
        (node->kind == NODE_CALL && strcmp(walker_callee(walker, node), "transpose") == 0);
    if (reshapes) {
        LOOP_FAIL(piece->loop, ERROR_EXPRESSION, node,
                  "in a loop this is one element, which has no axes");
    }
    return site->is_reduction ? reduction(piece, site, children) : NULL;
}

static void bind_indices(Piece *piece) {
    Loop *loop = piece->loop;
    memset((void *)loop->walker.bound, 0, loop->syntax->symbols.count * sizeof(Value *));
    loop->walker.enter = enter;
    loop->walker.leave = leave;
    loop->walker.context = piece;
    for (int number = 0; number < loop->count; number++) {
        ptrdiff_t shape[MAX_INDICES];
        ptrdiff_t strides[MAX_INDICES] = {0};
        shape_over(piece, only_index(number), shape);
        strides[number] = piece->spans[number].step;
        loop->walker.bound[loop->indices[number].symbol] =
            value_of_tensor(loop->graph, graph_index(loop->graph, loop->count, shape, strides,
                                                     piece->spans[number].start));
    }
}

/* What the statement assigns, a compound operator applied. */
static const Value *assigned_value(Loop *loop, const Node *statement) {
    const Value *value = walk(&loop->walker, statement->children[1]);
    const Value *old =
        value && statement->operator ? walk(&loop->walker, statement->children[0]) : NULL;
    value = old ? apply_operator(loop->walker.scope, statement->operator, old, value) : value;
    error_locate(loop->graph->error, loop->syntax->text, statement->position);
    return loop->graph->error->kind ? NULL : value;
}

/* Every right side sees the arrays as they were, so only temporaries carry over. */
static const Value *value_in_piece(Piece *piece, int32_t number) {
    Loop *loop = piece->loop;
    bind_indices(piece);
    for (int32_t earlier = 0; earlier < number && !loop->graph->error->kind; earlier++) {
        const Node *statement = loop->syntax->root->children[earlier];
        if (statement->children[0]->kind != NODE_SUBSCRIPT && statement->operator) {
            loop->walker.bound[statement->children[0]->symbol] = assigned_value(loop, statement);
        } else if (statement->children[0]->kind != NODE_SUBSCRIPT) {
            walk(&loop->walker, statement);
        }
    }
    return assigned_value(loop, loop->syntax->root->children[number]);
}

static void add_cut(Cuts *cuts, ptrdiff_t at) {
    int place = 0;
    while (place < cuts->count && cuts->at[place] < at) {
        place++;
    }
    if (place < cuts->count && cuts->at[place] != at && place > 0 &&
        cuts->count < COUNT_OF(cuts->at)) {
        memmove(cuts->at + place + 1, cuts->at + place, (cuts->count++ - place) * sizeof at);
        cuts->at[place] = at;
    }
}

/* Cuts where the subscript's least or greatest value passes a multiple of the modulus. */
static void cut_at_wraps(const Piece *whole, const Subscript *subscript, int number, Cuts *cuts) {
    Piece first = *whole;
    ptrdiff_t ends[2];
    first.spans[number].count = 1;
    subscript_bounds(subscript, first.spans, &ends[0], &ends[1]);
    ptrdiff_t step = (ptrdiff_t)((size_t)subscript->factors[number] * whole->spans[number].step);
    for (int end = 0; step && whole->spans[number].count > 1 && end < 2; end++) {
        ptrdiff_t within =
            ends[end] - divide_down(ends[end], subscript->modulus) * subscript->modulus;
        ptrdiff_t distance = step > 0 ? subscript->modulus - within : within + 1;
        for (int turn = 0; turn < MOST_CUTS; turn++) {
            add_cut(cuts, divide_up(distance + turn * subscript->modulus, magnitude(step)));
        }
    }
}

static void cut_for_site(const Piece *whole, const Site *site, IndexSet cuttable, int number,
                         Cuts *cuts) {
    for (int32_t axis = 0; site->subscripts && axis < site->node->count - 1; axis++) {
        const Subscript *subscript = &site->subscripts[axis];
        IndexSet candidates = subscript->indices & cuttable;
        if (subscript->modulus && candidates && first_index(candidates) == number &&
            !is_empty(whole, subscript->indices)) {
            cut_at_wraps(whole, subscript, number, cuts);
        }
    }
}

/* Returns the number of pieces. The target's cuts come first, since only reads can be gathered. */
static ptrdiff_t find_cuts(const Piece *whole, const Site *target, Cuts *cuts) {
    const Loop *loop = whole->loop;
    IndexSet cuttable = is_empty(whole, target->open) ? 0 : target->open & ~loop->reduced;
    ptrdiff_t pieces = 1;
    for (int number = 0; number < MAX_INDICES; number++) {
        cuts[number] = (Cuts){2, {0, whole->spans[number].count}};
    }
    for (int round = 0; round < 2 * loop->count; round++) {
        int number = round % loop->count;
        Cuts more = cuts[number];
        for (const Site *site = loop->sites.items; site < loop->sites.items + loop->sites.count;
             site++) {
            if (site == target || round >= loop->count) {
                cut_for_site(whole, site, cuttable, number, &more);
            }
        }
        ptrdiff_t with_more = pieces / (cuts[number].count - 1) * (more.count - 1);
        if (with_more <= MOST_PIECES) {
            cuts[number] = more;
            pieces = with_more;
        }
    }
    return pieces;
}

static Piece numbered_piece(const Piece *whole, const Cuts *cuts, ptrdiff_t number) {
    Piece piece = *whole;
    for (int index = MAX_INDICES - 1; index >= 0; index--) {
        const ptrdiff_t *at = cuts[index].at + number % (cuts[index].count - 1);
        number /= cuts[index].count - 1;
        piece.skipped[index] = at[0];
        piece.spans[index].start += at[0] * piece.spans[index].step;
        piece.spans[index].count = at[1] - at[0];
    }
    return piece;
}

/* A new target has an axis for each index, and starts where its range does. */
static bool allocate_target(const Piece *whole, Site *site, Type type) {
    Loop *loop = whole->loop;
    ptrdiff_t shape[MAX_INDICES];
    IndexSet seen = 0;
    for (int32_t axis = 0; axis < site->node->count - 1; axis++) {
        const Subscript *subscript = &site->subscripts[axis];
        IndexSet own = subscript->indices;
        if (!own || own & (own - 1) || own & seen || subscript->modulus ||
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

static const Tensor *part_of_new_target(const Piece *piece, const Site *site) {
    int rank = piece->loop->count;
    ptrdiff_t *map = graph_new_map(piece->loop->graph, site->array, rank);
    ptrdiff_t shape[MAX_INDICES];
    for (ptrdiff_t axis = 0; map && axis < site->array->rank; axis++) {
        int number = first_index(site->subscripts[axis].indices);
        map[axis * (rank + 1) + number] = 1;
        map[axis * (rank + 1) + rank] = piece->skipped[number];
    }
    shape_over(piece, site->open, shape);
    return graph_view(piece->loop->graph, site->array, rank, shape, map);
}

/* A periodic subscript that goes round more than once would, as would one like i + j. */
static bool writes_twice(const Piece *whole, const Site *site) {
    int rank = whole->loop->count;
    ptrdiff_t *map = graph_new_map(whole->loop->graph, site->array, rank);
    if (!map || is_empty(whole, site->open)) {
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
        map_subscript(whole, subscript, map + axis * (rank + 1));
    }
    ptrdiff_t shape[MAX_INDICES];
    ptrdiff_t strides[MAX_INDICES + 1];
    shape_over(whole, site->open, shape);
    map_strides(map, site->array->rank, rank, site->array->strides, strides);
    return layout_may_overlap_itself(&(Layout){site->array->type, rank, shape, .strides = strides});
}

static bool write_piece(const Piece *whole, Piece *piece, int32_t number, Site *site) {
    Loop *loop = whole->loop;
    Graph *graph = loop->graph;
    const Value *value = value_in_piece(piece, number);
    const Tensor *tensor = site->array ? NULL : value_tensor(graph, value);
    if (tensor) {
        allocate_target(whole, site, tensor->type);
    }
    if (!value || !site->array) {
        return false;
    }
    bool is_new = site->array->flags & TENSOR_NEW;
    const Tensor *part = is_new ? part_of_new_target(piece, site) : element(piece, site);
    const Tensor *fitted = part ? fit_to_output(graph, value, part, CASTING_SAME_KIND) : NULL;
    error_locate(graph->error, loop->syntax->text, site->node->position);
    return graph_add_result(graph, (Result){fitted, part, .whole = site->array});
}

static bool lower_statement(Piece *whole, int32_t number) {
    Loop *loop = whole->loop;
    Graph *graph = loop->graph;
    const Node *left = loop->syntax->root->children[number]->children[0];
    if (left->kind != NODE_SUBSCRIPT) {
        const Tensor *scalar = value_tensor(graph, value_in_piece(whole, number));
        return graph_add_result(
            graph, (Result){graph_squeeze(graph, scalar, all_axes(MAX_RANK)), .order = 'C'});
    }
    Site *site = loop_site(loop, left);
    if (site->array && writes_twice(whole, site)) {
        return LOOP_FAIL(loop, ERROR_VALUE, site->node,
                         "this target would be written more than once at some element");
    }
    Cuts cuts[MAX_INDICES];
    ptrdiff_t pieces = find_cuts(whole, site, cuts);
    bool written = true;
    for (ptrdiff_t each = 0; written && each < pieces; each++) {
        Piece piece = numbered_piece(whole, cuts, each);
        written = write_piece(whole, &piece, number, site);
    }
    return written;
}

static bool check_targets(const Loop *loop) {
    const Node *root = loop->syntax->root;
    bool *assigned = ARENA_NEW(loop->graph->arena, bool, loop->syntax->symbols.count);
    int targets = 0;
    for (int32_t number = 0; assigned && number < root->count; number++) {
        const Node *left = root->children[number]->children[0];
        if (left->kind != NODE_SUBSCRIPT) {
            continue;
        }
        if (assigned[left->children[0]->symbol]) {
            return LOOP_FAIL(loop, ERROR_EXPRESSION, left,
                             "this target is assigned twice; use a second call");
        }
        if (++targets > MOST_PIECES) {
            return LOOP_FAIL(loop, ERROR_EXPRESSION, left, "a loop may have at most %d targets",
                             MOST_PIECES);
        }
        assigned[left->children[0]->symbol] = true;
    }
    return assigned != NULL;
}

bool lower_loop(Graph *graph, const Formula *formula, const Argument *arguments) {
    Loop loop = {graph, .syntax = &formula->syntax};
    const Node *root = formula->syntax.root;
    bool lowered = walker_start(&loop.walker, graph, formula, arguments);
    loop.walker.pairs_extremes = true;
    lowered = lowered && check_targets(&loop) && loop_analyse(&loop) &&
              loop_read_subscripts(&loop) && loop_find_ranges(&loop);
    Piece whole = {.loop = &loop};
    for (int number = 0; number < loop.count; number++) {
        whole.spans[number] = loop.indices[number].span;
    }
    int results = 0;
    for (int32_t number = 0; lowered && number < root->count; number++) {
        if (root->children[number]->children[0]->kind == NODE_SUBSCRIPT ||
            number == root->count - 1) {
            lowered = lower_statement(&whole, number);
            results++;
        }
    }
    graph->gives_tuple = results > 1;
    return lowered;
}
