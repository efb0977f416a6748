"""Results keep their bits however they are run, and sums keep pairwise summation's accuracy."""

import math

import numpy as np
import pytest

import arrexpr as ax

from support import assert_close, assert_same, configured, random_array, unaligned

SETTINGS = [
    *({"threads": count} for count in (2, 3, 7)),
    *({"threads": 2, "tile_size": size} for size in (0, 64, 256, 4096)),
    {"threads": 3, "jit": False},
]
CALLS = {
    "arithmetic": lambda x, y, axis: ax.evaluate("exp(x) * sin(y) + arcsinh(x / y) - abs(x)**y"),
    "sum": lambda x, y, axis: ax.evaluate("sum(x*y, axis=axis), var(x + y, axis=axis)"),
    "softmax": lambda x, y, axis: ax.evaluate("e = exp(x); e / sum(e, axis=axis, keepdims=True)"),
    "commuting": lambda x, y, axis: ax.reduce(0, "a + b + a*b", "x*y / 1000", axis=axis),
    "in order": lambda x, y, axis: ax.reduce(
        (1, 0), "a[0]*b[0], a[1]*b[0] + b[1]", "1 + x/1000, y", axis=axis
    ),
}


def moved_by(array, offset):
    """A copy with the same strides that starts `offset` elements further into a cache line."""
    storage = np.empty(array.size + offset, array.dtype)[offset:]
    copy = np.ndarray(array.shape, array.dtype, storage, strides=array.strides)
    copy[...] = array
    return copy


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    ("shape", "dtype", "transposed"),
    [
        ((300_007,), "f8", False),
        ((521, 523), "f4", False),
        ((521, 523), "f8", True),
        ((90_001, 3), "f4", True),
        ((3, 90_001), "f8", False),
    ],
)
def test_same_bits_for_any_threads_tile_size_address_and_machine_code(
    call, shape, dtype, transposed
):
    x, y = random_array((2, *shape), dtype)
    y = np.asfortranarray(y) if transposed else y
    for axis in (None, 0, 1) if len(shape) == 2 and call != "arithmetic" else (None,):
        with configured(threads=1):
            expected = CALLS[call](x, y, axis)
        for settings in SETTINGS:
            with configured(**settings):
                assert_same(CALLS[call](x, y, axis), expected)
        assert_same(CALLS[call](moved_by(x, 1), moved_by(y, 3), axis), expected)


def test_a_long_dot_product_keeps_its_bits_and_is_close_to_the_exact_sum():
    x, y = random_array((2, 10**7))
    results = []
    for threads in (1, 2, 7):
        with configured(threads=threads):
            results.append(ax.evaluate("sum(x*y)", x=x, y=y))
    assert results[0] == results[1] == results[2]
    assert_close(results[0], math.fsum(memoryview(x * y)), scale=math.sqrt(x.size))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(2**21,), (2**19, 3), (2**15, 40), (1400, 1500), (300, 20, 300)])
def test_error_is_within_pairwise_summations_bound_on_every_axis(shape, order):
    # Equal terms make rounding errors add up instead of cancelling: a running sum fails by far.
    for x in (np.full(shape, 0.1, "f4", order), abs(random_array(shape, "f4")).copy(order)):
        for axis in (None, *range(len(shape)), (0, -1)[: len(shape)]):
            exact = x.sum(axis, dtype="f8")
            # NumPy's own pairwise sum adds 16 terms to each lane before its tree begins.
            roundings = math.log2(x.size / exact.size) + 16
            bound = roundings * np.finfo("f4").eps / 2 * exact
            for total in (ax.evaluate("sum(x, axis=axis)"), ax.reduce(0, "a + b", x, axis=axis)):
                assert total.dtype == "f4"
                assert np.all(abs(total - exact) <= bound)


def test_float32_counts_past_its_precision_on_either_axis():
    a, b = np.ones(2**25, "f4"), np.ones((2**25, 2), "f4")
    assert_same(ax.evaluate("sum(a)"), np.float32(2**25))
    assert_same(ax.evaluate("sum(b,axis=0)"), np.float32([2**25, 2**25]))


def test_one_true_element_is_found_wherever_it_is():
    a = np.arange(2 * 10**6)
    with configured(threads=4):
        for k in (0, a.size - 1, *np.random.default_rng(0).integers(a.size, size=200).tolist()):
            assert np.flatnonzero(ax.evaluate("a==k")).tolist() == [k]


@pytest.mark.parametrize("edge", [4095, 4096, 4097])
def test_a_transposed_operand_around_a_power_of_two(edge):
    a = np.arange(edge * edge, dtype="i4").reshape(edge, edge)
    line = np.arange(edge, dtype="i4") * (edge + 1)
    assert np.array_equal(ax.evaluate("a+a.T"), line[:, None] + line)
    assert np.array_equal(ax.ascontiguousarray(a.T), a.T)


@pytest.mark.parametrize("shape", [(10**6, 3), (10**7, 1)])
def test_a_short_last_axis(shape):
    a = np.arange(math.prod(shape), dtype="f4").reshape(shape)
    b = random_array(shape[1], "f4")
    assert np.array_equal(ax.evaluate("a+b"), a + b)


@pytest.mark.parametrize("shape", [(100_000,), (30_000, 3), (300, 700), (9000, 11)])
@pytest.mark.parametrize("axis", [None, 0, -1])
def test_same_bits_for_unaligned_operands(shape, axis):
    x = random_array(shape)
    sums = [ax.evaluate("sum(x*x + x, axis=axis)", x=each, axis=axis) for each in (x, unaligned(x))]
    assert_same(*sums)
