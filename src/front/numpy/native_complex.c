/* Complex arithmetic as real operations, which a compiler then has no chance to fuse. */
#include "front/numpy/native_parts.h"

#include <math.h>

const Tensor *native_by_parts(const NativeSite *site) {
    const Tensor *parts[2];
    for (int part = 0; part < 2; part++) {
        NativeSite half = *site;
        half.a = UNARY(OP_FIRST + part, site->a);
        half.b = UNARY(OP_FIRST + part, site->b);
        parts[part] = renamed(&half);
    }
    Opcode join = site->opcode == OP_EQUAL       ? OP_AND
                  : site->opcode == OP_NOT_EQUAL ? OP_OR
                                                 : OP_PAIR;
    return BINARY(join, parts[0], parts[1]);
}

const Tensor *native_conjugate(const NativeSite *site) {
    const Tensor *real = UNARY(OP_FIRST, site->a);
    return BINARY(OP_PAIR, real, UNARY(OP_NEGATE, UNARY(OP_SECOND, site->a)));
}

const Tensor *native_complex_product(const NativeSite *site) {
    return graph_multiply(site->graph, site->a, site->b ? site->b : site->a);
}

/* Smith's division of p + qi by r + si, which scales by the larger of r and s so that nothing
 * overflows needlessly. A zero divisor gives infinite parts. */
const Tensor *native_complex_quotient(const NativeSite *site) {
    Graph *graph = site->graph;
    Type part = type_part(site->type);
    const Tensor *p = UNARY(OP_FIRST, site->a);
    const Tensor *q = UNARY(OP_SECOND, site->a);
    const Tensor *r = UNARY(OP_FIRST, site->b);
    const Tensor *s = UNARY(OP_SECOND, site->b);
    const Tensor *is_flat = BINARY(OP_LESS_EQUAL, UNARY(OP_ABSOLUTE, s), UNARY(OP_ABSOLUTE, r));
    const Tensor *larger = graph_select(graph, is_flat, r, s);
    const Tensor *smaller = graph_select(graph, is_flat, s, r);
    const Tensor *ratio = BINARY(OP_DIVIDE, smaller, larger);
    const Tensor *scale = BINARY(OP_ADD, larger, BINARY(OP_MULTIPLY, smaller, ratio));
    scale = BINARY(OP_DIVIDE, graph_real(graph, part, 1), scale);
    const Tensor *x = graph_select(graph, is_flat, p, q);
    const Tensor *y = graph_select(graph, is_flat, q, p);
    const Tensor *real = BINARY(OP_ADD, x, BINARY(OP_MULTIPLY, y, ratio));
    const Tensor *turned = BINARY(OP_MULTIPLY, x, ratio);
    const Tensor *imaginary = BINARY(OP_SUBTRACT, y, turned);
    imaginary = graph_select(graph, is_flat, imaginary, BINARY(OP_SUBTRACT, turned, y));
    const Tensor *is_zero =
        BINARY(OP_AND, is_flat, BINARY(OP_EQUAL, r, graph_real(graph, part, 0)));
    scale = graph_select(graph, is_zero, graph_real(graph, part, INFINITY), scale);
    real = BINARY(OP_MULTIPLY, graph_select(graph, is_zero, p, real), scale);
    return BINARY(OP_PAIR, real,
                  BINARY(OP_MULTIPLY, graph_select(graph, is_zero, q, imaginary), scale));
}

const Tensor *native_complex_size(const NativeSite *site) {
    return graph_operation(site->graph, OP_ABSOLUTE, type_part(site->type), 1, &site->a, NULL);
}

/* For < and <=. The real parts decide, unless they are equal or an imaginary part is NaN. */
const Tensor *native_complex_order(const NativeSite *site) {
    const Tensor *p = UNARY(OP_FIRST, site->a), *q = UNARY(OP_SECOND, site->a);
    const Tensor *r = UNARY(OP_FIRST, site->b), *s = UNARY(OP_SECOND, site->b);
    const Tensor *are_numbers = BINARY(OP_AND, BINARY(OP_EQUAL, q, q), BINARY(OP_EQUAL, s, s));
    return BINARY(OP_OR, BINARY(OP_AND, BINARY(OP_LESS, p, r), are_numbers),
                  BINARY(OP_AND, BINARY(OP_EQUAL, p, r), BINARY(site->opcode, q, s)));
}

/* The first of the two, if it has a NaN or is in order with the second. */
const Tensor *native_complex_extreme(const NativeSite *site) {
    bool is_least = site->opcode == OP_MINIMUM;
    NativeSite order = *site, itself = *site;
    order.a = is_least ? site->a : site->b;
    order.b = is_least ? site->b : site->a;
    order.opcode = OP_LESS_EQUAL;
    itself.b = site->a;
    itself.opcode = OP_NOT_EQUAL;
    const Tensor *keeps = BINARY(OP_OR, native_by_parts(&itself), native_complex_order(&order));
    return graph_select(site->graph, keeps, site->a, site->b);
}
