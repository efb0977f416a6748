#include "base/arena.h"

#include "base/janitor.h"
#include "base/memory.h"

#include <string.h>

enum { ALIGNMENT = 16, FIRST_BLOCK = 2048, LARGEST_BLOCK = 1 << 20, FIRST_CAPACITY = 8 };

/* AddressSanitizer sees only the ends of blocks, so there each allocation gets one of its own. */
#if defined(__has_feature)
#define HAS_ADDRESS_SANITIZER __has_feature(address_sanitizer)
#elif defined(__SANITIZE_ADDRESS__)
#define HAS_ADDRESS_SANITIZER 1
#else
#define HAS_ADDRESS_SANITIZER 0
#endif

struct ArenaBlock {
    ArenaBlock *previous;
    size_t size;
    _Alignas(ALIGNMENT) char data[];
};

static void *fail(Arena *arena) {
    if (arena->error) {
        error_no_memory(arena->error);
    }
    return NULL;
}

static bool add_block(Arena *arena, size_t needed) {
    size_t size = arena->total < LARGEST_BLOCK ? arena->total + FIRST_BLOCK : LARGEST_BLOCK;
    size = size < needed || HAS_ADDRESS_SANITIZER ? needed : size;
    ArenaBlock *block = memory_allocate(sizeof *block + size);
    if (!block) {
        return false;
    }
    block->previous = arena->blocks;
    block->size = size;
    arena->blocks = block;
    arena->next = block->data;
    arena->left = size;
    arena->total += size;
    return true;
}

void *arena_allocate(Arena *arena, size_t count, size_t size) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX / 2) {
        return fail(arena);
    }
    bytes = round_up(bytes ? bytes : 1, HAS_ADDRESS_SANITIZER ? 1 : ALIGNMENT);
    if (bytes > arena->left ? !add_block(arena, bytes) : memory_must_fail()) {
        return fail(arena);
    }
    void *start = arena->next;
    arena->next += bytes;
    arena->left -= bytes;
    return memset(start, 0, bytes);
}

void *arena_copy(Arena *arena, const void *source, size_t count, size_t size) {
    void *copy = arena_allocate(arena, count, size);
    return copy && count ? memcpy(copy, source, count * size) : copy;
}

char *arena_string(Arena *arena, const char *text, size_t length) {
    char *copy = arena_allocate(arena, length + 1, 1);
    return copy && length ? memcpy(copy, text, length) : copy;
}

bool arena_grow(Arena *arena, void *items, int32_t *capacity, size_t size) {
    if (*capacity > INT32_MAX / 2) {
        return fail(arena) != NULL;
    }
    int32_t larger = *capacity ? 2 * *capacity : FIRST_CAPACITY;
    void *moved = arena_allocate(arena, (size_t)larger, size);
    if (!moved) {
        return false;
    }
    if (*capacity) {
        void *old = NULL;
        memcpy((void *)&old, items, sizeof old);
        memcpy(moved, old, (size_t)*capacity * size);
    }
    memcpy(items, (void *)&moved, sizeof moved);
    *capacity = larger;
    return true;
}

void arena_free(Arena *arena) {
    while (arena->blocks) {
        ArenaBlock *previous = arena->blocks->previous;
        size_t size = arena->blocks->size;
        memory_free(arena->blocks);
        janitor_note_freed(size);
        arena->blocks = previous;
    }
    *arena = (Arena){.error = arena->error};
}
