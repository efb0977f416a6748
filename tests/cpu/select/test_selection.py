"""Masks as subscripts, against the same text in Python."""

import warnings

import numpy as np
import pytest
from parts import in_random_layout, random_settings, random_shape

import arrexpr as ax

from support import LARGE, NUMERIC_DTYPES, assert_close, assert_same, random_array


@pytest.mark.parametrize("density", [0, 0.002, 0.5, 1])
def test_any_layout_gives_the_elements_in_c_order(density):
    rng = np.random.default_rng(0)
    for length in [1, 31, 33, 700, 7300, LARGE]:
        shape, _ = random_shape(rng, length, 100_000)
        x, w = (in_random_layout(rng, rng.random(shape)) for _ in "xw")
        with random_settings(rng):
            actual = ax.evaluate("m = w < density; (x*w)[m], float32(x[m]), flatnonzero(m)")
            positions = ax.evaluate("nonzero(w < density)")
        m = w < density
        assert_same(actual, ((x * w)[m], np.float32(x[m]), np.flatnonzero(m)))
        assert_same(positions, np.nonzero(m))


@pytest.mark.parametrize("dtype", [*NUMERIC_DTYPES, "M8[D]", "U3"])
def test_every_dtype(dtype):
    x, m = (np.arange(500) % 99).astype(dtype), random_array(500, "?")
    assert_same(ax.evaluate("x[m]"), x[m])


TEXTS = """x[m]; x[m], x[~m]; x[m], x[m]; X[m]; X[:, c]; X[M]; X[m, 1]; X[m, 1:]; X[..., c]
X[m][:, c]; x[m], X[m]; X[m, k[m]]; X[:, [True, False, True]]; 2*x[m] + k[m]
x[m] + x[m][::-1]; x[m][x[m] > 0]; x[k > 1] - x[k > 1].size; X[m] * X[0]
np.cumsum(k[m]); np.concatenate((x[m], x[~m])); x[np.flatnonzero(m)]; X[np.nonzero(M)]
np.where(x[m] > 0, k[m], 0); np.clip(x[m], 0, 1); np.zeros_like(x[m])
np.divmod(k[m], 2); np.sum(k[m]); k[m].max(); x[m].min(); np.argmax(x[m])
np.count_nonzero(k[m]); X[m].max(axis=0); X[m].max(axis=1); X[:, c].min(axis=0)
np.min(X[m]); np.sum(k[m], keepdims=True); np.all(k[m]); 2**k[m & (k > 0)]
(k - 2)[m] @ k[m]; x[:0][m[:0]]; x[m] if True else x[m]; x[m].astype(int); x[m][None]
m[m]"""


@pytest.mark.parametrize("text", TEXTS.replace("\n", "; ").split("; "))
def test_text_means_what_it_means_in_python(text):
    X = random_array((40, 3))
    operands = {
        "x": X[:, 0],
        "X": X,
        "m": X[:, 1] > 0,
        "M": X > 0,
        "c": np.array([True, False, True]),
        "k": np.arange(40) % 3,
    }
    assert_same(ax.evaluate(text, operands), eval(text, {"np": np}, operands))


@pytest.mark.parametrize(
    "text",
    ["mean(x[m])", "std(x[m]**2)", "nanmax(log(x[m]))", "X[m].mean(axis=0)", "sum(x[m]*x[m])"],
)
def test_a_reduction_of_a_selection_stores_nothing(text):
    X = abs(random_array((5000, 3)))
    operands = {"x": X[:, 0], "X": X, "m": X[:, 1] > 1}
    assert "select over" not in ax.explain(text, operands)
    assert_close(ax.evaluate(text, operands), eval(text, vars(np), operands), 64)


def test_reductions_of_nothing():
    x = np.ones(5)
    with warnings.catch_warnings(action="ignore"):
        assert_same(
            ax.evaluate("sum(x[x < 0]), mean(x[x < 0])"), (np.float64(0), np.float64("nan"))
        )
    with pytest.raises(ValueError, match="selects no element"):
        ax.evaluate("max(x[x < 0])")
    assert ax.evaluate("max(x[x < 0], initial=-1)") == -1


def test_a_new_count_makes_no_new_plan():
    x = np.arange(100.0)
    ax.evaluate("2*x[x < top]", x=x, top=1.0)
    plans = ax._core.info()["plans_made"]
    for top in (0.0, 17.0, 100.0):
        assert_same(ax.evaluate("2*x[x < top]", x=x, top=top), 2 * x[x < top])
    assert ax._core.info()["plans_made"] == plans


def test_out_must_have_the_selected_length():
    x = np.arange(6.0)
    assert_same(ax.evaluate("x[x > 2]", out=x[:3]), [3.0, 4, 5])
    with pytest.raises(ValueError, match="does not fit"):
        ax.evaluate("x[x > 4]", out=x[:3])


def test_a_lookup_that_is_not_selected_does_not_fail():
    t, k = np.arange(3.0), np.array([0, 7, 2])
    assert_same(ax.evaluate("t[k[k < 3]]"), t[k[k < 3]])


@pytest.mark.parametrize("text", ["x[m]", "X[:, m]", "X[m, 0]", "x[X > 0]"])
def test_a_mask_of_another_shape_is_an_index_error(text):
    with pytest.raises(IndexError):
        ax.evaluate(text, {"x": np.ones(4), "X": np.ones((4, 4)), "m": np.ones(3, bool)})


def test_where_with_only_a_condition_is_nonzero():
    x = np.arange(12).reshape(3, 4) % 5
    assert_same(ax.evaluate("where(x > 2)"), np.where(x > 2))
    with pytest.raises(ValueError, match="'y' is missing"):
        ax.evaluate("where(x > 2, x)")


def test_a_mask_warns_once_although_it_is_counted_first():
    x = np.arange(5.0)
    with np.errstate(all="warn"), pytest.warns(RuntimeWarning, match="divide") as caught:
        assert_same(ax.evaluate("x[log(x) > 0]"), x[2:])
    assert len(caught) == 1
