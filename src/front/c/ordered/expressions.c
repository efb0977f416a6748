/* Variables, elements and calls. What operators and the library mean is left to front/c. */
#include "front/c/ordered/parts.h"

#include "front/c/variables.h"

// NOLINTBEGIN(misc-no-recursion): c_enter limits the depth

static void spend(CLowering *lowering) {
    if (++lowering->steps > 4 * MAX_EXPANSION) {
        UNSUPPORTED(lowering->ordered, "the kernel's calls and loops expand to more than %d steps",
                    4 * MAX_EXPANSION);
    }
}

void c_enter(CLowering *lowering, const Node *node) {
    Ordered *ordered = lowering->ordered;
    ordered->node = node;
    spend(lowering);
    if (++ordered->depth > DEEPEST_EXPRESSION) {
        UNSUPPORTED(ordered, "in a kernel with loops, statements and operations may nest %d deep",
                    DEEPEST_EXPRESSION);
    }
}

bool c_holds(CLowering *lowering, const Node *root, NodeKind kind, int32_t symbol) {
    const Node *place = lowering->ordered->node;
    c_enter(lowering, root);
    bool holds = root->kind == kind &&
                 (kind != NODE_ASSIGN ||
                  (root->children[0]->kind == NODE_NAME && root->children[0]->symbol == symbol));
    for (int32_t child = 0; !holds && child < root->count; child++) {
        holds = c_holds(lowering, root->children[child], kind, symbol);
    }
    lowering->ordered->depth--;
    lowering->ordered->node = place;
    return holds;
}

static const Tensor *make_conversion(Graph *graph, const Tensor *const *operands,
                                     const void *kind) {
    return c_convert(graph, operands[0], *(const Kind *)kind);
}

const Held *c_as(CLowering *lowering, const Held *value, Kind kind) {
    return value->kind == kind
               ? value
               : apply_in_graph(lowering->ordered, 1, &value, 0, make_conversion, &kind);
}

Command *c_truth(CLowering *lowering, const Node *node) {
    return c_as(lowering, c_value(lowering, node), KIND_BOOL)->cell.parts[0];
}

CName *c_find(const CLowering *lowering, int32_t symbol) {
    CName *name = lowering->scope->names;
    while (name && name->symbol != symbol) {
        name = name->outer;
    }
    return name;
}

void c_set(CLowering *lowering, const CName *name, const Held *value) {
    for (int part = 0; part < part_count(name->kind); part++) {
        build_set(lowering->ordered->builder, name->variables[part], value->cell.parts[part]);
    }
}

const Held *c_get(CLowering *lowering, const CName *name) {
    return name->value ? name->value
                       : number_from_variables(lowering->ordered,
                                               (Spelling){.sorts = 1U << (SORT_NUMPY + name->kind)},
                                               name->variables);
}

/* Without a value it starts as 0, where C leaves it undefined. */
void c_make_variable(CLowering *lowering, CName *name, const Held *value) {
    Ordered *ordered = lowering->ordered;
    for (int part = 0; part < part_count(name->kind); part++) {
        name->variables[part] =
            build_variable(ordered->builder, ordered->builder->body, part_kind(name->kind),
                           bounds_of_kind(part_kind(name->kind)));
        name->variables[part]->is_set_anywhere = true;
    }
    name->value = NULL;
    c_set(lowering, name,
          value ? value
                : number_of_cell(ordered, SORT_NUMPY + name->kind, zero_cell(ordered, name->kind)));
}

CName *c_declare(CLowering *lowering, const Node *declaration, const Held *value) {
    CScope *scope = lowering->scope;
    CName *name = BUILDER_NEW(lowering->ordered->builder, CName, 1);
    *name = (CName){declaration->symbol, declaration->type, declaration->flags & NODE_CONSTANT,
                    value, .outer = scope->names};
    scope->names = name;
    lowering->ordered->node = declaration;
    if (!is_ordered_kind(name->kind)) {
        UNSUPPORTED(lowering->ordered, "a kernel with loops does not take %s",
                    type_name(type_of(name->kind)));
    }
    if (!(declaration->flags & NODE_POINTER)) {
        name->value = value ? c_as(lowering, value, name->kind) : NULL;
        if (!value || (scope->body && c_holds(lowering, scope->body, NODE_ASSIGN, name->symbol))) {
            c_make_variable(lowering, name, name->value);
        }
    }
    return name;
}

static const Tensor *make_node(Graph *graph, const Tensor *const *operands, const void *context) {
    const Node *node = context;
    switch (node->kind) {
    case NODE_NAME:
        return c_library_constant(graph, node->text);
    case NODE_UNARY:
        return c_unary(graph, node->operator, operands[0]);
    case NODE_BINARY:
    case NODE_ASSIGN:
        return c_binary(graph, node->operator, operands[0], operands[1]);
    case NODE_CALL:
        return c_library_call(graph, node->children[0]->text, node->count - 1, operands);
    default:
        return c_literal(graph, node);
    }
}

static const Held *apply(CLowering *lowering, const Node *node, int count,
                         const Held *const *operands) {
    lowering->ordered->node = node;
    const Held *value = apply_in_graph(lowering->ordered, count, operands, ~1U, make_node, node);
    if (!value) {
        ordered_refuse(lowering->ordered, ERROR_NAME, "the %s '%.100s' is not declared",
                       node->count ? "function" : "name",
                       node->count ? node->children[0]->text : node->text);
    }
    return value;
}

static const CName *pointer_at(CLowering *lowering, const Node *node) {
    const CName *name = node->kind == NODE_NAME ? c_find(lowering, node->symbol) : NULL;
    if (!name || !name->is_written) {
        lowering->ordered->node = node;
        ordered_refuse(lowering->ordered, ERROR_TYPE,
                       "this must be a pointer; declare the argument with a *");
    }
    return name;
}

static const Held *element_at(CLowering *lowering, const Node *subscript) {
    const CName *pointer = pointer_at(lowering, subscript->children[0]);
    const Held *index = c_value(lowering, subscript->children[1]);
    lowering->ordered->node = subscript;
    index = index->kind <= KIND_UINT64 ? c_as(lowering, index, KIND_INT64) : index;
    return subscript_array(lowering->ordered, pointer->value, 1, &index);
}

static const Held *assign(CLowering *lowering, const Node *node) {
    Ordered *ordered = lowering->ordered;
    const Node *target = node->children[0];
    const Held *element = target->kind == NODE_NAME ? NULL : element_at(lowering, target);
    const CName *name = c_find(lowering, (element ? target->children[0] : target)->symbol);
    const Held *value = c_value(lowering, node->children[1]);
    ordered->node = node;
    if (!name || name->is_constant || !(element || name->variables[0])) {
        ordered_refuse(ordered, name ? ERROR_EXPRESSION : ERROR_NAME,
                       "cannot assign to %.100s, which is %s",
                       (element ? target->children[0] : target)->text,
                       name ? "constant here" : "not declared");
    }
    if (node->operator) {
        value = apply(lowering, node, 2,
                      (const Held *[]){element ? element_of(ordered, element, 0, NULL)
                                               : c_get(lowering, name),
                                       value});
    }
    value = c_as(lowering, value, name->kind);
    if (element) {
        *name->is_written = true;
        store_element(ordered, element, NULL, value->cell);
    } else {
        c_set(lowering, name, value);
    }
    return value;
}

/* The node's value where the condition holds, and elsewhere 0. */
static const Held *value_if(CLowering *lowering, Command *condition, const Node *node) {
    Builder *builder = lowering->ordered->builder;
    Body *home = builder->body;
    build_if(builder, condition);
    const Held *value = c_value(lowering, node);
    CName kept = {.kind = value->kind};
    for (int part = 0; part < part_count(kept.kind); part++) {
        kept.variables[part] = build_variable(builder, home, part_kind(kept.kind),
                                              bounds_of_kind(part_kind(kept.kind)));
    }
    c_set(lowering, &kept, value);
    build_otherwise(builder);
    c_set(lowering, &kept,
          number_of_cell(lowering->ordered, SORT_NUMPY + kept.kind,
                         zero_cell(lowering->ordered, kept.kind)));
    build_end(builder);
    return c_get(lowering, &kept);
}

static const Held *choose(CLowering *lowering, const Node *node) {
    Ordered *ordered = lowering->ordered;
    Command *truth = c_truth(lowering, node->children[0]), *falsity = COMPUTE(OP_NOT, truth, NULL);
    if (node->kind == NODE_BINARY) {
        bool is_and = node->operator == OPERATOR_AND;
        Command *second =
            c_as(lowering, value_if(lowering, is_and ? truth : falsity, node->children[1]),
                 KIND_BOOL)
                ->cell.parts[0];
        return number_of_word(ordered, SORT_NUMPY + KIND_BOOL,
                              COMPUTE(is_and ? OP_AND : OP_OR, truth, second));
    }
    const Held *yes = value_if(lowering, truth, node->children[1]),
               *no = value_if(lowering, falsity, node->children[2]);
    Kind kind = yes->kind == no->kind ? yes->kind : c_common_kind(yes->kind, no->kind);
    yes = c_as(lowering, yes, kind);
    return choose_number(ordered, truth, yes, c_as(lowering, no, kind));
}

static const Held *inline_call(CLowering *lowering, const Node *call, const Node *function) {
    Ordered *ordered = lowering->ordered;
    int32_t count = function->count - 1;
    CScope *caller = lowering->scope,
           scope = {function, function->children[count], caller, .names = lowering->globals};
    for (const CScope *each = caller; each; each = each->caller) {
        if (each->function == function) {
            UNSUPPORTED(ordered, "%.100s calls itself, which a kernel cannot do; write a loop",
                        function->text);
        }
    }
    if (call->count - 1 != count) {
        ordered_refuse(ordered, ERROR_TYPE, "%.100s takes %d arguments, not %d", function->text,
                       count, call->count - 1);
    }
    for (int32_t at = 0; at < count; at++) {
        const Node *parameter = function->children[at];
        const CName *pointer =
            parameter->flags & NODE_POINTER ? pointer_at(lowering, call->children[at + 1]) : NULL;
        const Held *value = pointer ? pointer->value : c_value(lowering, call->children[at + 1]);
        if (pointer && pointer->kind != parameter->type) {
            ordered_refuse(ordered, ERROR_TYPE, "the parameter %.100s takes a pointer to %s",
                           parameter->text, type_name(type_of(parameter->type)));
        }
        lowering->scope = &scope;
        CName *name = c_declare(lowering, parameter, value);
        name->is_written = pointer ? pointer->is_written : NULL;
        name->is_constant |= pointer && pointer->is_constant;
        lowering->scope = caller;
    }
    return c_run_scope(lowering, &scope);
}

static const Held *lower_node(CLowering *lowering, const Node *node) {
    const CName *name = node->kind == NODE_NAME ? c_find(lowering, node->symbol) : NULL;
    bool is_call = node->kind == NODE_CALL;
    if (name && name->is_written) {
        ordered_refuse(lowering->ordered, ERROR_TYPE,
                       "%.100s is a pointer, which can only be subscripted", node->text);
    }
    if (name || node->kind == NODE_ASSIGN) {
        return name ? c_get(lowering, name) : assign(lowering, node);
    }
    if (node->kind == NODE_CONDITIONAL ||
        (node->kind == NODE_BINARY &&
         (node->operator == OPERATOR_AND || node->operator == OPERATOR_OR))) {
        return choose(lowering, node);
    }
    if (node->kind == NODE_SUBSCRIPT) {
        return element_of(lowering->ordered, element_at(lowering, node), 0, NULL);
    }
    if (is_call && lowering->functions[node->children[0]->symbol]) {
        return inline_call(lowering, node, lowering->functions[node->children[0]->symbol]);
    }
    const Held *operands[MOST_LIBRARY_ARGUMENTS] = {0};
    int count = (int)lesser(node->count - is_call, MOST_LIBRARY_ARGUMENTS);
    for (int at = 0; at < count; at++) {
        operands[at] = c_value(lowering, node->children[at + is_call]);
    }
    return node->kind == NODE_CAST && count > 0 ? c_as(lowering, operands[0], node->type)
                                                : apply(lowering, node, count, operands);
}

const Held *c_effect(CLowering *lowering, const Node *node) {
    c_enter(lowering, node);
    const Held *value = lower_node(lowering, node);
    lowering->ordered->depth--;
    return value;
}

const Held *c_value(CLowering *lowering, const Node *node) {
    const Held *value = c_effect(lowering, node);
    if (!value) {
        lowering->ordered->node = node;
        ordered_refuse(lowering->ordered, ERROR_TYPE, "a void function has no value to use");
    }
    return value;
}

// NOLINTEND(misc-no-recursion)
