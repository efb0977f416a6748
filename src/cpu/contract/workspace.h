/* How a contraction is divided among workers, and the memory that each one has. Private to the
 * contraction driver. A run owns one block: the workspaces, then the slices' sums. */
#pragma once

#include "cpu/contract/box.h"

enum { MAX_LINES = 8192, FEW_LINES = 2048 }; /* of a box that is prefetched */

/* An operand and its own group have the same number, which serves as `side`. */
_Static_assert((int)PARTY_LEFT == GROUP_ROWS && (int)PARTY_RIGHT == GROUP_COLUMNS, "sides");

typedef struct {
    ptrdiff_t shape; /* what it was made for, or NO_BOX */
    Scatter scatter;
} KnownScatter;

typedef struct {
    ptrdiff_t batch, depth, index;
} BoxName;

typedef struct {
    Position positions[2]; /* of this round and the next, in turn */
    int turn;
    KnownScatter sides[2], depths[2]; /* in each operand: its rows or columns, and its depths */
    KnownScatter outputs[2];          /* the output's rows and columns */
    KnownScatter lines[PARTY_COUNT];
    bool *whole_vectors; /* for each panel of rows */
    BoxName *names[2];   /* of the boxes that are packed */
    char *panels[2], *stage;
} Workspace;

/* How many workers there is room for, with the plan's present boxes. */
ptrdiff_t workspaces_fitting(ContractPlan *plan);

/* Fills in the division of a plan whose boxes are chosen. */
void contract_divide(ContractPlan *plan, int workers);

/* A worker sets up its own workspace when it first opens it, so that the pages are near its core.
 * `is_ready` has a flag for each worker, which starts false. */
Workspace *workspace_open(const ContractPlan *plan, char *memory, bool *is_ready, int worker);
