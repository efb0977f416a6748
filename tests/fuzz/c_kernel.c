/* Any bytes, as a kernel in C syntax. */
#include "check.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CText texts[C_PART_COUNT] = {0};
    split_texts((const char *)data, size, texts);
    CSyntax kernel = {0};
    Error error;
    error_clear(&error);
    if (c_syntax_parse(&kernel, texts, &error)) {
        for (CPart part = 0; part < C_PART_COUNT; part++) {
            if (texts[part].characters) {
                check_tree(&kernel.syntax, kernel.parts[part], size);
            }
        }
    } else {
        check_error(&error, size);
    }
    syntax_free(&kernel.syntax);
    return 0;
}
