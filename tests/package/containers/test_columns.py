"""Columns and tables keep their values, or are refused with a fix that works."""

import re

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import arrexpr as ax

from support import assert_same

DAYS = pd.date_range("2020-01-01", periods=2)


class ArrowType(str):
    __slots__ = ()
    unit = "us"

    @property
    def tz(self):
        return self.partition("tz=")[2]


class ArrowData:
    def __arrow_c_stream__(self, requested_schema=None):
        raise NotImplementedError

    def __array__(self, dtype=None, copy=None):
        return np.array([1, 2])


class Column(ArrowData):
    """What arrexpr asks of a PyArrow array."""

    def __init__(self, values, kind, null_count=0):
        self.values, self.type, self.null_count = values, ArrowType(kind), null_count

    def __array__(self, dtype=None, copy=None):
        return np.asarray(self.values)

    def to_pylist(self):
        return self.values


class Table(ArrowData):
    def __init__(self, **columns):
        self.column_names, self.columns = list(columns), list(columns.values())


def test_plain_arrow_columns_are_read():
    for values, kind in [([1, 2], "int64"), (DAYS.values, "timestamp[us]"), (["a"], "string")]:
        assert_same(ax.evaluate("c", c=Column(values, kind)), np.asarray(values))
    table = Table(p=Column([1, 2], "int64"), q=Column([0.5, 1.5], "double"))
    assert_same(ax.evaluate("t", t=table), np.array([[1, 0.5], [2, 1.5]]))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (Column(DAYS.values, "timestamp[us, tz=Asia/Tokyo]"), "time zone"),
        (Column([1.0, np.nan], "int64", null_count=1), "nulls"),
        (Column([1.1], "decimal128(2, 1)"), "decimal"),
        (Column([1], "dictionary<values=int64, indices=int32, ordered=1>"), "dictionary"),
        (Table(p=Column([2**53 + 1], "int64"), q=Column([0.5], "double")), "lose digits"),
        (ArrowData(), "Arrow"),
    ],
)
def test_arrow_data_that_would_change_is_refused(data, message):
    for operand in (data, [data]):
        with pytest.raises(TypeError, match=message):
            ax.evaluate("c", c=operand)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"p": [2**53 + 1], "q": [0.5]}, "lose digits"),
        ({"p": [-(2**63)], "q": [1j]}, "lose digits"),
        ({"p": np.uint64([2**64 - 1]), "q": [1]}, "lose digits"),
        ({"p": pd.array([2**53 + 1], "Int64"), "q": [0.5]}, "lose digits"),
        ({"p": [True], "q": [1]}, "no common dtype"),
        ({"p": DAYS, "q": DAYS - DAYS}, "no common dtype"),
    ],
)
def test_a_frame_whose_common_dtype_would_change_it_is_refused_by_a_combiner(columns, message):
    frame = pd.DataFrame(columns)
    with pytest.raises(TypeError, match=message):
        ax.reduce(0, "a + b", frame)
    assert ax.evaluate("frame == frame").equals(frame.eq(frame))
    assert ax.evaluate("p", frame).tolist() == frame.p.tolist()


def test_a_frame_is_read_in_a_common_dtype_that_keeps_its_values():
    for columns in (
        {"p": [2**53 - 1], "q": [1e300]},
        {"p": [2**63 - 1], "q": np.int8([1])},
        {"p": DAYS.as_unit("s"), "q": DAYS.as_unit("ns")},
        {"p": np.int64([]), "q": []},
    ):
        frame = pd.DataFrame(columns)
        assert_same(ax.evaluate("frame").to_numpy(), frame.to_numpy())
    wide = pd.DataFrame({"p": [2**53 + 1], "q": [True]}).astype(float)
    assert ax.evaluate("wide + 0").equals(wide)


def test_times_beyond_the_common_units_range_are_refused():
    frame = pd.DataFrame({"p": np.array(["9999"], "M8[s]"), "q": np.array(["2020"], "M8[ns]")})
    with pytest.raises((TypeError, OverflowError), match=r"range|[Oo]verflow"):
        ax.reduce(0, "maximum(a, b)", frame)


@pytest.mark.parametrize("holder", [pd.Series, pd.Index, pd.array])
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (DAYS.tz_localize("UTC").tz_convert("Asia/Tokyo"), DAYS.values),
        (DAYS.to_period("D"), DAYS.values),
        (pd.Categorical([5, 7]), [5, 7]),
        (pd.Categorical(["p", "q"]), ["p", "q"]),
        (pd.arrays.SparseArray([5, 0]), [5, 0]),
    ],
)
def test_the_conversion_that_a_message_names_works(holder, values, expected):
    column = holder(values)
    with pytest.raises(TypeError, match="whose meaning") as caught:
        ax.reduce(0, "a + b", "column")
    fix = re.search(r"use (.+)$", str(caught.value))[1]
    mended = eval(f"column.{fix}", {"column": column})
    assert np.array_equal(ax.evaluate("mended", mended=mended), expected)


def test_missing_values_can_be_filled_or_made_nan():
    s = pd.Series([1, None], dtype="Int64")
    with pytest.raises(TypeError, match=r"fillna, or astype\(float\)"):
        ax.evaluate("s", out=np.empty(2))
    assert ax.evaluate("s", s=s.fillna(0), out=np.empty(2)).tolist() == [1, 0]
    assert_same(ax.evaluate("s", s=s.astype(float), out=np.empty(2)), np.array([1, np.nan]))


@pytest.mark.parametrize("x", [pd.Series([1, 2]), xr.DataArray([1, 2]), da.arange(1, 3)])
def test_a_function_that_keeps_no_labels_says_how_to_drop_them(x):
    functions = [lambda x: ax.lazy(x).sum().compute()]
    if not isinstance(x, da.Array):
        functions.append(lambda x: ax.einsum("i->", x))
    for function in functions:
        with pytest.raises(ax.ContainerError) as caught:
            function(x)
        assert function(eval("x" + str(caught.value).partition("pass its ")[2], {"x": x})) == 3


def test_the_fixes_for_labels_that_do_not_fit_work():
    s = pd.Series([1.0, 5.0, 3.0], index=pd.Index(list("xyz"), name="k"))
    aligned, other = s.align(s[::-1])
    assert ax.evaluate("aligned + other", aligned=aligned, other=other).equals(s + s[::-1])
    assert_same(ax.evaluate("v[1:] - v[:-1]", v=s.to_numpy()), np.diff(s))
    x = s.to_xarray()
    assert ax.evaluate("s + x", s=s.to_xarray(), x=x).equals(x + x)
    p, q = xr.align(x, x[::-1])
    assert ax.evaluate("p + q", p=p, q=q).equals(x + x)
    assert_same(ax.evaluate("s + d", s=s.to_numpy(), d=da.ones(3)).compute(), s.to_numpy() + 1)
    for w in (s.to_numpy(), x.data):
        assert ax.reduce(0, "w[b] > w[a] ? b : a", "i", range=range(3), stage2_args={"w": w}) == 1


def test_the_fixes_for_what_chunks_cannot_do_work():
    x, out = da.arange(10, chunks=3), np.empty(10)
    da.store(ax.evaluate("x + 1"), out)
    assert_same(out, np.arange(1.0, 11))
    assert ax.evaluate("sum(x)", x=x[x > 7].compute_chunk_sizes()).compute() == 17
    with dask.config.set({"array.chunk-size": "64B"}):
        with pytest.raises(ValueError, match=r"rechunk\(-1\)"):
            ax.evaluate("t[x]", t=x, x=x)
        assert_same(ax.evaluate("t[x]", t=x.rechunk(-1), x=x).compute(), np.arange(10))
