/* What choosing AArch64 instructions and encoding them share. A node's form is the instruction
 * word with its register fields clear. */
#pragma once

#include "jit/encoder.h"

enum { NEON_BYTES = 16, FULL_VECTOR = 1 << 30, SIZE_SHIFT = 22 };

FlowValue neon_compute(Flow *flow, FormRequest request);
FlowValue neon_convert(Flow *flow, Kind to, Kind from, FlowValue value);
