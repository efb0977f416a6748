/* Runs numbered tasks on threads. One call's Runtime carries its settings and its way back to the
 * host; the caller owns it. */
#pragma once

#include "base/cpu.h"
#include "base/error.h"
#include "cpu/runtime/pool.h"

enum { MOST_WANTED = 4 };

/* Work of this cost takes some tens of microseconds. */
enum { BRIEF_COST = 2000000 };

/* Plans are tuned for teams of up to this size. A larger team gets more memory and longer turns. */
enum { SMALL_TEAM = 8 };

typedef struct Runtime Runtime;

struct Runtime {
    int threads;
    Isa isa;
    Error *error;
    /* Asked now and then on the calling thread; true stops the run with ERROR_HOST. May be NULL. */
    bool (*interrupted)(Runtime *runtime);
    /* Where set, these bracket the work of every thread but the calling one. */
    void *(*enter_thread)(Runtime *runtime);
    void (*leave_thread)(Runtime *runtime, void *token);
    /* Optional: what every worker will read, and whether the run is too short to repay sharing out
     * tasks as it goes or listening for an interrupt. */
    const void *wanted[MOST_WANTED];
    bool is_brief;
    /* For the present pass: a task in which a float overflows fails with ERROR_OVERFLOWING_GROUP.
     */
    bool watches_overflow;
    /* These start at 0, and last through all of a call's passes, since each may be short. */
    double next_poll;
    int64_t unpolled;
};

typedef struct Team Team;

typedef struct {
    int index; /* below the count given to team_run; one thread's for the whole run */
    Team *team;
    double started; /* its present task, if that is in turn */
    Error error;    /* where a failing task records why */
} Worker;

typedef bool TaskFunction(void *context, Worker *worker, ptrdiff_t task);

/* How many workers repay their start for work of this cost, in tenths of a cycle. */
int team_size(const Runtime *runtime, double cost);

/* A bound on all workers' memory, which is `bytes` for up to 16 of them and then grows in
 * proportion, so that it does not keep a large machine idle. */
ptrdiff_t team_allowance(int workers, ptrdiff_t bytes);

/* Runs tasks 0 .. task_count - 1, each once, on at most `workers` threads: perhaps on one, so a
 * task never waits for another. Each worker starts on its own contiguous share, then helps the
 * others. The first failure stops the rest and is copied to the runtime's error. */
bool team_run(Runtime *runtime, int workers, ptrdiff_t task_count, TaskFunction *function,
              void *context);

/* A task calls this at least every millisecond or so, with the cost of its work since the last
 * call, and returns false at once if this does. */
bool worker_continues(Worker *worker, int64_t cost);

/* As team_run, but tasks start in the order of their numbers, and each does one part of its work in
 * turn, such as passing on a running total. It brackets that with the next two. All earlier tasks
 * have started by then, so waiting for them is safe. */
bool team_run_in_turn(Runtime *runtime, int workers, ptrdiff_t task_count, TaskFunction *function,
                      void *context);

/* False if the team stops first. */
bool turn_await(Worker *worker, ptrdiff_t task);
void turn_finish(Worker *worker, ptrdiff_t task);

/* Has a large team fault in new memory, each worker its own part; the contents do not change. The
 * system clears a huge page when it is first written, so a pass whose workers all write close
 * together would otherwise wait for one page after another. False if it is interrupted. */
bool team_populate(Runtime *runtime, int workers, char *start, size_t size);
