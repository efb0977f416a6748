/* Chooses AVX2 and AVX-512 instructions. Most differ only in their prefix, so one table serves. */
#include "base/numbers.h"
#include "jit/x86/x86.h"

enum { AVX2 = 1, AVX512 = 2, BOTH = AVX2 | AVX512 };

enum {
    I8 = 1 << KIND_INT8,
    U8 = 1 << KIND_UINT8,
    I16 = 1 << KIND_INT16,
    U16 = 1 << KIND_UINT16,
    I32 = 1 << KIND_INT32,
    U32 = 1 << KIND_UINT32,
    I64 = 1 << KIND_INT64,
    U64 = 1 << KIND_UINT64,
    F16 = 1 << KIND_FLOAT16,
    F32 = 1 << KIND_FLOAT32,
    F64 = 1 << KIND_FLOAT64,
    ANY = KINDS_INTEGER | F16 | F32 | F64,
};

enum { COMMUTING = 1, REVERSED = 2 };

typedef struct {
    uint8_t operation, sets;
    uint16_t kinds;
    uint32_t form;
    uint8_t traits, immediate;
} X86Form;

// clang-format off
#define FLOATS(operation, sets, opcode, traits, immediate)                                         \
    {operation, sets, F64, SSE | EVEX_WIDE | (opcode), traits, immediate},                         \
    {operation, sets, F32, MAP_0F | (opcode), traits, immediate}
#define ROUNDING(operation, mode)                                                                  \
    {operation, BOTH, F64, SSE_3A | EVEX_WIDE | 0x09, 0, 8 | (mode)},                              \
    {operation, BOTH, F32, SSE_3A | 0x08, 0, 8 | (mode)}
#define MASK_COMPARISON(operation, traits, predicate)                                              \
    {operation, AVX512, I8,  SSE_3A | 0x3f, traits, predicate},                                    \
    {operation, AVX512, U8,  SSE_3A | 0x3e, traits, predicate},                                    \
    {operation, AVX512, I16, SSE_3A | WIDE | 0x3f, traits, predicate},                             \
    {operation, AVX512, U16, SSE_3A | WIDE | 0x3e, traits, predicate},                             \
    {operation, AVX512, I32, SSE_3A | 0x1f, traits, predicate},                                    \
    {operation, AVX512, U32, SSE_3A | 0x1e, traits, predicate},                                    \
    {operation, AVX512, I64, SSE_3A | WIDE | 0x1f, traits, predicate},                             \
    {operation, AVX512, U64, SSE_3A | WIDE | 0x1e, traits, predicate},                             \
    FLOATS(operation, BOTH, IMMEDIATE | 0xc2, traits, predicate)
#define SHIFT_BY(extension) (SSE | IMMEDIATE | TO_VVVV | (extension) << EXTENSION_SHIFT)

static const X86Form rows[] = {
    FLOATS(OP_ADD,      BOTH, 0x58, COMMUTING, 0),
    FLOATS(OP_MULTIPLY, BOTH, 0x59, COMMUTING, 0),
    FLOATS(OP_SUBTRACT, BOTH, 0x5c, 0, 0),
    FLOATS(OP_DIVIDE,   BOTH, 0x5e, 0, 0),
    FLOATS(OP_SQRT,     BOTH, 0x51, 0, 0),
    FLOATS(DO_LESSER,   BOTH, 0x5d, 0, 0),
    FLOATS(DO_GREATER,  BOTH, 0x5f, 0, 0),
    FLOATS(OP_AND,      BOTH, 0x54, COMMUTING, 0),
    FLOATS(DO_AND_NOT,  BOTH, 0x55, 0, 0),
    FLOATS(OP_OR,       BOTH, 0x56, COMMUTING, 0),
    FLOATS(OP_XOR,      BOTH, 0x57, COMMUTING, 0),
    {OP_AND,             BOTH,   ANY,       SSE | 0xdb, COMMUTING, 0},
    {DO_AND_NOT,         BOTH,   ANY,       SSE | 0xdf, 0, 0},
    {OP_OR,              BOTH,   ANY,       SSE | 0xeb, COMMUTING, 0},
    {OP_XOR,             BOTH,   ANY,       SSE | 0xef, COMMUTING, 0},
    {OP_ADD,             BOTH,   I8 | U8,   SSE | 0xfc, COMMUTING, 0},
    {OP_ADD,             BOTH,   I16 | U16, SSE | 0xfd, COMMUTING, 0},
    {OP_ADD,             BOTH,   I32 | U32, SSE | 0xfe, COMMUTING, 0},
    {OP_ADD,             BOTH,   I64 | U64, SSE | EVEX_WIDE | 0xd4, COMMUTING, 0},
    {OP_SUBTRACT,        BOTH,   I8 | U8,   SSE | 0xf8, 0, 0},
    {OP_SUBTRACT,        BOTH,   I16 | U16, SSE | 0xf9, 0, 0},
    {OP_SUBTRACT,        BOTH,   I32 | U32, SSE | 0xfa, 0, 0},
    {OP_SUBTRACT,        BOTH,   I64 | U64, SSE | EVEX_WIDE | 0xfb, 0, 0},
    {OP_MULTIPLY,        BOTH,   I16 | U16, SSE | 0xd5, COMMUTING, 0},
    {OP_MULTIPLY,        BOTH,   I32 | U32, SSE_38 | 0x40, COMMUTING, 0},
    {OP_MULTIPLY,        AVX512, I64 | U64, SSE_38 | WIDE | 0x40, COMMUTING, 0},
    {DO_MULTIPLY_HALVES, BOTH,   U64,       SSE | EVEX_WIDE | 0xf4, COMMUTING, 0},
    {OP_ABSOLUTE,        BOTH,   I8,        SSE_38 | 0x1c, 0, 0},
    {OP_ABSOLUTE,        BOTH,   I16,       SSE_38 | 0x1d, 0, 0},
    {OP_ABSOLUTE,        BOTH,   I32,       SSE_38 | 0x1e, 0, 0},
    {OP_ABSOLUTE,        AVX512, I64,       SSE_38 | WIDE | 0x1f, 0, 0},
    {DO_LESSER,          BOTH,   I8,        SSE_38 | 0x38, COMMUTING, 0},
    {DO_LESSER,          BOTH,   U8,        SSE | 0xda, COMMUTING, 0},
    {DO_LESSER,          BOTH,   I16,       SSE | 0xea, COMMUTING, 0},
    {DO_LESSER,          BOTH,   U16,       SSE_38 | 0x3a, COMMUTING, 0},
    {DO_LESSER,          BOTH,   I32,       SSE_38 | 0x39, COMMUTING, 0},
    {DO_LESSER,          BOTH,   U32,       SSE_38 | 0x3b, COMMUTING, 0},
    {DO_LESSER,          AVX512, I64,       SSE_38 | WIDE | 0x39, COMMUTING, 0},
    {DO_LESSER,          AVX512, U64,       SSE_38 | WIDE | 0x3b, COMMUTING, 0},
    {DO_GREATER,         BOTH,   I8,        SSE_38 | 0x3c, COMMUTING, 0},
    {DO_GREATER,         BOTH,   U8,        SSE | 0xde, COMMUTING, 0},
    {DO_GREATER,         BOTH,   I16,       SSE | 0xee, COMMUTING, 0},
    {DO_GREATER,         BOTH,   U16,       SSE_38 | 0x3e, COMMUTING, 0},
    {DO_GREATER,         BOTH,   I32,       SSE_38 | 0x3d, COMMUTING, 0},
    {DO_GREATER,         BOTH,   U32,       SSE_38 | 0x3f, COMMUTING, 0},
    {DO_GREATER,         AVX512, I64,       SSE_38 | WIDE | 0x3d, COMMUTING, 0},
    {DO_GREATER,         AVX512, U64,       SSE_38 | WIDE | 0x3f, COMMUTING, 0},
    {OP_SHIFT_LEFT,      AVX512, I16 | U16, SSE_38 | WIDE | 0x12, 0, 0},
    {OP_SHIFT_LEFT,      BOTH,   I32 | U32, SSE_38 | 0x47, 0, 0},
    {OP_SHIFT_LEFT,      BOTH,   I64 | U64, SSE_38 | WIDE | 0x47, 0, 0},
    {OP_SHIFT_RIGHT,     AVX512, U16,       SSE_38 | WIDE | 0x10, 0, 0},
    {OP_SHIFT_RIGHT,     AVX512, I16,       SSE_38 | WIDE | 0x11, 0, 0},
    {OP_SHIFT_RIGHT,     BOTH,   U32,       SSE_38 | 0x45, 0, 0},
    {OP_SHIFT_RIGHT,     BOTH,   I32,       SSE_38 | 0x46, 0, 0},
    {OP_SHIFT_RIGHT,     BOTH,   U64,       SSE_38 | WIDE | 0x45, 0, 0},
    {OP_SHIFT_RIGHT,     AVX512, I64,       SSE_38 | WIDE | 0x46, 0, 0},
    {DO_SHIFT_UP,        BOTH,   U16,       SHIFT_BY(6) | 0x71, 0, 0},
    {DO_SHIFT_UP,        BOTH,   U32,       SHIFT_BY(6) | 0x72, 0, 0},
    {DO_SHIFT_UP,        BOTH,   U64,       SHIFT_BY(6) | EVEX_WIDE | 0x73, 0, 0},
    {DO_SHIFT_DOWN,      BOTH,   U16,       SHIFT_BY(2) | 0x71, 0, 0},
    {DO_SHIFT_DOWN,      BOTH,   U32,       SHIFT_BY(2) | 0x72, 0, 0},
    {DO_SHIFT_DOWN,      BOTH,   U64,       SHIFT_BY(2) | EVEX_WIDE | 0x73, 0, 0},
    {OP_EQUAL,           AVX2,   I8 | U8,   SSE | 0x74, COMMUTING, 0},
    {OP_EQUAL,           AVX2,   I16 | U16, SSE | 0x75, COMMUTING, 0},
    {OP_EQUAL,           AVX2,   I32 | U32, SSE | 0x76, COMMUTING, 0},
    {OP_EQUAL,           AVX2,   I64 | U64, SSE_38 | 0x29, COMMUTING, 0},
    {OP_LESS,            AVX2,   I8,        SSE | 0x64, REVERSED, 0},
    {OP_LESS,            AVX2,   I16,       SSE | 0x65, REVERSED, 0},
    {OP_LESS,            AVX2,   I32,       SSE | 0x66, REVERSED, 0},
    {OP_LESS,            AVX2,   I64,       SSE_38 | 0x37, REVERSED, 0},
    {OP_SELECT,          AVX2,   I64 | U64 | F64, SSE_3A | BLENDS | 0x4b, REVERSED, 0},
    {OP_SELECT,          AVX2,   I32 | U32 | F32, SSE_3A | BLENDS | 0x4a, REVERSED, 0},
    {OP_SELECT,          AVX2,   ANY,             SSE_3A | BLENDS | 0x4c, REVERSED, 0},
    {OP_SELECT,          AVX512, I8 | U8,         SSE_38 | BLENDS | 0x66, REVERSED, 0},
    {OP_SELECT,          AVX512, I16 | U16 | F16, SSE_38 | BLENDS | WIDE | 0x66, REVERSED, 0},
    {OP_SELECT,          AVX512, I32 | U32 | F32, SSE_38 | BLENDS | 0x64, REVERSED, 0},
    {OP_SELECT,          AVX512, I64 | U64 | F64, SSE_38 | BLENDS | WIDE | 0x64, REVERSED, 0},
    MASK_COMPARISON(OP_EQUAL, COMMUTING, 0),
    MASK_COMPARISON(OP_LESS, 0, 1),
    MASK_COMPARISON(OP_LESS_EQUAL, 0, 2),
    MASK_COMPARISON(OP_NOT_EQUAL, COMMUTING, 4),
    ROUNDING(OP_FLOOR, 1),
    ROUNDING(OP_CEIL, 2),
    ROUNDING(OP_TRUNC, 3),
    ROUNDING(OP_RINT, 4),
};

static const struct {
    uint8_t sets;
    uint16_t to, from;
    uint32_t form;
} conversions[] = {
    {BOTH,   F64, F32, MAP_0F | 0x5a},
    {BOTH,   F32, F64, SSE | EVEX_WIDE | 0x5a},
    {BOTH,   F32, F16, SSE_38 | 0x13},
    {BOTH,   F16, F32, SSE_3A | TO_RM | 0x1d},
    {BOTH,   F32, I32, MAP_0F | 0x5b},
    {BOTH,   F64, I32, MAP_0F | PREFIX_F3 | 0xe6},
    {BOTH,   I32, F32, MAP_0F | PREFIX_F3 | 0x5b},
    {BOTH,   I32, F64, SSE | EVEX_WIDE | 0xe6},
    {AVX512, F32, U32, MAP_0F | PREFIX_F2 | 0x7a},
    {AVX512, F64, U32, MAP_0F | PREFIX_F3 | 0x7a},
    {AVX512, F32, I64, MAP_0F | WIDE | 0x5b},
    {AVX512, F64, I64, MAP_0F | PREFIX_F3 | WIDE | 0xe6},
    {AVX512, F32, U64, MAP_0F | PREFIX_F2 | WIDE | 0x7a},
    {AVX512, F64, U64, MAP_0F | PREFIX_F3 | WIDE | 0x7a},
    {AVX512, I64, F32, SSE | 0x7a},
    {AVX512, I64, F64, SSE | WIDE | 0x7a},
};
// clang-format on

enum {
    VPSHUFB = SSE_38 | 0x00,
    VSHUFPS = MAP_0F | IMMEDIATE | 0xc6,
    VUNPCKLPS = MAP_0F | 0x14, /* and the next opcode takes the high halves */
    VUNPCKLPD = SSE | 0x14,
    VPERM2F128 = SSE_3A | 0x06,
    VPERMT2D = SSE_38 | 0x7e,
    VFMADD213PS = SSE_38 | 0xa8,
    VFMADD231PS = SSE_38 | 0xb8,
    VPMOVSXBW = SSE_38 | 0x20,
    VPMOVZXBW = SSE_38 | 0x30,
    VPMOVWB = MAP_38 | PREFIX_F3 | TO_RM | 0x30,
    EVEN_FLOATS = 0x88,
    ODD_FLOATS = 0xdd,
    LOW_HALVES = 0x20,
    HIGH_HALVES = 0x31,
};

static int set_of(const Flow *flow) {
    return flow->encoder->vector_bytes == ZMM ? AVX512 : AVX2;
}

static int vector_size(const Flow *flow, int width) {
    return (int)lesser(greater(flow->lanes * width, XMM), flow->encoder->vector_bytes);
}

static FlowNode instruction(uint32_t form, int bytes, FlowValue a, FlowValue b, FlowValue c) {
    return (FlowNode){.form = form,
                      .bytes = (uint8_t)bytes,
                      .reach = (uint8_t)(form & (TO_RM | TO_VVVV | ON_MASKS) ? 0 : bytes),
                      .count = (uint8_t)(1 + (b != NO_VALUE) + (c != NO_VALUE)),
                      .arguments = {a, b, c}};
}

static FlowValue shuffle(Flow *flow, uint32_t form, int bytes, FlowValue a, FlowValue b,
                         int immediate) {
    FlowNode node = instruction(form, bytes, a, b, NO_VALUE);
    node.immediate = immediate;
    return flow_add(flow, node);
}

static FlowValue from_row(Flow *flow, const X86Form *row, FormRequest request) {
    FlowNode node = instruction(row->form, vector_size(flow, width_of(request.kind)), request.a,
                                request.b, request.c);
    if (row->traits & REVERSED) {
        FlowValue last = node.arguments[node.count - 1];
        node.arguments[node.count - 1] = node.arguments[node.count - 2];
        node.arguments[node.count - 2] = last;
    }
    node.flags = row->traits & COMMUTING ? SWAPS_LAST : 0;
    node.immediate = row->immediate | request.count;
    bool compares = request.operation >= OP_EQUAL && request.operation <= OP_LESS_EQUAL;
    node.bank = compares && set_of(flow) == AVX512 ? BANK_MASK : BANK_VECTOR;
    return flow_add(flow, node);
}

static FlowValue on_masks(Flow *flow, FormRequest request) {
    uint32_t opcode = request.operation == OP_AND       ? 0x41
                      : request.operation == DO_AND_NOT ? 0x42
                      : request.operation == OP_NOT     ? 0x44
                      : request.operation == OP_OR      ? 0x45
                                                        : 0x47;
    /* The length bit is set in those with two arguments. */
    FlowNode node = instruction(MAP_0F | WIDE | ON_MASKS | opcode,
                                request.b == NO_VALUE ? XMM : YMM, request.a, request.b, NO_VALUE);
    node.bank = BANK_MASK;
    return flow_add(flow, node);
}

/* Overwrites the addend, unless that outlives the loop and would need a copy. */
static FlowValue fused(Flow *flow, FormRequest request) {
    uint32_t wide = request.kind == KIND_FLOAT64 ? WIDE : 0;
    int bytes = vector_size(flow, width_of(request.kind));
    FlowNode node = instruction(VFMADD231PS | wide, bytes, request.c, request.a, request.b);
    node.flags = SWAPS_LAST;
    if (flow->nodes[request.c].invariant) {
        node = instruction(VFMADD213PS | wide, bytes, request.a, request.b, request.c);
    }
    node.flags |= OVERWRITES_FIRST;
    return flow_add(flow, node);
}

static FlowValue permute_two(Flow *flow, FormRequest request) {
    int width = width_of(request.kind);
    int operation = request.operation;
    unsigned char sources[WIDEST_VECTOR] = {0};
    for (int lane = 0; lane < flow->lanes; lane++) {
        int zipped = lane / 2 + lane % 2 * flow->lanes;
        sources[lane * width] =
            (unsigned char)(operation == DO_EVENS     ? 2 * lane
                            : operation == DO_ODDS    ? 2 * lane + 1
                            : operation == DO_ZIP_LOW ? zipped
                                                      : zipped + flow->lanes / 2);
    }
    FlowNode node = instruction(VPERMT2D | (width == 8 ? WIDE : 0), vector_size(flow, width),
                                request.a, flow_table(flow, sources), request.b);
    node.flags = OVERWRITES_FIRST;
    return flow_add(flow, node);
}

/* AVX2 shuffles each half of a vector apart, so halves are exchanged to keep the lanes in order. */
static FlowValue shuffle_two(Flow *flow, FormRequest request) {
    int width = width_of(request.kind);
    int bytes = vector_size(flow, width);
    bool exchanges = bytes == YMM && !flow->only_pairs;
    uint32_t unpack = width == 8 ? VUNPCKLPD : VUNPCKLPS;
    FlowValue a = request.a;
    FlowValue b = request.b;
    if (request.operation == DO_EVENS || request.operation == DO_ODDS) {
        bool odd = request.operation == DO_ODDS;
        FlowValue low = exchanges ? shuffle(flow, VPERM2F128, bytes, a, b, LOW_HALVES) : a;
        FlowValue high = exchanges ? shuffle(flow, VPERM2F128, bytes, a, b, HIGH_HALVES) : b;
        return width == 8
                   ? shuffle(flow, unpack + odd, bytes, low, high, 0)
                   : shuffle(flow, VSHUFPS, bytes, low, high, odd ? ODD_FLOATS : EVEN_FLOATS);
    }
    bool second = request.operation == DO_ZIP_HIGH;
    if (!exchanges) {
        return shuffle(flow, unpack + second, bytes, a, b, 0);
    }
    FlowValue low = shuffle(flow, unpack, bytes, a, b, 0);
    FlowValue high = shuffle(flow, unpack + 1, bytes, a, b, 0);
    return shuffle(flow, VPERM2F128, bytes, low, high, second ? HIGH_HALVES : LOW_HALVES);
}

FlowValue x86_compute(Flow *flow, FormRequest request) {
    if (request.operation != OP_SELECT && flow_is_mask(flow, request.a)) {
        return on_masks(flow, request);
    }
    if (request.operation == OP_FMA) {
        return fused(flow, request);
    }
    if (request.operation >= DO_EVENS) {
        return set_of(flow) == AVX512 ? permute_two(flow, request) : shuffle_two(flow, request);
    }
    for (const X86Form *row = rows; row < rows + COUNT_OF(rows); row++) {
        if (row->operation == request.operation && row->sets & set_of(flow) &&
            row->kinds >> request.kind & 1) {
            return from_row(flow, row, request);
        }
    }
    return NO_VALUE;
}

/* Widening and narrowing opcodes run through byte to word, dword and qword, word to dword and
 * qword, and dword to qword. */
static uint32_t resizing_offset(int narrow, int wide) {
    return (uint32_t)__builtin_ctz((unsigned)wide) + (narrow == 1 ? -1 : narrow == 2 ? 1 : 2);
}

static FlowValue narrow_by_shuffles(Flow *flow, int to, int from, FlowValue value) {
    int bytes = vector_size(flow, from);
    if (to == 4) {
        FlowValue high = shuffle(flow, VEXTRACTI128, YMM, value, NO_VALUE, 1);
        return shuffle(flow, VSHUFPS, XMM, value, high, EVEN_FLOATS);
    }
    /* The upper half's bytes go where they can be merged with the lower half's by OR. */
    unsigned char sources[WIDEST_VECTOR] = {0};
    int kept = XMM * to / from;
    for (int at = 0; at < YMM; at++) {
        int place = at < XMM ? at : at - XMM - kept;
        bool used = place >= 0 && place < kept;
        sources[at] = (unsigned char)(used ? place / to * from + place % to : 0x80);
    }
    FlowValue packed = shuffle(flow, VPSHUFB, bytes, value, flow_table(flow, sources), 0);
    if (bytes == XMM) {
        return packed;
    }
    FlowValue high = shuffle(flow, VEXTRACTI128, YMM, packed, NO_VALUE, 1);
    return flow_binary(flow, OP_OR, unsigned_kind(to), packed, high);
}

static FlowValue converted(Flow *flow, uint32_t form, int to, int from, FlowValue value) {
    FlowNode node =
        instruction(form, vector_size(flow, (int)greater(to, from)), value, NO_VALUE, NO_VALUE);
    node.reach = (uint8_t)(to > from ? node.reach * from / to : node.reach);
    return flow_add(flow, node);
}

FlowValue x86_convert(Flow *flow, Kind to, Kind from, FlowValue value) {
    int result = width_of(to);
    int source = width_of(from);
    if (kind_is_float(to) || kind_is_float(from)) {
        for (int at = 0; at < COUNT_OF(conversions); at++) {
            if (conversions[at].sets & set_of(flow) && conversions[at].to >> to & 1 &&
                conversions[at].from >> from & 1) {
                return converted(flow, conversions[at].form, result, source, value);
            }
        }
        return NO_VALUE;
    }
    if (result > source) {
        uint32_t form = kind_is_signed(from) ? VPMOVSXBW : VPMOVZXBW;
        return converted(flow, form + resizing_offset(source, result), result, source, value);
    }
    return set_of(flow) == AVX512
               ? converted(flow, VPMOVWB + resizing_offset(result, source), result, source, value)
               : narrow_by_shuffles(flow, result, source, value);
}
