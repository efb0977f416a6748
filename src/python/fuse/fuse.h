/* What a function that `fuse` has rewritten calls while it runs. arrexpr/_fuse does the rewriting,
 * and plans each fused region for the types that it meets. Functions here borrow what they are
 * given, and return a new reference or NULL with an exception. */
#pragma once

#include "python/core.h"

enum { RECENT_LAYOUTS = 8 };

/* The shapes and strides that a region has met, as hashes. */
typedef struct {
    int64_t count;
    uint64_t recent[RECENT_LAYOUTS];
} Layouts;

/* A place in rewritten code, which holds it as a constant: a fused region, a call or a loop. */
typedef struct {
    PyObject_HEAD PyObject *owner; /* a region's planner, or a tuple that describes a loop */
    PyObject *variants;            /* a region's, as a tuple; NULL until it has one */
    int record;                    /* where its Record was last found; only a hint */
    Layouts layouts;               /* over all calls */
} FuseSite;

static inline Core *core_of_site(const FuseSite *site) {
    return PyType_GetModuleState(Py_TYPE(site));
}

/* Under a debugger or a coverage tool, the user's own lines must run. */
static inline bool is_being_traced(void) {
    return PyThreadState_Get()->c_tracefunc != NULL;
}

/* sites.c */

/* Adds the types and functions to the module. False with an exception. */
bool fuse_start(PyObject *module);

/* regions.c */

/* A tuple of the region's outputs. Otherwise it has changed nothing, and its statements must run:
 * None says that there was nothing to gain, and False that it met something that it cannot do. */
PyObject *region_run(PyObject *site, PyObject *const *inputs, Py_ssize_t count);

/* callees.c */

/* The rewritten form of what is about to be called, or else that itself. */
PyObject *site_callee(PyObject *site, PyObject *callee);

extern PyMethodDef callee_methods[];

/* loops.c */

extern PyType_Spec loop_watch_spec;

PyObject *site_watch_loop(PyObject *site, PyObject *const *values, Py_ssize_t count);

/* nests.c */

/* Runs the whole loop, and gives the variables that it has changed; or changes nothing and gives
 * None. */
PyObject *site_run_nest(PyObject *object, PyObject *unused);

extern PyMethodDef nest_methods[];
