/* The variables of a kernel in C syntax while it is lowered. Each holds the tensor last assigned to
 * it. Both ways of a branch are followed in turn, and their assignments then joined by selects.
 * Everything lives in the graph's arena. */
#pragma once

#include "front/c/values.h"

enum { MAX_EXPANSION = 250000 };

typedef struct Variable Variable;

/* A written argument whose memory another argument shares. */
typedef struct {
    const Variable *written;
    ptrdiff_t distance; /* in bytes, from its first element to the other's */
} Sharing;

struct Variable {
    const char *name;
    int32_t symbol;
    Kind type;
    bool is_constant;
    /* NULL while it has none. A kernel's pointer argument has its element at `i`, if it is long
     * enough. */
    const Tensor *value;
    Variable *pointee;   /* of any pointer: the kernel's argument that it is, or stands for */
    const Tensor *array; /* of such an argument: all of it, 1-D */
    bool is_written;     /* likewise */
    Variable *assigned; /* of a pointer argument: a bool that is true where [i] has been assigned */
    LIST(Sharing) shared; /* likewise */

    int32_t call;  /* the depth of calls at which it is visible */
    int32_t place; /* among those declared; ABSENT once its block has ended */
    Variable *hidden;
    const Tensor *outcomes[2];
};

typedef struct {
    Variable *variable;
    const Tensor *value;
} Change;

/* What the kernel, or a function being inlined, has done so far. */
typedef struct {
    const Node *function; /* NULL for the kernel */
    Variable returned;    /* bool: where it has; no value means nowhere */
    Variable result;
} CCall;

typedef struct {
    Graph *graph;
    const Syntax *syntax;
    /* These three are indexed by symbol. */
    Variable **locals, **globals;
    const Node **functions;
    LIST(Variable *) declared;
    int32_t block;      /* the first of those in the innermost block */
    LIST(Change) trail; /* each assignment, with the value that it replaced */
    LIST(CCall *) calls;
    const Tensor *condition; /* of the enclosing branches; NULL is everywhere */
    const Tensor *position;  /* `i`, where there is one */
    const Tensor *length;    /* `n` */
    int32_t expansion;       /* work that the length of the text does not bound */
    int32_t written_count;   /* of the pointer arguments */
    bool reads_after_write;  /* one of them has been read after another was written */
    bool needs_order;        /* one is written at another subscript than `i` */
} Environment;

/* variables.c */

bool environment_start(Environment *environment, Graph *graph, const Syntax *syntax);
bool environment_spend(Environment *environment, int32_t work);

static inline CCall *environment_call(const Environment *environment) {
    return environment->calls.items[environment->calls.count - 1];
}

/* Where the current statement runs, as a mask. */
const Tensor *environment_mask(Environment *environment);

/* block_enter returns what block_leave needs. */
int32_t block_enter(Environment *environment);
void block_leave(Environment *environment, int32_t outer);

Variable *variable_declare(Environment *environment, const Node *declaration);
Variable *variable_find(const Environment *environment, int32_t symbol); /* NULL is no error */
bool variable_set(Environment *environment, Variable *variable, const Tensor *value);

/* The same, but keeps the old value where the current function has already returned. */
bool variable_set_unless_returned(Environment *environment, Variable *variable,
                                  const Tensor *value);

/* Call branch_begin, lower the first way, call branch_turn, lower the second, and branch_join. */
typedef struct {
    const Tensor *truth, *outer_condition;
    int32_t trail_start;
    Change *changes[2];
    int32_t counts[2];
} Branch;

bool branch_begin(Environment *environment, Branch *branch, const Tensor *truth);
bool branch_turn(Environment *environment, Branch *branch);
bool branch_join(Environment *environment, Branch *branch);

/* walk.c */

/* Lowers a statement or an expression. `value` gets the number, and is NULL where none is wanted.
 */
bool c_walk(Environment *environment, const Node *root, const Tensor **value);

/* elements.c */

/* Makes the variable a kernel's pointer argument. */
bool elements_attach(Environment *environment, Variable *argument, const Tensor *array);

/* The array at an index that stays within it, as a view. */
const Tensor *elements_view(Graph *graph, const Tensor *array, const Tensor *index);
const Tensor *element_read(Environment *environment, const Variable *pointer, const Tensor *index);
bool element_write(Environment *environment, const Variable *pointer, const Tensor *index,
                   const Tensor *value);
