/* The functions and constants that formulas know by name, beyond NumPy's ufuncs. */
#pragma once

#include "front/numpy/value.h"

typedef struct Call Call;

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
};

/* Matches a call's arguments to the parameters, a list that ends in NULL. `bound` gets NULL for
 * each that is absent. */
bool call_bind(const Call *call, const char *const *parameters, int required, int most_positional,
               const Value **bound);

typedef const Value *Builtin(const Call *call);

/* builtins.c */

Builtin *find_builtin(const char *name); /* elementwise ones; NULL if there is none */

/* The ufunc for NumPy's name or C's; NULL, without an error, if there is none. */
const Function *find_ufunc(Host *host, const char *name);

void offer_builtins(Suggestion *suggestion);

/* constants.c */

/* NULL, without an error, if there is none. `qualified` says that it came after `np.`. */
const Value *find_constant(Graph *graph, const char *name, bool qualified);

bool is_constant(const char *name); /* without `np.` */

void offer_constants(Suggestion *suggestion);

/* statistics.c: the named reductions */

bool is_reduction(const char *name);
bool reduction_finds_position(const char *name); /* as argmin does */
Builtin apply_reduction;
void offer_reductions(Suggestion *suggestion);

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
