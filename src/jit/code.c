/* Executable memory. Each Code has its own pages, written once and then sealed, so installing
 * never disturbs code that another thread is running. */
#include "jit/encoder.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

#if defined(__APPLE__) && defined(__aarch64__)
#include <libkern/OSCacheControl.h>
#include <pthread.h>

/* Here each thread sees the pages as either writable or executable. */
static void *map_code(const void *bytes, size_t size) {
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC,
                       MAP_PRIVATE | MAP_ANON | MAP_JIT, -1, 0);
    if (start == MAP_FAILED) {
        return NULL;
    }
    pthread_jit_write_protect_np(0);
    memcpy(start, bytes, size);
    pthread_jit_write_protect_np(1);
    sys_icache_invalidate(start, size);
    return start;
}
#else
#ifdef MAP_POPULATE
enum { AT_ONCE = MAP_POPULATE }; /* saves a page fault */
#else
enum { AT_ONCE = 0 };
#endif

static void *map_code(const void *bytes, size_t size) {
    char *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON | AT_ONCE, -1, 0);
    if (start == MAP_FAILED) {
        return NULL;
    }
    memcpy(start, bytes, size);
    __builtin___clear_cache(start, start + size);
    if (mprotect(start, size, PROT_READ | PROT_EXEC) != 0) {
        int cause = errno;
        munmap(start, size);
        errno = cause;
        return NULL;
    }
    return start;
}
#endif

bool jit_install(const Assembly *assembly, Code *code) {
    void *start = assembly->length ? map_code(assembly->bytes, assembly->length) : NULL;
    *code = (Code){start, start ? assembly->length : 0};
    return start || !assembly->length;
}

StepFunction *jit_step(const Code *code, size_t offset) {
    return (StepFunction *)(void *)((char *)code->start + offset);
}

void jit_release(Code *code) {
    if (code->start) {
        munmap(code->start, code->size);
    }
    *code = (Code){0};
}

/* A shortage of memory may pass, so only a refusal is remembered. */
static bool may_execute(void) {
    enum { UNKNOWN, ALLOWED, REFUSED };
    static atomic_int verdict = UNKNOWN;
    if (verdict == UNKNOWN) {
        const uint32_t word = 0;
        Code trial = {map_code(&word, sizeof word), sizeof word};
        verdict = trial.start ? ALLOWED : errno == ENOMEM ? UNKNOWN : REFUSED;
        jit_release(&trial);
    }
    return verdict == ALLOWED;
}

bool jit_available(Isa isa) {
    return encoder_for(isa) && cpu_supports(isa) && may_execute();
}
