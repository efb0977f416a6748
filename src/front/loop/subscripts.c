/* Reads a loop's subscripts as affine functions of its indices, where they are. */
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
    return loop_site(loop, node)->is_indexed;
}

/* The node's value if that is a Python number, and so is known before the run. Otherwise NULL,
 * perhaps after an error. */
static const Value *known_number(Loop *loop, const Node *node) {
    if (has_indices(loop, node) || loop_site(loop, node)->reads_data) {
        return NULL;
    }
    loop->walker.wants_numbers = true;
    const Value *value = walk(&loop->walker, node);
    loop->walker.wants_numbers = false;
    return value && value->kind == VALUE_NUMBER ? value : NULL;
}

/* This and the readers below return false for another form of subscript, and after an error. */
static bool read_constant(Loop *loop, const Node *node, ptrdiff_t factor, ptrdiff_t *product) {
    int64_t value = 0;
    bool read = value_integer(loop->graph, known_number(loop, node), "a loop's subscript", &value);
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
        int number = loop->numbers[node->symbol];
        return number != NOT_AN_INDEX &&
               add_to(loop, node, &subscript->factors[number], term.factor);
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
    if (operator != OPERATOR_MULTIPLY) {
        return false;
    }
    int plain = has_indices(loop, node->children[0]);
    parts[0].node = node->children[1 - plain];
    return read_constant(loop, node->children[plain], term.factor, &parts[0].factor);
}

static bool read_sum(Loop *loop, const Node *node, Subscript *subscript) {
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

static bool read_affine(Loop *loop, const Node *node, Subscript *subscript) {
    if (node->kind != NODE_BINARY || node->operator != OPERATOR_REMAINDER ||
        !has_indices(loop, node)) {
        return read_sum(loop, node, subscript);
    }
    bool read = read_sum(loop, node->children[0], subscript) &&
                read_constant(loop, node->children[1], 1, &subscript->modulus);
    subscript->sweep = subscript->modulus;
    return read &&
           (subscript->modulus > 0 ||
            LOOP_FAIL(loop, ERROR_VALUE, node, "a subscript's modulus must be positive, not %td",
                      subscript->modulus));
}

/* Unlike a term, a bound or a divisor may be any number. */
static bool read_integer(Loop *loop, const Node *node, int64_t *integer) {
    const Value *value = known_number(loop, node);
    return value && value->number.kind == NUMBER_INTEGER &&
           value_integer(loop->graph, value, "a loop's subscript", integer);
}

/* Adds a lower or an upper bound inside those that have been read. */
static bool read_bound(Loop *loop, const Node *node, Subscript *subscript, ptrdiff_t *end) {
    int64_t bound = 0;
    bool read = read_integer(loop, node, &bound);
    *end = lesser(greater(bound, subscript->least), subscript->most);
    return read;
}

/* A sum inside any nest of clip, min and max. */
static bool read_clamped(Loop *loop, const Node *node, Subscript *subscript) {
    subscript->least = PTRDIFF_MIN;
    subscript->most = PTRDIFF_MAX;
    subscript->sweep = subscript->axis.count;
    bool read = true;
    while (read && node->kind == NODE_CALL) {
        const char *name = walker_own_callee(&loop->walker, node);
        Node *const *arguments = node->children + 1;
        if (node->children[node->count - 1]->kind == NODE_KEYWORD ||
            loop_site(loop, node)->is_reduction) {
            return false;
        }
        int inner = node->count == 3 && !has_indices(loop, arguments[0]);
        if (node->count == 4 && is_among_words(name, "clip")) {
            read = read_bound(loop, arguments[2], subscript, &subscript->most) &&
                   read_bound(loop, arguments[1], subscript, &subscript->least);
        } else if (node->count == 3 && is_among_words(name, "min minimum max maximum")) {
            read = read_bound(loop, arguments[!inner], subscript,
                              name[1] == 'i' ? &subscript->most : &subscript->least);
        } else {
            return false;
        }
        node = arguments[inner];
    }
    subscript->is_clamped = true;
    return read && read_sum(loop, node, subscript);
}

/* As in i // 2. */
static bool read_quotient(Loop *loop, const Node *node, Subscript *subscript) {
    int64_t divisor = 0;
    return node->kind == NODE_BINARY && node->operator == OPERATOR_FLOOR_DIVIDE &&
           node->children[0]->kind == NODE_NAME && read_sum(loop, node->children[0], subscript) &&
           read_integer(loop, node->children[1], &divisor) && divisor > 0 &&
           !__builtin_mul_overflow(divisor, subscript->axis.count, &subscript->sweep) &&
           subscript->sweep <= LARGEST_TERM;
}

bool loop_read_subscript(Loop *loop, const Node *node, Subscript *subscript) {
    Subscript computed = {node, .axis = subscript->axis, .is_computed = true};
    subscript->node = node;
    if (read_affine(loop, node, subscript)) {
        Span axis = subscript->axis;
        bool counts_from_end =
            !has_indices(loop, node) && !is_shifted(axis) && subscript->constant < 0;
        subscript->constant += counts_from_end ? axis.count : 0;
        return true;
    }
    *subscript = computed;
    if (loop->graph->error->kind || !has_indices(loop, node) ||
        !(node->kind == NODE_CALL ? read_clamped : read_quotient)(loop, node, subscript)) {
        *subscript = computed;
    }
    return !loop->graph->error->kind;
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
