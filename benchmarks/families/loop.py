"""Loop kernels: stencils, convolution and all-pairs reductions."""

import math

import numpy as np

import arrexpr as ax
from benchmarks.case import Case, Direct, Loop, numexpr, prange, uniform
from benchmarks.in_c import InC

BAND = 16  # rows that NumPy takes at a time, to keep its temporaries in cache


def kernel(name, text, shapes, numpy, numexpr, numba, **options):
    return Case(
        name,
        lambda _: {key: uniform(shape, seed) for seed, (key, shape) in enumerate(shapes.items())},
        Direct(lambda *arrays: ax.loop(text, **dict(zip(shapes, arrays)))),
        numpy,
        numexpr and Direct(numexpr),
        numba,
        sizes=(1,),
        **options,
    )


def five_point(u):
    return 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])


def five_point_numexpr(u):
    views = {"n": u[:-2, 1:-1], "s": u[2:, 1:-1], "w": u[1:-1, :-2], "e": u[1:-1, 2:]}
    return numexpr("0.25*(n + s + w + e)", views)


def five_point_loop(u, v):
    for i in prange(v.shape[0]):
        for j in range(v.shape[1]):
            v[i, j] = 0.25 * (u[i, j + 1] + u[i + 2, j + 1] + u[i + 1, j] + u[i + 1, j + 2])


def neighbours(u):
    before, here, after = slice(None, -2), slice(1, -1), slice(2, None)
    return {
        "c": u[here, here, here],
        "x0": u[before, here, here],
        "x1": u[after, here, here],
        "y0": u[here, before, here],
        "y1": u[here, after, here],
        "z0": u[here, here, before],
        "z1": u[here, here, after],
    }


def seven_point(u):
    c, x0, x1, y0, y1, z0, z1 = neighbours(u).values()
    return x0 + x1 + y0 + y1 + z0 + z1 - 6 * c


def seven_point_loop(u, v):
    for i in prange(v.shape[0]):
        for j in range(v.shape[1]):
            for k in range(v.shape[2]):
                total = u[i, j + 1, k + 1] + u[i + 2, j + 1, k + 1]
                total = total + u[i + 1, j, k + 1] + u[i + 1, j + 2, k + 1]
                total = total + u[i + 1, j + 1, k] + u[i + 1, j + 1, k + 2]
                v[i, j, k] = total - 6 * u[i + 1, j + 1, k + 1]


def windows(x):
    return [x[k : len(x) - 4 + k, m : x.shape[1] - 4 + m] for k in range(5) for m in range(5)]


def convolve(x, w):
    return np.einsum("ijkl,kl->ij", np.lib.stride_tricks.sliding_window_view(x, w.shape), w)


def convolve_numexpr(x, w):
    text = " + ".join(f"{weight!r}*x{k}" for k, weight in enumerate(w.ravel().tolist()))
    return numexpr(text, {f"x{k}": window for k, window in enumerate(windows(x))})


def convolve_loop(x, w, y):
    weights = w.copy()  # known not to overlap y, so they stay in registers
    for i in prange(y.shape[0]):
        for j in range(y.shape[1]):
            total = 0.0
            for k in range(5):
                for m in range(5):
                    total += x[np.uintp(i + k), np.uintp(j + m)] * weights[k, m]
            y[i, j] = total


def distances(x, y):
    """Through a matrix product: the usual way, though it loses accuracy for close points."""
    d = x @ (-2 * y.T)
    d += (x * x).sum(axis=1)[:, None]
    d += (y * y).sum(axis=1)
    return d


def distances_loop(x, y, d):
    for i in prange(x.shape[0]):
        for j in range(y.shape[0]):
            total = 0.0
            for k in range(x.shape[1]):
                total += (x[i, k] - y[j, k]) ** 2
            d[i, j] = total


def min_plus(a, b):
    c = np.full((len(a), b.shape[1]), np.inf)
    for top in range(0, len(a), 2 * BAND):
        band = c[top : top + 2 * BAND]
        for k, row in enumerate(b):
            np.minimum(band, a[top : top + 2 * BAND, k, None] + row, out=band)
    return c


def min_plus_loop(a, b, c):
    """Two rows and two terms a step, for even extents. The running minima move between two
    buffers, since LLVM turns a minimum in place into a slow masked store."""
    for pair in prange(a.shape[0] // 2):
        i = 2 * np.intp(pair)
        old, new = np.full((2, b.shape[1]), 1e300), np.empty((2, b.shape[1]))
        for half in range(a.shape[1] // 2):
            k = 2 * half
            p, q, r, s = a[i, k], a[i, k + 1], a[i + 1, k], a[i + 1, k + 1]
            for j in range(b.shape[1]):
                x, y = b[k, j], b[k + 1, j]
                upper, lower = min(old[0, j], p + x, q + y), min(old[1, j], r + x, s + y)
                new[0, j], new[1, j] = upper, lower
            old, new = new, old
        for j in range(b.shape[1]):
            c[i, j], c[i + 1, j] = old[0, j], old[1, j]


def gaussian(x, y, w):
    bands = (x[top : top + BAND] for top in range(0, len(x), BAND))
    return np.concatenate([np.exp(-distances(band, y)) @ w for band in bands])


def gaussian_jax(x, y, w):
    return np.sum(np.exp(-sum((x[:, k, None] - y[:, k]) ** 2 for k in range(3))) * w, axis=1)


def gaussian_numexpr(x, y, w):
    names = {"w": w} | {f"y{k}": y[:, k].copy() for k in range(3)}
    text, sums = "w * exp(-((x0 - y0)**2 + (x1 - y1)**2 + (x2 - y2)**2))", []
    for band in np.array_split(x, len(x) // BAND):
        sums.append(numexpr(text, names | {f"x{k}": band[:, k, None] for k in range(3)}).sum(1))
    return np.concatenate(sums)


def gaussian_loop(x, y, w, s):
    for i in prange(x.shape[0]):
        total = 0.0
        for j in range(y.shape[0]):
            d = (x[i, 0] - y[j, 0]) ** 2 + (x[i, 1] - y[j, 1]) ** 2 + (x[i, 2] - y[j, 2]) ** 2
            total += w[j] * math.exp(-d)
        s[i] = total


GAUSSIAN_IN_C = """
    double sum = 0;
    for (long j = 0; j < m; j++) {
        double a = x[3*i] - y[3*j], b = x[3*i + 1] - y[3*j + 1], c = x[3*i + 2] - y[3*j + 2];
        sum += w[j] * exp(-(a*a + b*b + c*c));
    }
    out[i] = sum;
"""

CASES = [
    kernel(
        "5-point stencil, 4000²",
        "v[i,j] = 0.25*(u[i-1,j] + u[i+1,j] + u[i,j-1] + u[i,j+1])",
        {"u": (4000, 4000)},
        five_point,
        five_point_numexpr,
        Loop(five_point_loop),
    ),
    kernel(
        "7-point stencil, 250³",
        "v[i,j,k] = (u[i-1,j,k] + u[i+1,j,k] + u[i,j-1,k] + u[i,j+1,k]"
        " + u[i,j,k-1] + u[i,j,k+1] - 6*u[i,j,k])",
        {"u": (250, 250, 250)},
        seven_point,
        lambda u: numexpr("x0 + x1 + y0 + y1 + z0 + z1 - 6*c", neighbours(u)),
        Loop(seven_point_loop),
    ),
    kernel(
        "5×5 convolution, 2000²",
        "y[i,j] = sum(x[i+k, j+m] * w[k,m])",
        {"x": (2000, 2000), "w": (5, 5)},
        convolve,
        convolve_numexpr,
        Loop(convolve_loop, fastmath=True),
        jax=lambda x, w: sum(window * weight for window, weight in zip(windows(x), w.ravel())),
    ),
    kernel(
        "squared distances, 2000×2000×64",
        "d[i,j] = sum((x[i,k] - y[j,k])**2)",
        {"x": (2000, 64), "y": (2000, 64)},
        distances,
        None,
        Loop(distances_loop, fastmath=True),
    ),
    kernel(
        "min-plus product, 768³",
        "c[i,j] = min(a[i,k] + b[k,j])",
        {"a": (768, 768), "b": (768, 768)},
        min_plus,
        None,
        Loop(min_plus_loop, fastmath=True),
        jax=lambda a, b: np.min(a[:, None, :] + b.T, axis=2),
    ),
    kernel(
        "Gaussian kernel sum, 10^4×10^4",
        "s[i] = sum(w[j] * exp(-sum((x[i,k] - y[j,k])**2, over=k)))",
        {"x": (10**4, 3), "y": (10**4, 3), "w": 10**4},
        gaussian,
        gaussian_numexpr,
        Loop(gaussian_loop, fastmath=True),
        jax=gaussian_jax,
        blosc2=None,  # on broadcast operands it takes seconds
        c=InC(GAUSSIAN_IN_C, modes=("parallel",)),
    ),
]
