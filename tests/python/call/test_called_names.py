"""Which function a called name means when the caller has a variable of that name."""

import builtins
import cmath
import math
import pickle
import types

import numpy as np
import pytest
import scipy.special

import arrexpr as ax
import arrexpr.numexpr as ne

from support import assert_close, assert_same

X = np.array([10.0, 1000.0])
# Each gives log(x), by the caller's meaning of log.
CALLS = [
    "ax.evaluate('log(x)')",
    "ax.compile('log(x)')(x)",
    "ax.loop('y[i] = log(x[i])')",
    "ax.reduce(0, 'a + b', 'log(x)[:, None]', axis=1)",
    "ax.reduce(0, 'a + b', 'x[:, None]', axis=1, post='log(a)')",
]


def run(call, **variables):
    return eval(call, {"ax": ax, "x": X, **variables})


@pytest.mark.parametrize("call", CALLS)
def test_a_ufunc_in_scope_wins_and_may_be_rebound_between_calls(call):
    for log in (np.log10, np.log2, np.log, scipy.special.gammaln, np.log10):
        assert_close(run(call, log=log), log(X))
        assert_close(run(call), np.log(X))


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("log", [math.log, np.log, 3, None, "text", X, math, {"a": 1}])
def test_what_is_no_other_function_leaves_the_built_in(call, log):
    assert_close(run(call, log=log), np.log(X))


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("log", [lambda x: x, math.log10, cmath.log, print, np.sum, np.float32])
def test_any_other_callable_is_refused(call, log):
    with pytest.raises(TypeError, match=r"log in your scope .* not a ufunc"):
        run(call, log=log)
    assert_close(run(call.replace("log", "np.log"), log=log), np.log(X))


@pytest.mark.parametrize("module", [builtins, math, np])
def test_everything_imported_from_a_standard_module_leaves_the_built_ins(module):
    text = "sum(abs(x)) + max(x) + round(sqrt(x)) + pow(x, 2) + float(x) + float32(x) + prod(x)"
    assert_same(ax.evaluate(text, {"x": X}, vars(module)), ax.evaluate(text, {"x": X}, {}))


def test_a_ufunc_may_replace_a_reduction_or_a_cast():
    scope = {"x": X, "max": np.maximum, "sum": np.add, "half": np.sqrt}
    text = "max(x, 20) + sum(x, x) + half(x)"
    assert_same(ax.evaluate(text, scope), eval(text, scope))


def test_a_result_may_be_named_after_its_function():
    mean = ax.evaluate("mean(X)")
    assert_same(ax.evaluate("mean(X) - mean"), np.float64(0))
    assert_same(ax.evaluate("mean(X) - mean", mean=1), mean - 1)
    assert_same(ax.evaluate("sum = sum(X); sum + sum(X)"), 2 * X.sum())


def test_a_temporary_that_holds_a_function_is_called():
    scope = {"x": X, "g": np.log10, "f": np.sqrt}
    for text in ("log = g; log(x)", "f = g; f(x)", "h = g; h(x)"):
        assert_close(ax.evaluate(text, scope), np.log10(X))
    with pytest.raises(TypeError, match="f is not a ufunc"):
        ax.evaluate("f = x; f(x)", scope)


def test_a_ufunc_in_scope_reaches_containers():
    import dask.array as da
    import pandas as pd

    log = np.log10
    assert_close(ax.evaluate("log(s)", s=pd.Series(X)).to_numpy(), log(X))
    assert_close(ax.evaluate("log(d)", d=da.from_array(X, chunks=1)).compute(), log(X))


def test_a_table_may_report_a_missing_function_in_its_own_way():
    class Columns:
        x = X

        def __getitem__(self, name):
            return getattr(self, name)

    assert_same(ax.evaluate("sqrt(x) + np.sqrt(x)", Columns()), 2 * np.sqrt(X))


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("prefix", ["np", "numpy"])
def test_a_prefix_that_is_not_numpy_is_refused(call, prefix):
    prefixed = call.replace("log", f"{prefix}.log")
    other = {prefix: types.SimpleNamespace(log=np.log10)}
    assert_close(run(prefixed, **{prefix: np}), np.log(X))
    with pytest.raises(TypeError, match=f"leave out '{prefix}.'"):
        run(prefixed, **other)
    assert_close(run(call, **other), np.log(X))


@pytest.mark.parametrize("name", ["pi", "e", "inf", "nan", "M_PI"])
def test_a_variable_hides_a_constant_but_not_numpys(name):
    for value in (2, 3.5):
        assert_same(run(f"ax.evaluate('x * {name}')", **{name: value}), X * value)
    assert_same(run("ax.evaluate('x * np.pi')", **{name: 2}), X * np.pi)


@pytest.mark.parametrize("log", [np.log10, print])
def test_the_numexpr_module_keeps_its_own_functions(log):
    assert_close(ne.evaluate("log(X)"), np.log(X))


def test_an_expression_keeps_the_functions_and_constants_of_the_scope_that_made_it():
    made = run("ax.compile('pi*log(x) + gammaln(x)')", pi=3, log=np.log10, gammaln=np.sqrt)
    for f in (made, pickle.loads(pickle.dumps(made))):
        assert f.names == ("x",)
        assert_close(run("f(x)", f=f, pi=4), 3 * np.log10(X) + np.sqrt(X))
        assert_close(run("f(x)", f=f, gammaln=np.cbrt), 3 * np.log10(X) + np.cbrt(X))
        assert_close(f(X, pi=5, log=np.log), 5 * np.log(X) + np.sqrt(X))


def test_an_expression_follows_a_function_that_its_own_scope_rebinds():
    log = np.sqrt
    f = ax.compile("log(x)")
    for log in (np.log10, np.log):
        assert_close(f(X), log(X))
    cells = {"ax": ax, "x": X}
    exec("f = ax.compile('log(x)')", cells)
    assert_close(eval("f(x)", cells, {"log": np.log2}), np.log2(X))


@pytest.mark.parametrize("log", [np.log2, print])
def test_other_code_that_calls_an_expression_cannot_change_its_built_ins(log):
    def call(f, log, np=math):
        return f(X)

    assert_close(call(run("ax.compile('np.abs(log(x))')"), log), np.log(X))
    assert_close(call(run("ax.compile('log(x)')", log=np.log10), log), np.log10(X))


def test_an_expression_is_refused_for_what_the_scope_that_made_it_holds():
    with pytest.raises(TypeError, match="not a ufunc"):
        run("ax.compile('log(x)')", log=math.log10)(X)
    with pytest.raises(ax.UnknownNameError, match="enclosing function"):
        run("(lambda log: (lambda: ax.compile('log(x)'))())(2)")(X)


def test_a_pickle_takes_nothing_from_the_scope_that_opens_it():
    data = pickle.dumps(ax.compile("pi*log(x)"))
    f = run("loads(data)", loads=pickle.loads, data=data, pi=3, log=np.log10)
    assert_close(f(X), np.pi * np.log(X))
