/* Writes a function's branches, loops and calls. What runs rarely is put after its end. */
#include "jit/procedure/operands.h"

// NOLINTBEGIN(misc-no-recursion): bodies nest no more than DEEPEST_NESTING deep

enum { FRAME_BYTES = 64 };

typedef LIST(size_t) Label; /* the ends of the branches that go there */

typedef struct LoopLabels LoopLabels;

struct LoopLabels {
    Label next_turn, end;
    LoopLabels *in_lanes;
};

typedef struct {
    const Command *command; /* a check that has failed, or a loop that is out of fuel */
    size_t after_branch;
} Detour;

typedef struct {
    Scribe scribe;
    Builder *builder;
    const Procedure *procedure;
    LoopLabels *loop;
    Label stopped;
    LIST(Detour) detours;
    int32_t saved; /* where registers wait during a call */
} FunctionWriter;

static void write_body(FunctionWriter *function, const Body *body);

static size_t branch_ahead(const FunctionWriter *function, JumpCondition condition) {
    function->scribe.encoder->branch(function->scribe.writer, condition, AHEAD);
    return writer_position(function->scribe.writer);
}

static void go_to(FunctionWriter *function, Label *label, JumpCondition condition) {
    BUILDER_PUSH(function->builder, *label, branch_ahead(function, condition));
}

static void land_all(const FunctionWriter *function, const Label *label) {
    for (int32_t at = 0; at < label->count; at++) {
        function->scribe.encoder->land(function->scribe.writer, label->items[at]);
    }
}

static void move_living(const FunctionWriter *function, MoveKind direction, int32_t position) {
    const Scribe *scribe = &function->scribe;
    const Kind kinds[] = {AS_WHOLE, scribe->allocation->has_vectors ? AS_VECTOR : AS_SINGLE,
                          AS_MASK};
    move_register(scribe, direction, AS_WHOLE, GENERAL_FUEL, offsetof(Activation, fuel));
    for (RegisterFile file = 0; file < FILE_COUNT; file++) {
        for (int number = 0;
             number < (file == FILE_WHOLE ? scribe->wholes->unsaved_generals : MOST_REGISTERS);
             number++) {
            int32_t offset = file == FILE_VECTOR
                                 ? 2 * MOST_REGISTERS * 8 + number * WIDEST_VECTOR
                                 : ((file == FILE_MASK) * MOST_REGISTERS + number) * 8;
            if (scribe->allocation->taken[file][number][position / 64] >> position % 64 & 1) {
                move_register(scribe, direction, kinds[file], number, function->saved + offset);
            }
        }
    }
}

static void write_call(FunctionWriter *function, const Command *command, int64_t lanes,
                       int32_t position) {
    const Scribe *scribe = &function->scribe;
    move_living(function, MOVE_STORE, position);
    write_whole(scribe, WHOLE_SET, GENERAL_SECOND, 0, (intptr_t)command);
    write_whole(scribe, WHOLE_CALL, 0, 0, lanes);
    move_living(function, MOVE_LOAD, position);
    write_whole(scribe, WHOLE_COMPARE, 0, GENERAL_SCRATCH, 0);
    go_to(function, &function->stopped, IF_ZERO);
}

static void write_detour(FunctionWriter *function, Detour detour) {
    static const Command REFUEL = {.verb = VERB_LOOP};
    const Scribe *scribe = &function->scribe;
    const Command *command = detour.command;
    scribe->encoder->land(scribe->writer, detour.after_branch);
    if (is_loop(command)) {
        write_call(function, &REFUEL, 0, scribe->allocation->lifetimes[command->id].last_position);
        scribe->encoder->branch(scribe->writer, IF_ALWAYS, detour.after_branch);
        return;
    }
    for (int32_t at = 2; at < command->count; at++) {
        const Command *value = command->arguments[at];
        Address cell = {
            GENERAL_ACTIVATION,
            .offset = offset_of_cell(function->procedure, failure_cell(command->object, at - 2))};
        if (value->kind == AS_WHOLE) {
            scribe->wholes->store(scribe->writer, fetch(scribe, value, 0), cell, sizeof(int64_t));
        } else {
            scribe->encoder->move(scribe->writer, fetch(scribe, value, 0),
                                  (Move){MOVE_STORE, BANK_VECTOR, cell, .bytes = sizeof(int64_t)});
        }
    }
    write_whole(scribe, WHOLE_SET, GENERAL_SCRATCH, 0, (intptr_t)command->object);
    move_register(scribe, MOVE_STORE, AS_WHOLE, GENERAL_SCRATCH, offsetof(Activation, failure));
    go_to(function, &function->stopped, IF_ALWAYS);
}

static void write_loop(FunctionWriter *function, const Command *loop) {
    const Scribe *scribe = &function->scribe;
    LoopLabels *outer = function->loop, labels = {.in_lanes = loop->number > 1 ? &labels
                                                              : outer          ? outer->in_lanes
                                                                               : NULL};
    bool counts = loop->verb == VERB_FOR;
    if (counts) {
        write_copy(scribe, loop, loop->arguments[0]);
        write_test(scribe, loop, loop->arguments[1]);
        go_to(function, &labels.end, IF_NOT_NEGATIVE);
    }
    if (!holds_verb(loop, LOOPS)) {
        scribe->encoder->scalar(scribe->writer, SCALAR_ALIGN, 0, 0, 0);
    }
    size_t top = writer_position(scribe->writer);
    function->loop = &labels;
    write_body(function, loop->bodies[0]);
    function->loop = outer;
    land_all(function, &labels.next_turn);
    scribe->encoder->scalar(scribe->writer, SCALAR_COUNT_DOWN, GENERAL_FUEL, 0, 1);
    BUILDER_PUSH(function->builder, function->detours,
                 (Detour){loop, branch_ahead(function, IF_NEGATIVE)});
    if (counts) {
        int counter = fetch(scribe, loop, 0);
        write_whole(scribe, WHOLE_ADD, counter, counter, loop->number);
        keep(scribe, loop, counter);
        write_test(scribe, loop, loop->arguments[1]);
    }
    scribe->encoder->branch(scribe->writer, counts ? IF_NEGATIVE : IF_ALWAYS, top);
    land_all(function, &labels.end);
}

static void write_jump(FunctionWriter *function, const Command *jump, JumpCondition condition) {
    ASSUME(function->loop);
    go_to(function, jump->verb == VERB_BREAK ? &function->loop->end : &function->loop->next_turn,
          condition);
}

static void write_branch(FunctionWriter *function, const Command *branch) {
    const Body *yes = branch->bodies[0], *no = branch->bodies[1];
    JumpCondition condition = (JumpCondition)branch->number;
    Label otherwise = {0}, end = {0};
    write_test(&function->scribe, branch->arguments[0], branch->arguments[1]);
    if (yes->first && is_jump(yes->first)) {
        write_jump(function, yes->first, condition);
    } else if (yes->first) {
        go_to(function, &otherwise, condition ^ 1);
        write_body(function, yes);
    }
    if (no->first && !(yes->last && is_jump(yes->last))) {
        go_to(function, &end, yes->first ? IF_ALWAYS : condition);
    }
    land_all(function, &otherwise);
    write_body(function, no);
    land_all(function, &end);
}

static void write_effect(FunctionWriter *function, const Command *command) {
    const Scribe *scribe = &function->scribe;
    if (command->opcode == DEED_STORE) {
        write_instruction(scribe, command);
    } else if (command->opcode == DEED_PERFORM) {
        write_call(function, command->object, command->number,
                   scribe->allocation->lifetimes[command->id].position);
    } else if (command->opcode == DEED_LEAVE) {
        write_test(scribe, command->arguments[0], command->arguments[1]);
        ASSUME(function->loop && function->loop->in_lanes);
        go_to(function, &function->loop->in_lanes->end, (JumpCondition)command->number);
    } else {
        write_test(scribe, command->arguments[0], command->arguments[1]);
        BUILDER_PUSH(function->builder, function->detours,
                     (Detour){command, branch_ahead(function, (JumpCondition)command->number)});
    }
}

static void write_body(FunctionWriter *function, const Body *body) {
    for (const Command *command = body->first; command; command = command->next) {
        switch (command->verb) {
        case VERB_MAKE:
        case VERB_READ:
            write_instruction(&function->scribe, command);
            break;
        case VERB_GET:
            write_copy(&function->scribe, command, command->arguments[0]);
            break;
        case VERB_SET:
            write_copy(&function->scribe, command->arguments[0], command->arguments[1]);
            break;
        case VERB_DO:
            write_effect(function, command);
            break;
        case VERB_IF:
            write_branch(function, command);
            break;
        default:
            if (is_loop(command)) {
                write_loop(function, command);
            } else if (is_jump(command)) {
                write_jump(function, command, IF_ALWAYS);
            }
        }
    }
}

// NOLINTEND(misc-no-recursion)

static void write_return(const Scribe *scribe, StackFrame frame, bool returned) {
    move_register(scribe, MOVE_STORE, AS_WHOLE, GENERAL_FUEL, offsetof(Activation, fuel));
    scribe->encoder->leave(scribe->writer, frame, returned);
}

void write_function(Builder *builder, const Procedure *procedure, Writer *writer,
                    Allocation *allocation) {
    Isa isa = writer->assembly->isa;
    FunctionWriter function = {{writer, encoder_for(isa), wholes_for(isa), allocation},
                               builder,
                               procedure,
                               .saved = take_bytes(allocation, WIDEST_VECTOR)};
    const Scribe *scribe = &function.scribe;
    StackFrame frame = {scribe->encoder->generals, scribe->encoder->registers[BANK_VECTOR],
                        FRAME_BYTES};
    allocation->size = function.saved + MOST_REGISTERS * (2 * 8 + WIDEST_VECTOR);
    scribe->encoder->enter(writer, frame);
    move_register(scribe, MOVE_LOAD, AS_WHOLE, GENERAL_FUEL, offsetof(Activation, fuel));
    write_body(&function, builder->procedure.body);
    write_return(scribe, frame, true);
    for (int32_t at = 0; at < function.detours.count; at++) {
        write_detour(&function, function.detours.items[at]);
    }
    land_all(&function, &function.stopped);
    write_return(scribe, frame, false);
}
