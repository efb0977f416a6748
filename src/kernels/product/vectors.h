/* Products of a matrix and a vector, which read the matrix where it lies. Several rows at a time
 * share the vector's loads, and keep more of the memory busy. Included by multiply.h. */

enum { NAMED(DOTS_AT_ONCE) = 4, NAMED(ADDS_AT_ONCE) = 8 };

SIMD_INLINE void NAMED(dot_some)(const MatrixVector *product, ptrdiff_t first, int count) {
    const char *matrix = product->matrix + first * product->pitch;
    Vector sums[NAMED(DOTS_AT_ONCE)][2] = {0};
    ptrdiff_t at = 0, end = product->columns * ELEMENT_SIZE;
    for (; at + 2L * VECTOR_BYTES <= end; at += 2L * VECTOR_BYTES) {
        EACH(half, 2) {
            ptrdiff_t offset = at + (ptrdiff_t)half * VECTOR_BYTES;
            Vector factor = JOIN(load, REAL)(product->vector + offset);
            EACH(row, count) {
                sums[row][half] =
                    JOIN(fma, REAL)(JOIN(load, REAL)(matrix + row * product->pitch + offset),
                                    factor, sums[row][half]);
            }
        }
    }
    for (; at < end; at += VECTOR_BYTES) {
        ptrdiff_t left = end - at < VECTOR_BYTES ? (end - at) / ELEMENT_SIZE : REAL_LANES;
        Vector factor = NAMED(load_some)(product->vector + at, left);
        EACH(row, count) {
            sums[row][0] = JOIN(fma, REAL)(
                NAMED(load_some)(matrix + row * product->pitch + at, left), factor, sums[row][0]);
        }
    }
    EACH(row, count) {
        Vector both = sums[row][0] + sums[row][1];
        Real total = 0;
        EACH(lane, REAL_LANES / 2) {
            total += both[lane] + both[lane + REAL_LANES / 2];
        }
        memcpy(product->result + (first + row) * ELEMENT_SIZE, &total, sizeof total);
    }
}

static void NAMED(dot_rows)(const MatrixVector *given) {
    const MatrixVector product = *given;
    ptrdiff_t row = 0;
    for (; row + NAMED(DOTS_AT_ONCE) <= product.rows; row += NAMED(DOTS_AT_ONCE)) {
        NAMED(dot_some)(&product, row, NAMED(DOTS_AT_ONCE));
    }
    for (; row < product.rows; row++) {
        NAMED(dot_some)(&product, row, 1);
    }
}

SIMD_INLINE void NAMED(add_some)(const MatrixVector *product, ptrdiff_t first, int count) {
    const char *matrix = product->matrix + first * product->pitch;
    Vector factors[NAMED(ADDS_AT_ONCE)];
    EACH(row, count) {
        Real factor;
        memcpy(&factor, product->vector + (first + row) * product->stride, sizeof factor);
        factors[row] = JOIN(splat, REAL)(factor);
    }
    ptrdiff_t at = 0, end = product->columns * ELEMENT_SIZE;
    for (; at + VECTOR_BYTES <= end; at += VECTOR_BYTES) {
        Vector sum = JOIN(load, REAL)(product->result + at);
        EACH(row, count) {
            sum = JOIN(fma, REAL)(JOIN(load, REAL)(matrix + row * product->pitch + at),
                                  factors[row], sum);
        }
        JOIN(store, REAL)(product->result + at, sum);
    }
    ptrdiff_t left = (end - at) / ELEMENT_SIZE;
    if (left) {
        Vector sum = JOIN(load_partial, REAL)(product->result + at, left);
        EACH(row, count) {
            sum =
                JOIN(fma, REAL)(JOIN(load_partial, REAL)(matrix + row * product->pitch + at, left),
                                factors[row], sum);
        }
        JOIN(store_partial, REAL)(product->result + at, sum, left);
    }
}

static void NAMED(add_rows)(const MatrixVector *given) {
    const MatrixVector product = *given;
    memset(product.result, 0, product.columns * ELEMENT_SIZE);
    ptrdiff_t row = 0;
    for (; row + NAMED(ADDS_AT_ONCE) <= product.rows; row += NAMED(ADDS_AT_ONCE)) {
        NAMED(add_some)(&product, row, NAMED(ADDS_AT_ONCE));
    }
    for (; row < product.rows; row++) {
        NAMED(add_some)(&product, row, 1);
    }
}
