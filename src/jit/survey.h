/* What the emitter asks of a program before it translates it. Nothing here allocates. */
#pragma once

#include "ir/program.h"

static inline bool is_pair(Type type) {
    return type_is_complex(type) || type.kind == KIND_PAIR;
}

/* As in `b <= a | a != a`, whose first comparison raises the invalid flag if the second is true. */
bool orders_or_finds_nan(const Instruction *instructions, const Instruction *either);

/* How many more float operations use the adding pipes than the multiplying ones. */
int adder_surplus(const Program *program);

/* An index that is cut to 32 bits is counted in those, and leaves room for twice the lanes. */
bool narrows_index(const Instruction *instructions, const Instruction *instruction);

bool is_supported(const Program *program, const Instruction *instruction);

/* The widest lane that an instruction needs. */
int lane_width(const Program *program, const Instruction *instruction);
