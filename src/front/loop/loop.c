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
            returned += left->kind == NODE_NAME ||
                        loop->arrays[left->children[0]->symbol].assignments++ == 0;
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
    statement->seen = statement->value = piece_value(&whole, -1);
    if (!statement->gives_result) {
        return statement->value != NULL;
    }
    return graph_add_result(graph, (Result){value_tensor(graph, statement->value), .order = 'K',
                                            .phase = statement->phase});
}

bool lower_loop(Graph *graph, const Formula *formula, const Argument *arguments, bool is_aliased) {
    formula = loop_with_whole_targets(graph, formula, arguments);
    if (!formula) {
        return false;
    }
    Loop loop = {graph, &formula->syntax, .is_aliased = is_aliased};
    if (!walker_start(&loop.walker, graph, formula, arguments) || !check_last_statement(&loop)) {
        return false;
    }
    loop_start_walker(&loop);
    if (!loop_analyse(&loop) || !count_results(&loop)) {
        return false;
    }
    loop_find_phases(&loop);
    bool lowered = true;
    for (int32_t number = 0; lowered && number < formula->syntax.root->count; number++) {
        LoopStatement *statement = &loop.statements[number];
        loop.phase = statement->phase;
        lowered = loop_read_elements(&loop, statement);
        loop_find_shifts(&loop, statement);
        lowered = lowered && (!(statement->gives_result || statement->stands_alone) ||
                              lower_statement(&loop, statement));
    }
    return lowered;
}
