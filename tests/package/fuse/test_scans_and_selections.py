"""Scans, masks, counts, windows and `ufunc.at` in fused regions, against the plain function."""

import warnings

import numpy as np
import pytest
from fused_and_plain import assert_does_the_same, define, outcome

import arrexpr as ax
from arrexpr._fuse import gains
from arrexpr._fuse.planner import Part

from support import assert_same

pytestmark = pytest.mark.usefixtures("every_size")

LARGE = 1 << 16
SHAPES = [(32,), (16, 4), (1,), (0,), (4, 2, 2)]
DTYPES = ["f8", "f4", "i8", "u1", "?", "c16", ">f8"]


def function_of(text):
    lines = "".join(f"    {line}\n" for line in text.split("; "))
    windows = np.lib.stride_tricks.sliding_window_view
    return define(f"def f(x, y, m, rows, k):\n{lines}", windows=windows)


def arrays(seed=0, shape=(32,), dtype="f8", share=0.5):
    """Small whole numbers, whose sums are exact."""
    rng = np.random.default_rng(seed)
    x, y, k = rng.integers(0, 4, (3, *shape))
    m, rows = rng.random(shape) < share, rng.random(shape[0]) < share
    return x.astype(dtype, "CF"[seed % 3 == 2]), y.astype(float), m, rows, k.copy()


def plan_of(text, arguments):
    return ax.explain(ax.fuse(function_of(text)), *arguments)


# Each with a word that its plan must have.
FUSED = {
    "return x.cumsum(axis=0) + np.nancumsum(y, -1)": "scan",
    "return np.cumprod(x > 0, dtype=float), np.maximum.accumulate(y)": "scan",
    "return (x * y)[m]": "select",
    "q = x > y; a, b = x[q], y[q]; return a * 2 + b, b": "select",
    "s = x[m] * 2; m[...] = True; return s": "select",
    "s = x[m]; return s.sum(), s.max(), np.any(s > 2)": "reduce",
    "y[0] = x[x > 0].sum()": "reduce",
    "return x[rows].sum(axis=0)": "reduce",
    "x[m] = x[m] - y[m].min()": "reduce",
    "return np.bincount(k, y * 2, minlength=2) - np.bincount(k)": "group",
    "h, e = np.histogram(x * 2, 4, weights=y); return h * (e[1:] - e[:-1])": "group",
    "return np.histogram(x, 3, (0, 3))[0], np.histogram(y, [0, 1, 3])": "group",
    "return windows(x, 16, 0).max(axis=-1)": "window",
    "return windows(x * y, 16, axis=0).sum(-1), windows(y + 1, 2, 0)": "window",
    "return np.add.at(y, k, x * 2)": "scatter",
    "s = np.zeros((4, 4)); np.maximum.at(s, (k, 3 - k), y); return s": "scatter",
    "np.subtract.at(x, k, k); np.negative.at(y, k)": "scatter",
}
# The engine takes only a part of these, or they raise.
OTHERS = [
    "return x[m] + y[y > 0]",
    "return len(x[m] * 2), x[m].argmax(), np.cumsum(y[m])",
    "x += y > 0; return x[m] * 2, np.bincount(k)",
    "t = x[m] * 2; t += t; x[m] = t",
    "return np.nonzero(x * y), np.where(y > 1), (y > 2).nonzero()[0] * 2",
    "edges = np.sort(y.ravel()); return np.histogram(y * 2, edges), edges",
    "return np.bincount(k - 1)",
    "return np.bincount(k, minlength=True)",
    "w = windows(y * 2, 1, 0); w += 1",
    "np.add.at(y, k + 30, x * 2)",
    "return np.sum(x * 2, by=k)",
    "return (x * 2).mean(window=3)",
]


@pytest.fixture
def every_mask(monkeypatch):
    monkeypatch.setattr(gains, "of_selection", lambda *_: "")


@pytest.mark.usefixtures("every_mask")
@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
@pytest.mark.parametrize("text", [*FUSED, *OTHERS])
def test_it_does_what_the_plain_function_does(text):
    function = function_of(text)
    fused = ax.fuse(function)
    for seed in range(len(DTYPES)):
        options = seed, SHAPES[seed % 5], DTYPES[seed], (0.5, 0.5, 1, 0)[seed % 4]
        assert outcome(fused, arrays(*options)) == outcome(function, arrays(*options))
    if text in FUSED:
        assert f": {FUSED[text]}" in plan_of(text, arrays())


def test_a_reduction_of_a_selection_is_one_pass_even_through_a_variable():
    plan = plan_of("q = (y > 0) & (y < 3); s = x[q]; y[0] = s.sum()", arrays())
    assert plan.count("over (32,)") == 1 == plan.count(": reduce over (32,)")


@pytest.mark.parametrize("call", ["mean()", "var()", "std(ddof=1)"])
def test_numpy_warns_of_too_few_selected_elements(call):
    arguments = arrays(share=0)
    arguments[2][0] = "ddof" in call
    with pytest.warns(RuntimeWarning, match="Mean of empty|Degrees of freedom"):
        warnings.filterwarnings("ignore", "invalid value")
        assert np.isnan(ax.fuse(function_of(f"return x[m].{call}"))(*arguments))


def test_a_new_number_of_selected_elements_needs_no_new_plan(monkeypatch):
    function, plans, plan = function_of("return (x * y)[y > k]"), [], Part.__call__
    fused = ax.fuse(function)
    fused(*arrays())
    monkeypatch.setattr(Part, "__call__", lambda *given: plans.append(1) or plan(*given))
    before = ax.info()["plans_made"]
    for seed in (1, 3, 4, 6):
        assert_same(fused(*arrays(seed)), function(*arrays(seed)))
    assert (plans, ax.info()["plans_made"]) == ([], before)


@pytest.mark.parametrize(
    ("text", "shape", "gaining", "losing"),
    [
        ("return x[m].sum()", (LARGE,), 0.1, 0.001),
        ("return np.exp(x[m]).sum()", (LARGE,), 0.5, 0.1),
        ("return x[m] * 2", (LARGE,), 0.5, 0.999),
        ("return x[rows].sum(axis=0)", (LARGE // 64, 64), 0.9, 0.1),
    ],
)
def test_a_mask_is_judged_at_each_call(text, shape, gaining, losing):
    fused = ax.fuse(function_of(text))
    for share in (gaining, losing, gaining):
        plan = ax.explain(fused, *arrays(shape=shape, share=share))
        assert ("NumPy is faster for this mask" in plan) == (share == losing)


@pytest.mark.parametrize(
    "text",
    [
        "return k.cumsum()",
        "return np.hypot.accumulate(y)",
        "return np.flatnonzero(m)",
        "return np.histogram(x, np.sort(np.arange(99)))",
        "np.add.at(x, k, y)",
    ],
)
def test_what_numpy_does_as_fast_is_left_to_it(text):
    assert_does_the_same(function_of(text), arrays)
    assert not any(
        word in plan_of(text, arrays()) for word in (": scan", ": select", ": group", ": scatter")
    )
