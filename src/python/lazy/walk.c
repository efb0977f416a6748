/* Puts a graph's nodes in order. */
#include "python/lazy/graph.h"

/* What makes two nodes count as one. */
typedef struct {
    const void *name, *object;
} Identity;

typedef struct {
    ListedNode entry;
    int32_t done; /* how many of its arguments have numbers */
} Visit;

typedef struct {
    const Core *core;
    Walk *walk;
    Dictionary numbers;
    LIST(Visit) stack;
} Search;

/* False for a node that cannot be met twice, since one reference is all that it has. Two variables
 * of a fused region stay apart, as they may differ in the next call. */
static bool identify(const Core *core, const LazyNode *node, Identity *identity) {
    bool is_by_value = node_is_leaf(core, node) && !node->variable;
    *identity = (Identity){node->name, is_by_value ? (const void *)node->value : node};
    return is_by_value || Py_REFCNT(node) > 1;
}

static bool enter(Search *search, LazyNode *node) {
    Arena *arena = &search->walk->arena;
    int32_t *arguments = Py_SIZE(node) ? ARENA_NEW(arena, int32_t, Py_SIZE(node)) : NULL;
    return (arguments || !Py_SIZE(node)) &&
           LIST_PUSH(arena, search->stack, (Visit){{node, arguments}, 0});
}

/* Gives the node on top of the stack the next argument's number. */
static void supply(Search *search, int32_t number) {
    Visit *visit = &search->stack.items[search->stack.count - 1];
    visit->entry.arguments[visit->done++] = number;
}

static bool leave(Search *search) {
    Walk *walk = search->walk;
    ListedNode entry = search->stack.items[--search->stack.count].entry;
    int32_t number = walk->nodes.count;
    if (search->stack.count) {
        supply(search, number);
    }
    walk->leaf_count += node_is_leaf(search->core, entry.node);
    Identity identity;
    return LIST_PUSH(&walk->arena, walk->nodes, entry) &&
           (!identify(search->core, entry.node, &identity) ||
            dictionary_intern(&search->numbers, &walk->arena, &identity, sizeof identity, number) !=
                ABSENT);
}

static bool advance(Search *search) {
    const Visit *visit = &search->stack.items[search->stack.count - 1];
    if (visit->done == Py_SIZE(visit->entry.node)) {
        return leave(search);
    }
    LazyNode *argument = visit->entry.node->arguments[visit->done];
    Identity identity;
    int32_t number = identify(search->core, argument, &identity)
                         ? dictionary_find(&search->numbers, &identity, sizeof identity)
                         : ABSENT;
    if (number == ABSENT) {
        return enter(search, argument);
    }
    supply(search, number);
    return true;
}

bool walk_graph(Walk *walk, const Core *core, LazyNode *root) {
    Search search = {core, .walk = walk};
    bool fine = enter(&search, root);
    while (fine && search.stack.count) {
        fine = advance(&search);
    }
    return fine || PyErr_NoMemory();
}

static PyObject *describe_entry(const ListedNode *entry) {
    PyObject *numbers = PyTuple_New(Py_SIZE(entry->node));
    for (Py_ssize_t index = 0; numbers && index < Py_SIZE(entry->node); index++) {
        tuple_fill(&numbers, index, PyLong_FromLong(entry->arguments[index]));
    }
    return numbers ? Py_BuildValue("(ON)", entry->node, numbers) : NULL;
}

static PyObject *list_nodes(PyObject *module, PyObject *root) {
    const Core *core = core_of(module);
    Walk walk = {0};
    PyObject *nodes = check_nodes(core, 1, &root) && walk_graph(&walk, core, (LazyNode *)root)
                          ? PyTuple_New(walk.nodes.count)
                          : NULL;
    for (int32_t number = 0; nodes && number < walk.nodes.count; number++) {
        tuple_fill(&nodes, number, describe_entry(&walk.nodes.items[number]));
    }
    arena_free(&walk.arena);
    return nodes;
}

PyMethodDef walk_methods[] = {
    {"list_nodes", list_nodes, METH_O,
     "list_nodes($module, root, /)\n--\n\n"
     "The nodes that the root needs, in order, each with the numbers of its arguments."},
    {NULL, NULL, 0, NULL},
};
