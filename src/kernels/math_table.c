#include "kernels/math.h"

#include <math.h>

/* Without a vector fused multiply-add, NumPy's loops serve, and the C library for what it lacks. */
#define LIBM_STEP(name, Element, Argument, function)                                               \
    static bool name(char *const *slots, ptrdiff_t count, const Step *step) {                      \
        const Element *from = (const Element *)slots[step->arguments[0]];                          \
        Element *to = (Element *)slots[step->result];                                              \
        for (ptrdiff_t i = 0; i < count; i++) {                                                    \
            to[i] = (Element)function((Argument)from[i]);                                          \
        }                                                                                          \
        return true;                                                                               \
    }
LIBM_STEP(erf_float32, float, double, erf)
LIBM_STEP(erf_float64, double, double, erf)
LIBM_STEP(erfc_float32, float, double, erfc)
LIBM_STEP(erfc_float64, double, long double, erfcl) /* glibc's erfc errs by more than 3 ULP */

static const MathTable baseline = {
    .functions = {[OP_ERF] = {erf_float32, erf_float64}, [OP_ERFC] = {erfc_float32, erfc_float64}},
};

// clang-format off
#define VECTOR_FUNCTIONS(X, isa)                                                                   \
    X(isa, exp,    functions[OP_EXP])                                                              \
    X(isa, expm1,  functions[OP_EXPM1])                                                            \
    X(isa, log,    functions[OP_LOG])                                                              \
    X(isa, log1p,  functions[OP_LOG1P])                                                            \
    X(isa, sin,    functions[OP_SIN])                                                              \
    X(isa, cos,    functions[OP_COS])                                                              \
    X(isa, sincos, sine_and_cosine)                                                                \
    X(isa, tanh,   functions[OP_TANH])                                                             \
    X(isa, pow,    functions[OP_POWER])                                                            \
    X(isa, erf,    functions[OP_ERF])                                                              \
    X(isa, erfc,   functions[OP_ERFC])
// clang-format on

/* The steps are defined by the stubs in kernels/targets/, one for each width. */
#define DECLARE(isa, name, place) StepFunction name##_float32_##isa, name##_float64_##isa;
#define ENTRY(isa, name, place) .place = {name##_float32_##isa, name##_float64_##isa},
#define VECTOR_TABLE(isa)                                                                          \
    VECTOR_FUNCTIONS(DECLARE, isa)                                                                 \
    static const MathTable isa = {VECTOR_FUNCTIONS(ENTRY, isa)};

#if defined(__x86_64__)
VECTOR_TABLE(avx2)
VECTOR_TABLE(avx512)
static const MathTable *const tables[ISA_COUNT] = {[ISA_AVX2] = &avx2, [ISA_AVX512] = &avx512};
#elif defined(__aarch64__)
VECTOR_TABLE(neon)
static const MathTable *const tables[ISA_COUNT] = {[ISA_NEON] = &neon};
#else
static const MathTable *const tables[ISA_COUNT];
#endif

const MathTable *math_table(Isa isa) {
    return tables[isa] ? tables[isa] : &baseline;
}
