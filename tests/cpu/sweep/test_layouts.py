"""Any arrangement of memory gives NumPy's values, whatever the tile size."""

import math
import re

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import arrexpr as ax

from support import assert_same, configured, random_array, unaligned

TILE_SIZES = (0, 1, 24, 64, 512, 1000, 8192, 2**62)
DTYPES = ("u1", "i2", "f4", "f8", "c16")


def random_shape(rng):
    """Up to 8 axes, of which one or two are long enough for vectors and for several tiles."""
    shape = rng.integers(1, 5, rng.integers(1, 9))
    for axis in rng.integers(len(shape), size=2):
        shape[axis] = 1
        shape[axis] = rng.integers(1, min(300, 40_000 // math.prod(shape)) + 2)
    return tuple(shape.tolist())


def random_view(rng, shape, dtype, broadcasts=True):
    """A view with permuted, stepped and reversed axes, and the array that it looks into."""
    shape = [1 if broadcasts and rng.random() < 0.15 else extent for extent in shape]
    order = rng.permutation(len(shape)) if rng.random() < 0.7 else np.arange(len(shape))
    steps = rng.choice([1, 1, 1, -1], len(shape))
    steps[rng.integers(len(shape))] *= rng.choice([1, 1, 1, 2, 3, 4, 5])
    dtype = np.dtype(dtype).newbyteorder("S" if rng.random() < 0.15 else "=")
    extents = [shape[axis] * abs(steps[axis]) for axis in order]
    base = rng.integers(0, 120, extents, dtype="u1").astype(dtype)
    base = unaligned(base) if rng.random() < 0.1 else base
    return base.transpose(np.argsort(order))[tuple(slice(None, None, s) for s in steps)], base


@pytest.mark.parametrize("tile_size", TILE_SIZES)
def test_random_permutations_steps_signs_and_broadcasts_equal_numpy(tile_size):
    rng = np.random.default_rng(tile_size)
    with configured(threads=2, tile_size=tile_size):
        for _ in range(50):
            shape, dtype = random_shape(rng), rng.choice(DTYPES)
            a, b, c = (
                random_view(rng, shape, each)[0] for each in (dtype, dtype, rng.choice(DTYPES))
            )
            assert_same(ax.evaluate("a - b + c"), a - b + c)
            a = np.broadcast_to(a, shape)
            assert ax.ascontiguousarray(a).tobytes() == a.tobytes()


@pytest.mark.parametrize("tile_size", TILE_SIZES)
@pytest.mark.parametrize(("text", "formula"), [("a", np.copy), ("a + a", lambda a: a + a)])
def test_an_output_of_any_layout_gets_its_own_elements_and_no_others(tile_size, text, formula):
    rng = np.random.default_rng(tile_size + len(text))
    with configured(threads=2, tile_size=tile_size):
        for _ in range(30):
            shape, dtype = random_shape(rng), rng.choice(DTYPES)
            a = random_view(rng, shape, dtype)[0]
            out, base = random_view(rng, shape, dtype, broadcasts=False)
            before = base.copy()
            out[...] = formula(a)
            expected = base.copy()
            base[...] = before
            ax.evaluate(text, a=a, out=out)
            np.testing.assert_array_equal(base, expected)


@pytest.mark.parametrize("tile_size", [0, 64, 512])
def test_an_output_may_be_an_input_beside_a_transposed_one(tile_size):
    a, b = random_array((300, 700)), random_array((700, 300), seed=1)
    expected = a + b.T
    with configured(tile_size=tile_size):
        assert_same(ax.evaluate("a + b.T", out=a), expected)


@pytest.mark.parametrize(("width", "tile_size"), [(4096, 512), (4099, 64), (4099, 0), (67, 512)])
def test_rows_that_bypass_the_caches_are_whole_and_stay_inside_their_array(width, tile_size):
    streamed_bytes = min(ax.info()["caches"]["l3"], 64 << 20)
    height = streamed_bytes // (8 * width) + 3
    a = np.arange(width, dtype="i8") << 32
    b = np.arange(width * height, dtype="i4").reshape(width, height)
    padded = np.full((height + 2, width + 8), -1)
    out = padded[1:-1, 3 : 3 + width]
    with configured(threads=2, tile_size=tile_size):
        ax.evaluate("a + b.T", out=out)
    out -= a
    out -= np.arange(width) * height
    assert (out == np.arange(height)[:, None]).all()
    out[...] = -1
    assert (padded == -1).all()


def tile_of(text, **operands):
    found = re.search(r"tile: \((.*?),?\)", ax.explain(text, **operands))
    return tuple(map(int, found[1].split(",")))


@pytest.mark.parametrize(
    ("height", "width", "dtype", "edge"),
    [
        (50_000, 50_000, "f8", 128),
        (50_000, 50_000, "f4", 128),
        (50_000, 50_000, "i2", 64),
        (24, 4000, "f8", 64),  # a tile that held whole rows would take more of them
    ],
)
def test_a_tile_has_its_edge_across_or_half_for_narrow_or_cached_elements(
    height, width, dtype, edge
):
    size = np.dtype(dtype).itemsize
    # explain reads no element, so these need no memory behind them.
    a = as_strided(np.empty(1, dtype), (height, width), (width * size, size))
    b = as_strided(np.empty(1, dtype), (width, height), (height * size, size))
    with configured(threads=1, tile_size=128):
        rows, run = tile_of("a + b.T", a=a, b=b)
    assert rows * size == edge
    assert run >= 16 * rows


def test_size_zero_turns_tiling_off():
    with configured(tile_size=0):
        assert tile_of("a + b.T", a=np.empty((20, 50_000)), b=np.empty((50_000, 20)))[0] == 1


@pytest.mark.parametrize("count", [1, 40])
def test_a_huge_size_is_cut_to_the_scratch_allowed(count):
    a = np.empty((2000, 2000))
    transposed = {f"b{k}": np.empty((2000, 2000)).T for k in range(count)}
    text = " + ".join(["a", *transposed])
    with configured(tile_size=2**62):
        tile = tile_of(text, a=a, order="C", **transposed)
    assert math.prod(tile) * a.itemsize <= 512 << 10
    assert min(tile) > 1


def test_a_short_last_axis_joins_the_run():
    rows, columns = tile_of("a + b", a=np.empty((100_000, 3)), b=np.empty(3))
    assert columns == 3
    assert rows >= 64


@pytest.mark.parametrize("leads", [(0, 0), (64, 128), (2048, 1024), (8, 2048)])
def test_several_large_outputs_are_whole_wherever_they_lie_in_their_pages(leads):
    def placed(offset):
        array = np.zeros(5_000_000 + 512)
        return array[(offset - array.ctypes.data) % 4096 // 8 :][:5_000_000]

    a = placed(0)
    a[:] = np.arange(a.size)
    assert_same(ax.evaluate("a + 1, a*a", out=tuple(map(placed, leads))), (a + 1, a * a))
