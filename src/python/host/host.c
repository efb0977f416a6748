#include "python/host/host.h"

#include "base/numbers.h"
#include "front/formula/walker.h"
#include "python/call/scope.h"
#include "python/host/foreign.h"

enum { MOST_MEMO_BYTES = 1 << 20 };

typedef struct {
    Function function;
    PyUFuncObject *ufunc;
    PyObject *object; /* the ufunc, or numba's wrapper around it */
} Ufunc;

/* Without padding, so that its used part can be a key. */
typedef struct {
    const void *ufunc;
    int16_t output, watch;
    uint32_t uniform;
    Type types[2 * MAX_ARGUMENTS];
} CalleeKey;

static bool fail(const Host *host) {
    return error_from_python(((const PythonHost *)host)->graph->error);
}

/* Where the item made for this key is kept; it holds NULL until one is. */
static const void **item_for(PythonHost *host, const void *key, size_t size) {
    Arena *arena = host->graph->arena;
    int32_t number = dictionary_intern(&host->known, arena, key, size, host->items.count);
    if (number == ABSENT || (number >= host->items.count && !LIST_PUSH(arena, host->items, NULL))) {
        return NULL;
    }
    return &host->items.items[number];
}

/* PyDict_GetItemString would pass off a lack of memory as a missing name. */
static PyObject *numpy_ufunc(const PythonHost *host, const char *name) {
    PyObject *key = PyUnicode_DecodeUTF8(name, (Py_ssize_t)strlen(name), "replace");
    if (!key) {
        fail(&host->host);
        return NULL;
    }
    PyObject *found = PyDict_GetItem(PyModule_GetDict(host->core->numpy), key);
    Py_DECREF(key);
    return found && PyObject_TypeCheck(found, &PyUFunc_Type) &&
                   !((PyUFuncObject *)found)->core_enabled
               ? found
               : NULL;
}

const Function *host_function(PythonHost *host, PyObject *object) {
    PyUFuncObject *ufunc = ufunc_of(object);
    if (!ufunc) {
        fail(&host->host);
        return NULL;
    }
    if (ufunc->core_enabled) {
        error_set(host->graph->error, ERROR_TYPE, "%s is not elementwise; for products see einsum",
                  ufunc->name);
        return NULL;
    }
    const void **item = item_for(host, (const void *)&object, sizeof(PyObject *));
    if (item && !*item) {
        Ufunc made = {
            {ufunc->name, ufunc->nin, ufunc->nout, numpy_ufunc(host, ufunc->name) == object},
            ufunc,
            object};
        if (PyList_Append(host->kept, object) < 0) {
            fail(&host->host);
            return NULL;
        }
        *item = arena_copy(host->graph->arena, &made, 1, sizeof made);
    }
    return item ? *item : NULL;
}

/* np.clip and np.strings.find are Python functions around ufuncs of their names. */
static const Function *inner_function(PythonHost *host, const char *name) {
    PyObject *ufunc = import_from("numpy._core.umath", name);
    const Function *function =
        ufunc && PyObject_TypeCheck(ufunc, &PyUFunc_Type) ? host_function(host, ufunc) : NULL;
    Py_XDECREF(ufunc);
    PyErr_Clear();
    return function;
}

static const Function *find_function(Host *base, const char *name) {
    PythonHost *host = (PythonHost *)base;
    static const char INNER[] = "umath.";
    if (strncmp(name, INNER, strlen(INNER)) == 0) {
        return inner_function(host, name + strlen(INNER));
    }
    PyObject *ufunc = numpy_ufunc(host, name);
    return ufunc ? host_function(host, ufunc) : NULL;
}

/* Whether the caller's variable would work in the misspelt one's place. */
static bool is_usable(const PythonHost *host, const char *text, bool called) {
    PyObject *name = scope_name(text);
    Found found = {0};
    bool usable = name && scope_find(host->variables, host->globals, name, true, &found) &&
                  found.value && !found.doubt &&
                  (called ? is_ufunc(found.value)
                          : !PyCallable_Check(found.value) && !PyModule_Check(found.value));
    Py_XDECREF(name);
    Py_XDECREF(found.value);
    return usable;
}

/* Takes over the list, of NumPy's names or the caller's, which is NULL after an exception. */
static void offer_list(PythonHost *host, Suggestion *suggestion, PyObject *names, bool are_numpys,
                       bool called) {
    bool is_kept = names && PyList_Append(host->kept, names) == 0;
    for (Py_ssize_t index = 0; is_kept && index < PyList_GET_SIZE(names); index++) {
        PyObject *name = PyList_GET_ITEM(names, index);
        const char *text = PyUnicode_Check(name) ? PyUnicode_AsUTF8(name) : NULL;
        Suggestion nearer = *suggestion;
        if (text) {
            suggestion_offer(&nearer, text);
            suggestion->numpy_has_it |=
                are_numpys && strcmp(text, suggestion->name) == 0 &&
                PyCallable_Check(PyDict_GetItem(PyModule_GetDict(host->core->numpy), name));
        }
        if (nearer.best != suggestion->best &&
            (are_numpys ? numpy_ufunc(host, text) != NULL : is_usable(host, text, called))) {
            *suggestion = nearer;
        }
        PyErr_Clear();
    }
    PyErr_Clear();
    Py_XDECREF(names);
}

static void offer_names(Host *base, Suggestion *suggestion, bool called) {
    PythonHost *host = (PythonHost *)base;
    if (called) {
        offer_list(host, suggestion, PyDict_Keys(PyModule_GetDict(host->core->numpy)), true, true);
    }
    if (!suggestion->is_numpy) {
        offer_list(host, suggestion, scope_names(host->variables, host->globals), false, called);
    }
}

static bool take_type(const Host *host, PyObject *descriptor, Type *type) {
    return (PyArray_DescrCheck(descriptor) &&
            type_from_descriptor((PyArray_Descr *)descriptor, type)) ||
           error_set(
               ((const PythonHost *)host)->graph->error, ERROR_TYPE,
               "NumPy would do this on Python objects or another dtype that arrexpr does not take");
}

/* A weak number goes as its class to resolve_dtypes, and as a zero of it to result_type. */
static PyObject *dtype_arguments(int count, const Promotable *inputs, int length, bool as_class) {
    PyTypeObject *const classes[] = {NULL, NULL, &PyLong_Type, &PyFloat_Type, &PyComplex_Type};
    PyObject *tuple = PyTuple_New(length);
    for (int index = 0; tuple && index < length; index++) {
        PyObject *class = index < count ? (PyObject *)classes[inputs[index].weak] : NULL;
        PyObject *item = index >= count ? Py_NewRef(Py_None)
                         : !class       ? (PyObject *)descriptor_from_type(inputs[index].type)
                         : as_class     ? Py_NewRef(class)
                                        : PyObject_CallNoArgs(class);
        tuple_fill(&tuple, index, item);
    }
    return tuple;
}

/* numba compiles a loop when a call first needs one. A call on no elements computes nothing. */
static bool compile_loop(const Ufunc *ufunc, const Promotable *inputs) {
    int count = ufunc->ufunc->nin;
    bool all_weak = true;
    for (int index = 0; index < count; index++) {
        all_weak &= inputs[index].weak > NUMBER_BOOL;
    }
    PyObject *given = dtype_arguments(count, inputs, count, all_weak);
    PyObject *operands = given ? PyTuple_New(count) : NULL;
    for (int index = 0; operands && index < count; index++) {
        PyObject *item = PyTuple_GET_ITEM(given, index);
        tuple_fill(&operands, index,
                   all_weak || PyArray_DescrCheck(item)
                       ? call_python("numpy", "empty", Py_BuildValue("(iO)", 0, item))
                       : Py_NewRef(item));
    }
    PyObject *result = operands ? PyObject_CallObject(ufunc->object, operands) : NULL;
    Py_XDECREF(given);
    Py_XDECREF(operands);
    Py_XDECREF(result);
    return result != NULL;
}

static bool ask_numpy_to_resolve(Host *host, const Ufunc *ufunc, const Promotable *inputs,
                                 Type *types) {
    if (ufunc->object != (PyObject *)ufunc->ufunc && !compile_loop(ufunc, inputs)) {
        return fail(host);
    }
    PyObject *given = dtype_arguments(ufunc->ufunc->nin, inputs, ufunc->ufunc->nargs, true);
    PyObject *resolved =
        given ? PyObject_CallMethod((PyObject *)ufunc->ufunc, "resolve_dtypes", "(O)", given)
              : NULL;
    bool taken = resolved != NULL;
    if (!resolved) {
        fail(host);
    }
    for (int index = 0; taken && index < ufunc->ufunc->nargs; index++) {
        taken = take_type(host, PyTuple_GET_ITEM(resolved, index), &types[index]);
    }
    Py_XDECREF(given);
    Py_XDECREF(resolved);
    return taken;
}

static void remember(TypeMemo *memo, const void *key, size_t size, const Type *types, int count) {
    if (memo->arena.total > MOST_MEMO_BYTES) {
        arena_free(&memo->arena);
        *memo = (TypeMemo){0};
    }
    const Type *copy = arena_copy(&memo->arena, types, count, sizeof *types);
    if (copy && LIST_PUSH(&memo->arena, memo->answers, copy)) {
        dictionary_intern(&memo->numbers, &memo->arena, key, size, memo->answers.count - 1);
    }
}

static bool resolve(Host *base, const Function *function, const Promotable *inputs, Type *types) {
    const Ufunc *ufunc = (const Ufunc *)function;
    TypeMemo *memo = &((PythonHost *)base)->core->resolved;
    struct {
        const void *ufunc;
        Promotable inputs[MAX_ARGUMENTS];
    } key = {.ufunc = ufunc->ufunc};
    memcpy(key.inputs, inputs, function->inputs * sizeof *inputs);
    size_t size = sizeof key.ufunc + function->inputs * sizeof *inputs;
    int32_t known = dictionary_find(&memo->numbers, &key, size);
    if (known != ABSENT) {
        memcpy(types, memo->answers.items[known], ufunc->ufunc->nargs * sizeof *types);
        return true;
    }
    bool resolved = ask_numpy_to_resolve(base, ufunc, inputs, types);
    if (resolved && function->is_numpy) {
        remember(memo, &key, size, types, ufunc->ufunc->nargs);
    }
    return resolved;
}

static const Callee *watch_callee(PythonHost *host, Callee *callee, const char *name, Watch watch) {
    if (!callee || watch == WATCH_NONE) {
        return callee;
    }
    ErrorCell cell = {name, graph_reserve(host->graph, sizeof(int))};
    callee_watch(callee, watch, cell.offset);
    return cell.offset >= 0 && LIST_PUSH(host->graph->lasting, host->cells, cell) ? callee : NULL;
}

static const Callee *callee(Host *base, const Function *function, const Type *types, int output,
                            unsigned uniform, Watch watch) {
    PythonHost *host = (PythonHost *)base;
    PyUFuncObject *ufunc = ((const Ufunc *)function)->ufunc;
    CalleeKey key = {ufunc, (int16_t)output, (int16_t)watch, .uniform = uniform};
    memcpy(key.types, types, ufunc->nargs * sizeof *types);
    const void **item =
        item_for(host, &key, offsetof(CalleeKey, types) + ufunc->nargs * sizeof *types);
    if (item && !*item) {
        Callee *made =
            ufunc_callee(host->core, host->graph->lasting, ((const Ufunc *)function)->object, ufunc,
                         function->is_numpy, types, output, uniform);
        *item = watch_callee(host, made, ufunc->name, watch);
    }
    return item ? *item : NULL;
}

static const Callee *find_cast(Host *base, Type from, Type to, Watch watch) {
    PythonHost *host = (PythonHost *)base;
    CalleeKey key = {.watch = (int16_t)watch, .types = {from, to}};
    const void **item = item_for(host, &key, offsetof(CalleeKey, types) + 2 * sizeof(Type));
    if (item && !*item) {
        *item = watch_callee(host, cast_callee(host->core, host->graph->lasting, from, to), "cast",
                             watch);
    }
    return item ? *item : NULL;
}

static bool promote(Host *base, int count, const Promotable *inputs, Type *result) {
    bool all_same = true;
    for (int index = 0; index < count; index++) {
        all_same &= !inputs[index].weak && type_equal(inputs[index].type, inputs[0].type);
    }
    if (all_same) {
        *result = inputs[0].type;
        return true;
    }
    PyObject *function = PyObject_GetAttrString(((PythonHost *)base)->core->numpy, "result_type");
    PyObject *given = function ? dtype_arguments(count, inputs, count, false) : NULL;
    PyObject *common = given ? PyObject_CallObject(function, given) : NULL;
    bool taken = common ? take_type(base, common, result) : fail(base);
    Py_XDECREF(function);
    Py_XDECREF(given);
    Py_XDECREF(common);
    return taken;
}

static bool can_cast(Host *base, Type from, Type to, Casting casting) {
    static const NPY_CASTING rules[] = {NPY_NO_CASTING, NPY_EQUIV_CASTING, NPY_SAFE_CASTING,
                                        NPY_SAME_KIND_CASTING, NPY_UNSAFE_CASTING};
    PyArray_Descr *source = descriptor_from_type(from);
    PyArray_Descr *target = source ? descriptor_from_type(to) : NULL;
    bool allowed = target ? PyArray_CanCastTypeTo(source, target, rules[casting]) : fail(base);
    Py_XDECREF(source);
    Py_XDECREF(target);
    return allowed;
}

static bool find_type(Host *base, const char *name, Type *type) {
    (void)base;
    /* NumPy hands records and subarrays to Python's parser, and crashes on a unit such as s/0. */
    if (strpbrk(name, ",(/")) {
        return false;
    }
    PyArray_Descr *descriptor = NULL;
    PyObject *string = PyUnicode_FromString(name);
    bool found = string && PyArray_DescrConverter(string, &descriptor) &&
                 type_from_descriptor(descriptor, type);
    PyErr_Clear();
    Py_XDECREF(string);
    Py_XDECREF(descriptor);
    return found;
}

static bool read_time(Host *base, Kind kind, const char *text, const char *unit, Type *type,
                      int64_t *ticks) {
    PyObject *time =
        call_python("numpy", kind == KIND_DATETIME ? "datetime64" : "timedelta64",
                    unit ? Py_BuildValue("(ss)", text, unit) : Py_BuildValue("(s)", text));
    PyObject *descriptor = time ? (PyObject *)PyArray_DescrFromScalar(time) : NULL;
    bool taken = descriptor ? take_type(base, descriptor, type) : fail(base);
    if (taken) {
        PyArray_ScalarAsCtype(time, ticks);
    }
    Py_XDECREF(time);
    Py_XDECREF(descriptor);
    return taken;
}

static NumberBook *book_of(Host *host) {
    return ((PythonHost *)host)->book;
}

static Number literal(Host *host, NodeKind kind, const char *text) {
    return book_literal(book_of(host), kind, text);
}

static Number integer(Host *host, int64_t value) {
    return book_add(book_of(host), PyLong_FromLongLong(value), -1);
}

static Number combine(Host *host, Operator operator, Number a, Number b, const Check **deferred) {
    return book_combine(book_of(host), operator, a, b, deferred);
}

static int64_t ask(Host *host, Number number, Question question, Type type) {
    return book_ask(book_of(host), number, question, type);
}

static bool convert(Host *host, Number number, Type type, void *bytes, ptrdiff_t offset) {
    return book_convert(book_of(host), number, type, bytes, offset);
}

void host_start(PythonHost *host, Core *core, Graph *graph, NumberBook *book, PyObject *kept) {
    *host = (PythonHost){{find_function, offer_names, resolve, callee, find_cast, promote, can_cast,
                          find_type, read_time, literal, integer, combine, ask, convert},
                         core,
                         graph,
                         book,
                         .kept = kept};
    graph->host = &host->host;
}

static const Function *any_function(Host *base, const char *name) {
    static const Function found = {0};
    return numpy_ufunc((PythonHost *)base, name) ? &found : NULL;
}

bool host_is_builtin(Core *core, const char *name, bool as_value) {
    Error error;
    error_clear(&error);
    Graph graph = {.error = &error};
    PythonHost host = {
        {.find_function = any_function, .find_type = find_type}, core, .graph = &graph};
    return as_value ? is_builtin_value(&host.host, name) : is_builtin_function(&host.host, name);
}
