/* The warm call of a fused function: find the trace that fits the arguments, and run it.
 * arrexpr/_fuse makes the traces and the watches, which are tuples. */
#include "python/lazy/graph.h"

enum {
    TRACE_KEYWORDS,
    TRACE_TESTS,    /* bytes: a Test for each argument, the positional ones first */
    TRACE_PATTERNS, /* what each is tested against */
    TRACE_RECIPE,
    TRACE_OPERANDS,
    TRACE_PLACES, /* for each argument, the operand that it replaces, or -1 */
    TRACE_FINISH, /* None, or a function from the recipe's results to the fused function's */
};

typedef enum { TEST_LAYOUT = 'l', TEST_TYPE = 't', TEST_VALUE = 'v' } Test;

static bool same_layout(PyObject *argument, PyObject *pattern) {
    PyArrayObject *given = (PyArrayObject *)argument;
    PyArrayObject *known = (PyArrayObject *)pattern;
    return PyArray_CheckExact(argument) && PyArray_CheckExact(pattern) &&
           PyArray_NDIM(given) == PyArray_NDIM(known) &&
           PyArray_CompareLists(PyArray_DIMS(given), PyArray_DIMS(known), PyArray_NDIM(given)) &&
           (PyArray_DESCR(given) == PyArray_DESCR(known) ||
            PyArray_EquivTypes(PyArray_DESCR(given), PyArray_DESCR(known)));
}

/* Of two exact floats or complex numbers. Unlike ==, it tells the zeros apart and finds a NaN. */
static bool same_bits(PyObject *argument, PyObject *pattern) {
    Py_complex values[] = {PyComplex_AsCComplex(argument), PyComplex_AsCComplex(pattern)};
    uint64_t bits[4];
    memcpy(bits, values, sizeof bits);
    return bits[0] == bits[2] && bits[1] == bits[3];
}

static bool same_scalar(PyObject *argument, PyObject *pattern) {
    PyArrayObject *given = (PyArrayObject *)PyArray_FromScalar(argument, NULL);
    PyArrayObject *known = given ? (PyArrayObject *)PyArray_FromScalar(pattern, NULL) : NULL;
    bool same = known && same_layout((PyObject *)given, (PyObject *)known) &&
                memcmp(PyArray_DATA(given), PyArray_DATA(known), PyArray_ITEMSIZE(given)) == 0;
    Py_XDECREF(given);
    Py_XDECREF(known);
    return same;
}

static bool same_atom(PyObject *argument, PyObject *pattern) {
    if (argument == pattern || !Py_IS_TYPE(argument, Py_TYPE(pattern))) {
        return argument == pattern;
    }
    bool same = number_kind(argument) >= NUMBER_FLOAT ? same_bits(argument, pattern)
                : PyArray_IsScalar(argument, Generic)
                    ? same_scalar(argument, pattern)
                    : PyObject_RichCompareBool(argument, pattern, Py_EQ) > 0;
    PyErr_Clear(); /* a failed comparison only costs a new trace */
    return same;
}

static bool same_value(PyObject *argument, PyObject *pattern) {
    if (!PyTuple_CheckExact(argument) || !PyTuple_CheckExact(pattern)) {
        return same_atom(argument, pattern);
    }
    bool same = PyTuple_GET_SIZE(argument) == PyTuple_GET_SIZE(pattern);
    for (Py_ssize_t index = 0; same && index < PyTuple_GET_SIZE(pattern); index++) {
        same = same_atom(PyTuple_GET_ITEM(argument, index), PyTuple_GET_ITEM(pattern, index));
    }
    return same;
}

/* Borrowed; NULL for a keyword that was not passed. */
static PyObject *argument_at(PyObject *trace, PyObject *positional, PyObject *named,
                             Py_ssize_t index) {
    Py_ssize_t keyword = index - PyTuple_GET_SIZE(positional);
    return keyword < 0
               ? PyTuple_GET_ITEM(positional, index)
               : PyDict_GetItem(named,
                                PyTuple_GET_ITEM(PyTuple_GET_ITEM(trace, TRACE_KEYWORDS), keyword));
}

static bool fits(PyObject *trace, PyObject *positional, PyObject *named) {
    PyObject *patterns = PyTuple_GET_ITEM(trace, TRACE_PATTERNS);
    const char *tests = PyBytes_AS_STRING(PyTuple_GET_ITEM(trace, TRACE_TESTS));
    Py_ssize_t count = PyTuple_GET_SIZE(positional) + PyDict_GET_SIZE(named);
    bool same = count == PyTuple_GET_SIZE(patterns) &&
                PyDict_GET_SIZE(named) == PyTuple_GET_SIZE(PyTuple_GET_ITEM(trace, TRACE_KEYWORDS));
    for (Py_ssize_t index = 0; same && index < count; index++) {
        PyObject *argument = argument_at(trace, positional, named, index);
        PyObject *pattern = PyTuple_GET_ITEM(patterns, index);
        same = argument && (tests[index] == TEST_LAYOUT ? same_layout(argument, pattern)
                            : tests[index] == TEST_TYPE ? (PyObject *)Py_TYPE(argument) == pattern
                                                        : same_value(argument, pattern));
    }
    return same;
}

static PyObject *run_trace(Core *core, PyObject *trace, PyObject *positional, PyObject *named) {
    Request request;
    bool ready = recipe_start(&request, core, PyTuple_GET_ITEM(trace, TRACE_RECIPE),
                              PyTuple_GET_ITEM(trace, TRACE_OPERANDS), NULL);
    PyObject *places = PyTuple_GET_ITEM(trace, TRACE_PLACES);
    for (Py_ssize_t index = 0; ready && index < PyTuple_GET_SIZE(places); index++) {
        long place = PyLong_AsLong(PyTuple_GET_ITEM(places, index));
        if (place >= 0) {
            Py_SETREF(request_setting(&request, (int)place)->object,
                      Py_XNewRef(argument_at(trace, positional, named, index)));
        }
    }
    PyObject *results = ready ? request_run(&request) : NULL;
    request_end(&request);
    PyObject *finish = PyTuple_GET_ITEM(trace, TRACE_FINISH);
    if (results && finish != Py_None) {
        Py_SETREF(results, PyObject_CallOneArg(finish, results));
    }
    return results;
}

static bool list_holds(PyObject *list, PyObject *items) {
    bool same = PyList_GET_SIZE(list) == PyTuple_GET_SIZE(items);
    for (Py_ssize_t index = 0; same && index < PyTuple_GET_SIZE(items); index++) {
        same = PyList_GET_ITEM(list, index) == PyTuple_GET_ITEM(items, index);
    }
    return same;
}

/* `items` has the keys and values in turn. */
static bool dict_holds(PyObject *dict, PyObject *items) {
    bool same = 2 * PyDict_GET_SIZE(dict) == PyTuple_GET_SIZE(items);
    PyObject *key = NULL;
    PyObject *value = NULL;
    for (Py_ssize_t at = 0, index = 0; same && PyDict_Next(dict, &at, &key, &value); index += 2) {
        same = key == PyTuple_GET_ITEM(items, index) && value == PyTuple_GET_ITEM(items, index + 1);
    }
    return same;
}

/* A watch is (holder, name, contents). Without a name it is on all of a cell, list or dict; with
 * one, on a variable in a dict. The contents are a tuple, empty for an unbound variable. */
static bool watch_holds(PyObject *watch) {
    PyObject *holder = PyTuple_GET_ITEM(watch, 0);
    PyObject *name = PyTuple_GET_ITEM(watch, 1);
    PyObject *contents = PyTuple_GET_ITEM(watch, 2);
    if (name == Py_None && !PyCell_Check(holder)) {
        return PyList_Check(holder) ? list_holds(holder, contents) : dict_holds(holder, contents);
    }
    PyObject *value = name == Py_None ? PyCell_GET(holder) : PyDict_GetItem(holder, name);
    return value == (PyTuple_GET_SIZE(contents) ? PyTuple_GET_ITEM(contents, 0) : NULL);
}

static bool watches_hold(PyObject *watches) {
    bool hold = true;
    for (Py_ssize_t index = 0; hold && index < PyTuple_GET_SIZE(watches); index++) {
        hold = watch_holds(PyTuple_GET_ITEM(watches, index));
    }
    return hold;
}

static PyObject *unchanged(PyObject *module, PyObject *watches) {
    (void)module;
    return PyTuple_Check(watches) ? PyBool_FromLong(watches_hold(watches))
                                  : PyErr_Format(PyExc_TypeError, "watches are a tuple");
}

static PyObject *replay(PyObject *module, PyObject *const *values, Py_ssize_t count) {
    if (count != 4 || !PyTuple_Check(values[0]) || !PyTuple_Check(values[1]) ||
        !PyTuple_Check(values[2]) || !PyDict_Check(values[3])) {
        return PyErr_Format(PyExc_TypeError, "replay takes three tuples and a dict");
    }
    Py_ssize_t usable = watches_hold(values[0]) ? PyTuple_GET_SIZE(values[1]) : 0;
    for (Py_ssize_t index = 0; index < usable; index++) {
        PyObject *trace = PyTuple_GET_ITEM(values[1], index);
        if (fits(trace, values[2], values[3])) {
            return run_trace(core_of(module), trace, values[2], values[3]);
        }
    }
    Py_RETURN_NOTIMPLEMENTED;
}

PyMethodDef trace_methods[] = {
    {"replay", AS_C_FUNCTION(replay), METH_FASTCALL,
     "replay($module, watches, traces, arguments, keywords, /)\n--\n\n"
     "Runs the first trace that fits the call; NotImplemented if none does."},
    {"unchanged", unchanged, METH_O,
     "unchanged($module, watches, /)\n--\n\nWhether all that is watched is as it was."},
    {NULL, NULL, 0, NULL},
};
