/* Chooses AArch64 Advanced SIMD instructions. */
#include "base/numbers.h"
#include "jit/neon/neon.h"

// NOLINTBEGIN(misc-no-recursion): shifts and conversions are made from a few simpler ones

enum {
    SIGNED = 0x55 << KIND_INT8,
    UNSIGNED = 0x55 << KIND_UINT8,
    WHOLE = SIGNED | UNSIGNED,
    SHORT = 0x3f << KIND_INT8, /* under 64 bits */
    REAL = KINDS_FLOAT,
    ANY = WHOLE | REAL | 1 << KIND_FLOAT16,
};

enum { UNSIZED = 1, REVERSED = 2, OVERWRITES = 4 };

typedef struct {
    uint8_t operation, traits;
    uint16_t kinds;
    uint32_t form;
} NeonForm;

// clang-format off
static const NeonForm rows[] = {
    {OP_ADD,        0,        REAL,             0x0e20d400}, /* fadd */
    {OP_SUBTRACT,   0,        REAL,             0x0ea0d400}, /* fsub */
    {OP_MULTIPLY,   0,        REAL,             0x2e20dc00}, /* fmul */
    {OP_DIVIDE,     0,        REAL,             0x2e20fc00}, /* fdiv */
    {OP_NEGATE,     0,        REAL,             0x2ea0f800}, /* fneg */
    {OP_ABSOLUTE,   0,        REAL,             0x0ea0f800}, /* fabs */
    {OP_SQRT,       0,        REAL,             0x2ea1f800}, /* fsqrt */
    {OP_FLOOR,      0,        REAL,             0x0e219800}, /* frintm */
    {OP_CEIL,       0,        REAL,             0x0ea18800}, /* frintp */
    {OP_TRUNC,      0,        REAL,             0x0ea19800}, /* frintz */
    {OP_RINT,       0,        REAL,             0x2ea19800}, /* frinti */
    {OP_EQUAL,      0,        REAL,             0x0e20e400}, /* fcmeq */
    {OP_LESS,       REVERSED, REAL,             0x2ea0e400}, /* fcmgt */
    {OP_LESS_EQUAL, REVERSED, REAL,             0x2e20e400}, /* fcmge */
    {OP_FMA,        REVERSED | OVERWRITES, REAL, 0x0e20cc00}, /* fmla */
    {OP_SELECT,     UNSIZED | OVERWRITES,  ANY,  0x2e601c00}, /* bsl */
    {OP_AND,        UNSIZED,  ANY,              0x0e201c00},
    {OP_OR,         UNSIZED,  ANY,              0x0ea01c00},
    {OP_XOR,        UNSIZED,  ANY,              0x2e201c00},
    {OP_NOT,        UNSIZED,  ANY,              0x2e205800},
    {DO_AND_NOT,    UNSIZED | REVERSED, ANY,    0x0e601c00}, /* bic */
    {OP_ADD,        0,        WHOLE,            0x0e208400},
    {OP_SUBTRACT,   0,        WHOLE,            0x2e208400},
    {OP_MULTIPLY,   0,        SHORT,            0x0e209c00},
    {OP_NEGATE,     0,        WHOLE,            0x2e20b800},
    {OP_ABSOLUTE,   0,        SIGNED,           0x0e20b800},
    {DO_LESSER,     0,        SHORT & SIGNED,   0x0e206c00}, /* smin */
    {DO_LESSER,     0,        SHORT & UNSIGNED, 0x2e206c00}, /* umin */
    {DO_GREATER,    0,        SHORT & SIGNED,   0x0e206400}, /* smax */
    {DO_GREATER,    0,        SHORT & UNSIGNED, 0x2e206400}, /* umax */
    {OP_EQUAL,      0,        WHOLE,            0x2e208c00}, /* cmeq */
    {OP_LESS,       REVERSED, SIGNED,           0x0e203400}, /* cmgt */
    {OP_LESS,       REVERSED, UNSIGNED,         0x2e203400}, /* cmhi */
    {OP_LESS_EQUAL, REVERSED, SIGNED,           0x0e203c00}, /* cmge */
    {OP_LESS_EQUAL, REVERSED, UNSIGNED,         0x2e203c00}, /* cmhs */
    {DO_EVENS,      0,        WHOLE,            0x0e001800}, /* uzp1 */
    {DO_ODDS,       0,        WHOLE,            0x0e005800}, /* uzp2 */
    {DO_ZIP_LOW,    0,        WHOLE,            0x0e003800}, /* zip1 */
    {DO_ZIP_HIGH,   0,        WHOLE,            0x0e007800}, /* zip2 */
};
// clang-format on

enum {
    SSHL = 0x0e204400,
    SHL = 0x0f005400,
    USHR = 0x2f000400,
    SXTL = 0x0f00a400,
    XTN = 0x0e212800,
    SQXTN = 0x0e214800,
    UMULL = 0x2e20c000,
    FCVTL = 0x0e217800,
    FCVTN = 0x0e216800,
    SCVTF = 0x0e21d800,
    FCVTZS = 0x0ea1b800,
    AS_UNSIGNED = 1 << 29,
    COUNT_SHIFT = 16,
};

static uint32_t size_field(int width) {
    return (uint32_t)__builtin_ctz((unsigned)width) << SIZE_SHIFT;
}

static uint32_t length_field(const Flow *flow, int width) {
    return flow->lanes * width > NEON_BYTES / 2 ? FULL_VECTOR : 0;
}

static uint32_t arrangement(const Flow *flow, Kind kind) {
    int width = width_of(kind);
    return length_field(flow, width) | size_field(kind_is_float(kind) ? width / 4 : width);
}

static uint32_t signedness(Kind kind) {
    return kind_is_signed(kind) ? 0 : AS_UNSIGNED;
}

static FlowValue instruction(Flow *flow, uint32_t form, FlowValue a, FlowValue b) {
    return flow_add(flow,
                    (FlowNode){.form = form, .count = b == NO_VALUE ? 1 : 2, .arguments = {a, b}});
}

static FlowValue from_row(Flow *flow, const NeonForm *row, FormRequest request) {
    const FlowValue given[] = {request.a, request.b, request.c};
    FlowNode node = {.form = row->form, .flags = row->traits & OVERWRITES ? OVERWRITES_FIRST : 0};
    node.form |= row->traits & UNSIZED ? length_field(flow, width_of(request.kind))
                                       : arrangement(flow, request.kind);
    node.count = (uint8_t)(1 + (request.b != NO_VALUE) + (request.c != NO_VALUE));
    for (int index = 0; index < node.count; index++) {
        node.arguments[index] = given[row->traits & REVERSED ? node.count - 1 - index : index];
    }
    return flow_add(flow, node);
}

/* The instruction reads only a count's lowest byte, and shifts right when that is negative. */
static FlowValue shift(Flow *flow, FormRequest request) {
    int width = width_of(request.kind);
    Kind plain = unsigned_kind(width);
    FlowValue count = flow_with(flow, DO_LESSER, plain, request.b, 8 * (uint64_t)width);
    if (request.operation == OP_SHIFT_RIGHT) {
        count = flow_unary(flow, OP_NEGATE, plain, count);
    }
    return instruction(flow, SSHL | signedness(request.kind) | arrangement(flow, plain), request.a,
                       count);
}

static FlowValue shift_by_count(Flow *flow, FormRequest request) {
    int width = width_of(request.kind);
    uint32_t form = request.operation == DO_SHIFT_UP
                        ? SHL | (uint32_t)(8 * width + request.count) << COUNT_SHIFT
                        : USHR | (uint32_t)(16 * width - request.count) << COUNT_SHIFT;
    return instruction(flow, form | length_field(flow, width), request.a, NO_VALUE);
}

static FlowValue multiply_halves(Flow *flow, FormRequest request) {
    FlowValue a = flow_convert(flow, KIND_UINT32, KIND_UINT64, request.a);
    FlowValue b = flow_convert(flow, KIND_UINT32, KIND_UINT64, request.b);
    return instruction(flow, UMULL | size_field(4), a, b);
}

FlowValue neon_compute(Flow *flow, FormRequest request) {
    switch (request.operation) {
    case OP_SHIFT_LEFT:
    case OP_SHIFT_RIGHT:
        return shift(flow, request);
    case DO_SHIFT_UP:
    case DO_SHIFT_DOWN:
        return shift_by_count(flow, request);
    case DO_MULTIPLY_HALVES:
        return multiply_halves(flow, request);
    default:
        for (const NeonForm *row = rows; row < rows + COUNT_OF(rows); row++) {
            if (row->operation == request.operation && row->kinds >> request.kind & 1) {
                return from_row(flow, row, request);
            }
        }
        return NO_VALUE;
    }
}

static FlowValue resize_integer(Flow *flow, Kind to, Kind from, FlowValue value) {
    int width = width_of(from);
    for (; width < width_of(to); width *= 2) {
        uint32_t form = SXTL | signedness(from) | (uint32_t)(8 * width) << COUNT_SHIFT;
        value = instruction(flow, form, value, NO_VALUE);
    }
    for (; width > width_of(to); width /= 2) {
        value = instruction(flow, XTN | size_field(width / 2), value, NO_VALUE);
    }
    return value;
}

static FlowValue to_float(Flow *flow, Kind to, Kind from, FlowValue value) {
    int width = width_of(to);
    if (kind_is_float(from)) {
        uint32_t size = size_field((int)lesser(width, width_of(from)) / 2);
        return instruction(flow, (width > width_of(from) ? FCVTL : FCVTN) | size, value, NO_VALUE);
    }
    if (width < width_of(from)) {
        return NO_VALUE;
    }
    value = resize_integer(flow, signed_kind(width), from, value);
    return instruction(flow, SCVTF | signedness(from) | arrangement(flow, to), value, NO_VALUE);
}

FlowValue neon_convert(Flow *flow, Kind to, Kind from, FlowValue value) {
    if (kind_is_float(to)) {
        return to_float(flow, to, from, value);
    }
    if (!kind_is_float(from)) {
        return resize_integer(flow, to, from, value);
    }
    if (to != KIND_INT32 && to != signed_kind(width_of(from))) {
        return NO_VALUE;
    }
    value = instruction(flow, FCVTZS | arrangement(flow, from), value, NO_VALUE);
    return width_of(to) < width_of(from) ? instruction(flow, SQXTN | size_field(4), value, NO_VALUE)
                                         : value;
}

// NOLINTEND(misc-no-recursion)
