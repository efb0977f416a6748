/* The graph behind lazy arrays. A node is an immutable Python object that owns its arguments.
 * Functions here borrow what they are given, and return a new reference or NULL with an exception.
 * None recurses along the graph, since a graph may be of any depth. */
#pragma once

#include "python/lazy/lazy.h"

/* The nodes of front/lazy/recipe.h that C makes. An operator's number is its Operator. */
enum {
    LAZY_OPERAND = OPERATOR_COUNT,
    LAZY_SETTING,
    LAZY_ELLIPSIS,
    LAZY_UFUNC,
    LAZY_ITEM,
    LAZY_TUPLE,
    LAZY_LIST,
    LAZY_FIRST,
    LAZY_NAME_COUNT,
};

static inline PyObject *node_name(const Core *core, int number) {
    return PyTuple_GET_ITEM(core->node_names, number);
}

typedef struct LazyNode LazyNode;

struct LazyNode {
    PyObject_VAR_HEAD PyObject *name;
    PyObject *keywords; /* the names of the last arguments, or NULL */
    PyObject *value;    /* a leaf's object, or NULL */
    /* All that another node's layout can depend on. It is a tuple only for an array, whose shape
     * and dtype it holds, and NULL for a tuple, a list or a root. An extent that depends on the
     * data is None. */
    PyObject *kind;
    PyObject *variable;    /* of a leaf that a fused region fills anew at each call: its number */
    PyObject *error_state; /* from strict_error_state when it or an argument was made, or NULL */
    LazyNode *next_to_free;
    LazyNode *arguments[];
};

/* What user code holds in place of a value. */
typedef struct {
    PyObject_HEAD LazyNode *node;
} Deferred;

/* nodes.c */

extern PyType_Spec node_spec;
extern PyMethodDef node_methods[];

static inline bool node_is(const Core *core, const LazyNode *node, int number) {
    return node->name == node_name(core, number);
}

static inline bool node_is_leaf(const Core *core, const LazyNode *node) {
    return node_is(core, node, LAZY_OPERAND) || node_is(core, node, LAZY_SETTING);
}

static inline bool node_is_array(const LazyNode *node) {
    return node->kind && PyTuple_CheckExact(node->kind);
}

/* False with a TypeError unless all are nodes. */
bool check_nodes(const Core *core, Py_ssize_t count, PyObject *const *objects);

/* A node with no kind yet. `keywords` may be NULL. */
LazyNode *lazy_node_new(const Core *core, PyObject *name, Py_ssize_t count,
                        LazyNode *const *arguments, PyObject *keywords);

/* The node of what is deferred, or else a leaf for a Python number or anything like an array. */
LazyNode *node_of_operand(const Core *core, PyObject *object);

/* For a ufunc, or an axis, a dtype, a subscript or the like, made of Python's own types. */
LazyNode *node_of_setting(const Core *core, PyObject *object);

/* apply.c */

extern PyMethodDef apply_methods[];

/* A node that knows its layout, a tuple of nodes for a ufunc with several results, or the error
 * that NumPy would raise. None if the layout depends on a length that only the data can tell. */
PyObject *node_apply(Core *core, PyObject *name, Py_ssize_t count, LazyNode *const *arguments,
                     PyObject *keywords);

/* walk.c */

typedef struct {
    LazyNode *node;     /* borrowed from the root */
    int32_t *arguments; /* the numbers of earlier nodes */
} ListedNode;

/* The nodes that a root needs, each once and after its arguments. Leaves that hold one object are
 * one node, so an array that is used twice is loaded once. */
typedef struct {
    Arena arena;
    LIST(ListedNode) nodes;
    int32_t leaf_count;
} Walk;

extern PyMethodDef walk_methods[];

/* Fills a zeroed Walk. False with an exception. Free its arena either way. */
bool walk_graph(Walk *walk, const Core *core, LazyNode *root);

/* recipes.c */

extern PyMethodDef recipe_methods[];

/* The result's shape and dtype, or a tuple of such pairs if it is a tuple. It lowers the graph, but
 * runs nothing. */
PyObject *describe_layouts(Core *core, LazyNode *root);
