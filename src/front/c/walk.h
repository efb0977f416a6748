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
} Frame;

typedef struct {
    Environment *environment;
    Graph *graph;
    LIST(Frame) frames;
    LIST(Item) items;
} Walk;

#define FAIL(walk, kind, ...) error_set((walk)->graph->error, kind, __VA_ARGS__)

/* walk.c */

/* Each visit ends in one of these three, after which its frame is not to be used. */
bool frame_descend(Walk *walk, const Node *child);
bool frame_finish(Walk *walk, Item item);
bool frame_give(Walk *walk, const Tensor *tensor);

/* What one of the frame's children left. */
Item frame_item(const Walk *walk, const Frame *frame, int32_t child);

/* These refuse a pointer, and the result of a void function. */
const Tensor *item_number(Walk *walk, Item item);
const Tensor *frame_number(Walk *walk, const Frame *frame, int32_t child);

/* names.c. `visit` counts the frame's earlier visits. */

bool visit_name(Walk *walk, const Node *name);
bool visit_subscript(Walk *walk, const Frame *frame);
bool visit_assignment(Walk *walk, const Frame *frame, int32_t visit);
bool visit_declaration(Walk *walk, const Frame *frame);

/* Records that the name is not declared, with what it may have meant. */
bool refuse_undeclared(Walk *walk, const Node *name, bool is_called);

/* calls.c */

bool visit_call(Walk *walk, Frame *frame, int32_t visit);
bool visit_return(Walk *walk, const Frame *frame);
