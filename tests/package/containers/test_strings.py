"""StringDType operands compare as in NumPy, whatever a fixed width cannot hold."""

import numpy as np
import pandas as pd
import pytest
from numpy.dtypes import StringDType

import arrexpr as ax

from support import assert_same

WORDS = ["None", "nan", "", "a", "a\0"]
IRREGULAR = {
    "NUL": np.array([*WORDS, "a\0\0"], StringDType()),
    **{repr(na): np.array([na, *WORDS], StringDType(na_object=na)) for na in (None, np.nan, pd.NA)},
    "text": np.array(["gap", *WORDS], StringDType(na_object="gap")),
}
irregular = pytest.mark.parametrize("s", IRREGULAR.values(), ids=IRREGULAR)


@irregular
def test_equality_is_numpys(s):
    for other in (*WORDS[:4], "gap", s, s[::-1], np.array([["a"], ["None"]])):
        assert_same(ax.evaluate("s == other"), s == other)
        assert_same(ax.evaluate("s != other"), s != other)
    assert_same(ax.evaluate("sum('None' == s)"), np.sum(s == "None"))
    assert_same((ax.lazy(s) == "None").compute(), s == "None")
    assert_same(ax.fuse(lambda s: s != "a")(s), s != "a")
    assert_same(ax.lazy(np.array(["a"])) == s, np.array(["a"]) == s)


@irregular
@pytest.mark.parametrize(
    "text",
    [
        "s",
        "s < 'b'",
        "s + 'x' == 'ax'",
        "s == None",
        "s[0] == 'a'",
        "where(s, 1, 0)",
        "f(s)",
        "plain != s",
    ],
)
def test_what_would_show_the_marks_is_refused(s, text):
    with pytest.raises(TypeError, match="missing or end in NUL"):
        ax.evaluate(text, {"s": s, "plain": np.array(["a"]), "f": np.strings.str_len})


def test_a_routine_for_regular_strings_does_not_serve_marked_ones():
    dtype = StringDType(na_object=np.nan)
    for s in (np.array(["a", "b"], dtype), np.array(["a", np.nan], dtype)):
        assert_same(ax.evaluate("s == s"), s == s)


@pytest.mark.parametrize("shape", [(0, 3), (3, 0, 2), (), (2, 3)])
def test_the_shape_is_kept(shape):
    s = np.full(shape, "a", StringDType())
    assert_same(ax.evaluate("s < 'b'"), s < "b")
    assert ax.lazy(s).shape == shape


def test_a_column_with_a_trailing_nul_is_compared_whole():
    assert ax.evaluate("s == 'a'", s=pd.Series(["a\0", "a"])).tolist() == [False, True]
