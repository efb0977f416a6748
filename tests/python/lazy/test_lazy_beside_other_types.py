"""Beside a type with its own rules, a lazy array gives what a NumPy array gives."""

import collections
import fractions
import operator

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xarray as xr

import arrexpr as ax

from support import assert_same

X = np.array([[1.0, 2.0], [3.0, 4.0]])


class Overrides(np.lib.mixins.NDArrayOperatorsMixin):
    """Like most such types, it declines arrays that it does not know."""

    def __array_ufunc__(self, ufunc, method, *inputs, **keywords):
        is_known = all(isinstance(each, np.ndarray | Overrides) for each in inputs)
        return ufunc.__name__ if is_known else NotImplemented

    def __array_function__(self, function, types, arguments, keywords):
        return function.__name__


class Prior:
    """Asks for its reflected operators in the way that came before NEP 13."""

    __array_priority__ = 100
    __radd__ = __rmul__ = __rmatmul__ = __rdivmod__ = __gt__ = lambda self, other: np.sum(other)


class OptsOut:
    __array_ufunc__ = None
    __radd__ = __rpow__ = __rmatmul__ = __rdivmod__ = __gt__ = lambda self, other: other


OTHERS = {
    "Series": pd.Series([1.0, 2.0], index=["p", "q"]),
    "DataFrame": pd.DataFrame(X, index=["p", "q"]),
    "Index": pd.Index([1.0, 2.0]),
    "DataArray": xr.DataArray(X, dims=("p", "q")),
    "Dask": da.from_array(X, 1),
    "masked": np.ma.masked_less(X, 2),
    "matrix": X.view(np.matrix),
    "sparse": scipy.sparse.csr_array(X),
    "objects": X.astype(object),
    "Fraction": fractions.Fraction(1, 2),
    "None": None,
    "Overrides": Overrides(),
    "Prior": Prior(),
}
CALLS = [
    *(operator.add, operator.mul, operator.matmul, operator.eq, operator.ne, operator.lt, divmod),
    *(np.add, np.multiply.outer, np.maximum),
    lambda x, other: np.where(x > 1, x, other),
    lambda x, other: np.clip(x, other, None),
    lambda x, other: np.concatenate([x, other]),
]


def outcome(call, *arguments):
    try:
        result = call(*arguments)
    except (TypeError, ValueError, NotImplementedError) as error:
        return type(error)
    each = result if isinstance(result, tuple) else (result,)
    return [(type(it), str(it.compute() if isinstance(it, da.Array) else it)) for it in each]


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.parametrize("name", OTHERS)
def test_operators_and_functions_give_numpys_answer(name):
    other, x = OTHERS[name], X[0] if name in ("Series", "Index") else X
    for call in CALLS:
        if other is not None or call is not CALLS[-2]:  # no limit at all, which is fused
            assert outcome(call, ax.lazy(x) * 1, other) == outcome(call, x, other), call


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("name", ["Series", "masked", "matrix", "objects", "Fraction", "Overrides"])
def test_the_other_type_may_come_first(name):
    other, x = OTHERS[name], X[0] if name == "Series" else X
    for call in (operator.add, operator.mul, operator.eq, np.add):
        assert outcome(call, other, ax.lazy(x) * 1) == outcome(call, other, x), call


@pytest.mark.parametrize("call", [operator.add, operator.pow, operator.matmul, operator.lt, divmod])
def test_a_type_that_opts_out_gets_the_lazy_array_itself(call):
    x = ax.lazy(X) + 1
    assert call(x, OptsOut()) is x


def test_an_out_with_its_own_rules_is_asked():
    found, expected = np.ma.masked_less(X, 2), np.ma.masked_less(X, 2)
    np.add(ax.lazy(X), 1, out=found)
    np.add(X, 1, out=expected)
    assert found.tolist() == expected.tolist()


def test_plain_operands_stay_in_the_graph():
    class Annotated(np.ndarray):
        pass

    for other in ([1.0, 2.0], memoryview(X), X.view(Annotated)):
        for call in (operator.sub, np.subtract, lambda x, y: divmod(y, x)[1]):
            assert_same(call(ax.lazy(X), other).compute(), call(X, np.asarray(other)))


def test_lazy_arrays_in_any_sequence_are_computed():
    assert_same(np.concatenate(collections.deque([ax.lazy(X) + 1, X])), np.concatenate([X + 1, X]))
    assert_same(np.identity(2, like=ax.lazy(X)), np.identity(2))
