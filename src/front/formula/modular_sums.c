/* The combiner (a + b) % m, where the plain sum of the terms cannot overflow. One remainder at the
 * end then gives the same, and there is nothing to test. */
#include "front/formula/formulas.h"

#include "front/numpy/builtins.h"

enum { MOST_TERMS = 1 << 30 };

/* Whether an integer tensor was widened from 32 bits or fewer, and kept its value. */
static bool was_narrow(const Tensor *tensor) {
    Type own = tensor->opcode == OP_CAST ? tensor->arguments[0]->type : tensor->type;
    return KINDS_BITS >> own.kind & 1 && own.size <= 4 &&
           (!type_is_signed(own) || type_is_signed(tensor->type));
}

static bool is_small(Graph *graph, const Value *divisor) {
    return divisor->kind == VALUE_NUMBER
               ? divisor->number.kind == NUMBER_INTEGER &&
                     !graph->host->ask(graph->host, divisor->number, ASK_RANGE, type_of(KIND_INT32))
               : divisor->tensor && was_narrow(divisor->tensor);
}

static const Remainder *as_remainder(const Graph *graph, const Tensor *tensor) {
    for (int32_t at = graph->remainders.count - 1; at >= 0; at--) {
        if (graph->remainders.items[at].result == tensor) {
            return &graph->remainders.items[at];
        }
    }
    return NULL;
}

bool is_modular_sum(Graph *graph, const Combiner *combiner, const Tensor *term, ptrdiff_t count) {
    const Remainder *outer = as_remainder(graph, combiner->combined[0]);
    if (!outer || !term || combiner->count != 1 || count > MOST_TERMS || graph->watches ||
        outer->result->type.size != 8 ||
        !type_equal(combiner->region->types[0], outer->result->type)) {
        return false;
    }
    Combiner sum = *combiner;
    sum.combined = &outer->dividend;
    const Tensor *divisor = outer->divisor->kind == VALUE_NUMBER ? NULL : outer->divisor->tensor;
    if (combiner_operation(&sum) != OP_ADD || (divisor && divisor->region)) {
        return false;
    }
    const Remainder *inner = as_remainder(graph, term);
    return (was_narrow(term) || (inner && is_small(graph, inner->divisor))) &&
           is_small(graph, outer->divisor);
}
