/* Parses each text on standard input, on a small stack, and prints its tree or its error. Texts
 * and answers each end in a zero byte. The argument is "formula", "results" (bare numbers are
 * refused), "loop", "symbols", "memory" (fails each allocation in turn) or "suggest". */
#include "base/memory.h"
#include "syntax/syntax.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { STACK_BYTES = 256 * 1024 };

static const char *const LABELS[] = {
    [NODE_TRUE] = "True",     [NODE_FALSE] = "False",    [NODE_NONE] = "None",
    [NODE_ELLIPSIS] = "...",  [NODE_IMAGINARY] = "j:",   [NODE_STRING] = "str:",
    [NODE_BYTES] = "bytes:",  [NODE_NUMPY_NAME] = "np.", [NODE_CHAIN] = "chain",
    [NODE_CONDITIONAL] = "?", [NODE_CALL] = "call",      [NODE_KEYWORD] = "keyword:",
    [NODE_ATTRIBUTE] = ".",   [NODE_ASTYPE] = "astype",  [NODE_SUBSCRIPT] = "at",
    [NODE_SLICE] = "slice",   [NODE_TUPLE] = "tuple",    [NODE_ASSIGN] = "=",
    [NODE_BLOCK] = "block",   [NODE_LIST] = "list",      [NODE_METHOD] = "method:",
    [NODE_IN] = "in",
};

static void print_label(const Node *node) {
    printf("%s%s", operator_spelling(node->operator), LABELS[node->kind] ? LABELS[node->kind] : "");
    for (int32_t index = 0;
         node->kind >= NODE_STRING && node->kind <= NODE_BYTES && index < node->length; index++) {
        printf("%02x", (unsigned char)node->text[index]);
    }
    if (node->kind < NODE_STRING || node->kind > NODE_NONE) {
        printf("%s%s", node->text, node->flags & NODE_FLOAT_SUFFIX ? "f" : "");
    }
}

static void print_tree(const Node *root) {
    Arena arena = {0};
    LIST(const Node *) stack = {0}; /* NULL closes a bracket */
    bool fits = LIST_PUSH(&arena, stack, root);
    while (fits && stack.count) {
        const Node *node = stack.items[--stack.count];
        if (!node) {
            printf(")");
            continue;
        }
        printf("%s%s", node == root ? "" : " ", node->count ? "(" : "");
        print_label(node);
        for (int32_t index = node->count; node->count && index >= 0; index--) {
            fits &= LIST_PUSH(&arena, stack, index < node->count ? node->children[index] : NULL);
        }
    }
    arena_free(&arena);
}

static void print_symbols(const Syntax *syntax) {
    for (int32_t index = 0; index < syntax->symbols.count; index++) {
        const Symbol *symbol = &syntax->symbols.items[index];
        printf("%s%s:%s%s%s%s", index ? " " : "", symbol->name,
               symbol->flags & SYMBOL_READ ? "r" : "", symbol->flags & SYMBOL_CALLED ? "c" : "",
               symbol->flags & SYMBOL_ASSIGNED ? "a" : "",
               symbol->flags & SYMBOL_TARGET ? "t" : "");
    }
}

static bool is_method(const char *name) {
    return is_among_words(name, "sum reshape");
}

static void parse(const char *mode, const char *text) {
    bool shows_symbols = strcmp(mode, "symbols") == 0;
    ParseOptions options = {.grammar = shows_symbols || strcmp(mode, "loop") == 0 ? GRAMMAR_LOOP
                                                                                  : GRAMMAR_FORMULA,
                            .refuse_bare_numbers = strcmp(mode, "results") == 0,
                            .is_method = is_method};
    Syntax syntax = {0};
    Error error;
    error_clear(&error);
    if (!syntax_parse(&syntax, text, strlen(text), &options, &error)) {
        Text description = {.arena = &syntax.arena};
        error_describe(&error, &description);
        printf("%s: %s", error.kind == ERROR_EXPRESSION ? "error" : "other",
               text_string(&description));
    } else if (shows_symbols) {
        print_symbols(&syntax);
    } else {
        print_tree(syntax.root);
    }
    syntax_free(&syntax);
}

/* Prints a letter for each allocation: m if its failure was reported as such. */
static void fail_each_allocation(const char *text) {
    for (long count = 0;; count++) {
        Syntax syntax = {0};
        Error error;
        error_clear(&error);
        memory_fail_after(count);
        bool parsed = syntax_parse(&syntax, text, strlen(text),
                                   &(ParseOptions){.is_method = is_method}, &error);
        syntax_free(&syntax);
        if (memory_fail_after(-1) >= 0) {
            return;
        }
        printf("%c", !parsed && error.kind == ERROR_MEMORY ? 'm' : '!');
    }
}

/* The first word is the misspelt name, and the rest are candidates. */
static void suggest(char *words) {
    Suggestion suggestion = {.name = strsep(&words, " ")};
    while (words) {
        suggestion_offer(&suggestion, strsep(&words, " "));
    }
    printf("%s", suggestion.best ? suggestion.best : "");
}

static void *answer_all(void *mode) {
    char *text = NULL;
    size_t capacity = 0;
    while (getdelim(&text, &capacity, '\0', stdin) > 0) {
        if (strcmp(mode, "memory") == 0) {
            fail_each_allocation(text);
        } else if (strcmp(mode, "suggest") == 0) {
            suggest(text);
        } else {
            parse(mode, text);
        }
        putchar('\0');
    }
    free(text);
    return NULL;
}

int main(int count, char **arguments) {
    pthread_attr_t attributes;
    pthread_t thread = {0};
    return count != 2 || pthread_attr_init(&attributes) ||
           pthread_attr_setstacksize(&attributes, STACK_BYTES) ||
           pthread_create(&thread, &attributes, answer_all, arguments[1]) ||
           pthread_join(thread, NULL);
}
