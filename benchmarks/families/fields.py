"""Formulas from ten fields, each of a kind that the other families lack."""

import math

import numpy as np

import arrexpr as ax
from benchmarks.case import Case, Direct, Loop, numexpr, prange, uniform
from benchmarks.in_c import InC

SIZES = (2**20,)


def spread(**ranges):
    """Inputs that are uniform between the given ends."""
    return lambda size: {
        name: low + (high - low) * uniform(size, seed)
        for seed, (name, (low, high)) in enumerate(ranges.items())
    }


def planck_loop(v, t, out):
    for i in prange(v.size):
        out[i] = 1.47e-5 * v[i] ** 3 / math.expm1(4.8 * v[i] / t[i])


def lennard_jones_loop(r):
    total = 0.0
    for i in prange(r.size):
        s = (3.4 / r[i]) ** 6
        total += 4 * (s * s - s)
    return total


def bearing_loop(u, v, speed, angle):
    for i in prange(u.size):
        speed[i] = math.hypot(u[i], v[i])
        angle[i] = math.degrees(math.atan2(u[i], v[i])) % 360


def srgb_loop(c, out):
    for i in prange(c.size):
        v = c[i]
        out[i] = v / 12.92 if v <= 0.04045 else ((v + 0.055) / 1.055) ** 2.4


def bands(size):
    return {name: (1 + 9999 * uniform(size, seed)).astype("u2") for seed, name in enumerate("nr")}


def vegetation(n, r):
    n, r = n.astype("f4"), r.astype("f4")
    return np.clip((n - r) / (n + r), 0, 1)


def vegetation_loop(n, r, out):
    for i in prange(n.size):
        near, red = np.float32(n[i]), np.float32(r[i])
        out[i] = min(max((near - red) / (near + red), np.float32(0)), np.float32(1))


def cross_entropy_blosc2(p: np.ndarray, y: np.ndarray) -> float:
    """blosc2's `mean` of this formula fails the check."""
    return -numexpr("sum(y*log(p) + (1 - y)*log1p(-p))", {"p": p, "y": y}) / p.size


def cross_entropy_loop(p, y):
    total = 0.0
    for i in prange(p.size):
        total += y[i] * math.log(p[i]) + (1 - y[i]) * math.log1p(-p[i])
    return -total / p.size


def signal(size):
    return {"z": uniform(size) + 1j * uniform(size, 1), "t": 100 * uniform(size, 2)}


def mixer_loop(z, t, out):
    for i in prange(z.size):
        out[i] = abs(z[i] * complex(math.cos(t[i]), -math.sin(t[i])) + 1)


def stamps(size):
    return {"s": (2e9 * uniform(size)).astype("i8")}


def weekend_hours_loop(s, out):
    for i in prange(s.size):
        out[i] = (s[i] // 86400 + 3) % 7 >= 5 and s[i] % 86400 // 3600 >= 18


def curve(size):
    return {"table": uniform(1025, 1), "x": 1024 * uniform(size)}


def interpolate(table, x):
    k = x.astype("i8")
    return table[k] + (x - k) * (table[k + 1] - table[k])


def interpolate_loop(table, x, out):
    for i in prange(x.size):
        k = np.int64(x[i])
        out[i] = table[k] + (x[i] - k) * (table[k + 1] - table[k])


def vectors_loop(p, out):
    for i in prange(p.shape[0]):
        length = math.sqrt(p[i, 0] * p[i, 0] + p[i, 1] * p[i, 1] + p[i, 2] * p[i, 2])
        for k in range(3):
            out[i, k] = p[i, k] / length


def field(name, inputs, text, numpy, loop, numexpr=None, **options):
    return Case(name, inputs, text, numpy, numexpr, loop, sizes=SIZES, **options)


PLANCK = "1.47e-5 * v**3 / expm1(4.8*v/t)"
SRGB = "where(c <= 0.04045, c/12.92, ((c + 0.055)/1.055)**2.4)"
SRGB_IN_C = """
    double curved = pow((c[i] + 0.055)/1.055, 2.4);
    out[i] = c[i] <= 0.04045 ? c[i]/12.92 : curved;
"""
BEARING_IN_C = """
    double angle = atan2(u[i], v[i]) * (180 / M_PI);
    out[i] = hypot(u[i], v[i]), out2[i] = angle < 0 ? angle + 360 : angle;
"""
# gcc would join the sine and cosine of one angle into a call that it cannot vectorise.
MIXER_IN_C = """
    double c = cos(t[i]), s = cos(t[i] - M_PI_2);
    double re = z[2*i]*c + z[2*i + 1]*s + 1, im = z[2*i + 1]*c - z[2*i]*s;
    out[i] = sqrt(re*re + im*im);
"""
WEEKEND = "((s//86400 + 3) % 7 >= 5) & (s % 86400 // 3600 >= 18)"

CASES = [
    field(
        "astronomy: Planck's law",
        spread(v=(1, 900), t=(300, 6000)),
        PLANCK,
        lambda v, t: 1.47e-5 * v**3 / np.expm1(4.8 * v / t),
        Loop(planck_loop),
        PLANCK,
        c=InC("out[i] = 1.47e-5 * v[i]*v[i]*v[i] / expm1(4.8*v[i]/t[i]);"),
    ),
    field(
        "chemistry: Lennard-Jones energy",
        spread(r=(3, 9)),
        "s = (3.4/r)**6; sum(4*(s*s - s))",
        lambda r: np.sum(4 * ((3.4 / r) ** 12 - (3.4 / r) ** 6)),
        Loop(lennard_jones_loop, fastmath=True),
        "sum(4*((3.4/r)**12 - (3.4/r)**6))",
        tolerance=1e-9,
    ),
    field(
        "weather: wind speed and bearing",
        spread(u=(-20, 20), v=(-20, 20)),
        "hypot(u, v), degrees(arctan2(u, v)) % 360",
        lambda u, v: (np.hypot(u, v), np.degrees(np.arctan2(u, v)) % 360),
        Loop(bearing_loop),
        c=InC(BEARING_IN_C),
    ),
    field(
        "graphics: sRGB to linear",
        spread(c=(0, 1)),
        SRGB,
        lambda c: np.where(c <= 0.04045, c / 12.92, ((c + 0.055) / 1.055) ** 2.4),
        Loop(srgb_loop),
        SRGB,
        c=InC(SRGB_IN_C),
    ),
    field(
        "remote sensing: uint16 NDVI",
        bands,
        Direct(lambda n, r: ax.evaluate("clip((n - r)/(n + r), 0, 1)", n=n, r=r, dtype="f4")),
        vegetation,
        Loop(vegetation_loop),
        tolerance=1e-6,
    ),
    field(
        "learning: cross entropy",
        spread(p=(0.01, 0.99), y=(0, 1)),
        "-mean(y*log(p) + (1 - y)*log1p(-p))",
        lambda p, y: -np.mean(y * np.log(p) + (1 - y) * np.log1p(-p)),
        Loop(cross_entropy_loop, fastmath=True),
        blosc2=Direct(cross_entropy_blosc2),
        c=InC("total -= (y[i]*log(p[i]) + (1 - y[i])*log1p(-p[i])) / n;"),
    ),
    field(
        "radio: complex mixer",
        signal,
        "abs(z*exp(-1j*t) + 1)",
        lambda z, t: abs(z * np.exp(-1j * t) + 1),
        Loop(mixer_loop),
        blosc2="abs(z*exp(-1j*t) + 1)",
        c=InC(MIXER_IN_C),
    ),
    field(
        "logs: weekend evenings",
        stamps,
        WEEKEND,
        lambda s: ((s // 86400 + 3) % 7 >= 5) & (s % 86400 // 3600 >= 18),
        Loop(weekend_hours_loop, fastmath=False),
        WEEKEND,
    ),
    field(
        "control: table interpolation",
        curve,
        "k = int64(x); table[k] + (x - k)*(table[k + 1] - table[k])",
        interpolate,
        Loop(interpolate_loop),
    ),
    field(
        "geometry: unit vectors",
        lambda size: {"p": uniform((size, 3))},
        "p / sqrt(sum(p*p, axis=1, keepdims=True))",
        lambda p: p / np.sqrt(np.sum(p * p, axis=1, keepdims=True)),
        Loop(vectors_loop),
    ),
]
