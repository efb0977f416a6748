/* How each operator is written and how tightly it binds, in both dialects. */
#pragma once

#include "syntax/syntax.h"

typedef enum { DIALECT_PYTHON, DIALECT_C, DIALECT_COUNT } Dialect;

/* From the loosest. The dialects put comparisons on opposite sides of the bit operators. */
typedef enum {
    PRIORITY_NONE,
    PRIORITY_KEYWORD,
    PRIORITY_CONDITIONAL,
    PRIORITY_OR,
    PRIORITY_AND,
    PRIORITY_NOT, /* the word; `!` is PRIORITY_PREFIX */
    PRIORITY_CHAIN,
    PRIORITY_BIT_OR,
    PRIORITY_BIT_XOR,
    PRIORITY_BIT_AND,
    PRIORITY_EQUALITY,
    PRIORITY_ORDER,
    PRIORITY_SHIFT,
    PRIORITY_SUM,
    PRIORITY_PRODUCT,
    PRIORITY_PREFIX,
    PRIORITY_POWER,
} Priority;

typedef struct {
    const char *symbol;
    Priority infix[DIALECT_COUNT]; /* PRIORITY_NONE where it cannot stand between two values */
    Operator prefix;               /* what the same symbol means before a value */
    const char *word;              /* Python's spelling, where that differs */
} OperatorRow;

const OperatorRow *operator_row(Operator operator);

static inline bool operator_is_comparison(Operator operator) {
    return operator>= OPERATOR_LESS && operator<= OPERATOR_NOT_EQUAL;
}

static inline bool operator_is_bitwise(Operator operator) {
    return operator>= OPERATOR_BIT_AND && operator<= OPERATOR_BIT_XOR;
}

/* Whether it has a compound assignment. */
static inline bool operator_is_arithmetic(Operator operator) {
    return operator>= OPERATOR_ADD && operator<= OPERATOR_MATMUL;
}
