#include "python/fuse/actions.h"

#include "base/memory.h"
#include "base/numbers.h"

/* An action is its kind, a register, a count, and that many more words: */
typedef enum {
    ACTION_TYPE,     /* the type that the register must have */
    ACTION_ARRAY,    /* an array's type, dtype and rank, and its ArrayOrder */
    ACTION_IDENTITY, /* the object that it must be */
    ACTION_VALUE,    /* the setting that it must equal */
    ACTION_CALL,     /* a function, the names of its keywords or None, and its arguments */
    ACTION_PACK,     /* the items of a tuple */
    ACTION_RELEASE,
    ACTION_QUIET, /* what follows may raise floating-point flags */
    ACTION_WRITE, /* an array of the caller's has been written */
} ActionKind;

enum { KIND, REGISTER, COUNT, HEADER_WORDS, MOST_CALL_ARGUMENTS = 16 };

bool registers_start(Registers *registers, Py_ssize_t count, PyObject *const *inputs,
                     Py_ssize_t input_count) {
    registers->values = count <= FEW_REGISTERS
                            ? registers->few
                            : (PyObject **)memory_allocate(count * sizeof(PyObject *));
    registers->count = registers->values ? count : 0;
    for (Py_ssize_t index = 0; index < registers->count; index++) {
        registers->values[index] = index < input_count ? Py_NewRef(inputs[index]) : NULL;
    }
    return registers->values || PyErr_NoMemory();
}

void registers_clear(Registers *registers) {
    for (Py_ssize_t index = 0; index < registers->count; index++) {
        Py_XDECREF(registers->values[index]);
    }
    if (registers->values != registers->few) {
        memory_free((void *)registers->values);
    }
}

PyObject *registers_pack(const Registers *registers, Words operands) {
    PyObject *tuple = PyTuple_New(operands.count);
    for (Py_ssize_t index = 0; tuple && index < operands.count; index++) {
        PyTuple_SET_ITEM(tuple, index, Py_NewRef(operand_value(registers, operands.items[index])));
    }
    return tuple;
}

/* A variant holds classes and code weakly, since they may lead back to it through code objects,
 * which the garbage collector does not look into. */
static bool is_same(const void *object, PyObject *pattern) {
    return object ==
           (PyWeakref_CheckRefExact(pattern) ? ((PyWeakReference *)pattern)->wr_object : pattern);
}

/* In C order its strides fall from axis to axis, so NumPy makes results from it in that order. */
typedef enum { ORDER_BROADCAST = -1, ORDER_OTHER, ORDER_C } ArrayOrder;

static ArrayOrder array_order(PyArrayObject *array) {
    ArrayOrder order = ORDER_C;
    ptrdiff_t outer = PTRDIFF_MAX;
    for (int axis = 0; axis < PyArray_NDIM(array); axis++) {
        ptrdiff_t stride = magnitude(PyArray_STRIDE(array, axis));
        if (PyArray_DIM(array, axis) > 1) {
            if (stride == 0) {
                return ORDER_BROADCAST;
            }
            order = stride < outer ? order : ORDER_OTHER;
            outer = stride;
        }
    }
    return order;
}

static bool is_same_dtype(PyArray_Descr *given, PyArray_Descr *known) {
    return given == known || (PyArray_EquivTypes(given, known) &&
                              !PyDataType_METADATA(given) == !PyDataType_METADATA(known));
}

static bool array_fits(const Registers *registers, PyObject *value, const int32_t *words) {
    enum { TYPE, DTYPE, RANK, ORDER };
    PyArrayObject *array = (PyArrayObject *)value;
    PyArray_Descr *dtype = (PyArray_Descr *)operand_value(registers, words[DTYPE]);
    return is_same(Py_TYPE(value), operand_value(registers, words[TYPE])) &&
           PyArray_NDIM(array) == words[RANK] && is_same_dtype(PyArray_DESCR(array), dtype) &&
           array_order(array) == words[ORDER];
}

/* Unlike ==, it tells 1 from True. The pattern is of Python's and NumPy's own types. */
/* NOLINTNEXTLINE(misc-no-recursion): the planner limits how deep a pattern is */
static int equals(PyObject *value, PyObject *pattern) {
    if (value == pattern || !Py_IS_TYPE(value, Py_TYPE(pattern))) {
        return value == pattern;
    }
    bool is_slice = PySlice_Check(value);
    if (!is_slice && !PyTuple_Check(value)) {
        return PyObject_RichCompareBool(value, pattern, Py_EQ);
    }
    PyObject *const *sides[2];
    PyObject *bounds[2][3];
    for (int side = 0; side < 2; side++) {
        PyObject *whole = side ? pattern : value;
        if (is_slice) {
            const PySliceObject *slice = (PySliceObject *)whole;
            bounds[side][0] = slice->start, bounds[side][1] = slice->stop;
            bounds[side][2] = slice->step;
        }
        sides[side] = is_slice ? bounds[side] : PySequence_Fast_ITEMS(whole);
    }
    Py_ssize_t count = is_slice ? 3 : PyTuple_GET_SIZE(value);
    int same = is_slice || count == PyTuple_GET_SIZE(pattern);
    for (Py_ssize_t index = 0; same > 0 && index < count; index++) {
        same = equals(sides[0][index], sides[1][index]);
    }
    return same;
}

static PyObject *call(const Registers *registers, Words words) {
    enum { FUNCTION, NAMES, ARGUMENTS };
    PyObject *arguments[MOST_CALL_ARGUMENTS];
    Py_ssize_t count = words.count - ARGUMENTS;
    if (count > MOST_CALL_ARGUMENTS) {
        return PyErr_Format(PyExc_TypeError, "a call has too many arguments");
    }
    for (Py_ssize_t index = 0; index < count; index++) {
        arguments[index] = operand_value(registers, words.items[ARGUMENTS + index]);
    }
    PyObject *names = operand_value(registers, words.items[NAMES]);
    return PyObject_Vectorcall(operand_value(registers, words.items[FUNCTION]), arguments,
                               count - (names == Py_None ? 0 : PyTuple_GET_SIZE(names)),
                               names == Py_None ? NULL : names);
}

static int run_action(Registers *registers, const int32_t *action, PyObject **token) {
    const Core *core = registers->core;
    Words words = {action + HEADER_WORDS, action[COUNT]};
    PyObject **value = &registers->values[action[REGISTER]];
    switch ((ActionKind)action[KIND]) {
    case ACTION_TYPE:
        return is_same(Py_TYPE(*value), operand_value(registers, words.items[0]));
    case ACTION_ARRAY:
        return array_fits(registers, *value, words.items);
    case ACTION_IDENTITY:
        return is_same(*value, operand_value(registers, words.items[0]));
    case ACTION_VALUE:
        return equals(*value, operand_value(registers, words.items[0]));
    case ACTION_CALL:
    case ACTION_PACK:
        *value = (action[KIND] == ACTION_CALL ? call : registers_pack)(registers, words);
        return *value ? 1 : -1;
    case ACTION_RELEASE:
        Py_CLEAR(*value);
        return 1;
    case ACTION_QUIET:
        *token = *token ? *token : PyContextVar_Set(core->error_variable, core->quiet_state);
        return *token ? 1 : -1;
    case ACTION_WRITE:
        registers->has_written = true;
        return 1;
    }
    return 1;
}

int run_actions(Registers *registers, Words actions) {
    PyObject *token = NULL;
    int status = 1;
    for (const int32_t *action = actions.items;
         status > 0 && action < actions.items + actions.count;
         action += HEADER_WORDS + action[COUNT]) {
        status = run_action(registers, action, &token);
    }
    if (token) {
        PyObject *class = NULL, *exception = NULL, *traceback = NULL;
        PyErr_Fetch(&class, &exception, &traceback);
        status = PyContextVar_Reset(registers->core->error_variable, token) < 0 ? -1 : status;
        Py_DECREF(token);
        if (class) {
            PyErr_Restore(class, exception, traceback);
        }
    }
    return status;
}

static PyObject *order_of(PyObject *module, PyObject *array) {
    (void)module;
    return PyArray_Check(array) ? PyLong_FromLong(array_order((PyArrayObject *)array))
                                : PyErr_Format(PyExc_TypeError, "expected an array");
}

/* What a class holds under an attribute's name: whether reading it runs none of the user's code. */
static bool is_passive(PyObject *member) {
    return !member || !Py_TYPE(member)->tp_descr_get || PyFunction_Check(member) ||
           Py_IS_TYPE(member, &PyMemberDescr_Type) || Py_IS_TYPE(member, &PyMethodDescr_Type) ||
           Py_IS_TYPE(member, &PyStaticMethod_Type) ||
           strcmp(Py_TYPE(member)->tp_name, "_collections._tuplegetter") == 0 ||
           strcmp(Py_TYPE(member)->tp_name, "collections._tuplegetter") == 0;
}

static PyObject *peek(PyObject *module, PyObject *const *values, Py_ssize_t count) {
    (void)module;
    if (count != 2 || !PyUnicode_CheckExact(values[1])) {
        return PyErr_Format(PyExc_TypeError, "peek takes an object and a name");
    }
    PyObject *object = values[0], *name = values[1];
    bool is_class = Py_IS_TYPE(object, &PyType_Type);
    bool is_plain = is_class || PyModule_CheckExact(object) ||
                    Py_TYPE(object)->tp_getattro == PyObject_GenericGetAttr;
    if (!is_plain || !is_passive(_PyType_Lookup(Py_TYPE(object), name)) ||
        (is_class && !is_passive(_PyType_Lookup((PyTypeObject *)object, name)))) {
        return PyErr_Format(PyExc_TypeError, "%.100s.%U is computed by a property or the like",
                            Py_TYPE(object)->tp_name, name);
    }
    /* Unlike a module's own, the generic function does not call its `__getattr__`. */
    return (is_class ? PyObject_GetAttr : PyObject_GenericGetAttr)(object, name);
}

static PyObject *global_of(PyObject *module, PyObject *const *values, Py_ssize_t count) {
    (void)module;
    const PyFunctionObject *function =
        count == 2 && PyFunction_Check(values[0]) ? (PyFunctionObject *)values[0] : NULL;
    if (!function || !PyDict_CheckExact(function->func_globals) ||
        !PyDict_CheckExact(function->func_builtins)) {
        return PyErr_Format(PyExc_TypeError, "expected a function whose globals are a dict");
    }
    PyObject *value = PyDict_GetItemWithError(function->func_globals, values[1]);
    return value || PyErr_Occurred() ? Py_XNewRef(value)
                                     : PyObject_GetItem(function->func_builtins, values[1]);
}

PyMethodDef action_methods[] = {
    {"order_of", order_of, METH_O, "1 for an array in C order, -1 for a broadcast one, else 0."},
    {"peek", AS_C_FUNCTION(peek), METH_FASTCALL,
     "getattr, but a TypeError if that would run a property or other code."},
    {"global_of", AS_C_FUNCTION(global_of), METH_FASTCALL,
     "The global or built-in that a name is in a function."},
    {NULL, NULL, 0, NULL},
};
