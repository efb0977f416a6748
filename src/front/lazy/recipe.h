/* The front end for lazy arrays. A recipe is a graph's structure without its data: a list of nodes,
 * each naming earlier ones by number. The last is the result. The caller owns the memory. */
#pragma once

#include "front/formula/walker.h"

/* A node's name is an operator's spelling, a built-in function or ufunc, or one of:
 *
 *   operand, setting    the call's next argument
 *   ufunc               a function, then its inputs
 *   subscript           an array, then each subscript
 *   selection           the same where one is a mask, which is compacted only if it must be
 *   item                a tuple and an index
 *   astype              an array and a type
 *   if                  a condition and two choices
 *   in                  an array and its possible values
 *   tuple, list         its items
 *   first               a value, then others that are lowered only for their errors
 *   update              an array and its new value, which must fit it as in `+=`
 *   ...                 the ellipsis
 *
 * A fused region's statements add these:
 *
 *   after               an operand, and how many statements have written by now
 *   assign              an operand as of its statement, or a view of it; a value; each subscript
 *   assigned            the same for any array, of which it gives a changed copy
 *   at                  as assign, and then a ufunc for `ufunc.at`; the value may be None */
typedef struct {
    const char *name;
    int32_t count; /* of the positional arguments; the keyword ones follow them */
    int32_t keyword_count;
    const int32_t *arguments;
    const char *const *keywords;
} RecipeNode;

typedef struct {
    int32_t count; /* at least 1 */
    const RecipeNode *nodes;
} Recipe;

bool node_takes_argument(const RecipeNode *node);

/* The value of the last node. NumPy warns of some work on empty arrays, so a fused region takes
 * none. */
const Value *lower_recipe(Graph *graph, const Recipe *recipe, const Argument *arguments,
                          bool is_region);
