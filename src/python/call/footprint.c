#include "python/call/footprint.h"

#include "python/call/source.h"

enum {
    OVERHEAD = 48,      /* the allocator's, the collector's, and a share of a dict's table */
    WIDE_CHARACTER = 8, /* in the str itself, and in the UTF-8 that it keeps */
};

static size_t integer_bytes(PyObject *integer) {
    int overflow = 0;
    (void)PyLong_AsLongLongAndOverflow(integer, &overflow);
    PyObject *size = overflow ? PyObject_CallMethod(integer, "__sizeof__", NULL) : NULL;
    size_t bytes = size ? PyLong_AsSize_t(size) : sizeof(long long);
    Py_XDECREF(size);
    PyErr_Clear(); /* an estimate is no reason to fail a call */
    return bytes;
}

// NOLINTNEXTLINE(misc-no-recursion): keys nest only a few levels, and hashing them recurses too
size_t footprint_of(const Core *core, PyObject *object) {
    size_t bytes = OVERHEAD + (size_t)Py_TYPE(object)->tp_basicsize;
    if (PyTuple_Check(object)) {
        for (Py_ssize_t index = 0; index < PyTuple_GET_SIZE(object); index++) {
            bytes += sizeof(PyObject *) + footprint_of(core, PyTuple_GET_ITEM(object, index));
        }
    } else if (PyUnicode_Check(object)) {
        bytes += PyUnicode_GET_LENGTH(object) * (PyUnicode_IS_ASCII(object) ? 1 : WIDE_CHARACTER);
    } else if (PyBytes_Check(object)) {
        bytes += PyBytes_GET_SIZE(object);
    } else if (PyLong_CheckExact(object)) {
        bytes += integer_bytes(object);
    } else if (Py_IS_TYPE(object, (PyTypeObject *)core->source_type)) {
        bytes += ((const Source *)object)->footprint;
    }
    return bytes;
}
