#include "jit/survey.h"

#include "base/numbers.h"
#include "jit/encoder.h"

enum { MAX_SLOT = 1 << 20 };

static bool is_held(Type type) {
    return type.kind <= KIND_FLOAT64 || type_is_time(type);
}

static bool is_part(Type type) {
    return is_held(type) && type.size >= 4;
}

static bool supports_cast(Type to, Type from) {
    if (to.kind == KIND_FLOAT16) { /* from any other, going through float32 might round twice */
        return from.kind == KIND_FLOAT32 || from.kind == KIND_FLOAT16;
    }
    return (to.kind <= KIND_FLOAT64 && from.kind <= KIND_FLOAT64) || is_count_of_time(to, from);
}

static bool supports(Opcode opcode, Type result, Type argument) {
    switch (opcode) {
    case OP_FIRST:
    case OP_SECOND:
        return is_part(result);
    case OP_PAIR:
        return is_part(argument);
    case OP_CAST:
        return supports_cast(result, argument);
    case OP_CHECK:
        return is_held(result);
    case OP_LOOKUP:
        return is_held(result) || result.kind == KIND_COMPLEX64 || result.kind == KIND_COMPLEX128;
    default:
        return opcode <= OP_LESS_EQUAL && is_held(result) &&
               operation_accepts(opcode, operation_has(opcode, COMPARES) ? argument : result);
    }
}

bool jit_supports(Isa isa, Opcode opcode, Type result, Type argument) {
    return encoder_for(isa) && supports(opcode, result, argument);
}

bool orders_or_finds_nan(const Instruction *instructions, const Instruction *either) {
    if (either->opcode != OP_OR) {
        return false;
    }
    const Instruction *order = &instructions[either->arguments[0]];
    const Instruction *test = &instructions[either->arguments[1]];
    int32_t tested = test->arguments[0];
    return (order->opcode == OP_LESS || order->opcode == OP_LESS_EQUAL) &&
           test->opcode == OP_NOT_EQUAL && test->arguments[1] == tested &&
           type_is_float(instructions[tested].type) &&
           (order->arguments[0] == tested || order->arguments[1] == tested);
}

bool jit_gains_by_haste(const Program *program) {
    for (int32_t at = 0; at < program->length; at++) {
        const Instruction *instruction = &program->instructions[at];
        bool is_extreme = instruction->opcode >= OP_MINIMUM && instruction->opcode <= OP_FMAX;
        if ((is_extreme && type_is_float(instruction->type)) ||
            orders_or_finds_nan(program->instructions, instruction)) {
            return true;
        }
    }
    return false;
}

bool jit_gains_by_hope(const Program *program) {
    for (int32_t at = 0; at < program->length; at++) {
        if (program->instructions[at].opcode == OP_LOOKUP) {
            return true;
        }
    }
    return false;
}

int adder_surplus(const Program *program) {
    int surplus = 0;
    for (int32_t at = 0; at < program->length; at++) {
        const Instruction *instruction = &program->instructions[at];
        Opcode opcode = instruction->opcode;
        if (type_is_float(instruction->type)) {
            surplus += opcode == OP_ADD || opcode == OP_SUBTRACT ||
                       (opcode >= OP_MINIMUM && opcode <= OP_FMAX);
            surplus -= opcode == OP_MULTIPLY || opcode == OP_FMA;
        }
    }
    return surplus;
}

bool narrows_index(const Instruction *instructions, const Instruction *instruction) {
    return instruction->opcode == OP_CAST && instruction->type.kind == KIND_INT32 &&
           instructions[instruction->arguments[0]].opcode == OP_INDEX;
}

bool is_supported(const Program *program, const Instruction *instruction) {
    const Instruction *first =
        instruction->count ? &program->instructions[instruction->arguments[0]] : instruction;
    if (instruction->slot > MAX_SLOT || instruction->arguments[ANCHOR_SLOT] > MAX_SLOT) {
        return false;
    }
    if (is_pair(instruction->type) &&
        (instruction->opcode == OP_STORE || operation_has(instruction->opcode, IS_SOURCE))) {
        return instruction->opcode != OP_STRIDED &&
               (instruction->type.size == 8 || instruction->type.size == 16);
    }
    return supports(instruction->opcode, instruction->type, first->type);
}

int lane_width(const Program *program, const Instruction *instruction) {
    Type type = instruction->type;
    if (instruction->opcode == OP_INDEX || narrows_index(program->instructions, instruction)) {
        return 4;
    }
    if (instruction->opcode == OP_LOOKUP) {
        return 8;
    }
    for (int index = 0; index < instruction->count; index++) {
        if (program->instructions[instruction->arguments[index]].opcode == OP_INDEX) {
            return 8;
        }
    }
    if (instruction->opcode == OP_CAST && type.kind != KIND_BOOL &&
        type_is_float(program->instructions[instruction->arguments[0]].type)) {
        return type.kind == KIND_UINT32 ? 8 : (int)greater(type.size, 4);
    }
    return is_pair(type) ? type.size / 2 : type.size;
}
