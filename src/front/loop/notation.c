/* Keeps the two notations apart. A value that has an index in it is one number at each position,
 * and its tensor's axes are the indices. So no whole array may be broadcast against it, and nothing
 * may move or measure those axes. */
#include "front/loop/parts.h"

static bool is_array(const Value *value) {
    const Value *inner = value->kind == VALUE_MARKED_STRINGS ? value->items[0] : value;
    return inner->kind == VALUE_SELECTED || (inner->kind == VALUE_TENSOR && inner->tensor->rank);
}

/* Whether it is a number, or if `may_be_several`, a tuple or a list of them. */
static bool check_value(const Loop *loop, const Node *node, const Value *value,
                        bool may_be_several) {
    bool is_whole = !loop_site(loop, node)->is_indexed;
    bool has_axes = is_whole && is_array(value);
    for (int32_t item = 0; is_whole && value->kind == VALUE_TUPLE && item < value->count; item++) {
        has_axes |= is_array(value->items[item]) || value->items[item]->kind == VALUE_TUPLE;
    }
    node = node->kind == NODE_KEYWORD || node->kind == NODE_LINK ? node->children[0] : node;
    if (has_axes) {
        return LOOP_FAIL(loop, ERROR_EXPRESSION, node,
                         "%s is an array, so beside an index it needs subscripts",
                         walker_quote(&loop->walker, node));
    }
    return may_be_several || value->kind != VALUE_TUPLE ||
           LOOP_FAIL(loop, ERROR_TYPE, node,
                     "%s is several values, so beside an index it needs a subscript",
                     walker_quote(&loop->walker, node));
}

/* Whether both choices of a conditional, or of `where`, are tuples. */
static bool chooses_tuples(const Value *const *values) {
    return value_is_tuple(values[1]) && value_is_tuple(values[2]);
}

/* Whether the child's items are taken one by one, and not as an array. */
static bool takes_several(const Loop *loop, const LoopSite *site, int32_t child,
                          const Value *const *values) {
    const Node *node = site->node;
    switch (node->kind) {
    case NODE_CALL: {
        const char *name = walker_own_callee(&loop->walker, node);
        return is_among_words(name, "where")
                   ? node->count == 4 && child > 1 && chooses_tuples(values)
               : is_among_words(name, "select")
                   ? child < 3
                   : site->is_reduction && is_among_words(node->children[child]->text, "over");
    }
    case NODE_CONDITIONAL:
        return child && chooses_tuples(values);
    case NODE_SUBSCRIPT:
        return child == 0;
    case NODE_IN:
        return child == 1;
    default:
        return (node->kind == NODE_TUPLE && !values[child]->is_list) || node->kind == NODE_KEYWORD;
    }
}

/* Whether the child must be a whole array, as for `@`, or as the table of a lookup. */
static bool needs_axes(const Loop *loop, const LoopSite *site, int32_t child, const Value *value) {
    const Node *node = site->node;
    if (node->kind == NODE_SUBSCRIPT) {
        return child == 0 && (site->is_element || value->kind != VALUE_TUPLE);
    }
    bool has_items =
        value->kind == VALUE_TUPLE && loop_site(loop, node->children[child])->is_indexed;
    return walker_takes_whole(&loop->walker, node, child) && !(node->kind == NODE_IN && has_items);
}

static bool refuse_axes(const Loop *loop, const Node *node) {
    return LOOP_FAIL(
        loop, ERROR_EXPRESSION, node,
        "this needs a whole array, but a value with an index in it is one element, which has no "
        "axes; put the subscripts last, as in (A @ B)[i, j] or roll(x, 1)[i]");
}

/* In sum(x[i+1] - x[i-1]) nothing makes i an index, so it would be whatever i is in scope. */
static bool check_terms(const Loop *loop, const Node *call, const Value *terms) {
    return is_array(terms) || terms->kind == VALUE_TUPLE ||
           call->children[1]->kind == NODE_KEYWORD ||
           !walker_calls_reduction(&loop->walker, call) ||
           LOOP_FAIL(loop, ERROR_EXPRESSION, call,
                     "%s has no index to run over, and no axis; name an index with over=",
                     walker_callee(&loop->walker, call));
}

bool loop_check_operands(const Loop *loop, const LoopSite *site, const Value *const *values) {
    const Node *node = site->node;
    int32_t first = node->kind == NODE_CALL;
    if (!site->is_indexed) {
        return !first || node->count == 1 || check_terms(loop, node, values[0]);
    }
    for (int32_t child = first; child < node->count; child++) {
        const Node *own = node->children[child];
        const Value *value = values[child - first];
        bool is_valid =
            needs_axes(loop, site, child, value)
                ? !loop_site(loop, own)->is_indexed || refuse_axes(loop, node)
                : check_value(loop, own, value, takes_several(loop, site, child, values));
        if (!is_valid) {
            return false;
        }
    }
    return true;
}

bool loop_check_assigned(const Loop *loop, const LoopStatement *statement, const Node *node,
                         const Value *value) {
    if (statement->node->operator == OPERATOR_MATMUL && is_indexed(loop, statement)) {
        return refuse_axes(loop, statement->node);
    }
    bool unpacks =
        statement->node->children[0]->kind == NODE_TUPLE && node == statement->node->children[1];
    bool is_kept = !statement->gives_result && !statement->node->operator && !value->is_list;
    return !is_indexed(loop, statement) || loop_site(loop, node)->is_target ||
           check_value(loop, node, value, unpacks || is_kept);
}
