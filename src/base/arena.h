/* Memory that is freed all at once. A zeroed Arena is empty and ready. A failed allocation
 * returns NULL and is recorded in `error`, where that is set. */
#pragma once

#include "base/error.h"

#include <stddef.h>

typedef struct ArenaBlock ArenaBlock;

typedef struct {
    Error *error;
    ArenaBlock *blocks;
    char *next;
    size_t left;
    size_t total; /* bytes taken from the heap */
} Arena;

/* Zeroed, and aligned for any scalar type. */
void *arena_allocate(Arena *arena, size_t count, size_t size);
void *arena_copy(Arena *arena, const void *source, size_t count, size_t size);
char *arena_string(Arena *arena, const char *text, size_t length);
void arena_free(Arena *arena);

#define ARENA_NEW(arena, Item, count) ((Item *)arena_allocate(arena, (size_t)(count), sizeof(Item)))

/* A growing array in an arena. A zeroed list is empty; growth moves the items. */
#define LIST(Item)                                                                                 \
    struct {                                                                                       \
        Item *items; /* NOLINT(bugprone-macro-parentheses): a type */                              \
        int32_t count, capacity;                                                                   \
    }

bool arena_grow(Arena *arena, void *items, int32_t *capacity, size_t size);

/* Appends a value, and is false when memory is short. */
// NOLINTBEGIN(bugprone-assignment-in-*,bugprone-inc-dec-in-conditions): && and the comma order them
#define LIST_PUSH(arena, list, ...)                                                                \
    (((list).count < (list).capacity ||                                                            \
      arena_grow(arena, (void *)&(list).items, &(list).capacity, sizeof((list).items[0]))) &&      \
     ((list).items[(list).count] = (__VA_ARGS__), ++(list).count))
// NOLINTEND(bugprone-assignment-in-*,bugprone-inc-dec-in-conditions)
