/* The one file with OpenMP in it. */
#include "exec/team.h"

#include "base/memory.h"
#include "base/numbers.h"

#include <fenv.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#ifdef _OPENMP
#include <omp.h>
#include <unistd.h>
#endif

/* Costs are in tenths of a cycle. */
enum { COST_PER_WORKER = 160000, COST_BETWEEN_POLLS = 10000000, SPINS_BEFORE_YIELD = 4096 };

static const double SECONDS_BETWEEN_POLLS = 0.05;

typedef struct {
    _Alignas(CACHE_LINE) atomic_ptrdiff_t next;
    ptrdiff_t end;
} Share;

struct Team {
    _Alignas(CACHE_LINE) Runtime *runtime; /* apart from what the calling thread writes */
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
    runtime->unpolled = 0;
    if (!runtime->interrupted || now < runtime->next_poll) {
        return true;
    }
    bool first = runtime->next_poll == 0;
    runtime->next_poll = now + SECONDS_BETWEEN_POLLS;
    return first || !runtime->interrupted(runtime) ||
           error_set(&worker->error, ERROR_HOST, "interrupted");
}

bool worker_continues(Worker *worker, int64_t cost) {
    if (worker->index == 0) {
        Runtime *runtime = worker->team->runtime;
        runtime->unpolled += cost;
        if (runtime->unpolled >= COST_BETWEEN_POLLS && !poll_host(worker)) {
            return false;
        }
    }
    return !atomic_load_explicit(&worker->team->stopped, memory_order_relaxed);
}

static void worker_start(Worker *worker, Team *team, int index) {
    worker->index = index;
    worker->team = team;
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

static void run_alone(Team *team, ptrdiff_t first, ptrdiff_t end) {
    Worker worker;
    worker_start(&worker, team, 0);
    for (ptrdiff_t task = first; task < end && run_task(&worker, task); task++) {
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

#ifdef FE_DFL_MODE /* only the control words, which is several times quicker */
typedef femode_t FloatMode;
#define get_float_mode fegetmode
#define set_float_mode fesetmode
#else
typedef fenv_t FloatMode;
#define get_float_mode fegetenv
#define set_float_mode fesetenv
#endif

/* A helper rounds and flushes as the caller does, or results would depend on who ran a task. */
static void help(Worker *worker, Share *shares, int share_count, const FloatMode *mode) {
    Runtime *runtime = worker->team->runtime;
    FloatMode own;
    get_float_mode(&own);
    set_float_mode(mode);
    void *token = runtime->enter_thread ? runtime->enter_thread(runtime) : NULL;
    take_tasks(worker, shares, share_count);
    if (runtime->enter_thread) {
        runtime->leave_thread(runtime, token);
    }
    set_float_mode(&own);
}

/* A host that is shutting down may end a thread that calls back into it. The others still use the
 * region's stack and wait at its end, so that thread stays here until the process exits. */
static void stay_for_ever(void *team) {
    atomic_store(&((Team *)team)->stopped, true);
    for (;;) {
        pause();
    }
}

/* Returns how long the thread worked, if it is the calling one. */
static double take_part(Team *team, Share *shares, int workers, const FloatMode *mode,
                        atomic_int *finished) {
    Worker worker;
    worker_start(&worker, team, omp_get_thread_num());
    if (worker.index > 0) {
        help(&worker, shares, workers, mode);
        atomic_fetch_add(finished, 1);
        return 0;
    }
    double start = clock_seconds();
    take_tasks(&worker, shares, workers);
    double worked = clock_seconds() - start;
    await_others(&worker, finished);
    return worked;
}

/* Returns how much longer the calling thread waited for the others than it worked, in seconds. */
static double run_region(Team *team, int workers, ptrdiff_t first, ptrdiff_t end) {
    Share shares[MAX_THREADS];
    for (int index = 0; index < workers; index++) {
        atomic_init(&shares[index].next, first + (end - first) * index / workers);
        shares[index].end = first + (end - first) * (index + 1) / workers;
    }
    FloatMode mode;
    get_float_mode(&mode);
    atomic_int finished = 0;
    double start = clock_seconds();
    double worked = 0;
#pragma omp parallel num_threads(workers)
    {
        pthread_cleanup_push(stay_for_ever, team);
        double own = take_part(team, shares, workers, &mode, &finished);
        if (omp_get_thread_num() == 0) {
            worked = own;
        }
        pthread_cleanup_pop(0);
    }
    return clock_seconds() - start - 2 * worked;
}

/* A region cannot end until each of its threads has had a CPU, which on a busy machine takes
 * milliseconds. For a while after repeated stalls, only work that outlasts one gets threads. */
static const double SHORTEST_STALL = 0.0005, LONGEST_STALL = 0.004, CROWDED_SECONDS = 0.1;
static const double TOLERATED_SHARE = 0.2; /* of the time, lost to stalls */
static double crowded_until, forgiven_at;  /* guarded by region_taken */

/* Each stall is a debt that time pays off. Any machine has one now and then. */
static void note_stall(double stall) {
    double now = clock_seconds();
    forgiven_at = fmax(forgiven_at, now - stall) + fmin(stall, LONGEST_STALL) / TOLERATED_SHARE;
    if (forgiven_at - now > 2 * LONGEST_STALL / TOLERATED_SHARE) {
        crowded_until = now + CROWDED_SECONDS;
    }
}

/* Returns how many of the tasks it has run. */
static ptrdiff_t start_alone_if_crowded(Team *team, ptrdiff_t task_count) {
    double start = crowded_until > 0 ? clock_seconds() : 0;
    crowded_until = start < crowded_until ? crowded_until : 0;
    ptrdiff_t done = 0;
    while (crowded_until > 0 && done < task_count && !atomic_load(&team->stopped) &&
           clock_seconds() - start < LONGEST_STALL) {
        run_alone(team, done, done + 1);
        done++;
    }
    return done;
}

static bool try_region(Team *team, int workers, ptrdiff_t task_count) {
    if (workers < 2 || atomic_load(&threads_lost) || atomic_exchange(&region_taken, true)) {
        return false;
    }
    ptrdiff_t done = start_alone_if_crowded(team, task_count);
    if (done < task_count) {
        bool is_new = pool_size < workers; /* making threads is slow on any machine */
        double stall = run_region(team, obtainable_workers(workers), done, task_count);
        if (stall > SHORTEST_STALL && !is_new) {
            note_stall(stall);
        }
    }
    atomic_store(&region_taken, false);
    return true;
}

bool team_has_openmp(void) {
    return true;
}

int team_openmp_limit(void) {
    return omp_get_max_threads();
}

int team_openmp_processors(void) {
    return omp_get_num_procs();
}

int team_bound_processors(void) {
    return omp_get_proc_bind() == omp_proc_bind_false ? 0 : omp_get_num_procs();
}

#else

static bool try_region(Team *team, int workers, ptrdiff_t task_count) {
    (void)team, (void)workers, (void)task_count;
    return false;
}

bool team_has_openmp(void) {
    return false;
}

int team_openmp_limit(void) {
    return 0;
}

int team_openmp_processors(void) {
    return 0;
}

int team_bound_processors(void) {
    return 0;
}

#endif

bool team_run(Runtime *runtime, int workers, ptrdiff_t task_count, TaskFunction *function,
              void *context) {
    Team team = {runtime, function, context, false};
    if (!try_region(&team, (int)lesser(workers, task_count), task_count)) {
        run_alone(&team, 0, task_count);
    }
    return !atomic_load(&team.stopped);
}
