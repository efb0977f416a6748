/* The type of a node, and the nodes that need no layout worked out. */
#include "python/host/foreign.h"
#include "python/lazy/graph.h"

#include <structmember.h>

/* Drops the node's arguments, but those that only it holds, which go on the list instead. */
static void release_arguments(LazyNode *node, LazyNode **list) {
    for (Py_ssize_t index = 0; index < Py_SIZE(node); index++) {
        LazyNode *argument = node->arguments[index];
        if (Py_REFCNT(argument) > 1) {
            Py_DECREF(argument);
        } else {
            PyObject_GC_UnTrack(argument);
            argument->next_to_free = *list;
            *list = argument;
        }
    }
    Py_SET_SIZE(node, 0);
}

/* Each node below loses its arguments before it is freed, so this nests only once. CPython's own
 * guard against deep chains lets thousands of calls nest, which is more than a small stack holds.
 */
static void node_dealloc(PyObject *object) {
    LazyNode *node = (LazyNode *)object;
    PyTypeObject *type = Py_TYPE(object);
    PyObject_GC_UnTrack(object);
    LazyNode *list = NULL;
    release_arguments(node, &list);
    while (list) {
        LazyNode *first = list;
        list = first->next_to_free;
        release_arguments(first, &list);
        Py_DECREF(first);
    }
    Py_XDECREF(node->name);
    Py_XDECREF(node->keywords);
    Py_XDECREF(node->value);
    Py_XDECREF(node->kind);
    Py_XDECREF(node->variable);
    Py_XDECREF(node->error_state);
    type->tp_free(object);
    Py_DECREF(type);
}

/* There is no tp_clear: as with a tuple, any cycle passes through something mutable. */
static int node_traverse(PyObject *object, visitproc visit, void *arg) {
    LazyNode *node = (LazyNode *)object;
    Py_VISIT(Py_TYPE(object));
    Py_VISIT(node->value);
    Py_VISIT(node->kind);
    for (Py_ssize_t index = 0; index < Py_SIZE(node); index++) {
        Py_VISIT(node->arguments[index]);
    }
    return 0;
}

bool check_nodes(const Core *core, Py_ssize_t count, PyObject *const *objects) {
    for (Py_ssize_t index = 0; index < count; index++) {
        if (!Py_IS_TYPE(objects[index], (PyTypeObject *)core->node_type)) {
            return PyErr_Format(PyExc_TypeError, "expected a node, not %.100s",
                                Py_TYPE(objects[index])->tp_name);
        }
    }
    return true;
}

LazyNode *lazy_node_new(const Core *core, PyObject *name, Py_ssize_t count,
                        LazyNode *const *arguments, PyObject *keywords) {
    LazyNode *node = (LazyNode *)PyType_GenericAlloc((PyTypeObject *)core->node_type, count);
    if (!node) {
        return NULL;
    }
    node->name = Py_NewRef(name);
    node->keywords = Py_XNewRef(keywords);
    for (Py_ssize_t index = 0; index < count; index++) {
        node->arguments[index] = (LazyNode *)Py_NewRef(arguments[index]);
        if (!node->error_state) {
            node->error_state = Py_XNewRef(arguments[index]->error_state);
        }
    }
    return node;
}

/* Takes over the kind, which may be NULL after an exception. */
static LazyNode *leaf_new(const Core *core, int number, PyObject *value, PyObject *kind) {
    LazyNode *leaf = kind ? lazy_node_new(core, node_name(core, number), 0, NULL, NULL) : NULL;
    if (leaf) {
        leaf->value = Py_NewRef(value);
        leaf->kind = Py_NewRef(kind);
    }
    Py_XDECREF(kind);
    return leaf;
}

/* Of an array or a NumPy scalar. */
static PyObject *layout_of(PyObject *data) {
    PyArrayObject *array = PyArray_Check(data) ? (PyArrayObject *)data : NULL;
    PyObject *shape =
        array ? PyArray_IntTupleFromIntp(PyArray_NDIM(array), PyArray_DIMS(array)) : PyTuple_New(0);
    PyObject *dtype = !shape  ? NULL
                      : array ? Py_NewRef(PyArray_DESCR(array))
                              : (PyObject *)PyArray_DescrFromScalar(data);
    PyObject *layout = dtype ? PyTuple_Pack(2, shape, dtype) : NULL;
    Py_XDECREF(shape);
    Py_XDECREF(dtype);
    return layout;
}

LazyNode *node_of_operand(const Core *core, PyObject *object) {
    if (number_kind(object)) {
        /* An integer's value matters, since it may be out of another operand's range. */
        PyObject *kind = PyLong_CheckExact(object) ? object : (PyObject *)Py_TYPE(object);
        return leaf_new(core, LAZY_OPERAND, object, Py_NewRef(kind));
    }
    if (PyObject_TypeCheck(object, (PyTypeObject *)core->deferred_type)) {
        return (LazyNode *)Py_NewRef(((Deferred *)object)->node);
    }
    PyObject *data = PyArray_CheckExact(object) || PyArray_CheckAnyScalarExact(object)
                         ? Py_NewRef(object)
                         : call_python("arrexpr._operands", "as_array",
                                       Py_BuildValue("(Os)", object, "operand"));
    LazyNode *leaf = data ? leaf_new(core, LAZY_OPERAND, data, layout_of(data)) : NULL;
    Py_XDECREF(data);
    return leaf;
}

LazyNode *node_of_setting(const Core *core, PyObject *object) {
    /* Text can be hashed, as a slice cannot, and tells True from 1. */
    bool is_own_kind = is_ufunc(object) || PyArray_DescrCheck(object);
    return leaf_new(core, object == Py_Ellipsis ? LAZY_ELLIPSIS : LAZY_SETTING, object,
                    is_own_kind ? Py_NewRef(object) : PyObject_Repr(object));
}

static PyObject *get_shape(LazyNode *node, void *unused) {
    (void)unused;
    return node_is_array(node) ? Py_NewRef(PyTuple_GET_ITEM(node->kind, 0)) : PyTuple_New(0);
}

static PyObject *get_dtype(LazyNode *node, void *unused) {
    (void)unused;
    return Py_NewRef(node_is_array(node) ? PyTuple_GET_ITEM(node->kind, 1) : Py_None);
}

static PyObject *get_keywords(LazyNode *node, void *unused) {
    (void)unused;
    return node->keywords ? Py_NewRef(node->keywords) : PyTuple_New(0);
}

static PyObject *get_is_leaf(LazyNode *node, void *unused) {
    (void)unused;
    return PyBool_FromLong(node_is_leaf(PyType_GetModuleState(Py_TYPE(node)), node));
}

PyType_Spec node_spec = {
    .name = "arrexpr._core.Node",
    .basicsize = sizeof(LazyNode),
    .itemsize = sizeof(LazyNode *),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_DISALLOW_INSTANTIATION |
             Py_TPFLAGS_IMMUTABLETYPE,
    .slots =
        (PyType_Slot[]){
            {Py_tp_dealloc, (void *)node_dealloc},
            {Py_tp_traverse, (void *)node_traverse},
            {Py_tp_members,
             (PyMemberDef[]){{"name", T_OBJECT, offsetof(LazyNode, name), READONLY, NULL},
                             {"value", T_OBJECT, offsetof(LazyNode, value), READONLY, NULL},
                             {"variable", T_OBJECT, offsetof(LazyNode, variable), READONLY, NULL},
                             {0}}},
            {Py_tp_getset, (PyGetSetDef[]){{"shape", .get = (getter)get_shape},
                                           {"dtype", .get = (getter)get_dtype},
                                           {"keywords", .get = (getter)get_keywords},
                                           {"is_leaf", .get = (getter)get_is_leaf},
                                           {0}}},
            {0, NULL},
        },
};

static PyObject *operand(PyObject *module, PyObject *object) {
    return (PyObject *)node_of_operand(core_of(module), object);
}

static PyObject *setting(PyObject *module, PyObject *object) {
    return (PyObject *)node_of_setting(core_of(module), object);
}

static PyObject *gather(PyObject *module, int number, PyObject *const *values, Py_ssize_t count) {
    const Core *core = core_of(module);
    return check_nodes(core, count, values)
               ? (PyObject *)lazy_node_new(core, node_name(core, number), count,
                                           (LazyNode *const *)values, NULL)
               : NULL;
}

static PyObject *bundle(PyObject *module, PyObject *const *values, Py_ssize_t count) {
    return gather(module, LAZY_TUPLE, values, count);
}

static PyObject *list_of(PyObject *module, PyObject *const *values, Py_ssize_t count) {
    return gather(module, LAZY_LIST, values, count);
}

static PyObject *first_of(PyObject *module, PyObject *const *values, Py_ssize_t count) {
    return gather(module, LAZY_FIRST, values, count);
}

static PyObject *variable(PyObject *module, PyObject *arguments) {
    const Core *core = core_of(module);
    LazyNode *like = NULL;
    PyObject *number = NULL;
    if (!PyArg_ParseTuple(arguments, "O!O!", core->node_type, &like, &PyLong_Type, &number)) {
        return NULL;
    }
    if (!node_is_leaf(core, like)) {
        return PyErr_Format(PyExc_TypeError, "only a leaf can be a variable");
    }
    int name = node_is(core, like, LAZY_OPERAND) ? LAZY_OPERAND : LAZY_SETTING;
    LazyNode *leaf = leaf_new(core, name, like->value, Py_NewRef(like->kind));
    if (leaf) {
        leaf->variable = Py_NewRef(number);
    }
    return (PyObject *)leaf;
}

PyMethodDef node_methods[] = {
    {"operand", operand, METH_O,
     "operand($module, value, /)\n--\n\nThe node of what is deferred, or else a new leaf."},
    {"setting", setting, METH_O,
     "setting($module, value, /)\n--\n\nA leaf for a ufunc, an axis, a dtype or a subscript."},
    {"bundle", AS_C_FUNCTION(bundle), METH_FASTCALL,
     "bundle($module, /, *nodes)\n--\n\nA tuple of the nodes' values, as a root or an argument."},
    {"list_of", AS_C_FUNCTION(list_of), METH_FASTCALL,
     "list_of($module, /, *nodes)\n--\n\nA list of the nodes' values, as an argument."},
    {"first_of", AS_C_FUNCTION(first_of), METH_FASTCALL,
     "first_of($module, /, *nodes)\n--\n\nThe root that gives the first node, and checks the "
     "rest."},
    {"variable", variable, METH_VARARGS,
     "variable($module, leaf, number, /)\n--\n\nSuch a leaf, for a variable of a fused region."},
    {NULL, NULL, 0, NULL},
};
