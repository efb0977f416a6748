"""Loops in order. arrexpr and numba get the same function, in which `prange` marks what is legal.

To `fuse` that is a plain `range`, so it must find out for itself.
"""

import functools
import types
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.case import Case, Fused, Loop, compile_kernel, prange, uniform

Array = NDArray[Any]

STEPS = 100


def tridiagonal(a: Array, b: Array, c: Array, d: Array) -> Array:
    n, m = d.shape
    upper, x = np.empty((n, m)), np.empty((n, m))
    for j in prange(m):
        upper[0, j] = c[0, j] / b[0, j]
        x[0, j] = d[0, j] / b[0, j]
        for k in range(1, n):
            pivot = b[k, j] - a[k, j] * upper[k - 1, j]
            upper[k, j] = c[k, j] / pivot
            x[k, j] = (d[k, j] - a[k, j] * x[k - 1, j]) / pivot
        for k in range(n - 2, -1, -1):
            x[k, j] -= upper[k, j] * x[k + 1, j]
    return x


def biquad(x: Array) -> Array:
    y = np.zeros(len(x))
    for k in range(2, len(x)):
        y[k] = 0.2 * x[k] + 0.4 * x[k - 1] + 0.2 * x[k - 2] + 0.6 * y[k - 1] - 0.4 * y[k - 2]
    return y


def mandelbrot(xs: Array, ys: Array) -> Array:
    counts = np.empty((len(ys), len(xs)), np.int64)
    for i in prange(len(ys)):
        for j in range(len(xs)):
            x, y, count = 0.0, 0.0, 0
            while x * x + y * y <= 4.0 and count < 200:
                x, y = x * x - y * y + xs[j], 2.0 * x * y + ys[i]
                count += 1
            counts[i, j] = count
    return counts


def newton(a: Array) -> Array:
    roots = np.empty(len(a))
    for i in prange(len(a)):
        x = a[i]
        for _ in range(50):
            step = (x * x * x - a[i]) / (3.0 * x * x)
            x -= step
            if abs(step) < 1e-12:
                break
        roots[i] = x
    return roots


def gauss_seidel(start: Array) -> Array:
    u = start.copy()
    for _ in range(10):
        for i in range(1, u.shape[0] - 1):
            for j in range(1, u.shape[1] - 1):
                u[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j + 1] + u[i, j - 1])
    return u


def alignment(a: Array, b: Array) -> Array:
    table = np.zeros((len(a) + 1, len(b) + 1), np.int64)
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            score = 2 if a[i - 1] == b[j - 1] else -1
            table[i, j] = max(
                0, table[i - 1, j - 1] + score, table[i - 1, j] - 1, table[i, j - 1] - 1
            )
    return table


def crc(data: Array) -> int:
    register = 0xFFFFFFFF
    for byte in data:
        register ^= int(byte)
        for _ in range(8):
            register = (register >> 1) ^ 0xEDB88320 if register & 1 else register >> 1
    return register ^ 0xFFFFFFFF


def sparse_product(starts: Array, columns: Array, values: Array, x: Array) -> Array:
    y = np.empty(len(starts) - 1)
    for row in prange(len(y)):
        total = 0.0
        for k in range(starts[row], starts[row + 1]):
            total += values[k] * x[columns[k]]
        y[row] = total
    return y


def lu(matrix: Array) -> Array:
    a, n = matrix.copy(), len(matrix)
    for k in range(n):
        for i in prange(k + 1, n):
            a[i, k] /= a[k, k]
            for j in range(k + 1, n):
                a[i, j] -= a[i, k] * a[k, j]
    return a


def matrix_product(a: Array, b: Array) -> Array:
    c = np.zeros((a.shape[0], b.shape[1]))
    for i in prange(a.shape[0]):
        for j in range(b.shape[1]):
            for k in range(a.shape[1]):
                c[i, j] += a[i, k] * b[k, j]
    return c


def stencil_2d(start: Array) -> Array:
    u, v = start.copy(), start.copy()
    for _ in range(STEPS):
        for i in prange(1, u.shape[0] - 1):
            for j in range(1, u.shape[1] - 1):
                v[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])
        u, v = v, u
    return u


def stencil_3d(start: Array) -> Array:
    u, v = start.copy(), start.copy()
    for _ in range(STEPS):
        for i in prange(1, u.shape[0] - 1):
            for j in range(1, u.shape[1] - 1):
                for k in range(1, u.shape[2] - 1):
                    across = u[i - 1, j, k] + u[i + 1, j, k] + u[i, j - 1, k] + u[i, j + 1, k]
                    v[i, j, k] = 0.4 * u[i, j, k] + 0.1 * (across + u[i, j, k - 1] + u[i, j, k + 1])
        u, v = v, u
    return u


def sparse_matrix(rows: int = 500_000) -> dict[str, Array]:
    """From 1 to 19 elements in a row, within 5,000 of the diagonal."""
    rng = np.random.default_rng(0)
    lengths = rng.integers(1, 20, rows)
    columns = (
        np.repeat(np.arange(rows), lengths) + rng.integers(-5000, 5000, lengths.sum())
    ) % rows
    starts = np.concatenate([[0], np.cumsum(lengths)])
    return {
        "starts": starts,
        "columns": columns,
        "values": uniform(len(columns)),
        "x": uniform(rows, 1),
    }


def letters(count: int, kinds: int, seed: int = 0) -> Array:
    return (uniform(count, seed) * kinds).astype(np.uint8)


def case(name: str, kernel: Callable[..., Any], inputs: Callable[[], dict[str, Array]]) -> Case:
    plain = types.FunctionType(kernel.__code__, {**kernel.__globals__, "prange": range})
    modes = ("serial", "parallel") if "prange" in kernel.__code__.co_names else ("serial",)
    # CPython would take minutes over the reference, so numba gives it, without fastmath.
    reference = functools.partial(call_compiled, kernel)
    numba = Loop(kernel, modes=modes, allocates=True)
    return Case(
        name,
        lambda _: inputs(),
        Fused(plain),
        reference,
        numba=numba,
        jax=None,
        sizes=(1,),
        numpy_competes=False,
        tolerance=0,
    )


def call_compiled(kernel: Callable[..., Any], *inputs: Array) -> Any:
    return compile_kernel(kernel, False, False)(*inputs)


CASES = [
    case(
        "tridiagonal solve, 1,000 × 2,000",
        tridiagonal,
        lambda: {
            name: uniform((1000, 2000), seed) + 3 * (name == "b")
            for seed, name in enumerate("abcd")
        },
    ),
    case("recursive filter, 10^7", biquad, lambda: {"x": uniform(10**7)}),
    case(
        "Mandelbrot, 1,000²",
        mandelbrot,
        lambda: {"xs": np.linspace(-2, 0.6, 1000), "ys": np.linspace(-1.2, 1.2, 1000)},
    ),
    case("Newton's iteration, 10^6", newton, lambda: {"a": 1 + 99 * uniform(10**6)}),
    case(
        "Gauss-Seidel, 10 sweeps of 1,000²", gauss_seidel, lambda: {"start": uniform((1000, 1000))}
    ),
    case(
        "alignment table, 2,000²",
        alignment,
        lambda: {"a": letters(2000, 4), "b": letters(2000, 4, 1)},
    ),
    case("CRC, 10^6 bytes", crc, lambda: {"data": letters(10**6, 256)}),
    case("sparse product, 5 × 10^6", sparse_product, sparse_matrix),
    case("LU, 700²", lu, lambda: {"matrix": uniform((700, 700)) + 700 * np.eye(700)}),
    case(
        "matrix product, 600²",
        matrix_product,
        lambda: {"a": uniform((600, 600)), "b": uniform((600, 600), 1)},
    ),
    case("100 steps on 3,000²", stencil_2d, lambda: {"start": uniform((3000, 3000))}),
    case("100 steps on 200³", stencil_3d, lambda: {"start": uniform((200, 200, 200))}),
]
