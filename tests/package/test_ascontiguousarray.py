"""ascontiguousarray gives what NumPy's does."""

import itertools

import numpy as np
import pytest

import arrexpr as ax

from support import LAYOUTS, NUMERIC_DTYPES, random_array


def assert_like_numpy(a, dtype=None):
    actual, expected = ax.ascontiguousarray(a, dtype), np.ascontiguousarray(a, dtype)
    assert type(actual) is np.ndarray
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    assert actual.flags.c_contiguous
    assert (actual is a) == (expected is a)
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8", "c16"])
def test_every_permutation_of_four_axes(dtype):
    a = random_array((3, 37, 2, 70), dtype)
    for axes in itertools.permutations(range(4)):
        assert_like_numpy(a.transpose(axes))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [None, "f4", ">f8", "i8", "?", "c16", "U5", "O"])
def test_every_layout_and_cast(layout, dtype):
    assert_like_numpy(LAYOUTS[layout](random_array((40, 50), "i4")), dtype)


@pytest.mark.parametrize(
    "dtype",
    [*NUMERIC_DTYPES, ">f4", ">c8", "M8[s]", ">m8[D]", "S3", "U7", "U100", "O", "T", "i1,f8"],
)
def test_the_dtype_is_kept_with_its_byte_order(dtype):
    assert_like_numpy(np.arange(30 * 50).reshape(30, 50).astype(dtype).T)


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f8", "c8", "V3", "V24"])
def test_every_bit_is_kept(dtype):
    size = np.dtype(dtype).itemsize
    a = np.frombuffer(np.random.default_rng(0).bytes(300 * 200 * size), dtype).reshape(300, 200).T
    assert ax.ascontiguousarray(a).tobytes() == a.tobytes()


@pytest.mark.parametrize(
    "a", [3, np.float32(2), np.array(1.5), [[1, 2], [3, 4]], np.empty((0, 5)).T, np.ones((4, 5))]
)
@pytest.mark.parametrize("dtype", [None, "f4"])
def test_scalars_lists_and_empty_arrays(a, dtype):
    assert_like_numpy(a, dtype)


def test_a_copy_is_writable_and_owns_its_memory():
    result = ax.ascontiguousarray(np.broadcast_to(np.arange(5.0), (4, 5)))
    assert result.flags.writeable
    assert result.flags.owndata


def test_dropping_an_imaginary_part_warns():
    with pytest.warns(np.exceptions.ComplexWarning):
        assert_like_numpy(random_array((3, 4), "c16").T, "f8")


def test_a_mask_is_refused():
    with pytest.raises(TypeError, match="mask"):
        ax.ascontiguousarray(np.ma.masked_less(np.eye(3), 1))
