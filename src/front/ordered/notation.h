/* Index notation under `for`, `while` and `if`. A statement's free indices get their ranges each
 * time that it runs, and become loops. */
#pragma once

#include "front/ordered/parts.h"

enum { MOST_FREE_INDICES = 16 };

typedef uint32_t FreeSet;

typedef struct {
    int32_t symbol;
    Command *first, *end; /* NULL while they are open */
    Command *length;      /* of the axes on which it stands alone */
    Command *value;       /* while its loop is open */
    bool is_shifted;
    int reductions;
} FreeIndex;

/* offset + the sum of factors[k] * index k, perhaps modulo something. */
typedef struct {
    bool is_affine;
    FreeSet indices;
    int64_t factors[MOST_FREE_INDICES];
    Command *offset, *modulus;
} FreeSum;

typedef struct {
    FreeSet tested; /* by the conditions around it */
    bool is_target, is_in_temporary;
} AccessSite;

typedef struct {
    const Node *node;
    const Held *array;
    FreeSum sums[MOST_AXES];
    AccessSite site;
} FreeAccess;

struct IndexScope {
    int count;
    FreeIndex indices[MOST_FREE_INDICES];
    FreeSet bound; /* by the left side, and by the reductions around the node at hand */
    LIST(FreeAccess) accesses;
    int64_t writes; /* when the statement began */
};

/* ranges.c */

/* The indices that a node's value depends on. With `is_deep`, also those that it reduces. */
FreeSet free_indices(Ordered *ordered, const Node *node, bool is_deep);
const Node *reduced_argument(Ordered *ordered, const Node *call); /* NULL if it is no reduction */
FreeSet indices_over(Ordered *ordered, const Node *call);

/* Lists the statement's accesses, and gives each index its range. */
void find_free_ranges(Ordered *ordered, const Node *statement);
