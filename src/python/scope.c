/* A function's variables are read one at a time. Its f_locals would cost a microsecond, and before
 * Python 3.13 would keep every local array alive after a `del`. */
#include "python/scope.h"

#if PY_VERSION_HEX < 0x030C0000
/* Python 3.11 has no call that reads one variable, but its frames will never change again. */
#include <internal/pycore_frame.h>

enum { CELL_OR_FREE = 0x40 | 0x80 };

static PyObject *frame_variable(PyFrameObject *frame, PyCodeObject *code, Py_ssize_t index) {
    /* A class's body only passes its free variables on to its methods. */
    PyObject *value = code->co_flags & CO_OPTIMIZED ? frame->f_frame->localsplus[index] : NULL;
    bool is_shared = PyBytes_AS_STRING(code->co_localspluskinds)[index] & CELL_OR_FREE;
    return Py_XNewRef(value && is_shared && PyCell_Check(value) ? PyCell_GET(value) : value);
}
#else
static PyObject *frame_variable(PyFrameObject *frame, PyCodeObject *code, Py_ssize_t index) {
    PyObject *value = PyFrame_GetVar(frame, PyTuple_GET_ITEM(code->co_localsplusnames, index));
    if (!value && PyErr_ExceptionMatches(PyExc_NameError)) {
        PyErr_Clear();
    }
    return value;
}
#endif

/* Names come from untrusted text, so they must be freed. Python 3.12 never frees an interned
 * string, and nor do free-threaded builds. */
#if (PY_MAJOR_VERSION == 3 && PY_MINOR_VERSION == 12) || defined(Py_GIL_DISABLED)
PyObject *scope_name(const char *text) {
    PyObject *name = PyUnicode_FromString(text);
    if (name) {
        (void)PyObject_Hash(name);
    }
    return name;
}

/* Both have their hashes already. */
static bool is_same_name(PyObject *variable, PyObject *name) {
    return ((PyASCIIObject *)variable)->hash == ((PyASCIIObject *)name)->hash &&
           (variable == name || PyUnicode_Compare(variable, name) == 0);
}
#else
PyObject *scope_name(const char *text) {
    PyObject *name = PyUnicode_FromString(text);
    if (name) {
        PyUnicode_InternInPlace(&name);
    }
    return name;
}

static bool is_same_name(PyObject *variable, PyObject *name) {
    return variable == name;
}
#endif

/* A record array says that it has no such field with a ValueError. */
static PyObject *mapping_item(PyObject *mapping, PyObject *name) {
    if (PyDict_CheckExact(mapping)) {
        return Py_XNewRef(PyDict_GetItemWithError(mapping, name));
    }
    PyObject *value = PyObject_GetItem(mapping, name);
    if (!value && (PyErr_ExceptionMatches(PyExc_LookupError) ||
                   (PyArray_Check(mapping) && PyErr_ExceptionMatches(PyExc_ValueError)))) {
        PyErr_Clear();
    }
    return value;
}

/* A table need not report a missing column with a KeyError, and is seldom meant to hold `sin`. */
static PyObject *given_item(PyObject *mapping, PyObject *name, bool is_optional) {
    PyObject *value = mapping_item(mapping, name);
    if (!value && is_optional && PyErr_Occurred() && PyErr_ExceptionMatches(PyExc_Exception) &&
        !PyErr_ExceptionMatches(PyExc_MemoryError)) {
        PyErr_Clear();
    }
    return value;
}

/* The frame that `locals` stands for; NULL if it is a mapping. */
static PyFrameObject *frame_of(PyObject *locals) {
    return is_none(locals)         ? PyEval_GetFrame()
           : PyFrame_Check(locals) ? (PyFrameObject *)locals
                                   : NULL;
}

/* The first place from `start` on where the code has that variable, or -1. */
static Py_ssize_t find_variable(const PyCodeObject *code, PyObject *name, Py_ssize_t start) {
    for (Py_ssize_t index = start; index < PyTuple_GET_SIZE(code->co_localsplusnames); index++) {
        if (is_same_name(PyTuple_GET_ITEM(code->co_localsplusnames, index), name)) {
            return index;
        }
    }
    return -1;
}

static PyObject *local_variable(PyFrameObject *frame, PyObject *name) {
    if (!frame) {
        return NULL;
    }
    PyCodeObject *code = PyFrame_GetCode(frame);
    Py_ssize_t index = find_variable(code, name, 0);
    PyObject *value = index < 0 ? NULL : frame_variable(frame, code, index);
    /* A comprehension's variable hides a free one of the same name from PyFrame_GetVar, even
     * outside the comprehension. */
    bool is_hidden = !value && index >= 0 && find_variable(code, name, index + 1) >= 0;
    if (!value && (is_hidden || !(code->co_flags & CO_OPTIMIZED)) && !PyErr_Occurred()) {
        PyObject *locals = PyFrame_GetLocals(frame);
        value = locals ? mapping_item(locals, name) : NULL;
        Py_XDECREF(locals);
    }
    Py_DECREF(code);
    return value;
}

/* From Python 3.15, a name that `lazy import` binds holds a stand-in until the module uses it. */
static PyObject *resolve_import(PyObject *value) {
#if PY_VERSION_HEX >= 0x030F0000
    if (value && !PyArray_CheckExact(value) &&
        strcmp(Py_TYPE(value)->tp_name, "lazy_import") == 0) {
        Py_SETREF(value, PyObject_CallMethod(value, "resolve", NULL));
    }
#endif
    return value;
}

bool scope_find(PyObject *locals, PyObject *globals, PyObject *name, bool is_optional,
                PyObject **found) {
    PyFrameObject *frame = frame_of(locals);
    *found = frame || is_none(locals) ? local_variable(frame, name)
                                      : given_item(locals, name, is_optional);
    if (!*found && !PyErr_Occurred()) {
        globals = !is_none(globals) ? globals : PyEval_GetGlobals();
        *found = globals ? given_item(globals, name, is_optional) : NULL;
    }
    *found = resolve_import(*found);
    return *found || !PyErr_Occurred();
}

static PyObject *own_names(PyObject *locals) {
    PyFrameObject *frame = frame_of(locals);
    if (!frame) {
        return !is_none(locals) && PyObject_HasAttrString(locals, "keys") ? PyMapping_Keys(locals)
                                                                          : PyList_New(0);
    }
    PyCodeObject *code = PyFrame_GetCode(frame);
    PyObject *names = PySequence_List(code->co_localsplusnames);
    Py_DECREF(code);
    return names;
}

PyObject *scope_names(PyObject *locals, PyObject *globals) {
    PyObject *names = own_names(locals);
    globals = !is_none(globals) ? globals : PyEval_GetGlobals();
    if (names && globals && PyDict_Check(globals) &&
        PyList_SetSlice(names, PY_SSIZE_T_MAX, PY_SSIZE_T_MAX, globals) < 0) {
        Py_CLEAR(names);
    }
    return names;
}
