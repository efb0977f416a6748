/* The engine's search for variables, for Python that must see operands before it has a formula. */
#include "python/entries/entries.h"

#include "python/call/scope.h"

const char find_variables_doc[] =
    "find_variables($module, names, local_dict, global_dict, are_optional, /)\n--\n\n"
    "A dict of those names that the mappings have, in order. `local_dict` may be a frame.";

static bool add_variable(PyObject *variables, PyObject *key, PyObject *locals, PyObject *globals,
                         bool is_optional) {
    const char *text = PyUnicode_AsUTF8(key);
    PyObject *name = text ? scope_name(text) : NULL;
    Found found = {0};
    bool added = name && scope_find(locals, globals, name, is_optional, &found) &&
                 (!found.value || PyDict_SetItem(variables, name, found.value) == 0);
    Py_XDECREF(found.value);
    Py_XDECREF(name);
    return added;
}

PyObject *find_variables_entry(Core *core, const Arguments *arguments) {
    (void)core;
    PyObject *const *values = arguments->values;
    if (arguments->count != 4 || arguments->keywords || !PyTuple_Check(values[0])) {
        return PyErr_Format(PyExc_TypeError, "find_variables takes a tuple and three more values");
    }
    if (!check_mapping(values[1], "local_dict") || !check_mapping(values[2], "global_dict")) {
        return NULL;
    }
    PyObject *variables = PyDict_New();
    for (Py_ssize_t index = 0; variables && index < PyTuple_GET_SIZE(values[0]); index++) {
        if (!add_variable(variables, PyTuple_GET_ITEM(values[0], index), values[1], values[2],
                          values[3] == Py_True)) {
            Py_CLEAR(variables);
        }
    }
    return variables;
}
