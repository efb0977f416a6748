/* Lazy arrays, as the rest of the module sees them. A graph's
 * structure becomes a recipe, which is a cached source. Its operands are a tuple of the objects
 * that its `operand` and `setting` nodes stand for. */
#pragma once

#include "python/call/request.h"

/* lazy/arrays.c */

/* Adds the types and functions to the module. False with an exception. */
bool lazy_start(PyObject *module);

/* lazy/recipes.c */

/* A request's mode: as in NumPy, whatever can fail on its data does so, even if it is not needed.
 */
enum { RECIPE_AS_STATEMENTS = 1 };

/* Starts a request for a recipe. As with request_start, end it either way. */
bool recipe_start(Request *request, Core *core, PyObject *source, PyObject *operands,
                  PyObject *out);

/* For a front end that takes a recipe's results as its operands. The recipe's own are then the
 * request's first givens. The check fails with an exception, and must come first. */
bool recipe_check(const Core *core, PyObject *source, PyObject *operands);
void recipe_supply(Request *request, PyObject *source, PyObject *operands);
const Value *recipe_value(Graph *graph, PyObject *source, const Argument *arguments);
