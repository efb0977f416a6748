/* NumPy's functions of single values and of arrays. The graph lowers each on parameters, as it
 * would in a formula, and its operations then become commands. */
#include "front/ordered/parts.h"

#include "graph/rebuild.h"
#include "rewrite/rewrite.h"

const Function *ufunc_named(Ordered *ordered, const char *name) {
    const Function *function = ordered->graph->host->find_function(ordered->graph->host, name);
    ordered_check_graph(ordered);
    if (!function) {
        UNSUPPORTED(ordered, "this NumPy has no %s", name);
    }
    return function;
}

static Kind supported(Ordered *ordered, Type type) {
    if (!is_ordered_kind(type.kind)) {
        UNSUPPORTED(ordered, "a loop in order does not compute with %s", type_name(type));
    }
    return type.kind;
}

Cell call_stepper(Ordered *ordered, Stepper stepper, const Cell *arguments) {
    Builder *builder = ordered->builder;
    intptr_t key[] = {(intptr_t)stepper.run, (intptr_t)stepper.attachment};
    int32_t number = dictionary_intern(&ordered->stepper_numbers, builder->arena, key, sizeof key,
                                       ordered->steppers.count);
    ordered_check_graph(ordered);
    if (number == ordered->steppers.count) {
        BUILDER_PUSH(builder, ordered->steppers,
                     memcpy(BUILDER_NEW(builder, Stepper, 1), &stepper, sizeof stepper));
    }
    Command *words[2 * COUNT_OF(stepper.arguments)];
    int32_t count = 0;
    for (int at = 0; at < stepper.count; at++) {
        for (int part = 0; part < part_count(stepper.arguments[at]); part++) {
            words[count++] = arguments[at].parts[part];
        }
    }
    Cell result = {0};
    for (int part = 0; part < part_count(stepper.result); part++) {
        result.parts[part] =
            build(builder, (Command){VERB_CALL, part_kind(stepper.result), .count = count,
                                     .arguments = words, .number = part,
                                     .object = ordered->steppers.items[number]});
    }
    return result;
}

typedef struct {
    Ordered *ordered;
    const Cell *parameters;
    LIST(struct {
        const Tensor *tensor;
        Cell cell;
    })
    done;
} CellMaker;

static Cell call_operation(Ordered *ordered, const Tensor *tensor, const Cell *given) {
    const Callee *callee = tensor->attachment;
    Stepper stepper = {
        .count = tensor->count, tensor->type.kind, .cost = operations[tensor->opcode].cost};
    for (int at = 0; at < tensor->count; at++) {
        stepper.arguments[at] = tensor->arguments[at]->type.kind;
    }
    if (tensor->opcode != OP_CALL) {
        stepper.run =
            ordered->text->math_step(ordered->text->device.model, tensor->opcode, tensor->type);
    } else if (callee->needs_host_thread || callee->serial) {
        UNSUPPORTED(ordered, "%.100s may call back into Python, so a loop in order cannot use it",
                    callee->name);
    } else {
        stepper.run = callee->run;
        stepper.attachment = callee;
    }
    return call_stepper(ordered, stepper, given);
}

static Cell cell_of_operation(Ordered *ordered, const Tensor *tensor, const Cell *given) {
    Command *a = given[0].parts[0], *b = given[1].parts[0];
    switch (tensor->opcode) {
    case OP_FIRST:
    case OP_SECOND:
        return (Cell){{given[0].parts[tensor->opcode == OP_SECOND]}};
    case OP_PAIR:
        return (Cell){{a, b}};
    case OP_CAST:
        return cast_cell(ordered, given[0], tensor->arguments[0]->type.kind, tensor->type.kind);
    case OP_SELECT:
        return (Cell){{SELECT(a, b, given[2].parts[0]),
                       given[1].parts[1] ? SELECT(a, given[1].parts[1], given[2].parts[1]) : NULL}};
    case OP_CHECK:
        fail_showing(ordered, b, *(const Check *)tensor->attachment, NULL, NULL);
        return given[0];
    case OP_FMA:
        return (Cell){{build(ordered->builder,
                             (Command){VERB_COMPUTE, a->kind, OP_FMA, 3,
                                       .arguments = (Command *[]){a, b, given[2].parts[0]}})}};
    default:
        return tensor->opcode >= OP_CALL ? call_operation(ordered, tensor, given)
                                         : (Cell){{COMPUTE(tensor->opcode, a, b)}};
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): one ufunc is a few dozen operations at most */
static Cell cell_of_tensor(CellMaker *maker, const Tensor *tensor) {
    Ordered *ordered = maker->ordered;
    tensor = legalised(ordered->graph, tensor, &ordered->text->device);
    ordered_check_graph(ordered);
    Kind kind = supported(ordered, tensor->type);
    if (tensor->kind == TENSOR_PARAMETER) {
        return maker->parameters[tensor->component];
    }
    for (int32_t at = 0; at < maker->done.count; at++) {
        if (maker->done.items[at].tensor == tensor) {
            return maker->done.items[at].cell;
        }
    }
    Cell given[3] = {0}, made = {0};
    for (int at = 0; at < tensor->count; at++) {
        given[at] = cell_of_tensor(maker, tensor->arguments[at]);
    }
    for (int part = 0; tensor->kind == TENSOR_SCALAR && part < part_count(kind); part++) {
        const char *bytes =
            ordered->graph->scalars.items + tensor->offset + part * size_of(part_kind(kind));
        made.parts[part] =
            build_constant(ordered->builder, part_kind(kind), word_from(part_kind(kind), bytes));
    }
    if (tensor->kind == TENSOR_OPERATION) {
        made = cell_of_operation(ordered, tensor, given);
    } else if (tensor->kind != TENSOR_SCALAR) {
        made = given[0]; /* it was to be stored, or seen with more axes */
    }
    BUILDER_PUSH(ordered->builder, maker->done, (typeof(*maker->done.items)){tensor, made});
    return made;
}

static bool is_named(const Function *function, const char *names) {
    return function->is_numpy && is_among_words(function->name, names);
}

const Held *apply_in_graph(Ordered *ordered, int count, const Held *const *operands, unsigned known,
                           TensorMaker *make, const void *context) {
    Graph *graph = ordered->graph;
    Type types[3] = {0};
    Cell cells[3];
    const Tensor *tensors[3] = {0};
    for (int at = 0; at < count; at++) {
        types[at] = type_of(operands[at]->kind);
        cells[at] = operands[at]->cell;
    }
    const Region *region = graph_region(graph, REGION_TERM, count, types);
    for (int at = 0; at < count; at++) {
        bool is_known =
            known >> at & 1 && is_constant_command(cells[at].parts[0]) && !cells[at].parts[1];
        tensors[at] = is_known ? graph_constant(graph, types[at], &cells[at].parts[0]->number)
                               : graph_parameter(graph, region, at);
    }
    ordered_check_graph(ordered);
    const Tensor *result = make(graph, tensors, context);
    ordered_check_graph(ordered);
    return result
               ? number_of_cell(ordered, SORT_NUMPY + result->type.kind,
                                cell_of_tensor(&(CellMaker){ordered, .parameters = cells}, result))
               : NULL;
}

static const Tensor *make_ufunc(Graph *graph, const Tensor *const *tensors, const void *context) {
    const Function *function = context;
    const Value *values[3];
    for (int at = 0; at < function->inputs; at++) {
        values[at] = value_of_tensor(graph, tensors[at]);
    }
    return value_tensor(
        graph, apply_function((Scope){.graph = graph}, function, function->inputs, values));
}

/* The operands have the kinds of the function's loop. A known divisor lets the graph multiply
 * instead. */
static const Held *apply_exactly(Ordered *ordered, const Function *function,
                                 const Held *const *operands) {
    return apply_in_graph(ordered, function->inputs, operands,
                          is_named(function, "floor_divide remainder") ? 2 : 0, make_ufunc,
                          function);
}

/* The small whole exponents that products give, or 0. */
static int whole_exponent(const Held *exponent) {
    const Command *word = exponent->cell.parts[0], *imaginary = exponent->cell.parts[1];
    double number =
        is_real_kind(word->kind) ? real_of_word(word->kind, word->number) : (double)word->number;
    bool is_known = is_constant_command(word) && (!imaginary || is_number(imaginary, 0));
    return is_known && number >= 2 && number <= (imaginary ? 2 : 8) && number == (int)number
               ? (int)number
               : 0;
}

static const Held *apply_typed(Ordered *ordered, const Function *function,
                               const Held *const *operands) {
    int exponent = is_named(function, "power") && operands[1] ? whole_exponent(operands[1]) : 0;
    if (!exponent) {
        return apply_exactly(ordered, function, operands);
    }
    const Function *multiply = ufunc_named(ordered, "multiply");
    const Held *power = operands[0];
    for (int bit = 30 - __builtin_clz((unsigned)exponent); bit >= 0; bit--) {
        power = apply_exactly(ordered, multiply, (const Held *[]){power, power});
        power = exponent >> bit & 1
                    ? apply_exactly(ordered, multiply, (const Held *[]){power, operands[0]})
                    : power;
    }
    return power;
}

static Promotable promotable(Sort sort) {
    return sort > SORT_BOOL && sort < SORT_NUMPY
               ? (Promotable){.weak = NUMBER_INTEGER + sort - SORT_INT}
               : (Promotable){.type = type_of(kind_of_sort(sort))};
}

enum { KIND_BITS = 5 };

/* The kinds of the loop's inputs and output, packed. Integers compare exactly with any of Python's.
 */
static int64_t loop_kinds(Ordered *ordered, const void *context, const Sort *sorts) {
    const Function *function = context;
    Promotable inputs[MAX_ARGUMENTS] = {0};
    Type types[2 * MAX_ARGUMENTS];
    bool compares = is_named(function, "less less_equal greater greater_equal equal not_equal") &&
                    (kinds_of_sorts(1U << sorts[0] | 1U << sorts[1]) & ~KINDS_BITS) == 0;
    for (int at = 0; at < function->inputs; at++) {
        inputs[at] =
            promotable(compares && sorts[at] == SORT_INT ? SORT_NUMPY + KIND_INT64 : sorts[at]);
    }
    ordered->graph->host->resolve(ordered->graph->host, function, inputs, types);
    ordered_check_graph(ordered);
    int64_t kinds = 0;
    for (int at = 0; at <= function->inputs; at++) {
        kinds |= (int64_t)supported(ordered, types[at]) << KIND_BITS * at;
    }
    return kinds;
}

static Kind kind_in(int64_t kinds, int place) {
    return kinds >> KIND_BITS * place & ((1 << KIND_BITS) - 1);
}

static const Held *array_element(Ordered *ordered, const Held *array, Command *const *position) {
    const Function *function = array->array->detail;
    const Held *elements[3];
    for (int at = 0; at < function->inputs; at++) {
        elements[at] = element_of(ordered, array->array->operands[at], array->rank, position);
    }
    return apply_numpy(ordered, function, function->inputs, elements);
}

/* A number beside an array is converted once, and its checks are made then. */
static const Held *lower_case(Ordered *ordered, const void *context, const Held *const *operands,
                              const uint32_t *sorts) {
    const Function *function = context;
    Sort first[3] = {0};
    HeldArray array = {.element = array_element, function, function->inputs};
    bool has_array = false;
    for (int at = 0; at < function->inputs; at++) {
        first[at] = __builtin_ctz(sorts[at]);
        has_array |= operands[at]->form == HELD_ARRAY;
    }
    int64_t kinds = loop_kinds(ordered, function, first);
    if (has_array && ordered->guard) {
        UNSUPPORTED(ordered,
                    "the dtype of this array would depend on the type that a variable has");
    }
    for (int at = 0; at < function->inputs; at++) {
        Kind kind = kind_in(kinds, at);
        array.operands[at] = operands[at]->form == HELD_ARRAY
                                 ? operands[at]
                                 : number_of_cell(ordered, SORT_NUMPY + kind,
                                                  convert_number(ordered, operands[at], sorts[at],
                                                                 1U << SORT_INT, kind));
    }
    Kind result = kind_in(kinds, function->inputs);
    array.may_fail = is_named(function, "power") && !type_is_inexact(type_of(result));
    array.is_slow =
        part_count(kind_in(kinds, 0)) > 1 &&
        !is_named(function, "add subtract multiply divide negative conjugate square absolute");
    return has_array ? computed_array(ordered, result, array)
                     : apply_typed(ordered, function, array.operands);
}

const Held *apply_numpy(Ordered *ordered, const Function *function, int count,
                        const Held *const *operands) {
    if (count != function->inputs) {
        ordered_refuse(ordered, ERROR_TYPE, "%.100s takes %d arguments in a loop, not %d",
                       function->name, function->inputs, count);
    }
    if (count > 3 || function->outputs != 1) {
        UNSUPPORTED(ordered, "%.100s has too many inputs or outputs for a loop in order",
                    function->name);
    }
    for (int at = 0; at < count; at++) {
        if (operands[at]->form > HELD_ARRAY) {
            ordered_refuse(ordered, ERROR_TYPE, "in a loop, %.100s takes only numbers and arrays",
                           function->name);
        }
    }
    return dispatch_on_sorts(ordered,
                             (Dispatch){operands, count, function, loop_kinds, lower_case});
}

Kind common_kind(Ordered *ordered, const Held *a, const Held *b) {
    Kind found = KIND_COUNT;
    for (uint32_t first = a->sorts; first; first &= first - 1) {
        for (uint32_t second = b->sorts; second; second &= second - 1) {
            Promotable inputs[] = {promotable(__builtin_ctz(first)),
                                   promotable(__builtin_ctz(second))};
            Type type;
            ordered->graph->host->promote(ordered->graph->host, 2, inputs, &type);
            ordered_check_graph(ordered);
            if (found != KIND_COUNT && found != type.kind) {
                UNSUPPORTED(ordered,
                            "the dtype of this would depend on the type that a variable has");
            }
            found = supported(ordered, type);
        }
    }
    return found;
}
