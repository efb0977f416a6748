/* Any bytes, as a formula and as a loop kernel. */
#include "check.h"

static bool is_some_method(const char *name) {
    return is_among_words(name, "sum reshape");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    for (Grammar grammar = GRAMMAR_FORMULA; grammar <= GRAMMAR_LOOP; grammar++) {
        ParseOptions options = {
            .grammar = grammar, .refuse_bare_numbers = true, .is_method = is_some_method};
        Syntax syntax = {0};
        Error error;
        error_clear(&error);
        if (syntax_parse(&syntax, (const char *)data, size, &options, &error)) {
            check_tree(&syntax, syntax.root, size);
        } else {
            check_error(&error, size);
        }
        syntax_free(&syntax);
    }
    return 0;
}
