"""Derives the constant arrays of src/kernels/math/ and writes them into the sources.

    python -m tools.fit_math           # rewrite the arrays; then run clang-format
    python -m tools.fit_math --check   # fail if the sources differ

A series is the polynomial with the least greatest weighted error on a grid, found by Remez's
exchange. Each weight turns an error of the series into one of the function, relative to its value.
"""

import argparse
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import mpmath
from mpmath import mpf

SOURCES = Path(__file__).resolve().parent.parent / "src" / "kernels" / "math"
ARRAY = re.compile(r"(static const \w+ (\w+)\[[^]]*\] = \{)(.*?)(\};)", re.DOTALL)
PRECISION = {32: 24, 64: 53}
WORKING_PRECISION = 200
POINTS_PER_TERM = 16
MAX_EXCHANGES = 40

# Rounding matters most in the first coefficients, so the rest are fitted again after each of them.
REFITS = 3


def rounded(value: mpf, precision: int) -> mpf:
    with mpmath.workprec(precision):
        return +value


def parts(value: mpf, *precisions: int) -> list[mpf]:
    """Numbers of the given precisions, each the nearest to what the earlier ones leave."""
    found: list[mpf] = []
    for precision in precisions:
        found.append(rounded(value - sum(found), precision))
    return found


def alternating_peaks(errors: list[mpf], level: mpf, count: int) -> list[int]:
    """The positions of `count` alternating extremes that reach the level, the greatest included."""

    def size(position: int) -> mpf:
        return abs(errors[position])

    high = [position for position in range(len(errors)) if size(position) >= level]
    runs = groupby(high, key=lambda position: errors[position] > 0)
    peaks = [max(run, key=size) for _, run in runs]
    while len(peaks) > count:
        del peaks[0 if size(peaks[0]) < size(peaks[-1]) else -1]
    return peaks


def levelled(points: list[tuple[mpf, mpf, mpf]]) -> list[mpf]:
    """The polynomial whose weighted errors at (x, value, weight) are equal and alternate."""
    xs = [x for x, _, _ in points]
    values = [value for _, value, _ in points]
    signs = [(-1) ** k / weight for k, (_, _, weight) in enumerate(points)]
    for differences in (values, signs):
        for order in range(1, len(xs)):
            for k in reversed(range(order, len(xs))):
                differences[k] = (differences[k] - differences[k - 1]) / (xs[k] - xs[k - order])
    level = values[-1] / signs[-1]  # makes the highest divided difference vanish
    polynomial: list[mpf] = []
    for k in reversed(range(len(xs) - 1)):
        raised = [values[k] - level * signs[k], *polynomial]
        polynomial = [a - xs[k] * b for a, b in zip(raised, [*polynomial, 0])]
    return polynomial


def weighted_errors(polynomial: list[mpf], points: list[tuple[mpf, mpf, mpf]]) -> list[mpf]:
    def at(x: mpf) -> mpf:
        total = mpf(0)
        for coefficient in reversed(polynomial):
            total = total * x + coefficient
        return total

    return [(at(x) - value) * weight for x, value, weight in points]


def minimax(points: list[tuple[mpf, mpf, mpf]], terms: int) -> list[mpf]:
    reference = [(2 * k + 1) * len(points) // (2 * terms + 2) for k in range(terms + 1)]
    for _ in range(MAX_EXCHANGES):
        polynomial = levelled([points[k] for k in reference])
        errors = weighted_errors(polynomial, points)
        level = min(abs(errors[k]) for k in reference)
        if max(map(abs, errors)) < 1.02 * level:
            return polynomial
        reference = alternating_peaks(errors, level, terms + 1)
    raise ArithmeticError(f"no polynomial of {terms} terms settled")


@dataclass
class Series:
    function: Callable[[mpf], mpf]
    weight: Callable[[mpf], mpf]
    low: float
    high: float
    terms: int

    def points(self) -> list[tuple[mpf, mpf, mpf]]:
        """On a Chebyshev grid, which avoids the ends and the middle, where formulas give 0/0."""
        count = POINTS_PER_TERM * self.terms
        middle, radius = (mpf(self.low) + self.high) / 2, (mpf(self.high) - self.low) / 2
        xs = [middle - radius * mpmath.cospi(mpf(2 * k + 1) / (2 * count)) for k in range(count)]
        return [(x, self.function(x), abs(self.weight(x))) for x in xs]

    def fit(self, precision: int) -> tuple[list[mpf], mpf]:
        """The rounded coefficients, and their greatest weighted error."""
        points = rest = self.points()
        fixed: list[mpf] = []
        for _ in range(min(REFITS, self.terms - 1)):
            first = rounded(minimax(rest, self.terms - len(fixed))[0], precision)
            fixed.append(first)
            rest = [(x, (value - first) / x, weight * abs(x)) for x, value, weight in rest]
        fixed += [rounded(value, precision) for value in minimax(rest, self.terms - len(fixed))]
        return fixed, max(map(abs, weighted_errors(fixed, points)))


def of_square(function: Callable[[mpf], mpf]) -> Callable[[mpf], mpf]:
    return lambda square: function(mpmath.sqrt(square))


def odd_series(function: Callable[[mpf], mpf], limit: float, terms: int) -> Series:
    """function(x) = x + x^3 series(x^2) for |x| up to the limit."""
    return Series(
        of_square(lambda x: (function(x) - x) / x**3),
        of_square(lambda x: x**3 / function(x)),
        0,
        limit**2,
        terms,
    )


def even_series(function: Callable[[mpf], mpf], limit: float, terms: int) -> Series:
    """function(x) = 1 + x^2 series(x^2) for |x| up to the limit."""
    return Series(
        of_square(lambda x: (function(x) - 1) / x**2),
        of_square(lambda x: x**2 / function(x)),
        0,
        limit**2,
        terms,
    )


def erfc_series(centre: float, limit: float, terms: int) -> Series:
    def argument(t: mpf) -> mpf:
        return centre * (1 + t) / (1 - t)

    def scaled(t: mpf) -> mpf:
        return mpmath.erfc(argument(t)) * mpmath.exp(argument(t) ** 2)

    return Series(
        lambda t: (1 / scaled(t) - 1) / argument(t),
        lambda t: argument(t) * scaled(t),
        -1,
        (limit - centre) / (limit + centre),
        terms,
    )


def narrow_definitions() -> dict[str, list[mpf] | Series]:
    from mpmath import erf, erfc, log

    return {
        "erf_series": Series(
            of_square(lambda x: erf(x) / x - 1), of_square(lambda x: x / erf(x)), 0, 1, 6
        ),
        "erf_exponent": Series(
            lambda u: log(erfc(1 + u), 2), lambda u: log(2) * erfc(1 + u), 0, 3, 6
        ),
        "erf_power": Series(lambda r: 2**r, lambda r: erfc(1) / 2**r, -0.5, 0.5, 6),
    }


def wide_definitions() -> dict[str, list[mpf] | Series]:
    from mpmath import erf, exp, fac, pi, sqrt

    def erf_row(j: int, powers: range) -> list[mpf]:
        return [(-1) ** i * fac(i + j) / (fac(i) * fac(i + 2 * j + 1)) for i in powers]

    steps = [mpf(k) * 97 / 4096 for k in range(254)]
    return {
        "erf_table": [value for r in steps for value in (erf(r), 2 / sqrt(pi) * exp(-r * r))],
        "erf_row0": erf_row(0, range(1, 7)),
        "erf_row1": erf_row(1, range(5)),
        "erf_row2": erf_row(2, range(3)),
    }


def definitions(bits: int) -> dict[str, list[mpf] | Series]:
    """What each array is. The sources say the same above each, and hold the same limits."""
    from mpmath import asin, atan, atanh, cbrt, cos, cosh, expm1, log, log1p, sin, sinh, tan

    def by_width(narrow, wide):
        return narrow if bits == 32 else wide

    def exp_weight(r: mpf) -> mpf:
        """For e^r - 1. At a small r > 0, rounding takes nearly all of float32 tanh's bound."""
        return r**2 / expm1(r) * (8 if bits == 32 and 0 < r < 0.26 else 1)

    precision = PRECISION[bits]
    quarter_turn = by_width(0.83, 0.7856)  # over pi/4, as n comes from a rounded 2/pi
    return {
        "ln2": parts(log(2), precision, precision),
        "short_ln2": parts(log(2), precision - by_width(8, 11), precision),
        "half_pi": parts(mpmath.pi / 2, precision, precision, precision),
        "quarter_pi": parts(mpmath.pi / 4, precision - 2, precision),
        "log2_e": parts(1 / log(2), precision, precision),
        "log10_e": parts(1 / log(10), precision, precision),
        "short_log10_2": parts(log(2, 10), precision - by_width(8, 11), precision),
        "cbrt_powers": [
            rounded(value, precision) for value in (mpf(1), -sinh(log(2) / 3), cosh(log(2) / 3) - 1)
        ],
        "cbrt_series": Series(lambda f: 1 / cbrt(1 + f), lambda f: cbrt(1 + f), -0.25, 0.5, 6),
        "twelfth": parts(mpf(1) / 12, precision, precision),
        "exp_series": Series(
            lambda r: (expm1(r) - r) / r**2, exp_weight, -0.347, 0.347, by_width(5, 10)
        ),
        "exp2_series": Series(
            lambda r: (2**r - 1) / r, lambda r: r / 2**r, -0.5, 0.5, by_width(6, 11)
        ),
        "log_series": by_width(
            Series(lambda f: (log1p(f) - f) / f**2, lambda f: f**2 / log1p(f), -0.25, 0.5, 8),
            Series(of_square(lambda s: 2 * (atanh(s) - s) / s**3), lambda z: z / 2, 0, 0.04, 7),
        ),
        "pow_series": Series(
            of_square(lambda s: (2 * atanh(s / 2) - s - s**3 / 12) / s**5),
            lambda z: z**2,
            0,
            0.1178,
            by_width(3, 7),
        ),
        "sin_series": odd_series(sin, quarter_turn, by_width(3, 6)),
        "cos_series": even_series(cos, quarter_turn, by_width(4, 7)),
        "tan_series": odd_series(tan, quarter_turn, by_width(7, 15)),
        "sinh_series": odd_series(sinh, 0.347, by_width(2, 5)),
        "cosh_series": even_series(cosh, 0.347, by_width(3, 5)),
        "arcsin_series": odd_series(asin, 0.5, by_width(5, 12)),
        "arctan_series": odd_series(atan, 0.5, by_width(5, 12)),
        "erfc_series": by_width(erfc_series(2, 10.125, 11), erfc_series(2.5, 27.25, 25)),
    } | by_width(narrow_definitions, wide_definitions)()


def derive() -> Iterator[tuple[str, int, list[float], float]]:
    """Each array's name, width and values, and for a series its error in ULP at worst."""
    with mpmath.workprec(WORKING_PRECISION):
        for bits, precision in PRECISION.items():
            for name, definition in definitions(bits).items():
                values, error = (
                    definition.fit(precision) if isinstance(definition, Series) else (definition, 0)
                )
                yield name, bits, [float(value) for value in values], float(error * 2**precision)


def literal(value: float, bits: int) -> str:
    return re.sub(r"\.?0*p", "p", value.hex()) + ("F" if bits == 32 else "")


def arrays_in(text: str) -> Iterator[tuple[tuple[str, int], re.Match[str]]]:
    """An array of Real is defined twice, for float32 first."""
    seen = set()
    for match in ARRAY.finditer(text):
        is_wide = match[2] in seen or " double " in match[1]
        yield (match[2], 64 if is_wide else 32), match
        seen.add(match[2])


def read_sources() -> dict[tuple[str, int], list[float]]:
    return {
        key: [float.fromhex(item.removesuffix("F")) for item in match[3].replace(",", " ").split()]
        for path in SOURCES.glob("*.h")
        for key, match in arrays_in(path.read_text())
    }


def in_pairs(items: list[str]) -> str:
    return "".join(f"\n    {a}, {b}," for a, b in zip(items[::2], items[1::2])) + "\n"


def write_sources(arrays: dict[tuple[str, int], list[float]]) -> None:
    for path in SOURCES.glob("*.h"):
        text = path.read_text()
        for (name, bits), match in reversed(list(arrays_in(text))):
            items = [literal(value, bits) for value in arrays[name, bits]]
            values = in_pairs(items) if name.endswith("_table") else ", ".join(items)
            text = f"{text[: match.start(3)]}{values}{text[match.end(3) :]}"
        path.write_text(text)


def main() -> None:
    parser = argparse.ArgumentParser(description="Derive the constants of the vector math.")
    parser.add_argument("--check", action="store_true", help="compare and change nothing")
    check = parser.parse_args().check
    arrays = {}
    for name, bits, values, error in derive():
        arrays[name, bits] = values
        if error:
            print(f"float{bits} {name:13} {len(values):2} terms, error at most {error:.2g} ULP")
    if not check:
        write_sources(arrays)
    elif arrays != read_sources():
        sys.exit("the constants in src/kernels/math/ differ from those derived")


if __name__ == "__main__":
    main()
