/* For arrays that are not all in one place. A call whose operands include a placeholder runs
 * nothing, and gives Python its graph as plain data. Python cuts that into programs, which
 * `run_program` runs on one chunk at a time, perhaps in another process. outline.py and
 * program.py in arrexpr/_containers describe the two forms. */
#pragma once

#include "python/call/request.h"

/* outline.c */

/* Lowers into the host's graph and returns what Python is to know of it. NULL after an exception,
 * or an error in the graph. */
typedef PyObject *Describer(const PythonHost *host, Request *request, const Argument *arguments);

/* Calls `describe` with a graph that is never scheduled, so no array's elements are read. The
 * request's givens have been read. NULL with an exception. */
PyObject *describe_request(Request *request, Describer *describe);

/* An Outline of the request, whose givens have been read; NULL with an exception. */
PyObject *outline_make(Request *request);

/* program.c */

Entry run_program_entry;
extern const char run_program_doc[];
