/* Vector math: one const table per instruction set. */
#pragma once

#include "base/cpu.h"
#include "ir/step.h"

enum { MATH_FLOAT32, MATH_FLOAT64, MATH_WIDTHS };

typedef struct {
    /* For the IS_MATH operations. NULL where NumPy's own loop serves; ERF and ERFC, which NumPy
     * lacks, are in every table. */
    StepFunction *functions[OP_COUNT][MATH_WIDTHS];
    /* Sine to `result` and cosine to `second_result`, with the bits of the two alone; or NULL. */
    StepFunction *sine_and_cosine[MATH_WIDTHS];
} MathTable;

const MathTable *math_table(Isa isa);

static inline int math_width(Type type) {
    return type.kind == KIND_FLOAT32 ? MATH_FLOAT32 : MATH_FLOAT64;
}

static inline StepFunction *math_step(Isa isa, Opcode opcode, Type type) {
    return math_table(isa)->functions[opcode][math_width(type)];
}
