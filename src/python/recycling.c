#include "python/recycling.h"

#include "base/cpu.h"
#include "base/numbers.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    BLOCK_COUNT = 16,
    USUAL_LIMIT = 512 << 20,
    SHARE_OF_MEMORY = 32,
    HELD_FIRMLY = 64 << 20, /* as much as glibc's own heap may hold back */
    OLDEST_GENERATION = 2,
};
static const double IDLE_SECONDS = 2;

typedef enum {
    BLOCK_UNUSED,
    BLOCK_LENT,     /* an array has it, and it will be freed */
    BLOCK_FREED,    /* only its size is remembered */
    BLOCK_RECURRED, /* an array has it, and it will be kept */
    BLOCK_KEPT,
} BlockState;

typedef struct {
    BlockState state;
    void *start;
    size_t size;
    double changed_at;
} Block;

/* Global, because arrays may outlive the module. NumPy calls a handler with the GIL held. */
static Block blocks[BLOCK_COUNT];
static size_t kept_bytes, limit;
static int64_t new_blocks, new_blocks_at_begin;
static PyDataMemAllocator *usual;
static PyObject *handler_capsule;

static void forget(Block *block) {
    if (block->state == BLOCK_KEPT) {
        usual->free(usual->ctx, block->start, block->size);
        kept_bytes -= block->size;
    }
    *block = (Block){0};
}

static void free_kept_before(double time) {
    for (Block *block = blocks; block < blocks + BLOCK_COUNT; block++) {
        if (block->state == BLOCK_KEPT && block->changed_at < time) {
            forget(block);
        }
    }
}

void recycling_expire(void) {
    if (kept_bytes) {
        free_kept_before(clock_seconds() - IDLE_SECONDS);
    }
}

size_t recycling_kept_bytes(void) {
    return kept_bytes;
}

/* The latest, which is likeliest to be in a cache still. */
static Block *find_size(BlockState state, size_t size) {
    Block *found = NULL;
    for (Block *block = blocks; block < blocks + BLOCK_COUNT; block++) {
        if (block->state == state && block->size == size &&
            (!found || block->changed_at > found->changed_at)) {
            found = block;
        }
    }
    return found;
}

static Block *find_lent(const void *start) {
    for (Block *block = blocks; block < blocks + BLOCK_COUNT; block++) {
        if ((block->state == BLOCK_LENT || block->state == BLOCK_RECURRED) &&
            block->start == start) {
            return block;
        }
    }
    return NULL;
}

static Block *vacate_oldest(void) {
    Block *oldest = blocks;
    for (Block *block = blocks; block < blocks + BLOCK_COUNT; block++) {
        oldest = block->changed_at < oldest->changed_at ? block : oldest;
    }
    forget(oldest);
    return oldest;
}

static void *allocate_new(size_t size) {
    void *start = usual->malloc(usual->ctx, size);
    if (!start && kept_bytes) {
        free_kept_before(INFINITY);
        start = usual->malloc(usual->ctx, size);
    }
    new_blocks++;
    return start;
}

static void *allocate(void *context, size_t size) {
    (void)context;
    if (size < SMALLEST_RECYCLED) {
        return usual->malloc(usual->ctx, size);
    }
    Block *block = find_size(BLOCK_KEPT, size);
    kept_bytes -= block ? size : 0;
    void *start = block ? block->start : allocate_new(size);
    block = block ? block : find_size(BLOCK_FREED, size);
    if (start) {
        BlockState state = block ? BLOCK_RECURRED : BLOCK_LENT;
        *(block ? block : vacate_oldest()) = (Block){state, start, size, clock_seconds()};
    }
    return start;
}

static void *allocate_zeroed(void *context, size_t count, size_t size) {
    (void)context;
    return usual->calloc(usual->ctx, count, size);
}

static void *resize(void *context, void *start, size_t size) {
    (void)context;
    Block *block = find_lent(start);
    if (block) {
        forget(block);
    }
    return usual->realloc(usual->ctx, start, size);
}

static bool is_limited(int resource) {
    struct rlimit bounds;
    return getrlimit(resource, &bounds) != 0 || bounds.rlim_cur != RLIM_INFINITY;
}

/* Lets the system take the pages whenever it is short of them, and says whether it can. */
static bool offer_pages(const Block *block) {
#ifdef MADV_FREE
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t head = -(uintptr_t)block->start % page;
    return madvise((char *)block->start + head, (block->size - head) / page * page, MADV_FREE) == 0;
#else
    (void)block;
    return false;
#endif
}

/* Under a limit on address space, a kept block could make another allocation fail. */
static bool may_keep(const Block *block) {
    size_t total = kept_bytes + block->size;
    return block->state == BLOCK_RECURRED && total <= limit && !is_limited(RLIMIT_AS) &&
           !is_limited(RLIMIT_DATA) && (total <= HELD_FIRMLY || offer_pages(block));
}

/* NumPy's `size` is only its best guess, so a block keeps the one that it was made with. */
static void release(void *context, void *start, size_t size) {
    (void)context;
    Block *block = find_lent(start);
    if (block) {
        block->state = may_keep(block) ? BLOCK_KEPT : BLOCK_FREED;
        block->changed_at = clock_seconds();
    }
    if (block && block->state == BLOCK_KEPT) {
        kept_bytes += block->size;
    } else {
        usual->free(usual->ctx, start, size);
    }
}

/* A full collection also empties Python's own free lists, and programs use it to get memory back.
 */
static PyObject *on_collection(PyObject *unused, PyObject *const *values, Py_ssize_t count) {
    (void)unused;
    PyObject *generation = kept_bytes && count == 2 && PyDict_Check(values[1])
                               ? PyDict_GetItemString(values[1], "generation")
                               : NULL;
    if (generation && PyLong_AsLong(generation) == OLDEST_GENERATION) {
        free_kept_before(INFINITY);
    }
    recycling_expire();
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

static bool watch_collections(void) {
    static PyMethodDef method = {"free_recycled_memory", (PyCFunction)(void (*)(void))on_collection,
                                 METH_FASTCALL, NULL};
    PyObject *module = PyImport_ImportModule("gc");
    PyObject *callbacks = module ? PyObject_GetAttrString(module, "callbacks") : NULL;
    PyObject *callback = callbacks ? PyCFunction_New(&method, NULL) : NULL;
    bool added = callback && PyList_Append(callbacks, callback) == 0;
    Py_XDECREF(module);
    Py_XDECREF(callbacks);
    Py_XDECREF(callback);
    return added;
}

static bool make_handler(void) {
    static PyDataMem_Handler handler = {
        "arrexpr_recycling", 1, {NULL, allocate, allocate_zeroed, resize, release}};
    PyDataMem_Handler *standard = PyCapsule_GetPointer(PyDataMem_DefaultHandler, "mem_handler");
    if (standard && watch_collections() && !handler_capsule) {
        usual = &standard->allocator;
        handler_capsule = PyCapsule_New(&handler, "mem_handler", NULL);
    }
    return !PyErr_Occurred();
}

PyObject *recycling_begin(void) {
    PyObject *present = PyDataMem_GetHandler();
    bool applies = limit && present == PyDataMem_DefaultHandler;
    Py_XDECREF(present);
    if (!applies) {
        return present ? Py_NewRef(Py_None) : NULL;
    }
    PyObject *previous =
        handler_capsule || make_handler() ? PyDataMem_SetHandler(handler_capsule) : NULL;
    new_blocks_at_begin = new_blocks;
    return previous;
}

bool recycling_end(PyObject *token, bool *any_new) {
    *any_new = token == Py_None || new_blocks != new_blocks_at_begin;
    if (token != Py_None) {
        PyObject *type = NULL;
        PyObject *value = NULL;
        PyObject *traceback = NULL;
        PyErr_Fetch(&type, &value, &traceback);
        Py_XDECREF(PyDataMem_SetHandler(token));
        if (type) {
            PyErr_Restore(type, value, traceback);
        }
    }
    Py_DECREF(token);
    recycling_expire();
    return !PyErr_Occurred();
}

bool recycling_start(void) {
    const char *text = getenv("ARREXPR_RECYCLE_BYTES");
    if (!text || !*text) {
        ptrdiff_t share = sysconf(_SC_PHYS_PAGES) / SHARE_OF_MEMORY * sysconf(_SC_PAGESIZE);
        limit = (size_t)lesser(greater(share, 0), USUAL_LIMIT);
        return true;
    }
    char *end = NULL;
    long long bytes = strtoll(text, &end, 10);
    limit = bytes > 0 ? (size_t)bytes : 0;
    return (bytes >= 0 && !*end) ||
           PyErr_Format(PyExc_ValueError,
                        "ARREXPR_RECYCLE_BYTES must be a whole number of bytes, not '%s'", text);
}
