/* The functions and constants that formulas know by name, beyond NumPy's ufuncs. */
#pragma once

#include "front/numpy/value.h"

typedef struct Call Call;

/* Adds a call to the graph, once its arguments are known to fit the parameters. */
typedef const Value *BuiltinLowering(const Call *call);

enum {
    IN_NUMPY = 1, /* it is NumPy's function of that name, so lazy arrays and `@fuse` fuse that */
    REDUCES = 2,  /* so it may reduce a loop's indices, and is not broadcast to `out` */
    SKIPS_NAN = 4,
};

typedef struct {
    const char *name;
    /* Those of NumPy's that we take, in its order, with `*` before any that are only keywords.
     * `out` only holds a place: text cannot pass it, nor anything after it by position. */
    const char *parameters;
    int required; /* so many of the first */
    BuiltinLowering *lower;
    unsigned flags;
    const char *ufunc; /* that a reduction combines, compares or finishes with */
} Builtin;

struct Call {
    Scope scope;
    const char *name;
    int count; /* of positional arguments; the keyword ones follow them */
    int keyword_count;
    const Value *const *arguments;
    const char *const *keywords;
    /* Optional: lowers the first argument again, to be needed only under this mask. */
    const Value *(*lower_again)(const Call *call, const Tensor *mask);
    void *context;
    const Node *node;
    const Builtin *builtin; /* set by apply_builtin */
};

/* registry.c */

const Builtin *builtin_at(int number);         /* NULL after the last */
const Builtin *find_builtin(const char *name); /* NULL if there is none */
const Value *apply_builtin(const Builtin *builtin, Call call);

/* The argument for one of the builtin's parameters; NULL if it was not passed. */
const Value *call_argument(const Call *call, const char *name);

/* Whether the arguments fit parameters that are written as a Builtin's; if not, an error. */
bool check_arguments(const Call *call, const char *parameters, int required);

static inline bool is_reduction(const char *name) {
    const Builtin *builtin = find_builtin(name);
    return builtin && builtin->flags & REDUCES;
}

/* builtins.c: the functions that reduce nothing */

BuiltinLowering lower_where, lower_clip, lower_round, lower_round_away, lower_part, lower_complex,
    lower_copy, lower_fill_like, lower_erf, lower_fma, lower_transpose, lower_contains;

/* The ufunc for NumPy's name or C's; NULL, without an error, if there is none. */
const Function *find_ufunc(Host *host, const char *name);

/* constants.c */

/* NULL, without an error, if there is none. `qualified` says that it came after `np.`. */
const Value *find_constant(Graph *graph, const char *name, bool qualified);

bool is_constant(const char *name); /* without `np.` */

void offer_constants(Suggestion *suggestion);

/* statistics.c: the named reductions */

BuiltinLowering lower_total, lower_extreme, lower_mean, lower_variance, lower_truth, lower_position,
    lower_count;

static inline bool reduction_finds_position(const char *name) {
    const Builtin *builtin = find_builtin(name);
    return builtin && builtin->lower == lower_position;
}

/* The sum in the tensor's own type, with the axes kept at extent 1. None of them may be empty. */
const Tensor *graph_sum(Graph *graph, const Tensor *tensor, uint64_t axes);

/* The same for the product of two factors of one type, with only a dot product's error bound. */
const Tensor *graph_dot(Graph *graph, const Tensor *left, const Tensor *right, uint64_t axes);

/* Whether any element is true, as a 0-d tensor. */
const Tensor *any_at_all(Graph *graph, const Tensor *mask);

/* The type that np.sum gives: integers widen to 64 bits. */
Type widened_type(Type type);

/* The type that sums of it are made in: float16 would lose too much. */
static inline Type working_type(Type type) {
    return type.kind == KIND_FLOAT16 ? type_of(KIND_FLOAT32) : type;
}

/* The least or greatest value of an integer type. */
const Tensor *integer_extreme(Graph *graph, Type type, bool greatest);

/* A value for each result of reducing these axes of the tensor. */
const Tensor *for_each_result(Graph *graph, const Tensor *value, const Tensor *tensor,
                              uint64_t axes);
