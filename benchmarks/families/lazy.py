"""Plain NumPy functions under `@fuse`, beside the peers and the same formula as text."""

import dataclasses

import numpy as np

import arrexpr as ax
from benchmarks.case import Case, Direct, Fused, Loop, Yardstick, numexpr, prange, uniform
from benchmarks.families import arithmetic, reduction

EPSILON = 1e-5


def five_operations(a, b):
    return (2 * a + 3 * b) * (a - b)


def five_operations_loop(a, b, out):
    for i in prange(a.size):
        out[i] = (2 * a[i] + 3 * b[i]) * (a[i] - b[i])


def softmax(x):
    e = np.exp(x - x.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


def layer_inputs(size):
    x = reduction.logits(size)["x"]
    return {"x": x, "gain": uniform(len(x), 1, "f4"), "bias": uniform(len(x), 2, "f4")}


def layer_norm(x, gain, bias):
    d = x - x.mean(axis=1, keepdims=True)
    return d / np.sqrt((d * d).mean(axis=1, keepdims=True) + EPSILON) * gain + bias


def layer_norm_numexpr(x, gain, bias):
    names = {"x": x, "gain": gain, "bias": bias, "mean": x.mean(axis=1, keepdims=True)}
    out = numexpr("(x - mean)**2", names)
    names["deviation"] = np.sqrt(out.mean(axis=1, keepdims=True) + EPSILON)
    return numexpr("(x - mean) / deviation * gain + bias", names, out=out)


def layer_norm_loop(x, gain, bias, out):
    count = np.float32(x.shape[1])
    for i in prange(x.shape[0]):
        total = squares = np.float32(0)
        for j in range(x.shape[1]):
            total += x[i, j]
        mean = total / count
        for j in range(x.shape[1]):
            squares += (x[i, j] - mean) * (x[i, j] - mean)
        deviation = np.sqrt(squares / count + np.float32(EPSILON))
        for j in range(x.shape[1]):
            out[i, j] = (x[i, j] - mean) / deviation * gain[j] + bias[j]


def through(front_end, case, name, size):
    """A case that is written as text, with that text as its yardstick."""
    text = Yardstick("text", case.arrexpr)
    return dataclasses.replace(case, name=name, arrexpr=front_end, sizes=(size,), yardstick=text)


FIVE_TEXT = "(2*a + 3*b) * (a - b)"
FIVE = Case("", arithmetic.pair, FIVE_TEXT, five_operations, FIVE_TEXT, Loop(five_operations_loop))
LAYER_NORM = Case(
    "",
    layer_inputs,
    "d = x - mean(x, axis=1, keepdims=True)\n"
    f"d / sqrt(mean(d*d, axis=1, keepdims=True) + {EPSILON}) * gain + bias",
    layer_norm,
    Direct(layer_norm_numexpr),
    Loop(layer_norm_loop, fastmath=True),
    tolerance=1e-5,
)

CASES = [
    through(Fused(five_operations), FIVE, "@fuse, five operations, 100 elements", 100),
    through(Fused(five_operations), FIVE, "@fuse, five operations, 2^20", 2**20),
    through(
        Direct(lambda a, b: five_operations(ax.lazy(a), ax.lazy(b)).compute()),
        FIVE,
        "lazy arrays, five operations, 2^20",
        2**20,
    ),
    through(Fused(softmax), reduction.SOFTMAX, "@fuse, float32 row softmax, 4096²", 2**24),
    through(Fused(layer_norm), LAYER_NORM, "@fuse, float32 layer norm, 4096²", 2**24),
]
