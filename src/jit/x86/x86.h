/* What choosing x86-64 instructions and encoding them share: the fields of a node's form. */
#pragma once

#include "jit/encoder.h"

/* The low byte of a form is the opcode. */
enum {
    MAP_SHIFT = 8,
    MAP_0F = 1 << MAP_SHIFT,
    MAP_38 = 2 << MAP_SHIFT,
    MAP_3A = 3 << MAP_SHIFT,

    PREFIX_SHIFT = 10,
    PREFIX_66 = 1 << PREFIX_SHIFT,
    PREFIX_F3 = 2 << PREFIX_SHIFT,
    PREFIX_F2 = 3 << PREFIX_SHIFT,

    WIDE = 1 << 12,      /* the W bit */
    EVEX_WIDE = 1 << 13, /* the W bit, under EVEX alone */
    IMMEDIATE = 1 << 14, /* a byte follows */
    ON_MASKS = 1 << 15,  /* VEX, even among AVX-512 */

    /* The result is in ModRM.reg and the last argument in ModRM.rm, but for these. */
    TO_RM = 1 << 16,   /* the result is in rm and the argument in reg */
    TO_VVVV = 1 << 17, /* the result is in vvvv, and reg extends the opcode */
    BLENDS = 1 << 18,  /* the first of three arguments chooses between the others */
    EXTENSION_SHIFT = 19,

    SSE = MAP_0F | PREFIX_66,
    SSE_38 = MAP_38 | PREFIX_66,
    SSE_3A = MAP_3A | PREFIX_66 | IMMEDIATE,

    VEXTRACTI128 = SSE_3A | TO_RM | 0x39, /* under EVEX, any quarter */
};

enum { XMM = 16, YMM = 32, ZMM = 64 };

FlowValue x86_compute(Flow *flow, FormRequest request);
FlowValue x86_convert(Flow *flow, Kind to, Kind from, FlowValue value);
