/* What the package's lazy arrays and `fuse` ask of the engine. Python holds the nodes; here a graph
 * is a structure, a tuple of steps (name, keywords, *earlier steps' numbers), and a tuple of the
 * objects that its `operand` and `setting` steps stand for. */
#pragma once

#include "python/request.h"

/* lazy.c */

extern PyMethodDef lazy_methods[];

/* Starts a request for a source that `recipe` returned. As with request_start, end it either way.
 */
bool recipe_start(Request *request, Core *core, PyObject *source, PyObject *operands,
                  PyObject *out);

/* traces.c */

extern PyMethodDef trace_methods[];
