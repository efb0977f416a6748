"""Formulas whose time goes to transcendental functions."""

import functools
import math
import types
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import erf

from benchmarks.case import Case, Direct, Loop, numexpr, prange, uniform
from benchmarks.families.arithmetic import pair
from benchmarks.in_c import InC

GELU_SCALE, GELU_CUBIC, HALF, ONE = np.float32([math.sqrt(2 / math.pi), 0.044715, 0.5, 1])
RATE, VOLATILITY, ROOT_HALF = 0.02, 0.3, math.sqrt(0.5)
BLACK_SCHOLES = f"""
    spread = {VOLATILITY} * sqrt(t)
    d = (log(s/k) + {RATE + VOLATILITY**2 / 2} * t) / spread
    discounted = k * exp(-{RATE} * t)
    call = s*(0.5 + 0.5*erf(d*{ROOT_HALF})) - discounted*(0.5 + 0.5*erf((d - spread)*{ROOT_HALF}))
    call, call - s + discounted
"""
BLACK_SCHOLES_IN_C = f"""
    double spread = {VOLATILITY} * sqrt(t[i]), discounted = k[i] * exp(-{RATE} * t[i]);
    double d = (log(s[i]/k[i]) + {RATE + VOLATILITY**2 / 2} * t[i]) / spread;
    double call = s[i] * (0.5 + 0.5*erf(d * M_SQRT1_2));
    call -= discounted * (0.5 + 0.5*erf((d - spread) * M_SQRT1_2));
    out[i] = call, out2[i] = call - s[i] + discounted;
"""
HAVERSINE_IN_C = """
    double along = sin((p[i] - q[i])/2), across = sin((u[i] - v[i])/2);
    out[i] = 12742 * asin(sqrt(along*along + cos(p[i])*cos(q[i])*across*across));
"""
HAVERSINE = "12742 * arcsin(sqrt(sin((p - q)/2)**2 + cos(p)*cos(q)*sin((u - v)/2)**2))"


def pythagoras_loop(a, b, out):
    for i in prange(a.size):
        out[i] = math.sin(a[i]) ** 2 + math.cos(b[i]) ** 2


def exp_log_loop(a, b, out):
    for i in prange(a.size):
        out[i] = math.exp(-a[i] * a[i]) * math.log(b[i] + 1)


def activations(size):
    return {"x": 8 * uniform(size, dtype="f4") - 4}


def gelu(x):
    return HALF * x * (ONE + np.tanh(GELU_SCALE * (x + GELU_CUBIC * x * x * x)))


def gelu_numexpr(x):
    names = {"x": x, "half": HALF, "scale": GELU_SCALE, "cubic": GELU_CUBIC}
    return numexpr("half*x*(1 + tanh(scale*(x + cubic*x*x*x)))", names)


def gelu_loop(x, out):
    for i in prange(x.size):
        v = x[i]
        out[i] = HALF * v * (ONE + math.tanh(GELU_SCALE * (v + GELU_CUBIC * v * v * v)))


def options(size):
    return {
        "s": 10 + 40 * uniform(size),
        "k": 10 + 40 * uniform(size, 1),
        "t": 1 + uniform(size, 2),
    }


def black_scholes(s, k, t):
    spread = VOLATILITY * np.sqrt(t)
    d = (np.log(s / k) + (RATE + VOLATILITY**2 / 2) * t) / spread
    discounted = k * np.exp(-RATE * t)
    call = s * (0.5 + 0.5 * erf(d * ROOT_HALF))
    call -= discounted * (0.5 + 0.5 * erf((d - spread) * ROOT_HALF))
    return call, call - s + discounted


# blosc2 would read annotations as dtypes.
def call_price(s, k, t, rate, volatility, root):
    spread = volatility * np.sqrt(t)
    d = (np.log(s / k) + (rate + volatility * volatility / 2) * t) / spread
    discounted = k * np.exp(-rate * t)
    return s * (0.5 + 0.5 * erf(d * root)) - discounted * (0.5 + 0.5 * erf((d - spread) * root))


@functools.cache
def call_price_kernel() -> Callable[..., Any]:
    """blosc2 has erf only in its kernels, which take no globals and give one result."""
    import blosc2

    # With SciPy's erf in scope, the kernel would not use its own.
    return blosc2.jit(strict=True)(types.FunctionType(call_price.__code__, {"np": np}))


def black_scholes_blosc2(s: Any, k: Any, t: Any) -> tuple[Any, Any]:
    call = call_price_kernel()(s, k, t, RATE, VOLATILITY, ROOT_HALF)
    return call, numexpr(f"c - s + k * exp(-{RATE} * t)", {"c": call, "s": s, "k": k, "t": t})


def black_scholes_loop(s, k, t, calls, puts):
    for i in prange(s.size):
        spread = VOLATILITY * math.sqrt(t[i])
        d = (math.log(s[i] / k[i]) + (RATE + VOLATILITY**2 / 2) * t[i]) / spread
        discounted = k[i] * math.exp(-RATE * t[i])
        call = s[i] * (0.5 + 0.5 * math.erf(d * ROOT_HALF))
        call -= discounted * (0.5 + 0.5 * math.erf((d - spread) * ROOT_HALF))
        calls[i], puts[i] = call, call - s[i] + discounted


def places(size):
    latitudes = {name: 2 * uniform(size, seed) - 1 for seed, name in enumerate("pq")}
    return latitudes | {name: 3 * uniform(size, seed) for seed, name in enumerate("uv", 2)}


def haversine(p, q, u, v):
    h = np.sin((p - q) / 2) ** 2 + np.cos(p) * np.cos(q) * np.sin((u - v) / 2) ** 2
    return 12742 * np.arcsin(np.sqrt(h))


def haversine_loop(p, q, u, v, out):
    for i in prange(p.size):
        across = math.cos(p[i]) * math.cos(q[i]) * math.sin((u[i] - v[i]) / 2) ** 2
        out[i] = 12742 * math.asin(math.sqrt(math.sin((p[i] - q[i]) / 2) ** 2 + across))


def column_and_row(size):
    edge = math.isqrt(size)
    return {"col": uniform((edge, 1)), "row": uniform(edge, 1)}


def outer_numexpr(col, row):
    return numexpr("s*c", {"s": np.sin(col), "c": np.cos(row)})


def outer_loop(col, row, out):
    cosines = np.cos(row)
    for i in prange(col.shape[0]):
        sine = math.sin(col[i, 0])
        for j in range(row.size):
            out[i, j] = sine * cosines[j]


CASES = [
    Case(
        "sin(a)**2 + cos(b)**2",
        pair,
        "sin(a)**2 + cos(b)**2",
        lambda a, b: np.sin(a) ** 2 + np.cos(b) ** 2,
        "sin(a)**2 + cos(b)**2",
        Loop(pythagoras_loop),
        c=InC("double s = sin(a[i]), c = cos(b[i]); out[i] = s*s + c*c;"),
    ),
    Case(
        "exp(-a*a) * log(b+1)",
        pair,
        "exp(-a*a) * log(b+1)",
        lambda a, b: np.exp(-a * a) * np.log(b + 1),
        "exp(-a*a) * log(b+1)",
        Loop(exp_log_loop),
        c=InC("out[i] = exp(-a[i]*a[i]) * log(b[i] + 1);"),
    ),
    Case(
        "float32 GELU",
        activations,
        "0.5*x*(1 + tanh(0.7978845608028654*(x + 0.044715*x*x*x)))",
        gelu,
        Direct(gelu_numexpr),
        Loop(gelu_loop),
        c=InC("float v = x[i]; out[i] = 0.5f*v*(1 + tanhf(0.79788456f*(v + 0.044715f*v*v*v)));"),
        tolerance=1e-6,
    ),
    # numexpr has no erf.
    Case(
        "Black-Scholes",
        options,
        BLACK_SCHOLES,
        black_scholes,
        None,
        Loop(black_scholes_loop),
        blosc2=Direct(black_scholes_blosc2),
        c=InC(BLACK_SCHOLES_IN_C),
    ),
    Case(
        "haversine",
        places,
        HAVERSINE,
        haversine,
        HAVERSINE,
        Loop(haversine_loop),
        c=InC(HAVERSINE_IN_C),
    ),
    Case(
        "sin(col)*cos(row)",
        column_and_row,
        "sin(col)*cos(row)",
        lambda col, row: np.sin(col) * np.cos(row),
        Direct(outer_numexpr),
        Loop(outer_loop),
        c=InC(
            "double s = sin(col[i]); for (long j = 0; j < m; j++) out[i*m + j] = s * cosines[j];",
            before="double cosines[m]; for (long j = 0; j < m; j++) cosines[j] = cos(row[j]);",
        ),
    ),
]
