"""An access under a condition on its indices leaves the ranges alone."""

import numpy as np
import pytest

import arrexpr as ax

from support import LARGE, LAYOUTS, assert_same, random_array


@pytest.mark.parametrize("size", [1, 2, 4, LARGE])
@pytest.mark.parametrize(
    "text",
    [
        "d[i] = x[i] - x[i-1] if i > 0 else 0",
        "d[i] = 0 if i == 0 else x[i] - x[i-1]",
        "d[i] = i ? x[i] - x[i-1] : 0",
        "d[i] = x[i] - (x[i-1] if i > 0 else x[i])",
        "d[i] = where(i > 0, x[i] - x[i-1], 0)",
        "d[i] = x[i] - np.where(i < 1, x[i], x[i-1])",
        "inside = i > 0; d[i] = x[i] - x[i-1] if inside else 0",
        "t = x[i] - x[i-1] if i > 0 else 0; d[i] = t",
        "d[i] = x[i] - x[i-1] if i > 0 and x[i-1] == x[i-1] else 0",
        "d[i] = 0 if i == 0 or x[i-1] > inf else x[i] - x[i-1]",
        "d[i] = x[i] - x[i-1] if 0 < i < inf + x[i-1] else 0",
        "d[i] = x[i] - x[(i-1) % x.size] if i > 0 else 0",
    ],
)
def test_a_difference_keeps_its_first_element(text, size):
    x = np.arange(float(size)) ** 2
    expected = np.diff(x, prepend=0)
    assert_same(ax.loop(text, x=x), expected)
    assert_same(ax.loop(text, x=x, d=np.full(size, 7.0)), expected)


@pytest.mark.parametrize(
    ("text", "size", "expected"),
    [
        ("y[i] = x[i-1] if i > 0 else 0", 4, [0.0, 1.0, 2.0, 3.0]),
        ("y[i] = x[i] if i < 4 else z[i-4]", 8, [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]),
        ("y[i] = x[i-2] if 2 <= i < 6 else -1", 7, [-1.0, -1.0, 1.0, 2.0, 3.0, 4.0, -1.0]),
    ],
)
def test_a_range_that_is_left_open_is_asked_for(text, size, expected):
    arrays = {"x": np.arange(1.0, 5.0), "z": np.arange(5.0, 9.0)}
    with pytest.raises(ValueError, match=r"give ranges=\{'i'"):
        ax.loop(text, local_dict=arrays)
    assert_same(ax.loop(text, local_dict=arrays, ranges={"i": range(size)}), expected)
    assert_same(ax.loop(text, local_dict=arrays, y=np.empty(size)), expected)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(1, 1), (3, 2), (70, 301)])
def test_boundary_rules_on_two_axes(layout, shape):
    u = LAYOUTS[layout](random_array(shape, "i8"))
    padded = np.pad(u.astype(int), 1)
    text = """v[i,j] = (u[i,j] + (u[i-1,j] if i > 0 else 0) + (u[i,j+1] if j < m-1 else 0)
                        + (u[i+1,j-1] if i < n-1 and j > 0 else 0))"""
    expected = u + padded[:-2, 1:-1] + padded[1:-1, 2:] + padded[2:, :-2]
    assert_same(ax.loop(text, u=u, n=shape[0], m=shape[1]), expected)
    assert "lookup" not in ax.explain(ax.loop, text, u=u, n=shape[0], m=shape[1])


@pytest.mark.parametrize("size", [9, 5000])
@pytest.mark.parametrize("width", [3, 7])
@pytest.mark.parametrize(
    "terms", ["x[i+k-h]*w[k] if 0 <= i+k-h < n else 0", "x[i+k-h]*w[k], where=0 <= i+k-h < n"]
)
def test_a_convolution_pads_with_zeros(terms, size, width):
    x, w = random_array(size, "i8"), random_array(width, "i8", seed=1)
    found = ax.loop(f"y[i] = sum({terms})", x=x, w=w, y=np.empty_like(x), n=size, h=width // 2)
    assert_same(found, np.correlate(x, w, "same"))


def test_reductions_and_other_types_under_a_condition():
    x, words = np.array([1.0, 4.0, 9.0]), np.array(["a", "a", "b"])
    assert_same(ax.loop("s = sum(x[i] - x[i-1] if i > 0 else 100)"), 108.0)
    assert_same(ax.loop("y[i] = i == 0 or s[i] != s[i-1]", s=words), [True, False, True])
    assert_same(ax.loop("y[i] = z[i-1] if i else z[i]", z=x * 1j), [1j, 1j, 4j])


def test_a_condition_on_data_or_on_another_index_still_shrinks_the_range():
    x, c = np.array([1.0, 4.0, 9.0, 16.0]), np.array([0, 1, 0, 1])
    assert_same(ax.loop("y[i] = x[i+1] if c[i] else 0", x=x, c=c), [0.0, 9.0, 0.0])
    text = "y[j] = sum(x[i+1] - x[i], where=c[i] == j)"
    assert_same(ax.loop(text, x=x, c=c, ranges={"j": range(2)}), [10.0, 5.0])


@pytest.mark.parametrize("size", [5, LARGE])
@pytest.mark.parametrize(
    "right",
    [
        "x[i+1] if i > 0 else 0",
        "where(i < 2, x[i-1], 0)",
        "sum(x[i+k] if k < 2 else 0)",
        "sum(x[i+k], where=k > 0)",
    ],
)
def test_an_access_that_its_condition_lets_out_of_bounds_fails_and_writes_nothing(right, size):
    x, y = np.ones(size), np.zeros(size)
    ranges = {"k": range(3)} if "k" in right else {}
    with pytest.raises(IndexError, match=r"x\[i.*out of bounds where its condition holds"):
        ax.loop(f"y[i] = 1; y[i] += {right}", x=x, y=y, ranges=ranges)
    assert not y.any()


def test_a_temporary_does_not_take_a_boundary_rule_its_element():
    x = np.array([1.0, 4.0, 9.0])
    with pytest.raises(ValueError, match="write its subscripts under the condition"):
        ax.loop("t = x[i+1] - x[i]; d[i] = t if i < 2 else 0", x=x, d=np.empty(3))
    assert_same(ax.loop("d[i] = x[i+1] - x[i] if i < 2 else 0", x=x, d=np.empty(3)), [3.0, 5, 0])


def test_strings_with_missing_values_are_compared_element_by_element():
    s = np.array([None, "None", "a"], np.dtypes.StringDType(na_object=None))
    assert_same(ax.loop("y[i] = s[i] == 'None'", s=s), s == "None")
