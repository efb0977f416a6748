/* A contraction as a pass: it finds the driver's data in a call's bindings, and evaluates factors
 * that are computed, box by box. The plan lives in the routine's arena. */
#pragma once

#include "cpu/contract/folding.h"

/* One of the two things multiplied. Its nest has all the contraction's axes, and one output, whose
 * strides only tell which axes the factor has and how its inputs lie in memory. */
typedef struct {
    Work work;
    Program program;
    bool is_computed; /* else it is the nest's one input, as it is */
} Factor;

/* output = alpha * sum(left * right) + beta * output, over the axes along which the output's stride
 * is 0. The output is in native byte order. */
typedef struct {
    const Microkernel *kernel;
    Factor factors[2];
    Operand output;
    ptrdiff_t alpha, beta;       /* offsets among the scalars; NO_SCALAR makes them 1 and 0 */
    FoldingMicrokernel *folding; /* what `kernel` is part of, if the terms are not products */
} ContractWork;

Pass *contract_pass_plan(Planner *planner, const ContractWork *work);
