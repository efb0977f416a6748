/* The one file with OpenMP in it. */
#include "exec/team.h"

#include "base/memory.h"
#include "base/numbers.h"

#include <fenv.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

#ifdef _OPENMP
#include <omp.h>
#include <stdlib.h>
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

static void run_range(Worker *worker, ptrdiff_t first, ptrdiff_t end) {
    for (ptrdiff_t task = first; task < end && run_task(worker, task); task++) {
    }
}

static void run_alone(Team *team, ptrdiff_t first, ptrdiff_t end) {
    Worker worker;
    worker_start(&worker, team, 0);
    run_range(&worker, first, end);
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

static size_t worker_stack_size; /* as OpenMP read it when it loaded; 0 for the system's default */

/* A number and then B, K, M or G, where K is the default. */
__attribute__((constructor)) static void read_stack_size(void) {
    static const char units[] = "BKMGbkmg";
    const char *text = getenv("OMP_STACKSIZE");
    text = text ? text : getenv("GOMP_STACKSIZE");
    char *end = NULL;
    size_t size = text ? strtoul(text, &end, 10) : 0;
    while (size && *end == ' ') {
        end++;
    }
    const char *unit = size ? strchr(units, *end) : NULL;
    worker_stack_size = unit ? size << (*unit ? 10 * ((unit - units) % 4) : 10) : 0;
}

/* Finds out with threads of our own, whose failure is harmless, how many the system allows. */
static int obtainable_workers(int wanted) {
    pthread_attr_t attributes;
    if (pool_size >= wanted || pthread_attr_init(&attributes) != 0) {
        pool_size = (int)lesser(wanted, pool_size);
        return pool_size;
    }
    (void)pthread_attr_setstacksize(&attributes, worker_stack_size); /* 0 is refused */
    pthread_t trials[MAX_THREADS];
    int made = 0;
    while (pool_size + made < wanted &&
           pthread_create(&trials[made], &attributes, do_nothing, NULL) == 0) {
        made++;
    }
    for (int trial = 0; trial < made; trial++) {
        pthread_join(trials[trial], NULL);
    }
    pthread_attr_destroy(&attributes);
    pool_size += made;
    return pool_size;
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

/* What the calling thread tells the others. A cache line takes 0.1 to 0.3 microseconds to reach
 * another core, so this is close together and names what they will want next. */
typedef struct {
    _Alignas(CACHE_LINE) Team *team;
    const void *wanted[MOST_WANTED + 1];
    ptrdiff_t first, end; /* tasks */
    int workers;
    bool is_brief, has_host;
    FloatMode mode;
    _Alignas(CACHE_LINE) atomic_int finished;
    Share shares[MAX_THREADS]; /* unless it is brief */
} Region;

static ptrdiff_t share_start(const Region *region, int index, int count) {
    return region->first + (region->end - region->first) * index / count;
}

static void take_own_tasks(Worker *worker, const Region *region) {
    int count = omp_get_num_threads();
    run_range(worker, share_start(region, worker->index, count),
              share_start(region, worker->index + 1, count));
}

static void take_any_tasks(Worker *worker, Region *region) {
    for (int offset = 0; offset < region->workers; offset++) {
        Share *share = &region->shares[(worker->index + offset) % region->workers];
        while (atomic_load_explicit(&share->next, memory_order_relaxed) < share->end) {
            ptrdiff_t task = atomic_fetch_add_explicit(&share->next, 1, memory_order_relaxed);
            if (task < share->end && !run_task(worker, task)) {
                return;
            }
        }
    }
}

static void take_tasks(Worker *worker, Region *region) {
    if (region->is_brief) {
        take_own_tasks(worker, region);
    } else {
        take_any_tasks(worker, region);
    }
}

/* Only the calling thread can hear an interrupt, so it listens until the others are done. */
static void await_others(Worker *worker, Region *region) {
    int others = omp_get_num_threads() - 1;
    for (int64_t spin = 0; atomic_load(&region->finished) < others; spin++) {
        if (spin >= SPINS_BEFORE_YIELD) {
            sched_yield();
            if (!atomic_load(&worker->team->stopped) && !poll_host(worker)) {
                stop(worker);
            }
        }
    }
}

/* A helper rounds and flushes as the caller does, or results would depend on who ran a task. */
static void help(Worker *worker, Region *region) {
    __builtin_prefetch(&region->mode);
    __builtin_prefetch(region->team);
    for (int index = 0; index < COUNT_OF(region->wanted); index++) {
        __builtin_prefetch(region->wanted[index]);
    }
    FloatMode own;
    get_float_mode(&own);
    set_float_mode(&region->mode);
    Runtime *runtime = region->has_host ? region->team->runtime : NULL;
    void *token = runtime ? runtime->enter_thread(runtime) : NULL;
    take_tasks(worker, region);
    if (runtime) {
        runtime->leave_thread(runtime, token);
    }
    set_float_mode(&own);
    if (!region->is_brief) {
        atomic_fetch_add(&region->finished, 1);
    }
}

/* Returns how long the calling thread worked. */
static double lead(Worker *worker, Region *region) {
    double start = region->is_brief ? 0 : clock_seconds();
    take_tasks(worker, region);
    if (region->is_brief) {
        return 0;
    }
    double worked = clock_seconds() - start;
    await_others(worker, region);
    return worked;
}

/* A host that is shutting down may end a thread that calls back into it. The others still use the
 * region's stack and wait at its end, so that thread stays here until the process exits. */
static void stay_for_ever(void *team) {
    atomic_store(&((Team *)team)->stopped, true);
    for (;;) {
        pause();
    }
}

static void region_start(Region *region, Team *team, int workers, ptrdiff_t first, ptrdiff_t end) {
    const Runtime *runtime = team->runtime;
    region->team = team;
    memcpy((void *)region->wanted, (const void *)runtime->wanted, sizeof runtime->wanted);
    region->wanted[MOST_WANTED] = team->context;
    region->first = first;
    region->end = end;
    region->workers = workers;
    region->has_host = runtime->enter_thread != NULL;
    region->is_brief = runtime->is_brief;
    get_float_mode(&region->mode);
    atomic_init(&region->finished, 0);
    for (int index = 0; !region->is_brief && index < workers; index++) {
        atomic_init(&region->shares[index].next, share_start(region, index, workers));
        region->shares[index].end = share_start(region, index + 1, workers);
    }
}

/* Returns how much longer the calling thread waited for the others than it worked, in seconds. */
static double run_region(Team *team, int workers, ptrdiff_t first, ptrdiff_t end) {
    Region region;
    region_start(&region, team, workers, first, end);
    double start = clock_seconds();
    double worked = 0;
#pragma omp parallel num_threads(workers) firstprivate(team)
    {
        Worker worker;
        worker_start(&worker, team, omp_get_thread_num());
        pthread_cleanup_push(stay_for_ever, team);
        if (worker.index == 0) {
            worked = lead(&worker, &region);
        } else {
            help(&worker, &region);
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
    if (!try_region(&team, (int)lesser(lesser(workers, runtime->threads), task_count),
                    task_count)) {
        run_alone(&team, 0, task_count);
    }
    return !atomic_load(&team.stopped);
}
