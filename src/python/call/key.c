#include "python/call/key.h"

#include "base/memory.h"

#include <string.h>

void key_start(Key *key) {
    key->words = key->few;
    key->count = 0;
    key->capacity = FEW_WORDS;
    key->failed = false;
}

void key_clear(Key *key) {
    if (key->words != key->few) {
        memory_free(key->words);
    }
}

bool key_grow(Key *key) {
    int64_t *larger = memory_allocate(4 * key->capacity * sizeof *larger);
    key->failed |= !larger;
    if (larger) {
        memcpy(larger, key->words, key->count * sizeof *larger);
        key_clear(key);
        key->words = larger;
        key->capacity *= 4;
    }
    return larger != NULL;
}

void key_add_text(Key *key, int64_t tag, const char *text, ptrdiff_t length) {
    key_add(key, (int64_t)length << 8 | tag);
    for (ptrdiff_t at = 0; at < length; at += sizeof(int64_t)) {
        int64_t word = 0;
        memcpy(&word, text + at,
               length - at < (ptrdiff_t)sizeof word ? (size_t)(length - at) : sizeof word);
        key_add(key, word);
    }
}
