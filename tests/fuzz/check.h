/* What must hold after any parse, shared by the fuzz targets. A breach aborts. */
#pragma once

#include "syntax/c/kernel.h"
#include "syntax/unicode.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void require(bool holds) {
    if (!holds) {
        abort();
    }
}

/* A $ ends each text, and an empty one is not given. */
static inline void split_texts(const char *next, size_t left, CText *texts) {
    for (CPart part = 0; part < C_PART_COUNT && left > 0; part++) {
        const char *end = memchr(next, '$', left);
        size_t length = end ? (size_t)(end - next) : left;
        texts[part] = (CText){length ? next : NULL, length};
        next += length + (end != NULL);
        left -= length + (end != NULL);
    }
}

/* Python must be able to decode the description. */
static inline void check_error(const Error *error, size_t length) {
    require(error->kind != ERROR_NONE && error->kind != ERROR_MEMORY && error->message[0]);
    require(error->position >= NO_POSITION && error->position <= (int32_t)length);
    Arena arena = {0};
    Text text = {.arena = &arena};
    error_describe(error, &text);
    for (const char *next = text_string(&text); *next; next += utf8_decode(next).size) {
        require(utf8_decode(next).size > 0);
    }
    arena_free(&arena);
}

static inline bool has_right_count(const Node *node) {
    switch (node->kind) {
    case NODE_UNARY:
    case NODE_LINK:
    case NODE_KEYWORD:
    case NODE_ATTRIBUTE:
    case NODE_CAST:
        return node->count == 1;
    case NODE_BINARY:
    case NODE_IN:
    case NODE_ASTYPE:
    case NODE_ASSIGN:
        return node->count == 2;
    case NODE_CONDITIONAL:
    case NODE_SLICE:
        return node->count == 3;
    case NODE_CHAIN:
        return node->count >= 3;
    case NODE_SUBSCRIPT:
    case NODE_IF:
        return node->count >= 2;
    case NODE_CALL:
    case NODE_FUNCTION:
        return node->count >= 1;
    default:
        return node->kind > NODE_NUMPY_NAME || node->count == 0;
    }
}

static inline void check_tree(const Syntax *syntax, const Node *root, size_t length) {
    Arena arena = {0};
    LIST(const Node *) stack = {0};
    require(LIST_PUSH(&arena, stack, root));
    while (stack.count) {
        const Node *node = stack.items[--stack.count];
        require(has_right_count(node) && node->text);
        require(0 <= node->start && node->start <= node->position && node->position <= node->end);
        require(node->end <= (int32_t)length);
        require(node->kind != NODE_NAME ||
                (node->symbol >= 0 && node->symbol < syntax->symbols.count));
        for (int32_t index = 0; index < node->count; index++) {
            require(LIST_PUSH(&arena, stack, node->children[index]));
        }
    }
    arena_free(&arena);
}
