/* What the files of the loop front end share. All of it lives in the graph's arena. */
#pragma once

#include "lower/loop/loop.h"

enum { MAX_INDICES = 32, NOT_AN_INDEX = -1 };

typedef uint64_t IndexSet;

typedef enum {
    RANGE_UNKNOWN,
    RANGE_SOLVED,   /* from a subscript that it shares with others, so it yields first */
    RANGE_MEASURED, /* from subscripts of its own */
    RANGE_GIVEN,
} RangeOrigin;

typedef struct {
    const char *name;
    int32_t symbol;
    RangeOrigin origin;
    Span span;
} Index;

/* constant + the sum of factors[k] * index k, modulo `modulus` unless that is 0. */
typedef struct {
    const Node *node;
    ptrdiff_t factors[MAX_INDICES];
    ptrdiff_t constant, modulus;
    IndexSet indices;
} Subscript;

/* A node of the text, with what is known of it. Parents are listed before their children. */
typedef struct {
    const Node *node;
    int32_t parent;   /* -1 for a statement */
    IndexSet open;    /* indices that it depends on, but for those that a reduction may yet take */
    IndexSet outside; /* indices that belong to what is around it */
    IndexSet over;    /* of a reduction */
    bool is_reduction;
    bool is_element; /* an array with subscripts, or a target */
    bool is_target;
    bool declares;         /* a name here is an index: it is on the left, or in an `over=` */
    bool uses_indices;     /* of a statement: anywhere in it */
    bool reads_data;       /* so as a subscript it is no affine one */
    const Tensor *array;   /* of an element; NULL for a target that is to be allocated */
    Subscript *subscripts; /* of an element, unless it is a lookup */
} LoopSite;

typedef struct {
    Graph *graph;
    const Syntax *syntax;
    Walker walker;
    int count;
    Index indices[MAX_INDICES];
    int *numbers; /* by symbol: its place among the indices, or NOT_AN_INDEX */
    LIST(LoopSite) sites;
    Dictionary site_numbers;
    bool *gives_result; /* by statement */
    IndexSet reduced;   /* by some reduction */
} Loop;

/* Records an error at the node. */
#define LOOP_FAIL(loop, kind, node, ...)                                                           \
    error_at((loop)->graph->error, kind, (loop)->syntax->text, (node)->position, __VA_ARGS__)

static inline IndexSet only_index(int number) {
    return (IndexSet)1 << number;
}

static inline bool is_single(IndexSet set) {
    return set && !(set & (set - 1));
}

static inline int first_index(IndexSet set) {
    return __builtin_ctzll(set);
}

/* indices.c: lists the sites, and finds what each reduction runs over. */
bool loop_analyse(Loop *loop);
LoopSite *loop_site(const Loop *loop, const Node *node);

/* subscripts.c */
bool loop_read_subscripts(Loop *loop);

/* The least and greatest value over spans that are not empty, before any modulus. */
void subscript_bounds(const Subscript *subscript, const Span *spans, ptrdiff_t *low,
                      ptrdiff_t *high);

/* ranges.c */
bool loop_find_ranges(Loop *loop);
