"""Ordinary one-liners against NumPy, on one thread: `python -m benchmarks.sweep [REGEX]`.

Each line is tried over dtypes, sizes and layouts. Its result is checked, and the worst ratios are
listed. REGEX picks rows by their titles, and then all are listed. Neither side recycles memory.
"""

import os

os.environ.update(ARREXPR_RECYCLE_BYTES="0", ARREXPR_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import functools
import math
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.special import gammaln

import arrexpr as ax

Row = tuple[str, str, dict[str, Any]]  # a title, the line, and its operands

SIZES = (10, 1000, 30_000, 10**6, 10**7)
LEAST_JUDGED, TARGET, MOST_LISTED = 1000, 0.75, 60
REALS, WHOLES = ("f4", "f8"), ("u1", "i2", "i4", "i8")
NUMBERS = (*WHOLES, *REALS, "c16")
ORDERED = (*WHOLES, *REALS, "M8[s]")

# The operands a and b have the dtypes on the right. m is a mask, and k has positions in a.
FLAT = (
    ("a + b; a * b; a * 3 + b; -a; a == b; a**2; where(m, a, b); abs(a); a.copy()", NUMBERS),
    ("a.astype('f8'); a.astype('i4'); a / 3; a // 3; a % 7; clip(a, 2, 5)", (*WHOLES, *REALS)),
    ("maximum(a, b); a < b; a[::2] < b[::2]; a[::-1] < b; diff(a); a[k]; a[m]", ORDERED),
    ("a & b; a >> 2; a // (b | 1)", WHOLES),
    ("sqrt(a); exp(a); log(a); sin(a); tanh(a); a**b; a / b", (*REALS, "c16")),
    ("arctan2(a, b); floor(a); isnan(a); round(a, 2); a % b; nansum(a); nanmax(a)", REALS),
    ("sum(a); mean(a); std(a); prod(a); dot(a, b); cumsum(a); count_nonzero(a)", NUMBERS),
    ("max(a); argmax(a); argmin(a)", (*ORDERED, "c16")),
    ("a & b; ~a; sum(a); count_nonzero(a); any(a); all(a); argmax(a); flatnonzero(a)", ("?",)),
    ("any(a > 3); any(a > 300); all(a == a); sum(a > 3); argmax(a > 3)", ("u1", "i4", "f8")),
    ("a + b; a * b; sum(a); max(a)", ("f2",)),
    ("concatenate([a, b]); roll(a, 3); bincount(k)", ("u1", "f8")),
)
# a and b are matrices, r is a row and c a column. k has positions of rows.
TABLES = (
    ("a + r; a * c; a[1:, 1:] - a[:-1, :-1]; a.T.copy(); a[k]; a + f", ("u1", "f4", "f8")),
    ("sum(a, axis=0); sum(a, axis=1); max(a, axis=0); max(a, axis=1)", ("u1", "i4", *REALS)),
    ("argmax(a, axis=0); argmax(a, axis=1); cumsum(a, axis=0); cumsum(a, axis=1)", ("u1", *REALS)),
    ("std(a, axis=0); a - mean(a, axis=1, keepdims=True)", REALS),
    ("any(a, axis=0); any(a, axis=1); sum(a, axis=1); argmax(a, axis=1)", ("?",)),
    ("a @ r; c[:, 0] @ a", (*REALS, "c16")),
)


def values(shape: Any, dtype: str, seed: int = 0) -> Any:
    rng, kind = np.random.default_rng(seed), np.dtype(dtype).kind
    if kind in "iuM":
        return rng.integers(1, 100, shape).astype(dtype)
    data = rng.random(shape) + 0.5
    data /= math.exp(np.log(data).mean())  # so that a product stays in range
    return data > 1 if kind == "b" else (data * (0.8 + 0.6j if kind == "c" else 1)).astype(dtype)


def lines_for(table: Any, dtype: str) -> list[str]:
    return [line for lines, dtypes in table if dtype in dtypes for line in lines.split("; ")]


def regular_rows(size: int) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    shared = {"m": rng.random(size) < 0.5, "k": rng.integers(0, size, size)}
    for dtype in ("?", "f2", "M8[s]", *NUMBERS):
        names = shared | {"a": values(size, dtype), "b": values(size, dtype, 1)}
        yield from ((f"{dtype} {size}", line, names) for line in lines_for(FLAT, dtype))
        side = math.isqrt(size)
        for rows, columns in dict.fromkeys([(side, side), (size // 4, 4), (4, size // 4)]):
            a = names["a"][: rows * columns].reshape(rows, columns)
            table = {"a": a, "f": np.asfortranarray(a), "r": a[0].copy(), "c": a[:, :1].copy()}
            table["k"] = rng.integers(0, rows, rows)
            yield from ((f"{dtype} {rows}x{columns}", it, table) for it in lines_for(TABLES, dtype))


def special_rows() -> Iterator[Row]:
    """Data on which NumPy has a shortcut."""
    size = 10**6
    x, rare = values(size, "f8"), np.random.default_rng(0).random(size) < 0.001
    sparse = {"x": x, "where": rare, "gammaln": gammaln}
    for line in ("gammaln(x)", "exp(x)", "multiply(x, x)"):
        yield f"where= true for 0.1% of {size}", line, sparse | {"out": np.zeros(size)}
    late = np.arange(size) == size - 1
    for line in ("any(a)", "argmax(a)", "all(~a)", "any(a.reshape(1000, -1), axis=1)"):
        yield f"only the last true of {size}", line, {"a": late}
    yield f"f4 {size}", "x % 1e-9", {"x": x.astype("f4")}
    yield f"near 1e15, {size}", "sin(x)", {"x": x * 1e15}
    for side in (6, 12):
        batch = {name: values((10**4, side, side), "f8") for name in "ab"}
        yield f"10000 matrices of {side}x{side}", "a @ b", batch
    state = {"g": values((2, 2), "c16"), "s": values((2**8, 2, 2**9), "c16")}
    yield "a gate on 18 qubits", "g @ s", state
    words = np.array([f"word {k % 1000}" for k in range(size // 10)], np.dtypes.StringDType())
    yield f"StringDType {size // 10}", "s == 'word 7'", {"s": words}
    yield f"StringDType {size // 10}", "s < t", {"s": words, "t": words[::-1].copy()}
    yield f"U8 {size // 10}", "s == 'word 7'", {"s": words.astype("U8")}


def seconds(call: Callable[[], Any], count: int) -> float:
    started = time.perf_counter()
    for _ in range(count):
        call()
    return (time.perf_counter() - started) / count


def times(line: str, names: dict[str, Any]) -> tuple[float, float]:
    """NumPy's and ours: the best of several turns each."""
    operands = {name: it for name, it in names.items() if name not in ("out", "where")}
    options = {name: it for name, it in names.items() if name not in operands}
    spelt = f"{line[:-1]}, out=out, where=where)" if options else line
    theirs = eval(f"lambda: {spelt}", vars(np) | names)
    ours = functools.partial(ax.evaluate, line, operands, {}, **options)
    # SciPy 1.17's own result under a sparse mask is wrong.
    whole = eval(line, vars(np) | names)
    expected = np.where(names["where"], whole, names["out"]) if options else np.asarray(whole)
    actual = np.asarray(ours())
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), line
    if expected.dtype.kind in "fc" and "prod" not in line:
        limit = max(1e-9, 1e5 * np.finfo(expected.dtype).eps)
        assert np.allclose(actual, expected, limit, limit, equal_nan=True), line
    elif expected.dtype.kind not in "fc":
        assert np.array_equal(actual, expected), line
    counts = [max(1, round(2e-4 / seconds(call, 1))) for call in (theirs, ours)]
    turns = [[*map(seconds, (theirs, ours), counts)] for _ in range(5 if max(counts) > 1 else 3)]
    first, second = map(min, zip(*turns))
    return first, second


def main() -> None:
    pattern = "".join(sys.argv[1:2])
    found = []
    for size in (*SIZES, None):
        for title, line, names in regular_rows(size) if size else special_rows():
            if re.search(pattern, f"{line}, {title}"):
                with np.errstate(all="ignore"):
                    theirs, ours = times(line, names)
                found.append((theirs / ours, line, title, theirs, ours, size))
    judged = sorted(it for it in found if (it[-1] or LEAST_JUDGED) >= LEAST_JUDGED)
    print("| Line | Operands | NumPy, µs | arrexpr, µs | × as fast |\n|---|---|--:|--:|--:|")
    for ratio, line, title, theirs, ours, _ in judged if pattern else judged[:MOST_LISTED]:
        print(f"| `{line}` | {title} | {theirs * 1e6:,.1f} | {ours * 1e6:,.1f} | {ratio:.2f} |")
    print(
        f"\n| Elements | Lines | Geometric mean | Under {TARGET} | Worst |\n|---|--:|--:|--:|--:|"
    )
    for size in (*SIZES, None):
        if ratios := [it[0] for it in found if it[-1] == size]:
            mean, slow = statistics.geometric_mean(ratios), sum(it < TARGET for it in ratios)
            label = f"{size:,}" if size else "special data"
            print(f"| {label} | {len(ratios)} | {mean:.2f} | {slow} | {min(ratios):.2f} |")


if __name__ == "__main__":
    main()
