/* A job as text: the space, and the programs with their operands. */
#include "cpu/routine/plan.h"

#include "kernels/plain/plain.h"

typedef struct {
    const Schedule *schedule;
    const Job *job;
    const Driver *driver;
    Isa isa;
} Explained;

static void print_place(const Schedule *schedule, const Place *place, Text *text) {
    if (place->size) {
        text_append(text, "temporary %d", place->buffer - schedule->argument_count);
    } else if (place->producer) {
        text_append(text, !place->is_mask                        ? "result"
                          : place->layout.type.kind == KIND_BOOL ? "mask"
                                                                 : "offset");
    } else {
        text_append(text, "%s", place->buffer == INDEX_BUFFER ? "index" : place->name);
    }
}

static void print_attachment(const Job *job, const Instruction *instruction, Text *text) {
    const JobAttachment *attachment = job->attachments.items;
    while (attachment->slot != instruction->slot) {
        attachment++;
    }
    if (instruction->opcode == OP_CALL) {
        text_append(text, "%s (NumPy's loop)", ((const Callee *)attachment->object)->name);
    } else if (instruction->opcode == OP_CHECK) {
        text_append(text, "\"%s\"", ((const Check *)attachment->object)->message);
    } else {
        text_append(text, "%s", (const char *)attachment->object);
    }
}

static void print_operand(const Explained *explained, int32_t slot, Text *text) {
    const Job *job = explained->job;
    for (int32_t index = 0; index < job->inputs.count; index++) {
        if (job->inputs.items[index].slot == slot) {
            print_place(explained->schedule, job->inputs.items[index].place, text);
            return;
        }
    }
    const char *name = explained->driver->slot_names[(slot - SLOT_FIRST_FREE) / job->outputs.count];
    int32_t output = (slot - SLOT_FIRST_FREE) % job->outputs.count;
    const Place *place = job->outputs.items[output].operand.place;
    if (place->is_state && !name) {
        text_append(text, "state[%d]", output);
    } else if (name) {
        text_append(text, name, output);
    } else {
        print_place(explained->schedule, place, text);
    }
}

static void print_slot(const void *context, const Instruction *instruction, Text *text) {
    const Explained *explained = context;
    const Schedule *schedule = explained->schedule;
    if (instruction->opcode == OP_SCALAR && schedule->varies[instruction->slot]) {
        text_append(text, "given at each call");
    } else if (instruction->opcode == OP_SCALAR) {
        plain_print(instruction->type, schedule->scalars + instruction->slot, text);
    } else if (operation_has(instruction->opcode, IS_MATH)) {
        text_append(text, "(arrexpr's %s)", isa_name(explained->isa));
    } else if (operation_has(instruction->opcode, CAN_FAIL)) {
        print_attachment(explained->job, instruction, text);
    } else {
        print_operand(explained, instruction->slot, text);
    }
}

void describe_job(const Planner *planner, const Schedule *schedule, const Job *job,
                  const Driver *driver) {
    Text *text = planner->explanation;
    Explained explained = {schedule, job, driver, planner->target.isa};
    text_append(text, "%s over ", driver->name);
    text_append_shape(text, job->rank, job->shape);
    text_append(text, "%s", job->phase == UNDO_PHASE ? ", only to undo a failed call" : "");
    for (int axis = 0, listed = 0; axis < job->rank; axis++) {
        if (has_axis(job->axes, axis)) {
            text_append(text, listed++ ? ", %d" : ", axis %d", axis);
        }
    }
    text_append(text, "\n");
    for (ProgramRole role = 0; role < PROGRAM_COUNT; role++) {
        if (driver->titles[role] && (job->programs[role].length || job->kind == JOB_CONTRACT)) {
            text_append(text, "  %s:\n", driver->titles[role]);
            program_print(&job->programs[role], "    ", print_slot, &explained, text);
        }
    }
}
