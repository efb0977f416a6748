"""Windows against NumPy on each window's elements, and against pandas and bottleneck."""

import functools
import warnings

import bottleneck
import numpy as np
import pandas as pd
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from parts import (
    HASH,
    MODULUS,
    at_each_thread_count,
    hash_of,
    in_random_layout,
    random_settings,
    random_shape,
    window_bounds,
)

import arrexpr as ax

from support import LARGE, assert_close, assert_same, random_array

WIDTHS = [1, 2, 3, 7, 32, 33, 34, 64, 65, 66, 97, 130, 257, 1000, 5000]


def window_sums(x, width, center, axis=0):
    starts, ends = window_bounds(x.shape[axis], width, center)
    totals = np.insert(np.cumsum(x, axis), 0, 0, axis)
    return totals.take(ends, axis) - totals.take(starts, axis)


@pytest.mark.parametrize("seed", range(8))
def test_any_axis_layout_and_width_has_the_right_terms(seed):
    rng = np.random.default_rng(seed)
    for width in WIDTHS:
        shape, axis = random_shape(rng, rng.choice([1, 5, 33, 200, 1023, 4100, 40_001]), 200_000)
        x, y = (in_random_layout(rng, rng.integers(-99, 100, shape)) for _ in "xy")
        center = bool(rng.integers(2))
        with random_settings(rng):
            actual = ax.evaluate("sum(x*y, axis, window=width, center=center, min_count=1) - y")
        assert_same(actual, window_sums(x * y, width, center, axis) - y)


@pytest.mark.parametrize("width", WIDTHS)
def test_a_window_keeps_the_order_of_its_terms(width):
    rng = np.random.default_rng(width)
    shape, axis = random_shape(rng, 400, 4000)
    x, center = rng.integers(0, 100, shape), bool(width % 2)
    actual = np.moveaxis(ax.reduce(**HASH, window=width, center=center, axis=axis, x=x), axis, 0)
    starts, ends = window_bounds(400, width, center)
    for place in (0, 399, *rng.integers(400, size=12)):
        assert_same(actual[place], hash_of(np.moveaxis(x, axis, 0)[starts[place] : ends[place]]))


@pytest.mark.parametrize(
    "shape, width", [((1_200_000,), 300_007), ((1_200_000,), 262_145), ((9000, 70), 2500)]
)
def test_windows_too_wide_to_keep_their_segments(shape, width):
    x = np.random.default_rng(0).integers(-99, 100, shape)
    assert_same(ax.reduce(0, "a + b", "x", window=width, axis=0), window_sums(x, width, False))


@pytest.mark.parametrize(
    "shape, axis, width",
    [(LARGE, 0, 1000), (700_001, 0, 150_000), ((3000, 90), 0, 50), ((200, 700), 1, 7)],
)
def test_bits_do_not_depend_on_threads_or_machine_code(shape, axis, width):
    x = random_array(shape)
    text = "mean(x, axis, window=w), var(x, axis, window=w)"
    first, *others = at_each_thread_count(lambda: ax.evaluate(text, x=x, axis=axis, w=width))
    for other in others:
        assert_same(other, first)


def with_gaps(length, seed=0):
    x = random_array(length, seed=seed)
    x[np.random.default_rng(seed).random(length) < 0.1] = np.nan
    x[100:140] = np.nan
    return x


@pytest.mark.parametrize("name", ["sum", "mean", "min", "max", "var", "std"])
@pytest.mark.parametrize(
    "width, min_count, center",
    [(5, None, False), (36, 3, True), (35, 1, True), (900, 1, False), (8, 0, False)],
)
def test_the_nan_forms_are_pandas(name, width, min_count, center):
    x = with_gaps(600)
    rolling = pd.Series(x).rolling(width, min_count, center=center)
    expected = getattr(rolling, name)(**({"ddof": 0} if name in ("var", "std") else {}))
    actual = ax.evaluate(f"nan{name}(x, window=width, min_count=min_count, center=center)")
    power = 2 if name == "std" else 1  # a root magnifies what pandas' subtractions leave of a zero
    np.testing.assert_allclose(actual**power, expected**power, atol=1e-12)


@pytest.mark.parametrize("name", ["sum", "mean", "min", "max", "var", "std"])
def test_the_nan_forms_are_bottlenecks(name):
    x = with_gaps(3000).reshape(1000, 3)
    expected = getattr(bottleneck, f"move_{name}")(x, 50, min_count=20, axis=0)
    actual = ax.evaluate(f"nan{name}(x, window=50, min_count=20, axis=0)")
    np.testing.assert_allclose(actual, expected, atol=1e-12)


NAMES = """sum prod mean var std min max any all count_nonzero
nansum nanprod nanmean nanvar nanmin nanmax"""


@pytest.mark.parametrize("name", NAMES.split())
@pytest.mark.parametrize("dtype", ["?", "i1", "u8", "f2", "f4", "f8", "g", "c16"])
def test_each_window_is_numpys_reduction_of_it(name, dtype):
    x = random_array(45, dtype)
    if x.dtype.kind in "fc":
        x[20] = np.nan
    with warnings.catch_warnings(action="ignore"):
        expected = np.array([getattr(np, name)(x[max(end - 4, 0) : end]) for end in range(1, 46)])
    check = (
        assert_same if expected.dtype.kind in "biu" else functools.partial(assert_close, scale=1)
    )
    check(ax.evaluate(f"{name}(x, window=4, min_count=1)"), expected)
    expected = expected.astype("f8") if expected.dtype.kind in "biu" else expected
    expected[:3] = np.nan
    if name.startswith("nan") and x.dtype.kind in "fc":
        expected[20:24] = np.nan
    actual = ax.evaluate(f"{name}(x, window=4)")
    assert actual.dtype == expected.dtype
    assert (np.isnan(actual) == np.isnan(expected)).all()
    assert_close(actual[~np.isnan(actual)], expected[~np.isnan(actual)], scale=1)


@pytest.mark.parametrize("name", ["argmax", "argmin", "nanargmax"])
def test_the_arg_forms_give_a_position_along_the_whole_axis(name):
    x = np.round(with_gaps(300))
    expected = np.full(300, -1)
    for end in range(35, 301):
        if name != "nanargmax" or np.isfinite(x[end - 35 : end]).sum() >= 35:
            expected[end - 1] = end - 35 + getattr(np, name)(x[end - 35 : end])
    assert_same(ax.evaluate(f"{name}(x, window=35)"), expected)


@pytest.mark.parametrize("odd", [1e300, np.inf, np.nan])
@pytest.mark.parametrize("name", ["sum", "mean", "std", "max"])
def test_one_odd_value_affects_only_the_windows_that_hold_it(odd, name):
    x = random_array(10_000)
    expected = ax.evaluate(f"{name}(x, window=100)")
    x[5000] = odd
    actual = ax.evaluate(f"{name}(x, window=100)")
    assert not (abs(actual[5000:5100]) < 1e100).any()
    assert_same(np.delete(actual, np.s_[5000:5100]), np.delete(expected, np.s_[5000:5100]))


@pytest.mark.parametrize("dtype, mean", [("f8", 1e12), ("f4", 1e5)])
def test_a_variance_stays_accurate_with_a_large_mean(dtype, mean):
    x = (random_array(3000) + mean).astype(dtype)
    expected = sliding_window_view(x.astype("g") - mean, 200).var(axis=1).astype(dtype)
    assert_close(ax.evaluate("var(x, window=200)")[199:], expected, 16)
    assert not ax.evaluate("var(x, window=200, min_count=1)", x=np.full(3000, 0.1)).any()


def test_a_window_longer_than_the_data():
    x = np.arange(1.0, 4)
    assert np.isnan(ax.evaluate("mean(x, window=10**15)")).all()
    assert_same(ax.evaluate("mean(x, window=10**15, min_count=2)"), [np.nan, 1.5, 2])
    assert_same(ax.evaluate("sum(x, window=10**15, min_count=1, center=True)"), [6.0, 6, 6])
    assert_same(ax.reduce(10, "a + b", "x", window=4), [11.0, 13, 16])
    assert_same(ax.evaluate("max(x[:0], window=2)"), x[:0])


def test_where_leaves_terms_out():
    x, m = np.arange(6.0), np.array([1, 0, 0, 1, 1, 0], bool)
    assert_same(ax.evaluate("mean(x, window=2, where=m, min_count=1)"), [0, 0, np.nan, 3, 3.5, 4])


def test_a_product_is_kept_in_range():
    x = np.tile([1e-300, 1e200, 1e200, 1e-100], 50)
    assert_close(ax.evaluate("prod(x, window=40)")[39::4], np.ones(41), 64)


@pytest.mark.parametrize("center", [False, True])
def test_a_combiner_that_does_not_associate_runs_in_order(center):
    x = np.random.default_rng(0).integers(0, 9, (50, 2))
    bounds = zip(*window_bounds(50, 6, center))
    expected = [functools.reduce(lambda a, b: (2 * a + b) % MODULUS, x[a:b], 1) for a, b in bounds]
    with pytest.warns(ax.ReductionWarning, match="not associative"):
        actual = ax.reduce(1, f"(2*a + b) % {MODULUS}", "x", window=6, axis=0, center=center)
    assert_same(actual, np.array(expected))


@pytest.mark.parametrize(
    "name", ["sum", "mean", "std", "max", "argmin", "nanmean", "nanmax", "nansum", "any"]
)
@pytest.mark.parametrize("dtype", ["i2", "f8"])
def test_a_reduction_of_a_sliding_view_becomes_a_window(name, dtype):
    x = with_gaps(1500) if dtype == "f8" else random_array(1500, dtype)
    v = sliding_window_view(x.reshape(3, 500), 30, axis=1)
    with warnings.catch_warnings(action="ignore"):
        expected = getattr(np, name)(v, axis=-1)
    assert "window over" in ax.explain(f"{name}(v, axis=-1)")
    check = (
        assert_same if expected.dtype.kind in "bi" else functools.partial(assert_close, scale=10)
    )
    check(ax.evaluate(f"{name}(v, axis=-1)"), expected)


def test_windows_of_one_width_share_a_pass_with_what_uses_them():
    plan = ax.explain("(p - mean(p, window=20)) / std(p, window=20)", p=np.ones(LARGE))
    assert plan.count("pass ") == 1


def test_out_may_be_the_operand():
    x = random_array(LARGE, "i8")
    expected = window_sums(x, 100, True)
    assert_same(ax.reduce(0, "a + b", "x", window=100, center=True, out=x), expected)


def test_a_keyword_that_the_text_uses_is_an_operand():
    x = np.arange(4.0)
    assert ax.reduce(0, "a + b", "x*window + center", window=x, center=1) == 18
    assert ax.reduce(0, "a + b", window=x) == 6


@pytest.mark.parametrize(
    "text, error, message",
    [
        ("mean(x, window=0)", ValueError, "at least 1"),
        ("mean(x, window=2.0)", TypeError, "window must be an integer"),
        ("mean(m, window=2)", ValueError, "axis="),
        ("mean(m, window=2, axis=(0, 1))", ValueError, "one axis"),
        ("mean(x, window=2, min_count=3)", ValueError, "from 0 to the window"),
        ("mean(x, min_count=1)", TypeError, "needs window="),
        ("mean(x, center=True)", TypeError, "needs window="),
        ("mean(x, window=2, by=x > 0)", TypeError, "together"),
    ],
)
def test_bad_options_are_named(text, error, message):
    with pytest.raises(error, match=message):
        ax.evaluate(text, {"x": np.ones(4), "m": np.ones((4, 4))})


@pytest.mark.parametrize("width", [100, 1000, 4096])
def test_a_sliding_sum_is_within_the_bound_of_pairwise_summation(width):
    x = np.full(9000, 0.1, "f4")
    exact = width * np.float64(x[0])
    ours = ax.evaluate("sum(sliding_window_view(x, width), axis=-1)")
    numpys = sliding_window_view(x, width).sum(axis=-1)
    assert abs(ours - exact).max() <= abs(numpys - exact).max() + 2 * np.spacing(numpys[0])
