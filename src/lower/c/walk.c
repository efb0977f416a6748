/* Runs the tree of a kernel in C syntax once, on tensors, inlining calls. A frame is visited once
 * before each child and once after the last; every node leaves one item on the stack. */
#include "lower/c/variables.h"

#include <string.h>

enum { MOST_LIBRARY_ARGUMENTS = 3 };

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

/* Each visit ends in one of these three, after which its frame is not to be used. */

static bool descend(Walk *walk, const Node *child) {
    return environment_spend(walk->environment, walk->environment->calls.count > 1) &&
           LIST_PUSH(walk->graph->arena, walk->frames, (Frame){child, .first = walk->items.count});
}

static bool finish(Walk *walk, Item item) {
    walk->items.count = walk->frames.items[--walk->frames.count].first;
    return LIST_PUSH(walk->graph->arena, walk->items, item);
}

static bool give(Walk *walk, const Tensor *tensor) {
    return tensor && finish(walk, (Item){.tensor = tensor});
}

static Item item_of(const Walk *walk, const Frame *frame, int32_t child) {
    return walk->items.items[frame->first + child];
}

static const Tensor *as_number(Walk *walk, Item item) {
    if (item.pointer) {
        FAIL(walk, ERROR_TYPE, "%s is a pointer, which can only be subscripted: write %s[i]",
             item.pointer->name, item.pointer->name);
    } else if (!item.tensor) {
        FAIL(walk, ERROR_TYPE, "a void function has no value to use");
    }
    return item.tensor;
}

static const Tensor *number_of(Walk *walk, const Frame *frame, int32_t child) {
    return as_number(walk, item_of(walk, frame, child));
}

static bool refuse_name(Walk *walk, const Node *name, bool is_called) {
    const Environment *environment = walk->environment;
    Suggestion suggestion = {.name = name->text};
    for (int32_t symbol = 0; symbol < environment->syntax->symbols.count; symbol++) {
        if (is_called ? environment->functions[symbol] != NULL
                      : variable_find(environment, symbol) != NULL) {
            suggestion_offer(&suggestion, environment->syntax->symbols.items[symbol].name);
        }
    }
    c_library_offer(&suggestion, is_called);
    Text advice = {.arena = walk->graph->arena};
    if (suggestion.best) {
        text_append(&advice, "did you mean '%s'?", suggestion.best);
    } else if (is_called) {
        text_append(&advice, "define it in the preamble");
    } else if (environment->calls.count > 1) {
        text_append(&advice, "a function sees only its parameters and the preamble");
    } else {
        text_append(&advice, strcmp(name->text, "i") == 0
                                 ? "only map_expr and operation have a position"
                                 : "declare it among the arguments");
    }
    return error_at(walk->graph->error, ERROR_NAME, environment->syntax->text, name->position,
                    "the %s '%s' is not declared; %s", is_called ? "function" : "name", name->text,
                    text_string(&advice));
}

static const Tensor *implicit_value(const Environment *environment, const char *name) {
    if (environment->calls.count == 1 && (strcmp(name, "i") == 0 || strcmp(name, "n") == 0)) {
        return *name == 'i' ? environment->position : environment->length;
    }
    return c_library_constant(environment->graph, name);
}

static const Tensor *variable_value(Walk *walk, const Variable *variable) {
    if (!variable->value) {
        FAIL(walk, ERROR_EXPRESSION, "%s is used before it is given a value", variable->name);
    }
    return variable->value;
}

static bool visit_name(Walk *walk, const Node *name) {
    const Variable *variable = variable_find(walk->environment, name->symbol);
    if (!variable) {
        const Tensor *value = implicit_value(walk->environment, name->text);
        return value ? give(walk, value) : refuse_name(walk, name, false);
    }
    return variable->pointee ? finish(walk, (Item){.pointer = variable})
                             : give(walk, variable_value(walk, variable));
}

/* The element that the frame's first two items name. */
static const Tensor *read_element(Walk *walk, const Frame *frame) {
    const Variable *pointer = item_of(walk, frame, 0).pointer;
    if (!pointer) {
        FAIL(walk, ERROR_TYPE, "only a pointer can be subscripted; declare the argument with a *");
        return NULL;
    }
    const Tensor *index = number_of(walk, frame, 1);
    return index ? element_read(walk->environment, pointer, index) : NULL;
}

static bool assign_element(Walk *walk, const Frame *frame) {
    const Tensor *old = read_element(walk, frame);
    const Tensor *value = old ? number_of(walk, frame, 2) : NULL;
    if (!value) {
        return false;
    }
    value =
        frame->node->operator ? c_binary(walk->graph, frame->node->operator, old, value) : value;
    value = c_convert(walk->graph, value, old->type.kind);
    return element_write(walk->environment, item_of(walk, frame, 0).pointer,
                         number_of(walk, frame, 1), value) &&
           give(walk, value);
}

static bool assign_variable(Walk *walk, const Frame *frame) {
    const Node *name = frame->node->children[0];
    Variable *variable = variable_find(walk->environment, name->symbol);
    if (!variable && !implicit_value(walk->environment, name->text)) {
        return refuse_name(walk, name, false);
    }
    if (variable && variable->pointee) {
        return as_number(walk, (Item){.pointer = variable}) != NULL;
    }
    if (!variable || variable->is_constant) {
        return FAIL(walk, ERROR_EXPRESSION,
                    "cannot assign to %s, which is constant; declare a variable", name->text);
    }
    const Tensor *value = number_of(walk, frame, 0);
    if (frame->node->operator) {
        value = c_binary(walk->graph, frame->node->operator, variable_value(walk, variable), value);
    }
    value = c_convert(walk->graph, value, variable->type);
    return variable_set(walk->environment, variable, value) && give(walk, value);
}

static bool visit_assignment(Walk *walk, const Frame *frame, int32_t visit) {
    const Node *target = frame->node->children[0];
    if (visit <= target->count) {
        return descend(walk,
                       visit < target->count ? target->children[visit] : frame->node->children[1]);
    }
    return target->kind == NODE_NAME ? assign_variable(walk, frame) : assign_element(walk, frame);
}

static bool declare(Walk *walk, const Frame *frame) {
    const Node *node = frame->node;
    Variable *variable = variable_declare(walk->environment, node);
    if (variable && node->count) {
        variable->value = c_convert(walk->graph, number_of(walk, frame, 0), node->type);
    }
    return variable && finish(walk, (Item){0});
}

static bool leave_function(Walk *walk, const Frame *frame) {
    Environment *environment = walk->environment;
    Activation *call = environment_call(environment);
    return (frame->node->count == 0 ||
            variable_set_unless_returned(
                environment, &call->result,
                c_convert(walk->graph, number_of(walk, frame, 0), call->function->type))) &&
           variable_set(environment, &call->returned, graph_truth(walk->graph, true)) &&
           finish(walk, (Item){0});
}

static bool visit_block(Walk *walk, Frame *frame, int32_t visit) {
    const Tensor *returned = environment_call(walk->environment)->returned.value;
    if (visit == 0) {
        frame->outer_block = block_enter(walk->environment);
    }
    if (visit < frame->node->count && !(returned && returned == graph_truth(walk->graph, true))) {
        return descend(walk, frame->node->children[visit]);
    }
    block_leave(walk->environment, frame->outer_block);
    return finish(walk, (Item){0});
}

/* For `if` and ?: alike. */
static bool visit_choice(Walk *walk, Frame *frame, int32_t visit) {
    Environment *environment = walk->environment;
    const Node *node = frame->node;
    if ((visit == 1 &&
         !branch_begin(environment, &frame->branch,
                       c_convert(walk->graph, number_of(walk, frame, 0), KIND_BOOL))) ||
        (visit == 2 && !branch_turn(environment, &frame->branch))) {
        return false;
    }
    if (visit < node->count) {
        return descend(walk, node->children[visit]);
    }
    if (!branch_join(environment, &frame->branch)) {
        return false;
    }
    if (node->kind == NODE_IF) {
        return finish(walk, (Item){0});
    }
    const Tensor *a = number_of(walk, frame, 1);
    const Tensor *b = number_of(walk, frame, 2);
    if (!a || !b) {
        return false;
    }
    /* Two of one type need no promotion until they are used. */
    Kind kind =
        a->type.kind == b->type.kind ? a->type.kind : c_common_kind(a->type.kind, b->type.kind);
    a = c_convert(walk->graph, a, kind);
    return give(walk,
                graph_select(walk->graph, frame->branch.truth, a, c_convert(walk->graph, b, kind)));
}

static bool visit_logical(Walk *walk, Frame *frame, int32_t visit) {
    Graph *graph = walk->graph;
    bool is_and = frame->node->operator == OPERATOR_AND;
    if (visit == 0) {
        return descend(walk, frame->node->children[0]);
    }
    const Tensor *left = c_convert(graph, number_of(walk, frame, 0), KIND_BOOL);
    if (visit == 1) {
        return branch_begin(walk->environment, &frame->branch,
                            is_and ? left : graph_unary(graph, OP_NOT, left)) &&
               descend(walk, frame->node->children[1]);
    }
    const Tensor *right = c_convert(graph, number_of(walk, frame, 1), KIND_BOOL);
    return branch_turn(walk->environment, &frame->branch) &&
           branch_join(walk->environment, &frame->branch) &&
           give(walk, graph_binary(graph, is_and ? OP_AND : OP_OR, left, right));
}

static bool bind_parameter(Walk *walk, const Node *parameter, Item argument) {
    Variable *variable = variable_declare(walk->environment, parameter);
    if (!variable) {
        return false;
    }
    if (!(parameter->flags & NODE_POINTER)) {
        variable->value = c_convert(walk->graph, as_number(walk, argument), parameter->type);
        return variable->value != NULL;
    }
    if (!argument.pointer || argument.pointer->type != parameter->type) {
        return FAIL(walk, ERROR_TYPE, "the parameter %s takes a pointer to %s", parameter->text,
                    type_name(type_of(parameter->type)));
    }
    variable->pointee = argument.pointer->pointee;
    return true;
}

static bool check_call(Walk *walk, const Node *function, int32_t count) {
    const Environment *environment = walk->environment;
    for (int32_t depth = 0; depth < environment->calls.count; depth++) {
        if (environment->calls.items[depth]->function == function) {
            return FAIL(walk, ERROR_EXPRESSION,
                        "%s calls itself, which a kernel cannot do; write the steps out",
                        function->text);
        }
    }
    if (environment->calls.count > MAX_BRACKET_DEPTH) {
        return FAIL(walk, ERROR_EXPRESSION, "calls are nested more than %d deep",
                    MAX_BRACKET_DEPTH);
    }
    return count == function->count - 1 ||
           FAIL(walk, ERROR_TYPE, "%s takes %d argument%s, not %d", function->text,
                function->count - 1, function->count == 2 ? "" : "s", count);
}

/* Where the caller has returned, the function is one more branch that is not taken. */
static bool enter_function(Walk *walk, Frame *frame, const Node *function) {
    Environment *environment = walk->environment;
    const Tensor *returned = environment_call(environment)->returned.value;
    int32_t count = frame->node->count - 1;
    Activation *call = ARENA_NEW(walk->graph->arena, Activation, 1);
    if (!call || !check_call(walk, function, count) ||
        (returned &&
         !branch_begin(environment, &frame->branch, graph_unary(walk->graph, OP_NOT, returned))) ||
        !LIST_PUSH(walk->graph->arena, environment->calls, call)) {
        return false;
    }
    call->function = function;
    frame->outer_block = block_enter(environment);
    for (int32_t index = 0; index < count; index++) {
        if (!bind_parameter(walk, function->children[index], item_of(walk, frame, index))) {
            return false;
        }
    }
    return descend(walk, function->children[count]);
}

static bool end_function(Walk *walk, Frame *frame) {
    Environment *environment = walk->environment;
    Activation *call = environment->calls.items[--environment->calls.count];
    const Tensor *result = call->result.value;
    call->result.place = call->returned.place = ABSENT;
    block_leave(environment, frame->outer_block);
    if (!result && !(call->function->flags & NODE_VOID)) {
        return FAIL(walk, ERROR_EXPRESSION, "%s never returns a value", call->function->text);
    }
    return (!frame->branch.truth || (branch_turn(environment, &frame->branch) &&
                                     branch_join(environment, &frame->branch))) &&
           finish(walk, (Item){.tensor = result});
}

static bool call_library(Walk *walk, const Frame *frame) {
    const Node *name = frame->node->children[0];
    const Tensor *arguments[MOST_LIBRARY_ARGUMENTS] = {0};
    int32_t count = frame->node->count - 1;
    for (int32_t index = 0; index < count && index < MOST_LIBRARY_ARGUMENTS; index++) {
        arguments[index] = number_of(walk, frame, index);
        if (!arguments[index]) {
            return false;
        }
    }
    const Tensor *result = c_library_call(walk->graph, name->text, count, arguments);
    return result ? give(walk, result) : refuse_name(walk, name, true);
}

static bool visit_call(Walk *walk, Frame *frame, int32_t visit) {
    const Node *node = frame->node;
    const Node *function = walk->environment->functions[node->children[0]->symbol];
    if (visit + 1 < node->count) {
        return descend(walk, node->children[visit + 1]);
    }
    if (!function) {
        return call_library(walk, frame);
    }
    return visit + 1 == node->count ? enter_function(walk, frame, function)
                                    : end_function(walk, frame);
}

/* A node that needs only its children's items. */
static bool combine(Walk *walk, const Frame *frame) {
    Graph *graph = walk->graph;
    const Node *node = frame->node;
    switch (node->kind) {
    case NODE_NAME:
        return visit_name(walk, node);
    case NODE_UNARY:
        return give(walk, c_unary(graph, node->operator, number_of(walk, frame, 0)));
    case NODE_BINARY: {
        const Tensor *left = number_of(walk, frame, 0);
        return give(walk, c_binary(graph, node->operator, left, number_of(walk, frame, 1)));
    }
    case NODE_CAST:
        return give(walk, c_convert(graph, number_of(walk, frame, 0), node->type));
    case NODE_SUBSCRIPT:
        return give(walk, read_element(walk, frame));
    case NODE_DECLARE:
        return declare(walk, frame);
    case NODE_RETURN:
        return leave_function(walk, frame);
    default:
        return give(walk, c_literal(graph, node));
    }
}

static bool visit_frame(Walk *walk, Frame *frame) {
    const Node *node = frame->node;
    int32_t visit = frame->visit++;
    switch (node->kind) {
    case NODE_BLOCK:
        return visit_block(walk, frame, visit);
    case NODE_IF:
    case NODE_CONDITIONAL:
        return visit_choice(walk, frame, visit);
    case NODE_ASSIGN:
        return visit_assignment(walk, frame, visit);
    case NODE_CALL:
        return visit_call(walk, frame, visit);
    default:
        if (node->operator == OPERATOR_AND || node->operator == OPERATOR_OR) {
            return visit_logical(walk, frame, visit);
        }
        return visit < node->count ? descend(walk, node->children[visit]) : combine(walk, frame);
    }
}

bool c_walk(Environment *environment, const Node *root, const Tensor **value) {
    Walk walk = {.environment = environment, .graph = environment->graph};
    Error *error = walk.graph->error;
    const Node *node = root;
    bool is_valid = descend(&walk, root);
    while (is_valid && walk.frames.count) {
        Frame *frame = &walk.frames.items[walk.frames.count - 1];
        node = frame->node;
        is_valid = visit_frame(&walk, frame) && error->kind == ERROR_NONE;
    }
    if (is_valid && value) {
        *value = as_number(&walk, walk.items.items[0]);
    }
    error_locate(error, environment->syntax->text, node->position);
    return error->kind == ERROR_NONE;
}
