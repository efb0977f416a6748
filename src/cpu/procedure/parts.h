/* What the files of this folder share. */
#pragma once

#include "cpu/procedure/execution.h"

typedef struct Postponed Postponed;

/* An activation's context. */
typedef struct {
    Invocation *invocation;
    Worker *worker;
    Buffers *buffers;
    bool is_helper;       /* it runs a part of a loop, and shares out nothing itself */
    Postponed *postponed; /* owned */
} Runner;

/* activations.c */

/* NULL after an error. Give it back with memory_give_back. */
Activation *activation_new(Runner *runner);
void free_buffers(Buffers *buffers);
void make_long(Invocation *invocation);

/* Runs turns [first, end) of a loop that is shared or deferred. False if a check fails, or after an
 * error. */
bool run_turns(Activation *activation, const Command *loop, int64_t first, int64_t end);

static inline const Procedure *procedure_of(const Activation *activation) {
    return &((const Runner *)activation->context)->invocation->runnable->procedure;
}

static inline int64_t *cell_at(Activation *activation, const Command *command) {
    return cell_of(activation, procedure_of(activation), command);
}

/* interpreter.c: the whole procedure for NULL, and otherwise as run_turns. */
bool interpret(Activation *activation, const Command *loop);

/* services.c */
bool run_call(Activation *activation, const Command *call, int64_t lanes);
bool run_service(Activation *activation, const Command *service);

/* threads.c */

/* What one worker keeps from task to task. */
typedef struct {
    Runner runner;
    Activation *activation;
    Buffers buffers;
} Helper;

/* These two return NULL after an error. */
Helper *helpers_new(Runner *runner, int count);
Activation *helper_start(Helper *helper, const Activation *owner, Worker *worker);
void helpers_free(Helper *helpers, int count);

/* As run_turns, but on all threads if that repays. The cost is a guess at a turn's. */
bool share_turns(Activation *activation, const Command *loop, int64_t first, int64_t end,
                 int64_t cost);

/* skewing.c */

bool defer_loop(Activation *activation, const Command *loop);
bool run_deferred(Activation *activation);
