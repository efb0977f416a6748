#include "python/call/lowering.h"

#include "cpu/routine/plan.h"
#include "graph/rebuild.h"
#include "rewrite/rewrite.h"
#include "schedule/scheduler.h"

static bool check_graph(void *log, Graph *graph, const char *name) {
    const char *fault = graph_find_fault(graph);
    Text text = {.arena = graph->arena};
    if ((fault || log != Py_None) && !graph_print(graph, &text)) {
        return false;
    }
    if (fault) {
        PyErr_Format(PyExc_SystemError, "after '%s' the graph breaks a rule: %s\n%s", name, fault,
                     text_string(&text));
    } else if (log != Py_None) {
        PyObject *entry = Py_BuildValue("(ss)", name, text_string(&text));
        (void)(entry && PyList_Append(log, entry));
        Py_XDECREF(entry);
    }
    return !PyErr_Occurred() || error_from_python(graph->error);
}

bool request_schedule(const Request *request, Graph *graph, Overlap overlap, Schedule *schedule) {
    bool in_chunks = request->givens.has_placeholder;
    PyObject *log = Py_XNewRef(request->core->rewrite_log);
    RewriteOptions options = {cpu_device(settings_now().isa), overlap, in_chunks,
                              log ? check_graph : NULL, log};
    bool made = graph_rewrite(graph, &options) &&
                graph_schedule(graph, (ScheduleOptions){overlap, in_chunks}, schedule);
    Py_XDECREF(log);
    return made;
}

PyObject *describe_request(Request *request, Describer *describe) {
    PyObject *kept = PyList_New(0);
    if (!kept) {
        return NULL;
    }
    Error error;
    error_clear(&error);
    Arena arena = {.error = &error};
    NumberBook book = {.arena = &arena};
    Graph graph = {&arena, &arena, &error, .watches = request->watches, .is_chunked = true};
    PythonHost host;
    host_start(&host, request->core, &graph, &book, kept);
    host.variables = request->variables;
    host.globals = request->globals;
    const Argument *arguments = givens_arguments(&request->givens, &host);
    PyObject *description = arguments ? describe(&host, request, arguments) : NULL;
    if (!description) {
        raise_error(request->core, &error);
    }
    book_clear(&book);
    arena_free(&arena);
    Py_DECREF(kept);
    return description;
}

static PyObject *check_rewrites(PyObject *module, PyObject *log) {
    if (log != Py_None && !PyList_CheckExact(log)) {
        return PyErr_Format(PyExc_TypeError, "check_rewrites takes a list or None");
    }
    Py_XSETREF(core_of(module)->rewrite_log, Py_NewRef(log));
    Py_RETURN_NONE;
}

PyMethodDef lowering_methods[] = {
    {"check_rewrites", check_rewrites, METH_O,
     "For tests: from now on, verifies each new graph after every rewrite. Given a list rather "
     "than None, also appends each rewrite's name and the graph's text."},
    {NULL, NULL, 0, NULL},
};
