/* What the files that walk a kernel's tree share. A frame is visited once before each child and
 * once after the last; every node leaves one item on the stack. The stacks live in the graph's
 * arena. */
#pragma once

#include "front/c/variables.h"

/* A number, a pointer, or, from a statement, neither. */
typedef struct {
    const Tensor *tensor;
    const Variable *pointer;
} Item;

typedef struct {
    const Node *node;
    int32_t visit;
    int32_t first; /* its children's items */
    int32_t outer_block;
    Branch branch;
} CFrame;

typedef struct {
    Environment *environment;
    Graph *graph;
    LIST(CFrame) frames;
    LIST(Item) items;
} CWalk;

#define FAIL(walk, kind, ...) error_set((walk)->graph->error, kind, __VA_ARGS__)

/* walk.c */

/* Each visit ends in one of these three, after which its frame is not to be used. */
bool frame_descend(CWalk *walk, const Node *child);
bool frame_finish(CWalk *walk, Item item);
bool frame_give(CWalk *walk, const Tensor *tensor);

/* What one of the frame's children left. */
Item frame_item(const CWalk *walk, const CFrame *frame, int32_t child);

/* These refuse a pointer, and the result of a void function. */
const Tensor *item_number(CWalk *walk, Item item);
const Tensor *frame_number(CWalk *walk, const CFrame *frame, int32_t child);

/* names.c. `visit` counts the frame's earlier visits. */

bool visit_name(CWalk *walk, const Node *name);
bool visit_subscript(CWalk *walk, const CFrame *frame);
bool visit_assignment(CWalk *walk, const CFrame *frame, int32_t visit);
bool visit_declaration(CWalk *walk, const CFrame *frame);

/* Records that the name is not declared, with what it may have meant. */
bool refuse_undeclared(CWalk *walk, const Node *name, bool is_called);

/* calls.c */

bool visit_call(CWalk *walk, CFrame *frame, int32_t visit);
bool visit_return(CWalk *walk, const CFrame *frame);
