#include "cpu/sweep/fetcher.h"

#include "base/numbers.h"

void fetcher_add(Fetcher *fetcher, const Cursor *cursor, int axis, ptrdiff_t first,
                 ptrdiff_t positions, ptrdiff_t width) {
    const Nest *nest = &cursor->sweep->work.nest;
    for (int32_t index = 0; index < cursor->sweep->streamed && fetcher->count < MOST_FETCHED;
         index++) {
        const Operand *operand = &nest->operands[index];
        ptrdiff_t stride = operand->strides[axis];
        bool is_wide = width > 1 && operand->strides[nest->rank - 1];
        ptrdiff_t piece = is_wide ? width * operand->type.size : operand->type.size;
        bool is_dense = magnitude(stride) < piece + CACHE_LINE;
        if (operand->buffer == INDEX_BUFFER || operand->is_mask || !stride ||
            (!is_dense && positions > 1) ||
            (is_wide && operand->strides[nest->rank - 1] != operand->type.size)) {
            continue;
        }
        ptrdiff_t lowest = first + (stride < 0 ? positions - 1 : 0);
        fetcher->streams[fetcher->count].next =
            address_plus(cursor_address(cursor, operand), lowest * stride);
        fetcher->streams[fetcher->count].step = positions * stride;
        fetcher->streams[fetcher->count++].bytes =
            is_dense ? positions * magnitude(stride) : piece + CACHE_LINE - 1;
    }
}
