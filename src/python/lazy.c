#include "python/lazy.h"

#include "lower/lazy/recipe.h"
#include "python/settings.h"

enum { NAME_SIZE = 16, BYTES_PER_STEP = 8 /* about what its text would take */ };

typedef struct {
    const char *name;
    Use use;
} Slot;

/* A source's detail, in its arena. */
typedef struct {
    Recipe recipe;
    LIST(Slot) slots;
    int operand_count; /* of the slots that are no settings */
} Structure;

static bool lower(Graph *graph, Request *request, const Argument *arguments) {
    const Structure *structure = request->source->detail;
    Destination destination = request_destination(graph, request, arguments);
    return deliver(graph, lower_recipe(graph, &structure->recipe, arguments), &destination);
}

static bool refuse_structure(void) {
    PyErr_SetString(PyExc_ValueError, "a structure is a tuple of (name, keywords, *earlier steps)");
    return false;
}

static const char *copy_name(Arena *arena, PyObject *name) {
    const char *text = PyUnicode_AsUTF8(name);
    const char *copy = text ? arena_string(arena, text, strlen(text)) : NULL;
    if (text && !copy) {
        PyErr_NoMemory();
    }
    return copy;
}

static bool read_step(Arena *arena, PyObject *row, int32_t number, RecipeStep *step) {
    Py_ssize_t count = PyTuple_Check(row) ? PyTuple_GET_SIZE(row) - 2 : -1;
    PyObject *names = count >= 0 ? PyTuple_GET_ITEM(row, 1) : NULL;
    if (!names || !PyTuple_Check(names) || PyTuple_GET_SIZE(names) > count) {
        return refuse_structure();
    }
    int32_t named = (int32_t)PyTuple_GET_SIZE(names);
    int32_t *arguments = ARENA_NEW(arena, int32_t, count);
    const char **keywords = ARENA_NEW(arena, const char *, named);
    if (!arguments || !keywords) {
        return PyErr_NoMemory();
    }
    for (Py_ssize_t index = 0; index < count; index++) {
        long earlier = PyLong_AsLong(PyTuple_GET_ITEM(row, 2 + index));
        if (earlier < 0 || earlier >= number) {
            return refuse_structure();
        }
        arguments[index] = (int32_t)earlier;
    }
    for (int32_t index = 0; index < named; index++) {
        keywords[index] = copy_name(arena, PyTuple_GET_ITEM(names, index));
        if (!keywords[index]) {
            return false;
        }
    }
    *step = (RecipeStep){copy_name(arena, PyTuple_GET_ITEM(row, 0)), (int32_t)count - named, named,
                         arguments, keywords};
    return step->name != NULL;
}

/* Operands are x1, x2 and so on, as a ufunc's are in NumPy's manual. */
static bool add_slot(Arena *arena, Structure *structure, const RecipeStep *step) {
    Slot slot = {"a setting", USE_SETTING};
    if (strcmp(step->name, "operand") == 0) {
        char name[NAME_SIZE];
        int length = snprintf(name, sizeof name, "x%d", ++structure->operand_count);
        slot = (Slot){arena_string(arena, name, (size_t)length), USE_OPERAND};
    }
    return (slot.name && LIST_PUSH(arena, structure->slots, slot)) || PyErr_NoMemory();
}

static bool read_structure(Source *source, PyObject *rows) {
    Py_ssize_t count = PyTuple_Check(rows) ? PyTuple_GET_SIZE(rows) : 0;
    if (count < 1 || count > INT32_MAX) {
        return refuse_structure();
    }
    Structure *structure = ARENA_NEW(&source->arena, Structure, 1);
    RecipeStep *steps = ARENA_NEW(&source->arena, RecipeStep, count);
    if (!structure || !steps) {
        return PyErr_NoMemory();
    }
    structure->recipe = (Recipe){(int32_t)count, steps};
    source->detail = structure;
    source->size = (size_t)count * BYTES_PER_STEP;
    for (int32_t number = 0; number < count; number++) {
        RecipeStep *step = &steps[number];
        if (!read_step(&source->arena, PyTuple_GET_ITEM(rows, number), number, step) ||
            (step_takes_argument(step) && !add_slot(&source->arena, structure, step))) {
            return false;
        }
    }
    return true;
}

static Source *make_source(Core *core, PyObject *rows) {
    Source *source = source_new(core, lower);
    if (source && !read_structure(source, rows)) {
        Py_CLEAR(source);
    }
    return source;
}

bool recipe_check(const Core *core, PyObject *source, PyObject *operands) {
    const Structure *structure =
        Py_IS_TYPE(source, (PyTypeObject *)core->source_type) && ((Source *)source)->lower == lower
            ? ((Source *)source)->detail
            : NULL;
    return (structure && PyTuple_Check(operands) &&
            PyTuple_GET_SIZE(operands) == structure->slots.count) ||
           PyErr_Format(PyExc_TypeError, "expected a recipe and a tuple of its operands");
}

void recipe_supply(Request *request, PyObject *source, PyObject *operands) {
    const Structure *structure = ((Source *)source)->detail;
    for (int32_t index = 0; index < structure->slots.count; index++) {
        const Slot *slot = &structure->slots.items[index];
        given_set(&request->givens.items[index], PyTuple_GET_ITEM(operands, index), slot->name,
                  slot->use);
    }
}

const Value *recipe_value(Graph *graph, PyObject *source, const Argument *arguments) {
    return lower_recipe(graph, &((const Structure *)((Source *)source)->detail)->recipe, arguments);
}

bool recipe_start(Request *request, Core *core, PyObject *source, PyObject *operands,
                  PyObject *out) {
    if (!recipe_check(core, source, operands)) {
        (void)request_start(request, core, NULL, 0, NULL);
        return false;
    }
    if (!request_start(request, core, (Source *)Py_NewRef(source), (int)PyTuple_GET_SIZE(operands),
                       out)) {
        return false;
    }
    recipe_supply(request, source, operands);
    return true;
}

static PyObject *recipe(PyObject *module, PyObject *rows) {
    if (!PyTuple_Check(rows)) {
        refuse_structure();
        return NULL;
    }
    return (PyObject *)source_cached(core_of(module), rows, make_source);
}

static PyObject *run_recipe(PyObject *module, PyObject *arguments) {
    PyObject *source = NULL;
    PyObject *operands = NULL;
    PyObject *out = NULL;
    PyObject *order = NULL;
    PyObject *casting = NULL;
    int explains = 0;
    if (!PyArg_ParseTuple(arguments, "OOp|OOO", &source, &operands, &explains, &out, &order,
                          &casting)) {
        return NULL;
    }
    Request request;
    bool ready = recipe_start(&request, core_of(module), source, operands, out) &&
                 request_read_layout(&request, order, casting);
    request.explains = explains;
    PyObject *result = ready ? request_run(&request) : NULL;
    request_end(&request);
    return result;
}

static PyObject *describe_value(Graph *graph, const Value *value) {
    const Tensor *tensor = value_tensor(graph, value);
    PyObject *shape = tensor ? PyArray_IntTupleFromIntp(tensor->rank, tensor->shape) : NULL;
    return shape ? Py_BuildValue("(NN)", shape, descriptor_from_type(tensor->type)) : NULL;
}

static PyObject *describe_results(Graph *graph, const Value *value) {
    bool several = value->kind == VALUE_TUPLE;
    int32_t count = several ? value->count : 1;
    PyObject *results = PyTuple_New(count);
    for (int32_t index = 0; results && index < count; index++) {
        PyObject *result = describe_value(graph, several ? value->items[index] : value);
        PyTuple_SET_ITEM(results, index, result);
        if (!result) {
            Py_CLEAR(results);
        }
    }
    return results;
}

/* Lowers, but neither schedules nor reads any array's elements. */
static PyObject *describe_request(Request *request, PyObject *kept) {
    Error error;
    error_clear(&error);
    Arena arena = {.error = &error};
    NumberBook book = {.arena = &arena};
    Graph graph = {&arena, &arena, &error, .isa = settings_now().isa};
    PythonHost host;
    host_start(&host, request->core, &graph, &book, kept);
    const Structure *structure = request->source->detail;
    const Argument *arguments = givens_arguments(&request->givens, &host);
    const Value *value = arguments ? lower_recipe(&graph, &structure->recipe, arguments) : NULL;
    PyObject *results = value ? describe_results(&graph, value) : NULL;
    if (!results) {
        raise_error(request->core, &error);
    }
    book_clear(&book);
    arena_free(&arena);
    return results;
}

static PyObject *describe_recipe(PyObject *module, PyObject *arguments) {
    PyObject *rows = NULL;
    PyObject *operands = NULL;
    PyObject *source = PyArg_ParseTuple(arguments, "OO", &rows, &operands)
                           ? (PyObject *)make_source(core_of(module), rows)
                           : NULL;
    if (!source) {
        return NULL;
    }
    Request request;
    Key key;
    key_start(&key);
    PyObject *kept = recipe_start(&request, core_of(module), source, operands, NULL) &&
                             givens_read(&request.givens, &key)
                         ? PyList_New(0)
                         : NULL;
    PyObject *results = kept ? describe_request(&request, kept) : NULL;
    Py_XDECREF(kept);
    key_clear(&key);
    request_end(&request);
    Py_DECREF(source);
    return results;
}

PyMethodDef lazy_methods[] = {
    {"recipe", recipe, METH_O,
     "recipe($module, structure, /)\n--\n\nThe cached source for a graph's structure."},
    {"run_recipe", run_recipe, METH_VARARGS,
     "run_recipe($module, recipe, operands, explains, out=None, order='K', casting='same_kind', /)"
     "\n--\n\nComputes a graph, or says how it would."},
    {"describe_recipe", describe_recipe, METH_VARARGS,
     "describe_recipe($module, structure, operands, /)\n--\n\n"
     "The shape and dtype of each result."},
    {NULL, NULL, 0, NULL},
};
