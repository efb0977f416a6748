#include "syntax/parser.h"

#include "base/numbers.h"

Node *node_new(Parser *parser, NodeKind kind, const Token *token, Node *const *children,
               int32_t count) {
    Arena *arena = &parser->syntax->arena;
    Node *node = ARENA_NEW(arena, Node, 1);
    if (!node) {
        return NULL;
    }
    *node = (Node){.kind = kind,
                   .position = token->start,
                   .start = token->start,
                   .end = token->end,
                   .symbol = ABSENT,
                   .text = "",
                   .count = count};
    if (count == 0) {
        return node;
    }
    for (int32_t index = 0; index < count; index++) {
        node->start = (int32_t)lesser(node->start, children[index]->start);
        node->end = (int32_t)greater(node->end, children[index]->end);
    }
    node->children =
        (Node **)arena_copy(arena, (const void *)children, (size_t)count, sizeof(Node *));
    return node->children ? node : NULL;
}

Node *node_name(Parser *parser, const Token *token) {
    Syntax *syntax = parser->syntax;
    Arena *arena = &syntax->arena;
    size_t length = (size_t)token->length;
    int32_t number = dictionary_intern(&syntax->symbol_numbers, arena, token->text, length,
                                       syntax->symbols.count);
    if (number == syntax->symbols.count) {
        Symbol symbol = {.name = arena_string(arena, token->text, length),
                         .position = token->start};
        if (!symbol.name || !LIST_PUSH(arena, syntax->symbols, symbol)) {
            return NULL;
        }
    }
    Node *node = number == ABSENT ? NULL : node_new(parser, NODE_NAME, token, NULL, 0);
    if (node) {
        node->symbol = number;
        node->text = syntax->symbols.items[number].name;
        node->length = token->length;
    }
    return node;
}

void syntax_free(Syntax *syntax) {
    arena_free(&syntax->arena);
    *syntax = (Syntax){0};
}
