#include "python/entries/entries.h"

#include "front/formula/formulas.h"

enum { TEXT_NEUTRAL, TEXT_COMBINER, TEXT_MAP, TEXT_POST, TEXT_COUNT };
enum { SETTING_AXIS, SETTING_KEEPDIMS, SETTING_DTYPE, SETTING_RANGE, SETTING_COUNT };
enum { RANGE_IS_SLICE = 1 };

const char reduce_doc[] =
    "reduce($module, neutral, expr, map_expr=None, *, stage2_args=None, post=None, axis=None,\n"
    "       keepdims=False, dtype=None, out=None, range=None, local_dict=None, global_dict=None,\n"
    "       **operands)\n--\n\n"
    "Maps each element with `map_expr` and folds the results with `expr`, on all threads.\n\n"
    "The result is `functools.reduce(expr, mapped, neutral)` for any associative `expr`, in which\n"
    "`a` is the earlier value and `b` the later. `post` is then applied to it, as `a`. A tuple as\n"
    "`neutral` makes the state a tuple. In `map_expr`, `i` is the element's flat position and "
    "`x[i]`\n"
    "the same as `x`; `range` restricts `i`. `stage2_args` maps names to scalars and arrays that\n"
    "`expr` may read.\n\n"
    ">>> x, y = np.array([1.0, 2.0, 2.0]), np.array([4.0, 6.0, 5.0])\n"
    ">>> ax.reduce('0', 'a + b', 'x[i] * y[i]')\nnp.float64(26.0)\n"
    ">>> ax.reduce(0, 'a + b', 'x*x', post='sqrt(a)')\nnp.float64(3.0)\n"
    ">>> ax.reduce(0, 'w[b] > w[a] ? b : a', 'i', range=range(3), stage2_args={'w': "
    "y})\nnp.int64(1)\n";

static const Signature signature = {
    "reduce",
    2,
    3,
    12,
    {KEYWORD_neutral, KEYWORD_expr, KEYWORD_map_expr, KEYWORD_stage2_args, KEYWORD_post,
     KEYWORD_axis, KEYWORD_keepdims, KEYWORD_dtype, KEYWORD_out, KEYWORD_range, KEYWORD_local_dict,
     KEYWORD_global_dict},
};

static bool lower(Graph *graph, Request *request, const Argument *arguments) {
    const Formula *formulas = request->source->formulas;
    CustomReduction reduction = {
        &formulas[TEXT_NEUTRAL],
        &formulas[TEXT_COMBINER],
        &formulas[TEXT_MAP],
        request->source->formula_count > TEXT_POST ? &formulas[TEXT_POST] : NULL,
        arguments,
        setting_value(request, arguments, SETTING_AXIS),
        setting_value(request, arguments, SETTING_KEEPDIMS),
        setting_value(request, arguments, SETTING_DTYPE),
        setting_value(request, arguments, SETTING_RANGE),
        request->mode & RANGE_IS_SLICE,
        request_destination(graph, request, arguments),
    };
    return lower_custom_reduction(graph, &reduction);
}

static Source *make_source(Core *core, PyObject *texts) {
    static const char *const reserved[TEXT_COUNT][4] = {{"i"}, {"i", "a", "b"}, {"i"}, {"i", "a"}};
    Source *source = source_new(core, lower);
    for (int index = 0; source && index < TEXT_COUNT; index++) {
        PyObject *text = PyTuple_GET_ITEM(texts, index);
        if (text != Py_None &&
            !source_parse(core, source, text, (ParseOptions){0}, reserved[index])) {
            Py_CLEAR(source);
        }
    }
    return source;
}

/* What is no text becomes an operand, under a name that stands in the text for it. */
static PyObject *neutral_part_text(const Core *core, PyObject *part, Py_ssize_t index) {
    return PyUnicode_Check(part) ? PyUnicode_FromObject(part)
           : index == 0          ? Py_NewRef(core->keywords[KEYWORD__neutral0])
                                 : PyUnicode_FromFormat("_neutral%zd", index);
}

static PyObject *neutral_text(const Core *core, PyObject *neutral) {
    if (!PyTuple_Check(neutral)) {
        return neutral_part_text(core, neutral, 0);
    }
    PyObject *text = PyUnicode_FromString("(");
    for (Py_ssize_t index = 0; text && index < PyTuple_GET_SIZE(neutral); index++) {
        PyObject *part = neutral_part_text(core, PyTuple_GET_ITEM(neutral, index), index);
        Py_SETREF(text, part ? PyUnicode_FromFormat("%U(%U), ", text, part) : NULL);
        Py_XDECREF(part);
    }
    Py_XSETREF(text, text ? PyUnicode_FromFormat("%U)", text) : NULL);
    return text;
}

static bool supply_neutral(Request *request, PyObject *neutral) {
    bool several = PyTuple_Check(neutral);
    bool supplied = true;
    for (Py_ssize_t index = 0; supplied && index < (several ? PyTuple_GET_SIZE(neutral) : 1);
         index++) {
        PyObject *part = several ? PyTuple_GET_ITEM(neutral, index) : neutral;
        if (!PyUnicode_Check(part)) {
            PyObject *name = neutral_part_text(request->core, part, index);
            supplied = name && request_supply(request, name, part, true);
            Py_XDECREF(name);
        }
    }
    return supplied;
}

static PyObject *only_operand_name(const Core *core, const Arguments *arguments) {
    PyObject *only = NULL;
    int count = 0;
    for (Py_ssize_t index = 0; index < keyword_count(arguments); index++) {
        PyObject *keyword = PyTuple_GET_ITEM(arguments->keywords, index);
        if (is_operand_keyword(core, &signature, keyword)) {
            only = keyword;
            count++;
        }
    }
    return count == 1
               ? PyUnicode_FromObject(only)
               : PyErr_Format(PyExc_TypeError,
                              "without map_expr, reduce needs exactly one operand, as in x=x");
}

static Source *find_source(Core *core, const Arguments *arguments, PyObject *const *values) {
    PyObject *map = values[KEYWORD_map_expr];
    PyObject *texts = PyTuple_New(TEXT_COUNT);
    for (int index = 0; texts && index < TEXT_COUNT; index++) {
        PyObject *text = index == TEXT_NEUTRAL    ? neutral_text(core, values[KEYWORD_neutral])
                         : index == TEXT_COMBINER ? exact_text(values[KEYWORD_expr], "expr")
                         : index == TEXT_POST     ? (is_none(values[KEYWORD_post])
                                                         ? Py_NewRef(Py_None)
                                                         : exact_text(values[KEYWORD_post], "post"))
                         : is_none(map)           ? only_operand_name(core, arguments)
                         : PyUnicode_Check(map)   ? PyUnicode_FromObject(map)
                                                  : Py_NewRef(core->keywords[KEYWORD__mapped]);
        tuple_fill(&texts, index, text);
    }
    Source *source = texts ? source_cached(core, texts, make_source) : NULL;
    Py_XDECREF(texts);
    return source;
}

static bool supply_extra(Request *request, PyObject *name, PyObject *value) {
    return request_supply(request, name, value, true);
}

static bool fill(Request *request, const Arguments *arguments, PyObject *const *values) {
    PyObject *map = values[KEYWORD_map_expr];
    PyObject *range = values[KEYWORD_range];
    given_set(request_setting(request, SETTING_AXIS), values[KEYWORD_axis], "axis", USE_SETTING);
    given_set(request_setting(request, SETTING_KEEPDIMS), values[KEYWORD_keepdims], "keepdims",
              USE_SETTING);
    request->mode = range && PySlice_Check(range) ? RANGE_IS_SLICE : 0;
    return (is_none(map) || PyUnicode_Check(map) ||
            request_supply(request, request->core->keywords[KEYWORD__mapped], map, false)) &&
           supply_neutral(request, values[KEYWORD_neutral]) &&
           request_supply_mapping(request, values[KEYWORD_stage2_args], supply_extra,
                                  "stage2_args must map names to values, as in {'m': 7}") &&
           request_supply_keywords(request, &signature, arguments) &&
           request_find_names(request, values[KEYWORD_local_dict], values[KEYWORD_global_dict]) &&
           request_set_dtype(request, SETTING_DTYPE, values[KEYWORD_dtype]) &&
           given_set_range(request_setting(request, SETTING_RANGE), range);
}

PyObject *reduce_entry(Core *core, const Arguments *arguments) {
    PyObject *values[KEYWORD_COUNT] = {0};
    if (!read_parameters(core, &signature, arguments, values)) {
        return NULL;
    }
    Request request;
    bool ready = request_start(&request, core, find_source(core, arguments, values), SETTING_COUNT,
                               values[KEYWORD_out]) &&
                 fill(&request, arguments, values);
    PyObject *result = ready ? request_run_or_route(&request, "reduce", values) : NULL;
    request_end(&request);
    return result;
}
