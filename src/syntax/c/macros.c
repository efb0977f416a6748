/* An expansion is put back on the input and read again. Each token remembers the expansions that
 * made it, and none of those macros applies to it: that is what stops a macro that names itself. */
#include "syntax/c/macros.h"

struct Macro {
    bool is_defined, takes_arguments;
    Dictionary parameters;
    const Token *body, *end;
};

typedef struct MacroOrigin {
    const struct MacroOrigin *parent;
    int32_t macro, depth;
} MacroOrigin;

typedef struct {
    const Token *token;
    const MacroOrigin *origin;
} MacroToken;

typedef struct {
    const Token *directive;
    bool outer_skips;
} Section;

typedef struct {
    Macros *macros;
    const Token *next;          /* in the text */
    LIST(MacroToken) waiting;   /* read before that, the last first */
    LIST(MacroToken) arguments; /* of the call being expanded, one after another */
    LIST(int32_t) starts;       /* of each argument, and the end of the last */
    LIST(Section) sections;
    bool skips;
} Expander;

#define FAIL(expander, token, ...)                                                                 \
    error_at((expander)->macros->arena->error, ERROR_EXPRESSION, (expander)->macros->text,         \
             (token)->start, __VA_ARGS__)

static int32_t find_name(const Dictionary *names, const Token *token) {
    return token->kind == TOKEN_NAME ? dictionary_find(names, token->text, (size_t)token->length)
                                     : ABSENT;
}

/* The number of the macro that the token names, or ABSENT. */
static int32_t find_macro(const Macros *macros, const Token *token) {
    int32_t number = find_name(&macros->numbers, token);
    return number != ABSENT && macros->macros.items[number].is_defined ? number : ABSENT;
}

static bool ends_line(const Token *token) {
    return token->kind == TOKEN_LINE_BREAK || token->kind == TOKEN_END;
}

static bool read_parameters(Expander *expander, Macro *macro) {
    const Token *token = macro->body + 1;
    for (int32_t count = 0; token->kind != TOKEN_CLOSE_ROUND; count++, token++) {
        bool is_parted = count == 0 || token->kind == TOKEN_COMMA;
        token += count > 0 && is_parted;
        if (!is_parted || token->kind != TOKEN_NAME ||
            dictionary_intern(&macro->parameters, expander->macros->arena, token->text,
                              (size_t)token->length, count) != count) {
            return FAIL(expander, token,
                        "a macro's parameters must be different names, with commas between");
        }
    }
    macro->body = token + 1;
    return true;
}

static bool record(Macros *macros, const Token *name, Macro macro) {
    int32_t number = dictionary_intern(&macros->numbers, macros->arena, name->text,
                                       (size_t)name->length, macros->macros.count);
    if (number == ABSENT || number == macros->macros.count) {
        return number != ABSENT && LIST_PUSH(macros->arena, macros->macros, macro);
    }
    macros->macros.items[number] = macro;
    return true;
}

static bool define(Expander *expander, const Token *name, const Token *end) {
    Macro macro = {.is_defined = true, .body = name + 1, .end = end};
    macro.takes_arguments = name[1].kind == TOKEN_OPEN_ROUND && name[1].start == name->end;
    if (macro.takes_arguments && !read_parameters(expander, &macro)) {
        return false;
    }
    for (const Token *token = macro.body; token < end; token++) {
        if (token->kind == TOKEN_DIRECTIVE) {
            return FAIL(expander, token,
                        "# and ## are not supported in a macro; build the text in Python");
        }
    }
    return record(expander->macros, name, macro);
}

static bool open_section(Expander *expander, const Token *word) {
    Section section = {.directive = word, .outer_skips = expander->skips};
    const Macros *macros = expander->macros;
    bool is_defined = find_name(&macros->numbers, word + 1) == ABSENT
                          ? macros->is_predefined && macros->is_predefined(word[1].text)
                          : find_macro(macros, word + 1) != ABSENT;
    expander->skips |= is_defined == token_is_word(word, "ifndef");
    return LIST_PUSH(expander->macros->arena, expander->sections, section);
}

static bool turn_section(Expander *expander, const Token *word) {
    if (expander->sections.count == 0) {
        return FAIL(expander, word, "this #%s has no #ifdef or #ifndef", word->text);
    }
    bool ends = token_is_word(word, "endif");
    expander->skips = expander->sections.items[expander->sections.count - 1].outer_skips ||
                      (!ends && !expander->skips);
    expander->sections.count -= ends;
    return true;
}

static bool obey_directive(Expander *expander) {
    const Token *word = expander->next;
    while (!ends_line(expander->next)) {
        expander->next++;
    }
    bool opens = token_is_word(word, "ifdef") || token_is_word(word, "ifndef");
    if (token_is_word(word, "else") || token_is_word(word, "endif")) {
        return turn_section(expander, word);
    }
    if (expander->skips && !opens && !token_is_word(word, "if") && !token_is_word(word, "elif")) {
        return true;
    }
    if (token_is_word(word, "include")) {
        return FAIL(expander, word,
                    "a kernel reads no files, and this is no standard header; put what the kernel "
                    "needs from it in the preamble");
    }
    if (!opens && !token_is_word(word, "define") && !token_is_word(word, "undef")) {
        return FAIL(expander, word,
                    "this directive is not supported; there are #define, #undef, #ifdef, #ifndef, "
                    "#else and #endif, and #pragma is ignored");
    }
    if (word[1].kind != TOKEN_NAME) {
        return FAIL(expander, word + 1, "a name must follow #%s", word->text);
    }
    if (token_is_word(word, "undef")) {
        return record(expander->macros, word + 1, (Macro){.is_defined = false});
    }
    return opens ? open_section(expander, word) : define(expander, word + 1, expander->next);
}

static MacroToken peek(const Expander *expander) {
    return expander->waiting.count ? expander->waiting.items[expander->waiting.count - 1]
                                   : (MacroToken){.token = expander->next};
}

static MacroToken take(Expander *expander) {
    MacroToken piece = peek(expander);
    if (expander->waiting.count) {
        expander->waiting.count--;
    } else if (piece.token->kind != TOKEN_END) {
        expander->next++;
    }
    return piece;
}

static bool read_arguments(Expander *expander, const Token *name, const Macro *macro) {
    Arena *arena = expander->macros->arena;
    expander->arguments.count = 0;
    expander->starts.count = 0;
    int depth = 0;
    do {
        MacroToken piece = take(expander);
        TokenKind kind = piece.token->kind;
        if (kind == TOKEN_END || kind == TOKEN_DIRECTIVE) {
            return FAIL(expander, name, "the arguments of the macro %s are never closed",
                        name->text);
        }
        depth -= kind == TOKEN_CLOSE_ROUND;
        bool parts = depth == 0 || (depth == 1 && kind == TOKEN_COMMA);
        depth += kind == TOKEN_OPEN_ROUND;
        bool is_kept = parts ? LIST_PUSH(arena, expander->starts, expander->arguments.count)
                             : LIST_PUSH(arena, expander->arguments, piece);
        if (!is_kept) {
            return false;
        }
    } while (depth > 0);
    uint32_t wanted = macro->parameters.count;
    uint32_t given = (uint32_t)expander->starts.count - 1;
    return given == wanted || (wanted == 0 && given == 1 && expander->arguments.count == 0) ||
           FAIL(expander, name, "the macro %s takes %u argument%s, not %u", name->text, wanted,
                wanted == 1 ? "" : "s", given);
}

static bool spend(Expander *expander, const Token *name, int32_t count) {
    expander->macros->produced += count;
    return expander->macros->produced <= MAX_MACRO_TOKENS ||
           FAIL(expander, name, "macros expand to more than %d tokens; write a function instead",
                MAX_MACRO_TOKENS);
}

static bool put_back(Expander *expander, const MacroToken *pieces, int32_t start, int32_t end) {
    bool fits = true;
    for (int32_t index = end - 1; fits && index >= start; index--) {
        fits = LIST_PUSH(expander->macros->arena, expander->waiting, pieces[index]);
    }
    return fits;
}

static bool expand(Expander *expander, MacroToken name, int32_t number) {
    const Macro *macro = &expander->macros->macros.items[number];
    MacroOrigin *origin = ARENA_NEW(expander->macros->arena, MacroOrigin, 1);
    if (!origin || (macro->takes_arguments && !read_arguments(expander, name.token, macro))) {
        return false;
    }
    const int32_t *starts = macro->takes_arguments ? expander->starts.items : NULL;
    *origin = (MacroOrigin){name.origin, number, name.origin ? name.origin->depth + 1 : 1};
    if (origin->depth > MAX_MACRO_DEPTH) {
        return FAIL(expander, name.token, "macros are nested more than %d deep", MAX_MACRO_DEPTH);
    }
    for (const Token *token = macro->end - 1; token >= macro->body; token--) {
        int32_t parameter = starts ? find_name(&macro->parameters, token) : ABSENT;
        MacroToken own = {token, origin};
        const MacroToken *pieces = parameter == ABSENT ? &own : expander->arguments.items;
        int32_t start = parameter == ABSENT ? 0 : starts[parameter];
        int32_t end = parameter == ABSENT ? 1 : starts[parameter + 1];
        if (!spend(expander, name.token, end > start ? end - start : 1) ||
            !put_back(expander, pieces, start, end)) {
            return false;
        }
    }
    return true;
}

/* The macro to expand for a piece that has just been taken, or ABSENT. */
static int32_t applicable_macro(const Expander *expander, MacroToken piece) {
    int32_t number = find_macro(expander->macros, piece.token);
    if (number == ABSENT || (expander->macros->macros.items[number].takes_arguments &&
                             peek(expander).token->kind != TOKEN_OPEN_ROUND)) {
        return ABSENT;
    }
    for (const MacroOrigin *origin = piece.origin; origin; origin = origin->parent) {
        if (origin->macro == number) {
            return ABSENT;
        }
    }
    return number;
}

static bool handle(Expander *expander, MacroToken piece, Tokens *output) {
    if (piece.token->kind == TOKEN_DIRECTIVE) {
        return obey_directive(expander);
    }
    if (expander->skips || piece.token->kind == TOKEN_LINE_BREAK) {
        return true;
    }
    int32_t number = applicable_macro(expander, piece);
    return number == ABSENT ? LIST_PUSH(expander->macros->arena, *output, *piece.token)
                            : expand(expander, piece, number);
}

bool macros_expand(Macros *macros, const Token *tokens, Tokens *output) {
    Expander expander = {.macros = macros, .next = tokens};
    while (peek(&expander).token->kind != TOKEN_END) {
        if (!handle(&expander, take(&expander), output)) {
            return false;
        }
    }
    if (expander.sections.count) {
        const Token *word = expander.sections.items[expander.sections.count - 1].directive;
        return FAIL(&expander, word, "this #%s has no #endif", word->text);
    }
    return LIST_PUSH(macros->arena, *output, *expander.next);
}
