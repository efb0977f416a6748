#include "python/host/numbers.h"

#include "base/memory.h"
#include "python/host/arithmetic.h"

enum { FEW_NUMBERS = 64 };

NumberKind number_kind(PyObject *object) {
    return PyFloat_CheckExact(object)     ? NUMBER_FLOAT
           : PyLong_CheckExact(object)    ? NUMBER_INTEGER
           : PyBool_Check(object)         ? NUMBER_BOOL
           : PyComplex_CheckExact(object) ? NUMBER_COMPLEX
                                          : NUMBER_NONE;
}

static Number add_entry(NumberBook *book, NumberEntry entry) {
    if (!entry.value) {
        error_from_python(book->arena->error);
        return (Number){0};
    }
    entry.number.kind = number_kind(entry.value);
    entry.number.id = book->entries.count;
    if (!LIST_PUSH(book->arena, book->entries, entry)) {
        Py_DECREF(entry.value);
        return (Number){0};
    }
    return entry.number;
}

Number book_add(NumberBook *book, PyObject *value, int32_t operand) {
    return add_entry(book,
                     (NumberEntry){value, {.varies = operand >= 0}, operand, .a = -1, .b = -1});
}

Number book_literal(NumberBook *book, NodeKind kind, const char *text) {
    if (kind == NODE_TRUE || kind == NODE_FALSE) {
        return book_add(book, PyBool_FromLong(kind == NODE_TRUE), -1);
    }
    if (kind == NODE_INTEGER) {
        return book_add(book, PyLong_FromString(text, NULL, 0), -1);
    }
    double value = PyOS_string_to_double(text, NULL, NULL);
    return book_add(book,
                    PyErr_Occurred()         ? NULL
                    : kind == NODE_IMAGINARY ? PyComplex_FromDoubles(0, value)
                                             : PyFloat_FromDouble(value),
                    -1);
}

static PyObject *use(NumberBook *book, Number number) {
    if (!number.kind) {
        return NULL;
    }
    book->entries.items[number.id].is_used = true;
    return book->entries.items[number.id].value;
}

static const Check *defer(NumberBook *book) {
    Error failure;
    error_clear(&failure);
    error_from_python(&failure);
    Check check = {failure.kind,
                   arena_string(book->arena, failure.message, strlen(failure.message))};
    return arena_copy(book->arena, &check, 1, sizeof check);
}

Number book_combine(NumberBook *book, Operator operator, Number a, Number b,
                    const Check **deferred) {
    NumberEntry entry = {python_operate(operator, use(book, a), use(book, b)),
                         {.varies = a.varies || b.varies},
                         -1,
                         operator,
                         a.id,
                         b.kind ? b.id : -1,
                         .is_used = true};
    if (!entry.value && !PyErr_Occurred()) {
        error_set(book->arena->error, ERROR_EXPRESSION, "this integer would have more than %d bits",
                  MAX_INTEGER_BITS);
        return (Number){0};
    }
    if (!entry.value && deferred &&
        (PyErr_ExceptionMatches(PyExc_ArithmeticError) ||
         PyErr_ExceptionMatches(PyExc_ValueError))) {
        *deferred = defer(book);
        bool is_whole = a.kind <= NUMBER_INTEGER && b.kind <= NUMBER_INTEGER &&
                        operator != OPERATOR_DIVIDE && operator != OPERATOR_POWER;
        entry.value = is_whole ? PyLong_FromLong(0) : PyFloat_FromDouble(0);
        entry.failed = true;
    }
    return add_entry(book, entry);
}

int64_t book_ask(NumberBook *book, Number number, Question question, Type type) {
    int64_t answer = python_answer(use(book, number), question, type, number.varies);
    if (number.varies) {
        (void)LIST_PUSH(book->arena, book->guards,
                        (NumberGuard){number.id, question, type, answer});
    }
    return answer;
}

bool book_convert(NumberBook *book, Number number, Type type, void *bytes, ptrdiff_t offset) {
    if (!python_convert(use(book, number), type, bytes)) {
        return error_from_python(book->arena->error);
    }
    return !number.varies ||
           LIST_PUSH(book->arena, book->conversions, (NumberConversion){number.id, type, offset});
}

static bool is_replayed(const NumberEntry *entry) {
    return entry->number.varies && entry->is_used;
}

bool book_varies(const NumberBook *book) {
    for (int32_t index = 0; index < book->entries.count; index++) {
        if (is_replayed(&book->entries.items[index])) {
            return true;
        }
    }
    return false;
}

/* NULL if it does not come out as it did. */
static PyObject *recompute(const NumberEntry *entry, PyObject *const *values) {
    PyObject *value =
        python_operate(entry->operator, values[entry->a], entry->b < 0 ? NULL : values[entry->b]);
    if (entry->failed && !value && PyErr_Occurred()) {
        PyErr_Clear();
        return Py_NewRef(entry->value);
    }
    if (value && (entry->failed || number_kind(value) != entry->number.kind)) {
        Py_CLEAR(value);
    }
    return value;
}

static bool check_and_convert(const NumberBook *book, PyObject *const *values, char *scalars) {
    for (int32_t index = 0; index < book->guards.count; index++) {
        const NumberGuard *guard = &book->guards.items[index];
        if (python_answer(values[guard->id], guard->question, guard->type, true) != guard->answer) {
            return false;
        }
    }
    for (int32_t index = 0; index < book->conversions.count; index++) {
        const NumberConversion *conversion = &book->conversions.items[index];
        if (!python_convert(values[conversion->id], conversion->type,
                            scalars + conversion->offset)) {
            return false;
        }
    }
    return true;
}

bool book_replay(const NumberBook *book, NumberReader *read, const void *context, char *scalars) {
    PyObject *few[FEW_NUMBERS];
    const NumberEntry *entries = book->entries.items;
    int32_t count = book->entries.count;
    PyObject **values =
        count <= FEW_NUMBERS ? few : (PyObject **)memory_allocate(count * sizeof(PyObject *));
    int32_t done = 0;
    for (; values && done < count; done++) {
        const NumberEntry *entry = &entries[done];
        values[done] = !is_replayed(entry)   ? entry->value
                       : entry->operand >= 0 ? read(context, entry->operand)
                                             : recompute(entry, values);
        if (!values[done]) {
            break;
        }
    }
    bool applies = values && done == count && check_and_convert(book, values, scalars);
    while (done-- > 0) {
        if (is_replayed(&entries[done])) {
            Py_DECREF(values[done]);
        }
    }
    if (values != few) {
        memory_free((void *)values);
    }
    if (!applies) {
        PyErr_Clear(); /* lowering anew raises it again, with its place in the text */
    }
    return applies;
}

void book_clear(NumberBook *book) {
    for (int32_t index = 0; index < book->entries.count; index++) {
        Py_DECREF(book->entries.items[index].value);
    }
    book->entries.count = 0;
}
