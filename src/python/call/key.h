/* The words that say which routine fits a call. A key lives on the caller's stack, and owns what it
 * takes from the heap once it outgrows that. */
#pragma once

#include "base/type.h"

enum { FEW_WORDS = 128 };

typedef struct {
    int64_t *words;
    size_t count, capacity;
    bool failed; /* for lack of memory */
    int64_t few[FEW_WORDS];
} Key;

void key_start(Key *key);
void key_clear(Key *key);
bool key_grow(Key *key);

static inline void key_add(Key *key, int64_t word) {
    if (key->count < key->capacity || key_grow(key)) {
        key->words[key->count++] = word;
    }
}

static inline void key_add_type(Key *key, Type type) {
    key_add(key, (int64_t)type.size << 32 | type.unit << 8 | type.kind);
    if (type_is_time(type)) {
        key_add(key, type.multiple);
    }
}

void key_add_text(Key *key, int64_t tag, const char *text, ptrdiff_t length);
