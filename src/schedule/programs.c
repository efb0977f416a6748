/* Gives each job its programs and operands, going through the graph from arrays to results. */
#include "schedule/job.h"

#include "base/numbers.h"
#include "ir/ordering.h"

#include <string.h>

static bool follows_rows(const Demand *demand, const Job *producer) {
    const Job *job = demand->key.job;
    int columns = job->key.rank + 1;
    bool follows = producer->row_axis < producer->key.rank && job->row_axis < job->key.rank;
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

/* The slot of the job's operand that reads `place` where the demand wants it, or -1. */
static int32_t input_slot(Scheduler *scheduler, const Demand *demand, const Place *place) {
    Graph *graph = scheduler->graph;
    Job *job = demand->key.job;
    int rank = job->key.rank;
    struct {
        ptrdiff_t job, buffer;
        ptrdiff_t strides[MAX_RANK + 1];
    } key;
    key.job = job->number;
    key.buffer = place->buffer;
    map_strides(demand->key.map, demand->key.tensor->rank, rank, place->strides, key.strides);
    key.strides[rank] += place->offset;
    int32_t slot = dictionary_intern(&scheduler->operand_slots, graph->arena, &key,
                                     (rank + 3) * sizeof(ptrdiff_t), job->slot_count);
    if (slot != job->slot_count) {
        return slot;
    }
    Operand operand = place_operand(place, job->slot_count++);
    operand.offset = key.strides[rank];
    operand.strides = arena_copy(graph->arena, key.strides, rank, sizeof(ptrdiff_t));
    JobInput input = {
        operand,
        .place = scheduler->uses[demand->key.tensor->id].place,
        .follows_rows = place->producer && follows_rows(demand, place->producer),
        .name = demand->key.tensor->name,
    };
    return input.operand.strides && LIST_PUSH(graph->arena, job->inputs, input) ? slot : -1;
}

static int32_t load(Scheduler *scheduler, const Demand *demand, const Place *place) {
    int32_t slot = input_slot(scheduler, demand, place);
    return slot < 0 ? NO_VALUE
                    : program_source(&demand->key.job->builders[demand->key.role], OP_LOAD,
                                     place->type, slot);
}

static bool add_table(Scheduler *scheduler, Job *job, const Tensor *lookup,
                      Attachment *attachment) {
    Graph *graph = scheduler->graph;
    const Tensor *tensor = lookup->arguments[2];
    Place *place = scheduler->uses[tensor->id].place;
    const char *name = lookup->attachment;
    Table table = {NULL, tensor_size(tensor), (lookup->flags & TENSOR_WRAPS) != 0,
                   arena_string(graph->lasting, name, strlen(name))};
    ptrdiff_t offset = graph_reserve(graph, sizeof table);
    if (offset < 0) {
        return false;
    }
    memcpy(graph->scalars.items + offset, &table, sizeof table);
    *attachment = (Attachment){attachment->slot, NULL, (int32_t)offset};
    JobTable use = {place,
                    {place ? place->buffer : tensor->buffer, tensor->offset, (int32_t)offset},
                    table.length * tensor->type.size,
                    attachment->slot};
    return table.length == 0 || LIST_PUSH(graph->arena, job->tables, use);
}

static int32_t attachment_slot(Scheduler *scheduler, Job *job, const Tensor *tensor) {
    const Tensor *table = tensor->opcode == OP_LOOKUP ? tensor->arguments[2] : NULL;
    uintptr_t key[] = {(uintptr_t)job, (uintptr_t)tensor->attachment, (uintptr_t)table,
                       tensor->flags};
    int32_t slot = dictionary_intern(&scheduler->attachment_slots, scheduler->graph->arena, key,
                                     sizeof key, job->slot_count);
    if (slot != job->slot_count) {
        return slot;
    }
    if (tensor->opcode == OP_CALL) {
        const Callee *callee = tensor->attachment;
        job->serial |= callee->serial;
        scheduler->routine->needs_host_threads |= callee->needs_host_thread;
    }
    Attachment attachment = {job->slot_count++, tensor->attachment, 0};
    return (!table || add_table(scheduler, job, tensor, &attachment)) &&
                   LIST_PUSH(scheduler->graph->arena, job->attachments, attachment)
               ? slot
               : -1;
}

static int32_t compute(Scheduler *scheduler, const Demand *demand) {
    const Tensor *tensor = demand->key.tensor;
    Instruction instruction = {tensor->opcode,
                               (uint16_t)(tensor->count - (tensor->opcode == OP_LOOKUP)),
                               .type = tensor->type};
    for (int index = 0; index < instruction.count; index++) {
        instruction.arguments[index] = demand->arguments[index]->value;
    }
    instruction.slot = tensor->attachment ? attachment_slot(scheduler, demand->key.job, tensor) : 0;
    return instruction.slot < 0
               ? NO_VALUE
               : program_add(&demand->key.job->builders[demand->key.role], instruction);
}

static int32_t meet(Scheduler *scheduler, const Demand *demand) {
    const Tensor *tensor = demand->key.tensor;
    const Place *place = scheduler->uses[tensor->id].place;
    ProgramBuilder *builder = &demand->key.job->builders[demand->key.role];
    if (place && !demand->computes) {
        return load(scheduler, demand, place);
    }
    switch (tensor->kind) {
    case TENSOR_ARRAY:
    case TENSOR_INDEX: {
        Place array = place_of_array(tensor);
        return load(scheduler, demand, &array);
    }
    case TENSOR_SCALAR:
        return program_source(builder, OP_SCALAR, tensor->type, (int32_t)tensor->offset);
    case TENSOR_PARAMETER:
        return program_source(builder, OP_LOAD, tensor->type,
                              job_slot(demand->key.job,
                                       tensor->flags & TENSOR_LATER ? SLOTS_LATER : SLOTS_EARLIER,
                                       demand->key.first_state + tensor->component));
    case TENSOR_OPERATION:
        return compute(scheduler, demand);
    default:
        return demand->arguments[0]->value;
    }
}

static bool has_role(const Job *job, Role role) {
    switch (role) {
    case ROLE_MAP:
        return true;
    case ROLE_COMBINE: /* or a contraction's second factor */
        return job->key.kind == JOB_REDUCE || job->key.kind == JOB_CONTRACT;
    case ROLE_ADVANCE:
        return job->advances;
    default:
        return job->key.grouping != GROUPING_FREE;
    }
}

/* Adding +0 to each term costs less than another pass over the totals. */
static int32_t output_value(Graph *graph, Job *job, const JobOutput *output, Role role) {
    int32_t value = output->demands[role]->value;
    if (role != ROLE_MAP || !output->from_zero) {
        return value;
    }
    Type type = output->place->type;
    ptrdiff_t offset = graph_reserve(graph, type.size);
    int32_t zero = offset < 0
                       ? NO_VALUE
                       : program_source(&job->builders[role], OP_SCALAR, type, (int32_t)offset);
    return program_add(&job->builders[role], (Instruction){OP_ADD, 2, type, 0, {value, zero}});
}

static bool finish(Graph *graph, Job *job) {
    for (Role role = 0; role < ROLE_COUNT; role++) {
        if (!has_role(job, role)) {
            continue;
        }
        for (int32_t index = 0; index < job->outputs.count; index++) {
            const JobOutput *output = &job->outputs.items[index];
            if (program_unary(&job->builders[role], OP_STORE, output->place->type,
                              job_slot(job, SLOTS_OUTPUT, index),
                              output_value(graph, job, output, role)) == NO_VALUE) {
                return false;
            }
        }
        if (!program_finish(&job->builders[role], job->slot_count, &job->programs[role]) ||
            !program_reorder(graph->arena, &job->programs[role])) {
            return false;
        }
    }
    return true;
}

bool build_programs(Scheduler *scheduler) {
    Graph *graph = scheduler->graph;
    for (int32_t index = 0; index < scheduler->jobs.count; index++) {
        Job *job = scheduler->jobs.items[index];
        job->slot_count =
            job_slot(job, job->key.kind == JOB_REDUCE ? SLOT_GROUP_COUNT : SLOTS_OUTPUT + 1, 0);
        for (int role = 0; role < ROLE_COUNT; role++) {
            job->builders[role].arena = graph->arena;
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
    for (int32_t index = 0; index < scheduler->jobs.count; index++) {
        if (!finish(graph, scheduler->jobs.items[index])) {
            return false;
        }
    }
    return true;
}
