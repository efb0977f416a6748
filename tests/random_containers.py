"""Random formulas on other libraries' objects, whose oracle is Python running the same line."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import xarray as xr

NUMBERS = ("0", "1", "2", "3", "-2", "0.5", "0.1", "2.5", "3.0", "300", "True", "k", "h")
ARITHMETIC = ("+", "-", "*", "/", "//", "%", "**")
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
UNARY = ("sqrt", "log", "abs", "exp", "sign", "floor", "isnan", "arccos", "square", "negative")
BINARY = ("maximum", "fmin", "hypot", "divide", "add", "logical_and", "fmod")
REDUCTIONS = ("sum", "mean", "min", "max", "std", "var", "prod", "any", "all", "argmax")
DTYPES = ("f8", "f8", "f4", "i8", "i4", "u1", "?")
NAMES = ("p", "q", "r", "w")  # the last is a plain array


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def values(rng, shape, dtype):
    """Small halves, so that rounding seldom decides a comparison."""
    data = rng.integers(-4 * (dtype not in ("u1", "?")), 7, shape) / (2 if "f" in dtype else 1)
    if "f" in dtype and rng.random() < 0.6:
        data[rng.random(shape) < 0.2] = pick(rng, (np.nan, np.nan, np.nan, np.inf))
    return (data % 2 if dtype == "?" else data).astype(dtype)


def gaps(rng, shape):
    return rng.random(shape) < pick(rng, (0, 0.3, 0.3, 0.9))


def series(rng, index):
    dtype, storage = pick(rng, DTYPES), pick(rng, ("numpy", "numpy", "nullable", "arrow"))
    column = pd.Series(values(rng, len(index), dtype), index, name=pick(rng, ("n", "n", None)))
    if storage == "numpy":
        return column
    name = np.dtype(dtype).name
    nullable = {"bool": "boolean", "uint8": "UInt8"}.get(name, name.title())
    column = column.astype(nullable if storage == "nullable" else f"{name}[pyarrow]")
    return column.mask(gaps(rng, len(index)))


def series_operands(rng):
    index = pd.Index(list("uvwxyz"), name="key")
    return [series(rng, index) for _ in range(3)], (6,), ("",)


def frame_operands(rng):
    index, columns = pd.Index(list("vwxyz")), pd.Index(list("abc"))

    def frame():
        if rng.random() < 0.6:
            return pd.DataFrame(values(rng, (5, 3), pick(rng, DTYPES)), index, columns)
        return pd.DataFrame({name: series(rng, index) for name in columns})

    return (
        [frame(), frame(), series(rng, columns)],
        pick(rng, ((3,), (5, 3))),
        ("", "axis=0", "axis=1"),
    )


def xarray_operands(rng):
    sizes = {"t": 3, "y": 3, "x": 2}

    def array():
        dims = list(rng.permutation(list(sizes))[: rng.integers(1, 4)])
        dims = [str(name) for name in dims]
        coords = {name: np.arange(sizes[name]) * 10 for name in dims if name != "x"}
        coords |= {"level": pick(rng, (1, 2))} if rng.random() < 0.3 else {}
        data = values(rng, [sizes[name] for name in dims], pick(rng, DTYPES))
        attrs = pick(rng, ({}, {"units": "m"}, {"units": "s", "note": "x"}))
        return xr.DataArray(data, coords, dims, pick(rng, ("n", "n", None)), attrs)

    return [array() for _ in range(3)], (), ("", "axis=0", "axis=-1", "dim='t'", "dim=('y', 't')")


def masked_operands(rng):
    def array():
        shape = pick(rng, ((4, 3), (4, 3), (3,), (4, 1)))
        mask = np.ma.nomask if rng.random() < 0.2 else gaps(rng, shape)
        data = values(rng, shape, pick(rng, DTYPES))
        return np.ma.array(data, mask=mask, fill_value=pick(rng, (None, 1)))

    return [array() for _ in range(3)], (3,), ("", "axis=0", "axis=-1, keepdims=True")


def polars_operands(rng):
    def column():
        made = pl.Series(pick(rng, "nm"), values(rng, 6, pick(rng, DTYPES)))
        return made.set(pl.Series(gaps(rng, 6)), None)

    return [column() for _ in range(3)], (6,), (" ",)


OPERANDS = {
    "series": series_operands,
    "frames": frame_operands,
    "xarray": xarray_operands,
    "masked": masked_operands,
    "polars": polars_operands,
}


def formula(rng, axes, depth):
    def part():
        return formula(rng, axes, depth - 1)

    def either():
        pair = [part(), pick(rng, (*NUMBERS, "w")) if rng.random() < 0.5 else part()]
        return [f"({each})" for each in (pair if rng.random() < 0.7 else pair[::-1])]

    form = rng.integers(20) if depth else -1
    if form < 2:
        return pick(rng, NAMES[:3])
    if form < 8:
        return f" {pick(rng, ARITHMETIC)} ".join(either())
    if form < 10:
        return f" {pick(rng, COMPARISONS)} ".join(either())
    if form == 10:
        return f"(({part()}) > 1) {pick(rng, '&|^')} ~(({part()}) < 2)"
    if form < 13:
        return f"np.{pick(rng, UNARY)}({part()})"
    if form == 13:
        return f"np.{pick(rng, BINARY)}({', '.join(either())})"
    if form == 14:
        tail = (
            ".clip(0, 2)",
            ".round(1)",
            ".astype('f8')",
            ".astype('i4')",
            "[1:]",
            ".T",
            "[::-1]",
        )
        return f"({part()}){pick(rng, tail)}"
    name, axis = pick(rng, (*REDUCTIONS, "cumsum", "cumprod")), pick(rng, axes)
    if rng.random() < 0.5 or "dim" in axis or axis == " ":  # NumPy cannot reduce Polars' Series
        total = f"({part()}).{name}({axis})"
    else:
        total = f"np.{name}({part()}, {axis})"
    return total if form < 17 else f"({part()}) - {total}"


def case(library, seed):
    """A formula and its operands."""
    rng = np.random.default_rng(seed)
    arrays, shape, axes = OPERANDS[library](rng)
    names = dict(zip(NAMES, arrays), k=np.int16(3), h=np.float64(0.1))
    names["w"] = values(rng, shape or 1, pick(rng, DTYPES)).reshape(shape)
    return formula(rng, axes, pick(rng, (1, 2, 2, 3))), names


def outcome(function, *arguments):
    with warnings.catch_warnings(action="ignore"):
        try:
            return function(*arguments)
        except (Exception, pl.exceptions.PanicException) as error:
            return error


def assert_close(actual, expected, text):
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind not in "fc":
        assert repr(actual.tolist()) == repr(expected.tolist())
        return
    # A float32 or float16 on the way limits a wider result too.
    tolerance = 1e-2 if expected.dtype == np.float16 or "np." in text else 1e-4
    np.testing.assert_allclose(actual, expected, tolerance, tolerance / 10)


def assert_alike(actual, expected, text=""):
    """The same type, labels, dtype and gaps, and values that are equal to rounding."""
    assert type(actual) is type(expected)
    if isinstance(expected, pd.DataFrame):
        pd.testing.assert_index_equal(actual.columns, expected.columns)
        for name in expected:
            assert_alike(actual[name], expected[name], text)
    elif isinstance(expected, pd.Series):
        pd.testing.assert_series_equal(actual, expected, rtol=1e-2, atol=1e-3, check_exact=False)
    elif isinstance(expected, xr.DataArray):
        xr.testing.assert_identical(actual.copy(data=expected.data), expected)
        assert type(actual.data) is np.ndarray
        assert_close(actual.data, expected.data, text)
    elif isinstance(expected, pl.Series):
        assert (actual.name, actual.dtype) == (expected.name, expected.dtype)
        assert actual.is_null().equals(expected.is_null())
        assert_close(actual.drop_nulls().to_numpy(), expected.drop_nulls().to_numpy(), text)
    elif expected is np.ma.masked or expected is pd.NA or expected is None:
        assert actual is expected
    elif isinstance(expected, np.ma.MaskedArray):
        assert np.array_equal(np.ma.getmaskarray(actual), np.ma.getmaskarray(expected))
        assert_close(actual.compressed(), expected.compressed(), text)
        assert actual.fill_value == expected.fill_value
    else:
        assert_close(actual, expected, text)
