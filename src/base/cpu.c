#include "base/cpu.h"

#include "base/cgroup.h"

#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#ifdef __APPLE__
#include <sys/sysctl.h>
#endif

enum { LINE_SIZE = 512, PATH_SIZE = 2 * LINE_SIZE, MAX_CACHE_ENTRIES = 8 };

const char *isa_name(Isa isa) {
    static const char *const names[ISA_COUNT] = {"baseline", "avx2", "avx512", "neon"};
    return names[isa];
}

bool cpu_supports(Isa isa) {
#if defined(__x86_64__)
    /* Every CPU with AVX2 and FMA has F16C, which older compilers cannot ask about. */
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                __builtin_cpu_supports("bmi2");
    bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                  __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
    return isa == ISA_BASELINE || (isa == ISA_AVX2 && avx2) ||
           (isa == ISA_AVX512 && avx2 && avx512);
#elif defined(__aarch64__)
    return isa == ISA_BASELINE || isa == ISA_NEON;
#else
    return isa == ISA_BASELINE;
#endif
}

Isa cpu_best_isa(void) {
    Isa isa = ISA_COUNT - 1;
    while (!cpu_supports(isa)) {
        isa--;
    }
    return isa;
}

static bool read_line(const char *folder, const char *name, char line[LINE_SIZE]) {
    char path[PATH_SIZE + LINE_SIZE];
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file) {
        return false;
    }
    bool found = fgets(line, LINE_SIZE, file) != NULL;
    (void)fclose(file);
    return found;
}

static long read_number(const char *folder, const char *name) {
    char line[LINE_SIZE];
    return read_line(folder, name, line) ? strtol(line, NULL, 10) : 0;
}

#ifdef __APPLE__
static size_t cache_size(int level) {
    const char *names[] = {"hw.l1dcachesize", "hw.l2cachesize", "hw.l3cachesize"};
    int64_t size = 0;
    size_t length = sizeof size;
    return sysctlbyname(names[level - 1], &size, &length, NULL, 0) == 0 ? (size_t)size : 0;
}
#else
static size_t cache_size(int level) {
    for (int entry = 0; entry < MAX_CACHE_ENTRIES; entry++) {
        char folder[PATH_SIZE];
        char type[LINE_SIZE];
        (void)snprintf(folder, sizeof folder, "/sys/devices/system/cpu/cpu0/cache/index%d", entry);
        if (read_number(folder, "level") == level && read_line(folder, "type", type) &&
            strncmp(type, "Instruction", strlen("Instruction")) != 0) {
            return (size_t)read_number(folder, "size") * 1024;
        }
    }
#ifdef _SC_LEVEL1_DCACHE_SIZE
    const int names[] = {_SC_LEVEL1_DCACHE_SIZE, _SC_LEVEL2_CACHE_SIZE, _SC_LEVEL3_CACHE_SIZE};
    long size = sysconf(names[level - 1]);
    return size > 0 ? (size_t)size : 0;
#else
    return 0;
#endif
}
#endif

static Caches caches;

static size_t cache_size_or(int level, size_t usual) {
    size_t size = cache_size(level);
    return size ? size : usual;
}

static void find_caches(void) {
    caches = (Caches){cache_size_or(1, 32 << 10), cache_size_or(2, 512 << 10),
                      cache_size_or(3, 8 << 20)};
}

Caches cpu_caches(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_caches);
    return caches;
}

int cpu_available_count(int processors) {
    long count = sysconf(_SC_NPROCESSORS_ONLN);
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
        count = CPU_COUNT(&allowed);
    }
#endif
    count = processors ? processors : count;
    int64_t quota = cgroup_limits("/proc/self").processors;
    return (int)(count < 1 ? 1 : count < quota ? count : quota);
}

size_t memory_available(void) {
    int64_t installed = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    int64_t allowed = cgroup_limits("/proc/self").memory;
    return (size_t)(installed > 0 && installed < allowed ? installed : allowed);
}

double clock_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
