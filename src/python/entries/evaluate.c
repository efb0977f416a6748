#include "python/entries/entries.h"

#include "front/formula/formulas.h"

const char evaluate_doc[] =
    "evaluate($module, expr, local_dict=None, global_dict=None, out=None, order='K',\n"
    "         casting='same_kind', *, dtype=None, where=True, **operands)\n--\n\n"
    "Computes a formula in fused passes, with NumPy's shape, dtype and values.\n\n"
    "Names come from the keywords, then `local_dict`, then `global_dict`; these default to the\n"
    "caller's variables. Statements before the last name temporaries, and a tuple gives several\n"
    "results. `out` may overlap the inputs, and `where` limits which of its elements are written.\n"
    "`dtype` casts numeric arrays as they are read.\n\n"
    ">>> a, b = np.array([1.0, 2.0]), np.array([3.0, 5.0])\n"
    ">>> ax.evaluate('2*a + 3*b')\n"
    "array([11., 19.])\n"
    ">>> ax.evaluate('d = x - mean(x); d, sum(d*d)', x=b)\n"
    "(array([-1.,  1.]), np.float64(2.0))\n";

static const Signature signature = {
    "evaluate",
    1,
    6,
    8,
    {KEYWORD_expr, KEYWORD_local_dict, KEYWORD_global_dict, KEYWORD_out, KEYWORD_order,
     KEYWORD_casting, KEYWORD_dtype, KEYWORD_where},
};

static bool lower(Graph *graph, Request *request, const Argument *arguments) {
    Evaluation evaluation = {request->source->formulas, arguments,
                             setting_value(request, arguments, EVALUATE_DTYPE),
                             request_destination(graph, request, arguments)};
    evaluation.destination.where = setting_value(request, arguments, EVALUATE_WHERE);
    return lower_evaluation(graph, &evaluation);
}

static Source *make_source(Core *core, PyObject *text) {
    Source *source = source_new(core, lower);
    if (source &&
        !source_parse(core, source, text, (ParseOptions){.refuse_bare_numbers = true}, NULL)) {
        Py_CLEAR(source);
    }
    return source;
}

Source *formula_source(Core *core, PyObject *text) {
    PyObject *exact = exact_text(text, "expr");
    Source *source = exact ? source_cached(core, exact, make_source) : NULL;
    Py_XDECREF(exact);
    return source;
}

bool evaluate_read_options(Request *request, PyObject *const *values) {
    if (values[KEYWORD_where] != Py_True) {
        given_set(request_setting(request, EVALUATE_WHERE), values[KEYWORD_where], "where",
                  USE_OPERAND);
    }
    return request_read_layout(request, values[KEYWORD_order], values[KEYWORD_casting]) &&
           request_set_dtype(request, EVALUATE_DTYPE, values[KEYWORD_dtype]);
}

PyObject *evaluate_entry(Core *core, const Arguments *arguments) {
    PyObject *values[KEYWORD_COUNT] = {0};
    if (!read_parameters(core, &signature, arguments, values)) {
        return NULL;
    }
    Request request;
    bool ready =
        request_start(&request, core, formula_source(core, values[KEYWORD_expr]), EVALUATE_SETTINGS,
                      values[KEYWORD_out]) &&
        request_supply_keywords(&request, &signature, arguments) &&
        request_find_names(&request, values[KEYWORD_local_dict], values[KEYWORD_global_dict]) &&
        evaluate_read_options(&request, values);
    request.takes_any_length = true;
    PyObject *result = ready ? request_run_or_route(&request, "evaluate", values) : NULL;
    request_end(&request);
    return result;
}
