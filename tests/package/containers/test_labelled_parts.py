"""Scans and windows keep labels, groups get none, and what a library means otherwise is refused."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from pandas.testing import assert_frame_equal, assert_series_equal
from xarray.testing import assert_identical

import arrexpr as ax

from support import random_array

S = pd.Series([1.0, 5.0, 3.0, 2.0], index=list("wxyz"), name="s")
KEY = pd.Series([0, 3, 1, 2], index=S.index, name="s")
SQUARE = pd.DataFrame(random_array((4, 4), "i8"), index=S.index, columns=list("abcd"))
RAIN = xr.DataArray(
    np.arange(8.0).reshape(4, 2), coords={"time": [10, 20, 30, 40], "site": ["p", "q"]}
)


def test_scans_and_windows_keep_their_labels():
    s, f = S, SQUARE
    assert_series_equal(ax.evaluate("cumsum(s)"), s.cumsum())
    assert_series_equal(ax.evaluate("mean(s, window=2)"), s.rolling(2).mean())
    assert_series_equal(ax.scan(0, "a + b", s, reverse=True), s[::-1].cumsum()[::-1])
    assert_series_equal(ax.scan(0, "a + b", x=s), s.cumsum())
    assert_frame_equal(ax.evaluate("cummax(f, axis=1)"), f.cummax(axis=1))
    for rain in (RAIN, RAIN.chunk(time=3)):
        result = ax.evaluate("sum(rain, window=2, axis=0)")
        assert (result.chunks is None) == (rain.chunks is None)
        assert_identical(result.compute(), RAIN + RAIN.shift(time=1))


@pytest.mark.parametrize("key", [[0, 3, 1, 2], [0, 1, 0, 1], [0, 0, 0, 0]])
def test_an_axis_of_groups_is_numbered_from_zero(key):
    s, f, k = S, SQUARE, np.array(key)
    expected = s.groupby(k).sum()
    assert_series_equal(ax.evaluate("sum(s, by=k)"), expected)
    assert_series_equal(ax.reduce(0, "a + b", s, by=pd.Series(k, s.index, name="s")), expected)
    assert_frame_equal(ax.evaluate("max(f, by=k, axis=0)"), f.groupby(k).max())
    assert_series_equal(ax.evaluate("s - max(s, by=k)[k]"), s - s.groupby(k).transform("max"))
    month = xr.DataArray(k, {"time": RAIN.time})
    means = xr.DataArray(
        RAIN.to_pandas().groupby(k).mean().values, {"site": RAIN.site}, ("group", "site")
    )
    for rain in (RAIN, RAIN.chunk(time=3)):
        assert_identical(ax.evaluate("mean(r, by=month, axis=0)", r=rain).compute(), means)


def test_one_group_of_one_element_loses_its_label():
    assert ax.evaluate("sum(s, by=k)", s=S[:1], k=[0]).index.tolist() == [0]


def test_each_axis_of_groups_has_a_name_of_its_own():
    result = ax.evaluate("sum(sum(r, by=k, axis=0), by=k[:2], axis=1)", r=RAIN, k=[0, 1, 0, 1])
    assert result.dims == ("group", "group_2")


@pytest.mark.parametrize(
    ("text", "error", "match"),
    [
        ("sum(s, by=backwards)", ValueError, "labels of .* differ"),
        ("sum(s[1:], by=key[:-1])", ValueError, "do not line up"),
        ("sum(f, by=columns, axis=0)", ValueError, "do not line up"),
        ("s - sum(s, by=key)", ValueError, "the groups"),
        ("cumsum(s[::-1])", ValueError, "slices"),
        ("cumsum(f)", ValueError, "name an axis"),
        ("cumsum(rain)", ValueError, "name an axis"),
        ("rain - mean(rain, by=month, axis=0)[month]", ValueError, r"twice.*\.data"),
        ("s[s > 2]", TypeError, "a mask cannot select"),
        ("histogram(s, 3)[1]", TypeError, "plain array"),
    ],
)
def test_what_would_be_mislabelled_is_refused(text, error, match):
    names = {"s": S, "key": KEY, "backwards": KEY[::-1], "f": SQUARE, "rain": RAIN}
    names["columns"] = pd.Series(KEY.to_numpy(), SQUARE.columns)
    names["month"] = xr.DataArray(KEY.to_numpy(), {"time": RAIN.time})
    with pytest.raises(error, match=match):
        ax.evaluate(text, names)


def test_a_nan_that_the_library_would_skip_is_refused():
    s, rain = S.where(S != 3), RAIN.where(RAIN != 3).chunk(time=2)
    ax.evaluate("cumsum(s)", s=s.to_numpy())  # its plan must not serve for the Series
    for text in ("cumsum(s)", "s.cumprod()", "cummin(s)"):
        with pytest.raises(ValueError, match="nancumsum"):
            ax.evaluate(text)
    with pytest.raises(ValueError, match="nancumsum"):
        ax.evaluate("cumsum(s)", out=np.empty(4))
    later = ax.evaluate("cumsum(rain, axis=0)")
    with pytest.raises(ValueError, match="nancumsum"):
        later.compute()
    assert_series_equal(ax.evaluate("nancumsum(s)"), s.fillna(0).cumsum())
    assert_series_equal(ax.evaluate("np.add.accumulate(s)"), s.cumsum(skipna=False))


def test_labels_along_another_dimension_than_the_axis_are_refused():
    cube = xr.DataArray(np.ones((4, 4)), dims=("time", "lat"))
    month = xr.DataArray([0, 1, 0, 1], dims="time")
    with pytest.raises(ValueError, match="by= runs along 'time', but axis= names 'lat'"):
        ax.evaluate("mean(cube, by=month, axis=1)", cube=cube, month=month)
