#include "base/memory.h"

#include <stdatomic.h>
#include <stdlib.h>

static atomic_long countdown = -1;

bool memory_must_fail(void) {
    return atomic_load_explicit(&countdown, memory_order_relaxed) >= 0 &&
           atomic_fetch_sub(&countdown, 1) == 0;
}

void *memory_allocate(size_t size) {
    return memory_must_fail() ? NULL : malloc(size ? size : 1);
}

void *memory_allocate_aligned(size_t size) {
    void *block = NULL;
    return memory_must_fail() || posix_memalign(&block, CACHE_LINE, size ? size : 1) ? NULL : block;
}

void *memory_resize(void *block, size_t size) {
    return memory_must_fail() ? NULL : realloc(block, size ? size : 1);
}

void memory_free(void *block) {
    free(block);
}

long memory_fail_after(long count) {
    return atomic_exchange(&countdown, count);
}
