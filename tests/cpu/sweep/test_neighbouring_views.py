"""Views of one array that lie close together share a packer or a pointer."""

import numpy as np
import pytest

import arrexpr as ax

from support import LAYOUTS, assert_close, assert_same, configured, random_array

CHANNEL_FORMULAS = [
    "p[..., 0] + 2*p[..., 1]",
    "p[..., -1] - p[..., 0] * p[..., -2]",
    "p[1:, ..., 1] - p[:-1, ..., 0] * p[1:, ..., 0]",
    "p[::-1, ..., 1] * p[::-1, ..., 0] + p[..., 1]",
    "p[:1, ..., 0] * p[:1, ..., 1] + p[..., 0]",
]


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8", "c16", ">f4"])
@pytest.mark.parametrize("channels", [2, 3, 4, 7])
def test_any_choice_of_channels_equals_numpy(channels, dtype):
    every = " + ".join(f"{k + 1}*p[..., {k}]" for k in reversed(range(channels)))
    for shape in [(5,), (30_011,), (40, 3), (70, 300)]:
        p = random_array((*shape, channels), "i1" if dtype == "c16" else dtype).astype(dtype)
        for text in [every, *CHANNEL_FORMULAS]:
            expected = eval(text, {"p": p})
            np.testing.assert_array_equal(ax.evaluate(text, p=p), expected, strict=True)


def test_steps_that_share_elements_are_no_channels_of_each_other():
    x = random_array(20_001)
    assert_same(ax.evaluate("x[:-2:2] - x[1::2]*x[2::2]"), x[:-2:2] - x[1::2] * x[2::2])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("channels", [2, 3, 4])
def test_short_rows_reduce_in_the_pass_that_uses_them(channels, layout):
    p = LAYOUTS[layout](random_array((70_001, channels)))
    assert ax.explain("sqrt(sum(p*p, axis=1))").count("pass ") == 1
    assert_same(ax.evaluate("sqrt(sum(p*p, axis=1))"), np.sqrt(sum((p * p).T)))
    assert_same(ax.evaluate("argmax(p, axis=1), min(p, axis=1)"), (p.argmax(1), p.min(1)))
    assert_same(ax.evaluate("p / sum(p, axis=1, keepdims=True)"), p / sum(p.T)[:, None])


@pytest.mark.parametrize("jit", [True, False])
@pytest.mark.parametrize("dtype", ["i1", "i4", "f4", "f8", "c8"])
@pytest.mark.parametrize(("height", "width"), [(1, 9), (3, 3), (5, 5), (7, 9), (1, 64)])
def test_a_filter_equals_the_sum_of_its_windows(height, width, dtype, jit):
    x = random_array((60, 203), "i1").astype(dtype)
    w = random_array((width, height), "i1", 1).astype(dtype).T
    windows = np.lib.stride_tricks.sliding_window_view(x, w.shape)
    with configured(jit=jit):
        y = ax.loop("y[i,j] = sum(x[i+k, j+m] * w[k,m])", x=x, w=w)
    np.testing.assert_array_equal(y, (windows * w).sum((2, 3)), strict=True)


def test_a_filter_in_several_steps_keeps_its_views_apart():
    x = random_array(5000)
    text = " + ".join(f"exp(x[{k}:{k - 12}])" for k in range(12))
    expected = sum(np.exp(x[k : k - 12]) for k in range(12))
    assert_close(ax.evaluate(text), expected)
    assert_close(ax.evaluate(f"sum({text})"), expected.sum())


@pytest.mark.parametrize("layout", ["contiguous", "stepped", "swapped"])
@pytest.mark.parametrize("rows", [14, 15, 16, 20, 21, 70])
def test_rows_that_are_accumulated_together_give_the_bits_of_one_at_a_time(rows, layout):
    a = LAYOUTS[layout](random_array((2, rows, 700), "f4"))
    column, row = random_array((rows, 1), "f4", 1), random_array(700, "f4", 2)
    assert_same(
        ax.evaluate("argmax(a, axis=1), min(a*row, axis=1)"), (a.argmax(1), (a * row).min(1))
    )
    together = ax.evaluate("sum(a*column + row, axis=1)")
    assert_close(together, (a * column + row).sum(1), scale=rows)
    with configured(jit=False):
        assert_same(ax.evaluate("sum(a*column + row, axis=1)"), together)
