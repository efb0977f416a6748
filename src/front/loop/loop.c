/* Lowers a loop's statements in order, each over its own ranges. */
#include "front/loop/numpy/statements.h"

enum { MOST_RESULTS = MOST_PHASES }; /* since each may need a phase */

static bool count_results(Loop *loop) {
    int32_t results = 0;
    int32_t returned = 0;
    for (int32_t number = 0; number < loop->syntax->root->count; number++) {
        const LoopStatement *statement = &loop->statements[number];
        for (int32_t item = 0; statement->gives_result && item < left_count(statement); item++) {
            const Node *left = left_item(statement, item);
            returned +=
                left->kind == NODE_NAME || !loop->arrays[left->children[0]->symbol].is_returned;
            if (left->kind != NODE_NAME) {
                loop->arrays[left->children[0]->symbol].is_returned = true;
            }
            if (++results > MOST_RESULTS) {
                return LOOP_FAIL(loop, ERROR_EXPRESSION, left, "a loop may have at most %d targets",
                                 MOST_RESULTS);
            }
        }
    }
    loop->graph->gives_tuple = returned > 1;
    return true;
}

static bool check_last_statement(const Loop *loop) {
    const Node *root = loop->syntax->root;
    const Node *left = root->children[root->count - 1]->children[0];
    return left->kind != NODE_TUPLE || left->children[0]->kind != NODE_NAME ||
           LOOP_FAIL(loop, ERROR_EXPRESSION, left,
                     "give each result a statement of its own, as in s = sum(x[i]); m = max(x[i])");
}

/* Targets with indices are written at once, and those without one after another, as in Python.
 * Returns the phase of the next statement. */
static int32_t number_phases(const Loop *loop, LoopStatement *statement, int32_t phase) {
    LoopSite *sites = loop->sites.items;
    const LoopSite *left = loop_site(loop, statement->node->children[0]);
    statement->phase = sites[statement->first_site].phase = phase;
    for (int32_t at = statement->first_site + 1; at < statement->end_site; at++) {
        sites[at].phase =
            sites[at].is_target && !left->is_indexed ? phase++ : sites[sites[at].parent].phase;
    }
    return phase + (target_count(statement) && left->is_indexed);
}

static bool lower_statement(Loop *loop, LoopStatement *statement) {
    Graph *graph = loop->graph;
    if (!loop_gather_group(loop, statement) || !loop_find_ranges(loop, statement)) {
        return false;
    }
    Piece whole = {.loop = loop};
    for (int number = 0; number < loop->count; number++) {
        whole.spans[number] = loop->indices[number].span;
    }
    if (target_count(statement)) {
        return check_dependences(&whole, statement) && write_targets(&whole, statement);
    }
    statement->value = piece_value(&whole, -1);
    if (!statement->gives_result) {
        return statement->value != NULL;
    }
    const Node *right = statement->node->children[1];
    if (statement->value && statement->value->kind == VALUE_TUPLE && right->kind == NODE_CALL) {
        return LOOP_FAIL(loop, ERROR_TYPE, right,
                         "%s gives several values, and a result is one; pick it, as in %s(...)[0]",
                         walker_callee(&loop->walker, right), walker_callee(&loop->walker, right));
    }
    return graph_add_result(graph, (Result){value_tensor(graph, statement->value), .order = 'K',
                                            .phase = statement->phase});
}

bool lower_loop(Graph *graph, const Formula *formula, const Argument *arguments) {
    formula = loop_with_whole_targets(graph, formula, arguments);
    if (!formula) {
        return false;
    }
    Loop loop = {graph, .syntax = &formula->syntax};
    if (!walker_start(&loop.walker, graph, formula, arguments) || !check_last_statement(&loop)) {
        return false;
    }
    loop_start_walker(&loop);
    if (!loop_analyse(&loop) || !count_results(&loop)) {
        return false;
    }
    int32_t phase = 0;
    bool lowered = true;
    for (int32_t number = 0; lowered && number < formula->syntax.root->count; number++) {
        LoopStatement *statement = &loop.statements[number];
        phase = number_phases(&loop, statement, phase);
        lowered = loop_read_elements(&loop, statement);
        loop_find_shifts(&loop, statement);
        lowered = lowered && (!(statement->gives_result || statement->stands_alone) ||
                              lower_statement(&loop, statement));
    }
    return lowered;
}
