#include "syntax/operators.h"

static const OperatorRow ROWS[OPERATOR_COUNT] = {
    [OPERATOR_NONE] = {.symbol = ""},
    [OPERATOR_ADD] = {"+", .infix = {PRIORITY_SUM, PRIORITY_SUM}, .prefix = OPERATOR_PLUS},
    [OPERATOR_SUBTRACT] = {"-", .infix = {PRIORITY_SUM, PRIORITY_SUM}, .prefix = OPERATOR_NEGATE},
    [OPERATOR_MULTIPLY] = {"*", .infix = {PRIORITY_PRODUCT, PRIORITY_PRODUCT}},
    [OPERATOR_DIVIDE] = {"/", .infix = {PRIORITY_PRODUCT, PRIORITY_PRODUCT}},
    [OPERATOR_FLOOR_DIVIDE] = {"//", .infix = {PRIORITY_PRODUCT, PRIORITY_NONE}},
    [OPERATOR_REMAINDER] = {"%", .infix = {PRIORITY_PRODUCT, PRIORITY_PRODUCT}},
    [OPERATOR_POWER] = {"**", .infix = {PRIORITY_POWER, PRIORITY_NONE}},
    [OPERATOR_SHIFT_LEFT] = {"<<", .infix = {PRIORITY_SHIFT, PRIORITY_SHIFT}},
    [OPERATOR_SHIFT_RIGHT] = {">>", .infix = {PRIORITY_SHIFT, PRIORITY_SHIFT}},
    [OPERATOR_BIT_AND] = {"&", .infix = {PRIORITY_BIT_AND, PRIORITY_BIT_AND}},
    [OPERATOR_BIT_OR] = {"|", .infix = {PRIORITY_BIT_OR, PRIORITY_BIT_OR}},
    [OPERATOR_BIT_XOR] = {"^", .infix = {PRIORITY_BIT_XOR, PRIORITY_BIT_XOR}},
    [OPERATOR_MATMUL] = {"@", .infix = {PRIORITY_PRODUCT, PRIORITY_NONE}},
    [OPERATOR_LESS] = {"<", .infix = {PRIORITY_CHAIN, PRIORITY_ORDER}},
    [OPERATOR_LESS_EQUAL] = {"<=", .infix = {PRIORITY_CHAIN, PRIORITY_ORDER}},
    [OPERATOR_GREATER] = {">", .infix = {PRIORITY_CHAIN, PRIORITY_ORDER}},
    [OPERATOR_GREATER_EQUAL] = {">=", .infix = {PRIORITY_CHAIN, PRIORITY_ORDER}},
    [OPERATOR_EQUAL] = {"==", .infix = {PRIORITY_CHAIN, PRIORITY_EQUALITY}},
    [OPERATOR_NOT_EQUAL] = {"!=", .infix = {PRIORITY_CHAIN, PRIORITY_EQUALITY}},
    [OPERATOR_AND] = {"&&", .infix = {PRIORITY_AND, PRIORITY_AND}, .word = "and"},
    [OPERATOR_OR] = {"||", .infix = {PRIORITY_OR, PRIORITY_OR}, .word = "or"},
    [OPERATOR_NOT] = {"!", .prefix = OPERATOR_NOT, .word = "not"},
    [OPERATOR_NEGATE] = {.symbol = "-"},
    [OPERATOR_PLUS] = {.symbol = "+"},
    [OPERATOR_INVERT] = {"~", .prefix = OPERATOR_INVERT},
};

const OperatorRow *operator_row(Operator operator) {
    return &ROWS[operator];
}

const char *operator_spelling(Operator operator) {
    return ROWS[operator].word ? ROWS[operator].word : ROWS[operator].symbol;
}
