#include "syntax/c/kernel.h"

#include "syntax/c/macros.h"
#include "syntax/parser.h"

#include <string.h>

static bool join_texts(Syntax *syntax, const CText *texts, int32_t *starts) {
    size_t length = 0;
    for (CPart part = 0; part < C_PART_COUNT; part++) {
        length += texts[part].length;
    }
    char *joined = check_text_length(length, syntax->arena.error)
                       ? ARENA_NEW(&syntax->arena, char, length + C_PART_COUNT)
                       : NULL;
    int32_t start = 0;
    for (CPart part = 0; joined && part < C_PART_COUNT; part++) {
        if (texts[part].characters) {
            memcpy(joined + start, texts[part].characters, texts[part].length);
        }
        starts[part] = start;
        start += (int32_t)texts[part].length + 1;
    }
    syntax->text = joined;
    return joined != NULL;
}

static Node *read_part(Parser *parser, Macros *macros, CPart part, int32_t start, size_t length) {
    Lexer lexer = {.arena = &parser->scratch,
                   .text = parser->syntax->text,
                   .dialect = DIALECT_C,
                   .position = start};
    Tokens written = {0};
    Tokens expanded = {0};
    if (!lexer_run(&lexer, (int32_t)length, &written) ||
        !macros_expand(macros, written.items, &expanded)) {
        return NULL;
    }
    parser->token = parser->first_token = expanded.items;
    return parse_c_part(parser, part);
}

bool c_syntax_parse(CSyntax *kernel, const CText texts[C_PART_COUNT], Error *error) {
    Syntax *syntax = &kernel->syntax;
    int32_t starts[C_PART_COUNT] = {0};
    syntax->arena.error = error;
    bool is_valid = join_texts(syntax, texts, starts);
    Parser parser = {.syntax = syntax, .scratch = {.error = error}, .dialect = DIALECT_C};
    Macros macros = {
        .arena = &parser.scratch, .text = syntax->text, .is_predefined = kernel->is_predefined};
    for (CPart part = 0; is_valid && part < C_PART_COUNT; part++) {
        if (texts[part].characters) {
            kernel->parts[part] =
                read_part(&parser, &macros, part, starts[part], texts[part].length);
            is_valid = kernel->parts[part] != NULL;
        }
    }
    arena_free(&parser.scratch);
    syntax->arena.error = NULL;
    return is_valid && error->kind == ERROR_NONE;
}
