/* A source is a front end's input once it is parsed: text, subscripts or a graph's structure. It is
 * a Python object that owns its formulas and the routines made from it, most recently used first.
 */
#pragma once

#include "python/call/givens.h"

typedef struct Source Source;
typedef struct Request Request;
typedef struct Prepared Prepared;

/* Adds the call's results to the graph. `arguments` has one entry for each of the request's givens.
 */
typedef bool Lowering(Graph *graph, Request *request, const Argument *arguments);

enum { MOST_FORMULAS = 4, MOST_PREPARED = 32 };

typedef struct {
    PyObject *name; /* from scope_name */
    const char *text;
    bool is_read;       /* as a value, not only called or assigned */
    bool is_builtin;    /* called, and one of our functions has that name */
    bool needs_keyword; /* never comes from a scope: an index or a target */
    bool is_target;
    bool is_updated; /* only as in u += v, so it is a target if a keyword gives it an array */
} FreeName;

struct Source {
    PyObject_HEAD Lowering *lower;
    Arena arena;
    Formula formulas[MOST_FORMULAS];
    int formula_count;
    LIST(FreeName) names; /* name k is a call's given k */
    PyObject *positions;  /* a dict from each name to k */
    void *detail;         /* the front end's own */
    void (*free_detail)(void *detail);
    size_t size;      /* of its texts */
    size_t footprint; /* bytes, with its key but without its routines; a front end adds any memory
                         that its detail has outside the arena */
    int prepared_count;
    Prepared *prepared[MOST_PREPARED];
};

extern PyType_Spec source_spec;

/* Functions here return NULL or false with an exception. */
Source *source_new(const Core *core, Lowering *lower);

/* Makes a new reference to the object the source's detail. */
void source_keep(Source *source, PyObject *object);

/* The text in UTF-8, which lasts as long as it does. */
const char *source_characters(const Core *core, PyObject *text, Py_ssize_t *length);

/* Parses text as the source's next formula, and lists its free names but for the `reserved` ones,
 * a list that ends in NULL. */
bool source_parse(Core *core, Source *source, PyObject *text, ParseOptions options,
                  const char *const *reserved);

/* The source cached under the key, or else the one that `make` gives, now cached unless it is too
 * large. A new reference. */
typedef Source *SourceMaker(Core *core, PyObject *key);
Source *source_cached(Core *core, PyObject *key, SourceMaker *make);

/* Takes the source, or with NULL the oldest, out of the cache; its other owners keep it. */
bool source_uncache(Core *core, const Source *source);

/* Text as exactly a str, whose hash can be trusted; a TypeError that names `what` if it is none. */
PyObject *exact_text(PyObject *text, const char *what);
