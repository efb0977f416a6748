/* Answers lowering's questions from NumPy and Python, while one routine is being made. */
#pragma once

#include "python/host/callees.h"
#include "python/host/numbers.h"

#include "graph/graph.h"

typedef struct {
    Host host;
    Core *core;
    Graph *graph;
    NumberBook *book;
    PyObject *kept;                /* a list of what the routine or the graph borrows */
    PyObject *variables, *globals; /* scopes whose names a misspelt one may have meant, or NULL */
    Dictionary known;
    ErrorCells cells;         /* in the routine's arena */
    LIST(const void *) items; /* functions and callees, so that each is made once */
} PythonHost;

/* Becomes the graph's host. */
void host_start(PythonHost *host, Core *core, Graph *graph, NumberBook *book, PyObject *kept);

/* NULL after an error, which it is for a generalised ufunc. */
const Function *host_function(PythonHost *host, PyObject *object);

/* Whether formulas know the name without an operand: as a function, or else as a value. False may
 * come with an exception. */
bool host_is_builtin(Core *core, const char *name, bool as_value);
