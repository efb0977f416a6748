/* A hash table from byte strings to integers, living in an arena. A zeroed one is empty. */
#pragma once

#include "base/arena.h"

typedef struct DictionaryEntry DictionaryEntry;

typedef struct {
    DictionaryEntry *entries;
    uint32_t count, capacity;
} Dictionary;

enum { ABSENT = -1 };

uint64_t hash_bytes(const void *key, size_t size);

/* The value stored under the key, or ABSENT. */
int32_t dictionary_find(const Dictionary *dictionary, const void *key, size_t size);

/* The value stored under the key; a new key is copied and given `value`, which must not be
 * negative. ABSENT when memory is short. */
int32_t dictionary_intern(Dictionary *dictionary, Arena *arena, const void *key, size_t size,
                          int32_t value);
