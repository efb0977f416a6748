/* Reads a loop's subscripts as affine functions of its indices. */
#include "front/loop/parts.h"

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

const Value *loop_operand(const Loop *loop, const LoopSite *name) {
    Graph *graph = loop->graph;
    const Argument *argument = walker_argument(&loop->walker, name->node->symbol);
    const Tensor *allocated = loop->arrays[name->node->symbol].allocated;
    if (!argument && !allocated) {
        return NULL;
    }
    Value value = argument ? *argument->value : (Value){VALUE_TENSOR, allocated, .is_array = true};
    if (name->phase && value.tensor && value.tensor->kind == TENSOR_ARRAY) {
        value.tensor = graph_array_in_phase(graph, value.tensor, name->phase);
    }
    return value_new(graph, value);
}

static bool find_array(Loop *loop, LoopSite *site) {
    const Node *base = site->node->children[0];
    const Symbol *symbol = &loop->syntax->symbols.items[base->symbol];
    const Value *value = loop_operand(loop, loop_site(loop, base));
    if (symbol->flags & SYMBOL_TARGET && !value) {
        return (site->is_target && !loop->sites.items[site->parent].node->operator) ||
               LOOP_FAIL(loop, ERROR_NAME, base,
                         "%.100s is read before it is assigned, so it must be given as a keyword, "
                         "as in %.100s=%.100s",
                         symbol->name, symbol->name, symbol->name);
    }
    value = value ? value : walker_name(&loop->walker, base);
    site->has_marks = value && value->kind == VALUE_MARKED_STRINGS;
    value = site->has_marks ? value->items[0] : value;
    if (value && value->kind != VALUE_TENSOR) {
        return LOOP_FAIL(loop, ERROR_TYPE, base, "%.100s is not an array, so it takes no subscript",
                         symbol->name);
    }
    site->array = value ? value->tensor : NULL;
    return site->array && (site->array->rank == site->node->count - 1 ||
                           LOOP_FAIL(loop, ERROR_INDEX, site->node,
                                     "%.100s has %d dimension%s, but %d subscript%s", symbol->name,
                                     site->array->rank, site->array->rank == 1 ? "" : "s",
                                     site->node->count - 1, site->node->count == 2 ? "" : "s"));
}

static bool check_lookup(const Loop *loop, const LoopSite *site, const Node *subscript) {
    const Subscript *written = loop->arrays[array_symbol(site)].subscripts;
    if (site->node->count > 2 || site->is_target) {
        return LOOP_FAIL(loop, ERROR_EXPRESSION, subscript,
                         "a subscript may depend on data only where a 1-D array is read");
    }
    return !written || (written->axis.start == 0 && written->axis.step == 1) ||
           LOOP_FAIL(loop, ERROR_VALUE, site->node,
                     "this target was allocated for subscripts from %td in steps of %td, so data "
                     "cannot pick from it; give it as a keyword",
                     written->axis.start, written->axis.step);
}

static bool read_element(Loop *loop, LoopSite *site) {
    const Node *node = site->node;
    if (!find_array(loop, site)) {
        return false;
    }
    for (int32_t child = 1; child < node->count; child++) {
        if (loop_site(loop, node->children[child])->reads_data) {
            return check_lookup(loop, site, node->children[child]);
        }
    }
    site->subscripts = ARENA_NEW(loop->graph->arena, Subscript, node->count - 1);
    const Subscript *written = loop->arrays[array_symbol(site)].subscripts;
    bool read = site->subscripts != NULL;
    for (int32_t axis = 0; read && axis < node->count - 1; axis++) {
        Span whole = {0, 1, site->array ? site->array->shape[axis] : 0};
        site->subscripts[axis].axis = written ? written[axis].axis : whole;
        read = read_subscript(loop, node->children[axis + 1], &site->subscripts[axis]);
    }
    return read;
}

/* A temporary that nothing uses is never lowered, but a misspelt name in it is still an error. */
static bool check_name(Loop *loop, const LoopSite *site) {
    const Node *node = site->node, *parent = loop->sites.items[site->parent].node;
    unsigned flags = loop->syntax->symbols.items[node->symbol].flags;
    return flags & (SYMBOL_ASSIGNED | SYMBOL_TARGET) ||
           loop->numbers[node->symbol] != NOT_AN_INDEX ||
           (parent->kind == NODE_CALL && parent->children[0] == node) ||
           walker_name(&loop->walker, node);
}

bool loop_read_subscripts(Loop *loop, const LoopStatement *statement) {
    bool read = true;
    for (int32_t at = statement->first_site; read && at < statement->end_site; at++) {
        LoopSite *site = &loop->sites.items[at];
        read = site->is_element ? read_element(loop, site)
                                : site->node->kind != NODE_NAME || check_name(loop, site);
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

void subscript_wrap_bounds(const Subscript *subscript, ptrdiff_t *low, ptrdiff_t *high) {
    ptrdiff_t modulus = subscript->modulus;
    ptrdiff_t turn = modulus ? divide_down(*low, modulus) : 0;
    bool wraps = modulus && turn != divide_down(*high, modulus);
    *low = wraps ? 0 : *low - turn * modulus;
    *high = wraps ? modulus - 1 : *high - turn * modulus;
}
