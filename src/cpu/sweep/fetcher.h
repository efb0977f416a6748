/* A driver that works for a while in its scratch leaves memory idle, and then waits for it. So it
 * asks for its next box a little at a time, between kernel calls. Nothing here can fault. */
#pragma once

#include "base/memory.h"
#include "cpu/sweep/cursor.h"

enum { MOST_FETCHED = 4 };

typedef struct {
    int count;
    struct {
        const char *next;
        ptrdiff_t step;  /* from one portion to the next */
        ptrdiff_t bytes; /* of a portion */
    } streams[MOST_FETCHED];
} Fetcher;

/* Adds the cursor's operands, from `first` positions past the box's origin along the axis. A
 * portion is so many positions, each `width` elements wide. Operands whose portions are scattered
 * are left out. */
void fetcher_add(Fetcher *fetcher, const Cursor *cursor, int axis, ptrdiff_t first,
                 ptrdiff_t positions, ptrdiff_t width);

static inline void fetch_portion(Fetcher *fetcher) {
    for (int index = 0; index < fetcher->count; index++) {
        const char *next = fetcher->streams[index].next;
#pragma GCC unroll 4
        for (ptrdiff_t at = 0; at < fetcher->streams[index].bytes; at += CACHE_LINE) {
            __builtin_prefetch(address_plus(next, at), 0, 2);
        }
        fetcher->streams[index].next = address_plus(next, fetcher->streams[index].step);
    }
}
