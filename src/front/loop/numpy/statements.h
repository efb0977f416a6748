/* A loop's statements in NumPy's notation. The walker already gives their values NumPy's meaning;
 * these files add what only a statement that writes needs. All lives in the graph's arena. */
#pragma once

#include "front/loop/pieces.h"

/* updates.c */

/* The formula with `u += v` as `u[()] += v` where u is an array to update, and `t = v` as `t[()] =
 * v` where t is later written by subscript. */
const Formula *loop_with_whole_targets(Graph *graph, const Formula *formula,
                                       const Argument *arguments);

/* Whether the target is one of those. */
static inline bool is_whole_target(const Node *target) {
    return target->kind == NODE_SUBSCRIPT && target->count == 1;
}

/* What `old op= ...` leaves, given `old op ...`. */
const Value *loop_update(Loop *loop, const LoopStatement *statement, const Value *old,
                         const Value *value);

/* views.c */

Origin loop_origin(const Loop *loop, const Node *node);

/* Gives each name that the statement assigns its origin. */
void loop_note_origins(const Loop *loop, const LoopStatement *statement);

/* The site where the temporary that a name reads was assigned. */
static inline LoopSite *defining_site(const Loop *loop, const LoopSite *name) {
    return loop_site(loop, left_item(name->definition, name->item));
}

/* A view shows what has since been written to its array. NULL without an error if the temporary's
 * value is no view. */
const Value *loop_current_view(const Loop *loop, const LoopSite *name, const Value *value);

/* selections.c */

/* Sets the loop's selection if a subscript is a mask. Gives the view of the array that the basic
 * subscripts leave; NULL without an error if none is a mask. */
const Tensor *loop_select(Loop *loop, const LoopSite *target, const Tensor *array,
                          const Value *const *subscripts);

/* The walker's `leave` while there is a selection. */
const Value *loop_leave_selected(Loop *loop, LoopSite *site, const Value *const *children);

/* Refuses a value that is not selected, unless it is the same for all the selected elements. */
bool loop_check_unselected(const Loop *loop, const Node *node, const Value *value);

/* assignments.c */

bool loop_assign(const Piece *whole, const LoopStatement *statement, int32_t item);
