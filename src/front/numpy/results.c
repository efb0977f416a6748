/* From what a front end computed to the graph's results: `out`, `where`, `order` and `casting`. */
#include "front/numpy/value.h"

const char *const casting_names[CASTING_UNSAFE + 1] = {"no", "equiv", "safe", "same_kind",
                                                       "unsafe"};

bool check_cast(Graph *graph, const char *what, Type from, Type to, Casting casting) {
    return type_equal(from, to) || graph->host->can_cast(graph->host, from, to, casting) ||
           error_set(graph->error, ERROR_TYPE,
                     "cannot cast %s from %s to %s with casting rule '%s'", what, type_name(from),
                     type_name(to), casting_names[casting]);
}

static bool report_misfit(Graph *graph, const Tensor *tensor, const Tensor *out) {
    return error_set(graph->error, ERROR_VALUE,
                     "the result has shape %s, which does not fit out with shape %s",
                     shape_string(graph->arena, tensor->rank, tensor->shape),
                     shape_string(graph->arena, out->rank, out->shape));
}

const Tensor *fit_to_output(Scope scope, const Value *value, const Tensor *out, Casting casting) {
    Graph *graph = scope.graph;
    Type type;
    const Value *both[] = {value, value_of_tensor(graph, out)};
    const Tensor *tensor = value->kind != VALUE_NUMBER                ? value_tensor(graph, value)
                           : value_common_type(graph, 2, both, &type) ? value_as(graph, value, type)
                                                                      : NULL;
    if (!tensor || !check_cast(graph, "the result into out,", tensor->type, out->type, casting)) {
        return NULL;
    }
    if (casting == CASTING_NO && out->flags & TENSOR_SWAPPED) {
        error_set(graph->error, ERROR_TYPE,
                  "cannot cast the result into out, which has the other byte order, with casting "
                  "rule 'no'");
        return NULL;
    }
    if (!tensor_broadcasts_to(tensor, out->rank, out->shape)) {
        report_misfit(graph, tensor, out);
        return NULL;
    }
    return graph_broadcast(graph, apply_cast(scope, tensor, out->type), out->rank, out->shape);
}

const Tensor *destination_mask(Graph *graph, const Destination *destination) {
    const Tensor *mask = value_tensor(graph, destination->where);
    if (mask && mask->type.kind != KIND_BOOL) {
        error_set(graph->error, ERROR_TYPE, "where= must be bool, not %s", type_name(mask->type));
        return NULL;
    }
    return mask;
}

static bool deliver_one(Graph *graph, const Value *value, const Tensor *out,
                        const Destination *destination) {
    if (!out && destination->where) {
        return error_set(graph->error, ERROR_VALUE,
                         "where= needs out=, to say what the other elements are");
    }
    if (!out && value->kind == VALUE_SELECTED && picks_single_elements(value)) {
        const Tensor *mask =
            graph_broadcast(graph, value->selection, value->tensor->rank, value->tensor->shape);
        if (graph_measure_late(graph, count_selected(graph, mask))) {
            return graph_add_result(graph, (Result){value->tensor, .order = 'C', .mask = mask});
        }
    }
    if (!out) {
        return graph_add_result(graph,
                                (Result){value_tensor(graph, value), .order = destination->order});
    }
    const Tensor *own = destination->is_exact ? value_tensor(graph, value) : NULL;
    if (own && own->shape != out->shape) {
        return report_misfit(graph, own, out);
    }
    const Tensor *mask =
        graph_broadcast(graph, destination_mask(graph, destination), out->rank, out->shape);
    const Tensor *tensor =
        fit_to_output((Scope){graph, .mask = mask}, value, out, destination->casting);
    return graph->error->kind == ERROR_NONE &&
           graph_add_result(graph, (Result){tensor, out, .order = 'K', .mask = mask});
}

bool deliver(Graph *graph, const Value *value, const Destination *destination) {
    if (!value) {
        return false;
    }
    if (value->is_list) {
        return error_set(graph->error, ERROR_TYPE,
                         "a result cannot be a list; write a tuple for several, or stack them");
    }
    graph->gives_tuple = value->kind == VALUE_TUPLE;
    int32_t count = graph->gives_tuple ? value->count : 1;
    if (destination->count && destination->count != count) {
        return error_set(graph->error, ERROR_VALUE, "there %s %d result%s, but out has %d",
                         count == 1 ? "is" : "are", count, count == 1 ? "" : "s",
                         destination->count);
    }
    for (int32_t index = 0; index < count; index++) {
        if (!deliver_one(graph, graph->gives_tuple ? value->items[index] : value,
                         destination->count ? destination->out[index] : NULL, destination)) {
            return false;
        }
    }
    return true;
}
