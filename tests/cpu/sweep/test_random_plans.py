"""Fixed formulas in exact arithmetic, over random shapes, axes, strides and overlaps."""

import math

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import arrexpr as ax

from support import LAYOUTS, assert_same, configured, random_array

# On both sides of the widths of vectors, lanes, tiles and leaves.
EXTENTS = (1, 2, 3, 5, 8, 15, 16, 17, 31, 32, 33, 64, 65, 127, 257, 513, 1025, 2049, 8193, 33_000)
MOST_ELEMENTS = 300_000
CHAINS = (
    "np.sum(x*y, **along)",
    "x - np.max(x + y, **along, keepdims=True)",
    "(x - np.min(x, **along, keepdims=True)) * np.sum(y + x, **along, keepdims=True)",
    "np.sum((x - np.max(x, **along, keepdims=True)) * y, **along)",
    "np.sum(np.gcd(np.int64(x), 6) % 5, **along, keepdims=True) + np.gcd(np.int64(x), 6) % 5",
    "np.max(np.sum(x*y, **along)) + np.min(x + y, **along)",
    "np.sum(x + y, **along).T",
    "np.sum(x, **along, keepdims=True)[::-1] + x",
    "np.count_nonzero(x > y, **along), np.any(x*y > 70, **along), np.min(x - y, **along)",
    "np.argmax(x + y, axis=first), np.argmin(x), x + y",
)
seeds = given(st.randoms(use_true_random=True))


def random_shape(rng):
    shape = []
    for _ in range(rng.randint(1, 5)):
        fitting = [n for n in EXTENTS if n * math.prod(shape) <= MOST_ELEMENTS]
        shape.append(rng.choice(fitting))
    return tuple(rng.sample(shape, len(shape)))


def random_axes(rng, rank):
    return tuple(rng.sample(range(rank), rng.randint(1, rank)))


def rearranged(rng, array):
    """The same values with the axes in a random order in memory, and in a random layout."""
    order = rng.sample(range(array.ndim), array.ndim) if rng.random() < 0.5 else range(array.ndim)
    layout = LAYOUTS[rng.choice((*LAYOUTS, "contiguous", "contiguous", "contiguous"))]
    return layout(np.ascontiguousarray(array.transpose(order))).transpose(np.argsort(order))


def random_pair(rng, shape, dtype):
    smaller = tuple(1 if rng.random() < 0.2 else n for n in shape)
    arrays = (random_array(s, "i8", rng.randrange(99)).astype(dtype) for s in (shape, smaller))
    return tuple(rearranged(rng, array) for array in arrays)


def random_settings(rng):
    return configured(
        threads=rng.choice((1, 2, 3)), tile_size=rng.choice((0, 64, 512)), jit=rng.random() < 0.7
    )


@settings(max_examples=150)
@seeds
def test_chains_of_reductions(rng):
    shape = random_shape(rng)
    x, y = random_pair(rng, shape, rng.choice(("i8", "i4", "i2", "f8")))
    axes = random_axes(rng, len(shape))
    text, scope = rng.choice(CHAINS).replace("**along", f"axis={axes}"), {"first": axes[0]}
    scope |= {"x": x, "y": y}
    with random_settings(rng):
        results = ax.evaluate(text, scope)
    np.testing.assert_equal(results, eval(text, {"np": np}, scope), text)


@settings(max_examples=100)
@seeds
def test_combining_in_order(rng):
    shape = random_shape(rng)
    x, y = random_pair(rng, shape, "i8")
    axes = random_axes(rng, len(shape))
    # A polynomial hash, as (scale, value): every element's place counts.
    with random_settings(rng):
        value = ax.reduce(
            (1, 0), "a[0]*b[0], a[1]*b[0] + b[1]", "3, x*y + i", post="a[1]", axis=axes, x=x, y=y
        )
    terms = x * y + np.arange(x.size).reshape(shape)
    terms = np.moveaxis(terms, sorted(axes), range(-len(axes), 0))
    terms = terms.reshape(*terms.shape[: -len(axes)], -1)
    assert_same(value, terms @ 3 ** np.arange(terms.shape[-1])[::-1])


def random_window(rng, storage, shape):
    """A view of that shape, somewhere in `storage`, whose elements are distinct."""
    order, step = rng.choice((1, 1, -1)), rng.choice((1, 1, 2))
    start = rng.choice((0, 0, 1, shape[-1], math.prod(shape) // 2))
    flat = storage[start::step][: math.prod(shape)]
    view = flat.reshape(shape) if order == 1 else flat.reshape(shape[::-1]).T
    return np.flip(view, rng.randrange(len(shape))) if rng.random() < 0.2 else view


@settings(max_examples=150)
@seeds
def test_out_overlapping_the_inputs(rng):
    shape = random_shape(rng)
    storage = np.arange(3 * math.prod(shape) + 1) % 1009
    x, y, out = (random_window(rng, storage, shape) for _ in range(3))
    x = rng.choice((x, out))
    text = rng.choice(
        (
            "x*3 + y",
            "x*3 + 1",
            "np.gcd(x, 12) + x",
            "x + y[:1] + y[..., -1:]",
            "x - np.max(x, axis=-1, keepdims=True)",
            "x - np.sum(y, axis=-1, keepdims=True)",
            "np.sum(x, axis=0) + y",
            "storage[x] + y[::-1]" if storage.size > 1009 else "y[::-1]",
        )
    )
    scope = {"x": x, "y": y, "storage": storage}
    mask = rng.choice((True, True, x % 3 == 0))
    before, result = storage.copy(), eval(text, {"np": np}, scope).copy()
    np.copyto(out, result, where=mask)
    expected, storage[:] = storage.copy(), before
    with random_settings(rng):
        ax.evaluate(text, scope, out=out, where=mask)
    assert_same(storage, expected)
