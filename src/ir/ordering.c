#include "ir/ordering.h"

#include "base/numbers.h"

typedef struct {
    const Instruction *old;
    Instruction *new;
    int32_t length;
    int32_t *needs;   /* registers to compute each value, as Sethi and Ullman count them */
    int32_t *numbers; /* in the new program, or NO_VALUE */
    int32_t *stack;
} Ordering;

static int32_t need_of(const Ordering *ordering, const Instruction *instruction) {
    int32_t most = 0;
    int32_t ties = 0;
    for (int index = 0; index < instruction->count; index++) {
        int32_t need = ordering->needs[instruction->arguments[index]];
        bool repeats = index > 0 && instruction->arguments[index] == instruction->arguments[0];
        ties = need > most ? 0 : ties + (need == most && need > 0 && !repeats);
        most = (int32_t)greater(most, need);
    }
    return instruction->count ? (int32_t)greater(most + ties, 1) : 0;
}

static int32_t hungriest_missing(const Ordering *ordering, const Instruction *instruction) {
    int32_t found = NO_VALUE;
    for (int index = 0; index < instruction->count; index++) {
        int32_t argument = instruction->arguments[index];
        if (ordering->numbers[argument] == NO_VALUE &&
            (found == NO_VALUE || ordering->needs[argument] > ordering->needs[found])) {
            found = argument;
        }
    }
    return found;
}

static void place(Ordering *ordering, int32_t root) {
    int32_t depth = 0;
    ordering->stack[depth++] = root;
    while (ordering->numbers[root] == NO_VALUE) {
        int32_t value = ordering->stack[depth - 1];
        Instruction instruction = ordering->old[value];
        int32_t missing = hungriest_missing(ordering, &instruction);
        if (missing != NO_VALUE) {
            ordering->stack[depth++] = missing;
            continue;
        }
        for (int index = 0; index < instruction.count; index++) {
            instruction.arguments[index] = ordering->numbers[instruction.arguments[index]];
        }
        ordering->numbers[value] = ordering->length;
        ordering->new[ordering->length++] = instruction;
        depth--;
    }
}

bool program_reorder(Arena *arena, Program *program) {
    ptrdiff_t length = program->length;
    int32_t *counts = ARENA_NEW(arena, int32_t, 3 * length);
    Instruction *new = ARENA_NEW(arena, Instruction, length);
    if (!counts || !new) {
        return false;
    }
    Ordering ordering = {program->instructions, new, 0, counts, counts + length,
                         counts + 2 * length};
    for (int32_t value = 0; value < length; value++) {
        ordering.needs[value] = need_of(&ordering, &ordering.old[value]);
        ordering.numbers[value] = NO_VALUE;
    }
    for (int round = 0; round < 2; round++) {
        for (int32_t value = 0; value < length; value++) {
            if (ordering.old[value].opcode == OP_STORE) {
                place(&ordering, round ? value : ordering.old[value].arguments[0]);
            }
        }
    }
    *program = (Program){new, ordering.length, program->slot_count};
    return true;
}
