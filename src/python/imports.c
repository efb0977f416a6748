/* Reaches into Python modules, importing each when it is first needed. */
#include "python/core.h"

PyObject *import_from(const char *module, const char *name) {
    PyObject *imported = PyErr_Occurred() ? NULL : PyImport_ImportModule(module);
    PyObject *found = imported ? PyObject_GetAttrString(imported, name) : NULL;
    Py_XDECREF(imported);
    return found;
}

PyObject *call_python(const char *module, const char *function, PyObject *arguments) {
    PyObject *callable = arguments ? import_from(module, function) : NULL;
    PyObject *result = callable ? PyObject_CallObject(callable, arguments) : NULL;
    Py_XDECREF(callable);
    Py_XDECREF(arguments);
    return result;
}
