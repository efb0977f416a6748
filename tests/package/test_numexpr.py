"""`arrexpr.numexpr` stands in for numexpr: for its callers, for pandas and for SymPy."""

import weakref
from concurrent.futures import ThreadPoolExecutor

import numexpr
import numpy as np
import pytest
import sympy

import arrexpr.numexpr as ne
from arrexpr import __main__

from support import assert_same, random_array, run_python

A, B = random_array((4, 5)), random_array((4, 5), seed=1)


@pytest.mark.parametrize("name", sorted(numexpr.expressions.functions))
def test_every_function_of_numexpr_agrees(name):
    arguments = {"where": "A > 0, A, B", "contains": "words, b'bc'"} | dict.fromkeys(
        ("fmod", "arctan2", "hypot", "nextafter", "copysign", "maximum", "minimum", "complex"),
        "A, B",
    )
    arguments |= dict.fromkeys(("sum", "prod", "min", "max"), "A, 1")
    arguments["conj"] = "complex(A, B)"
    words = np.array([b"abc", b"bcd", b"cb", b""])
    text = f"{name}({arguments.get(name, 'A')})"
    ours, theirs = ne.evaluate(text), numexpr.evaluate(text)
    assert ours.dtype == theirs.dtype
    np.testing.assert_allclose(ours, theirs, rtol=1e-14)


def test_contains_takes_text_and_arrays_on_both_sides():
    words, parts = np.array(["naïve", "", "ab"]), np.array(["ï", "", "abc"])
    assert ne.evaluate("contains(words, parts)").tolist() == [True, True, False]
    assert ne.evaluate("contains('xaby', words)").tolist() == [False, True, True]
    assert ne.evaluate("contains('math.pi', 'math')")
    with pytest.raises(TypeError):
        ne.evaluate("contains(A, 'a')")


def test_names_come_from_the_callers_frame_which_is_not_kept():
    ex, out = np.arange(3), np.ones(3)
    assert_same(ne.evaluate("ex + out + A[0, :3]"), ex + out + A[0, :3])
    ex = ex * 2
    assert_same(ne.re_evaluate(), ex + out + A[0, :3])
    reference = weakref.ref(ex)
    del ex
    assert reference() is None
    with pytest.raises(KeyError, match="local_dict"):
        ne.evaluate("local_dict")

    def wrapper(text):
        return ne.evaluate(text, _frame_depth=4)

    assert_same(wrapper("out + 1"), out + 1)


def test_validate_runs_nothing_and_prepares_re_evaluate():
    a, out = np.arange(3.0), np.zeros(3)
    assert ne.validate("a + 1", out=out) is None
    assert not out.any()
    assert isinstance(ne.validate("a +"), ValueError)
    assert isinstance(ne.validate("a + A"), ValueError)
    assert ne.re_evaluate() is out
    assert_same(out, a + 1)


def test_re_evaluate_is_for_each_thread():
    ne.evaluate("A + 1")
    with ThreadPoolExecutor(1) as pool, pytest.raises(RuntimeError, match="this thread"):
        pool.submit(ne.re_evaluate).result()


def test_plain_string_literals_are_bytes_beside_bytes():
    words = np.array([b"abc", b"b"])
    for text in ("words == 'b'", "'ac' > words", "contains(words, 'bc')"):
        assert_same(ne.evaluate(text), numexpr.evaluate(text))


def test_compiled_formulas_take_their_signature():
    signature, small = [("b", np.float64), ("a", float)], np.arange(5, dtype="i2")
    ours, theirs = ne.NumExpr("a*a - b", signature), numexpr.NumExpr("a*a - b", signature)
    assert ours.input_names == theirs.input_names
    assert_same(ours(B, small), theirs(B, small))
    assert_same(ne.NumExpr("min(b - a, 0)").run(A, B), (B - A).min(0))
    assert any("multiply" in line for line in ne.disassemble(ours))
    with pytest.raises(TypeError, match="cast"):
        ours(B, A)
    with pytest.raises(ValueError, match="operands"):
        ours(B)


def test_it_serves_as_the_engine_of_pandas_and_sympy():
    code = """
        import sys, arrexpr.numexpr as ne
        sys.modules["numexpr"] = ne
        import pandas as pd
        rng = np.random.default_rng(0)
        f = pd.DataFrame(rng.random((50, 2)), columns=["a", "b c"], index=rng.permutation(50))
        f["k"], f["day"] = np.arange(50), pd.date_range("2020-01-01", periods=50)
        f["name"] = np.where(f.k % 2, "odd", "even")
        limit, g = 0.5, f[["a", "b c"]]
        row = g.iloc[3].rename(None)
        for text in ["a + 2*`b c` - k**2 / 3", "sin(a) * arctan2(k, a) + k % 4", "-a < @limit"]:
            before = ax.info()["plans_made"]
            ours = f.eval(text, engine="numexpr")
            assert ax.info()["plans_made"] > before
            pd.testing.assert_series_equal(ours, f.eval(text, engine="python"))
        for text in [
            "a > @limit and not k < 10 or `b c` < 0.1", "0.2 < a <= `b c`", "a > 0.5 & k > 7",
            "name == 'odd' and a > 0.5", "k in [1, 2] or index > 40",
            "day > '2020-02-01' and a > 0.1", "~(a > inf) & (k != 3)",
        ]:
            assert f.query(text, engine="numexpr").equals(f.query(text, engine="python")), text
        for text in ["g * g + 1", "g + row", "g > limit"]:
            assert pd.eval(text, engine="numexpr").equals(pd.eval(text, engine="python")), text
        assert pd.eval("1 + limit", engine="numexpr") == 1.5
        big = pd.Series(np.arange(1_100_000.0))
        before = ax.info()["plans_made"]
        assert ((big + big) / 2).where(big > 5, 0).sum() == big.sum() - 15
        assert ax.info()["plans_made"] > before

        import sympy
        x = sympy.Symbol("x")
        wave = sympy.lambdify(x, sympy.sin(sympy.pi * x), "numexpr")
        assert np.allclose(wave(np.array([0.5, 1])), [1, 0])
    """
    run_python(code)


x, y = sympy.symbols("x y")


@pytest.mark.parametrize(
    "formula",
    [
        sympy.Rational(1, 3) * x**-2
        + sympy.sqrt(y) * x ** sympy.Rational(3, 2)
        - 1 / sympy.sqrt(2),
        sympy.exp(-(x**2) / 2) / sympy.sqrt(2 * sympy.pi) + sympy.E * y,
        sympy.atan2(y, x) + sympy.asinh(x) * abs(x - y) + sympy.log(x, 2) + 10**30 * y,
        sympy.Piecewise((x, x < y), (y**2, (x > 0.5) & (y > 0.1)), (0, True)),
        sympy.Piecewise((x, x < y)),
        sympy.exp(sympy.I * x) * y,
    ],
    ids=str,
)
def test_text_printed_by_sympy(formula):
    from sympy.printing.lambdarepr import NumExprPrinter

    values = {"x": abs(A), "y": abs(B)}
    expected = sympy.lambdify((x, y), formula, "numpy")(*values.values())
    text = NumExprPrinter()._print(formula)
    np.testing.assert_allclose(ne.evaluate(text, values), expected, rtol=1e-13)


def test_sympys_plain_and_c_text():
    formula = sympy.pi * sympy.asinh(x) ** 3 / 7 + sympy.erf(y) * sympy.sqrt(x) + sympy.exp(-y / 2)
    values = {"x": abs(A), "y": abs(B)}
    expected = sympy.lambdify((x, y), formula, "scipy")(*values.values())
    for text in (str(formula), sympy.ccode(formula)):
        np.testing.assert_allclose(ne.evaluate(text, values), expected, rtol=1e-13)


def test_the_module_prints_settings_and_checks_itself(capsys, monkeypatch):
    monkeypatch.setattr(__main__, "SIDE", 20)
    assert __main__.main() == 0
    printed = capsys.readouterr().out
    assert "isa:" in printed and printed.count("agrees") == len(__main__.FORMULAS)
    monkeypatch.setitem(__main__.FORMULAS, "a + b", np.subtract)
    assert __main__.main() == 1
