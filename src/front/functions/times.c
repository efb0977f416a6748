/* np.datetime64(...) and np.timedelta64(...). */
#include "front/functions/parts.h"

#include <strings.h>

static const Tensor *from_text(const Call *call, Kind kind, const Value *text, const char *unit) {
    Graph *graph = call->scope.graph;
    if (strcasecmp(text->text, "now") == 0 || strcasecmp(text->text, "today") == 0 ||
        strlen(text->text) != (size_t)text->count) {
        return FAILURE(graph, ERROR_EXPRESSION,
                       "'%.100s' is no fixed time; pass %s(...) as an operand", text->text,
                       call->name);
    }
    Type type;
    int64_t ticks = 0;
    return graph->host->read_time(graph->host, kind, text->text, unit, &type, &ticks)
               ? graph_integer(graph, type, ticks)
               : NULL;
}

const Value *lower_time(const Call *call) {
    Graph *graph = call->scope.graph;
    Kind kind = call_is(call, "datetime64") ? KIND_DATETIME : KIND_TIMEDELTA;
    const Value *value = call->arguments[0], *unit = call_argument(call, "unit");
    if (unit && unit->kind != VALUE_STRING) {
        return FAILURE(graph, ERROR_TYPE, "the unit of %s must be a string, such as 'D'",
                       call->name);
    }
    if (value->kind == VALUE_STRING) {
        return give(call, from_text(call, kind, value, unit ? unit->text : NULL));
    }
    const Tensor *own = value_tensor(graph, value);
    bool is_time = own && own->type.kind == kind;
    if (!own || (own->rank && !call->scope.per_element) ||
        !(is_time || (type_is_integer(own->type) && (unit || kind == KIND_TIMEDELTA)))) {
        return FAILURE(
            graph, ERROR_VALUE,
            "%s takes a string, one integer with its unit, or one %s; for an array write astype",
            call->name, call->name);
    }
    Type type = own->type;
    int64_t unused = 0;
    if ((unit || !is_time) && !graph->host->read_time(graph->host, kind, "NaT",
                                                      unit ? unit->text : NULL, &type, &unused)) {
        return NULL;
    }
    return !is_time || check_cast(graph, "a time", own->type, type, CASTING_SAME_KIND)
               ? give(call, value_as(graph, value, type))
               : NULL;
}
