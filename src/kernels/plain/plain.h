/* Plain block kernels: every operation as a C loop. They run what the emitter does not, all of a
 * program where machine code is off, and are the emitter's oracle. */
#pragma once

#include "ir/step.h"

/* The kernel for an instruction that is no source, STORE, ACCUMULATOR or IS_MATH operation.
 * `argument` is the type of its first argument. There is one for STRIDED too, which reads from
 * slots[arguments[0]] and has its stride in `detail`. */
StepFunction *plain_step(Opcode opcode, Type result, Type argument);

StepFunction *plain_copy(Type type);

/* Fills the result with the element at slots[arguments[0]] + detail. */
StepFunction *plain_splat(Type type);

/* Fills the result with the int64 values that count up from (intptr_t)slots[arguments[0]]. */
StepFunction plain_count_up;

/* Appends the value of one element, or "constant" if it is no real number. */
void plain_print(Type type, const char *element, Text *text);
