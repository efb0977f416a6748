/* Compiles and runs an elementwise kernel in C syntax that has loops. A request checks its
 * arguments and caches it as it does any other, but its routine is empty. */
#pragma once

#include "python/call/prepared.h"
#include "python/ordered/procedures.h"

#include "front/c/ordered/operation.h"

/* Gives the prepared routine its procedure; or without one, finds the errors in the text. Sets
 * written[k] if it assigns to argument k. Failures are in the graph's error. */
bool c_operation_compile(Prepared *prepared, Graph *graph, const CKernelCall *call, bool *written);

/* False with an exception. */
bool c_operation_run(const Core *core, const Prepared *prepared, char *const *buffers,
                     const char *scalars);
