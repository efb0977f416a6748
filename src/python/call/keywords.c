/* From a call's arguments to a request's givens. */
#include "python/call/request.h"

#include "base/numbers.h"

static int find_parameter(const Core *core, const Signature *signature, PyObject *keyword) {
    bool is_interned = PyUnicode_CHECK_INTERNED(keyword);
    for (int index = 0; index < signature->count; index++) {
        PyObject *name = core->keywords[signature->parameters[index]];
        if (name == keyword || (!is_interned && PyUnicode_Compare(name, keyword) == 0)) {
            return index;
        }
    }
    return -1;
}

bool is_operand_keyword(const Core *core, const Signature *signature, PyObject *keyword) {
    return find_parameter(core, signature, keyword) < 0;
}

bool read_parameters(const Core *core, const Signature *signature, const Arguments *arguments,
                     PyObject **values) {
    if (arguments->count > signature->positional) {
        return PyErr_Format(
            PyExc_TypeError,
            "%s takes at most %d arguments by position; pass operands by keyword, as in x=x",
            signature->function, signature->positional);
    }
    for (Py_ssize_t index = 0; index < arguments->count; index++) {
        values[signature->parameters[index]] = arguments->values[index];
    }
    for (Py_ssize_t index = 0; index < keyword_count(arguments); index++) {
        PyObject *keyword = PyTuple_GET_ITEM(arguments->keywords, index);
        int parameter = find_parameter(core, signature, keyword);
        if (parameter >= 0 && parameter < arguments->count) {
            return PyErr_Format(PyExc_TypeError, "%s got two values for %R", signature->function,
                                keyword);
        }
        if (parameter >= 0) {
            values[signature->parameters[parameter]] = arguments->values[arguments->count + index];
        }
    }
    for (int index = 0; index < signature->required; index++) {
        if (!values[signature->parameters[index]]) {
            return PyErr_Format(PyExc_TypeError, "%s needs %R", signature->function,
                                core->keywords[signature->parameters[index]]);
        }
    }
    return true;
}

static bool refuse_unused(const Request *request, const Signature *signature, PyObject *name) {
    Suggestion suggestion = {.name = PyUnicode_Check(name) ? PyUnicode_AsUTF8(name) : ""};
    for (int32_t index = 0; suggestion.name && index < request->source->names.count; index++) {
        suggestion_offer(&suggestion, request->source->names.items[index].text);
    }
    for (int index = 0; suggestion.name && signature && index < signature->count; index++) {
        suggestion_offer(&suggestion,
                         PyUnicode_AsUTF8(request->core->keywords[signature->parameters[index]]));
    }
    if (suggestion.name && signature &&
        is_among_words(suggestion.name, "by groups window center min_count where")) {
        return PyErr_Format(PyExc_TypeError,
                            "%s has no option %R, and the text does not use that name",
                            signature->function, name);
    }
    if (suggestion.name &&
        is_among_words(suggestion.name, "optimization truediv sanitize disable_cache")) {
        return PyErr_Format(PyExc_TypeError,
                            "%R is an option of numexpr; leave it out, or use arrexpr.numexpr",
                            name);
    }
    if (suggestion.best) {
        return PyErr_Format(PyExc_TypeError,
                            "%R is given, but the text does not use it; did you mean '%s'?", name,
                            suggestion.best);
    }
    return suggestion.name &&
           PyErr_Format(PyExc_TypeError, "%R is given, but the text does not use it", name);
}

static bool supply(Request *request, const Signature *signature, PyObject *name, PyObject *operand,
                   bool is_extra) {
    PyObject *position = PyDict_GetItemWithError(request->source->positions, name);
    if (!position) {
        return !PyErr_Occurred() && refuse_unused(request, signature, name);
    }
    Given *given = &request->givens.items[PyLong_AsLong(position)];
    if (given->object) {
        return PyErr_Format(PyExc_TypeError, "%R is given twice", name);
    }
    given->object = Py_NewRef(operand);
    given->is_keyword = true;
    given->is_extra = is_extra;
    return true;
}

bool request_supply(Request *request, PyObject *name, PyObject *operand, bool is_extra) {
    return supply(request, NULL, name, operand, is_extra);
}

bool request_supply_keywords(Request *request, const Signature *signature,
                             const Arguments *arguments) {
    request->explains = arguments->explains;
    for (Py_ssize_t index = 0; index < keyword_count(arguments); index++) {
        PyObject *keyword = PyTuple_GET_ITEM(arguments->keywords, index);
        if (is_operand_keyword(request->core, signature, keyword) &&
            !supply(request, signature, keyword, arguments->values[arguments->count + index],
                    false)) {
            return false;
        }
    }
    return true;
}

static int find_choice(PyObject *given, const char *const *choices, int count) {
    for (int index = 0; PyUnicode_Check(given) && index < count; index++) {
        if (PyUnicode_CompareWithASCIIString(given, choices[index]) == 0) {
            return index;
        }
    }
    return -1;
}

bool request_read_layout(Request *request, PyObject *order, PyObject *casting) {
    static const char *const orders[] = {"K", "A", "C", "F", "k", "a", "c", "f"};
    int layout = is_none(order) ? 0 : find_choice(order, orders, COUNT_OF(orders));
    int rule = casting ? find_choice(casting, casting_names, COUNT_OF(casting_names))
                       : (int)request->casting;
    if (layout < 0) {
        return PyErr_Format(PyExc_ValueError, "order must be one of 'C', 'F', 'A' or 'K', not %R",
                            order);
    }
    if (rule < 0) {
        return PyErr_Format(
            PyExc_ValueError,
            "casting must be one of 'no', 'equiv', 'safe', 'same_kind' or 'unsafe', not %R",
            casting);
    }
    request->order = orders[layout % 4][0];
    request->casting = (Casting)rule;
    return true;
}

static PyObject *as_descriptor(PyObject *dtype) {
    PyArray_Descr *descriptor = NULL;
    return PyArray_DescrConverter(dtype, &descriptor) ? (PyObject *)descriptor : NULL;
}

bool request_set_dtype(Request *request, int setting, PyObject *dtype) {
    if (is_none(dtype)) {
        return true;
    }
    bool several = PyTuple_Check(dtype);
    PyObject *converted = several ? PyTuple_New(PyTuple_GET_SIZE(dtype)) : as_descriptor(dtype);
    for (Py_ssize_t index = 0; several && converted && index < PyTuple_GET_SIZE(dtype); index++) {
        tuple_fill(&converted, index, as_descriptor(PyTuple_GET_ITEM(dtype, index)));
    }
    given_set(request_setting(request, setting), converted, "dtype", USE_SETTING);
    Py_XDECREF(converted);
    return !PyErr_Occurred();
}

bool given_set_range(Given *given, PyObject *range) {
    if (is_none(range) || PySlice_Check(range)) {
        given_set(given, is_none(range) ? NULL : range, "range", USE_SETTING);
        return true;
    }
    if (!PyRange_Check(range)) {
        return PyErr_Format(PyExc_TypeError, "range must be a range or a slice, not %.100s",
                            Py_TYPE(range)->tp_name);
    }
    PyObject *start = PyObject_GetAttrString(range, "start");
    PyObject *stop = start ? PyObject_GetAttrString(range, "stop") : NULL;
    PyObject *step = stop ? PyObject_GetAttrString(range, "step") : NULL;
    PyObject *bounds = step ? PySlice_New(start, stop, step) : NULL;
    given_set(given, bounds, "range", USE_SETTING);
    Py_XDECREF(start);
    Py_XDECREF(stop);
    Py_XDECREF(step);
    Py_XDECREF(bounds);
    return !PyErr_Occurred();
}

bool request_supply_mapping(Request *request, PyObject *mapping, Supplier *supply_one,
                            const char *message) {
    if (is_none(mapping)) {
        return true;
    }
    if (!PyObject_HasAttrString(mapping, "keys")) {
        PyErr_SetString(PyExc_TypeError, message);
        return false;
    }
    PyObject *copy = PyDict_New();
    bool supplied = copy && PyDict_Update(copy, mapping) == 0;
    PyObject *name = NULL;
    PyObject *value = NULL;
    for (Py_ssize_t cursor = 0; supplied && PyDict_Next(copy, &cursor, &name, &value);) {
        supplied = supply_one(request, name, value);
    }
    Py_XDECREF(copy);
    return supplied;
}
