"""Cheap operations, where the speed of memory or of the loop itself is the limit."""

import dataclasses

import numpy as np

from benchmarks.case import Case, Direct, Loop, Yardstick, numexpr, prange, uniform

HORNER = "(((((((0.9*a + 0.8)*a - 0.7)*a + 0.6)*a - 0.5)*a + 0.4)*a - 0.3)*a + 0.2)*a - 0.1 + b"
SELECT = "where(a*b - 4.1*a > 2.5*b - 3, a, b)"
RED, GREEN, BLUE = np.float32([0.299, 0.587, 0.114])
MIX = np.int32(0x45D9F3B)


def pair(size):
    return {"a": uniform(size), "b": uniform(size, 1)}


def linear(a, b, out=None):
    return 2 * a + 3 * b if out is None else np.add(2 * a, 3 * b, out=out)


def linear_loop(a, b, out):
    for i in prange(a.size):
        out[i] = 2 * a[i] + 3 * b[i]


def horner(a, b, out=None):
    p = (((((((0.9 * a + 0.8) * a - 0.7) * a + 0.6) * a - 0.5) * a + 0.4) * a - 0.3) * a + 0.2) * a
    p -= 0.1
    return p + b if out is None else np.add(p, b, out=out)


def horner_loop(a, b, out):
    for i in prange(a.size):
        x = a[i]
        p = ((((0.9 * x + 0.8) * x - 0.7) * x + 0.6) * x - 0.5) * x + 0.4
        out[i] = ((p * x - 0.3) * x + 0.2) * x - 0.1 + b[i]


def select(a, b, out=None):
    chosen = np.where(a * b - 4.1 * a > 2.5 * b - 3, a, b)
    return chosen if out is None else np.positive(chosen, out=out)


def select_loop(a, b, out):
    for i in prange(a.size):
        x, y = a[i], b[i]
        out[i] = x if x * y - 4.1 * x > 2.5 * y - 3 else y


def keys(size):
    return {"k": np.random.default_rng(0).integers(-(2**31), 2**31, size, "i4")}


def mix(k):
    k = (k ^ (k >> 16)) * MIX
    k = (k ^ (k >> 13)) * MIX
    return k ^ (k >> 16)


def mix_numexpr(k):
    # numexpr has no temporaries, so a value that is used twice is a pass of its own.
    k = numexpr("(k ^ (k >> 16)) * 0x45D9F3B", {"k": k})
    k = numexpr("(k ^ (k >> 13)) * 0x45D9F3B", {"k": k}, out=k)
    return numexpr("k ^ (k >> 16)", {"k": k}, out=k)


def mix_loop(k, out):
    # numba widens to 64 bits unless each step is narrowed again.
    for i in prange(k.size):
        h = np.int32(np.int32(k[i] ^ (k[i] >> 16)) * MIX)
        h = np.int32(np.int32(h ^ (h >> 13)) * MIX)
        out[i] = h ^ (h >> 16)


def pixels(size):
    return {"rgb": np.random.default_rng(0).integers(0, 256, (size, 3), "u1")}


def grey(rgb):
    return RED * rgb[:, 0] + GREEN * rgb[:, 1] + BLUE * rgb[:, 2]


def grey_numexpr(rgb):
    names = {"r": rgb[:, 0], "g": rgb[:, 1], "b": rgb[:, 2], "R": RED, "G": GREEN, "B": BLUE}
    return numexpr("R*r + G*g + B*b", names, out=np.empty(len(rgb), "f4"), casting="same_kind")


def grey_loop(flat, out):
    for i in prange(out.size):
        r, g, b = np.float32(flat[3 * i]), np.float32(flat[3 * i + 1]), np.float32(flat[3 * i + 2])
        out[i] = RED * r + GREEN * g + BLUE * b


def complex_pair(size):
    return {"z": uniform(2 * size).view("c16"), "c": uniform(2 * size, 1).view("c16")}


def mandelbrot_loop(z, c, out):
    for i in prange(z.size):
        out[i] = z[i] * z[i] + c[i]


def three(a, b):
    d = a - b
    return d * d, abs(d), d * a + b


def three_numexpr(a, b):
    return tuple(
        numexpr(text, {"a": a, "b": b}) for text in ("(a-b)**2", "abs(a-b)", "(a-b)*a + b")
    )


def three_loop(a, b, square, size, blend):
    for i in prange(a.size):
        d = a[i] - b[i]
        square[i], size[i], blend[i] = d * d, abs(d), d * a[i] + b[i]


def add_loop(a, b, out):
    for i in prange(a.size):
        out[i] = a[i] + b[i]


FLOAT_CASES = [
    Case("2*a + 3*b", pair, "2*a + 3*b", linear, "2*a + 3*b", Loop(linear_loop)),
    Case("Horner, degree 8", pair, HORNER, horner, HORNER, Loop(horner_loop)),
    Case("where", pair, SELECT, select, SELECT, Loop(select_loop)),
]
LIMIT = Yardstick("the limit", Loop(add_loop))

CASES = [
    *FLOAT_CASES,
    Case(
        "int32 hash",
        keys,
        "h = (k ^ (k >> 16)) * 0x45D9F3B; g = (h ^ (h >> 13)) * 0x45D9F3B; g ^ (g >> 16)",
        mix,
        Direct(mix_numexpr),
        Loop(mix_loop, fastmath=False),
        blosc2=None,  # its shifts take most of a microsecond for each element
    ),
    Case(
        "uint8 RGB to grey",
        pixels,
        "0.299f*rgb[:, 0] + 0.587f*rgb[:, 1] + 0.114f*rgb[:, 2]",
        grey,
        Direct(grey_numexpr),
        Loop(grey_loop, arrange=lambda rgb, out: (rgb.ravel(), out)),
        tolerance=1e-6,
    ),
    Case(
        "complex z*z + c",
        complex_pair,
        "z*z + c",
        lambda z, c: z * z + c,
        "z*z + c",
        Loop(mandelbrot_loop),
    ),
    Case(
        "three results",
        pair,
        "d = a - b; d*d, abs(d), d*a + b",
        three,
        Direct(three_numexpr),
        Loop(three_loop),
    ),
    # JAX's arrays cannot be written to.
    *(
        dataclasses.replace(
            case, name=f"{case.name}, out=", into_out=True, jax=None, torch="numpy", yardstick=LIMIT
        )
        for case in FLOAT_CASES
    ),
]
