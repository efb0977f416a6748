/* The texts of a kernel in C syntax, parsed to one Syntax, which owns every node. Free it with
 * syntax_free.
 *
 * Macros are expanded, and typedefs replaced. Beside the nodes that are C's alone, expressions hold
 * only integers, floats, names, unary and binary operators, conditionals, calls and subscripts of
 * one index. A statement is a NODE_DECLARE, NODE_ASSIGN, NODE_CALL, NODE_IF, NODE_RETURN,
 * NODE_BLOCK, a loop or a jump. The value of an assignment may be another. */
#pragma once

#include "syntax/syntax.h"

typedef enum {
    C_PREAMBLE,         /* a NODE_BLOCK of NODE_FUNCTIONs and NODE_DECLAREs */
    C_ARGUMENTS,        /* a NODE_TUPLE of NODE_DECLAREs */
    C_STAGE2_ARGUMENTS, /* likewise */
    C_OPERATION,        /* a NODE_BLOCK, in which `continue` outside a loop is a NODE_RETURN */
    C_NEUTRAL,          /* the rest are expressions */
    C_COMBINER,
    C_MAP,
    C_PART_COUNT,
} CPart;

typedef struct {
    const char *characters; /* NULL for a part that is not given */
    size_t length;
} CText;

typedef struct {
    Syntax syntax; /* its text is all the parts, each ending in a zero byte; it has no root */
    Node *parts[C_PART_COUNT];
    /* Optional, and set before parsing: the names that #ifdef finds without a #define. */
    bool (*is_predefined)(const char *name);
} CSyntax;

/* Parses into a CSyntax that is otherwise zeroed. As with syntax_parse, free it after reporting any
 * error. */
bool c_syntax_parse(CSyntax *kernel, const CText texts[C_PART_COUNT], Error *error);
