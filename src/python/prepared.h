/* A routine with all that ties it to Python: the key and the guards that say which calls it fits,
 * and its results' dtypes. Shared by reference count, under the GIL. It holds no arrays. */
#pragma once

#include "python/request.h"

#include "exec/overlap.h"

struct Prepared {
    int32_t references;
    Routine routine; /* its arena holds the rest */
    const int64_t *key;
    size_t key_count;
    NumberBook book;
    PyObject *kept;              /* a list of what it borrows */
    PyArray_Descr **descriptors; /* of the outputs */
    bool gives_tuple, has_probe;
    bool has_large_result; /* which it allocates */
    bool replays;          /* it has Python numbers that vary */
};

/* Lowers and plans the request. With `explanation`, a string is made there too. NULL with an
 * exception. */
Prepared *prepared_make(Request *request, const Key *key, Overlap overlap, PyObject **explanation);
void prepared_release(Prepared *prepared);
