/* A loop's meaning for elements, indices and reductions, given to the walker through its hooks. */
#include "lower/loop/pieces.h"

#include <string.h>

static const Tensor *gather(const Piece *piece, const LoopSite *site, const ptrdiff_t *map) {
    Graph *graph = piece->loop->graph;
    int rank = piece->loop->count;
    Type whole = type_of(KIND_INT64);
    const Tensor *flat = graph_integer(graph, whole, 0);
    for (ptrdiff_t axis = 0; axis < site->array->rank; axis++) {
        const Subscript *subscript = &site->subscripts[axis];
        const ptrdiff_t *row = map + axis * (rank + 1);
        ptrdiff_t shape[MAX_INDICES];
        piece_shape(piece, subscript->indices, shape);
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

const Tensor *piece_element(const Piece *piece, const LoopSite *site) {
    Graph *graph = piece->loop->graph;
    int rank = piece->loop->count;
    ptrdiff_t *map = graph_new_map(graph, site->array, rank);
    ptrdiff_t shape[MAX_INDICES];
    bool is_affine = true;
    for (ptrdiff_t axis = 0; map && axis < site->array->rank; axis++) {
        is_affine &= piece_map_subscript(piece, &site->subscripts[axis], map + axis * (rank + 1));
    }
    piece_shape(piece, site->open, shape);
    if (!is_affine && site->is_target) {
        LOOP_FAIL(piece->loop, ERROR_VALUE, site->node,
                  "this target's periodic subscript wraps too often");
        return NULL;
    }
    return is_affine ? graph_view(graph, site->array, rank, shape, map) : gather(piece, site, map);
}

static const Value *enter(Walker *walker, const Node *node, const Node *parent) {
    const Piece *piece = walker->context;
    const LoopSite *site = loop_site(piece->loop, node);
    if (site->subscripts) {
        return value_of_tensor(walker->scope.graph, piece_element(piece, site));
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
static const Value *index_at(const Piece *piece, const LoopSite *site, const Value *position) {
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

/* Only the terms and their mask may depend on an index that is reduced. */
static bool check_option(const Loop *loop, const LoopSite *site, const char *name,
                         const Node *option) {
    const char *keyword = option->kind == NODE_KEYWORD ? option->text : "axis";
    if (strcmp(keyword, "axis") == 0 || strcmp(keyword, "keepdims") == 0) {
        return LOOP_FAIL(loop, ERROR_TYPE, option,
                         "in a loop, %s takes indices with over=, not axes", name);
    }
    IndexSet reduced = loop_site(loop, option)->open & site->over;
    return !reduced || strcmp(keyword, "where") == 0 || strcmp(keyword, "over") == 0 ||
           LOOP_FAIL(loop, ERROR_EXPRESSION, option,
                     "%.100s= cannot depend on the index %.100s, which %s runs over", keyword,
                     loop->indices[first_index(reduced)].name, name);
}

static bool check_reduction(const Loop *loop, const LoopSite *site, const char *name) {
    const Node *node = site->node, *terms = node->children[1];
    if (terms->kind == NODE_KEYWORD && strcmp(terms->text, "a") != 0) {
        return LOOP_FAIL(loop, ERROR_TYPE, terms, "%s needs its terms first, before %.100s=", name,
                         terms->text);
    }
    for (int32_t child = 2; child < node->count; child++) {
        if (!check_option(loop, site, name, node->children[child])) {
            return false;
        }
    }
    return !reduction_finds_position(name) || is_single(site->over) ||
           LOOP_FAIL(loop, ERROR_EXPRESSION, node, "%s can run over only one index", name);
}

static const Value *reduction(const Piece *piece, const LoopSite *site,
                              const Value *const *children) {
    Loop *loop = piece->loop;
    Graph *graph = loop->graph;
    const Node *node = site->node;
    const char *name = walker_callee(&loop->walker, node);
    const Value **arguments = ARENA_NEW(graph->arena, const Value *, node->count + 2);
    const char **keywords = ARENA_NEW(graph->arena, const char *, node->count + 2);
    ptrdiff_t shape[MAX_INDICES];
    if (!arguments || !keywords || !check_reduction(loop, site, name)) {
        return NULL;
    }
    Call call = {loop->walker.scope, name,          1,   2, arguments, keywords,
                 walker_lower_again, &loop->walker, node};
    call.scope.per_element = true;
    piece_shape(piece, site->open | site->over, shape);
    arguments[0] = value_of_tensor(
        graph, graph_broadcast(graph, value_tensor(graph, children[0]), loop->count, shape));
    arguments[1] = axes_value(graph, site->over);
    arguments[2] = value_of_integer(graph, 1);
    keywords[0] = "axis";
    keywords[1] = "keepdims";
    for (int32_t child = 2; child < node->count; child++) {
        const char *keyword = node->children[child]->text;
        if (strcmp(keyword, "over") != 0) {
            arguments[1 + call.keyword_count] = children[child - 1];
            keywords[call.keyword_count++] = keyword;
        }
    }
    const Value *result = graph->error->kind ? NULL : apply_reduction(&call);
    return reduction_finds_position(name) && result ? index_at(piece, site, result) : result;
}

static const Value *leave(Walker *walker, const Node *node, const Value *const *children) {
    const Piece *piece = walker->context;
    const LoopSite *site = loop_site(piece->loop, node);
    bool reshapes =
        (node->kind == NODE_SUBSCRIPT && !site->is_element && children[0]->kind == VALUE_TENSOR) ||
        (node->kind == NODE_ATTRIBUTE && node->text[0] == 'T') ||
        (node->kind == NODE_CALL && strcmp(walker_callee(walker, node), "transpose") == 0);
    /* The tensor of what depends on an index has its piece's shape, which is no part of its
     * meaning. */
    bool measures =
        node->kind == NODE_ATTRIBUTE && site->open && node_is_whole(node->children[0], node);
    if (reshapes || measures) {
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
        piece_shape(piece, only_index(number), shape);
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
const Value *piece_value(Piece *piece, int32_t number) {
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
