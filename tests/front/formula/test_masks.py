"""What a condition rules out raises nothing, and lends its shape to nothing."""

import numpy as np
import pytest

import arrexpr as ax

from support import assert_same

TABLE, PICKS, FIRST_ROW = np.arange(4.0), np.array([[1, 3], [9, 9]]), np.array([True, False])
NAMES = {"table": TABLE, "picks": PICKS, "c": FIRST_ROW}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sum(table[picks], axis=1) if c else 0", [4.0, 0.0]),
        ("nanmean(table[picks.T], axis=0) if c else 0", [2.0, 0.0]),
        ("max(table[picks], axis=1, keepdims=True) if c[:, None] else 0", [[3.0], [0.0]]),
        ("sum(max(table[picks[:, None]], axis=2), axis=1) if c else 0", [3.0, 0.0]),
        ("nanargmax(picks if picks < 9 else nan, axis=1) if c else -1", [1, -1]),
    ],
)
def test_a_reduction_raises_only_for_the_results_that_are_taken(text, expected):
    assert_same(ax.evaluate(text, NAMES), expected)
    with pytest.raises((IndexError, ValueError), match=r"out of bounds|All-NaN"):
        ax.evaluate(text, NAMES | {"c": ~FIRST_ROW})


def test_so_does_one_in_a_loop():
    text = "v[i] = sum(table[picks[i,k]]) if c[i] else 0"
    assert_same(ax.loop(text, local_dict=NAMES), [4.0, 0.0])


def test_a_mask_does_not_shape_an_index_into_rows():
    rows, order, picks, c = (
        np.arange(12.0).reshape(4, 3),
        np.arange(4),
        np.arange(3),
        np.c_[1, 0, 1].T,
    )
    assert_same(ax.evaluate("rows[order[picks]] if c else 0"), np.where(c, rows[order[picks]], 0))
