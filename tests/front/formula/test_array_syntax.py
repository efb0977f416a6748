"""Products, methods, lists and `in`, against the same text run by Python."""

import numpy as np
import pytest

import arrexpr as ax

from support import assert_same, random_array

SCOPE = {
    "a": random_array((4, 4), "i8") + 20.0,
    "b": random_array((4, 4), "i4", 1),
    "x": np.array([3.0, 4.0, 12.0, 84.0]),
    "k": np.array([0, 7, 2, -9]),
    "n": np.int64(4),
}


@pytest.mark.parametrize(
    "text",
    [
        "2*a @ b.T + a.mT @ x",
        "-x @ a ** 2 @ x * a.ndim",
        "a @ [1, 0, 0, 2]",
        "a.sum(axis=0) - b.max(1) + b.min(0, keepdims=True)",
        "(a*b).reshape(-1, 2).T.copy().clip(0, max=90)",
        "a.reshape(n // 2, -1).dot(ones(2*n))",
        "x[[0, 2]] + a[[1, 0], [3, 3]] + a[1:3, [0]]",
        "sum([a, b], axis=0) * [1, 2, 3, 4]",
        "abs([x, -x])[1]",
        "linalg.norm(x) + np.linalg.norm(x[:2], ord=1)",
    ],
)
def test_text_means_what_it_does_in_python(text):
    assert_same(ax.evaluate(text, SCOPE), eval(text, vars(np) | {"np": np} | SCOPE))


def test_in_tests_each_element():
    b = SCOPE["b"]
    assert_same(ax.evaluate("b in (1, -3, n)", SCOPE), np.isin(b, [1, -3, 4]))
    assert_same(ax.evaluate("(b + 1 not in [2, 5]) & (b > 0)"), ~np.isin(b, [1, 4]) & (b > 0))
    assert_same(ax.evaluate("not b in ()"), np.ones((4, 4), bool))
    assert_same(ax.evaluate("s in ('a', 'bc')", s=np.array(["a", "b", "bc"])), [True, False, True])


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("a @ x[:3]", ValueError, "matmul|@"),
        ("a @ 2", ValueError, "matmul|@"),
        ("a.sum(axes=0)", TypeError, "unexpected keyword argument 'axes'"),
        ("(2).sum()", TypeError, "a number has no method sum"),
        ("[x, x].T", TypeError, "a list has no attribute T"),
        ("[x, x].astype(int8)", TypeError, "a list has no attribute astype"),
        ("sum([1, 2] * 2)", TypeError, "only beside an array"),
        ("sum([x, a])", ValueError, "makes no array"),
        ("x in 3", TypeError, "looks for elements"),
        ("linalg.inv(a)", ax.UnknownNameError, "call it outside"),
        ("linalg.nrom(a)", ax.UnknownNameError, "did you mean 'linalg.norm'"),
    ],
)
def test_mistakes_are_named(text, error, message):
    with pytest.raises(error, match=message):
        ax.evaluate(text, SCOPE)


def test_a_conditions_shape_does_not_reach_into_a_product_or_a_list():
    a, x, k = SCOPE["a"], SCOPE["x"], SCOPE["k"] % 4
    assert_same(ax.evaluate("x[k] @ a if a > 20 else 0"), np.where(a > 20, x[k] @ a, 0))
    found = ax.evaluate("[x[k], x] if a[:2] > 20 else 0")
    assert_same(found, np.where(a[:2] > 20, [x[k], x], 0))


@pytest.mark.parametrize("term", ["a @ b + a", "a.T - a", "flip(a * b, 0) + a[1]", "a[::-1] * b"])
@pytest.mark.parametrize("picked", [None, range(3, 14, 2)])
def test_a_map_may_use_whole_arrays(term, picked):
    values = eval(term, vars(np) | SCOPE).ravel()[picked or slice(None)]
    assert ax.reduce(0, "a + b", term, range=picked, local_dict=SCOPE) == values.sum()


def test_a_temporary_under_a_range_is_not_taken_for_its_whole_array():
    with pytest.raises(ax.ExpressionError, match="only the elements that are picked"):
        ax.reduce(0, "a + b", "t = 2*a; t @ b + a", range=range(4), local_dict=SCOPE)
