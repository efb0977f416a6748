/* Calls in C syntax. The preamble's functions are inlined, and any other is the library's. */
#include "front/c/walk.h"

static bool bind_parameter(CWalk *walk, const Node *parameter, Item argument) {
    Variable *variable = variable_declare(walk->environment, parameter);
    if (!variable) {
        return false;
    }
    if (!(parameter->flags & NODE_POINTER)) {
        variable->value = c_convert(walk->graph, item_number(walk, argument), parameter->type);
        return variable->value != NULL;
    }
    if (!argument.pointer || argument.pointer->type != parameter->type) {
        return FAIL(walk, ERROR_TYPE, "the parameter %s takes a pointer to %s", parameter->text,
                    type_name(type_of(parameter->type)));
    }
    variable->pointee = argument.pointer->pointee;
    return true;
}

static bool check_call(CWalk *walk, const Node *function, int32_t count) {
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
static bool enter_function(CWalk *walk, CFrame *frame, const Node *function) {
    Environment *environment = walk->environment;
    const Tensor *returned = environment_call(environment)->returned.value;
    int32_t count = frame->node->count - 1;
    CCall *call = ARENA_NEW(walk->graph->arena, CCall, 1);
    if (!call || !check_call(walk, function, count) ||
        (returned &&
         !branch_begin(environment, &frame->branch, graph_unary(walk->graph, OP_NOT, returned))) ||
        !LIST_PUSH(walk->graph->arena, environment->calls, call)) {
        return false;
    }
    call->function = function;
    frame->outer_block = block_enter(environment);
    for (int32_t index = 0; index < count; index++) {
        if (!bind_parameter(walk, function->children[index], frame_item(walk, frame, index))) {
            return false;
        }
    }
    return frame_descend(walk, function->children[count]);
}

static bool end_function(CWalk *walk, CFrame *frame) {
    Environment *environment = walk->environment;
    CCall *call = environment->calls.items[--environment->calls.count];
    const Tensor *result = call->result.value;
    call->result.place = call->returned.place = ABSENT;
    block_leave(environment, frame->outer_block);
    if (!result && !(call->function->flags & NODE_VOID)) {
        return FAIL(walk, ERROR_EXPRESSION, "%s never returns a value", call->function->text);
    }
    return (!frame->branch.truth || (branch_turn(environment, &frame->branch) &&
                                     branch_join(environment, &frame->branch))) &&
           frame_finish(walk, (Item){.tensor = result});
}

static bool call_library(CWalk *walk, const CFrame *frame) {
    const Node *name = frame->node->children[0];
    const Tensor *arguments[MOST_LIBRARY_ARGUMENTS] = {0};
    int32_t count = frame->node->count - 1;
    for (int32_t index = 0; index < count && index < MOST_LIBRARY_ARGUMENTS; index++) {
        arguments[index] = frame_number(walk, frame, index);
        if (!arguments[index]) {
            return false;
        }
    }
    const Tensor *result = c_library_call(walk->graph, name->text, count, arguments);
    return result ? frame_give(walk, result) : refuse_undeclared(walk, name, true);
}

bool visit_call(CWalk *walk, CFrame *frame, int32_t visit) {
    const Node *node = frame->node;
    const Node *function = walk->environment->functions[node->children[0]->symbol];
    if (visit + 1 < node->count) {
        return frame_descend(walk, node->children[visit + 1]);
    }
    if (!function) {
        return call_library(walk, frame);
    }
    return visit + 1 == node->count ? enter_function(walk, frame, function)
                                    : end_function(walk, frame);
}

bool visit_return(CWalk *walk, const CFrame *frame) {
    Environment *environment = walk->environment;
    CCall *call = environment_call(environment);
    return (frame->node->count == 0 ||
            variable_set_unless_returned(
                environment, &call->result,
                c_convert(walk->graph, frame_number(walk, frame, 0), call->function->type))) &&
           variable_set(environment, &call->returned, graph_truth(walk->graph, true)) &&
           frame_finish(walk, (Item){0});
}
