/* Conversions that an instruction set lacks. All are exact or round once, as C's do. Encoders
 * must have those between integer widths, between floats, and between int32 and floats. */
#include "jit/encoder.h"

// NOLINTBEGIN(misc-no-recursion): each conversion is made from a few simpler ones

/* In a float64 with these bits, the lowest fraction bit is worth 1 and 2^32. */
#define TWO_TO_52 0x4330000000000000ULL
#define TWO_TO_84 0x4530000000000000ULL

enum { FRACTION_BITS = 52, EXPONENT_BITS = 11, EXPONENT_BIAS = 1023 };

static FlowValue by_way_of(Flow *flow, Kind to, Kind middle, Kind from, FlowValue a) {
    return flow_convert(flow, to, middle, flow_convert(flow, middle, from, a));
}

static FlowValue minus(Flow *flow, Kind kind, FlowValue a, double number) {
    return flow_binary(flow, OP_SUBTRACT, kind, a, flow_real(flow, kind, number));
}

static FlowValue uint32_to_float32(Flow *flow, FlowValue a) {
    const Kind real = KIND_FLOAT32;
    FlowValue high = flow_shift(flow, DO_SHIFT_DOWN, KIND_UINT32, a, 16);
    high = flow_convert(flow, real, KIND_INT32, high);
    high = flow_binary(flow, OP_MULTIPLY, real, high, flow_real(flow, real, 0x1p16));
    FlowValue low = flow_with(flow, OP_AND, KIND_UINT32, a, UINT16_MAX);
    return flow_binary(flow, OP_ADD, real, high, flow_convert(flow, real, KIND_INT32, low));
}

/* Each half is placed in a fraction exactly, and only their sum rounds. */
static FlowValue word_to_float64(Flow *flow, Kind from, FlowValue a) {
    bool is_signed = from == KIND_INT64;
    FlowValue high = flow_shift(flow, DO_SHIFT_DOWN, KIND_UINT64, a, 32);
    high = flow_with(flow, OP_XOR, from, high, TWO_TO_84 | (uint64_t)is_signed << 31);
    high = minus(flow, KIND_FLOAT64, high, 0x1p84 + 0x1p52 + (is_signed ? 0x1p63 : 0));
    FlowValue low = flow_with(flow, OP_AND, from, a, UINT32_MAX);
    low = flow_with(flow, OP_OR, from, low, TWO_TO_52);
    return flow_binary(flow, OP_ADD, KIND_FLOAT64, high, low);
}

/* Going through float64 would round twice from 2^53 up, so there the bits that float64 lacks are
 * first gathered into one. */
static FlowValue word_to_float32(Flow *flow, Kind from, FlowValue a) {
    const uint64_t lost = (1U << EXPONENT_BITS) - 1;
    FlowValue sticky = flow_with(flow, OP_ADD, from, flow_with(flow, OP_AND, from, a, lost), lost);
    sticky = flow_with(flow, OP_AND, from, flow_binary(flow, OP_OR, from, a, sticky), ~lost);
    FlowValue size = flow_unary(flow, OP_ABSOLUTE, from, a);
    FlowValue excess = flow_shift(flow, DO_SHIFT_DOWN, KIND_UINT64, size, FRACTION_BITS + 1);
    FlowValue exact =
        flow_select(flow, from, flow_with(flow, OP_EQUAL, from, excess, 0), a, sticky);
    return by_way_of(flow, KIND_FLOAT32, KIND_FLOAT64, from, exact);
}

static FlowValue integer_to_float(Flow *flow, Kind to, Kind from, FlowValue a) {
    if (width_of(from) < 4) {
        return by_way_of(flow, to, KIND_INT32, from, a);
    }
    if (from == KIND_UINT32 && to == KIND_FLOAT32) {
        return uint32_to_float32(flow, a);
    }
    if (from == KIND_UINT32) {
        FlowValue wide = flow_convert(flow, KIND_UINT64, from, a);
        return minus(flow, to, flow_with(flow, OP_OR, KIND_UINT64, wide, TWO_TO_52), 0x1p52);
    }
    return to == KIND_FLOAT64 ? word_to_float64(flow, from, a) : word_to_float32(flow, from, a);
}

/* The significand shifted into place. Out of range it gives the least integer, as x86 does. */
static FlowValue float64_to_int64(Flow *flow, FlowValue a) {
    const Kind word = KIND_UINT64;
    FlowValue least = flow_constant(flow, word, sign_bit(word));
    FlowValue size = flow_unary(flow, OP_ABSOLUTE, KIND_FLOAT64, a);
    FlowValue exponent = flow_shift(flow, DO_SHIFT_DOWN, word, size, FRACTION_BITS);
    FlowValue top = flow_constant(flow, word, EXPONENT_BIAS + 63);
    FlowValue count = flow_binary(flow, OP_SUBTRACT, word, top, exponent);
    FlowValue whole = flow_shift(flow, DO_SHIFT_UP, word, a, EXPONENT_BITS);
    whole = flow_binary(flow, OP_OR, word, whole, least);
    whole = flow_binary(flow, OP_SHIFT_RIGHT, word, whole, count);
    FlowValue negated = flow_unary(flow, OP_NEGATE, word, whole);
    whole = flow_select(flow, word, flow_with(flow, OP_LESS, KIND_INT64, a, 0), negated, whole);
    FlowValue fits = flow_binary(flow, OP_LESS, KIND_INT64, flow_constant(flow, word, 0), count);
    return flow_select(flow, word, fits, whole, least);
}

/* Only from 2^63 up to 2^64 does this differ from int64, and there taking away 2^64 is exact. */
static FlowValue float64_to_uint64(Flow *flow, FlowValue a) {
    const Kind real = KIND_FLOAT64;
    FlowValue above = flow_binary(flow, OP_LESS_EQUAL, real, flow_real(flow, real, 0x1p63), a);
    FlowValue below = flow_binary(flow, OP_LESS, real, a, flow_real(flow, real, 0x1p64));
    FlowValue between = flow_binary(flow, OP_AND, real, above, below);
    FlowValue wrapped = flow_select(flow, real, between, minus(flow, real, a, 0x1p64), a);
    return flow_convert(flow, KIND_INT64, real, wrapped);
}

static FlowValue float_to_integer(Flow *flow, Kind to, Kind from, FlowValue a) {
    if (width_of(to) < 8) {
        return by_way_of(flow, to, to == KIND_UINT32 ? KIND_INT64 : KIND_INT32, from, a);
    }
    if (from == KIND_FLOAT32) {
        return by_way_of(flow, to, KIND_FLOAT64, from, a);
    }
    return to == KIND_INT64 ? float64_to_int64(flow, a) : float64_to_uint64(flow, a);
}

FlowValue flow_convert(Flow *flow, Kind to, Kind from, FlowValue value) {
    if (kind_is_float(to) == kind_is_float(from) && width_of(to) == width_of(from)) {
        return value;
    }
    if (from == KIND_FLOAT16 && to != KIND_FLOAT32) {
        return by_way_of(flow, to, KIND_FLOAT32, from, value);
    }
    FlowValue result = flow->encoder->convert(flow, to, from, value);
    if (result != NO_VALUE) {
        return result;
    }
    return kind_is_float(to) ? integer_to_float(flow, to, from, value)
                             : float_to_integer(flow, to, from, value);
}

// NOLINTEND(misc-no-recursion)
