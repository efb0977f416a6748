/* Any bytes, as a kernel in C syntax. A $ ends each part, and an empty part is not given. */
#include "check.h"

#include "syntax/c_syntax.h"

#include <string.h>

static void split(const char *next, size_t left, CText *texts) {
    for (CPart part = 0; part < C_PART_COUNT && left > 0; part++) {
        const char *end = memchr(next, '$', left);
        size_t length = end ? (size_t)(end - next) : left;
        texts[part] = (CText){length ? next : NULL, length};
        next += length + (end != NULL);
        left -= length + (end != NULL);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CText texts[C_PART_COUNT] = {0};
    split((const char *)data, size, texts);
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
