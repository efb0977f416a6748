/* Lowers a request and describes the graph to Python. */
#include "python/chunks/outline.h"

#include "python/host/callees.h"
#include "python/settings.h"

static PyObject *tuple_of_integers(int count, const ptrdiff_t *integers) {
    PyObject *tuple = PyTuple_New(count);
    for (int index = 0; tuple && index < count; index++) {
        tuple_fill(&tuple, index, PyLong_FromSsize_t(integers[index]));
    }
    return tuple;
}

static PyObject *describe_array(const Givens *givens, const Tensor *tensor) {
    const Given *given = &givens->items[tensor->buffer];
    if (given_is_placeholder(given)) {
        return Py_NewRef(given->array);
    }
    PyObject *view = PyArray_NewFromDescr(
        &PyArray_Type, (PyArray_Descr *)Py_NewRef(PyArray_DESCR(given->array)), tensor->rank,
        tensor->shape, tensor->strides, PyArray_BYTES(given->array) + tensor->offset, 0, NULL);
    if (view && PyArray_SetBaseObject((PyArrayObject *)view, Py_NewRef(given->array)) < 0) {
        Py_CLEAR(view);
    }
    return view;
}

static PyObject *describe_operation(const Tensor *tensor) {
    const char *name = operations[tensor->opcode].name;
    if (tensor->opcode == OP_CALL) {
        return Py_BuildValue("(sN)", name, callee_describe(tensor->attachment));
    }
    if (tensor->opcode == OP_CHECK) {
        const Check *check = tensor->attachment;
        return Py_BuildValue("(s(is))", name, (int)check->kind, check->message);
    }
    if (tensor->opcode == OP_LOOKUP) {
        return Py_BuildValue("(s(is))", name, (tensor->flags & TENSOR_WRAPS) != 0,
                             (const char *)tensor->attachment);
    }
    return Py_BuildValue("(s())", name);
}

static PyObject *describe_detail(const Graph *graph, const Givens *givens, const Tensor *tensor) {
    switch (tensor->kind) {
    case TENSOR_ARRAY:
        return describe_array(givens, tensor);
    case TENSOR_SCALAR:
        return PyBytes_FromStringAndSize(graph->scalars.items + tensor->offset, tensor->type.size);
    case TENSOR_INDEX:
        return Py_BuildValue("(Nn)", tuple_of_integers(tensor->rank, tensor->strides),
                             tensor->offset);
    case TENSOR_PARAMETER:
        return Py_BuildValue("(ii)", (int)tensor->component, (tensor->flags & TENSOR_LATER) != 0);
    case TENSOR_OPERATION:
        return describe_operation(tensor);
    case TENSOR_VIEW:
        return tuple_of_integers(tensor->arguments[0]->rank * (tensor->rank + 1), tensor->map);
    case TENSOR_REDUCTION:
        return Py_BuildValue(
            "(Kiii)", (unsigned long long)tensor->axes, (tensor->flags & TENSOR_COMMUTES) != 0,
            (tensor->flags & TENSOR_FROM_ZERO) != 0, tensor->component == GROUPING_TESTED);
    default:
        return PyLong_FromLong(tensor->component);
    }
}

static PyObject *describe_tensor(const Graph *graph, const Givens *givens, const Tensor *tensor) {
    static const char *const kinds[] = {
        [TENSOR_ARRAY] = "array",         [TENSOR_SCALAR] = "scalar",
        [TENSOR_INDEX] = "index",         [TENSOR_PARAMETER] = "parameter",
        [TENSOR_OPERATION] = "operation", [TENSOR_VIEW] = "view",
        [TENSOR_STORED] = "stored",       [TENSOR_REDUCTION] = "reduction",
        [TENSOR_COMPONENT] = "component",
    };
    ptrdiff_t *arguments = ARENA_NEW(graph->arena, ptrdiff_t, tensor->count);
    if (!arguments) {
        return PyErr_NoMemory();
    }
    for (int32_t index = 0; index < tensor->count; index++) {
        arguments[index] = tensor->arguments[index]->id;
    }
    return Py_BuildValue("(sNNNNi)", kinds[tensor->kind], descriptor_from_type(tensor->type),
                         tuple_of_integers(tensor->rank, tensor->shape),
                         tuple_of_integers(tensor->count, arguments),
                         describe_detail(graph, givens, tensor), tensor->depth);
}

static PyObject *describe_graph(const Graph *graph, const Request *request) {
    int32_t result_count = graph->results.count;
    ptrdiff_t *results = ARENA_NEW(graph->arena, ptrdiff_t, result_count);
    PyObject *nodes = results ? PyTuple_New(graph->tensors.count) : PyErr_NoMemory();
    for (int32_t id = 0; nodes && id < graph->tensors.count; id++) {
        tuple_fill(&nodes, id, describe_tensor(graph, &request->givens, graph->tensors.items[id]));
    }
    if (!nodes) {
        return NULL;
    }
    for (int32_t index = 0; index < result_count; index++) {
        results[index] = graph->results.items[index].value->id;
    }
    return call_python("arrexpr._containers.outline", "Outline",
                       Py_BuildValue("(NNO)", nodes, tuple_of_integers(result_count, results),
                                     graph->gives_tuple ? Py_True : Py_False));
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
    Graph graph = {&arena,
                   &arena,
                   &error,
                   .isa = settings_now().isa,
                   .watches = request->watches,
                   .is_chunked = true};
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

static PyObject *describe_outline(const PythonHost *host, Request *request,
                                  const Argument *arguments) {
    Graph *graph = host->graph;
    if (!request->source->lower(graph, request, arguments) || graph->error->kind) {
        return NULL;
    }
    if (!book_replay(host->book, givens_number, &request->givens, graph->scalars.items)) {
        /* The numbers are this call's, so nothing else can stop the replay. */
        return PyErr_Occurred() ? NULL : PyErr_NoMemory();
    }
    return describe_graph(graph, request);
}

PyObject *outline_make(Request *request) {
    return describe_request(request, describe_outline);
}
