/* Runs passes on one to three threads, and prints how many tasks ran on a thread that had passed
 * the instruction barrier since their pass began. Then prints the barrier's code in hexadecimal. */
#include "jit/jit.h"

#include <stdatomic.h>
#include <stdio.h>

enum { PASSES = 30, TASKS = 20, TASK_MICROSECONDS = 100, CODE_BYTES = 128 };

static atomic_int present_pass, safe_tasks;
static _Thread_local int synchronised_pass;

__attribute__((noinline)) static void barrier(void) {
    jit_synchronise();
}

static void watched_barrier(void) {
    synchronised_pass = present_pass;
    barrier();
}

#define jit_synchronise watched_barrier
#include "cpu/runtime/team.c" // NOLINT(bugprone-suspicious-include): to watch its barriers

#include <unistd.h>

static bool count_if_safe(void *context, Worker *worker, ptrdiff_t task) {
    (void)context, (void)worker, (void)task;
    safe_tasks += synchronised_pass == present_pass;
    usleep(TASK_MICROSECONDS); /* which leaves tasks for the other threads */
    return true;
}

int main(void) {
    Error error;
    error_clear(&error);
    for (present_pass = 1; present_pass <= PASSES; present_pass++) {
        Runtime runtime = {.threads = 1 + present_pass % 3, .error = &error};
        (void)team_run(&runtime, runtime.threads, TASKS, count_if_safe, NULL);
    }
    printf("%d of %d tasks\n", safe_tasks, PASSES * TASKS);
    for (int at = 0; at < CODE_BYTES; at++) {
        printf("%02x", ((const unsigned char *)(void *)barrier)[at]);
    }
    printf("\n");
    return 0;
}
