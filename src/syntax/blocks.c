/* Python's `for`, `while` and `if`, whose blocks are marked by indentation. */
#include "syntax/parser.h"

#include "syntax/unicode.h"

// NOLINTBEGIN(misc-no-recursion): parse_body limits the depth

enum { DEEPEST_BLOCKS = 40, NO_INDENT = -1 };

typedef struct {
    Parser *parser;
    const ParseOptions *options;
    int loops;
    bool has_tabs, has_spaces;
} BlockParser;

static bool is_keyword(const Token *token, const char *words) {
    return (token->kind == TOKEN_RESERVED || token->kind == TOKEN_IF ||
            token->kind == TOKEN_ELSE) &&
           is_among_words(token->text, words);
}

static bool starts_line(const Parser *parser, const Token *token) {
    return token == parser->first_token || token[-1].kind == TOKEN_LINE_BREAK;
}

bool has_header(const Token *tokens) {
    for (const Token *token = tokens; token->kind != TOKEN_END; token++) {
        bool is_first = token == tokens || token[-1].kind == TOKEN_LINE_BREAK ||
                        token[-1].kind == TOKEN_SEMICOLON;
        if (is_first && is_keyword(token, "for while if")) {
            return true;
        }
    }
    return false;
}

/* In characters; NO_INDENT after an error, and at the end. */
static int indent_of(BlockParser *blocks) {
    Parser *parser = blocks->parser;
    const Token *token = parser->token;
    int width = 0;
    for (int32_t at = token == parser->first_token ? 0 : token[-1].end; at < token->start;
         width++) {
        Character character = utf8_decode(parser->syntax->text + at);
        *(character.code == '\t' ? &blocks->has_tabs : &blocks->has_spaces) |=
            token->kind != TOKEN_END;
        at += character.size;
    }
    bool is_clear = !(blocks->has_tabs && blocks->has_spaces) ||
                    PARSER_FAIL(parser, token->start, "the indentation mixes tabs and spaces");
    return is_clear && token->kind != TOKEN_END ? width : NO_INDENT;
}

static void skip_line_breaks(Parser *parser) {
    while (parser->token->kind == TOKEN_LINE_BREAK) {
        parser->token++;
    }
}

static Node *parse_compound(BlockParser *blocks, int indent);

static Node *parse_jump(BlockParser *blocks) {
    Parser *parser = blocks->parser;
    const Token *word = parser->token++;
    bool returns = token_is_word(word, "return"), passes = token_is_word(word, "pass");
    Node *value = returns ? parse_expression(parser) : NULL;
    if ((returns && !value) ||
        (!returns && !passes && !blocks->loops &&
         !PARSER_FAIL(parser, word->start, "'%s' is outside any loop", word->text))) {
        return NULL;
    }
    mark_header(parser, NULL);
    if (!parser_accept(parser, TOKEN_SEMICOLON) && parser->token->kind != TOKEN_LINE_BREAK &&
        parser->token->kind != TOKEN_END) {
        refuse_after_value(parser, NULL);
        return NULL;
    }
    skip_line_breaks(parser);
    return node_new(parser,
                    returns                        ? NODE_RETURN
                    : passes                       ? NODE_BLOCK
                    : token_is_word(word, "break") ? NODE_BREAK
                                                   : NODE_CONTINUE,
                    word, &value, returns);
}

/* Adds the statements up to the end of the line, or those of a header and its blocks. */
static bool parse_line(BlockParser *blocks, int indent, Nodes *statements) {
    Parser *parser = blocks->parser;
    do {
        const Token *first = parser->token;
        bool is_header = is_keyword(first, "for while if");
        if (is_header ? !starts_line(parser, first) : is_keyword(first, "elif else")) {
            return PARSER_FAIL(parser, first->start,
                               is_header ? "'%s' must start a line"
                                         : "this '%s' has no 'if' at its own indentation",
                               first->text);
        }
        bool jumps =
            is_keyword(first, "break continue pass") ||
            (blocks->options->grammar == GRAMMAR_PYTHON_LOOP && is_keyword(first, "return"));
        const Node *previous = statements->count ? statements->items[statements->count - 1] : NULL;
        Node *statement = is_header ? parse_compound(blocks, indent)
                          : jumps   ? parse_jump(blocks)
                                    : parse_simple_statement(parser, blocks->options, previous);
        if (!statement || (statement->kind != NODE_BLOCK &&
                           !LIST_PUSH(&parser->scratch, *statements, statement))) {
            return false;
        }
    } while (parser->token->kind != TOKEN_END && !starts_line(parser, parser->token));
    return true;
}

/* From a header's colon on. */
static Node *parse_body(BlockParser *blocks, int outer) {
    Parser *parser = blocks->parser;
    const Token *colon = parser->token;
    Nodes statements = {0};
    bool fine =
        (parser_accept(parser, TOKEN_COLON) ||
         PARSER_FAIL(parser, colon->start, "expected ':' after the header")) &&
        (++parser->blocks <= DEEPEST_BLOCKS ||
         PARSER_FAIL(parser, colon->start,
                     "blocks are nested more than %d deep, counting each elif", DEEPEST_BLOCKS));
    if (fine && parser->token->kind != TOKEN_LINE_BREAK && parser->token->kind != TOKEN_END) {
        fine = parse_line(blocks, outer, &statements);
    } else if (fine) {
        skip_line_breaks(parser);
        int indent = indent_of(blocks), now = indent;
        fine = indent > outer ||
               PARSER_FAIL(parser, colon->start, "expected an indented block after this");
        for (; fine && now == indent; now = indent_of(blocks)) {
            fine = parse_line(blocks, indent, &statements);
            if (!fine) {
                return NULL;
            }
        }
    }
    parser->blocks--;
    fine = fine && (indent_of(blocks) <= outer ||
                    PARSER_FAIL(parser, parser->token->start,
                                "this line's indentation matches no block above it"));
    return fine ? node_new(parser, NODE_BLOCK, colon, statements.items, statements.count) : NULL;
}

static Node *parse_range(Parser *parser, Node **counter) {
    const Token *name = parser->token;
    if (name->kind != TOKEN_NAME || !is_keyword(name + 1, "in") ||
        !token_is_word(name + 2, "range")) {
        PARSER_FAIL(parser, name->start, "write a loop as: for k in range(n):");
        return NULL;
    }
    parser->token += 2;
    Node *call = parse_expression(parser);
    bool is_plain = call && call->kind == NODE_CALL && call->children[0]->kind == NODE_NAME &&
                    call->count > 1 && call->count <= 4 &&
                    call->children[call->count - 1]->kind != NODE_KEYWORD;
    *counter = call && (is_plain ||
                        PARSER_FAIL(parser, call->start,
                                    "range takes a stop; or a start, a stop and perhaps a step"))
                   ? node_name(parser, name)
                   : NULL;
    return *counter ? call : NULL;
}

static Node *parse_otherwise(BlockParser *blocks, int indent) {
    Parser *parser = blocks->parser;
    const Token *word = parser->token;
    if (word->kind == TOKEN_ELSE) {
        parser->token++;
        return parse_body(blocks, indent);
    }
    parser->blocks++;
    Node *choice = parse_compound(blocks, indent);
    parser->blocks--;
    return choice ? node_new(parser, NODE_BLOCK, word, &choice, 1) : NULL;
}

static Node *parse_compound(BlockParser *blocks, int indent) {
    Parser *parser = blocks->parser;
    const Token *word = parser->token++;
    NodeKind kind = token_is_word(word, "for")     ? NODE_FOR
                    : token_is_word(word, "while") ? NODE_WHILE
                                                   : NODE_IF;
    Node *parts[3] = {0},
         *header = kind == NODE_FOR ? parse_range(parser, parts) : parse_expression(parser);
    if (!header) {
        return NULL;
    }
    mark_header(parser, parts[0]);
    int32_t count = kind == NODE_FOR;
    parts[count++] = header;
    blocks->loops += kind != NODE_IF;
    parts[count++] = parse_body(blocks, indent);
    blocks->loops -= kind != NODE_IF;
    if (parts[count - 1] && kind == NODE_IF && is_keyword(parser->token, "elif else") &&
        indent_of(blocks) == indent) {
        parts[count++] = parse_otherwise(blocks, indent);
    }
    return parts[count - 1] ? node_new(parser, kind, word, parts, count) : NULL;
}

// NOLINTEND(misc-no-recursion)

/* Statements outside any block may have any indentation, as they may in a text without blocks. */
Node *parse_blocks(Parser *parser, const ParseOptions *options) {
    BlockParser blocks = {parser, .options = options};
    Nodes statements = {0};
    skip_line_breaks(parser);
    const Token *first = parser->token;
    bool fine = true;
    while (fine && parser->token->kind != TOKEN_END) {
        int indent = indent_of(&blocks);
        fine = indent != NO_INDENT && parse_line(&blocks, indent, &statements);
    }
    return fine ? node_new(parser, NODE_BLOCK, first, statements.items, statements.count) : NULL;
}
