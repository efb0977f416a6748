#include "base/memory.h"

#include "base/janitor.h"

#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SPARE_BITS = 2, LARGEST_SPARE = 4 << 20, HUGE_PAGES_FROM = 4 << 20 };

static atomic_long countdown = -1;
static _Atomic(size_t *) spares[1 << SPARE_BITS]; /* each starts with its size */

bool memory_must_fail(void) {
    return atomic_load_explicit(&countdown, memory_order_relaxed) >= 0 &&
           atomic_fetch_sub(&countdown, 1) == 0;
}

void *memory_allocate(size_t size) {
    return memory_must_fail() ? NULL : malloc(size ? size : 1);
}

void *memory_resize(void *block, size_t size) {
    return memory_must_fail() ? NULL : realloc(block, size ? size : 1);
}

void memory_free(void *block) {
    free(block);
}

static _Atomic(size_t *) *spare_for(size_t size) {
    return &spares[(uint64_t)size * 0x9e3779b97f4a7c15U >> (64 - SPARE_BITS)];
}

static void free_borrowed(size_t *header) {
    size_t size = header ? *header : 0;
    free(header);
    janitor_note_freed(size);
}

void *memory_borrow(size_t size) {
    if (memory_must_fail() || size > SIZE_MAX - CACHE_LINE) {
        return NULL;
    }
    size_t *header = size <= LARGEST_SPARE ? atomic_exchange(spare_for(size), NULL) : NULL;
    if (!header || *header != size) {
        free_borrowed(header);
        if (posix_memalign((void **)&header, CACHE_LINE, CACHE_LINE + size) != 0) {
            return NULL;
        }
#ifdef MADV_HUGEPAGE
        if (size >= HUGE_PAGES_FROM) {
            size_t head = -(uintptr_t)header % PAGE;
            (void)madvise((char *)header + head, size - head, MADV_HUGEPAGE);
        }
#endif
        *header = size;
    }
    return (char *)header + CACHE_LINE;
}

void memory_give_back(void *block) {
    size_t *header = block ? (size_t *)((char *)block - CACHE_LINE) : NULL;
    free_borrowed(header && *header <= LARGEST_SPARE ? atomic_exchange(spare_for(*header), header)
                                                     : header);
}

long memory_fail_after(long count) {
    return atomic_exchange(&countdown, count);
}

bool memory_is_resident(const char *address) {
    unsigned char state = 0;
    size_t offset = (uintptr_t)address % (size_t)sysconf(_SC_PAGESIZE);
    return mincore((void *)(address - offset), 1, (void *)&state) == 0 && state & 1;
}
