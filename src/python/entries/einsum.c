/* The engine's side of `einsum`, whose arguments arrexpr/contractions.py has put in order. */
#include "python/entries/entries.h"

#include "front/einsum/einsum.h"
#include "python/lazy/lazy.h"

enum {
    ARGUMENT_SUBSCRIPTS,
    ARGUMENT_OPERANDS,
    ARGUMENT_OUT,
    ARGUMENT_DTYPE,
    ARGUMENT_ORDER,
    ARGUMENT_CASTING,
    ARGUMENT_OPTIMIZE,
    ARGUMENT_ALPHA,
    ARGUMENT_BETA,
    ARGUMENT_RECIPE, /* None, or what makes a tuple of the real operands from those given */
    ARGUMENT_COUNT,
};

/* A source's key, which it keeps as its detail. Its names are the operands. */
enum { KEY_SUBSCRIPTS, KEY_COUNT, KEY_OPTIMIZE, KEY_RECIPE };
enum { SETTING_DTYPE, SETTING_ALPHA, SETTING_BETA, SETTING_COUNT };

const char einsum_doc[] = "The engine's side of `arrexpr.einsum`.";

static PyObject *list_shapes(const Einsum *einsum) {
    PyObject *shapes = PyList_New(einsum->count);
    for (int32_t index = 0; shapes && index < einsum->count; index++) {
        const Tensor *operand = einsum->operands[index];
        PyObject *shape = PyArray_IntTupleFromIntp(operand->rank, operand->shape);
        PyList_SET_ITEM(shapes, index, shape);
        if (!shape) {
            Py_CLEAR(shapes);
        }
    }
    return shapes;
}

static bool read_entry(Graph *graph, PyObject *given, PathEntry *entry) {
    entry->count = (int32_t)PyTuple_Size(given);
    int32_t *places = entry->count < 0 ? NULL : ARENA_NEW(graph->arena, int32_t, entry->count);
    for (int32_t index = 0; places && index < entry->count && !PyErr_Occurred(); index++) {
        places[index] = PyArray_PyIntAsInt(PyTuple_GET_ITEM(given, index));
    }
    entry->places = places;
    return places && !PyErr_Occurred();
}

static bool find_path(Graph *graph, const Einsum *einsum, Path *path) {
    PyObject *entries = call_python(
        "arrexpr.contractions", "_find_path",
        Py_BuildValue("(sNO)", einsum->subscripts, list_shapes(einsum), einsum->context));
    path->count = entries ? (int32_t)PyList_Size(entries) : -1;
    PathEntry *read = path->count < 0 ? NULL : ARENA_NEW(graph->arena, PathEntry, path->count);
    bool found = read != NULL;
    for (int32_t index = 0; found && index < path->count; index++) {
        found = read_entry(graph, PyList_GET_ITEM(entries, index), &read[index]);
    }
    path->entries = read;
    Py_XDECREF(entries);
    return PyErr_Occurred() ? error_from_python(graph->error) : found;
}

static const Tensor **lower_operands(Graph *graph, const Source *source, const Argument *arguments,
                                     int32_t *count) {
    PyObject *recipe = PyTuple_GET_ITEM((PyObject *)source->detail, KEY_RECIPE);
    const Value *made = recipe == Py_None ? NULL : recipe_value(graph, recipe, arguments);
    *count = !made ? source->names.count : made->kind == VALUE_TUPLE ? made->count : 0;
    const Tensor **operands = ARENA_NEW(graph->arena, const Tensor *, *count);
    for (int32_t index = 0; operands && index < *count && !graph->error->kind; index++) {
        operands[index] = value_tensor(graph, made ? made->items[index] : arguments[index].value);
    }
    return operands;
}

static bool lower(Graph *graph, Request *request, const Argument *arguments) {
    PyObject *key = request->source->detail;
    PyObject *optimize = PyTuple_GET_ITEM(key, KEY_OPTIMIZE);
    int32_t count = 0;
    const Tensor **operands = lower_operands(graph, request->source, arguments, &count);
    bool has_choice = optimize != Py_False && (count > 2 || optimize != Py_True);
    Einsum einsum = {PyUnicode_AsUTF8(PyTuple_GET_ITEM(key, KEY_SUBSCRIPTS)),
                     count,
                     operands,
                     setting_value(request, arguments, SETTING_DTYPE),
                     setting_value(request, arguments, SETTING_ALPHA),
                     setting_value(request, arguments, SETTING_BETA),
                     request_destination(graph, request, arguments),
                     has_choice ? find_path : NULL,
                     .context = optimize};
    return graph->error->kind == ERROR_NONE && lower_einsum(graph, &einsum);
}

static bool name_operands(Source *source, long count) {
    for (long index = 0; index < count; index++) {
        Text name = {.arena = &source->arena};
        text_append(&name, "operand %ld", index);
        if (!name.characters ||
            !LIST_PUSH(&source->arena, source->names, (FreeName){.text = name.characters})) {
            return PyErr_NoMemory();
        }
    }
    return true;
}

static Source *make_source(Core *core, PyObject *key) {
    Py_ssize_t length = 0;
    const char *subscripts =
        PyUnicode_AsUTF8AndSize(PyTuple_GET_ITEM(key, KEY_SUBSCRIPTS), &length);
    if (subscripts && strlen(subscripts) != (size_t)length) {
        PyErr_SetString(PyExc_ValueError, "the einsum subscripts hold a null character");
    }
    Source *source = PyErr_Occurred() ? NULL : source_new(core, lower);
    if (!source) {
        return NULL;
    }
    source_keep(source, key);
    source->size = (size_t)length;
    if (!name_operands(source, PyLong_AsLong(PyTuple_GET_ITEM(key, KEY_COUNT)))) {
        Py_CLEAR(source);
    }
    return source;
}

static Source *find_source(Core *core, PyObject *const *values) {
    PyObject *key = Py_BuildValue("(NnOO)", exact_text(values[ARGUMENT_SUBSCRIPTS], "subscripts"),
                                  PyTuple_GET_SIZE(values[ARGUMENT_OPERANDS]),
                                  values[ARGUMENT_OPTIMIZE], values[ARGUMENT_RECIPE]);
    Source *source = key ? source_cached(core, key, make_source) : NULL;
    Py_XDECREF(key);
    return source;
}

static bool fill(Request *request, PyObject *const *values) {
    PyObject *recipe = values[ARGUMENT_RECIPE], *operands = values[ARGUMENT_OPERANDS];
    if (recipe == Py_None) {
        for (int32_t index = 0; index < request->source->names.count; index++) {
            request->givens.items[index].object = Py_NewRef(PyTuple_GET_ITEM(operands, index));
        }
    } else if (recipe_check(request->core, recipe, operands)) {
        recipe_supply(request, recipe, operands);
    } else {
        return false;
    }
    PyObject *alpha = values[ARGUMENT_ALPHA], *beta = values[ARGUMENT_BETA];
    given_set(request_setting(request, SETTING_ALPHA), is_none(alpha) ? NULL : alpha, "alpha",
              USE_OPERAND);
    given_set(request_setting(request, SETTING_BETA), is_none(beta) ? NULL : beta, "beta",
              USE_OPERAND);
    return request_read_layout(request, values[ARGUMENT_ORDER], values[ARGUMENT_CASTING]) &&
           request_set_dtype(request, SETTING_DTYPE, values[ARGUMENT_DTYPE]);
}

static PyObject *route(const Arguments *arguments) {
    PyObject *tuple = PyTuple_New(ARGUMENT_COUNT);
    for (int index = 0; tuple && index < ARGUMENT_COUNT; index++) {
        PyTuple_SET_ITEM(tuple, index, Py_NewRef(arguments->values[index]));
    }
    return call_python("arrexpr._containers", "route_einsum",
                       Py_BuildValue("(NO)", tuple, arguments->explains ? Py_True : Py_False));
}

PyObject *einsum_entry(Core *core, const Arguments *arguments) {
    PyObject *const *values = arguments->values;
    if (arguments->count != ARGUMENT_COUNT || keyword_count(arguments) ||
        !PyTuple_Check(values[ARGUMENT_OPERANDS])) {
        return PyErr_Format(PyExc_TypeError, "call this through arrexpr.einsum");
    }
    Request request;
    bool ready = request_start(&request, core, find_source(core, values), SETTING_COUNT,
                               values[ARGUMENT_OUT]) &&
                 fill(&request, values);
    request.explains = arguments->explains;
    int has_container = ready ? givens_have_container(&request.givens) : -1;
    PyObject *result = has_container < 0 ? NULL
                       : has_container   ? route(arguments)
                                         : request_run(&request);
    request_end(&request);
    return result;
}
