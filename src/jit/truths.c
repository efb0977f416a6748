/* Operations on lanes that may be truths, whose width depends on where they came from. */
#include "base/numbers.h"
#include "jit/encoder.h"

FlowValue flow_resize(Flow *flow, LaneValue truth, int width) {
    if (flow_is_mask(flow, truth.value) || truth.width == width) {
        return truth.value;
    }
    FlowValue complement = flow->nodes[truth.value].complement;
    FlowValue value = flow_convert(flow, signed_kind(width), signed_kind(truth.width),
                                   complement == NO_VALUE ? truth.value : complement);
    return complement == NO_VALUE ? value : flow_unary(flow, OP_NOT, signed_kind(width), value);
}

LaneValue flow_truth(Flow *flow, Kind kind, FlowValue number) {
    if (kind == KIND_FLOAT16) {
        kind = KIND_UINT16;
        number = flow_with(flow, OP_AND, kind, number, sign_bit(kind) - 1);
    }
    return (LaneValue){flow_with(flow, OP_NOT_EQUAL, kind, number, 0), (uint8_t)width_of(kind)};
}

FlowValue flow_number(Flow *flow, Kind kind, LaneValue truth) {
    FlowValue one = kind_is_float(kind) ? flow_real(flow, kind, 1) : flow_constant(flow, kind, 1);
    FlowValue chosen = flow_resize(flow, truth, width_of(kind));
    return flow_is_mask(flow, chosen)
               ? flow_select(flow, kind, chosen, one, flow_constant(flow, kind, 0))
               : flow_binary(flow, OP_AND, kind, chosen, one);
}

LaneValue flow_cast(Flow *flow, Kind to, Kind from, LaneValue a) {
    if (to == KIND_BOOL) {
        return from == KIND_BOOL ? a : flow_truth(flow, from, a.value);
    }
    FlowValue value =
        from == KIND_BOOL ? flow_number(flow, to, a) : flow_convert(flow, to, from, a.value);
    return (LaneValue){value, (uint8_t)width_of(to)};
}

/* Widening is the cheaper way, and resizing an invariant is free. */
static int common_width(const Flow *flow, const LaneValue *truths, int count) {
    int width = 1;
    for (int index = 0; index < count; index++) {
        if (!flow->nodes[truths[index].value].invariant) {
            width = (int)greater(width, truths[index].width);
        }
    }
    return width;
}

static FlowValue combine_truths(Flow *flow, Opcode opcode, Kind kind, const FlowValue *truths) {
    FlowValue a = truths[0];
    FlowValue b = truths[1];
    switch (opcode) {
    case OP_NOT:
        return flow_unary(flow, OP_NOT, kind, a);
    case OP_SELECT: {
        FlowValue yes = flow_binary(flow, OP_AND, kind, a, b);
        return flow_binary(flow, OP_OR, kind, yes,
                           flow_binary(flow, DO_AND_NOT, kind, a, truths[2]));
    }
    case OP_EQUAL:
        return flow_unary(flow, OP_NOT, kind, flow_binary(flow, OP_XOR, kind, a, b));
    case OP_NOT_EQUAL:
        return flow_binary(flow, OP_XOR, kind, a, b);
    case OP_LESS:
        return flow_binary(flow, DO_AND_NOT, kind, a, b);
    case OP_LESS_EQUAL:
        return flow_unary(flow, OP_NOT, kind, flow_binary(flow, DO_AND_NOT, kind, b, a));
    default:
        return flow_binary(flow, opcode, kind, a, b);
    }
}

LaneValue flow_operate(Flow *flow, Opcode opcode, Kind kind, const LaneValue *given) {
    int count = operations[opcode].arity;
    FlowValue values[MAX_OPERANDS] = {NO_VALUE, NO_VALUE, NO_VALUE};
    int width = kind == KIND_BOOL ? common_width(flow, given, count) : width_of(kind);
    for (int index = 0; index < count; index++) {
        bool is_truth = kind == KIND_BOOL || (opcode == OP_SELECT && index == 0);
        values[index] = is_truth ? flow_resize(flow, given[index], width) : given[index].value;
    }
    FormRequest request = {opcode, kind, values[0], values[1], values[2], 0};
    FlowValue value = kind == KIND_BOOL ? combine_truths(flow, opcode, unsigned_kind(width), values)
                                        : flow_compute(flow, request);
    return (LaneValue){value, (uint8_t)width};
}
