/* The one list of the functions that are no ufuncs. Text, lazy arrays and `@fuse` all read it. */
#include "front/numpy/builtins.h"

#include <string.h>

#define TOTAL "a axis dtype out keepdims initial where"
#define EXTREME "a axis out keepdims initial where"
#define MEAN "a axis dtype out keepdims * where"
#define SPREAD "a axis dtype out ddof keepdims * where correction"
#define TRUTH "a axis out keepdims * where"
#define POSITION "a axis out * keepdims"

// clang-format off
static const Builtin builtins[] = {
    /* name, parameters, how many are required, lowering, flags, ufunc */
    {"where",         "condition x y",               3, lower_where,      IN_NUMPY, NULL},
    {"clip",          "a a_min a_max out * min max", 1, lower_clip,       IN_NUMPY, NULL},
    {"round",         "a decimals out",              1, lower_round,      IN_NUMPY, NULL},
    {"around",        "a decimals out",              1, lower_round,      IN_NUMPY, NULL},
    {"roundf",        "x",                           1, lower_round_away, 0, NULL},
    {"real",          "x",                           1, lower_part,       IN_NUMPY, NULL},
    {"imag",          "x",                           1, lower_part,       IN_NUMPY, NULL},
    {"complex",       "real imag",                   1, lower_complex,    0, NULL},
    {"copy",          "x",                           1, lower_copy,       IN_NUMPY, NULL},
    {"ones_like",     "a dtype",                     1, lower_fill_like,  IN_NUMPY, NULL},
    {"zeros_like",    "a dtype",                     1, lower_fill_like,  IN_NUMPY, NULL},
    {"erf",           "x",                           1, lower_erf,        0, NULL},
    {"erff",          "x",                           1, lower_erf,        0, NULL},
    {"erfc",          "x",                           1, lower_erf,        0, NULL},
    {"erfcf",         "x",                           1, lower_erf,        0, NULL},
    {"fma",           "x y z",                       3, lower_fma,        0, NULL},
    {"fmaf",          "x y z",                       3, lower_fma,        0, NULL},
    {"transpose",     "a axes",                      1, lower_transpose,  IN_NUMPY, NULL},
    {"contains",      "text part",                   2, lower_contains,   0, NULL},

    {"sum",           TOTAL,               1, lower_total,    IN_NUMPY | REDUCES, "add"},
    {"prod",          TOTAL,               1, lower_total,    IN_NUMPY | REDUCES, "multiply"},
    {"min",           EXTREME,             1, lower_extreme,  IN_NUMPY | REDUCES, "minimum"},
    {"max",           EXTREME,             1, lower_extreme,  IN_NUMPY | REDUCES, "maximum"},
    {"amin",          EXTREME,             1, lower_extreme,  IN_NUMPY | REDUCES, "minimum"},
    {"amax",          EXTREME,             1, lower_extreme,  IN_NUMPY | REDUCES, "maximum"},
    {"mean",          MEAN,                1, lower_mean,     IN_NUMPY | REDUCES, NULL},
    {"var",           SPREAD,              1, lower_variance, IN_NUMPY | REDUCES, NULL},
    {"std",           SPREAD,              1, lower_variance, IN_NUMPY | REDUCES, "sqrt"},
    {"any",           TRUTH,               1, lower_truth,    IN_NUMPY | REDUCES, "logical_or"},
    {"all",           TRUTH,               1, lower_truth,    IN_NUMPY | REDUCES, "logical_and"},
    {"argmin",        POSITION,            1, lower_position, IN_NUMPY | REDUCES, "greater_equal"},
    {"argmax",        POSITION,            1, lower_position, IN_NUMPY | REDUCES, "less_equal"},
    {"count_nonzero", "a axis * keepdims", 1, lower_count,    IN_NUMPY | REDUCES, NULL},
    {"nanmin",        EXTREME,             1, lower_extreme,  IN_NUMPY | REDUCES, "fmin"},
    {"nanmax",        EXTREME,             1, lower_extreme,  IN_NUMPY | REDUCES, "fmax"},

    {"nansum",        TOTAL,    1, lower_total,    IN_NUMPY | REDUCES | SKIPS_NAN, "add"},
    {"nanprod",       TOTAL,    1, lower_total,    IN_NUMPY | REDUCES | SKIPS_NAN, "multiply"},
    {"nanmean",       MEAN,     1, lower_mean,     IN_NUMPY | REDUCES | SKIPS_NAN, NULL},
    {"nanvar",        SPREAD,   1, lower_variance, IN_NUMPY | REDUCES | SKIPS_NAN, NULL},
    {"nanstd",        SPREAD,   1, lower_variance, IN_NUMPY | REDUCES | SKIPS_NAN, "sqrt"},
    {"nanargmin",     POSITION, 1, lower_position, IN_NUMPY | REDUCES | SKIPS_NAN, "greater_equal"},
    {"nanargmax",     POSITION, 1, lower_position, IN_NUMPY | REDUCES | SKIPS_NAN, "less_equal"},
};
// clang-format on

const Builtin *builtin_at(int number) {
    return number < COUNT_OF(builtins) ? &builtins[number] : NULL;
}

const Builtin *find_builtin(const char *name) {
    for (const Builtin *row = builtins; row < builtins + COUNT_OF(builtins); row++) {
        if (row->name[0] == name[0] && strcmp(row->name, name) == 0) {
            return row;
        }
    }
    return NULL;
}

static bool starts_with_word(const char *words, const char *word) {
    for (; *word && *word == *words; word++) {
        words++;
    }
    return !*word && (*words == ' ' || !*words);
}

static const char *next_word(const char *words) {
    while (*words && *words != ' ') {
        words++;
    }
    return words + (*words == ' ');
}

/* The name's place among the words, or their count. */
static int place_of(const char *words, const char *name) {
    int place = 0;
    for (; *words && !starts_with_word(words, name); words = next_word(words)) {
        place++;
    }
    return place;
}

const Value *call_argument(const Call *call, const char *name) {
    const char *words = call->builtin->parameters;
    for (int place = 0; place < call->count; place++, words = next_word(words)) {
        if (starts_with_word(words, name)) {
            return call->arguments[place];
        }
    }
    for (int keyword = 0; keyword < call->keyword_count; keyword++) {
        if (strcmp(call->keywords[keyword], name) == 0) {
            return call->arguments[call->count + keyword];
        }
    }
    return NULL;
}

bool check_arguments(const Call *call, const char *parameters, int required) {
    Error *error = call->scope.graph->error;
    int most = (int)lesser(place_of(parameters, "out"), place_of(parameters, "*"));
    if (call->count > most) {
        return error_set(error, ERROR_TYPE, "%s takes at most %d argument%s by position, not %d",
                         call->name, most, most == 1 ? "" : "s", call->count);
    }
    uint64_t given = ((uint64_t)1 << call->count) - 1;
    for (int keyword = 0; keyword < call->keyword_count; keyword++) {
        const char *name = call->keywords[keyword];
        bool is_known = is_among_words(name, parameters) && strcmp(name, "out") != 0;
        if (!is_known || given >> place_of(parameters, name) & 1) {
            return error_set(error, ERROR_TYPE,
                             is_known ? "%s got two values for '%.100s'"
                                      : "%s got an unexpected keyword argument '%.100s'",
                             call->name, name);
        }
        given |= (uint64_t)1 << place_of(parameters, name);
    }
    for (int place = 0; place < required; place++, parameters = next_word(parameters)) {
        if (!(given >> place & 1)) {
            return error_set(error, ERROR_TYPE, "%s takes %d argument%s, and '%.*s' is missing",
                             call->name, required, required == 1 ? "" : "s",
                             (int)strcspn(parameters, " "), parameters);
        }
    }
    return true;
}

const Value *apply_builtin(const Builtin *builtin, Call call) {
    call.builtin = builtin;
    return check_arguments(&call, builtin->parameters, builtin->required) ? builtin->lower(&call)
                                                                          : NULL;
}
