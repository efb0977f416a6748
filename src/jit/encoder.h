/* All that the emitter knows of an instruction set. Encoders are constant tables of functions
 * that append to a Writer, whose Assembly belongs to the caller of jit_emit. Registers are numbered
 * from 0 in the order they should be taken, and each encoder maps them to its own. */
#pragma once

#include "jit/flow.h"
#include "jit/jit.h"

typedef struct {
    Assembly *assembly;
    bool out_of_memory; /* once set, nothing more is written */
} Writer;

void writer_put(Writer *writer, const void *bytes, size_t size);

static inline size_t writer_position(const Writer *writer) {
    return writer->assembly->length;
}

/* General registers. The first two arrive as the step's arguments. */
enum { GENERAL_SLOTS, GENERAL_COUNT, GENERAL_SCRATCH, GENERAL_FIRST_FREE };
enum { NO_REGISTER = -1, BASE_FRAME = -2, BASE_ASSEMBLY = -3 };

typedef struct {
    int base;       /* a general register, BASE_FRAME or BASE_ASSEMBLY */
    int64_t offset; /* in bytes */
    /* Unless it is 0, this general register is added too, shifted left by up to 3. */
    int index, shift;
} Address;

typedef enum {
    MOVE_LOAD,
    MOVE_STORE,
    MOVE_STREAM,    /* a store past the caches, aligned to its size */
    MOVE_BROADCAST, /* `width` bytes to every lane */
} MoveKind;

typedef struct {
    MoveKind direction;
    Bank bank;
    Address address;
    int bytes;   /* a power of two, up to a vector */
    int width;   /* of a lane */
    bool masked; /* only the lanes chosen by SCALAR_MASK_LANES */
} Move;

/* Lanes are loaded in order, from 0 to `lanes` - 1, with the same spare vector. */
typedef struct {
    int vector, spare;
    int lane, lanes, width;
    Address address;
} LaneLoad;

/* On general registers `to` and `from`, and a number. */
typedef enum {
    SCALAR_SET,         /* to = number, which is under 4096 */
    SCALAR_COPY,        /* to = from */
    SCALAR_LOAD_SLOT,   /* to = slots[number] */
    SCALAR_ADD,         /* to += number */
    SCALAR_ADD_SHIFTED, /* to += from << number */
    SCALAR_ELEMENT,     /* to = from + (to << number) */
    SCALAR_NEGATE,      /* to = -to */
    SCALAR_SUBTRACT,    /* to -= from */
    SCALAR_COUNT_DOWN,  /* to -= number, and a branch may compare the result with 0 */
    SCALAR_COMPARE,     /* a branch may compare to - number with 0 */
    SCALAR_COMPARE_TWO, /* a branch may ask if to is below from, without their signs */
    SCALAR_TEST,        /* a branch may ask if to & number is 0; only where `streams` */
    SCALAR_TEST_TRUTH,  /* a branch may ask if truth `to` is 0 in its first `number` bytes, or bits
                           of a mask */
    SCALAR_MASK_LANES,  /* chooses the first `from` lanes; only with mask registers */
    SCALAR_SPLAT,       /* every lane of vector `to`, of `number` bytes, = from */
    SCALAR_PREFETCH,    /* asks for the line at to + number, a multiple of 8 under 2^15 */
    SCALAR_ALIGN,       /* pads so that a loop starts well */
} ScalarOperation;

/* Opposites differ in their lowest bit. */
typedef enum {
    IF_ZERO,
    IF_NOT_ZERO,
    IF_BELOW,
    IF_NOT_BELOW,
    IF_NEGATIVE,
    IF_NOT_NEGATIVE,
    IF_POSITIVE,
    IF_NOT_POSITIVE,
    IF_ALWAYS
} JumpCondition;

typedef struct {
    int generals, vectors; /* how many are used */
    int bytes;             /* at BASE_FRAME */
} StackFrame;

struct Encoder {
    int vector_bytes;
    int registers[BANK_COUNT];
    int unsaved_vectors; /* those that a function may use without saving them */
    int generals;
    bool streams;
    bool lacks_long_casts; /* from floats to int64 */
    bool adds_apart;       /* on many CPUs, floats are added and multiplied in different pipes */

    /* Selection. These give NO_VALUE for what the instruction set lacks. */
    FlowValue (*compute)(Flow *flow, FormRequest request);
    FlowValue (*convert)(Flow *flow, Kind to, Kind from, FlowValue value);

    /* Encoding. `memory`, if given, stands for the last operand. */
    void (*operate)(Writer *writer, const FlowNode *node, int result, const int *operands,
                    const Address *memory);
    void (*copy)(Writer *writer, Bank bank, int to, int from);
    void (*move)(Writer *writer, int vector, Move move);
    void (*load_lane)(Writer *writer, LaneLoad load);
    /* Copies a lane of 8 bytes to GENERAL_SCRATCH. Lanes are taken in order, with the same spare.
     */
    void (*take_lane)(Writer *writer, int vector, int lane, int spare);
    void (*load_general)(Writer *writer, int to, Address address, int width, bool is_signed);
    void (*scalar)(Writer *writer, ScalarOperation operation, int to, int from, int64_t number);

    /* A branch to a position. Given AHEAD, it is finished by `land` on the position after it. */
    void (*branch)(Writer *writer, JumpCondition condition, size_t target);
    void (*land)(Writer *writer, size_t after_branch);

    void (*enter)(Writer *writer, StackFrame frame);
    void (*leave)(Writer *writer, StackFrame frame, bool returned);
};

#define AHEAD SIZE_MAX

extern const Encoder avx2_encoder, avx512_encoder, neon_encoder;

const Encoder *encoder_for(Isa isa); /* or NULL */
