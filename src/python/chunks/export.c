/* Writes a schedule out as Python's tuples. */
#include "python/chunks/chunks.h"

#include "python/call/lowering.h"

typedef struct {
    const Givens *givens;
    const Schedule *schedule;
    const Job *job;
    int32_t *numbers; /* by slot: the place of an input or a table among the job's operands */
    const JobAttachment **attachments; /* by slot */
} Exporter;

static PyObject *export_source(const Exporter *exporter, const Place *place) {
    if (place->producer) {
        return PyLong_FromLong(place->buffer);
    }
    const Given *given = &exporter->givens->items[place->buffer];
    if (given_is_placeholder(given)) {
        return Py_NewRef(given->array);
    }
    const Layout *layout = &place->layout;
    PyObject *view = PyArray_NewFromDescr(
        &PyArray_Type, (PyArray_Descr *)Py_NewRef(PyArray_DESCR(given->array)), layout->rank,
        layout->shape, layout->strides, PyArray_BYTES(given->array) + place->offset, 0, NULL);
    if (view && PyArray_SetBaseObject((PyArrayObject *)view, Py_NewRef(given->array)) < 0) {
        Py_CLEAR(view);
    }
    return view;
}

static PyObject *export_input(const Exporter *exporter, const JobOperand *input) {
    const Layout *layout = &input->place->layout;
    int rank = exporter->job->rank;
    if (input->place->buffer == INDEX_BUFFER) {
        ptrdiff_t row[MAX_RANK + 1];
        memcpy(row, input->strides, rank * sizeof *row);
        row[rank] = input->offset;
        return Py_BuildValue("(ONN)", Py_None, descriptor_from_type(layout->type),
                             PyArray_IntTupleFromIntp(rank + 1, row));
    }
    return Py_BuildValue("(NNN)", export_source(exporter, input->place),
                         descriptor_from_type(layout->type),
                         PyArray_IntTupleFromIntp(layout->rank * (rank + 1), input->map));
}

static PyObject *export_operands(Exporter *exporter) {
    const Job *job = exporter->job;
    int32_t count = job->inputs.count;
    for (int32_t index = 0; index < job->attachments.count; index++) {
        const JobAttachment *attachment = &job->attachments.items[index];
        exporter->attachments[attachment->slot] = attachment;
        exporter->numbers[attachment->slot] = attachment->table ? count++ : 0;
    }
    PyObject *operands = PyTuple_New(count);
    for (int32_t index = 0; operands && index < job->inputs.count; index++) {
        exporter->numbers[job->inputs.items[index].slot] = index;
        tuple_fill(&operands, index, export_input(exporter, &job->inputs.items[index]));
    }
    for (int32_t index = 0; operands && index < job->attachments.count; index++) {
        const JobAttachment *lookup = &job->attachments.items[index];
        if (lookup->table) {
            tuple_fill(&operands, exporter->numbers[lookup->slot],
                       Py_BuildValue("(NNs)", export_source(exporter, lookup->table),
                                     descriptor_from_type(lookup->table->layout.type),
                                     (const char *)lookup->object));
        }
    }
    return operands;
}

static PyObject *export_scalar(const Exporter *exporter, ptrdiff_t offset, Type type) {
    return offset == NO_SCALAR
               ? Py_NewRef(Py_None)
               : PyBytes_FromStringAndSize(exporter->schedule->scalars + offset, type.size);
}

/* Gives a LOAD a name that says what it reads. */
static PyObject *export_load(const Exporter *exporter, int32_t slot, const char **name) {
    const Job *job = exporter->job;
    int32_t state = slot - job_slot(job, SLOTS_EARLIER, 0);
    if (job->kind != JOB_MAP && state < 2 * job->outputs.count) {
        *name = state < job->outputs.count ? "earlier" : "later";
        return Py_BuildValue("(i)", state % job->outputs.count);
    }
    const JobOperand *input = &job->inputs.items[exporter->numbers[slot]];
    if (input->place->buffer != INDEX_BUFFER) {
        return Py_BuildValue("(i)", exporter->numbers[slot]);
    }
    *name = "index";
    return Py_BuildValue("(iN)", exporter->numbers[slot],
                         PyArray_IntTupleFromIntp(job->rank, input->strides));
}

static PyObject *export_detail(const Exporter *exporter, const Instruction *instruction,
                               const char **name) {
    int32_t slot = instruction->slot;
    const JobAttachment *attachment =
        operation_has(instruction->opcode, CAN_FAIL) ? exporter->attachments[slot] : NULL;
    switch (instruction->opcode) {
    case OP_LOAD:
        return export_load(exporter, slot, name);
    case OP_STORE:
        return Py_BuildValue("(i)", slot - SLOT_FIRST_FREE);
    case OP_SCALAR:
        return Py_BuildValue("(N)", export_scalar(exporter, slot, instruction->type));
    case OP_CALL:
        return callee_describe(attachment->object);
    case OP_CHECK:
        return Py_BuildValue("(is)", (int)((const Check *)attachment->object)->kind,
                             ((const Check *)attachment->object)->message);
    case OP_LOOKUP:
        return Py_BuildValue("(iis)", exporter->numbers[slot], attachment->wraps,
                             (const char *)attachment->object);
    default:
        return PyTuple_New(0);
    }
}

static PyObject *export_program(const Exporter *exporter, const Program *program) {
    PyObject *instructions = PyTuple_New(program->length);
    for (int32_t value = 0; instructions && value < program->length; value++) {
        const Instruction *instruction = &program->instructions[value];
        const char *name = operations[instruction->opcode].name;
        ptrdiff_t arguments[MAX_ARGUMENTS];
        for (int index = 0; index < instruction->count; index++) {
            arguments[index] = instruction->arguments[index];
        }
        PyObject *detail = export_detail(exporter, instruction, &name);
        tuple_fill(&instructions, value,
                   Py_BuildValue("(sNNN)", name, descriptor_from_type(instruction->type),
                                 PyArray_IntTupleFromIntp(instruction->count, arguments), detail));
    }
    return instructions;
}

static PyObject *export_code(const Exporter *exporter, Py_ssize_t operand_count) {
    const Job *job = exporter->job;
    PyObject *outputs = PyTuple_New(job->outputs.count);
    for (int32_t index = 0; outputs && index < job->outputs.count; index++) {
        const JobOutput *output = &job->outputs.items[index];
        Type type = output->operand.place->layout.type;
        tuple_fill(&outputs, index,
                   Py_BuildValue("(NiN)", descriptor_from_type(type), output->first_state,
                                 export_scalar(exporter, output->identity, type)));
    }
    PyObject *programs = outputs ? PyTuple_New(PROGRAM_COUNT) : NULL;
    for (ProgramRole role = 0; programs && role < PROGRAM_COUNT; role++) {
        tuple_fill(&programs, role, export_program(exporter, &job->programs[role]));
    }
    return Py_BuildValue("(iniiNN)", CODE_FORMAT, operand_count, job->fold.commutes,
                         (int)job->fold.grouping, outputs, programs);
}

static PyObject *export_job(Arena *arena, Exporter exporter) {
    const Job *job = exporter.job;
    int32_t slots = job_slot(job, SLOT_GROUP_COUNT, job->inputs.count + job->attachments.count);
    exporter.numbers = ARENA_NEW(arena, int32_t, slots);
    exporter.attachments = ARENA_NEW(arena, const JobAttachment *, slots);
    ptrdiff_t *buffers = ARENA_NEW(arena, ptrdiff_t, job->outputs.count);
    if (!exporter.numbers || !exporter.attachments || !buffers) {
        return PyErr_NoMemory();
    }
    for (int32_t index = 0; index < job->outputs.count; index++) {
        buffers[index] = job->outputs.items[index].operand.place->buffer;
    }
    PyObject *operands = export_operands(&exporter);
    PyObject *code = operands ? export_code(&exporter, PyTuple_GET_SIZE(operands)) : NULL;
    return Py_BuildValue("(NKNNN)", PyArray_IntTupleFromIntp(job->rank, job->shape),
                         (unsigned long long)job->axes, operands,
                         PyArray_IntTupleFromIntp(job->outputs.count, buffers), code);
}

static PyObject *list_placeholders(const Givens *givens) {
    PyObject *list = PyList_New(0);
    for (const Given *given = givens->items; list && given < givens->items + givens->count;
         given++) {
        if (given_is_placeholder(given) && PyList_Append(list, (PyObject *)given->array) < 0) {
            Py_CLEAR(list);
        }
    }
    return list;
}

static PyObject *describe_schedule(const PythonHost *host, Request *request,
                                   const Argument *arguments) {
    Graph *graph = host->graph;
    Schedule schedule;
    if (!request->source->lower(graph, request, arguments)) {
        return NULL;
    }
    graph->guards.count = 0; /* Dask computes only what a result depends on */
    if (!request_schedule(request, graph, OVERLAP_NONE, &schedule)) {
        return NULL;
    }
    if (!book_replay(host->book, givens_number, &request->givens, graph->scalars.items)) {
        /* The numbers are this call's, so nothing else can stop the replay. */
        return PyErr_Occurred() ? NULL : PyErr_NoMemory();
    }
    PyObject *jobs = PyTuple_New(schedule.jobs.count);
    for (int32_t index = 0; jobs && index < schedule.jobs.count; index++) {
        Exporter exporter = {&request->givens, &schedule, .job = schedule.jobs.items[index]};
        tuple_fill(&jobs, index, export_job(graph->arena, exporter));
    }
    PyObject *results = jobs ? PyTuple_New(schedule.outputs.count) : NULL;
    for (int32_t index = 0; results && index < schedule.outputs.count; index++) {
        tuple_fill(&results, index, PyLong_FromLong(schedule.outputs.items[index].buffer));
    }
    return call_python("arrexpr._containers.schedule", "Schedule",
                       Py_BuildValue("(NNNOO)", jobs, results, list_placeholders(&request->givens),
                                     graph->gives_tuple ? Py_True : Py_False,
                                     graph->watches ? Py_True : Py_False));
}

PyObject *export_schedule(Request *request) {
    return describe_request(request, describe_schedule);
}
