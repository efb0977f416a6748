/* The front end for one chunk: builds a graph from a program that was cut from an outline. */
#include "python/chunks/outline.h"
#include "python/host/foreign.h"

#include "kernels/math.h"

const char run_program_doc[] =
    "run_program($module, program, space, /, *inputs)\n--\n\n"
    "Runs a program from an Outline on one thread, over the shape of the array `space`.";

typedef struct {
    Graph *graph;
    const Request *request;
    const Argument *arguments;
    const Tensor *space;
    LIST(const Tensor *) values;
    /* The step being added. */
    Type type;
    int32_t count;
    const Tensor **operands;
    PyObject *detail;
} Rebuilder;

/* A cluster's workers may have another release than its client. */
static bool refuse(const Rebuilder *builder) {
    PyErr_Clear();
    return error_set(builder->graph->error, ERROR_VALUE,
                     "this program is not one that this release of arrexpr makes");
}

static bool push(Rebuilder *builder, const Tensor *tensor) {
    return tensor && LIST_PUSH(builder->graph->arena, builder->values, tensor);
}

static bool read_operands(Rebuilder *builder, PyObject *numbers) {
    builder->count = (int32_t)PyTuple_GET_SIZE(numbers);
    builder->operands = ARENA_NEW(builder->graph->arena, const Tensor *, builder->count);
    for (int32_t index = 0; builder->operands && index < builder->count; index++) {
        long number = PyLong_AsLong(PyTuple_GET_ITEM(numbers, index));
        if (number < 0 || number >= builder->values.count) {
            return refuse(builder);
        }
        builder->operands[index] = builder->values.items[number];
    }
    return builder->operands != NULL;
}

/* A chunk of strings may be narrower than its collection declares. */
static bool add_input(Rebuilder *builder) {
    long number = PyLong_AsLong(builder->detail);
    if (number < 0 || number + 1 >= builder->request->givens.count) {
        return refuse(builder);
    }
    const Tensor *input = value_tensor(builder->graph, builder->arguments[number + 1].value);
    return push(builder, graph_cast(builder->graph, input, builder->type));
}

static bool add_scalar(Rebuilder *builder) {
    PyObject *bytes = builder->detail;
    if (!PyBytes_Check(bytes) || PyBytes_GET_SIZE(bytes) != builder->type.size) {
        return refuse(builder);
    }
    return push(builder, graph_constant(builder->graph, builder->type, PyBytes_AS_STRING(bytes)));
}

static bool add_index(Rebuilder *builder) {
    const Tensor *space = builder->space;
    ptrdiff_t shape[MAX_RANK];
    ptrdiff_t strides[MAX_RANK];
    for (int axis = 0; axis < space->rank; axis++) {
        PyObject *stride = PyTuple_GetItem(builder->detail, axis);
        strides[axis] = stride ? PyLong_AsSsize_t(stride) : 0;
        shape[axis] = strides[axis] ? space->shape[axis] : 1;
    }
    return PyErr_Occurred()
               ? refuse(builder)
               : push(builder, graph_index(builder->graph, space->rank, shape, strides, 0));
}

static bool add_parameter(Rebuilder *builder) {
    int component = 0;
    int later = 0;
    return PyArg_ParseTuple(builder->detail, "ii", &component, &later)
               ? push(builder, graph_parameter(builder->graph, builder->type, component, later))
               : refuse(builder);
}

static bool add_spread(Rebuilder *builder) {
    const Tensor *space = builder->space;
    return builder->count == 1 ? push(builder, graph_broadcast(builder->graph, builder->operands[0],
                                                               space->rank, space->shape))
                               : refuse(builder);
}

static bool add_call(Rebuilder *builder, PyObject *description) {
    Graph *graph = builder->graph;
    PyObject *ufunc = NULL;
    PyObject *dtypes = NULL;
    int output = 0;
    int watch = WATCH_NONE;
    if (!PyArg_ParseTuple(description, "OO!ii", &ufunc, &PyTuple_Type, &dtypes, &output, &watch) ||
        builder->count < 1) {
        return refuse(builder);
    }
    int inputs = builder->count - (watch == WATCH_SELECTED);
    const Function *function =
        is_ufunc(ufunc) ? host_function((PythonHost *)graph->host, ufunc) : NULL;
    Type types[2 * MAX_ARGUMENTS];
    bool fits = function && function->inputs == inputs && builder->count <= MAX_ARGUMENTS &&
                function->outputs <= MAX_ARGUMENTS &&
                PyTuple_GET_SIZE(dtypes) == function->inputs + function->outputs;
    unsigned uniform = 0;
    for (int index = 0; fits && index < PyTuple_GET_SIZE(dtypes); index++) {
        PyObject *dtype = PyTuple_GET_ITEM(dtypes, index);
        fits = PyArray_DescrCheck(dtype) &&
               type_from_descriptor((PyArray_Descr *)dtype, &types[index]);
        uniform |= (unsigned)(index < inputs && tensor_is_uniform(builder->operands[index]))
                   << index;
    }
    if (!fits && (ufunc != Py_None || inputs != 1)) {
        return refuse(builder);
    }
    Host *host = graph->host;
    const Callee *callee =
        fits ? host->callee(host, function, types, output, uniform, (Watch)watch)
             : host->cast_callee(host, builder->operands[0]->type, builder->type, (Watch)watch);
    return callee && push(builder, graph_operation(graph, OP_CALL, builder->type, builder->count,
                                                   builder->operands, callee));
}

/* The source keeps the program, and so the text, for as long as any routine. */
static bool add_fallible(Rebuilder *builder, Opcode opcode, PyObject *description) {
    Graph *graph = builder->graph;
    const Tensor **operands = builder->operands;
    int number = 0;
    const char *text = NULL;
    if (!PyArg_ParseTuple(description, "is", &number, &text) ||
        builder->count != (opcode == OP_LOOKUP ? 3 : 2)) {
        return refuse(builder);
    }
    if (opcode == OP_LOOKUP) {
        return push(builder,
                    graph_lookup(graph, operands[2], operands[0], operands[1], number, text));
    }
    const Check *check =
        arena_copy(graph->lasting, &(Check){(ErrorKind)number, text}, 1, sizeof(Check));
    return check && push(builder, graph_check(graph, operands[0], operands[1], NULL, check));
}

static bool add_operation(Rebuilder *builder) {
    const char *name = NULL;
    PyObject *description = NULL;
    if (!PyArg_ParseTuple(builder->detail, "sO", &name, &description)) {
        return refuse(builder);
    }
    Opcode opcode = 0;
    while (opcode < OP_COUNT && strcmp(operations[opcode].name, name) != 0) {
        opcode++;
    }
    if (opcode == OP_CALL) {
        return add_call(builder, description);
    }
    if (opcode == OP_LOOKUP || opcode == OP_CHECK) {
        return add_fallible(builder, opcode, description);
    }
    if (opcode < OP_COUNT && operation_has(opcode, IS_MATH) &&
        !math_step(builder->graph->isa, opcode, builder->type)) {
        return error_set(builder->graph->error, ERROR_VALUE,
                         "this worker has no vector code for %s; set ARREXPR_ISA=baseline in the "
                         "process that builds the Dask graph",
                         name);
    }
    return opcode < OP_COUNT && operations[opcode].arity == builder->count
               ? push(builder, graph_operation(builder->graph, opcode, builder->type,
                                               builder->count, builder->operands, NULL))
               : refuse(builder);
}

/* Gives a value for each component. */
static bool add_reduction(Rebuilder *builder) {
    unsigned long long axes = 0;
    int commutes = 0;
    int from_zero = 0;
    int is_tested = 0;
    int32_t count = builder->count / ROLE_COUNT;
    if (!PyArg_ParseTuple(builder->detail, "Kiii", &axes, &commutes, &from_zero, &is_tested) ||
        count == 0) {
        return refuse(builder);
    }
    const Tensor **operands = builder->operands;
    const Tensor **components = ARENA_NEW(builder->graph->arena, const Tensor *, count);
    Reduction reduction = {count,
                           operands,
                           operands + count,
                           operands + count + count,
                           axes,
                           commutes,
                           .from_zero = from_zero,
                           .grouping = is_tested ? GROUPING_TESTED : GROUPING_FREE,
                           .start = operands + (ptrdiff_t)ROLE_START * count};
    bool added = components && graph_reduce(builder->graph, &reduction, components);
    for (int32_t index = 0; added && index < count; index++) {
        added = push(builder, components[index]);
    }
    return added;
}

static bool add_results(Rebuilder *builder) {
    bool added = true;
    for (int32_t index = 0; added && index < builder->count; index++) {
        added = graph_add_result(builder->graph,
                                 (Result){.value = builder->operands[index], .order = 'K'});
    }
    builder->graph->gives_tuple = true;
    return added;
}

static bool add_step(Rebuilder *builder, PyObject *step) {
    static const struct {
        const char *kind;
        bool (*add)(Rebuilder *builder);
    } rows[] = {
        {"operation", add_operation}, {"input", add_input},         {"scalar", add_scalar},
        {"index", add_index},         {"parameter", add_parameter}, {"spread", add_spread},
        {"reduction", add_reduction}, {"results", add_results},
    };
    const char *kind = NULL;
    PyArray_Descr *dtype = NULL;
    PyObject *operands = NULL;
    if (!PyArg_ParseTuple(step, "sO!O!O", &kind, &PyArrayDescr_Type, &dtype, &PyTuple_Type,
                          &operands, &builder->detail) ||
        !type_from_descriptor(dtype, &builder->type)) {
        return refuse(builder);
    }
    for (size_t row = 0; row < sizeof rows / sizeof *rows; row++) {
        if (strcmp(rows[row].kind, kind) == 0) {
            return read_operands(builder, operands) && rows[row].add(builder);
        }
    }
    return refuse(builder);
}

static bool lower(Graph *graph, Request *request, const Argument *arguments) {
    PyObject *program = request->source->detail;
    Rebuilder builder = {graph, request, arguments,
                         .space = value_tensor(graph, arguments[0].value)};
    bool added = builder.space != NULL;
    for (Py_ssize_t index = 0; added && index < PyTuple_GET_SIZE(program); index++) {
        added = add_step(&builder, PyTuple_GET_ITEM(program, index));
    }
    return added && (graph->results.count || refuse(&builder));
}

static Source *make_source(Core *core, PyObject *program) {
    Source *source = source_new(core, lower);
    if (source) {
        source_keep(source, program);
        source->size = (size_t)PyTuple_GET_SIZE(program) * sizeof(PyObject);
    }
    return source;
}

PyObject *run_program_entry(Core *core, const Arguments *arguments) {
    if (arguments->count < 2 || keyword_count(arguments) ||
        !PyTuple_CheckExact(arguments->values[0])) {
        return PyErr_Format(PyExc_TypeError, "run_program takes a program, a space and inputs");
    }
    Request request;
    int count = (int)arguments->count - 1;
    bool ready = request_start(&request, core,
                               source_cached(core, arguments->values[0], make_source), count, NULL);
    for (int index = 0; ready && index < count; index++) {
        given_set(request_setting(&request, index), arguments->values[index + 1], "a chunk",
                  USE_OPERAND);
    }
    request.is_chunk = true;
    PyObject *result = ready ? request_run(&request) : NULL;
    request_end(&request);
    return result;
}
