"""Fused reductions. numba gets fastmath, without which it could not vectorise a sum."""

import math

import numpy as np

import arrexpr as ax
from benchmarks.case import Case, Direct, Loop, Yardstick, numexpr, prange, uniform
from benchmarks.families.arithmetic import pair
from benchmarks.in_c import InC

# numba reduces scalars across threads by itself; anything else is split into this many parts.
PARTS = 16
MODULUS = 1_000_003


def in_numexpr(name, text, axis=None):
    """numexpr reduces on one thread, so a threaded map and NumPy's reduction may be faster."""
    whole = f"{name}({text})" if axis is None else f"{name}({text}, axis={axis})"
    return whole, Direct(lambda a, b: getattr(numexpr(text, {"a": a, "b": b}), name)(axis))


def squares(a, b):
    d = a - b
    return d @ d


def squares_loop(a, b):
    total = 0.0
    for i in prange(a.size):
        total += (a[i] - b[i]) ** 2
    return total


def gap_loop(a, b):
    largest = 0.0
    for i in prange(a.size):
        largest = max(largest, abs(a[i] - b[i]))
    return largest


def exp_loop(a, b):
    total = 0.0
    for i in prange(a.size):
        total += math.exp(a[i] - b[i])
    return total


def square_pair(size):
    return {name: array.reshape(math.isqrt(size), -1) for name, array in pair(size).items()}


def triples(size):
    return {name: array.reshape(-1, 3) for name, array in pair(size).items()}


def columns_loop(a, b, out):
    rows, columns = a.shape
    partial = np.zeros((PARTS, columns))
    for part in prange(PARTS):
        totals = partial[part]
        for i in range(part * rows // PARTS, (part + 1) * rows // PARTS):
            for j in range(columns):
                totals[j] += a[i, j] * b[i, j]
    out[:] = partial.sum(axis=0)


def rows_loop(a, b, out):
    for i in prange(a.shape[0]):
        total = 0.0
        for j in range(a.shape[1]):
            total += a[i, j] * b[i, j]
        out[i] = total


def three_columns_loop(a, b, out):
    x = y = z = 0.0
    for i in prange(a.shape[0]):
        x += a[i, 0] * b[i, 0]
        y += a[i, 1] * b[i, 1]
        z += a[i, 2] * b[i, 2]
    out[0], out[1], out[2] = x, y, z


def short_rows_loop(a, b, out):
    for i in prange(a.shape[0]):
        out[i] = a[i, 0] * b[i, 0] + a[i, 1] * b[i, 1] + a[i, 2] * b[i, 2]


def products_along(axis, name, inputs, size, kernel):
    subscripts = "ij,ij->" + "ji"[axis]
    return Case(
        f"sum(a*b, axis={axis}), {name}",
        inputs,
        f"sum(a*b, axis={axis})",
        lambda a, b: np.einsum(subscripts, a, b),
        in_numexpr("sum", "a*b", axis),
        Loop(kernel, fastmath=True),
        jax=lambda a, b: np.sum(a * b, axis),
        sizes=(size,),
    )


def argmax_loop(a, b):
    values, places = np.empty(PARTS), np.empty(PARTS, np.int64)
    for part in prange(PARTS):
        best, place = -1.0, 0
        for i in range(part * a.size // PARTS, (part + 1) * a.size // PARTS):
            if a[i] * b[i] > best:
                best, place = a[i] * b[i], i
        values[part], places[part] = best, place
    winner = 0
    for part in range(PARTS):
        winner = part if values[part] > values[winner] else winner
    return places[winner]


def bounds_loop(a):
    low = high = a[0]
    for i in prange(a.size):
        low, high = min(low, a[i]), max(high, a[i])
    return low, high


def logits(size):
    return {"x": 8 * uniform((math.isqrt(size),) * 2, dtype="f4")}


def softmax(x):
    e = np.exp(x - x.max(axis=1, keepdims=True))
    e /= e.sum(axis=1, keepdims=True)
    return e


def softmax_numexpr(x):
    e = numexpr("exp(x - top)", {"x": x, "top": x.max(axis=1, keepdims=True)})
    return numexpr("e / total", {"e": e, "total": e.sum(axis=1, keepdims=True)}, out=e)


def softmax_loop(x, out):
    for i in prange(x.shape[0]):
        top, total = x[i, 0], np.float32(0)
        for j in range(x.shape[1]):
            top = max(top, x[i, j])
        for j in range(x.shape[1]):
            out[i, j] = math.exp(x[i, j] - top)
            total += out[i, j]
        for j in range(x.shape[1]):
            out[i, j] /= total


def residues(size):
    return {"k": np.random.default_rng(0).integers(0, 2**31, size), "m": MODULUS}


def modular_loop(k, m):
    total = 0
    for i in prange(k.size):
        total += k[i] * k[i] % m
    return total % m


def rates(size):
    return {"x": (uniform(size) - 0.5) / 1000}


def growth_loop(x):
    product = 1.0
    for i in prange(x.size):
        product *= 1 + x[i]
    return product - 1


def recurrence_terms(size):
    return {"p": 1 + (uniform(size) - 0.5) / 1000, "q": uniform(size, 1)}


def recurrence(p, q):
    """The last value of h = p*h + q, from h = 0."""
    return q[-2::-1] @ np.cumprod(p[:0:-1]) + q[-1]


def recurrence_arrexpr(p, q):
    return ax.reduce((1, 0), "a[0]*b[0], a[1]*b[0] + b[1]", "p, q", post="a[1]", p=p, q=q)


def recurrence_loop(p, q):
    h = 0.0
    for i in range(p.size):
        h = p[i] * h + q[i]
    return h


SOFTMAX_IN_C = """
    float *restrict row = x + i*m, *restrict e = out + i*m, top = row[0], sum = 0;
    for (long j = 0; j < m; j++) top = fmaxf(top, row[j]);
    for (long j = 0; j < m; j++) sum += e[j] = expf(row[j] - top);
    for (long j = 0; j < m; j++) e[j] /= sum;
"""
SOFTMAX = Case(
    "float32 row softmax",
    logits,
    "e = exp(x - max(x, axis=1, keepdims=True)); e / sum(e, axis=1, keepdims=True)",
    softmax,
    Direct(softmax_numexpr),
    Loop(softmax_loop, fastmath=True),
    c=InC(SOFTMAX_IN_C),
    tolerance=1e-5,
)

CASES = [
    Case(
        "sum((a-b)**2)",
        pair,
        "sum((a-b)**2)",
        squares,
        in_numexpr("sum", "(a-b)**2"),
        Loop(squares_loop, fastmath=True),
        jax=lambda a, b: np.sum((a - b) ** 2),
    ),
    Case(
        "max(abs(a-b))",
        pair,
        "max(abs(a-b))",
        lambda a, b: np.max(abs(a - b)),
        in_numexpr("max", "abs(a-b)"),
        Loop(gap_loop, fastmath=True),
    ),
    Case(
        "sum(exp(a-b))",
        pair,
        "sum(exp(a-b))",
        lambda a, b: np.sum(np.exp(a - b)),
        in_numexpr("sum", "exp(a-b)"),
        Loop(exp_loop, fastmath=True),
        c=InC("total += exp(a[i] - b[i]);"),
    ),
    products_along(0, "4096²", square_pair, 2**24, columns_loop),
    products_along(1, "4096²", square_pair, 2**24, rows_loop),
    products_along(0, "(2^22, 3)", triples, 3 * 2**22, three_columns_loop),
    products_along(1, "(2^22, 3)", triples, 3 * 2**22, short_rows_loop),
    Case(
        "argmax(a*b)",
        pair,
        "argmax(a*b)",
        lambda a, b: np.argmax(a * b),
        Direct(lambda a, b: numexpr("a*b", {"a": a, "b": b}).argmax()),
        Loop(argmax_loop, fastmath=True),
    ),
    Case(
        "min and max",
        lambda size: {"a": uniform(size)},
        "min(a), max(a)",
        lambda a: (a.min(), a.max()),
        Direct(lambda a: (numexpr("min(a)", {"a": a}), numexpr("max(a)", {"a": a}))),
        Loop(bounds_loop, fastmath=True),
    ),
    SOFTMAX,
    Case(
        "stage-2 argument (a + b) % m",
        residues,
        Direct(lambda k, m: ax.reduce(0, "(a + b) % m", "k*k % m", k=k, stage2_args={"m": m})),
        lambda k, m: np.sum(k * k % m) % m,
        Direct(lambda k, m: numexpr("k*k % m", {"k": k, "m": m}).sum() % m),
        Loop(modular_loop, fastmath=False),
    ),
    Case(
        "combiner a + b + a*b",
        rates,
        Direct(lambda x: ax.reduce(0, "a + b + a*b", "x", x=x)),
        lambda x: np.prod(1 + x) - 1,
        Direct(lambda x: numexpr("prod(1 + x)", {"x": x}) - 1),
        Loop(growth_loop, fastmath=True),
        yardstick=Yardstick("a + b", Direct(lambda x: ax.reduce(0, "a + b", "x", x=x))),
        tolerance=1e-8,
    ),
    Case(
        "in-order combiner",
        recurrence_terms,
        Direct(recurrence_arrexpr),
        recurrence,
        None,
        Loop(recurrence_loop, fastmath=True, modes=("serial",)),
        tolerance=1e-9,
    ),
]
