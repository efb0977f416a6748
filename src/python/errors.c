/* Between the core's errors and Python's exceptions. */
#include "python/core.h"

#include "base/numbers.h"
#include "syntax/syntax.h"

static PyObject *builtin_class(ErrorKind kind) {
    PyObject *const classes[] = {
        [ERROR_MEMORY] = PyExc_MemoryError,     [ERROR_TYPE] = PyExc_TypeError,
        [ERROR_VALUE] = PyExc_ValueError,       [ERROR_INDEX] = PyExc_IndexError,
        [ERROR_OVERFLOW] = PyExc_OverflowError, [ERROR_ZERO_DIVISION] = PyExc_ZeroDivisionError,
    };
    return (int)kind < COUNT_OF(classes) ? classes[kind] : NULL;
}

PyObject *raise_error(const Core *core, const Error *error) {
    if (PyErr_Occurred()) {
        return NULL;
    }
    PyObject *class = error->kind == ERROR_EXPRESSION ? core->expression_error
                      : error->kind == ERROR_NAME     ? core->unknown_name_error
                      : error->kind == ERROR_AXIS     ? core->axis_error
                                                      : builtin_class(error->kind);
    Error describing;
    error_clear(&describing);
    Arena arena = {.error = &describing};
    Text text = {.arena = &arena};
    if (error->kind != ERROR_MEMORY) {
        error_describe(error, &text);
    }
    const char *message = text.length && !describing.kind ? text.characters : error->message;
    /* A message cut to length may end inside a character. */
    PyObject *string = PyUnicode_DecodeUTF8(message, (Py_ssize_t)strlen(message), "replace");
    if (string) {
        PyErr_SetObject(class ? class : PyExc_SystemError, string);
        Py_DECREF(string);
    }
    arena_free(&arena);
    return NULL;
}

bool error_from_python(Error *error) {
    ErrorKind kind = ERROR_MEMORY;
    while (kind < ERROR_HOST &&
           !(builtin_class(kind) && PyErr_ExceptionMatches(builtin_class(kind)))) {
        kind++;
    }
    if (kind == ERROR_HOST) {
        return error_set(error, ERROR_HOST, "a Python exception");
    }
    PyObject *class = NULL;
    PyObject *exception = NULL;
    PyObject *traceback = NULL;
    PyErr_Fetch(&class, &exception, &traceback);
    PyErr_NormalizeException(&class, &exception, &traceback);
    PyObject *string = exception ? PyObject_Str(exception) : NULL;
    const char *message = string ? PyUnicode_AsUTF8(string) : NULL;
    PyErr_Clear();
    error_set(error, kind, "%s", message ? message : "");
    Py_XDECREF(string);
    Py_XDECREF(class);
    Py_XDECREF(exception);
    Py_XDECREF(traceback);
    return false;
}
