/* Writes a whole step: its prologue, and its loops around the allocator's straight-line code.
 * The caller owns the Emission, which is too large for a worker's stack. */
#pragma once

#include "jit/allocate.h"

typedef struct {
    Flow flow;
    Listing invariants;
    Listing body;        /* of a fold, each row of a leaf but the first */
    Listing seed, flush; /* a fold's first row, and the storing of its states */
    int32_t demand[MAX_NODES];
    FlowValue ranking[MAX_NODES]; /* the invariants in demand, the most wanted first */
    int ranked;
    int32_t last_slot;
    Allocator allocator;
} Emission;

/* How the registers are spent. No choice here changes a result. */
typedef struct {
    int strip;  /* vectors that one turn of the main loop takes */
    int copies; /* how many of those are interleaved */
    int pinned[BANK_COUNT];
    int vectors; /* registers that may be used */
} Budget;

/* Afterwards the allocator tells whether registers or memory ran out. */
void loops_write(Emission *emission, Budget budget);

/* False if the step writes at indices, and some stream would have no register for its address. */
bool loops_have_pointers(const Emission *emission);
