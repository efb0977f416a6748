/* A program as vector instructions on unlimited registers: what translation makes and the
 * allocator reads. A value is the position of its node, and arguments come before their users.
 *
 * Every value has the same number of lanes, packed at the low end of its register, so the widest
 * type fills a vector and the rest of a narrower one is rubbish. A truth is a bit of a mask
 * register where there are such, and otherwise a lane of all ones or all zeros. The caller owns
 * the Flow, which points to nothing but its encoder. */
#pragma once

#include "ir/step.h"

typedef struct Encoder Encoder;
typedef int16_t FlowValue;

enum { SLOTS_THEMSELVES = -1 }; /* as a ROLE_BROADCAST's slot, stands for the array of slots */
enum { LANE_SPARES = 3 };
enum { MAX_NODES = 2048, MAX_POOL = 1024, MAX_OPERANDS = 3, WIDEST_VECTOR = 64 };

typedef enum { BANK_VECTOR, BANK_MASK, BANK_COUNT } Bank;

typedef enum {
    ROLE_OPERATION, /* one instruction, which only the encoder understands */
    ROLE_COPY,
    ROLE_BROADCAST, /* the element `immediate` bytes past the slot's pointer, in every lane */
    ROLE_CONSTANT,  /* the 8 bytes at `immediate` in the pool, repeated */
    ROLE_TABLE,     /* the vector at `immediate` in the pool */
    ROLE_LOAD,      /* vector number `immediate` of the elements, which only pairs have two of */
    ROLE_STORE,     /* likewise */
    ROLE_STRIDED,   /* elements that are `immediate` bytes apart */
    /* Reads `immediate` bytes into elements of `bytes` in the slot's Table, or returns false. The
     * indices are its argument or, without one, in the stream of the LOAD whose value is `form`. */
    ROLE_LOOKUP,
    ROLE_COLUMN, /* element `immediate` of the fold's row, in every lane of every copy */
    ROLE_INDEX,  /* from the lane numbers and the lane count; the form adds integers of `width` */
    ROLE_FAIL,   /* returns false if the truth, in lanes of `width`, holds for any element */
    ROLE_STATE,  /* accumulator number `immediate` */
    ROLE_SEED,   /* sets that accumulator in a leaf's first row */
    ROLE_UPDATE, /* and in later rows */
} FlowRole;

enum {
    OVERWRITES_FIRST = 1, /* the result takes the first argument's register */
    SWAPS_LAST = 2,       /* the last two arguments commute */
    OF_PAIRS = 4,         /* a LOAD or STORE whose elements are twice `width` */
    GATHERS = 8, /* an OPERATION that reads `immediate` bytes past the address in each lane */
    SIGNED_INDICES = 16, /* in a LOOKUP's stream */
};

typedef struct {
    uint32_t form; /* the encoder's own; for a LOAD, bytes to add to its stream's address */
    int32_t immediate;
    int32_t slot;
    FlowValue arguments[MAX_OPERANDS];
    uint8_t count;
    uint8_t role, bank, flags;
    uint8_t width; /* of a lane that is loaded or stored */
    uint8_t bytes; /* of the vectors that an operation works on */
    uint8_t reach; /* bytes read if the last argument is in memory, or 0 where it cannot be */

    /* Set by the flow, and no part of a node's identity. */
    bool invariant, reads_state;
    FlowValue complement; /* a value known to be this one's bitwise inverse */
    FlowValue first_user, next_sibling;
} FlowNode;

typedef struct {
    const Encoder *encoder;
    int lanes;
    int accumulators;
    int column_width; /* 0 without a ROLE_COLUMN */
    bool hasty;       /* see Assembly */
    bool can_fail;
    bool reads_lanes;   /* one by one, which takes LANE_SPARES more vector registers */
    bool shortens_tail; /* its last elements cannot be taken as one masked vector */
    bool only_pairs; /* lanes may hold the elements in any order that loads and stores agree on */
    bool failed; /* out of room or asked for the unknown; values are then valid but meaningless */
    int length, pool_length;
    FlowValue first_leaf;
    unsigned char pool[MAX_POOL];
    FlowNode nodes[MAX_NODES];
} Flow;

/* What encoders are asked for, beyond the program's own operations. */
typedef enum {
    DO_AND_NOT = OP_COUNT, /* ~a & b */
    DO_SHIFT_UP,           /* by `count` */
    DO_SHIFT_DOWN,         /* by `count`, filling with zeros */
    DO_MULTIPLY_HALVES,    /* uint64: the product of the lower halves */
    DO_LESSER,             /* a < b ? a : b */
    DO_GREATER,            /* a > b ? a : b */
    DO_EVENS,              /* of the lanes of a followed by those of b */
    DO_ODDS,
    DO_ZIP_LOW, /* the first vector of a0 b0 a1 b1 ... */
    DO_ZIP_HIGH,
} Primitive;

typedef struct {
    int operation; /* an Opcode or a Primitive */
    Kind kind;     /* of the lanes; for a comparison, of its arguments */
    FlowValue a, b, c;
    int count;
} FormRequest;

/* flow.c */
void flow_start(Flow *flow, const Encoder *encoder, int lanes);
FlowValue flow_add(Flow *flow, FlowNode node); /* or finds the equal node */
FlowValue flow_fail(Flow *flow);
FlowValue flow_constant(Flow *flow, Kind kind, uint64_t bits);
FlowValue flow_real(Flow *flow, Kind kind, double number);
FlowValue flow_table(Flow *flow, const unsigned char bytes[WIDEST_VECTOR]);

/* emulate.c: the encoder's instruction, or else the same result from those it has */
FlowValue flow_compute(Flow *flow, FormRequest request);

/* convert.c: between integers and floats */
FlowValue flow_convert(Flow *flow, Kind to, Kind from, FlowValue value);

/* truths.c */

typedef struct {
    FlowValue value;
    uint8_t width; /* of its lanes, which for a truth depends on where it came from */
} LaneValue;

FlowValue flow_resize(Flow *flow, LaneValue truth, int width);
LaneValue flow_truth(Flow *flow, Kind kind, FlowValue number);
FlowValue flow_number(Flow *flow, Kind kind, LaneValue truth);
LaneValue flow_cast(Flow *flow, Kind to, Kind from, LaneValue a);

/* The kind is that of the arguments; for a selection, of its choices. */
LaneValue flow_operate(Flow *flow, Opcode opcode, Kind kind, const LaneValue *given);

/* lookup.c */

typedef struct {
    FlowValue
        addresses;    /* of the elements, or of zeros; every lane can be read, whatever it held */
    FlowValue inside; /* a truth in lanes of 8 bytes */
} Located;

/* Finds elements of `size` bytes in the Table at the slot. */
Located flow_locate(Flow *flow, int32_t slot, int size, bool may_wrap, FlowValue indices);

/* translate.c: false when the program does not fit or is not supported */
bool flow_translate(Flow *flow, const Encoder *encoder, const Program *program, bool hasty,
                    bool hopeful);

// NOLINTBEGIN(misc-no-recursion): emulations call these, to a fixed depth
static inline FlowValue flow_unary(Flow *flow, int operation, Kind kind, FlowValue a) {
    return flow_compute(flow, (FormRequest){operation, kind, a, NO_VALUE, NO_VALUE, 0});
}

static inline FlowValue flow_binary(Flow *flow, int operation, Kind kind, FlowValue a,
                                    FlowValue b) {
    return flow_compute(flow, (FormRequest){operation, kind, a, b, NO_VALUE, 0});
}

static inline FlowValue flow_with(Flow *flow, int operation, Kind kind, FlowValue a,
                                  uint64_t bits) {
    return flow_binary(flow, operation, kind, a, flow_constant(flow, kind, bits));
}

static inline FlowValue flow_shift(Flow *flow, int operation, Kind kind, FlowValue a, int count) {
    return flow_compute(flow, (FormRequest){operation, kind, a, NO_VALUE, NO_VALUE, count});
}

static inline FlowValue flow_select(Flow *flow, Kind kind, FlowValue truth, FlowValue yes,
                                    FlowValue no) {
    return flow_compute(flow, (FormRequest){OP_SELECT, kind, truth, yes, no, 0});
}
// NOLINTEND(misc-no-recursion)

static inline bool flow_is_mask(const Flow *flow, FlowValue value) {
    return flow->nodes[value].bank == BANK_MASK;
}

static inline int width_of(Kind kind) {
    return type_of(kind).size;
}

static inline bool kind_is_float(Kind kind) {
    return kind >= KIND_FLOAT16;
}

static inline bool kind_is_signed(Kind kind) {
    return type_is_signed(type_of(kind));
}

static inline Kind signed_kind(int width) {
    return KIND_INT8 + 2 * __builtin_ctz((unsigned)width);
}

static inline Kind unsigned_kind(int width) {
    return signed_kind(width) + 1;
}

static inline uint64_t sign_bit(Kind kind) {
    return 1ULL << (8 * width_of(kind) - 1);
}
