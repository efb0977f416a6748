/* What `explain` says of a job before its plan: the space, and the programs with their operands. */
#include "schedule/job.h"

#include "kernels/plain/plain.h"

typedef struct {
    const Graph *graph;
    const Job *job;
} Explained;

static void print_scalar(const Graph *graph, const Instruction *instruction, Text *text) {
    for (int32_t id = 0; id < graph->tensors.count; id++) {
        const Tensor *tensor = graph->tensors.items[id];
        if (tensor->kind == TENSOR_SCALAR && tensor->offset == instruction->slot &&
            tensor->flags & TENSOR_VARIES) {
            text_append(text, "given at each call");
            return;
        }
    }
    bool is_whole = type_is_signed(instruction->type);
    StepFunction *cast =
        plain_step(OP_CAST, type_of(is_whole ? KIND_INT64 : KIND_LONGDOUBLE), instruction->type);
    union {
        long double real;
        long long whole;
    } value;
    char *slots[] = {(char *)&value, graph->scalars.items + instruction->slot};
    if (!cast || !cast(slots, 1, &(Step){.arguments = {1}})) {
        text_append(text, "constant");
    } else if (is_whole) {
        text_append(text, "%lld", value.whole);
    } else {
        text_append(text, type_is_integer(instruction->type) ? "%.0Lf" : "%Lg", value.real);
    }
}

static void print_place(const Explained *subject, const Place *place, Text *text) {
    text_append(text,
                place->size      ? "temporary %d"
                : place->is_mask ? "mask"
                                 : "result",
                place->buffer - subject->graph->buffer_count);
}

static void print_input(const Explained *subject, int32_t slot, Text *text) {
    const JobInput *input = subject->job->inputs.items;
    while (input->operand.slot != slot) {
        input++;
    }
    if (input->place) {
        print_place(subject, input->place, text);
    } else {
        text_append(text, "%s", input->operand.buffer == INDEX_BUFFER ? "index" : input->name);
    }
}

static void print_attachment(const Explained *subject, const Instruction *instruction, Text *text) {
    const Attachment *attachment = subject->job->attachments.items;
    while (attachment->slot != instruction->slot) {
        attachment++;
    }
    if (instruction->opcode == OP_CALL) {
        text_append(text, "%s (NumPy's loop)", ((const Callee *)attachment->object)->name);
    } else if (instruction->opcode == OP_CHECK) {
        text_append(text, "\"%s\"", ((const Check *)attachment->object)->message);
    } else {
        text_append(
            text, "%s",
            ((const Table *)(subject->graph->scalars.items + attachment->scalar_offset))->name);
    }
}

static void print_slot(const void *context, const Instruction *instruction, Text *text) {
    const Explained *subject = context;
    const Job *job = subject->job;
    int32_t group = (instruction->slot - SLOT_FIRST_FREE) / job->outputs.count;
    int32_t output = (instruction->slot - SLOT_FIRST_FREE) % job->outputs.count;
    if (instruction->opcode == OP_SCALAR) {
        print_scalar(subject->graph, instruction, text);
    } else if (operation_has(instruction->opcode, IS_MATH)) {
        text_append(text, "(arrexpr's %s)", isa_name(subject->graph->isa));
    } else if (operation_has(instruction->opcode, CAN_FAIL)) {
        print_attachment(subject, instruction, text);
    } else if (job->key.kind == JOB_REDUCE && group < SLOT_GROUP_COUNT) {
        text_append(text, "%s[%d]", (const char *[]){"state", "a", "b"}[group], output);
    } else if (job->key.kind == JOB_CONTRACT && group == SLOTS_OUTPUT) {
        text_append(text, "panels");
    } else if (group == SLOTS_OUTPUT) {
        print_place(subject, job->outputs.items[output].place, text);
    } else {
        print_input(subject, instruction->slot, text);
    }
}

void describe_job(const Scheduler *scheduler, const Job *job, Text *text) {
    Explained subject = {scheduler->graph, job};
    bool contracts = job->key.kind == JOB_CONTRACT;
    text_append(text, "%s over ",
                contracts                     ? "contract"
                : job->key.kind == JOB_REDUCE ? "reduce"
                                              : "map");
    text_append_shape(text, job->key.rank, job->key.shape);
    text_append(text, "%s", job_phase(job) == UNDO_PHASE ? ", only to undo a failed call" : "");
    for (int axis = 0, listed = 0; axis < job->key.rank; axis++) {
        if (has_axis(job->key.axes, axis)) {
            text_append(text, listed++ ? ", %d" : ", axis %d", axis);
        }
    }
    text_append(text, "\n  %s:\n", contracts ? "first factor" : "program");
    program_print(&job->programs[ROLE_MAP], "    ", print_slot, &subject, text);
    if (contracts || job->key.kind == JOB_REDUCE) {
        text_append(text, "  %s:\n", contracts ? "second factor" : "combiner");
        program_print(&job->programs[ROLE_COMBINE], "    ", print_slot, &subject, text);
    }
}
