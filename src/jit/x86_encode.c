/* The bytes of x86-64 instructions, under the System V convention. AVX2 code uses the VEX prefix
 * and AVX-512 code EVEX. */
#include "base/memory.h"
#include "base/numbers.h"
#include "jit/x86.h"

#include <string.h>

enum { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15, RIP };

static const uint8_t generals[] = {RDI, RSI, RAX, RDX, RCX, R8,  R9,
                                   R10, R11, RBX, R12, R13, R14, R15};

enum {
    UNSAVED_GENERALS = 9,
    FIRST_MASK = 1, /* k0 cannot choose lanes */
    TAIL_MASK = 7,
    LOOP_ALIGNMENT = 32,
    LONGEST_INSTRUCTION = 15,
};

enum {
    VMOVUPS = MAP_0F | 0x10, /* and the next opcode stores */
    VMOVAPS = MAP_0F | 0x28,
    VMOVNTPS = MAP_0F | 0x2b,
    VMOVQ_FROM_GENERAL = SSE | WIDE | 0x6e,
    VMOVQ_TO_GENERAL = SSE | WIDE | 0x7e,
    VPEXTRQ = SSE_3A | WIDE | 0x16,
    VINSERTI128 = SSE_3A | 0x38,
    VPMOVMSKB = SSE | 0xd7,
    KMOVQ_TO_GENERAL = MAP_0F | PREFIX_F2 | WIDE | ON_MASKS | 0x93,
    KMOVQ = MAP_0F | WIDE | ON_MASKS | 0x90, /* and the next opcode stores */
    KMOVQ_FROM_GENERAL = MAP_0F | PREFIX_F2 | WIDE | ON_MASKS | 0x92,
    VMOVDQU_LOAD = 0x6f,
    VMOVDQU_STORE = 0x7f,
};

/* By the logarithm of a size in bytes. */
static const uint32_t broadcasts[] = {SSE_38 | 0x78, SSE_38 | 0x79, SSE_38 | 0x58,
                                      SSE_38 | EVEX_WIDE | 0x59};
static const uint32_t short_loads[] = {SSE_38 | 0x78, SSE_38 | 0x79, SSE | 0x6e,
                                       MAP_0F | PREFIX_F3 | EVEX_WIDE | 0x7e};
static const uint32_t short_stores[] = {SSE_3A | 0x14, SSE_3A | 0x15, SSE | 0x7e,
                                        SSE | EVEX_WIDE | 0xd6};
/* vpinsrb, vpinsrw, vinsertps and vmovhps */
static const uint32_t insertions[] = {SSE_3A | 0x20, SSE | IMMEDIATE | 0xc4, SSE_3A | 0x21,
                                      MAP_0F | 0x16};
static const uint32_t masked_moves[] = {MAP_0F | PREFIX_F2, MAP_0F | PREFIX_F2 | WIDE,
                                        MAP_0F | PREFIX_F3, MAP_0F | PREFIX_F3 | WIDE};

/* Opcodes on general registers, then the extensions of those that take a number. */
enum {
    SUBTRACT = 0x2b,
    COMPARE = 0x3b,
    MOVE_SIGNED_32 = 0x63,
    MOVE = 0x8b,
    ADDRESS_OF = 0x8d,
    BIT_SET = 0xab, /* after 0F */
};
enum { ADD_NUMBER = 0, AND_NUMBER = 4, SUBTRACT_NUMBER = 5, COMPARE_NUMBER = 7 };
enum { PUSH = 0x50, POP = 0x58, SET_32 = 0xb8 };

typedef struct {
    unsigned char bytes[LONGEST_INSTRUCTION];
    int length;
} Encoding;

/* ModRM's second operand: a register, or memory at an offset from one. */
typedef struct {
    int number;
    bool is_memory;
    int64_t offset; /* from RIP, the target's position in the assembly */
    bool has_index;
    int index, shift;
} ModRmOperand;

typedef struct {
    uint32_t form;
    int bytes, reach;
    int reg, vvvv;
    ModRmOperand rm;
    int immediate;
    int mask; /* EVEX only */
    bool zeroes;
} VectorInstruction;

static void add_byte(Encoding *code, int64_t byte) {
    code->bytes[code->length++] = (unsigned char)byte;
}

static void add_word(Encoding *code, int64_t word) {
    for (int shift = 0; shift < 32; shift += 8) {
        add_byte(code, word >> shift);
    }
}

static bool fits_byte(int64_t number) {
    return number >= INT8_MIN && number <= INT8_MAX;
}

static void put(Writer *writer, const Encoding *code) {
    writer_put(writer, code->bytes, (size_t)code->length);
}

static ModRmOperand direct(int number) {
    return (ModRmOperand){number, false, .offset = 0};
}

static ModRmOperand at_address(Address address) {
    int base = address.base == BASE_FRAME      ? RSP
               : address.base == BASE_ASSEMBLY ? RIP
                                               : generals[address.base];
    return (ModRmOperand){base,
                          true,
                          address.offset,
                          address.index != 0,
                          address.index ? generals[address.index] : 0,
                          address.shift};
}

/* EVEX counts a one-byte offset in units of `scale`. No instruction that reads from RIP here has
 * an immediate, so its offset is from the end of these bytes. */
static void add_operands(const Writer *writer, Encoding *code, int reg, ModRmOperand rm,
                         int scale) {
    int fields = (reg & 7) << 3 | (rm.has_index ? RSP : rm.number & 7);
    if (!rm.is_memory) {
        add_byte(code, 0xc0 | fields);
        return;
    }
    if (rm.number == RIP) {
        add_byte(code, fields | RBP);
        add_word(code, rm.offset - (int64_t)writer_position(writer) - code->length - 4);
        return;
    }
    bool is_absent = rm.offset == 0 && (rm.number & 7) != RBP;
    int64_t units = rm.offset >> __builtin_ctz((unsigned)scale);
    bool is_short = units * scale == rm.offset && fits_byte(units);
    add_byte(code, (is_absent ? 0 : is_short ? 0x40 : 0x80) | fields);
    if (rm.has_index || (rm.number & 7) == RSP) {
        add_byte(code, rm.shift << 6 | (rm.has_index ? rm.index & 7 : RSP) << 3 | (rm.number & 7));
    }
    if (!is_short) {
        add_word(code, rm.offset);
    } else if (!is_absent) {
        add_byte(code, units);
    }
}

static int inverted(int number, int bit, int position) {
    return (~number >> bit & 1) << position;
}

static void add_vex(Encoding *code, const VectorInstruction *vector) {
    int map = vector->form >> MAP_SHIFT & 3;
    int last = (~vector->vvvv & 15) << 3 | (vector->bytes == YMM) << 2 |
               (int)(vector->form >> PREFIX_SHIFT & 3);
    if (map == 1 && !(vector->form & WIDE) && !((vector->rm.number | vector->rm.index) & 8)) {
        add_byte(code, 0xc5);
        add_byte(code, inverted(vector->reg, 3, 7) | last);
    } else {
        add_byte(code, 0xc4);
        add_byte(code, inverted(vector->reg, 3, 7) | inverted(vector->rm.index, 3, 6) |
                           inverted(vector->rm.number, 3, 5) | map);
        add_byte(code, (vector->form & WIDE ? 0x80 : 0) | last);
    }
}

static void add_evex(Encoding *code, const VectorInstruction *vector) {
    int rm = vector->rm.is_memory ? (vector->rm.number & 15) | (vector->rm.index & 8) << 1
                                  : vector->rm.number;
    add_byte(code, 0x62);
    add_byte(code, inverted(vector->reg, 3, 7) | inverted(rm, 4, 6) | inverted(rm, 3, 5) |
                       inverted(vector->reg, 4, 4) | (int)(vector->form >> MAP_SHIFT & 3));
    add_byte(code, (vector->form & (WIDE | EVEX_WIDE) ? 0x80 : 0) | (~vector->vvvv & 15) << 3 | 4 |
                       (int)(vector->form >> PREFIX_SHIFT & 3));
    add_byte(code, vector->zeroes << 7 | vector->bytes / YMM << 5 | inverted(vector->vvvv, 4, 3) |
                       vector->mask);
}

static bool is_avx512(const Writer *writer) {
    return writer->assembly->isa == ISA_AVX512;
}

static int full_size(const Writer *writer) {
    return is_avx512(writer) ? ZMM : YMM;
}

static void put_vector(Writer *writer, const VectorInstruction *vector) {
    Encoding code = {0};
    bool evex = is_avx512(writer) && !(vector->form & ON_MASKS);
    (evex ? add_evex : add_vex)(&code, vector);
    add_byte(&code, vector->form);
    add_operands(writer, &code, vector->reg, vector->rm, evex ? vector->reach : 1);
    if (vector->form & IMMEDIATE) {
        add_byte(&code, vector->immediate);
    }
    put(writer, &code);
}

/* Lanes go into 16 bytes at a time, and each later 16 are then moved up from the spare. */
static void load_lane(Writer *writer, LaneLoad load) {
    int piece = load.lane * load.width / XMM;
    int lane = load.lane % (XMM / load.width);
    int into = piece ? load.spare : load.vector;
    uint32_t form = (lane ? insertions : short_loads)[__builtin_ctz((unsigned)load.width)];
    put_vector(writer, &(VectorInstruction){form, XMM, load.width, into, lane ? into : 0,
                                            at_address(load.address),
                                            .immediate = load.width == 4 ? lane << 4 : lane});
    if (piece && (lane + 1) * load.width == XMM) {
        put_vector(writer, &(VectorInstruction){VINSERTI128, load.lanes * load.width,
                                                .reg = load.vector, .vvvv = load.vector,
                                                .rm = direct(load.spare), .immediate = piece});
    }
}

static void take_lane(Writer *writer, int vector, int lane, int spare) {
    if (lane && lane % 2 == 0) {
        put_vector(writer, &(VectorInstruction){VEXTRACTI128, full_size(writer), .reg = vector,
                                                .rm = direct(spare), .immediate = lane / 2});
    }
    put_vector(writer, &(VectorInstruction){lane % 2 ? VPEXTRQ : VMOVQ_TO_GENERAL, XMM,
                                            .reg = lane < 2 ? vector : spare, .rm = direct(RAX),
                                            .immediate = 1});
}

static void operate(Writer *writer, const FlowNode *node, int result, const int *operands,
                    const Address *memory) {
    int first = node->form & ON_MASKS ? FIRST_MASK : 0;
    VectorInstruction vector = {node->form, node->bytes, node->reach, .immediate = node->immediate};
    vector.reg = result + (node->bank == BANK_MASK ? FIRST_MASK : 0);
    vector.vvvv = node->count > 1 ? operands[node->count - 2] + first : 0;
    vector.rm = memory ? at_address(*memory) : direct(operands[node->count - 1] + first);
    if (node->form & TO_RM) {
        vector.reg = operands[0];
        vector.rm = direct(result);
    } else if (node->form & TO_VVVV) {
        vector.reg = (int)(node->form >> EXTENSION_SHIFT);
        vector.vvvv = result;
    } else if (node->form & BLENDS) {
        vector.mask = operands[0] + FIRST_MASK;
        vector.immediate = operands[0] << 4;
    }
    put_vector(writer, &vector);
}

static void copy(Writer *writer, Bank bank, int to, int from) {
    VectorInstruction vector = {VMOVAPS, full_size(writer), .reg = to, .rm = direct(from)};
    if (bank == BANK_MASK) {
        vector = (VectorInstruction){KMOVQ, XMM, .reg = to + FIRST_MASK,
                                     .rm = direct(from + FIRST_MASK)};
    }
    put_vector(writer, &vector);
}

static void add_rex(Encoding *code, bool wide, int reg, int rm) {
    int bits = wide << 3 | (reg >> 3 & 1) << 2 | (rm >> 3 & 1);
    if (bits) {
        add_byte(code, 0x40 | bits);
    }
}

static Encoding general(const Writer *writer, int opcode, int reg, ModRmOperand rm) {
    Encoding code = {0};
    add_rex(&code, true, reg, rm.number);
    if (opcode == BIT_SET) {
        add_byte(&code, 0x0f);
    }
    add_byte(&code, opcode);
    add_operands(writer, &code, reg, rm, 1);
    return code;
}

static void put_general(Writer *writer, int opcode, int reg, ModRmOperand rm) {
    Encoding code = general(writer, opcode, reg, rm);
    put(writer, &code);
}

static void load_general(Writer *writer, int to, Address address, int width, bool is_signed) {
    ModRmOperand memory = at_address(address);
    Encoding code = {0};
    add_rex(&code, is_signed || width == 8, generals[to], memory.number);
    if (width < 4) { /* movsx or movzx */
        add_byte(&code, 0x0f);
        add_byte(&code, (is_signed ? 0xbe : 0xb6) + (width == 2));
    } else {
        add_byte(&code, width == 4 && is_signed ? MOVE_SIGNED_32 : MOVE);
    }
    add_operands(writer, &code, generals[to], memory, 1);
    put(writer, &code);
}

static void move(Writer *writer, int number, Move move) {
    bool stores = move.direction == MOVE_STORE || move.direction == MOVE_STREAM;
    VectorInstruction vector = {VMOVUPS + stores, (int)greater(move.bytes, XMM), move.bytes,
                                .reg = number, .rm = at_address(move.address)};
    if (move.bank == BANK_MASK) {
        vector =
            (VectorInstruction){KMOVQ + stores, XMM, .reg = number + FIRST_MASK, .rm = vector.rm};
    } else if (move.direction == MOVE_BROADCAST) {
        vector.form = broadcasts[__builtin_ctz((unsigned)move.width)];
        vector.reach = move.width;
    } else if (move.masked) {
        vector.form = masked_moves[__builtin_ctz((unsigned)move.width)] |
                      (stores ? VMOVDQU_STORE : VMOVDQU_LOAD);
        vector.reach = vector.bytes;
        vector.mask = TAIL_MASK;
        vector.zeroes = !stores;
    } else if (move.bytes < XMM) {
        vector.form = (stores ? short_stores : short_loads)[__builtin_ctz((unsigned)move.bytes)];
    } else if (move.direction == MOVE_STREAM) {
        vector.form = VMOVNTPS;
    }
    put_vector(writer, &vector);
}

static void with_number(Writer *writer, int extension, int to, int64_t number) {
    Encoding code = general(writer, fits_byte(number) ? 0x83 : 0x81, extension, direct(to));
    (fits_byte(number) ? add_byte : add_word)(&code, number);
    put(writer, &code);
}

/* For opcodes that hold their register in the low bits. */
static Encoding short_form(int opcode, int number) {
    Encoding code = {0};
    add_rex(&code, false, 0, number);
    add_byte(&code, opcode | (number & 7));
    return code;
}

static void put_short_form(Writer *writer, int opcode, int number) {
    Encoding code = short_form(opcode, number);
    put(writer, &code);
}

static void set(Writer *writer, int to, int64_t number) {
    Encoding code = short_form(SET_32, to);
    add_word(&code, number);
    put(writer, &code);
}

/* to = base + (index << scale), for a scale of at most 3 */
static void scaled_sum(Writer *writer, int to, int base, int index, int scale) {
    Encoding code = {0};
    add_byte(&code, 0x48 | (to >> 3) << 2 | (index >> 3) << 1 | base >> 3);
    add_byte(&code, ADDRESS_OF);
    add_byte(&code, 0x40 | (to & 7) << 3 | RSP);
    add_byte(&code, scale << 6 | (index & 7) << 3 | (base & 7));
    add_byte(&code, 0);
    put(writer, &code);
}

static void add_shifted(Writer *writer, int to, int from, int shift) {
    int scale = (int)lesser(shift, 3);
    for (int times = 1 << (shift - scale); times > 0; times--) {
        scaled_sum(writer, to, to, from, scale);
    }
}

static void find_element(Writer *writer, int index, int base, int shift) {
    for (; shift > 3; shift--) {
        scaled_sum(writer, index, index, index, 0);
    }
    scaled_sum(writer, index, base, index, shift);
}

static void test_bits(Writer *writer, int number, int64_t bits) {
    Encoding code = general(writer, 0xf7, 0, direct(number));
    add_word(&code, bits);
    put(writer, &code);
}

static void test_truth(Writer *writer, int truth, int bits) {
    put_vector(writer, is_avx512(writer)
                           ? &(VectorInstruction){KMOVQ_TO_GENERAL, XMM, .reg = RAX,
                                                  .rm = direct(truth + FIRST_MASK)}
                           : &(VectorInstruction){VPMOVMSKB, YMM, .reg = RAX, .rm = direct(truth)});
    Encoding code = {0};
    add_rex(&code, bits > 32, 0, RAX);
    add_byte(&code, 0xa9); /* test eax, or rax with the number's sign extended */
    add_word(&code, bits < 32 ? (1LL << bits) - 1 : -1);
    put(writer, &code);
}

static void prefetch(Writer *writer, int base, int64_t offset) {
    Encoding code = {0};
    add_rex(&code, false, 0, base);
    add_byte(&code, 0x0f);
    add_byte(&code, 0x18);
    add_operands(writer, &code, 1, (ModRmOperand){base, true, .offset = offset},
                 1); /* prefetcht0 */
    put(writer, &code);
}

static void mask_lanes(Writer *writer, int count) {
    set(writer, RAX, 0);
    put_general(writer, BIT_SET, count, direct(RAX));
    with_number(writer, SUBTRACT_NUMBER, RAX, 1);
    put_vector(writer,
               &(VectorInstruction){KMOVQ_FROM_GENERAL, XMM, .reg = TAIL_MASK, .rm = direct(RAX)});
}

static void splat(Writer *writer, int vector, int from, int width) {
    put_vector(writer,
               &(VectorInstruction){VMOVQ_FROM_GENERAL, XMM, .reg = vector, .rm = direct(from)});
    put_vector(writer,
               &(VectorInstruction){broadcasts[__builtin_ctz((unsigned)width)], full_size(writer),
                                    .reg = vector, .rm = direct(vector)});
}

static void align_loop(Writer *writer) {
    static const char *const fillers[] = {
        "",
        "\x90",
        "\x66\x90",
        "\x0f\x1f\x00",
        "\x0f\x1f\x40\x00",
        "\x0f\x1f\x44\x00\x00",
        "\x66\x0f\x1f\x44\x00\x00",
        "\x0f\x1f\x80\x00\x00\x00\x00",
        "\x0f\x1f\x84\x00\x00\x00\x00\x00",
    };
    const size_t longest = COUNT_OF(fillers) - 1;
    size_t gap = round_up(writer_position(writer), LOOP_ALIGNMENT) - writer_position(writer);
    for (; gap > longest; gap -= longest) {
        writer_put(writer, fillers[longest], longest);
    }
    writer_put(writer, fillers[gap], gap);
}

static void scalar(Writer *writer, ScalarOperation operation, int to, int from, int64_t number) {
    int target = operation == SCALAR_SPLAT || operation == SCALAR_TEST_TRUTH ? to : generals[to];
    int source = generals[from];
    switch (operation) {
    case SCALAR_SET:
        set(writer, target, number);
        break;
    case SCALAR_COPY:
        put_general(writer, MOVE, target, direct(source));
        break;
    case SCALAR_LOAD_SLOT:
        put_general(writer, MOVE, target, (ModRmOperand){RDI, true, .offset = number * 8});
        break;
    case SCALAR_ADD:
        if (number) {
            with_number(writer, ADD_NUMBER, target, number);
        }
        break;
    case SCALAR_ADD_SHIFTED:
        add_shifted(writer, target, source, (int)number);
        break;
    case SCALAR_ELEMENT:
        find_element(writer, target, source, (int)number);
        break;
    case SCALAR_NEGATE:
        put_general(writer, 0xf7, 3, direct(target));
        break;
    case SCALAR_COMPARE_TWO:
        put_general(writer, COMPARE, target, direct(source));
        break;
    case SCALAR_SUBTRACT:
        put_general(writer, SUBTRACT, target, direct(source));
        break;
    case SCALAR_COUNT_DOWN:
        with_number(writer, SUBTRACT_NUMBER, target, number);
        break;
    case SCALAR_COMPARE:
        with_number(writer, COMPARE_NUMBER, target, number);
        break;
    case SCALAR_TEST:
        test_bits(writer, target, number);
        break;
    case SCALAR_TEST_TRUTH:
        test_truth(writer, target, (int)number);
        break;
    case SCALAR_MASK_LANES:
        mask_lanes(writer, source);
        break;
    case SCALAR_SPLAT:
        splat(writer, target, source, (int)number);
        break;
    case SCALAR_PREFETCH:
        prefetch(writer, target, number);
        break;
    case SCALAR_ALIGN:
        align_loop(writer);
        break;
    }
}

static void branch(Writer *writer, JumpCondition condition, size_t target) {
    static const uint8_t codes[] = {[IF_NOT_ZERO] = 0x5,     [IF_NOT_BELOW] = 0x3,
                                    [IF_NEGATIVE] = 0xc,     [IF_NOT_NEGATIVE] = 0xd,
                                    [IF_NOT_POSITIVE] = 0xe, [IF_POSITIVE] = 0xf};
    int64_t distance = target == AHEAD ? INT32_MAX : (int64_t)(target - writer_position(writer));
    Encoding code = {0};
    if (fits_byte(distance - 2)) {
        add_byte(&code, 0x70 | codes[condition]);
        add_byte(&code, distance - 2);
    } else {
        add_byte(&code, 0x0f);
        add_byte(&code, 0x80 | codes[condition]);
        add_word(&code, distance - 6);
    }
    put(writer, &code);
}

static void land(Writer *writer, size_t after_branch) {
    Encoding distance = {0};
    add_word(&distance, (int64_t)(writer_position(writer) - after_branch));
    if (!writer->out_of_memory) {
        memcpy(writer->assembly->bytes + after_branch - 4, distance.bytes, 4);
    }
}

static void enter(Writer *writer, StackFrame frame) {
    for (int number = UNSAVED_GENERALS; number < frame.generals; number++) {
        put_short_form(writer, PUSH, generals[number]);
    }
    if (frame.bytes) {
        put_short_form(writer, PUSH, RBP);
        put_general(writer, MOVE, RBP, direct(RSP));
        with_number(writer, AND_NUMBER, RSP, -full_size(writer));
    }
    /* Touching each page in turn keeps a large frame from stepping over the stack's guard. */
    for (int left = frame.bytes; left > 0; left -= PAGE) {
        with_number(writer, SUBTRACT_NUMBER, RSP, lesser(left, PAGE));
        if (left > PAGE) {
            put_general(writer, MOVE, RAX, (ModRmOperand){RSP, true, .offset = 0});
        }
    }
}

static void leave(Writer *writer, StackFrame frame, bool returned) {
    if (frame.bytes) {
        writer_put(writer, "\xc9", 1); /* leave */
    }
    for (int number = frame.generals - 1; number >= UNSAVED_GENERALS; number--) {
        put_short_form(writer, POP, generals[number]);
    }
    set(writer, RAX, returned);
    writer_put(writer, "\xc5\xf8\x77\xc3", 4); /* vzeroupper, ret */
}

#define X86_ENCODER(size, vectors, masks)                                                          \
    {.vector_bytes = (size),                                                                       \
     .registers = {vectors, masks},                                                                \
     .unsaved_vectors = (vectors),                                                                 \
     .generals = COUNT_OF(generals),                                                               \
     .adds_apart = true,                                                                           \
     .lacks_long_casts = (size) == YMM,                                                            \
     .streams = true,                                                                              \
     .compute = x86_compute,                                                                       \
     .convert = x86_convert,                                                                       \
     .load_lane = load_lane,                                                                       \
     .take_lane = take_lane,                                                                       \
     .load_general = load_general,                                                                 \
     .operate = operate,                                                                           \
     .copy = copy,                                                                                 \
     .move = move,                                                                                 \
     .scalar = scalar,                                                                             \
     .branch = branch,                                                                             \
     .land = land,                                                                                 \
     .enter = enter,                                                                               \
     .leave = leave}

const Encoder avx2_encoder = X86_ENCODER(YMM, 16, 0);
const Encoder avx512_encoder = X86_ENCODER(ZMM, 32, TAIL_MASK - FIRST_MASK);
