#include "base/dictionary.h"

#include <string.h>

enum { FIRST_CAPACITY = 16 };

struct DictionaryEntry {
    const void *key;
    size_t size;
    uint32_t hash;
    int32_t value;
};

/* Addresses differ between processes, so text cannot be written to make its names collide. */
static const char seed = 0;

static uint64_t mix(uint64_t hash, uint64_t word) {
    __uint128_t product = (__uint128_t)(hash ^ word) * 0x9e3779b97f4a7c15U;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t hash_bytes(const void *key, size_t size) {
    const unsigned char *bytes = key;
    uint64_t hash = mix((uintptr_t)&seed, size);
    uint64_t word = 0;
    for (; size >= sizeof word; size -= sizeof word, bytes += sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = mix(hash, word);
    }
    for (word = 0; size; size--) {
        word = word << 8 | *bytes++;
    }
    return mix(hash, word);
}

static DictionaryEntry *probe(const Dictionary *dictionary, const void *key, size_t size,
                              uint32_t hash) {
    for (uint32_t index = hash;; index++) {
        DictionaryEntry *entry = &dictionary->entries[index & (dictionary->capacity - 1)];
        if (!entry->key || (entry->hash == hash && entry->size == size &&
                            (size == 0 || memcmp(entry->key, key, size) == 0))) {
            return entry;
        }
    }
}

static bool grow(Dictionary *dictionary, Arena *arena) {
    Dictionary larger = *dictionary;
    larger.capacity = dictionary->capacity ? 4 * dictionary->capacity : FIRST_CAPACITY;
    larger.entries = ARENA_NEW(arena, DictionaryEntry, larger.capacity);
    if (!larger.entries) {
        return false;
    }
    for (uint32_t index = 0; index < dictionary->capacity; index++) {
        const DictionaryEntry *entry = &dictionary->entries[index];
        if (entry->key) {
            *probe(&larger, entry->key, entry->size, entry->hash) = *entry;
        }
    }
    *dictionary = larger;
    return true;
}

int32_t dictionary_find(const Dictionary *dictionary, const void *key, size_t size) {
    if (!dictionary->count) {
        return ABSENT;
    }
    const DictionaryEntry *entry = probe(dictionary, key, size, (uint32_t)hash_bytes(key, size));
    return entry->key ? entry->value : ABSENT;
}

int32_t dictionary_intern(Dictionary *dictionary, Arena *arena, const void *key, size_t size,
                          int32_t value) {
    if (4 * dictionary->count >= 3 * dictionary->capacity && !grow(dictionary, arena)) {
        return ABSENT;
    }
    uint32_t hash = (uint32_t)hash_bytes(key, size);
    DictionaryEntry *entry = probe(dictionary, key, size, hash);
    if (!entry->key) {
        const void *copy = arena_copy(arena, key, size, 1);
        if (!copy) {
            return ABSENT;
        }
        *entry = (DictionaryEntry){copy, size, hash, value};
        dictionary->count++;
    }
    return entry->value;
}
