#include "python/call/error_state.h"

#include "python/host/foreign.h"

/* Setting NumPy's errors in an empty context leaves just its variable there. */
bool error_state_start(Core *core) {
    PyObject *set_errors = import_from("numpy", "seterr");
    core->quiet = set_errors ? PyContext_New() : NULL;
    PyObject *defaults =
        core->quiet ? PyObject_CallMethod(core->quiet, "run", "Os", set_errors, "ignore") : NULL;
    PyObject *variables = defaults ? PyObject_GetIter(core->quiet) : NULL;
    core->default_errors = defaults;
    core->error_variable = variables ? PyIter_Next(variables) : NULL;
    if (variables && !core->error_variable && !PyErr_Occurred()) {
        PyErr_SetString(PyExc_ImportError, "this NumPy keeps np.errstate in no context variable");
    }
    Py_XDECREF(set_errors);
    Py_XDECREF(variables);
    return core->error_variable != NULL;
}

/* Takes over a dict from geterr. 1 if an action in it is neither "ignore" nor the one that
 * `defaults` has for its kind of error; -1 with an exception. */
static int asks_for_errors(PyObject *settings, PyObject *defaults) {
    int asks = settings ? 0 : -1;
    PyObject *kind = NULL;
    PyObject *action = NULL;
    for (Py_ssize_t next = 0; asks == 0 && PyDict_Next(settings, &next, &kind, &action);) {
        PyObject *usual = PyDict_GetItem(defaults, kind);
        asks = PyUnicode_CompareWithASCIIString(action, "ignore") != 0 &&
               !(usual && PyUnicode_Compare(action, usual) == 0);
    }
    Py_XDECREF(settings);
    return asks;
}

/* The variable holds an immutable object, so the last answer serves until that changes. */
PyObject *strict_error_state(Core *core) {
    PyObject *state = NULL;
    if (PyContextVar_Get(core->error_variable, NULL, &state) < 0) {
        return NULL;
    }
    if (state != core->error_state) {
        int asks =
            asks_for_errors(PyObject_CallMethod(core->numpy, "geterr", NULL), core->default_errors);
        core->error_state_is_strict = asks > 0;
        Py_XSETREF(core->error_state, asks < 0 ? NULL : Py_XNewRef(state));
    }
    Py_XDECREF(state);
    return core->error_state_is_strict ? core->error_state : NULL;
}

int scipy_reports_errors(const Givens *givens) {
    for (const Given *given = givens->items; given < givens->items + givens->count; given++) {
        if (given->form == FORM_CONSTANT && is_scipy_ufunc(given->object)) {
            PyObject *defaults = Py_BuildValue("{ss}", "memory", "raise");
            int asks = defaults
                           ? asks_for_errors(call_python("scipy.special", "geterr", PyTuple_New(0)),
                                             defaults)
                           : -1;
            Py_XDECREF(defaults);
            return asks;
        }
    }
    return 0;
}

bool report_errors(const ErrorCells *cells, const char *scalars) {
    for (int32_t index = 0; index < cells->count; index++) {
        int flags = 0;
        memcpy(&flags, scalars + cells->items[index].offset, sizeof flags);
        if (flags && PyUFunc_GiveFloatingpointErrors(cells->items[index].name, flags) < 0) {
            return false;
        }
    }
    return true;
}
