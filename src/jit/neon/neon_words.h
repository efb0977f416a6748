/* The parts of an AArch64 instruction, for the files that encode them. */
#pragma once

#include "base/numbers.h"
#include "jit/neon/neon.h"

enum {
    GENERALS = 17, /* x0 to x16, none of which need saving */
    TEMPORARY = 17,
    STACK = 31, /* or the zero register, where an instruction takes no stack pointer */
    VECTORS = 32,
    FIRST_SAVED = 8, /* the lower halves of v8 to v15 belong to the caller */
    SAVED = 8,
    NUMBER_BITS = 12,
    LARGEST_NUMBER = (1 << NUMBER_BITS) - 1,
    LARGEST_ADDEND = 1 << NUMBER_BITS,
    LARGEST_UNSCALED = 255,
};

#define ADD_NUMBER 0x91000000U
#define ADD_REGISTER 0x8b000000U
#define SUBTRACTS (1U << 30)
#define SETS_FLAGS (1U << 29)
#define NUMBER_IS_HIGH (1U << 22)
#define SET_NUMBER 0xd2800000U
#define ADDRESS_OF 0x10000000U
#define LOAD_GENERAL 0xf9400000U
#define LOAD_UNSIGNED 0x39400000U
#define LOAD_SIGNED 0x39800000U
#define PREFETCH 0xf9800000U
#define STORE_VECTOR 0x3d000000U
#define STORE_DOUBLES 0x6d000000U
#define LOADS (1U << 22)
#define SCALES_OFFSET (1U << 24)
#define WHOLE_REGISTER (1U << 23)
#define LOAD_REPEATED 0x4d40c000U
#define LOAD_LANE 0x0d400000U
#define LANE_TO_GENERAL 0x0e003c00U
#define OR_REGISTER 0xaa000000U
#define COPY_VECTOR 0x4ea01c00U
#define REPEAT_GENERAL 0x4e000c00U
#define BRANCH_IF 0x54000000U
#define RETURN 0xd65f03c0U

static inline void put(Writer *writer, uint32_t word) {
    const unsigned char bytes[] = {word, word >> 8, word >> 16, word >> 24};
    writer_put(writer, bytes, sizeof bytes);
}

static inline uint32_t fields(int result, int first, int second) {
    return (uint32_t)(result | first << 5 | second << 16);
}

/* The registers that must be saved come last. */
static inline int vector_named(int number) {
    return number < FIRST_SAVED       ? number
           : number < VECTORS - SAVED ? number + SAVED
                                      : number - (VECTORS - SAVED) + FIRST_SAVED;
}

static inline void lane_to_general(Writer *writer, int general, int vector, int lane, int width) {
    put(writer, LANE_TO_GENERAL | (width == 8 ? FULL_VECTOR : 0) |
                    fields(general, vector_named(vector), (2 * lane + 1) * width));
}

static inline uint32_t with_number(int to, int from, int64_t number) {
    return ADD_NUMBER | (number < 0 ? SUBTRACTS : 0) | (uint32_t)magnitude(number) << 10 |
           fields(to, from, 0);
}

/* For numbers under 2^24 in size. */
static inline void add(Writer *writer, int to, int from, int64_t number) {
    if (number / LARGEST_ADDEND) {
        put(writer, with_number(to, from, number / LARGEST_ADDEND) | NUMBER_IS_HIGH);
        from = to;
    }
    if (number % LARGEST_ADDEND || from != to) {
        put(writer, with_number(to, from, number % LARGEST_ADDEND));
    }
}

/* The base and offset fields of an access that can add up to `reach` units of `size` bytes. */
static inline uint32_t addressing(Writer *writer, Address address, int size, int reach) {
    int base = address.base == BASE_FRAME ? STACK : address.base;
    if (address.base == BASE_ASSEMBLY) {
        uint32_t distance = (uint32_t)(address.offset - (int64_t)writer_position(writer));
        put(writer, ADDRESS_OF | (distance & 3) << 29 | (distance >> 2 & 0x7ffff) << 5 | TEMPORARY);
        return fields(0, TEMPORARY, 0);
    }
    if (address.offset < 0 || address.offset % size || address.offset / size > reach) {
        add(writer, TEMPORARY, base, address.offset);
        return fields(0, TEMPORARY, 0);
    }
    return fields(0, base, 0) | (uint32_t)(address.offset / size) << 10;
}

static const uint8_t CONDITION_FIELDS[] = {
    [IF_ZERO] = 0x0,     [IF_NOT_ZERO] = 0x1,     [IF_NOT_BELOW] = 0x2,
    [IF_BELOW] = 0x3,    [IF_NOT_NEGATIVE] = 0xa, [IF_NEGATIVE] = 0xb,
    [IF_POSITIVE] = 0xc, [IF_NOT_POSITIVE] = 0xd, [IF_ALWAYS] = 0xe};

/* The same address, with its index added to its base. */
static inline Address without_index(Writer *writer, Address address) {
    if (address.index) {
        put(writer, ADD_REGISTER | (uint32_t)address.shift << 10 |
                        fields(TEMPORARY, address.base, address.index));
        return (Address){TEMPORARY, .offset = address.offset};
    }
    return address;
}
