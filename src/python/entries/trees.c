/* A formula's tree for the package's Python, which gives it another library's meaning. */
#include "python/entries/entries.h"

const char list_formula_doc[] =
    "list_formula($module, text, /)\n--\n\n"
    "The nodes of a formula's tree, each after its children, as in arrexpr/_trees.py.";

static const char *const kind_names[NODE_BLOCK + 1] = {
    [NODE_INTEGER] = "constant", [NODE_FLOAT] = "constant",      [NODE_IMAGINARY] = "constant",
    [NODE_STRING] = "constant",  [NODE_BYTES] = "constant",      [NODE_TRUE] = "constant",
    [NODE_FALSE] = "constant",   [NODE_NONE] = "constant",       [NODE_ELLIPSIS] = "constant",
    [NODE_NAME] = "name",        [NODE_METHOD] = "method",       [NODE_NUMPY_NAME] = "numpy",
    [NODE_UNARY] = "operator",   [NODE_BINARY] = "operator",     [NODE_CHAIN] = "chain",
    [NODE_LINK] = "link",        [NODE_IN] = "member",           [NODE_CONDITIONAL] = "conditional",
    [NODE_CALL] = "call",        [NODE_KEYWORD] = "keyword",     [NODE_ATTRIBUTE] = "attribute",
    [NODE_ASTYPE] = "astype",    [NODE_SUBSCRIPT] = "subscript", [NODE_SLICE] = "slice",
    [NODE_TUPLE] = "tuple",      [NODE_LIST] = "list",           [NODE_ASSIGN] = "assign",
    [NODE_BLOCK] = "block",
};

static PyObject *name_of(const Syntax *syntax, const Node *node) {
    return PyUnicode_FromString(node->kind == NODE_NAME ? syntax->symbols.items[node->symbol].name
                                                        : node->text);
}

static PyObject *real_number(const Core *core, const Node *node) {
    double value = PyOS_string_to_double(node->text, NULL, NULL);
    return PyErr_Occurred()               ? NULL
           : node->kind == NODE_IMAGINARY ? PyComplex_FromDoubles(0, value)
           : node->flags & NODE_FLOAT_SUFFIX
               ? PyObject_CallMethod(core->numpy, "float32", "d", value)
               : PyFloat_FromDouble(value);
}

static PyObject *target_names(const Syntax *syntax, const Node *target) {
    if (target->kind == NODE_NAME) {
        return name_of(syntax, target);
    }
    PyObject *names = PyTuple_New(target->count);
    for (int32_t index = 0; names && index < target->count; index++) {
        tuple_fill(&names, index, name_of(syntax, target->children[index]));
    }
    return names;
}

static PyObject *detail_of(const Core *core, const Syntax *syntax, const Node *node) {
    switch (node->kind) {
    case NODE_INTEGER:
        return PyLong_FromString(node->text, NULL, 0);
    case NODE_FLOAT:
    case NODE_IMAGINARY:
        return real_number(core, node);
    case NODE_STRING:
        return PyUnicode_DecodeUTF8(node->text, node->length, "surrogatepass");
    case NODE_BYTES:
        return PyBytes_FromStringAndSize(node->text, node->length);
    case NODE_TRUE:
    case NODE_FALSE:
        return PyBool_FromLong(node->kind == NODE_TRUE);
    case NODE_ELLIPSIS:
        return Py_NewRef(Py_Ellipsis);
    case NODE_NAME:
    case NODE_METHOD:
    case NODE_NUMPY_NAME:
    case NODE_KEYWORD:
    case NODE_ATTRIBUTE:
        return name_of(syntax, node);
    case NODE_UNARY:
    case NODE_BINARY:
    case NODE_LINK:
    case NODE_IN:
        return PyUnicode_FromString(operator_spelling(node->operator));
    case NODE_CALL:
        return Py_BuildValue("(sN)", kind_names[node->children[0]->kind],
                             name_of(syntax, node->children[0]));
    case NODE_SUBSCRIPT:
        return PyBool_FromLong(node->flags & NODE_HAS_COMMA);
    case NODE_ASSIGN:
        return target_names(syntax, node->children[0]);
    default:
        return Py_NewRef(Py_None);
    }
}

/* Visiting a node and then its children from the last gives the wanted order backwards. */
static PyObject *list_nodes(const Core *core, const Syntax *syntax, Arena *arena) {
    LIST(const Node *) pending = {0};
    PyObject *nodes = LIST_PUSH(arena, pending, syntax->root) ? PyList_New(0) : PyErr_NoMemory();
    while (nodes && pending.count) {
        const Node *node = pending.items[--pending.count];
        int32_t first = node->kind == NODE_CALL || node->kind == NODE_ASSIGN;
        PyObject *item =
            Py_BuildValue("(sNiii)", kind_names[node->kind], detail_of(core, syntax, node),
                          node->count - first, node->start, node->end);
        bool listed = item && PyList_Append(nodes, item) == 0;
        for (int32_t child = first; listed && child < node->count; child++) {
            listed = LIST_PUSH(arena, pending, node->children[child]) || PyErr_NoMemory();
        }
        Py_XDECREF(item);
        if (!listed) {
            Py_CLEAR(nodes);
        }
    }
    if (nodes && PyList_Reverse(nodes) < 0) {
        Py_CLEAR(nodes);
    }
    return nodes;
}

static Source *make_source(Core *core, PyObject *key) {
    Source *source = source_new(core, NULL);
    if (source && !source_parse(core, source, PyTuple_GET_ITEM(key, 0), (ParseOptions){0}, NULL)) {
        Py_CLEAR(source);
    }
    return source;
}

PyObject *list_formula(PyObject *module, PyObject *text) {
    Core *core = core_of(module);
    PyObject *exact = exact_text(text, "expr");
    /* In a tuple, the key is not that of `evaluate`'s source, which refuses more. */
    PyObject *key = exact ? Py_BuildValue("(N)", exact) : NULL;
    Source *source = key ? source_cached(core, key, make_source) : NULL;
    Arena arena = {0};
    PyObject *nodes = source ? list_nodes(core, &source->formulas->syntax, &arena) : NULL;
    arena_free(&arena);
    Py_XDECREF(source);
    Py_XDECREF(key);
    return nodes;
}
