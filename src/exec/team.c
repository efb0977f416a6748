/* The one file with OpenMP in it. */
#include "exec/team.h"

#include "base/memory.h"
#include "base/numbers.h"

#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#ifdef _OPENMP
#include <omp.h>
#endif

/* Costs are in tenths of a cycle. */
enum { COST_PER_WORKER = 80000, COST_BETWEEN_POLLS = 10000000, SPINS_BEFORE_YIELD = 4096 };

static const double SECONDS_BETWEEN_POLLS = 0.05;

typedef struct {
    _Alignas(CACHE_LINE) atomic_ptrdiff_t next;
    ptrdiff_t end;
} Share;

struct Team {
    Runtime *runtime;
    TaskFunction *function;
    void *context;
    atomic_bool stopped;
};

int team_size(const Runtime *runtime, double cost) {
    double repaid = cost / COST_PER_WORKER;
    return repaid >= runtime->threads ? runtime->threads : (int)greater((ptrdiff_t)repaid, 1);
}

/* Only the first to stop the team reports why. */
static void stop(Worker *worker) {
    if (!atomic_exchange(&worker->team->stopped, true)) {
        *worker->team->runtime->error = worker->error;
    }
}

static bool poll_host(Worker *worker) {
    Runtime *runtime = worker->team->runtime;
    double now = clock_seconds();
    if (!runtime->interrupted || now < runtime->next_poll) {
        return true;
    }
    bool first = runtime->next_poll == 0;
    runtime->next_poll = now + SECONDS_BETWEEN_POLLS;
    return first || !runtime->interrupted(runtime) ||
           error_set(&worker->error, ERROR_HOST, "interrupted");
}

bool worker_continues(Worker *worker, int64_t cost) {
    worker->unpolled += cost;
    if (worker->index == 0 && worker->unpolled >= COST_BETWEEN_POLLS) {
        worker->unpolled = 0;
        if (!poll_host(worker)) {
            return false;
        }
    }
    return !atomic_load_explicit(&worker->team->stopped, memory_order_relaxed);
}

static void worker_start(Worker *worker, Team *team, int index) {
    worker->index = index;
    worker->team = team;
    worker->unpolled = 0;
    error_clear(&worker->error);
}

static bool run_task(Worker *worker, ptrdiff_t task) {
    Team *team = worker->team;
    if (worker_continues(worker, 0) && team->function(team->context, worker, task)) {
        return true;
    }
    stop(worker);
    return false;
}

static void run_alone(Team *team, ptrdiff_t task_count) {
    Worker worker;
    worker_start(&worker, team, 0);
    for (ptrdiff_t task = 0; task < task_count && run_task(&worker, task); task++) {
    }
}

#ifdef _OPENMP

/* libgomp keeps a pool of threads for each caller and ends the process when it cannot make one,
 * so only one call at a time gets a region. */
static atomic_bool region_taken;
static atomic_bool threads_lost; /* in a forked child whose pool could not be shut down first */
static _Thread_local int pool_size = 1;
static _Thread_local bool pool_survives_fork;

/* A child would wait for ever on the pool that fork did not copy. Shutting the pool down first
 * lets parent and child each make a new one. */
static void before_fork(void) {
    pool_survives_fork = true;
#if defined(KMP_VERSION_MAJOR)
    pool_survives_fork = false; /* LLVM's runtime has its own handlers */
#elif __GNUC__ >= 9
    pool_survives_fork = omp_in_parallel() || omp_pause_resource_all(omp_pause_soft) != 0;
#endif
    pool_size = 1;
}

static void in_child(void) {
    atomic_store(&threads_lost, atomic_load(&threads_lost) || pool_survives_fork);
    atomic_store(&region_taken, false);
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(before_fork, NULL, in_child);
}

static void *do_nothing(void *argument) {
    return argument;
}

/* Finds out with threads of our own, whose failure is harmless, how many the system allows. */
static int obtainable_workers(int wanted) {
    pthread_t trials[MAX_THREADS];
    int made = 0;
    while (pool_size + made < wanted &&
           pthread_create(&trials[made], NULL, do_nothing, NULL) == 0) {
        made++;
    }
    for (int trial = 0; trial < made; trial++) {
        pthread_join(trials[trial], NULL);
    }
    pool_size = (int)lesser(wanted, pool_size + made);
    return pool_size;
}

static void take_tasks(Worker *worker, Share *shares, int share_count) {
    for (int offset = 0; offset < share_count; offset++) {
        Share *share = &shares[(worker->index + offset) % share_count];
        while (atomic_load_explicit(&share->next, memory_order_relaxed) < share->end) {
            ptrdiff_t task = atomic_fetch_add_explicit(&share->next, 1, memory_order_relaxed);
            if (task < share->end && !run_task(worker, task)) {
                return;
            }
        }
    }
}

/* Only the calling thread can hear an interrupt, so it listens until the others are done. */
static void await_others(Worker *worker, atomic_int *finished) {
    int others = omp_get_num_threads() - 1;
    for (int64_t spin = 0; atomic_load(finished) < others; spin++) {
        if (spin >= SPINS_BEFORE_YIELD) {
            sched_yield();
            if (!atomic_load(&worker->team->stopped) && !poll_host(worker)) {
                stop(worker);
            }
        }
    }
}

/* A helper rounds and flushes as the caller does, or results would depend on who ran a task. */
static void help(Worker *worker, Share *shares, int share_count, const fenv_t *environment) {
    Runtime *runtime = worker->team->runtime;
    fenv_t own;
    fegetenv(&own);
    fesetenv(environment);
    void *token = runtime->enter_thread ? runtime->enter_thread(runtime) : NULL;
    take_tasks(worker, shares, share_count);
    if (runtime->enter_thread) {
        runtime->leave_thread(runtime, token);
    }
    fesetenv(&own);
}

static void run_region(Team *team, int workers, ptrdiff_t task_count) {
    Share shares[MAX_THREADS];
    for (int index = 0; index < workers; index++) {
        atomic_init(&shares[index].next, task_count * index / workers);
        shares[index].end = task_count * (index + 1) / workers;
    }
    fenv_t environment;
    fegetenv(&environment);
    atomic_int finished = 0;
#pragma omp parallel num_threads(workers)
    {
        Worker worker;
        worker_start(&worker, team, omp_get_thread_num());
        if (worker.index == 0) {
            take_tasks(&worker, shares, workers);
            await_others(&worker, &finished);
        } else {
            help(&worker, shares, workers, &environment);
            atomic_fetch_add(&finished, 1);
        }
    }
}

static bool try_region(Team *team, int workers, ptrdiff_t task_count) {
    if (workers < 2 || atomic_load(&threads_lost) || atomic_exchange(&region_taken, true)) {
        return false;
    }
    run_region(team, obtainable_workers(workers), task_count);
    atomic_store(&region_taken, false);
    return true;
}

bool team_has_openmp(void) {
    return true;
}

#else

static bool try_region(Team *team, int workers, ptrdiff_t task_count) {
    (void)team, (void)workers, (void)task_count;
    return false;
}

bool team_has_openmp(void) {
    return false;
}

#endif

bool team_run(Runtime *runtime, int workers, ptrdiff_t task_count, TaskFunction *function,
              void *context) {
    Team team = {runtime, function, context, false};
    if (!try_region(&team, (int)lesser(workers, task_count), task_count)) {
        run_alone(&team, task_count);
    }
    return !atomic_load(&team.stopped);
}
