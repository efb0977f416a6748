/* Text to tokens, for both dialects. Tokens and their texts live in the lexer's arena, which is
 * needed only while parsing. */
#pragma once

#include "syntax/operators.h"

typedef enum {
    TOKEN_END,
    TOKEN_LINE_BREAK, /* outside brackets; in C, only where it ends a directive */
    TOKEN_NAME,
    TOKEN_LITERAL,  /* `literal`, `flags` and `text` are the node's */
    TOKEN_OPERATOR, /* `operator` */
    TOKEN_ASSIGN,   /* `operator` is that of a compound assignment */
    TOKEN_NOT,
    TOKEN_IF,
    TOKEN_ELSE,
    TOKEN_RESERVED, /* any other of Python's keywords */
    TOKEN_OPEN_ROUND,
    TOKEN_CLOSE_ROUND,
    TOKEN_OPEN_SQUARE,
    TOKEN_CLOSE_SQUARE,
    TOKEN_OPEN_CURLY,
    TOKEN_CLOSE_CURLY,
    TOKEN_COMMA,
    TOKEN_COLON,
    TOKEN_SEMICOLON,
    TOKEN_DOT,
    TOKEN_QUESTION,
    TOKEN_INCREMENT, /* C's ++ and --: `operator` */
    TOKEN_DIRECTIVE, /* C's # */
} TokenKind;

typedef struct {
    TokenKind kind;
    Operator operator;
    NodeKind literal;
    unsigned flags;
    int32_t start, end;
    int32_t length;   /* of `text` */
    const char *text; /* of a word or a literal, else "" */
} Token;

typedef LIST(Token) Tokens;

typedef struct {
    Arena *arena; /* failures go to its error */
    const char *text;
    Dialect dialect;
    const char *(*normalise)(Arena *arena, const char *name, size_t length);
    int32_t position;
    int32_t depth; /* of brackets */
    bool in_directive;
    bool follows_value;
} Lexer;

/* Checks that `length` bytes from `position` are UTF-8 with no zero byte, and appends their
 * tokens, the last being TOKEN_END. A zero byte must follow them. */
bool lexer_run(Lexer *lexer, int32_t length, Tokens *tokens);

bool check_text_length(size_t length, Error *error);

bool token_is_word(const Token *token, const char *word);
bool token_is_among(const Token *token, const char *words); /* parted by spaces */

static inline bool token_is_operator(const Token *token, Operator operator) {
    return token->kind == TOKEN_OPERATOR && token->operator== operator;
}

/* A stretch of text for a message: on one line, and shortened if long. */
const char *excerpt(Arena *arena, const char *text, int32_t start, int32_t end);

/* The rest is shared by the lexer's own files. */

#define LEXER_FAIL(lexer, position, ...)                                                           \
    error_at((lexer)->arena->error, ERROR_EXPRESSION, (lexer)->text, position, __VA_ARGS__)

#define UNICODE_MINUS "\u2212"

/* The end of the name that starts at `position`, which is `position` if none does. */
int32_t name_end(const Lexer *lexer, int32_t position);

/* These read a literal that starts at the lexer's position, and step over it. */
bool lex_number(Lexer *lexer, Token *token);
bool lex_string(Lexer *lexer, int32_t prefix_length, Token *token);
