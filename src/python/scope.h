/* Looking names up where the caller would: in given mappings, or in the calling frame. */
#pragma once

#include "python/core.h"

/* A name in the form that is quickest to look up: a new reference, or NULL with an exception. */
PyObject *scope_name(const char *text);

/* Either mapping may be NULL or None, for the caller's own, and `locals` may be a frame. `found`
 * gets a new reference, or NULL if the name, from scope_name, is in neither. False with an
 * exception. A name `is_optional` if the formula works without it. */
bool scope_find(PyObject *locals, PyObject *globals, PyObject *name, bool is_optional,
                PyObject **found);

/* A list of the names in `locals` and the caller's globals, or NULL with an exception. */
PyObject *scope_names(PyObject *locals, PyObject *globals);
