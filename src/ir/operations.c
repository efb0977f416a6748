#include "ir/operations.h"

#include <string.h>

const Operation operations[OP_COUNT] = {
#define X(opcode, name, arity, kinds, cost, flags) {name, arity, kinds, cost, flags},
    OPERATIONS(X)
#undef X
};

Opcode operation_for_ufunc(const char *name) {
    Opcode opcode = 0;
    while (opcode < OP_COUNT &&
           !(operation_has(opcode, IS_UFUNC) && strcmp(operations[opcode].name, name) == 0)) {
        opcode++;
    }
    return opcode;
}
