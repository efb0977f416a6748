"""Rows whose extreme a kernel searches for, and which it may leave early."""

import numpy as np
import pytest

import arrexpr as ax

from support import assert_same, configured, unaligned

ISAS = {"baseline", ax.info()["isa"], *["avx2"] * (ax.info()["isa"] == "avx512")}
DTYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8", "M8[s]", "c16"]
LENGTHS = [2, 3, 31, 64, 65, 257, 2047, 2049, 5000, 140_000]


def awkward_values(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind in "iu":
        return np.array([np.iinfo(dtype).min, np.iinfo(dtype).max, 0, 3, 60], dtype)
    values = {
        "b": [False, True],
        "f": [np.nan, np.inf, -np.inf, -0.0, 0.0, 3, 60],
        "M": ["NaT", "1900", "2500"],
        "c": [complex(5, np.nan), complex(np.nan, 0), 9 + 1j, 9 - 1j, 0],
    }
    return np.array(values[dtype.kind], dtype)


@pytest.mark.parametrize("isa", sorted(ISAS))
@pytest.mark.parametrize("dtype", DTYPES)
def test_the_first_extreme_is_numpys(dtype, isa):
    rng = np.random.default_rng(0)
    with configured(isa=isa):
        for length in LENGTHS:
            x = rng.integers(5, 10, (6, length)).astype(dtype)
            x[0], x[1] = np.sort(x[0]), np.zeros(1, dtype)
            for row in x[1:]:
                places = rng.choice([0, length - 1, *rng.integers(length, size=4)], 2)
                row[places] = rng.choice(awkward_values(dtype), 2)
            for name in ("argmax", "argmin", "max", "min"):
                for a, axis in ((x, 1), (x, None), (unaligned(x[2]), None), (x[3, ::-2], None)):
                    found = ax.evaluate(f"{name}(a, axis=axis)", a=a, axis=axis)
                    np.testing.assert_array_equal(found, getattr(np, name)(a, axis), strict=True)


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_leaving_early_keeps_the_first_of_several(threads):
    size = 3_000_000
    with configured(threads=threads):
        for first in (0, 70_000, size // 2, size - 1):
            mask = np.arange(size) >= first
            x, rows = mask.astype("u1") * 255, mask.reshape(3, -1)
            assert ax.evaluate("argmax(mask), argmin(~mask), argmax(x > 3)", mask=mask, x=x) == (
                (first,) * 3
            )
            assert ax.evaluate("argmax(y)", y=np.where(mask, np.nan, 1)) == first
            for text in ("rows.any(axis=1)", "rows.all(axis=1)", "(rows + 0 > 0).any(axis=1)"):
                assert_same(ax.evaluate(text, rows=rows), eval(text))


def test_a_bad_index_is_found_after_the_answer():
    k = np.zeros(300_000, int)
    k[-1] = 5
    with pytest.raises(IndexError):
        ax.evaluate("argmax(table[k])", table=np.ones(2, bool), k=k)


def test_any_byte_but_zero_is_true():
    mask = np.uint8([0] * 70 + [2, 1, 255]).view(bool)
    assert ax.evaluate("argmax(mask), any(mask), all(mask[70:])", mask=mask) == (70, True, True)
    assert ax.evaluate("max(mask)", mask=mask).tobytes() == b"\1"


@pytest.mark.parametrize("name", ["min", "max"])
@pytest.mark.parametrize("dtype", ["c8", "c16", "G"])
@pytest.mark.parametrize("shape", [(33,), (5000,), (70, 300), (3000, 3), (140_000,)])
def test_a_complex_extreme_is_the_first_with_a_nan(name, dtype, shape):
    rng = np.random.default_rng(0)
    z = (rng.random(shape) + 1j * rng.random(shape)).astype(dtype)
    z.real[rng.random(shape) < 0.1] = np.nan
    z.imag[rng.random(shape) < 0.1] = np.nan
    for axis in [None, *range(z.ndim)]:
        actual, expected = ax.evaluate(f"{name}(z, axis={axis})"), getattr(z, name)(axis)
        np.testing.assert_array_equal(actual.real, expected.real)
        np.testing.assert_array_equal(actual.imag, expected.imag)
