"""Under `where`, a map goes round the elements that it is not to write."""

import numpy as np
import pytest

import arrexpr as ax

from support import assert_close, assert_same, configured, random_array, stepped


@pytest.mark.parametrize("share", [0, 0.0005, 0.02, 0.5, 1])
@pytest.mark.parametrize("threads", [1, 3])
def test_just_the_selected_elements_are_written(share, threads):
    size = 120_000
    x, mask = random_array(size), np.random.default_rng(0).random(size) < share
    mask[[0, -1]] = share > 0
    with configured(threads=threads):
        for out in (np.zeros(size), stepped(np.zeros(size), 2), np.zeros(size, ">f8")):
            ax.evaluate("arcsinh(x[::-1])", out=out, where=mask)
            assert_close(out.astype("f8"), np.where(mask, np.arcsinh(x[::-1]), 0))
        first, second = x.copy(), np.zeros(size)
        ax.evaluate("first * 2, x + 1", out=(first, second), where=mask)
        assert_same(first, np.where(mask, x * 2, x))
        assert_same(second, np.where(mask, x + 1, 0))
        grid, rows = np.zeros((4, size // 2))[:, 1:], mask[1 : size // 2]
        ax.evaluate("1.0", out=grid, where=rows)
        assert_same(grid, np.broadcast_to(rows, grid.shape).astype(float))
        flags = mask.copy()
        ax.evaluate("x > 0", out=flags, where=flags)
        assert_same(flags, mask & (x > 0))
