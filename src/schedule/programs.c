/* Gives each job its programs and operands, going through the graph from arrays to results. */
#include "schedule/draft.h"

#include "ir/ordering.h"

static bool follows_rows(const Demand *demand, const Job *producer) {
    const Job *job = &demand->key.draft->job;
    int columns = job->rank + 1;
    bool follows = producer->row_axis < producer->rank && job->row_axis < job->rank;
    for (int row = 0; follows && row < demand->key.tensor->rank; row++) {
        for (int column = 0; column < columns; column++) {
            bool is_row = row == producer->row_axis;
            if (is_row || column == job->row_axis) {
                follows &=
                    demand->key.map[row * columns + column] == (is_row && column == job->row_axis);
            }
        }
    }
    return follows;
}

/* The slot of the job's input that reads `place` where the demand wants it, or -1. Views of one
 * buffer that have the same addresses are one input; in chunks, there are no addresses. */
static int32_t input_slot(Scheduler *scheduler, const Demand *demand, Place *place) {
    Graph *graph = scheduler->graph;
    Draft *draft = demand->key.draft;
    int rank = draft->job.rank;
    struct {
        intptr_t draft, memory, map;
        ptrdiff_t strides[MAX_RANK + 1];
    } key;
    key.draft = draft->number;
    key.memory = scheduler->options.in_chunks ? (intptr_t)place : place->buffer;
    key.map = scheduler->options.in_chunks ? (intptr_t)demand->key.map : 0;
    map_strides(demand->key.map, place->layout.rank, rank, place->layout.strides, key.strides);
    key.strides[rank] += place->offset;
    int32_t slot = dictionary_intern(&scheduler->operand_slots, graph->arena, &key,
                                     (rank + 4) * sizeof(ptrdiff_t), draft->slot_count);
    if (slot != draft->slot_count) {
        return slot;
    }
    JobOperand input = {place,
                        draft->slot_count++,
                        demand->key.map,
                        key.strides[rank],
                        arena_copy(graph->arena, key.strides, rank, sizeof(ptrdiff_t)),
                        place->producer && follows_rows(demand, place->producer)};
    return input.strides && LIST_PUSH(graph->arena, draft->job.inputs, input) ? slot : -1;
}

static int32_t attachment_slot(Scheduler *scheduler, Draft *draft, const Tensor *tensor) {
    Place *table =
        tensor->opcode == OP_LOOKUP ? scheduler->uses[tensor->arguments[2]->id].place : NULL;
    uintptr_t key[] = {(uintptr_t)draft, (uintptr_t)tensor->attachment, (uintptr_t)table,
                       tensor->flags};
    int32_t slot = dictionary_intern(&scheduler->attachment_slots, scheduler->graph->arena, key,
                                     sizeof key, draft->slot_count);
    if (slot != draft->slot_count) {
        return slot;
    }
    if (tensor->opcode == OP_CALL) {
        const Callee *callee = tensor->attachment;
        draft->job.serial |= callee->serial;
        scheduler->schedule->needs_host_threads |= callee->needs_host_thread;
    }
    JobAttachment attachment = {draft->slot_count++, tensor->attachment, table,
                                (tensor->flags & TENSOR_WRAPS) != 0};
    return LIST_PUSH(scheduler->graph->arena, draft->job.attachments, attachment) ? slot : -1;
}

static int32_t compute(Scheduler *scheduler, const Demand *demand, ProgramBuilder *builder) {
    const Tensor *tensor = demand->key.tensor;
    Instruction instruction = {tensor->opcode,
                               (uint16_t)(tensor->count - (tensor->opcode == OP_LOOKUP)),
                               .type = tensor->type};
    for (int index = 0; index < instruction.count; index++) {
        instruction.arguments[index] = demand->arguments[index]->value;
    }
    instruction.slot =
        tensor->attachment ? attachment_slot(scheduler, demand->key.draft, tensor) : 0;
    return instruction.slot < 0 ? NO_VALUE : program_add(builder, instruction);
}

static int32_t meet(Scheduler *scheduler, const Demand *demand) {
    const Tensor *tensor = demand->key.tensor;
    Place *place = scheduler->uses[tensor->id].place;
    ProgramBuilder *builder = &demand->key.draft->builders[demand->key.role];
    if (place && !demand->computes) {
        int32_t slot = input_slot(scheduler, demand, place);
        return slot < 0 ? NO_VALUE : program_source(builder, OP_LOAD, tensor->type, slot);
    }
    switch (tensor->kind) {
    case TENSOR_SCALAR:
        return program_source(builder, OP_SCALAR, tensor->type, (int32_t)tensor->offset);
    case TENSOR_PARAMETER: {
        int32_t half = tensor->region->count / 2;
        return program_source(builder, OP_LOAD, tensor->type,
                              job_slot(&demand->key.draft->job,
                                       SLOTS_EARLIER + tensor->component / half,
                                       demand->key.first_state + tensor->component % half));
    }
    case TENSOR_OPERATION:
        return compute(scheduler, demand, builder);
    default:
        return demand->arguments[0]->value;
    }
}

/* Combining the identity with each term costs less than another job for the totals. */
static int32_t take_in_identity(Draft *draft, int32_t index, int32_t term) {
    JobOutput *output = &draft->job.outputs.items[index];
    Opcode operation = draft->demands.items[index].operation;
    Type type = output->operand.place->layout.type;
    ProgramBuilder *builder = &draft->builders[PROGRAM_MAP];
    int32_t identity = program_source(builder, OP_SCALAR, type, (int32_t)output->identity);
    output->identity = NO_SCALAR;
    return program_add(builder, (Instruction){operation, 2, type, 0, {term, identity}});
}

static bool finish(const Scheduler *scheduler, Draft *draft, ProgramRole role) {
    Job *job = &draft->job;
    if (!draft->demands.items->by_role[role] || (role == PROGRAM_ADVANCE && !draft->advances)) {
        return true;
    }
    for (int32_t index = 0; index < job->outputs.count; index++) {
        JobOutput *output = &job->outputs.items[index];
        int32_t value = draft->demands.items[index].by_role[role]->value;
        if (role == PROGRAM_MAP && output->identity != NO_SCALAR && job->kind == JOB_REDUCE &&
            !scheduler->options.in_chunks) {
            value = take_in_identity(draft, index, value);
        }
        output->operand.slot = job_slot(job, SLOTS_OUTPUT, index);
        if (program_unary(&draft->builders[role], OP_STORE, output->operand.place->layout.type,
                          output->operand.slot, value) == NO_VALUE) {
            return false;
        }
    }
    return program_finish(&draft->builders[role], draft->slot_count, &job->programs[role]) &&
           program_reorder(scheduler->graph->arena, &job->programs[role]);
}

bool build_programs(Scheduler *scheduler) {
    Graph *graph = scheduler->graph;
    for (int32_t index = 0; index < scheduler->drafts.count; index++) {
        Draft *draft = scheduler->drafts.items[index];
        draft->slot_count = job_slot(
            &draft->job, draft->job.kind == JOB_MAP ? SLOTS_OUTPUT + 1 : SLOT_GROUP_COUNT, 0);
        for (int role = 0; role < PROGRAM_COUNT; role++) {
            draft->builders[role].arena = graph->arena;
        }
    }
    for (int32_t id = 0; id < graph->tensors.count; id++) {
        for (Demand *demand = scheduler->uses[id].demands; demand; demand = demand->next) {
            demand->value = meet(scheduler, demand);
            if (demand->value == NO_VALUE) {
                return false;
            }
        }
    }
    for (int32_t index = 0; index < scheduler->drafts.count; index++) {
        for (ProgramRole role = 0; role < PROGRAM_COUNT; role++) {
            if (!finish(scheduler, scheduler->drafts.items[index], role)) {
                return false;
            }
        }
    }
    return true;
}
