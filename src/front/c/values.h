/* C's meaning for literals, conversions, operators and library names, on tensors. As in the graph,
 * NULL stands for an error already recorded, and is passed on.
 *
 * A comparison gives bool where C gives int, which cannot show, since bool promotes to int. */
#pragma once

#include "front/numpy/value.h"

/* arithmetic.c */

const Tensor *c_literal(Graph *graph, const Node *node);
const Tensor *c_convert(Graph *graph, const Tensor *tensor, Kind kind);

/* The type that the usual arithmetic conversions give. Of a type with itself, its promotion. */
Kind c_common_kind(Kind a, Kind b);

const Tensor *c_unary(Graph *graph, Operator operator, const Tensor * a);
const Tensor *c_binary(Graph *graph, Operator operator, const Tensor * a, const Tensor *b);

/* Whether a 1-D index stays within [0, high]. */
bool c_index_within(const Tensor *index, ptrdiff_t high);

/* Whether the tensor is plainly one that loses no bits when converted to the integer type. */
bool c_fits_integer(const Graph *graph, const Tensor *tensor, Type type);

enum { MOST_LIBRARY_ARGUMENTS = 3 };

/* library.c. These two give NULL without an error if the library has no such name. */

const Tensor *c_library_constant(Graph *graph, const char *name);
const Tensor *c_library_call(Graph *graph, const char *name, int count,
                             const Tensor *const *arguments);
void c_library_offer(Suggestion *suggestion, bool functions);
