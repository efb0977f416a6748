/* C's preprocessor, on tokens: #define, #undef, #ifdef, #ifndef, #else and #endif. Everything lives
 * in the arena. */
#pragma once

#include "syntax/lexer.h"

enum { MAX_MACRO_TOKENS = 250000, MAX_MACRO_DEPTH = 200 };

typedef struct Macro Macro;

/* The definitions so far. Start with only the first three fields set. */
typedef struct {
    Arena *arena; /* failures go to its error */
    const char *text;
    bool (*is_predefined)(const char *name); /* or NULL */
    Dictionary numbers;
    LIST(Macro) macros;
    int32_t produced; /* tokens, by all expansions */
} Macros;

/* Obeys the directives among tokens that end in TOKEN_END, and appends the rest, expanded. */
bool macros_expand(Macros *macros, const Token *tokens, Tokens *output);
