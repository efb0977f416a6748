"""`arrexpr.numexpr` stands in for numexpr: for its callers, and for the libraries that use it."""

import pickle
import traceback
import weakref
from concurrent.futures import ThreadPoolExecutor

import numexpr
import numpy as np
import pandas as pd
import pytest
import sympy
import xarray as xr

import arrexpr as ax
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
    with pytest.raises(NotImplementedError, match="does not take double and bytes"):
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
    assert (ours.input_names, ours.signature) == (theirs.input_names, theirs.signature)
    assert_same(ours(B, small), theirs(B, small))
    assert_same(ne.NumExpr("min(b - a, 0)").run(A, B), (B - A).min(0))
    assert any("multiply" in line for line in ne.disassemble(ours))
    assert any("multiply" in line for line in ne.disassemble(ne.NumExpr("sum(a*b, axis=2)")))
    with pytest.raises(TypeError, match="cast"):
        ours(B, A)
    with pytest.raises(ValueError, match="operands"):
        ours(B)


def test_integers_are_widened_as_in_numexpr():
    red, infrared, i, n = (
        np.array([200], "u1"),
        np.array([100], "u1"),
        np.array([10**5], "i4"),
        10**5,
    )
    assert_same(ne.evaluate("infrared - red"), np.array([-100], "i4"))
    assert_same(ne.evaluate("i*n"), np.array([10**10]))
    assert_same(ne.NumExpr("a*b")(i, i), np.array([1e10]))


def test_scalar_operands_follow_the_rules_of_arrays():
    one, zero, no = 1.0, 0.0, False
    for text, expected in {"one/zero": np.inf, "~no": True}.items():
        result = ne.evaluate(text)
        assert type(result) is np.ndarray and result.shape == ()
        assert_same(result[()], np.array(expected)[()])
    with np.errstate(all="raise"):
        assert ne.evaluate("one/zero") == np.inf


def test_a_new_value_of_a_scalar_needs_no_new_plan():
    ne.evaluate("A*n + s", {"A": A, "n": 3, "s": 0.5})
    before = ax.info()["plans_made"]
    assert_same(ne.evaluate("A*n + s", {"A": A, "n": 7, "s": 1.5}), A * 7 + 1.5)
    assert ax.info()["plans_made"] == before


def test_results_are_plain_arrays_matched_by_position():
    left = pd.Series([1.0, 2.0], index=["p", "q"])
    for right in (left[::-1], xr.DataArray([2.0, 1.0]), [2, 1], (2, 1)):
        result = ne.evaluate("left + right", {"left": left, "right": right})
        assert type(result) is np.ndarray
        assert_same(result, np.array([3.0, 3.0]))


@pytest.mark.parametrize("name", ["floor", "float64", "where", "abs", "np", "pi", "out", "_t0"])
def test_an_operand_may_share_its_name_with_what_the_translation_uses(name):
    i = np.arange(5, dtype="i4")
    assert_same(ne.evaluate(f"{name} % 2.0 + i**i", {name: abs(A), "i": i}), abs(A) % 2 + i**i)


def test_the_faults_of_numexpr_are_not_repeated():
    big, column, none = np.array([2**63 - 1, 1]), np.ones((3, 1)), np.ones((0, 3))
    assert ne.evaluate("max(big)") == 2**63 - 1
    assert_same(ne.evaluate("2 % big"), 2 % big)
    assert_same(ne.evaluate("3**n", {"n": np.array([39])}), np.array([3**39]))
    assert ne.evaluate("(-1)**n", {"n": np.array([-2])}) == 1
    assert_same(ne.evaluate("sum(A + s, 1)", {"A": np.ones((2, 7)), "s": 1.0}), np.full(2, 14.0))
    assert_same(ne.evaluate("sum(none, 0)"), np.zeros(3))
    assert ne.evaluate("column + row", {"column": column, "row": np.ones(0)}).shape == (3, 0)


def test_the_rest_of_the_language_works_on_widened_operands():
    u, n = np.array([200, 100, 0], "u1"), 3
    assert_same(ne.evaluate("u[1:] - u[:n - 1]"), np.array([-100, -100], "i4"))
    assert_same(ne.evaluate("t = u + u; t - max(t)"), np.array([0, -200, -400], "i4"))
    assert_same(ne.evaluate("0 < u < 200 or not u"), np.array([False, True, True]))
    assert_same(ne.evaluate("u + v", v=u, dtype="f4"), np.array([400, 200, 0], "f4"))
    out = np.ones(3, "i4")
    assert_same(ne.evaluate("-u", out=out, where=u > 100), np.array([-200, 1, 1], "i4"))


def test_the_settings_of_numexpr_are_taken_and_checked():
    options = {"optimization": "moderate", "truediv": True, "sanitize": None, "disable_cache": True}
    ne.evaluate("A - 1")
    assert_same(ne.evaluate("A + 1", **options), A + 1)
    assert_same(ne.re_evaluate(), A - 1)
    for keywords in ({"optimization": "most"}, {"ouy": A}):
        with pytest.raises(ValueError, match=next(iter(keywords))):
            ne.evaluate("A + 1", **keywords)


@pytest.mark.parametrize(
    ("text", "kind", "message"),
    [
        ("A +", SyntaxError, "a value is missing"),
        ("A.__class__", ValueError, r"\^"),
        ("A + missing", KeyError, "missing"),
        ("~A", NotImplementedError, "couldn't find matching opcode for 'invert_dd'"),
        ("A + 'a'", TypeError, "string"),
        ("sum(A, 2)", ValueError, "axis"),
    ],
)
def test_a_mistake_raises_what_numexpr_raises(text, kind, message):
    with pytest.raises(kind):
        numexpr.evaluate(text)
    with pytest.raises(kind, match=message):
        ne.evaluate(text)


def test_a_syntax_error_keeps_its_message_in_a_traceback_and_a_pickle():
    error = ne.validate("A +")
    assert "a value is missing" in "".join(traceback.format_exception_only(error))
    assert str(pickle.loads(pickle.dumps(error))) == str(error)


def test_an_unknown_function_is_no_value_error_so_that_blosc2_turns_to_numpy():
    with pytest.raises(TypeError, match="unknown function 'sqr'") as caught:
        ne.evaluate("sqr(A)")
    assert not isinstance(caught.value, ValueError)


def test_out_is_not_kept_alive():
    out = np.empty_like(A)
    assert ne.evaluate("A + 1", out=out) is out
    reference = weakref.ref(out)
    del out
    assert reference() is None
    assert_same(ne.re_evaluate(), A + 1)


def test_a_reduction_writes_to_an_out_of_one_element():
    out = np.zeros(1)
    assert ne.evaluate("max(A)", out=out) is out
    assert out[0] == A.max()
    with pytest.raises(TypeError, match="cast"):
        ne.evaluate("max(A)", out=np.zeros((), int))


def test_the_thread_count_is_set_by_numexprs_keyword():
    before = ne.set_num_threads(nthreads=2)
    assert ax.get_num_threads() == ne.get_num_threads() == ne.set_num_threads(before) == 2


def test_formulas_are_built_from_objects():
    ours, theirs = (it.NumExpr(2 * it.E.a + it.E.b**2) for it in (ne, numexpr))
    assert_same(ours(A, B), theirs(A, B))


def test_a_signature_is_made_as_pyfai_and_pytables_make_it():
    text, values = "where(k > 1, 4*π/λ, x)", {"k": np.arange(5, dtype="u2"), "x": A.astype("f4")}
    values |= {"π": np.array(np.pi), "λ": np.array(2)}
    results = []
    for module in (ne, numexpr):
        names, _ = module.necompiler.getExprNames(text, context={})
        signature = [(name, module.necompiler.getType(values[name])) for name in names]
        formula = module.NumExpr(text, signature)
        results.append((signature, formula.signature, formula(*map(values.get, names)).tolist()))
    assert results[0] == results[1]


@pytest.mark.parametrize(
    "text",
    ["x > max(x)", "x[::-1] > 0", "cumsum(x) > 0", "where(x > 0)", "x @ x", "x.T", "t = x; t"],
)
def test_a_formula_that_pytables_would_run_block_by_block_is_elementwise(text):
    with pytest.raises(TypeError, match="one block at a time"):
        ne.necompiler.getExprNames(text, {})


PLACINGS = ["ne.install()", "sys.modules['numexpr'] = ne"]


@pytest.mark.parametrize("placing", PLACINGS)
def test_it_serves_as_the_engine_of_pytables(placing, tmp_path):
    code = f"""
        import sys, arrexpr.numexpr as ne
        {placing}
        import pandas as pd, tables
        from numexpr.necompiler import NumExpr
        assert NumExpr is ne.NumExpr and "numexpr.cpuinfo" not in sys.modules
        rows = np.rec.fromarrays(
            [np.arange(200, dtype="u1"), np.arange(200.0) % 7, [b"ab", b"c"] * 100], names="k,x,s"
        )
        with tables.open_file({str(tmp_path / "table.h5")!r}, "w") as file:
            table, limit = file.create_table("/", "t", rows), 150
            table.cols.k.create_index()
            text = "(k > limit) & (x - k < -160) & (s == b'ab')"
            assert table.will_query_use_indexing(text) == {{"k"}}
            wanted = (rows.k > limit) & (rows.x - rows.k < -160) & (rows.s == b"ab")
            assert table.read_where(text).tolist() == rows[wanted].tolist()
            k = file.create_array("/", "k", rows.k)
            assert tables.Expr("k + k").eval().tolist() == list(range(0, 400, 2))
        frame, path = pd.DataFrame({{"x": rows.x}}), {str(tmp_path / "frame.h5")!r}
        frame.to_hdf(path, key="f", format="table", data_columns=True)
        assert pd.read_hdf(path, where="x > 4").equals(frame[frame.x > 4])
    """
    run_python(code)


def test_install_can_be_repeated_and_covers_the_submodules():
    code = """
        import arrexpr.numexpr as ne
        ne.install()
        ne.install()
        import numexpr.expressions, numexpr.utils
        assert numexpr is ne and numexpr.utils.__name__ == "arrexpr.numexpr.utils"
    """
    run_python(code)


def test_install_is_refused_once_numexpr_has_been_imported():
    with pytest.raises(RuntimeError, match="before importing"):
        ne.install()


@pytest.mark.parametrize("placing", PLACINGS)
def test_it_serves_as_the_engine_of_pandas_and_sympy(placing):
    code = f"""
        import sys, arrexpr.numexpr as ne
        {placing}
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
        tens, skip = pd.DataFrame(dict(x=[10, 20, 30, 40])), False
        assert tens.query("x > 25 and not @skip", engine="numexpr").x.tolist() == [30, 40]
        for text in ["g * g + 1", "g + row", "g > limit", "-g"]:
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
