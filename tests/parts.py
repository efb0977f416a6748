"""Plain definitions of scans, windows and groups, and the cases that every driver must take."""

import functools

import numpy as np

from support import LAYOUTS, configured

MODULUS = 1_000_003
# A polynomial hash: associative, exact, and different for any other order of its terms.
HASH = {
    "neutral": (1, 7),
    "expr": "a[0]*b[0] % M, (a[1]*b[0] + b[1]) % M",
    "map_expr": "31, x",
    "post": "a[1]",
    "stage2_args": {"M": MODULUS},
}


def hash_step(total, term):
    return (total * 31 + term) % MODULUS


def hash_of(terms):
    """Along the first axis."""
    return functools.reduce(hash_step, terms, np.full(terms.shape[1:], 7))


def window_bounds(length, width, center):
    """Where each position's window starts and ends."""
    ends = np.arange(length) + 1 + ((width - 1) // 2 if center else 0)
    return np.maximum(ends - width, 0), np.minimum(ends, length)


def random_shape(rng, length, elements=30_000):
    """A shape with an axis of that length among others of all kinds, and that axis."""
    others = []
    for _ in range(rng.integers(3)):
        extent = int(rng.choice([1, 2, 3, 9, 33, 70, 600, 2100]))
        if length * np.prod(others) * extent <= max(elements, 3 * length):
            others.append(extent)
    axis = int(rng.integers(len(others) + 1))
    return (*others[:axis], length, *others[axis:]), axis


def in_random_layout(rng, array):
    return LAYOUTS[rng.choice(list(LAYOUTS))](array)


def random_settings(rng):
    return configured(threads=int(rng.choice([1, 2, 3, 7])), jit=bool(rng.random() < 0.75))


def at_each_thread_count(function):
    """Its results, the last of them without machine code."""
    for settings in (*({"threads": count} for count in (1, 2, 3, 7)), {"jit": False}):
        with configured(**settings):
            yield function()
