/* Reads a loop's subscripts as affine functions of its indices. */
#include "lower/loop/parts.h"

#include "base/numbers.h"

/* Small enough that a sum of products of a factor and an index cannot overflow unnoticed. */
static const int64_t LARGEST_TERM = (int64_t)1 << 56;

typedef struct {
    const Node *node;
    ptrdiff_t factor;
} Term;

static bool too_large(const Loop *loop, const Node *node) {
    return LOOP_FAIL(loop, ERROR_OVERFLOW, node, "this subscript is too large");
}

static bool has_indices(const Loop *loop, const Node *node) {
    return loop_site(loop, node)->open != 0;
}

static bool read_constant(Loop *loop, const Node *node, ptrdiff_t factor, ptrdiff_t *product) {
    int64_t value = 0;
    loop->walker.wants_numbers = true;
    bool read = value_integer(loop->graph, walk(&loop->walker, node), "a loop's subscript", &value);
    loop->walker.wants_numbers = false;
    error_locate(loop->graph->error, loop->syntax->text, node->position);
    return read && ((!__builtin_mul_overflow(value, factor, product) && *product <= LARGEST_TERM &&
                     *product >= -LARGEST_TERM) ||
                    too_large(loop, node));
}

static bool add_to(const Loop *loop, const Node *node, ptrdiff_t *total, ptrdiff_t amount) {
    *total += amount;
    return magnitude(*total) <= LARGEST_TERM || too_large(loop, node);
}

/* Takes the term apart, into at most two others; those that it does not need get no node. */
static bool split_term(Loop *loop, Term term, Subscript *subscript, Term parts[2]) {
    const Node *node = term.node;
    Operator operator =
        node->kind == NODE_UNARY || node->kind == NODE_BINARY ? node->operator : OPERATOR_NONE;
    ptrdiff_t constant = 0;
    if (!has_indices(loop, node)) {
        return read_constant(loop, node, term.factor, &constant) &&
               add_to(loop, node, &subscript->constant, constant);
    }
    if (node->kind == NODE_NAME) {
        return add_to(loop, node, &subscript->factors[loop->numbers[node->symbol]], term.factor);
    }
    if (operator == OPERATOR_ADD || operator == OPERATOR_SUBTRACT) {
        parts[0] = (Term){node->children[0], term.factor};
        parts[1] = (Term){node->children[1], operator == OPERATOR_ADD ? term.factor : -term.factor};
        return true;
    }
    if (operator == OPERATOR_NEGATE || operator == OPERATOR_PLUS) {
        parts[0] =
            (Term){node->children[0], operator == OPERATOR_PLUS ? term.factor : -term.factor};
        return true;
    }
    int plain = operator != OPERATOR_MULTIPLY           ? -1
                : !has_indices(loop, node->children[0]) ? 0
                : !has_indices(loop, node->children[1]) ? 1
                                                        : -1;
    if (plain < 0) {
        return LOOP_FAIL(
            loop, ERROR_EXPRESSION, node,
            "a subscript must be a sum of indices times integers, optionally all %% n");
    }
    parts[0].node = node->children[1 - plain];
    return read_constant(loop, node->children[plain], term.factor, &parts[0].factor);
}

static bool read_subscript(Loop *loop, const Node *node, Subscript *subscript) {
    subscript->node = node;

    if (node->kind == NODE_BINARY && node->operator == OPERATOR_REMAINDER &&
        !has_indices(loop, node->children[1])) {
        if (!read_constant(loop, node->children[1], 1, &subscript->modulus)) {
            return false;
        }
        if (subscript->modulus < 1) {
            return LOOP_FAIL(loop, ERROR_VALUE, node,
                             "a subscript's modulus must be positive, not %td", subscript->modulus);
        }
        node = node->children[0];
    }
    LIST(Term) terms = {0};
    bool read = LIST_PUSH(loop->graph->arena, terms, (Term){node, 1});
    while (read && terms.count) {
        Term parts[2] = {0};
        read = split_term(loop, terms.items[--terms.count], subscript, parts);
        for (int part = 0; read && part < 2 && parts[part].node; part++) {
            read = LIST_PUSH(loop->graph->arena, terms, parts[part]);
        }
    }
    for (int number = 0; number < loop->count; number++) {
        subscript->indices |= subscript->factors[number] ? only_index(number) : 0;
    }
    return read;
}

static bool find_array(Loop *loop, LoopSite *site) {
    const Node *base = site->node->children[0];
    const Symbol *symbol = &loop->syntax->symbols.items[base->symbol];
    if (symbol->flags & SYMBOL_TARGET && !walker_argument(&loop->walker, base->symbol)) {
        return (site->is_target && !loop->sites.items[site->parent].node->operator) ||
               LOOP_FAIL(loop, ERROR_NAME, base,
                         "%.100s is both read and assigned, so it must be given as a keyword, as "
                         "in %.100s=%.100s",
                         symbol->name, symbol->name, symbol->name);
    }
    const Value *value = walker_name(&loop->walker, base);
    if (value && value->kind != VALUE_TENSOR) {
        return LOOP_FAIL(loop, ERROR_TYPE, base, "%.100s is not an array, so it takes no subscript",
                         symbol->name);
    }
    site->array = value ? value->tensor : NULL;
    return value && (site->array->rank == site->node->count - 1 ||
                     LOOP_FAIL(loop, ERROR_INDEX, site->node,
                               "%.100s has %d dimension%s, but %d subscript%s", symbol->name,
                               site->array->rank, site->array->rank == 1 ? "" : "s",
                               site->node->count - 1, site->node->count == 2 ? "" : "s"));
}

static bool read_element(Loop *loop, LoopSite *site) {
    const Node *node = site->node;
    if (!find_array(loop, site)) {
        return false;
    }
    for (int32_t child = 1; child < node->count; child++) {
        if (loop_site(loop, node->children[child])->reads_data) {
            return (node->count == 2 && !site->is_target) ||
                   LOOP_FAIL(loop, ERROR_EXPRESSION, node->children[child],
                             "a subscript may depend on data only where a 1-D array is read");
        }
    }
    site->subscripts = ARENA_NEW(loop->graph->arena, Subscript, node->count - 1);
    bool read = site->subscripts != NULL;
    for (int32_t child = 1; read && child < node->count; child++) {
        read = read_subscript(loop, node->children[child], &site->subscripts[child - 1]);
    }
    return read;
}

/* A temporary that is a plain number may stand in a later subscript. */
static bool bind_constant(Loop *loop, const LoopSite *statement) {
    const Node *node = statement->node;
    return node->children[0]->kind == NODE_SUBSCRIPT || statement->reads_data || node->operator ||
           statement->uses_indices || walk(&loop->walker, node);
}

bool loop_read_subscripts(Loop *loop) {
    bool read = true;
    for (LoopSite *site = loop->sites.items; read && site < loop->sites.items + loop->sites.count;
         site++) {
        read = site->parent < 0 ? bind_constant(loop, site)
                                : !site->is_element || read_element(loop, site);
    }
    return read;
}

void subscript_bounds(const Subscript *subscript, const Span *spans, ptrdiff_t *low,
                      ptrdiff_t *high) {
    __int128_t bounds[2] = {subscript->constant, subscript->constant};
    for (IndexSet left = subscript->indices; left; left &= left - 1) {
        Span span = spans[first_index(left)];
        __int128_t factor = subscript->factors[first_index(left)];
        __int128_t ends[2] = {factor * span.start,
                              factor * (span.start + (span.count - 1) * span.step)};
        bounds[0] += ends[ends[1] < ends[0]];
        bounds[1] += ends[ends[1] > ends[0]];
    }
    /* Clamped far beyond any array, so that what overflows is plainly out of bounds. */
    const __int128_t most = (__int128_t)LARGEST_TERM << 4;
    *low = (ptrdiff_t)(bounds[0] < -most ? -most : bounds[0] > most ? most : bounds[0]);
    *high = (ptrdiff_t)(bounds[1] < -most ? -most : bounds[1] > most ? most : bounds[1]);
}
