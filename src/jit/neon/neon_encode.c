/* The words of AArch64 instructions, under the standard calling convention. */
#include "jit/neon/neon_words.h"

static void take_lane(Writer *writer, int vector, int lane, int spare) {
    (void)spare;
    lane_to_general(writer, GENERAL_SCRATCH, vector, lane, 8);
}

static void operate(Writer *writer, const FlowNode *node, int result, const int *operands,
                    const Address *memory) {
    (void)memory;
    int first = node->flags & OVERWRITES_FIRST ? 1 : 0;
    int second = node->count > 1 ? vector_named(operands[first + 1]) : 0;
    put(writer, node->form | fields(vector_named(result), vector_named(operands[first]), second));
}

static void copy(Writer *writer, Bank bank, int to, int from) {
    (void)bank;
    put(writer, COPY_VECTOR | fields(vector_named(to), vector_named(from), vector_named(from)));
}

/* These CPUs notice a run of whole-line stores and stream it themselves. */
static void move(Writer *writer, int vector, Move move) {
    uint32_t word = (uint32_t)vector_named(vector);
    if (move.direction == MOVE_BROADCAST) {
        word |= LOAD_REPEATED | (uint32_t)__builtin_ctz((unsigned)move.width) << 10;
    } else {
        word |= STORE_VECTOR | (move.direction == MOVE_LOAD ? LOADS : 0);
        word |= move.bytes == NEON_BYTES ? WHOLE_REGISTER
                                         : (uint32_t)__builtin_ctz((unsigned)move.bytes) << 30;
    }
    int reach = move.direction == MOVE_BROADCAST ? 0 : LARGEST_NUMBER;
    Address address = without_index(writer, move.address);
    if (reach && address.base >= 0 && (address.offset < 0 || address.offset % move.bytes) &&
        magnitude(address.offset) <= LARGEST_UNSCALED) {
        put(writer, (word & ~SCALES_OFFSET) | ((uint32_t)address.offset & 0x1ff) << 12 |
                        fields(0, address.base, 0));
        return;
    }
    put(writer, word | addressing(writer, address, move.bytes, reach));
}

/* The first lane fills the vector, so that it does not wait for what that held. */
static void load_lane(Writer *writer, LaneLoad load) {
    uint32_t size = (uint32_t)__builtin_ctz((unsigned)load.width);
    uint32_t place = (uint32_t)(load.lane * load.width) | (load.width == 8);
    uint32_t word =
        LOAD_LANE | (uint32_t)lesser(size, 2) << 14 | (place & 7) << 10 | place >> 3 << 30;
    word = load.lane ? word : LOAD_REPEATED | size << 10;
    put(writer, word | addressing(writer, load.address, load.width, 0) |
                    (uint32_t)vector_named(load.vector));
}

static void load_general(Writer *writer, int to, Address address, int width, bool is_signed) {
    uint32_t word = (is_signed && width < 8 ? LOAD_SIGNED : LOAD_UNSIGNED) |
                    (uint32_t)__builtin_ctz((unsigned)width) << 30;
    put(writer, word | addressing(writer, without_index(writer, address), width, LARGEST_NUMBER) |
                    (uint32_t)to);
}

static void test_truth(Writer *writer, int truth, int bytes) {
    lane_to_general(writer, TEMPORARY, truth, 0, (int)lesser(bytes, 8));
    if (bytes > 8) {
        lane_to_general(writer, GENERAL_SCRATCH, truth, 1, 8);
        put(writer, OR_REGISTER | fields(TEMPORARY, TEMPORARY, GENERAL_SCRATCH));
    }
    put(writer, with_number(STACK, TEMPORARY, 0) | SUBTRACTS | SETS_FLAGS);
}

static void scalar(Writer *writer, ScalarOperation operation, int to, int from, int64_t number) {
    const Address slot = {GENERAL_SLOTS, .offset = number * 8};
    switch (operation) {
    case SCALAR_SET:
        put(writer, SET_NUMBER | (uint32_t)number << 5 | (uint32_t)to);
        break;
    case SCALAR_COPY:
        add(writer, to, from, 0);
        break;
    case SCALAR_LOAD_SLOT:
        put(writer, LOAD_GENERAL | addressing(writer, slot, 8, LARGEST_NUMBER) | (uint32_t)to);
        break;
    case SCALAR_ADD:
        add(writer, to, to, number);
        break;
    case SCALAR_ADD_SHIFTED:
        put(writer, ADD_REGISTER | fields(to, to, from) | (uint32_t)number << 10);
        break;
    case SCALAR_ELEMENT:
        put(writer, ADD_REGISTER | fields(to, from, to) | (uint32_t)number << 10);
        break;
    case SCALAR_NEGATE:
        put(writer, ADD_REGISTER | SUBTRACTS | fields(to, STACK, to));
        break;
    case SCALAR_COMPARE_TWO:
        put(writer, ADD_REGISTER | SUBTRACTS | SETS_FLAGS | fields(STACK, to, from));
        break;
    case SCALAR_SUBTRACT:
        put(writer, ADD_REGISTER | SUBTRACTS | fields(to, to, from));
        break;
    case SCALAR_COUNT_DOWN:
        put(writer, with_number(to, to, -number) | SETS_FLAGS);
        break;
    case SCALAR_COMPARE:
        put(writer, with_number(STACK, to, -number) | SETS_FLAGS);
        break;
    case SCALAR_TEST_TRUTH:
        test_truth(writer, to, (int)number);
        break;
    case SCALAR_PREFETCH:
        put(writer,
            PREFETCH | addressing(writer, (Address){to, .offset = number}, 8, LARGEST_NUMBER));
        break;
    case SCALAR_SPLAT:
        put(writer, REPEAT_GENERAL | fields(vector_named(to), from, (int)number));
        break;
    default: /* loops are not aligned, and there are no masks or streaming stores */
        break;
    }
}

static uint32_t distance_field(size_t from, size_t to) {
    return (uint32_t)((to - from) >> 2 & 0x7ffff) << 5;
}

static void branch(Writer *writer, JumpCondition condition, size_t target) {
    uint32_t distance = target == AHEAD ? 0 : distance_field(writer_position(writer), target);
    put(writer, BRANCH_IF | distance | CONDITION_FIELDS[condition]);
}

static void land(Writer *writer, size_t after_branch) {
    size_t start = after_branch - sizeof(uint32_t);
    uint32_t distance = distance_field(start, writer_position(writer));
    for (size_t at = 0; at < sizeof distance && !writer->out_of_memory; at++) {
        writer->assembly->bytes[start + at] |= (unsigned char)(distance >> 8 * at);
    }
}

static int saved_bytes(StackFrame frame) {
    return frame.vectors > VECTORS - SAVED ? SAVED * 8 : 0;
}

static void move_saved(Writer *writer, StackFrame frame, uint32_t direction) {
    for (int at = 0; at < saved_bytes(frame) / 8; at += 2) {
        uint32_t second = (uint32_t)(FIRST_SAVED + at + 1) << 10;
        put(writer, STORE_DOUBLES | direction | (uint32_t)at << 15 | second |
                        fields(FIRST_SAVED + at, STACK, 0));
    }
}

static void enter(Writer *writer, StackFrame frame) {
    add(writer, STACK, STACK, -saved_bytes(frame));
    move_saved(writer, frame, 0);
    /* Touching each page in turn keeps a large frame from stepping over the stack's guard. */
    for (int left = frame.bytes; left > 0; left -= LARGEST_ADDEND) {
        add(writer, STACK, STACK, -lesser(left, LARGEST_ADDEND));
        if (left > LARGEST_ADDEND) {
            put(writer, LOAD_GENERAL | fields(TEMPORARY, STACK, 0));
        }
    }
}

static void leave(Writer *writer, StackFrame frame, bool returned) {
    add(writer, STACK, STACK, frame.bytes);
    move_saved(writer, frame, LOADS);
    add(writer, STACK, STACK, saved_bytes(frame));
    scalar(writer, SCALAR_SET, 0, 0, returned);
    put(writer, RETURN);
}

const Encoder neon_encoder = {
    .vector_bytes = NEON_BYTES,
    .registers = {VECTORS, 0},
    .unsaved_vectors = VECTORS - SAVED,
    .generals = GENERALS,
    .compute = neon_compute,
    .convert = neon_convert,
    .load_lane = load_lane,
    .take_lane = take_lane,
    .load_general = load_general,
    .operate = operate,
    .copy = copy,
    .move = move,
    .scalar = scalar,
    .branch = branch,
    .land = land,
    .enter = enter,
    .leave = leave,
};
