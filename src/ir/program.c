#include "ir/program.h"

static bool is_shareable(Opcode opcode) {
    return opcode != OP_STORE;
}

/* Taking a complex number apart right after putting it together costs nothing. */
static int32_t simplified(const ProgramBuilder *builder, const Instruction *instruction) {
    if (instruction->opcode != OP_FIRST && instruction->opcode != OP_SECOND) {
        return NO_VALUE;
    }
    const Instruction *whole = &builder->instructions.items[instruction->arguments[0]];
    return whole->opcode == OP_PAIR ? whole->arguments[instruction->opcode == OP_SECOND] : NO_VALUE;
}

int32_t program_add(ProgramBuilder *builder, Instruction instruction) {
    for (int index = 0; index < instruction.count; index++) {
        if (instruction.arguments[index] == NO_VALUE) {
            return NO_VALUE;
        }
    }
    int32_t value = simplified(builder, &instruction);
    if (value != NO_VALUE) {
        return value;
    }
    value = builder->instructions.count;
    if (is_shareable(instruction.opcode)) {
        size_t size = offsetof(Instruction, arguments) + instruction.count * sizeof(int32_t);
        int32_t known =
            dictionary_intern(&builder->known, builder->arena, &instruction, size, value);
        if (known != value) {
            return known == ABSENT ? NO_VALUE : known;
        }
    }
    return LIST_PUSH(builder->arena, builder->instructions, instruction) ? value : NO_VALUE;
}

int32_t program_source(ProgramBuilder *builder, Opcode opcode, Type type, int32_t slot) {
    return program_add(builder, (Instruction){(uint16_t)opcode, 0, type, slot, {0}});
}

int32_t program_unary(ProgramBuilder *builder, Opcode opcode, Type type, int32_t slot,
                      int32_t argument) {
    return program_add(builder, (Instruction){(uint16_t)opcode, 1, type, slot, {argument}});
}

bool program_inline(ProgramBuilder *builder, const Program *program, int32_t *by_slot) {
    int32_t *values = ARENA_NEW(builder->arena, int32_t, program->length);
    for (int32_t value = 0; values && value < program->length; value++) {
        Instruction instruction = program->instructions[value];
        for (int index = 0; index < instruction.count; index++) {
            instruction.arguments[index] = values[instruction.arguments[index]];
        }
        if (instruction.opcode == OP_STORE) {
            by_slot[instruction.slot] = instruction.arguments[0];
        } else if (instruction.opcode == OP_LOAD && by_slot[instruction.slot] != NO_VALUE) {
            values[value] = by_slot[instruction.slot];
        } else {
            values[value] = program_add(builder, instruction);
        }
        if (values[value] == NO_VALUE) {
            return false;
        }
    }
    return values != NULL;
}

bool program_finish(ProgramBuilder *builder, int32_t slot_count, Program *program) {
    Instruction *instructions = builder->instructions.items;
    int32_t length = builder->instructions.count;
    int32_t *renumbered = ARENA_NEW(builder->arena, int32_t, length);
    if (!renumbered) {
        return false;
    }
    for (int32_t value = length - 1; value >= 0; value--) {
        renumbered[value] |= instructions[value].opcode == OP_STORE;
        for (int index = 0; renumbered[value] && index < instructions[value].count; index++) {
            renumbered[instructions[value].arguments[index]] = 1;
        }
    }
    int32_t kept = 0;
    for (int32_t value = 0; value < length; value++) {
        if (renumbered[value]) {
            Instruction instruction = instructions[value];
            for (int index = 0; index < instruction.count; index++) {
                instruction.arguments[index] = renumbered[instruction.arguments[index]];
            }
            renumbered[value] = kept;
            instructions[kept++] = instruction;
        }
    }
    *program = (Program){instructions, kept, slot_count};
    *builder = (ProgramBuilder){.arena = builder->arena};
    return true;
}

int64_t program_cost(const Program *program) {
    int64_t cost = 1;
    for (int32_t value = 0; value < program->length; value++) {
        const Instruction *instruction = &program->instructions[value];
        /* The table's figures are for 8-byte elements; wider ones are mostly moved, not computed.
         */
        int64_t width = instruction->type.size < 4 ? 4 : instruction->type.size;
        cost += (operations[instruction->opcode].cost * width + 7) / 8;
    }
    return cost;
}

static bool names_slot(Opcode opcode) {
    return operation_has(opcode, IS_SOURCE | CAN_FAIL | IS_MATH) || opcode == OP_STORE;
}

void program_print(const Program *program, const char *indent, SlotPrinter *print_slot,
                   const void *context, Text *text) {
    for (int32_t value = 0; value < program->length; value++) {
        const Instruction *instruction = &program->instructions[value];
        text_append(text, "%s", indent);
        if (instruction->opcode != OP_STORE) {
            text_append(text, "v%d: %s = ", value, type_name(instruction->type));
        }
        text_append(text, "%s", operations[instruction->opcode].name);
        if (names_slot(instruction->opcode)) {
            text_append(text, " ");
            print_slot(context, instruction, text);
        }
        for (int index = 0; index < instruction->count; index++) {
            text_append(text, " v%d", instruction->arguments[index]);
        }
        text_append(text, "\n");
    }
}
