/* Small arithmetic on counts and strides. */
#pragma once

#include <stddef.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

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

static inline ptrdiff_t product_of(int count, const ptrdiff_t *factors) {
    ptrdiff_t product = 1;
    for (int index = 0; index < count; index++) {
        product *= factors[index];
    }
    return product;
}
