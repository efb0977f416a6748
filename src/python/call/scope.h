/* Looking names up where the caller would: in given mappings, or in the calling frame. */
#pragma once

#include "python/core.h"

/* A name in the form that is quickest to look up: a new reference, or NULL with an exception. */
PyObject *scope_name(const char *text);

/* Why Python might not have gone on to the globals, as the search did. */
typedef enum {
    DOUBT_NONE,
    DOUBT_UNBOUND,  /* the name is a local variable that has no value now */
    DOUBT_ENCLOSED, /* it is a variable of an enclosing function, which cannot be read */
    DOUBT_ORPHANED, /* it may be one, but the enclosing function's code is gone */
} Doubt;

typedef struct {
    PyObject *value; /* a new reference, or NULL if the name is nowhere */
    Doubt doubt;
} Found;

/* Either mapping may be NULL or None, for the caller's own. `locals` may be a frame, which stands
 * for its own variables alone. The name is from scope_name, and `is_optional` if the formula works
 * without it. False with an exception. */
bool scope_find(PyObject *locals, PyObject *globals, PyObject *name, bool is_optional,
                Found *found);

/* The running frame and what it holds, all borrowed. */
typedef struct {
    PyFrameObject *frame; /* NULL if no Python code is running */
    PyCodeObject *code;
    PyObject *globals;
} Caller;

Caller scope_caller(void);

/* A shortcut for scope_find in the caller's own scope, where the variable is plainly a local or a
 * global: a new reference. NULL, unless with an exception, leaves the name to scope_find. */
PyObject *scope_find_plain(const Caller *caller, PyObject *name);

/* What the name is to the calling function's own code, which mentions it: a local, a global or a
 * built-in. The name is interned. A new reference, or NULL, perhaps with an exception. */
PyObject *scope_find_variable(const Caller *caller, PyObject *name);

/* What tells the caller's scope from others: its function's code, or else its globals, which a
 * notebook's cells share. Borrowed; NULL if no Python code is running. */
PyObject *scope_identity(void);

/* A list of the names in `locals` and the caller's globals, or NULL with an exception. */
PyObject *scope_names(PyObject *locals, PyObject *globals);
