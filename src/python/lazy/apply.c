/* Nodes that know their layout at once. No rule of shapes or dtypes is here: the engine lowers a
 * new kind of node alone, and its answer is remembered. */
#include "python/lazy/graph.h"

#include "python/call/error_state.h"
#include "python/call/footprint.h"

#include <numpy/arrayscalars.h>

enum { MOST_LAYOUT_BYTES = 4 << 20 };

/* Only here does a layout depend on whether it is a scalar or a 0-d array: when it is squared. */
static bool is_scalar_bool(const LazyNode *node) {
    return node_is_array(node) && PyTuple_GET_SIZE(PyTuple_GET_ITEM(node->kind, 0)) == 0 &&
           PyDataType_ISBOOL((PyArray_Descr *)PyTuple_GET_ITEM(node->kind, 1)) &&
           !(node->value && PyArray_Check(node->value));
}

/* A leaf of the same kind, with no data to read. */
static LazyNode *stand_in(const Core *core, LazyNode *node) {
    if (!node_is_array(node)) {
        return (LazyNode *)Py_NewRef(node);
    }
    if (is_scalar_bool(node)) {
        return node_of_operand(core, PyArrayScalar_False);
    }
    PyObject *array = call_python("arrexpr._operands", "stand_in", Py_NewRef(node->kind));
    LazyNode *leaf = array ? node_of_operand(core, array) : NULL;
    Py_XDECREF(array);
    return leaf;
}

/* For a node that nothing else holds yet. */
static bool use_stand_ins(const Core *core, LazyNode *made) {
    for (Py_ssize_t index = 0; index < Py_SIZE(made); index++) {
        LazyNode *replacement = stand_in(core, made->arguments[index]);
        if (!replacement) {
            return false;
        }
        Py_SETREF(made->arguments[index], replacement);
    }
    return true;
}

static PyObject *describe_alone(Core *core, const LazyNode *made) {
    LazyNode *alone =
        lazy_node_new(core, made->name, Py_SIZE(made), made->arguments, made->keywords);
    PyObject *layouts = alone && use_stand_ins(core, alone) ? describe_layouts(core, alone) : NULL;
    Py_XDECREF(alone);
    return layouts;
}

static PyObject *layout_key(const LazyNode *made) {
    PyObject *key = PyTuple_New(2 + Py_SIZE(made));
    if (!key) {
        return NULL;
    }
    PyTuple_SET_ITEM(key, 0, Py_NewRef(made->name));
    PyTuple_SET_ITEM(key, 1, Py_NewRef(made->keywords ? made->keywords : Py_None));
    for (Py_ssize_t index = 0; index < Py_SIZE(made); index++) {
        const LazyNode *argument = made->arguments[index];
        PyObject *kind =
            is_scalar_bool(argument) ? (PyObject *)&PyBoolArrType_Type : argument->kind;
        if (!kind) {
            Py_DECREF(key);
            return PyErr_Format(PyExc_TypeError, "a bundle cannot be an argument of a node");
        }
        PyTuple_SET_ITEM(key, 2 + index, Py_NewRef(kind));
    }
    return key;
}

static bool remember_layouts(Core *core, PyObject *key, PyObject *layouts) {
    size_t bytes = footprint_of(core, key) + footprint_of(core, layouts);
    if (bytes > MOST_LAYOUT_BYTES) {
        return true;
    }
    if (core->layout_bytes + bytes > MOST_LAYOUT_BYTES) {
        core->layout_bytes = 0;
        PyDict_Clear(core->layouts);
    }
    core->layout_bytes += bytes;
    return PyDict_SetItem(core->layouts, key, layouts) == 0;
}

static PyObject *find_layouts(Core *core, const LazyNode *made) {
    PyObject *key = layout_key(made);
    PyObject *layouts = key ? Py_XNewRef(PyDict_GetItemWithError(core->layouts, key)) : NULL;
    if (!layouts && !PyErr_Occurred()) {
        layouts = describe_alone(core, made);
        if (layouts && !remember_layouts(core, key, layouts)) {
            Py_CLEAR(layouts);
        }
    }
    Py_XDECREF(key);
    return layouts;
}

static PyObject *pick_result(const Core *core, LazyNode *made, Py_ssize_t index, PyObject *layout) {
    PyObject *number = PyLong_FromSsize_t(index);
    LazyNode *arguments[] = {made, number ? node_of_setting(core, number) : NULL};
    LazyNode *result =
        arguments[1] ? lazy_node_new(core, node_name(core, LAZY_SUBSCRIPT), 2, arguments, NULL)
                     : NULL;
    if (result) {
        result->kind = Py_NewRef(layout);
    }
    Py_XDECREF(number);
    Py_XDECREF(arguments[1]);
    return (PyObject *)result;
}

static PyObject *results_of(const Core *core, LazyNode *made, PyObject *layouts) {
    Py_ssize_t count = PyTuple_GET_SIZE(layouts);
    if (count == 1) {
        made->kind = Py_NewRef(PyTuple_GET_ITEM(layouts, 0));
        return Py_NewRef(made);
    }
    PyObject *results = PyTuple_New(count);
    for (Py_ssize_t index = 0; results && index < count; index++) {
        tuple_fill(&results, index,
                   pick_result(core, made, index, PyTuple_GET_ITEM(layouts, index)));
    }
    return results;
}

PyObject *node_apply(Core *core, PyObject *name, Py_ssize_t count, LazyNode *const *arguments,
                     PyObject *keywords) {
    LazyNode *made = lazy_node_new(core, name, count, arguments, keywords);
    PyObject *error_state = made ? strict_error_state(core) : NULL;
    if (error_state) {
        Py_XSETREF(made->error_state, Py_NewRef(error_state));
    }
    PyObject *layouts = PyErr_Occurred() ? NULL : find_layouts(core, made);
    PyObject *results = layouts ? results_of(core, made, layouts) : NULL;
    Py_XDECREF(layouts);
    Py_XDECREF(made);
    return results;
}

static PyObject *apply(PyObject *module, PyObject *const *values, Py_ssize_t count,
                       PyObject *keywords) {
    Core *core = core_of(module);
    if (count < 1 || !PyUnicode_CheckExact(values[0])) {
        return PyErr_Format(PyExc_TypeError, "apply takes a node's name, then nodes");
    }
    Py_ssize_t total = count - 1 + (keywords ? PyTuple_GET_SIZE(keywords) : 0);
    return check_nodes(core, total, values + 1)
               ? node_apply(core, values[0], total, (LazyNode *const *)values + 1, keywords)
               : NULL;
}

static PyObject *numpy_functions(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    PyObject *functions = PyDict_New();
    for (int number = 0; functions && builtin_at(number); number++) {
        const Builtin *builtin = builtin_at(number);
        PyObject *row = Py_BuildValue("(siNNN)", builtin->parameters, builtin->required,
                                      PyBool_FromLong(builtin->flags & REDUCES),
                                      PyBool_FromLong(builtin->flags & WHOLE),
                                      PyBool_FromLong(builtin->flags & GIVES_VIEW));
        if (!row || (builtin->flags & IN_NUMPY &&
                     PyDict_SetItemString(functions, builtin->name, row) < 0)) {
            Py_CLEAR(functions);
        }
        Py_XDECREF(row);
    }
    return functions;
}

PyMethodDef apply_methods[] = {
    {"apply", AS_C_FUNCTION(apply), METH_FASTCALL | METH_KEYWORDS,
     "apply($module, name, /, *nodes, **keywords)\n--\n\n"
     "A new node, or the error that NumPy would raise. Several results make a tuple of nodes."},
    {"numpy_functions", numpy_functions, METH_NOARGS,
     "The registry's row for each of NumPy's functions that `apply` knows by name."},
    {NULL, NULL, 0, NULL},
};
