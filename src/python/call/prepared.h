/* A routine with all that ties it to Python: the key and the guards that say which calls it fits,
 * and its results' dtypes. Shared by reference count, under the GIL. It holds no arrays. */
#pragma once

#include "python/call/request.h"

#include "cpu/routine/overlap.h"

struct Prepared {
    int32_t references;
    Routine routine; /* its arena holds the rest */
    const int64_t *key;
    size_t key_count;
    NumberBook book;
    PyObject *kept;              /* a list of what it borrows */
    PyArray_Descr **descriptors; /* of the outputs */
    ErrorCells cells;
    Probe probe;
    bool gives_tuple;
    bool has_large_result; /* which it allocates */
    bool replays;          /* it has Python numbers that vary */

    /* While it is cached: */
    Source *source;          /* which lists it, and owns a reference */
    Prepared *older, *newer; /* among all sources' routines; NULL for one that is too large */
    size_t footprint;        /* bytes, without its kernels */
};

/* Lowers and plans the request. If it has a key for `any_length`, the routine may get that one.
 * With `explanation`, a string is made there too. NULL with an exception. */
Prepared *prepared_make(Request *request, const Key *key, const Key *any_length, Overlap overlap,
                        PyObject **explanation);
void prepared_release(Prepared *prepared);

/* Takes over the reference, and puts the routine first among the request's source's. All sources'
 * routines share one bound in bytes, so older ones of any source may go. False with an exception.
 */
bool prepared_cache(const Request *request, Prepared *prepared);
void prepared_evict(Prepared *prepared);
