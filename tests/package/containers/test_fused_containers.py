"""`@fuse` on large objects of pandas, xarray and numpy.ma."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from random_containers import assert_alike

import arrexpr as ax
from arrexpr._fuse.containers import LEAST_SIZE

pytestmark = pytest.mark.usefixtures("fusing")

X = np.random.default_rng(0).random(LEAST_SIZE)
FRAME = pd.DataFrame({"a": np.where(X < 0.1, np.nan, X), "b": X[::-1], "k": (X * 9).astype(int)})
CUBE = xr.DataArray(X.reshape(100, -1), dims=("t", "x"), attrs={"units": "K"})


def standardised(frame):
    r = np.sqrt(frame.a**2 + frame["b"] ** 2)
    return (r - r.mean()) / r.std()


def queried(frame):
    frame = frame.copy()
    frame["c"] = frame.a * frame.b + np.exp(-frame.a)
    return frame[(frame.c > 1) & (frame.k < 4)]


def chosen(frame):
    return np.where(frame.a > 0.5, frame.a * 2, -frame.b)


def anomaly(data):
    speed = np.hypot(data.u, data["v"])
    return (speed - speed.mean("t")).where(speed > 0.5)


def index(band):
    return np.log(band - 0.5) / (band + 1) - band.std()


@pytest.mark.parametrize(
    ("function", "argument"),
    [
        (standardised, FRAME),
        (queried, FRAME),
        (chosen, FRAME),
        (anomaly, xr.Dataset({"u": CUBE, "v": CUBE.T})),
        (index, np.ma.masked_greater(X, 0.9)),
    ],
)
def test_a_program_is_fused_whole(function, argument):
    fused = ax.fuse(function)
    assert_alike(fused(argument), function(argument))
    explanation = ax.explain(fused, argument)
    assert "pass 1" in explanation
    assert "not fused" not in explanation
    assert "by numpy.ma" not in explanation


def test_a_small_frame_is_left_to_pandas():
    assert "too small" in ax.explain(ax.fuse(standardised), FRAME[:100])


def test_labels_that_differ_are_aligned_by_the_library():
    def change(s):
        return (s[1:] - s[:-1]) * 2

    assert_alike(ax.fuse(change)(FRAME.b), change(FRAME.b))


def test_views_and_identities_are_kept():
    def parts(m):
        total = m * 2 + 1
        same, head, own = m, m[:5], total[:5]
        return total, same, head, own

    m = np.ma.masked_less(X, 0.5)
    total, same, head, own = ax.fuse(parts)(m)
    assert same is m
    assert np.shares_memory(head, m)
    assert np.shares_memory(own, total)
    assert not np.shares_memory(total.mask, m.mask)


def test_the_users_operators_run_once():
    class Counted:
        calls = 0

        def __mul__(self, other):
            Counted.calls += 1
            return 1

    def fails(objects, other):
        return objects * 2 + other

    objects = pd.Series([Counted()] * LEAST_SIZE)
    with pytest.raises(ValueError, match=r"broadcast|[Ll]ength"):
        ax.fuse(fails)(objects, np.ones(3))
    assert Counted.calls == LEAST_SIZE


def test_what_the_library_shares_stays_shared():
    def both(x):
        scaled = x * 2 + 1
        return scaled, np.abs(scaled)

    scaled, size = ax.fuse(both)(np.ma.masked_less(X, 0.5))
    assert np.shares_memory(scaled.mask, size.mask)
    cube = CUBE.assign_coords(t=np.arange(100))
    ax.fuse(both)(cube)[0].t.attrs["units"] = "s"
    assert cube.t.attrs == {"units": "s"}
