/* For arrays that are not all in one place. A call whose operands include a placeholder runs
 * nothing, and gives Python its graph as plain data. Python cuts that into programs, which
 * `run_program` runs on one chunk at a time, perhaps in another process. outline.py and
 * program.py in arrexpr/_containers describe the two forms. */
#pragma once

#include "python/request.h"

/* outline.c */

/* An Outline of the request, whose givens have been read; NULL with an exception. */
PyObject *outline_make(Request *request);

/* program.c */

Entry run_program_entry;
extern const char run_program_doc[];
