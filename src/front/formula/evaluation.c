#include "front/formula/formulas.h"

static bool has_operand_of(const Walker *walker, Kind kind) {
    for (int32_t symbol = 0; symbol < walker->formula->syntax.symbols.count; symbol++) {
        const Argument *argument = walker_argument(walker, symbol);
        if (argument && argument->value->tensor && argument->value->tensor->type.kind == kind) {
            return true;
        }
    }
    return false;
}

/* numexpr has only bytes, so its users write 'a' for b'a'. */
static const Value *string_as_bytes(Walker *walker, const Node *node, const Node *parent) {
    bool is_setting = parent && (parent->kind == NODE_ASTYPE || parent->kind == NODE_KEYWORD);
    return node->kind == NODE_STRING && !is_setting
               ? value_new(walker->scope.graph,
                           (Value){VALUE_BYTES, .count = node->length, .text = node->text})
               : NULL;
}

bool lower_evaluation(Graph *graph, const Evaluation *evaluation) {
    Walker walker;
    Type type;
    bool casts = !value_is_none(evaluation->dtype);
    if (!walker_start(&walker, graph, evaluation->formula, evaluation->arguments) ||
        (casts && !value_type(graph, evaluation->dtype, &type))) {
        return false;
    }
    walker.defers_selections = true;
    walker.read_as = casts ? &type : NULL;
    walker.casting = evaluation->destination.casting;
    walker.extremes_take_axis = evaluation->as_numexpr;
    if (evaluation->as_numexpr && has_operand_of(&walker, KIND_BYTES) &&
        !has_operand_of(&walker, KIND_UNICODE)) {
        walker.enter = string_as_bytes;
    }
    walker.result_mask = destination_mask(graph, &evaluation->destination);
    const Node *root = evaluation->formula->syntax.root;
    const Node *last = root->children[root->count - 1];
    Destination destination = evaluation->destination;
    destination.is_exact = last->kind == NODE_CALL && walker_calls_reduction(&walker, last);
    return deliver(graph, walk(&walker, root), &destination) && keep_watched_calls(graph);
}
