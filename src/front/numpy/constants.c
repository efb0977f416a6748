/* The numbers that formulas know by name: NumPy's, and those of C's headers. */
#include "front/numpy/builtins.h"

#include "base/numbers.h"

#include <string.h>

typedef enum { ANYWHERE, AFTER_NUMPY, BARE } Qualification;

static const struct {
    const char *name, *digits;
    Qualification spelling;
} constants[] = {
    {"pi", "3.141592653589793", ANYWHERE},
    {"inf", "inf", ANYWHERE},
    {"nan", "nan", ANYWHERE},
    {"e", "2.718281828459045", AFTER_NUMPY},
    {"euler_gamma", "0.5772156649015329", AFTER_NUMPY},
    {"INFINITY", "inf", BARE},
    {"HUGE_VAL", "inf", BARE},
    {"HUGE_VALF", "inf", BARE},
    {"NAN", "nan", BARE},
    {"M_E", "2.718281828459045", BARE},
    {"M_LOG2E", "1.4426950408889634", BARE},
    {"M_LOG10E", "0.4342944819032518", BARE},
    {"M_LN2", "0.6931471805599453", BARE},
    {"M_LN10", "2.302585092994046", BARE},
    {"M_PI", "3.141592653589793", BARE},
    {"M_PI_2", "1.5707963267948966", BARE},
    {"M_PI_4", "0.7853981633974483", BARE},
    {"M_1_PI", "0.3183098861837907", BARE},
    {"M_2_PI", "0.6366197723675814", BARE},
    {"M_2_SQRTPI", "1.1283791670955126", BARE},
    {"M_SQRT2", "1.4142135623730951", BARE},
    {"M_SQRT1_2", "0.7071067811865476", BARE},
    {"FLT_MAX", "3.4028234663852886e+38", BARE},
    {"FLT_MIN", "1.1754943508222875e-38", BARE},
    {"FLT_EPSILON", "1.1920928955078125e-07", BARE},
    {"DBL_MAX", "1.7976931348623157e+308", BARE},
    {"DBL_MIN", "2.2250738585072014e-308", BARE},
    {"DBL_EPSILON", "2.220446049250313e-16", BARE},
    {"CHAR_BIT", "8", BARE},
    {"SCHAR_MIN", "-128", BARE},
    {"SCHAR_MAX", "127", BARE},
    {"UCHAR_MAX", "255", BARE},
    {"SHRT_MIN", "-32768", BARE},
    {"SHRT_MAX", "32767", BARE},
    {"USHRT_MAX", "65535", BARE},
    {"INT_MIN", "-2147483648", BARE},
    {"INT_MAX", "2147483647", BARE},
    {"UINT_MAX", "4294967295", BARE},
    {"LONG_MIN", "-9223372036854775808", BARE},
    {"LONG_MAX", "9223372036854775807", BARE},
    {"ULONG_MAX", "18446744073709551615", BARE},
    {"LLONG_MIN", "-9223372036854775808", BARE},
    {"LLONG_MAX", "9223372036854775807", BARE},
    {"ULLONG_MAX", "18446744073709551615", BARE},
};

const Value *find_constant(Graph *graph, const char *name, bool qualified) {
    for (int index = 0; index < COUNT_OF(constants); index++) {
        const char *digits = constants[index].digits;
        if (strcmp(constants[index].name, name) == 0 &&
            constants[index].spelling != (qualified ? BARE : AFTER_NUMPY)) {
            NodeKind kind = strpbrk(digits, ".n") ? NODE_FLOAT : NODE_INTEGER;
            return value_of_number(graph, graph->host->literal(graph->host, kind, digits));
        }
    }
    return qualified && strcmp(name, "newaxis") == 0 ? value_new(graph, (Value){.kind = VALUE_NONE})
                                                     : NULL;
}

bool is_constant(const char *name) {
    for (int index = 0; index < COUNT_OF(constants); index++) {
        if (constants[index].spelling != AFTER_NUMPY && strcmp(constants[index].name, name) == 0) {
            return true;
        }
    }
    return false;
}

void offer_constants(Suggestion *suggestion) {
    for (int index = 0; index < COUNT_OF(constants); index++) {
        if (constants[index].spelling != (suggestion->is_numpy ? BARE : AFTER_NUMPY)) {
            suggestion_offer(suggestion, constants[index].name);
        }
    }
}
