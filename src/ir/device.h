/* What the rewrites ask about the machine that will run a graph. A back end fills it in. A result's
 * bits depend on the answers, so they must not depend on threads, caches or tuning. */
#pragma once

#include "ir/operations.h"

#include <stddef.h>

typedef struct Device Device;

struct Device {
    int model; /* the back end's own number for it */
    /* Whether it computes an IS_MATH operation itself, without the host's loop. */
    bool (*has_math)(const Device *device, Opcode opcode, Type type);
    /* Whether it contracts factors of this type by multiplying and adding. */
    bool (*multiplies)(const Device *device, Type type);
    /* Whether an operation may stand in a contraction's term or combiner. */
    bool (*folds_with)(Opcode opcode, Type result, Type argument);
    /* The most terms for which a contraction keeps the error bound of pairwise summation: with
     * products as its terms, and with others. */
    ptrdiff_t deepest_products, deepest_fold;
};
