#include "lower/formulas.h"

bool lower_evaluation(Graph *graph, const Evaluation *evaluation) {
    Walker walker;
    Type type;
    bool casts = !value_is_none(evaluation->dtype);
    if (!walker_start(&walker, graph, evaluation->formula, evaluation->arguments) ||
        (casts && !value_type(graph, evaluation->dtype, &type))) {
        return false;
    }
    walker.read_as = casts ? &type : NULL;
    walker.casting = evaluation->destination.casting;
    walker.extremes_take_axis = evaluation->extremes_take_axis;
    walker.result_mask = destination_mask(graph, &evaluation->destination);
    return deliver(graph, walk(&walker, evaluation->formula->syntax.root),
                   &evaluation->destination);
}
