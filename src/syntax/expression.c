/* Expressions, by operator precedence. Finished values wait on one stack and unfinished constructs
 * on another, so the depth of the text costs no C stack. */
#include "syntax/parser.h"

#include "base/numbers.h"

#include <string.h>

typedef enum { FAILED, BEFORE_VALUE, AFTER_VALUE, FINISHED } State;

static State state_if(bool succeeded, State state) {
    return succeeded ? state : FAILED;
}

static Pending *innermost(const Parser *parser) {
    return &parser->pending.items[parser->pending.count - 1];
}

static Node *last_value(const Parser *parser) {
    return parser->values.items[parser->values.count - 1];
}

static bool push(Parser *parser, Node *node) {
    return node && LIST_PUSH(&parser->scratch, parser->values, node);
}

/* Begins a construct at the parser's token. It owns the last `owned` values. */
static bool begin(Parser *parser, PendingKind kind, Priority priority, int32_t owned) {
    return LIST_PUSH(&parser->scratch, parser->pending,
                     (Pending){.kind = kind,
                               .priority = priority,
                               .first = parser->values.count - owned,
                               .token = parser->token});
}

/* The same, and steps over the token. */
static State enter(Parser *parser, PendingKind kind, Priority priority, int32_t owned) {
    bool begun = begin(parser, kind, priority, owned);
    parser->token++;
    return state_if(begun, BEFORE_VALUE);
}

/* Replaces the values from `first` on with a node that has them as children. */
static Node *gather(Parser *parser, NodeKind kind, const Token *token, int32_t first) {
    int32_t count = parser->values.count - first;
    Node *node = node_new(parser, kind, token, count ? parser->values.items + first : NULL, count);
    parser->values.count = first;
    return push(parser, node) ? node : NULL;
}

static Node *finish(Parser *parser, NodeKind kind) {
    Pending pending = parser->pending.items[--parser->pending.count];
    return gather(parser, kind, pending.token, pending.first);
}

static bool set_text(Parser *parser, Node *node, const Token *token) {
    if (!node) {
        return false;
    }
    node->length = token->length;
    node->text = arena_string(&parser->syntax->arena, token->text, (size_t)token->length);
    return node->text != NULL;
}

static bool set_operator(Node *node, Operator operator) {
    if (node) {
        node->operator = operator;
    }
    return node != NULL;
}

/* Finishes the comparisons that are pending side by side, two or more. */
static bool finish_chain(Parser *parser) {
    const Pending *link = NULL;
    while (innermost(parser)->priority == PRIORITY_CHAIN) {
        link = &parser->pending.items[--parser->pending.count];
        if (starts_membership(link->token)) {
            return PARSER_FAIL(parser, link->token->start,
                               "'in' cannot be chained with another comparison; put each in "
                               "brackets, as in (x > 0) & (k in (1, 2))");
        }
        Node **right = &parser->values.items[link->first + 1];
        *right = node_new(parser, NODE_LINK, link->token, right, 1);
        if (!set_operator(*right, link->token->operator)) {
            return false;
        }
    }
    return link && gather(parser, NODE_CHAIN, link->token, link->first);
}

static bool finish_comparison(Parser *parser) {
    const Pending *pending = innermost(parser);
    const Token *token = pending->token;
    Operator membership = token->kind == TOKEN_NOT ? OPERATOR_NOT_EQUAL : OPERATOR_EQUAL;
    bool finished = pending[-1].priority == PRIORITY_CHAIN ? finish_chain(parser)
                    : starts_membership(token)
                        ? set_operator(finish(parser, NODE_IN), membership)
                        : set_operator(finish(parser, NODE_BINARY), token->operator);
    return finished && check_comparison(parser, last_value(parser));
}

static bool finish_operator(Parser *parser) {
    const Pending *pending = innermost(parser);
    const Token *token = pending->token;
    Node **values = parser->values.items + pending->first;
    switch (pending->kind) {
    case PENDING_PREFIX:
        return set_operator(finish(parser, NODE_UNARY), operator_row(token->operator)->prefix);
    case PENDING_CAST: {
        Kind type = pending->type;
        Node *cast = finish(parser, NODE_CAST);
        if (cast) {
            cast->type = type;
        }
        return cast != NULL;
    }
    case PENDING_INFIX:
        return pending->priority == PRIORITY_CHAIN
                   ? finish_comparison(parser)
                   : set_operator(finish(parser, NODE_BINARY), token->operator);
    case PENDING_KEYWORD:
        return set_text(parser, finish(parser, NODE_KEYWORD), token);
    case PENDING_ELSE: {
        Node *condition = values[1];
        values[1] = values[0];
        values[0] = condition;
        return finish(parser, NODE_CONDITIONAL) != NULL;
    }
    default:
        return finish(parser, NODE_CONDITIONAL) != NULL;
    }
}

static bool finish_tighter_than(Parser *parser, Priority priority) {
    while (innermost(parser)->priority > priority) {
        if (!finish_operator(parser)) {
            return false;
        }
    }
    return true;
}

static bool push_missing_part(Parser *parser) {
    Token nothing = {.start = parser->token->start, .end = parser->token->start};
    return push(parser, node_new(parser, NODE_NONE, &nothing, NULL, 0));
}

static bool finish_slice(Parser *parser) {
    while (parser->values.count - innermost(parser)->first < 3) {
        if (!push_missing_part(parser)) {
            return false;
        }
    }
    return finish(parser, NODE_SLICE) != NULL;
}

static Node *finish_group(Parser *parser) {
    Pending group = *innermost(parser);
    if (group.has_comma || parser->values.count == group.first) {
        return finish(parser, NODE_TUPLE);
    }
    parser->pending.count--;
    return last_value(parser);
}

static bool check_keywords_come_last(Parser *parser, const Node *call) {
    for (int32_t index = 2; index < call->count; index++) {
        const Node *keyword = call->children[index - 1];
        if (keyword->kind == NODE_KEYWORD && call->children[index]->kind != NODE_KEYWORD) {
            return PARSER_FAIL(parser, keyword->position,
                               "a keyword argument must come after the others; to compare, write "
                               "%s == %s",
                               keyword->text, node_excerpt(parser, keyword->children[0]));
        }
    }
    return true;
}

static bool check_astype(Parser *parser, Node *cast) {
    Node *type = cast->count == 2 ? cast->children[1] : NULL;
    if (type && type->kind == NODE_KEYWORD) {
        type = strcmp(type->text, "dtype") == 0 ? type->children[0] : NULL;
    }
    if (!type) {
        return PARSER_FAIL(parser, cast->position, "astype takes one argument, the dtype");
    }
    cast->children[1] = type;
    return true;
}

static bool is_closed_by(const Pending *enclosure, TokenKind kind) {
    if (enclosure->kind == PENDING_SUBSCRIPT || enclosure->kind == PENDING_LIST) {
        return kind == TOKEN_CLOSE_SQUARE;
    }
    return kind == TOKEN_CLOSE_ROUND && enclosure->kind >= PENDING_GROUP &&
           enclosure->kind <= PENDING_ASTYPE;
}

static State close_bracket(Parser *parser) {
    Pending bracket = *innermost(parser);
    Node *node = NULL;
    bool is_valid = false;
    switch (bracket.kind) {
    case PENDING_GROUP:
        node = finish_group(parser);
        is_valid = node != NULL;
        if (node) {
            node->flags |= NODE_IN_BRACKETS;
            node->start = (int32_t)lesser(node->start, bracket.token->start);
        }
        break;
    case PENDING_CALL:
        node = finish(parser, NODE_CALL);
        is_valid = node && check_keywords_come_last(parser, node);
        if (node) {
            node->position = node->children[0]->position;
        }
        break;
    case PENDING_ASTYPE:
        node = finish(parser, NODE_ASTYPE);
        is_valid = node && check_astype(parser, node);
        break;
    case PENDING_LIST:
        node = finish(parser, NODE_LIST);
        is_valid = node != NULL;
        break;
    default:
        node = finish(parser, NODE_SUBSCRIPT);
        is_valid = node != NULL;
        if (node && bracket.has_comma) {
            node->flags |= NODE_HAS_COMMA;
        }
    }
    if (is_valid) {
        node->end = (int32_t)greater(node->end, parser->token++->end);
    }
    return state_if(is_valid, AFTER_VALUE);
}

static State read_keyword(Parser *parser) {
    const Token *name = parser->token;
    Text key = {.arena = &parser->scratch};
    text_append(&key, "%d %s", innermost(parser)->token->start, name->text);
    int32_t first_use = dictionary_intern(&parser->keywords, &parser->scratch, text_string(&key),
                                          key.length, name->start);
    if (first_use != name->start) {
        return state_if(PARSER_FAIL(parser, name->start, "the keyword '%s' is given twice",
                                    token_excerpt(parser, name)),
                        FAILED);
    }
    State state = enter(parser, PENDING_KEYWORD, PRIORITY_KEYWORD, 0);
    parser->token++;
    return state;
}

static bool starts_keyword(const Parser *parser) {
    PendingKind enclosure = innermost(parser)->kind;
    const Token *next = parser->token + 1;
    return (enclosure == PENDING_CALL || enclosure == PENDING_ASTYPE) &&
           next->kind == TOKEN_ASSIGN && next->operator == OPERATOR_NONE;
}

static bool starts_dotted_name(const Token *token, const char *modules) {
    return token->kind == TOKEN_NAME && token_is_among(token, modules) &&
           token[1].kind == TOKEN_DOT && token[2].kind == TOKEN_NAME;
}

/* As linalg.norm(, add.accumulate( and lib.stride_tricks.sliding_window_view( do. */
static bool starts_dotted_call(const Token *token) {
    if (starts_dotted_name(token, "lib") && starts_dotted_name(token + 2, "stride_tricks")) {
        return token[5].kind == TOKEN_OPEN_ROUND;
    }
    return token->kind == TOKEN_NAME && token[1].kind == TOKEN_DOT && token[2].kind == TOKEN_NAME &&
           token[3].kind == TOKEN_OPEN_ROUND && !token_is_among(token, "np numpy") &&
           (token_is_word(token, "linalg") || token_is_word(token + 2, "accumulate"));
}

static bool starts_numpy_name(const Token *token) {
    return starts_dotted_name(token, "np numpy") || starts_dotted_call(token);
}

static Node *read_numpy_name(Parser *parser) {
    const Token *module = parser->token;
    parser->syntax->uses_np |= token_is_word(module, "np");
    parser->syntax->uses_numpy |= token_is_word(module, "numpy");
    const Token *first = starts_dotted_call(module) ? module : module + 2;
    Token name = *first;
    parser->token = first + 1;
    if (starts_dotted_call(first)) {
        Text dotted = {.arena = &parser->scratch};
        text_append(&dotted, "%s", first->text);
        for (; parser->token->kind == TOKEN_DOT; parser->token += 2) {
            name = parser->token[1];
            text_append(&dotted, ".%s", name.text);
        }
        name.text = text_string(&dotted);
        name.length = (int32_t)strlen(name.text);
    }
    Node *node = node_new(parser, NODE_NUMPY_NAME, &name, NULL, 0);
    if (!set_text(parser, node, &name)) {
        return NULL;
    }
    node->start = module->start;
    return node;
}

static Node *read_plain_name(Parser *parser) {
    Node *node = node_name(parser, parser->token++);
    if (node && parser->token->kind == TOKEN_OPEN_ROUND) {
        parser->syntax->symbols.items[node->symbol].flags |= SYMBOL_CALLED;
        return node;
    }
    return node && LIST_PUSH(&parser->scratch, parser->names, node) ? node : NULL;
}

static State read_name(Parser *parser) {
    bool is_python = parser->dialect == DIALECT_PYTHON;
    if (is_python && starts_keyword(parser)) {
        return read_keyword(parser);
    }
    bool is_numpy = is_python && starts_numpy_name(parser->token);
    if (!push(parser, is_numpy ? read_numpy_name(parser) : read_plain_name(parser))) {
        return FAILED;
    }
    return parser->token->kind == TOKEN_OPEN_ROUND ? enter(parser, PENDING_CALL, PRIORITY_NONE, 1)
                                                   : AFTER_VALUE;
}

static State read_literal(Parser *parser) {
    const Token *token = parser->token++;
    Node *node = node_new(parser, token->literal, token, NULL, 0);
    if (parser->dialect == DIALECT_C && token->literal != NODE_INTEGER &&
        token->literal != NODE_FLOAT) {
        return state_if(PARSER_FAIL(parser, token->start,
                                    "a kernel holds only numbers; for a character, write its code"),
                        FAILED);
    }
    if (!set_text(parser, node, token)) {
        return FAILED;
    }
    node->flags = token->flags;
    return state_if(push(parser, node), AFTER_VALUE);
}

static bool ends_statement(const Token *token) {
    return token->kind == TOKEN_END || token->kind == TOKEN_LINE_BREAK ||
           token->kind == TOKEN_SEMICOLON || token->kind == TOKEN_ASSIGN;
}

/* A value may be missing from a slice, from empty brackets, and after a last comma. */
static State read_missing_value(Parser *parser) {
    const Pending *enclosure = innermost(parser);
    TokenKind kind = parser->token->kind;
    bool is_python = parser->dialect == DIALECT_PYTHON;
    bool in_slice = enclosure->kind == PENDING_SLICE &&
                    (kind == TOKEN_COLON || kind == TOKEN_COMMA || kind == TOKEN_CLOSE_SQUARE);
    if (in_slice || (is_python && enclosure->kind == PENDING_SUBSCRIPT && kind == TOKEN_COLON)) {
        return state_if(push_missing_part(parser), AFTER_VALUE);
    }
    bool may_be_empty = is_python ? enclosure->kind != PENDING_SUBSCRIPT || enclosure->has_comma
                                  : enclosure->kind == PENDING_CALL && !enclosure->has_comma;
    if (may_be_empty && is_closed_by(enclosure, kind)) {
        return close_bracket(parser);
    }
    if (enclosure->kind == PENDING_WHOLE && enclosure->has_comma && ends_statement(parser->token)) {
        return FINISHED;
    }
    return state_if(refuse_as_value(parser), FAILED);
}

static bool starts_cast(const Parser *parser) {
    const Token *token = parser->token;
    if (token->kind == TOKEN_OPEN_ROUND) {
        return starts_c_type(parser, token + 1) && token[2].kind != TOKEN_OPEN_ROUND;
    }
    return starts_c_type(parser, token) && token[1].kind == TOKEN_OPEN_ROUND;
}

/* (float)x, or CUDA's float(x). */
static State read_cast(Parser *parser) {
    Declared type = {0};
    if (!begin(parser, PENDING_CAST, PRIORITY_PREFIX, 0)) {
        return FAILED;
    }
    bool is_bracketed = parser_accept(parser, TOKEN_OPEN_ROUND);
    if (!parse_c_type(parser, &type)) {
        return FAILED;
    }
    innermost(parser)->type = type.kind;
    bool is_valid =
        (!is_bracketed || parser_accept(parser, TOKEN_CLOSE_ROUND)) && !(type.flags & NODE_VOID);
    return state_if(is_valid || PARSER_FAIL(parser, innermost(parser)->token->start,
                                            "a cast must be to a number's type, as in (float)x"),
                    BEFORE_VALUE);
}

static State before_value(Parser *parser) {
    const Token *token = parser->token;
    if (parser->dialect == DIALECT_C && starts_cast(parser)) {
        return read_cast(parser);
    }
    if (token->kind == TOKEN_NAME) {
        return read_name(parser);
    }
    if (token->kind == TOKEN_LITERAL) {
        return read_literal(parser);
    }
    if (token->kind == TOKEN_OPEN_ROUND) {
        return enter(parser, PENDING_GROUP, PRIORITY_NONE, 0);
    }
    if (token->kind == TOKEN_OPEN_SQUARE && parser->dialect == DIALECT_PYTHON) {
        return enter(parser, PENDING_LIST, PRIORITY_NONE, 0);
    }
    if (token->kind == TOKEN_OPERATOR && operator_row(token->operator)->prefix) {
        return enter(parser, PENDING_PREFIX, PRIORITY_PREFIX, 0);
    }
    if (token->kind == TOKEN_NOT && innermost(parser)->priority <= PRIORITY_NOT) {
        return enter(parser, PENDING_PREFIX, PRIORITY_NOT, 0);
    }
    return read_missing_value(parser);
}

static bool is_attribute(const Parser *parser, const Token *name) {
    return (token_is_among(name, ATTRIBUTES) ||
            (parser->syntax->is_ordered && token_is_word(name, "dtype"))) &&
           name[1].kind != TOKEN_OPEN_ROUND;
}

static bool starts_method_call(const Parser *parser, const Token *name) {
    const Node *owner = last_value(parser);
    return name->kind == TOKEN_NAME && name[1].kind == TOKEN_OPEN_ROUND && parser->is_method &&
           parser->is_method(name->text) && owner->kind != NODE_NUMPY_NAME && !is_module(owner);
}

/* The method's name goes before its owner, so the call has the children of a function's. */
static State read_method(Parser *parser) {
    const Token *name = parser->token++;
    Node *owner = last_value(parser);
    Node *method = node_new(parser, NODE_METHOD, name, NULL, 0);
    parser->values.items[parser->values.count - 1] = method;
    return set_text(parser, method, name) && push(parser, owner)
               ? enter(parser, PENDING_CALL, PRIORITY_NONE, 2)
               : FAILED;
}

static State read_attribute(Parser *parser) {
    const Token *name = ++parser->token;
    if (token_is_word(name, "astype") && name[1].kind == TOKEN_OPEN_ROUND) {
        State state = enter(parser, PENDING_ASTYPE, PRIORITY_NONE, 1);
        parser->token++;
        return state;
    }
    if (starts_method_call(parser, name)) {
        return read_method(parser);
    }
    if (!is_attribute(parser, name)) {
        return state_if(refuse_attribute(parser, last_value(parser)), FAILED);
    }
    parser->token++;
    Node *node = gather(parser, NODE_ATTRIBUTE, name, parser->values.count - 1);
    return state_if(set_text(parser, node, name), AFTER_VALUE);
}

static State read_infix(Parser *parser, Priority priority) {
    /* ** groups to the right, and a chain is finished all at once. */
    bool waits = priority == PRIORITY_POWER || priority == PRIORITY_CHAIN;
    return finish_tighter_than(parser, waits ? priority : priority - 1)
               ? enter(parser, PENDING_INFIX, priority, 1)
               : FAILED;
}

static State read_membership(Parser *parser) {
    bool has_two_words = parser->token->kind == TOKEN_NOT;
    State state = read_infix(parser, PRIORITY_CHAIN);
    parser->token += has_two_words;
    return state;
}

static State read_conditional(Parser *parser, PendingKind kind) {
    if (!finish_tighter_than(parser, PRIORITY_CONDITIONAL)) {
        return FAILED;
    }
    if (innermost(parser)->kind == PENDING_IF) {
        return state_if(refuse_after_value(parser, innermost(parser)), FAILED);
    }
    return enter(parser, kind, PRIORITY_NONE, 1);
}

static State read_last_branch(Parser *parser, PendingKind kind) {
    innermost(parser)->kind = kind;
    innermost(parser)->priority = PRIORITY_CONDITIONAL;
    parser->token++;
    return BEFORE_VALUE;
}

static bool takes_commas(const Parser *parser, const Pending *enclosure) {
    return parser->dialect == DIALECT_C ? enclosure->kind == PENDING_CALL
                                        : enclosure->kind <= PENDING_SUBSCRIPT;
}

/* The token is no operator, so it parts or ends the innermost enclosure. */
static State read_separator(Parser *parser) {
    TokenKind kind = parser->token->kind;
    if (!finish_tighter_than(parser, PRIORITY_NONE)) {
        return FAILED;
    }
    if (innermost(parser)->kind == PENDING_SLICE) {
        if (kind == TOKEN_COLON && parser->values.count - innermost(parser)->first < 3) {
            parser->token++;
            return BEFORE_VALUE;
        }
        if (!finish_slice(parser)) {
            return FAILED;
        }
    } else if (kind == TOKEN_COLON && innermost(parser)->kind == PENDING_SUBSCRIPT &&
               parser->dialect == DIALECT_PYTHON) {
        return enter(parser, PENDING_SLICE, PRIORITY_NONE, 1);
    }
    Pending *enclosure = innermost(parser);
    if (kind == TOKEN_COLON && enclosure->kind == PENDING_THEN) {
        return read_last_branch(parser, PENDING_OTHERWISE);
    }
    if (kind == TOKEN_ELSE && enclosure->kind == PENDING_IF) {
        return read_last_branch(parser, PENDING_ELSE);
    }
    if (kind == TOKEN_COMMA && takes_commas(parser, enclosure)) {
        enclosure->has_comma = true;
        parser->token++;
        return BEFORE_VALUE;
    }
    if (is_closed_by(enclosure, kind)) {
        return close_bracket(parser);
    }
    return state_if(enclosure->kind == PENDING_WHOLE || refuse_after_value(parser, enclosure),
                    FINISHED);
}

static State after_value(Parser *parser) {
    const Token *token = parser->token;
    Priority priority = operator_row(token->operator)->infix[parser->dialect];
    switch (token->kind) {
    case TOKEN_OPERATOR:
        return priority ? read_infix(parser, priority) : read_separator(parser);
    case TOKEN_DOT:
        return parser->dialect == DIALECT_PYTHON ? read_attribute(parser) : read_separator(parser);
    case TOKEN_OPEN_SQUARE:
        return enter(parser, PENDING_SUBSCRIPT, PRIORITY_NONE, 1);
    case TOKEN_QUESTION:
        return read_conditional(parser, PENDING_THEN);
    case TOKEN_IF:
        return read_conditional(parser, PENDING_IF);
    default:
        return starts_membership(token) ? read_membership(parser) : read_separator(parser);
    }
}

Node *parse_expression(Parser *parser) {
    parser->values.count = 0;
    parser->pending.count = 0;
    State state = state_if(begin(parser, PENDING_WHOLE, PRIORITY_NONE, 0), BEFORE_VALUE);
    while (state == BEFORE_VALUE || state == AFTER_VALUE) {
        state = state == BEFORE_VALUE ? before_value(parser) : after_value(parser);
    }
    return state == FINISHED ? finish_group(parser) : NULL;
}
