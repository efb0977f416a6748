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

/* For a front end that takes a recipe's results as its operands. The recipe's own are then the
 * request's first givens. The check fails with an exception, and must come first. */
bool recipe_check(const Core *core, PyObject *source, PyObject *operands);
void recipe_supply(Request *request, PyObject *source, PyObject *operands);
const Value *recipe_value(Graph *graph, PyObject *source, const Argument *arguments);

/* traces.c */

extern PyMethodDef trace_methods[];
