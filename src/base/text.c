#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static bool reserve(Text *text, size_t needed) {
    if (needed <= text->capacity) {
        return true;
    }
    char *larger = arena_allocate(text->arena, 2, needed);
    if (!larger) {
        return false;
    }
    text->characters = memcpy(larger, text_string(text), text->length);
    text->capacity = 2 * needed;
    return true;
}

void text_append(Text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (length >= 0 && reserve(text, text->length + (size_t)length + 1)) {
        va_start(arguments, format);
        (void)vsnprintf(text->characters + text->length, (size_t)length + 1, format, arguments);
        va_end(arguments);
        text->length += (size_t)length;
    }
}

void text_append_shape(Text *text, int rank, const ptrdiff_t *shape) {
    text_append(text, "(");
    for (int axis = 0; axis < rank; axis++) {
        text_append(text, axis ? ", %td" : "%td", shape[axis]);
    }
    text_append(text, rank == 1 ? ",)" : ")");
}

const char *shape_string(Arena *arena, int rank, const ptrdiff_t *shape) {
    Text text = {.arena = arena};
    text_append_shape(&text, rank, shape);
    return text_string(&text);
}
