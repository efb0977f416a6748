/* What the files of plain kernels share. */
#pragma once

#include "kernels/plain/plain.h"

/* A result is apart from its arguments or the same memory, so iterations are independent. */
#ifdef __clang__
#define EACH_ELEMENT                                                                               \
    _Pragma("clang loop vectorize(assume_safety)") for (ptrdiff_t at = 0; at < count; at++)
#pragma clang diagnostic ignored "-Wpass-failed"
#else
#define EACH_ELEMENT _Pragma("GCC ivdep") for (ptrdiff_t at = 0; at < count; at++)
#endif

#define KERNEL(name) static bool name(char *const *slots, ptrdiff_t count, const Step *step)
#define ARGUMENT(Element, index) ((const Element *)slots[step->arguments[index]])
#define RESULT(Element) ((Element *)slots[step->result])

/* Each is NULL for what it does not cover. */
StepFunction *plain_arithmetic(Opcode opcode, Type type);
StepFunction *plain_cast(Type result, Type argument);
