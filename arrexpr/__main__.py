"""`python -m arrexpr`: how it runs on this machine, then a short checked comparison with NumPy."""

import platform
import sys
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import arrexpr as ax

SIDE = 1000
FORMULAS: dict[str, Callable[[Any, Any], Any]] = {
    "2*a + 3*b": lambda a, b: 2 * a + 3 * b,
    "where(a > b, sqrt(a), b*b)": lambda a, b: np.where(a > b, np.sqrt(a), b * b),
    "sin(a)**2 + exp(-b)": lambda a, b: np.sin(a) ** 2 + np.exp(-b),
    "a + b.T": lambda a, b: a + b.T,
    "sum((a - b)**2)": lambda a, b: np.sum((a - b) ** 2),
    "max(abs(a - b), axis=0)": lambda a, b: np.max(abs(a - b), axis=0),
}


def print_settings() -> None:
    print(f"arrexpr {ax.__version__}, NumPy {np.__version__}, Python {platform.python_version()}")
    for name, value in ax.info().items():
        print(f"  {name}: {value}")


def _milliseconds(function: Callable[[], Any]) -> float:
    return 1e3 * min(timeit.repeat(function, number=1, repeat=7))


def compare_with_numpy() -> bool:
    """Prints a row for each formula, and returns whether every result agreed."""
    a, b = np.random.default_rng(0).random((2, SIDE, SIDE))
    print(
        f"\n{f'{SIDE} x {SIDE} float64':28}{'NumPy ms':>10}{'arrexpr ms':>12}{'ratio':>8}  result"
    )
    all_agree = True
    for text, function in FORMULAS.items():
        ours, theirs = partial(ax.evaluate, text, a=a, b=b), partial(function, a, b)
        agrees = bool(np.allclose(ours(), theirs(), rtol=1e-13, atol=0))
        before, after = _milliseconds(theirs), _milliseconds(ours)
        verdict = "agrees" if agrees else "DIFFERS"
        print(f"{text:28}{before:10.2f}{after:12.2f}{before / after:8.1f}  {verdict}")
        all_agree &= agrees
    return all_agree


def main() -> int:
    print_settings()
    return 0 if compare_with_numpy() else 1


if __name__ == "__main__":
    sys.exit(main())
