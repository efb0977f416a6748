#include "python/call/source.h"

#include "python/call/footprint.h"
#include "python/call/prepared.h"
#include "python/call/scope.h"

enum { MOST_SOURCES = 512, MOST_SOURCE_BYTES = 16 << 20 };

static void release_object(void *object) {
    Py_DECREF((PyObject *)object);
}

static void source_dealloc(PyObject *object) {
    Source *source = (Source *)object;
    PyTypeObject *type = Py_TYPE(object);
    PyObject_GC_UnTrack(object);
    while (source->prepared_count) {
        prepared_evict(source->prepared[0]);
    }
    for (int index = 0; index < source->formula_count; index++) {
        syntax_free(&source->formulas[index].syntax);
    }
    if (source->free_detail) {
        source->free_detail(source->detail);
    }
    Py_XDECREF(source->positions);
    arena_free(&source->arena);
    type->tp_free(object);
    Py_DECREF(type);
}

/* The module holds its sources and they hold it, through their type. */
static int source_traverse(PyObject *object, visitproc visit, void *arg) {
    const Source *source = (const Source *)object;
    Py_VISIT(Py_TYPE(object));
    if (source->free_detail == release_object) {
        Py_VISIT(source->detail); /* which may hold another source */
    }
    return 0;
}

PyType_Spec source_spec = {
    .name = "arrexpr._core.Source",
    .basicsize = sizeof(Source),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_IMMUTABLETYPE |
             Py_TPFLAGS_HAVE_GC,
    .slots = (PyType_Slot[]){{Py_tp_dealloc, (void *)source_dealloc},
                             {Py_tp_traverse, (void *)source_traverse},
                             {0, NULL}},
};

Source *source_new(const Core *core, Lowering *lower) {
    Source *source = (Source *)PyType_GenericAlloc((PyTypeObject *)core->source_type, 0);
    if (source) {
        source->lower = lower;
        source->positions = PyDict_New();
        if (!source->positions) {
            Py_CLEAR(source);
        }
    }
    return source;
}

void source_keep(Source *source, PyObject *object) {
    source->detail = Py_NewRef(object);
    source->free_detail = release_object;
}

static const char *normalise_name(Arena *arena, const char *name, size_t length) {
    PyObject *typed = PyUnicode_DecodeUTF8(name, (Py_ssize_t)length, NULL);
    PyObject *normal =
        typed && PyUnicode_IsIdentifier(typed)
            ? call_python("unicodedata", "normalize", Py_BuildValue("(sO)", "NFKC", typed))
            : NULL;
    const char *text = normal ? PyUnicode_AsUTF8(normal) : NULL;
    text = text ? arena_string(arena, text, strlen(text)) : NULL;
    if (PyErr_Occurred()) {
        error_from_python(arena->error);
    }
    Py_XDECREF(typed);
    Py_XDECREF(normal);
    return text;
}

static bool is_reserved(const char *name, const char *const *reserved) {
    while (reserved && *reserved && strcmp(*reserved, name) != 0) {
        reserved++;
    }
    return reserved && *reserved;
}

/* The name's position, which a new one gets at the end; -1 after an exception. */
static int32_t name_position(Source *source, const char *text) {
    PyObject *name = scope_name(text);
    PyObject *next = name ? PyLong_FromLong(source->names.count) : NULL;
    PyObject *known = next ? PyDict_SetDefault(source->positions, name, next) : NULL;
    int32_t position = known ? (int32_t)PyLong_AsLong(known) : -1;
    if (position == source->names.count &&
        !LIST_PUSH(&source->arena, source->names, (FreeName){name, .text = text})) {
        position = -1;
        PyErr_NoMemory();
    }
    Py_XDECREF(name);
    Py_XDECREF(next);
    return position;
}

static bool list_names(Core *core, Source *source, Formula *formula, const char *const *reserved) {
    formula->positions = ARENA_NEW(&source->arena, int32_t, formula->syntax.symbols.count);
    if (!formula->positions) {
        return PyErr_NoMemory();
    }
    for (int32_t number = 0; number < formula->syntax.symbols.count; number++) {
        const Symbol *symbol = &formula->syntax.symbols.items[number];
        bool is_free =
            symbol->flags & (SYMBOL_READ | SYMBOL_CALLED | SYMBOL_TARGET | SYMBOL_OPTIONAL) &&
            !is_reserved(symbol->name, reserved);
        int32_t position = is_free ? name_position(source, symbol->name) : -1;
        formula->positions[number] = position;
        if (position >= 0) {
            FreeName *name = &source->names.items[position];
            name->is_read |= (symbol->flags & SYMBOL_READ) != 0;
            name->is_builtin |=
                symbol->flags & SYMBOL_CALLED && host_is_builtin(core, symbol->name, false);
        }
        if (PyErr_Occurred()) {
            return false;
        }
    }
    return true;
}

const char *source_characters(const Core *core, PyObject *text, Py_ssize_t *length) {
    const char *characters = PyUnicode_AsUTF8AndSize(text, length);
    if (!characters && PyErr_ExceptionMatches(PyExc_UnicodeError)) {
        PyErr_SetString(core->expression_error,
                        "the text holds a lone surrogate, which is no character");
    }
    return characters;
}

bool source_parse(Core *core, Source *source, PyObject *text, ParseOptions options,
                  const char *const *reserved) {
    Error error;
    error_clear(&error);
    Py_ssize_t length = 0;
    const char *characters = source_characters(core, text, &length);
    if (!characters) {
        return false;
    }
    Formula *formula = &source->formulas[source->formula_count++];
    options.normalise = normalise_name;
    options.is_method = is_method;
    source->size += (size_t)length;
    return syntax_parse(&formula->syntax, characters, (size_t)length, &options, &error)
               ? list_names(core, source, formula, reserved)
               : raise_error(core, &error) != NULL;
}

static void measure(const Core *core, Source *source, PyObject *key) {
    source->footprint += sizeof *source + source->arena.total + footprint_of(core, key);
    for (int index = 0; index < source->formula_count; index++) {
        source->footprint += source->formulas[index].syntax.arena.total;
    }
    PyObject *name = NULL;
    PyObject *position = NULL;
    for (Py_ssize_t at = 0; PyDict_Next(source->positions, &at, &name, &position);) {
        source->footprint += footprint_of(core, name) + footprint_of(core, position);
    }
}

/* Dicts keep their order, so the first entry is the oldest. */
bool source_uncache(Core *core, const Source *source) {
    PyObject *key = NULL;
    PyObject *cached = NULL;
    for (Py_ssize_t at = 0; PyDict_Next(core->sources, &at, &key, &cached);) {
        if (!source || cached == (const PyObject *)source) {
            core->source_bytes -= ((Source *)cached)->footprint;
            Py_INCREF(key);
            int status = PyDict_DelItem(core->sources, key);
            Py_DECREF(key);
            return status == 0;
        }
    }
    return true;
}

static bool make_room(Core *core, size_t bytes) {
    bool removed = true;
    while (removed && PyDict_GET_SIZE(core->sources) &&
           (PyDict_GET_SIZE(core->sources) >= MOST_SOURCES ||
            core->source_bytes + bytes > MOST_SOURCE_BYTES)) {
        removed = source_uncache(core, NULL);
    }
    return removed;
}

Source *source_cached(Core *core, PyObject *key, SourceMaker *make) {
    PyObject *cached = PyDict_GetItemWithError(core->sources, key);
    if (cached || PyErr_Occurred()) {
        return (Source *)Py_XNewRef(cached);
    }
    Source *made = make(core, key);
    if (made) {
        measure(core, made, key);
    }
    if (!made || made->footprint > MOST_SOURCE_BYTES) {
        return made;
    }
    /* Another thread may have cached one in the meantime. */
    cached = make_room(core, made->footprint)
                 ? PyDict_SetDefault(core->sources, key, (PyObject *)made)
                 : NULL;
    core->source_bytes += cached == (PyObject *)made ? made->footprint : 0;
    Py_XINCREF(cached);
    Py_DECREF(made);
    return (Source *)cached;
}

PyObject *exact_text(PyObject *text, const char *what) {
    return PyUnicode_Check(text) ? PyUnicode_FromObject(text)
                                 : PyErr_Format(PyExc_TypeError, "%s must be a str, not %.100s",
                                                what, Py_TYPE(text)->tp_name);
}
