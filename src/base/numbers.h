/* Small arithmetic on counts and strides. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* An invariant that static analysis cannot see. The sanitizers check it. */
#define ASSUME(condition) ((condition) ? (void)0 : __builtin_unreachable())

static inline ptrdiff_t lesser(ptrdiff_t a, ptrdiff_t b) {
    return a < b ? a : b;
}

static inline ptrdiff_t greater(ptrdiff_t a, ptrdiff_t b) {
    return a > b ? a : b;
}

static inline ptrdiff_t magnitude(ptrdiff_t a) {
    return a < 0 ? -a : a;
}

static inline ptrdiff_t divide_up(ptrdiff_t count, ptrdiff_t piece) {
    return count / piece + (count % piece != 0);
}

/* Rounds toward minus infinity, whatever the signs. */
static inline ptrdiff_t divide_down(ptrdiff_t value, ptrdiff_t divisor) {
    return value / divisor - (value % divisor != 0 && (value < 0) != (divisor < 0));
}

static inline ptrdiff_t common_divisor(ptrdiff_t a, ptrdiff_t b) {
    while (b) {
        ptrdiff_t rest = a % b;
        a = b;
        b = rest;
    }
    return magnitude(a);
}

static inline ptrdiff_t product_of(int count, const ptrdiff_t *factors) {
    ptrdiff_t product = 1;
    for (int index = 0; index < count; index++) {
        product *= factors[index];
    }
    return product;
}

/* Pointer arithmetic that is also defined for index streams, whose "addresses" are numbers. */
static inline char *address_plus(const char *address, ptrdiff_t bytes) {
    return (char *)((uintptr_t)address + (uintptr_t)bytes); /* NOLINT(performance-no-int-to-ptr) */
}
