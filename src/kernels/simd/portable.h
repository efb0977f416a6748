/* Partial access and selection without intrinsics, for the headers that have nothing better. */
#pragma once

#include "kernels/simd/common.h"

SIMD_INLINE Float32s load_partial_float32(const void *from, ptrdiff_t count) {
    Float32s vector = {0};
    memcpy(&vector, from, (size_t)count * sizeof(float));
    return vector;
}

SIMD_INLINE Float64s load_partial_float64(const void *from, ptrdiff_t count) {
    Float64s vector = {0};
    memcpy(&vector, from, (size_t)count * sizeof(double));
    return vector;
}

SIMD_INLINE void store_partial_float32(void *to, Float32s vector, ptrdiff_t count) {
    memcpy(to, &vector, (size_t)count * sizeof(float));
}

SIMD_INLINE void store_partial_float64(void *to, Float64s vector, ptrdiff_t count) {
    memcpy(to, &vector, (size_t)count * sizeof(double));
}

SIMD_INLINE Float32s select_float32(Int32s mask, Float32s a, Float32s b) {
    return (Float32s)((mask & (Int32s)a) | (~mask & (Int32s)b));
}

SIMD_INLINE Float64s select_float64(Int64s mask, Float64s a, Float64s b) {
    return (Float64s)((mask & (Int64s)a) | (~mask & (Int64s)b));
}

SIMD_INLINE Uint64s load_segments(const char *from, ptrdiff_t stride) {
    (void)stride;
    return load_uint64(from);
}

SIMD_INLINE void store_segments(char *to, ptrdiff_t stride, Uint64s vector) {
    (void)stride;
    store_uint64(to, vector);
}

SIMD_INLINE bool any_bit(Uint64s bits) {
    return (bits[0] | bits[1]) != 0;
}
