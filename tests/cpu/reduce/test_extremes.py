"""Folds that first run without their tests for NaN still follow NumPy's rule."""

import numpy as np
import pytest

import arrexpr as ax

from support import assert_same, configured, random_array

FORMULAS = ["min(a)", "max(abs(a - b))", "min(a), max(a)", "argmax(a*b)", "argmin(a)", "nanmax(a)"]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("text", FORMULAS)
def test_one_nan_is_found_wherever_it_lies(text, dtype):
    for place in [None, 0, 31, 32, 479, 480, 511, 512, 8191, 8192, 19_967, 19_999]:
        a, b = random_array(20_000, dtype), random_array(20_000, dtype, 1)
        if place is not None:
            a[place] = np.nan
        assert_same(ax.evaluate(text), eval(text, vars(np) | {"a": a, "b": b}))


def test_a_nan_that_the_fold_makes_is_found():
    a, b = random_array(4096), random_array(4096, seed=1)
    a[700] = b[700] = np.inf
    assert np.isnan(ax.evaluate("max(a - b)", a=a, b=b))
    assert ax.evaluate("argmin(a - b)", a=a, b=b) == 700


def test_ties_between_zeros_fall_as_without_machine_code():
    a = np.copysign(0.0, random_array((40, 1024)))
    text = "min(a, axis=1), max(a, axis=1), argmax(a, axis=1)"
    with configured(jit=False):
        expected = ax.evaluate(text, a=a)
    assert_same(ax.evaluate(text, a=a), expected)
