/* Runs a procedure command by command, with the plain kernels' arithmetic. It is what runs without
 * machine code, and that code's oracle. */
#include "cpu/procedure/parts.h"

// NOLINTBEGIN(misc-no-recursion): bodies nest no more than DEEPEST_NESTING deep

typedef enum { GOES_ON, BREAKS, CONTINUES, STOPS } Outcome;

typedef struct {
    Activation *activation;
    int64_t *cells; /* by id */
} Interpreter;

static Outcome run_body(Interpreter interpreter, const Body *body);

static int64_t argument(Interpreter interpreter, const Command *command, int index) {
    return interpreter.cells[command->arguments[index]->id];
}

static char *address_of(Interpreter interpreter, const Command *access) {
    uint64_t address = (uint64_t)argument(interpreter, access, 0);
    for (int axis = 0; axis < access_rank(access); axis++) {
        address += (uint64_t)argument(interpreter, access, 1 + 2 * axis) *
                   (uint64_t)argument(interpreter, access, 2 + 2 * axis);
    }
    return address_plus(NULL, (ptrdiff_t)address);
}

static Outcome run_loop(Interpreter interpreter, const Command *loop, int64_t first, int64_t end) {
    static const Command REFUEL = {.verb = VERB_LOOP};
    Activation *activation = interpreter.activation;
    for (int64_t turn = first; turn < end; turn += loop->verb == VERB_FOR) {
        interpreter.cells[loop->id] = turn;
        Outcome outcome = run_body(interpreter, loop->bodies[0]);
        if (outcome == BREAKS || outcome == STOPS) {
            return outcome == STOPS ? STOPS : GOES_ON;
        }
        if (--activation->fuel < 0 && !activation->perform(activation, &REFUEL, 0)) {
            return STOPS;
        }
    }
    return GOES_ON;
}

static Outcome start_loop(Interpreter interpreter, const Command *loop) {
    Activation *activation = interpreter.activation;
    const LoopPlan *plan = plan_of(loop);
    if (is_driven(loop)) {
        return activation->perform(activation, loop, 0) ? GOES_ON : STOPS;
    }
    bool counts = loop->verb == VERB_FOR;
    Outcome outcome = run_loop(interpreter, loop, counts ? argument(interpreter, loop, 0) : 0,
                               counts ? argument(interpreter, loop, 1) : 1);
    return outcome == GOES_ON && plan->skews && !activation->perform(activation, NULL, 0) ? STOPS
                                                                                          : outcome;
}

static Outcome call_out(Interpreter interpreter, const Command *command) {
    Activation *activation = interpreter.activation;
    for (int index = 0; index < command->count; index++) {
        memcpy(activation->stages[index], &interpreter.cells[command->arguments[index]->id],
               sizeof(int64_t));
    }
    if (!activation->perform(activation, command, 1)) {
        return STOPS;
    }
    interpreter.cells[command->id] = word_from(command->kind, activation->stages[STAGE_RESULT]);
    return GOES_ON;
}

static Outcome check(Interpreter interpreter, const Command *command) {
    int64_t first = argument(interpreter, command, 1);
    bool fails = first != 0;
    if (command->verb == VERB_WITHIN) {
        int64_t extent = argument(interpreter, command, 2);
        fails = first < -extent || first >= extent;
        interpreter.cells[command->id] = first < 0 ? first + extent : first;
    }
    interpreter.activation->failure = fails ? command : NULL;
    return fails ? STOPS : GOES_ON;
}

static int64_t value_of(Interpreter interpreter, const Command *command) {
    int64_t words[3] = {0};
    switch (command->verb) {
    case VERB_CONSTANT:
        return command->number;
    case VERB_INPUT:
        return interpreter.activation->cells[command->number];
    case VERB_POLL:
        return interpreter.activation->is_told;
    case VERB_COMPUTE:
        for (int index = 0; index < command->count; index++) {
            words[index] = argument(interpreter, command, index);
        }
        return word_compute(command->opcode, command->kind, command->arguments[0]->kind, words);
    case VERB_GET:
        return argument(interpreter, command, 0);
    case VERB_LOAD:
        return word_from(command->kind, address_of(interpreter, command));
    case VERB_ADDRESS:
        return (intptr_t)address_of(interpreter, command);
    default:
        return 0;
    }
}

static Outcome run_command(Interpreter interpreter, const Command *command) {
    switch (command->verb) {
    case VERB_SET:
        interpreter.cells[command->arguments[0]->id] = argument(interpreter, command, 1);
        return GOES_ON;
    case VERB_STORE:
        memcpy(address_of(interpreter, command),
               &interpreter.cells[command->arguments[command->count - 1]->id],
               (size_t)size_of(command->kind));
        return GOES_ON;
    case VERB_CALL:
    case VERB_SERVE:
        return call_out(interpreter, command);
    case VERB_FAIL:
    case VERB_WITHIN:
        return check(interpreter, command);
    case VERB_IF:
        return run_body(interpreter, command->bodies[!argument(interpreter, command, 0)]);
    case VERB_FOR:
    case VERB_LOOP:
        return start_loop(interpreter, command);
    case VERB_BREAK:
    case VERB_CONTINUE:
        return command->verb == VERB_BREAK ? BREAKS : CONTINUES;
    default:
        interpreter.cells[command->id] = value_of(interpreter, command);
        return GOES_ON;
    }
}

static Outcome run_body(Interpreter interpreter, const Body *body) {
    Outcome outcome = GOES_ON;
    for (const Command *command = body->first; command && outcome == GOES_ON;
         command = command->next) {
        outcome = run_command(interpreter, command);
    }
    return outcome;
}

// NOLINTEND(misc-no-recursion)

bool interpret(Activation *activation, const Command *loop) {
    const Procedure *procedure = procedure_of(activation);
    Interpreter interpreter = {activation, activation->cells + procedure->input_count};
    return (loop ? run_loop(interpreter, loop, activation->first, activation->end)
                 : run_body(interpreter, procedure->body)) == GOES_ON;
}
