/* A micro-kernel for any reduction of a function of two factors, such as distances and min-plus
 * products, so that it can run as a contraction. A panel of rows is a fold's stream, and the fold
 * keeps one state for each of a tile's columns. All of it lives in the planner's arena. */
#pragma once

#include "cpu/sweep/pass.h"
#include "kernels/product.h"

/* The map stores PAIR_RESULT from PAIR_LEFT and PAIR_RIGHT, and the combiner, which commutes, from
 * PAIR_EARLIER and PAIR_LATER. Each has at most LONGEST_PAIR_PROGRAM instructions, and none that
 * can fail, since tiles are padded with zeros. */
enum { PAIR_RIGHT = SLOT_COLUMNS, PAIR_LEFT, PAIR_EARLIER, PAIR_LATER, PAIR_RESULT };
enum { LONGEST_PAIR_PROGRAM = 28 };

/* Boxes are combined one after another, so a sum keeps its error bound only over a few. */
enum { PAIR_BOX_DEPTH = FOLD_DEPTH * FOLD_DEPTH, MAX_ROUNDED_PAIR_DEPTH = 8 * PAIR_BOX_DEPTH };

typedef struct {
    Type type; /* of the factors and the state: 4 or 8 bytes */
    Program map, combine;
    bool from_zero; /* a sum that starts from +0 */
    bool may_fuse;  /* set by pair_kernel_new: the CPU has a fused multiply-add */
} PairWork;

typedef struct {
    Microkernel kernel;
    PairWork work;
    const Step *fold;              /* NULL where machine code cannot hold it */
    const Kernel *first, *advance; /* which then do its work, a row at a time */
    const Kernel *combine;
} FoldingMicrokernel;

/* Enough to plan a contraction with. NULL when memory is short. */
FoldingMicrokernel *pair_kernel_new(Planner *planner, const PairWork *work);

/* Makes it ready to run, once the plan has said which factor has the rows. */
bool pair_kernel_compile(Planner *planner, FoldingMicrokernel *pairs, bool exchanged);
