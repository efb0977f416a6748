"""What evaluate's text may say, where its names come from, and how it is refused."""

import gc
import pickle
import sys
import weakref

import numpy as np
import pytest

import arrexpr as ax

from support import (
    LARGE,
    assert_close,
    assert_same,
    random_array,
    run_python,
    small_and_large,
    tile,
)

GLOBAL_OPERAND = np.array([10.0, 20.0])
SCOPE = {
    "a": random_array(40, seed=1),
    "b": random_array(40, seed=2),
    "k": random_array(40, "i8", seed=3),
    "m": random_array((40, 40), seed=4),
    "z": random_array(40, "c16", seed=5),
    "x32": random_array(40, "f4", seed=6),
}


def in_numpy(text):
    return eval(text, {"np": np, "numpy": np}, SCOPE)


@pytest.mark.parametrize(
    "text",
    [
        *("2*a + 3*b", "a - b - 1", "a / b / 3", "-a**2", "2**-1 * a", "2**3**2 * k", "--a", "+-a"),
        *("k + 1 << 2", "k | 3 & k ^ 5", "~k >> 1", "k % 3 * 2 // -4", "(k & 1) == 0", "a + 1 < b"),
        *("1_000*a + .5 + 5. + 1E-3", "k + 0x1F + 0o17 + 0b11", "a * 2j", "k * True + False"),
        *("z.real * z.imag", "a.imag", "m.T - m", "(m + a).T", "a * m.size", "k + m.shape[-1]"),
        *("a.astype(np.float32)", "a.astype('f2')", "k.astype(float)", "(a*9).astype(int)"),
        *("np.sqrt(np.abs(a))", "numpy.minimum(a, b)", "np.pi*a + np.e", "np.max(m, 0)"),
        *(
            "a[2:] - 2*a[1:-1] + a[:-2]",
            "a[::-1]",
            "a[:, None] * b",
            "m[..., 3]",
            "m[-1] + m[0, 0]",
        ),
        *("m[1:30:7, None, ::-2]", "a[100:]", "a[-100:100]", "(m + a)[3:, ::2][1]", "a[5:2:-1]"),
        *("a[:a.size // 2]", "a[np.newaxis]", "a[k]", "a[k + 1] * b", "m[k]", "(a + b)[k]"),
        *("a[::2][k]", "m.T[k] + a", "a[k[:, None] - k]", "a  # a comment", "(a +\n b)", "a, b"),
        *("(a + 1, k * 2)", "a, a", "a"),
    ],
)
def test_python_syntax_means_what_it_does_in_numpy(text):
    assert_same(ax.evaluate(text, SCOPE), in_numpy(text))


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("-1 < a <= b < 1", "(-1 < a) & (a <= b) & (b < 1)"),
        ("k and a", "np.logical_and(k, a)"),
        ("a > 0 or not k and b > 0", "(a > 0) | ((k == 0) & (b > 0))"),
        ("not a > b", "~(a > b)"),
        ("a if a > b else b if k else 0", "np.where(a > b, a, np.where(k, b, 0))"),
        ("a > b ? a : k ? b : 0", "np.where(a > b, a, np.where(k, b, 0))"),
        ("a > 0 && b > 0 || k", "(a > 0) & (b > 0) | (k != 0)"),
        ("!k + 1", "(k == 0) + 1"),
        ("!k == k", "(k == 0) == k"),
        ("x32 * 1.5f", "x32 * np.float32(1.5)"),
        ("fabsf(x32), fmaxf(x32, 0)", "abs(x32), np.fmax(x32, 0)"),
        ("a + FLT_MAX", "a + np.finfo('f4').max"),
        ("a * DBL_EPSILON + M_PI", "a * 2.0**-52 + np.pi"),
        ("k + INT_MAX, a - INFINITY", "k + (2**31 - 1), a - np.inf"),
        ("a*pi, a + inf, a + nan", "a*np.pi, a + np.inf, a + np.nan"),
        ("a − b", "a - b"),
        ("a × b", "a * b"),
        ("a\u00a0+ b", "a + b"),
        ("d = a - b; d*d, abs(d)", "(a - b) * (a - b), abs(a - b)"),
        ("d = a\nd = d + b\n\nd * 2\n", "(a + b) * 2"),
        ("a = a + 1; a * a", "(a + 1) * (a + 1)"),
        ("\r\n    d = a - b;  # gap\r\n\td*d;\r\n", "(a - b) * (a - b)"),
        ("n = 2**31 - 1; x32 * n", "x32 * (2**31 - 1)"),
    ],
)
def test_other_spellings(text, meaning):
    assert_same(ax.evaluate(text, SCOPE), in_numpy(meaning))


def test_other_names_for_functions():
    a = np.array([0.5, 1.0])
    assert_same(ax.evaluate("ln(a), asin(a)"), ax.evaluate("log(a), arcsin(a)"))


def test_unicode_names_are_normalised():
    assert_same(ax.evaluate("2.e3*λ + 1.5e-3j", λ=np.ones(1)), [2000 + 0.0015j])
    assert_same(ax.evaluate("\u00b5 + \ufb01", {"\u03bc": np.ones(1), "fi": 2}), [3.0])


def test_a_result_never_shares_memory_with_an_operand_or_another_result():
    a = np.arange(5.0)
    results = (a, *ax.evaluate("a, a, a[::1], a.real"))
    assert not any(np.shares_memory(p, q) for n, p in enumerate(results) for q in results[:n])


@small_and_large
def test_slices_are_differences_of_neighbours(copies):
    a = np.arange(1, 3 * copies + 1) ** 2
    assert_same(ax.evaluate("a[1:]-a[:-1]"), np.arange(3, 6 * copies + 1, 2))


def test_slice_bounds_may_change_between_calls():
    a = np.arange(10)
    for n in (1, 3, -2, 0):
        assert_same(ax.evaluate("a[n:] + a[n]"), a[n:] + a[n])


@small_and_large
def test_a_branch_not_taken_never_raises(copies):
    table, k = np.array([5.0, 6, 7]), tile([0, 99, -3, -99], copies)
    expected = tile([5.0, -1, 5, -1], copies)
    assert_same(ax.evaluate("table[k] if abs(k) < 4 else -1"), expected)
    assert_same(ax.evaluate("abs(k) > 3 ? -1 : table[k]"), expected)
    assert_same(ax.evaluate("abs(k) < 4 and table[k] > 0"), expected > 0)
    assert_same(ax.evaluate("abs(k) > 3 or table[k] < 0"), expected < 0)
    assert_same(ax.evaluate("k < 4 ? (k > -4 ? table[k] : -1) : -1"), expected)
    assert_same(ax.evaluate("1**k if k >= 0 else 0"), tile([1, 1, 0, 0], copies))
    for text in ("where(abs(k) < 4, table[k], -1)", "(abs(k) < 4 ? table[k] : 0) + table[k]"):
        with pytest.raises(IndexError):
            ax.evaluate(text)


@pytest.mark.parametrize("index", [3, -4, 2**40, -(2**63)])
def test_a_lookup_out_of_range_names_the_array_and_the_index(index):
    k = np.zeros(LARGE, "i8")
    k[-2] = index
    with pytest.raises(IndexError) as caught:
        ax.evaluate("palette[k]", palette=np.ones(3), k=k)
    assert "palette" in str(caught.value)
    assert str(index) in str(caught.value)


@pytest.mark.parametrize(
    ("text", "error"),
    [
        *(("a[40]", IndexError), ("a[0, 0]", IndexError), ("a[b]", IndexError)),
        *(("a[::0]", ValueError), ("a[1.5:]", TypeError), ("m.shape[2]", IndexError)),
        *(("m[..., ...]", IndexError), ("a[:0][k]", IndexError), ("sqrt()", TypeError)),
        *(("a(b)", TypeError), ("a.astype('nonsense')", TypeError), ("sum(a, axes=0)", TypeError)),
    ],
)
def test_bad_subscripts_and_calls(text, error):
    with pytest.raises(error):
        ax.evaluate(text, SCOPE)


@pytest.mark.parametrize(
    "text",
    [
        *("a.__class__", "(lambda: 1)()", "[k for k in a]", "a @@ b", "a in", "a is b", "a +"),
        *("(a + b", "a + b)", "a b", "a $ b", "a + b; a - b", "d = a", "a ? b", "a if b", "'open"),
        *("a.tofile('f')", "{a}", "a + \0", "import os", "1 = a; a"),
    ],
)
def test_text_outside_the_language_gets_a_caret(text):
    with pytest.raises(ax.ExpressionError, match=r"\^"):
        ax.evaluate(text, SCOPE)


def test_the_caret_is_under_the_fault_on_its_own_line():
    with pytest.raises(ax.ExpressionError) as caught:
        ax.evaluate("d = a - b\nλ = d * 2 $ 3\nλ", SCOPE)
    lines = str(caught.value).splitlines()
    at = next(n for n, line in enumerate(lines) if "λ = d * 2 $ 3" in line)
    assert lines[at + 1].index("^") == lines[at].index("$")
    assert "d = a - b" not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "error", "advice"),
    [
        ("a > 0 & b > 0", ax.ExpressionError, "(a > 0) & (b > 0)"),
        ("k > 0 & k > 0", ax.ExpressionError, "(k > 0) & (k > 0)"),
        ("a^2", TypeError, "**"),
        ("max(a, 0)", ax.ExpressionError, "maximum"),
        ("max(a, 0)", ax.ExpressionError, "axis="),
        ("min(a, b)", ax.ExpressionError, "minimum"),
        ("a*1,5", ax.ExpressionError, "1.5"),
        ("a*1,05", ax.ExpressionError, "1.05"),
        ("maximum(a, 0,5)", TypeError, "maximum"),
        ("sqrtt(a)", ax.UnknownNameError, "'sqrt'"),
        ("x33 + 1", ax.UnknownNameError, "x32"),
        ("e * a", ax.UnknownNameError, "'e'"),
    ],
)
def test_text_with_two_meanings_is_refused_with_the_likely_fix(text, error, advice):
    with pytest.raises(error) as caught:
        ax.evaluate(text, SCOPE, {})
    assert advice in str(caught.value)


def test_a_wrong_count_of_arguments_says_the_right_one():
    with pytest.raises(TypeError, match=r"maximum.* takes (two|2) arguments"):
        ax.evaluate("maximum(a, 0,5)", SCOPE)


@pytest.mark.parametrize("text", ["", "  # nothing\n"])
def test_empty_text_is_refused(text):
    with pytest.raises(ax.ExpressionError):
        ax.evaluate(text)


def test_text_must_be_a_string():
    with pytest.raises(TypeError):
        ax.evaluate(np.ones(3))


def test_only_ufuncs_are_called():
    calls = []
    with pytest.raises(TypeError, match="ufunc"):
        ax.evaluate("f(a)", a=np.ones(1), f=calls.append)
    with pytest.raises(ax.UnknownNameError):
        ax.evaluate("__import__('os')", {}, {})
    assert calls == []


def test_the_error_classes():
    assert issubclass(ax.ExpressionError, ValueError)
    assert issubclass(ax.UnknownNameError, ax.ExpressionError)
    assert issubclass(ax.UnknownNameError, KeyError)
    with pytest.raises(ax.UnknownNameError) as caught:
        ax.evaluate("1 + absent")
    # A plain KeyError would print its message's repr, on one line.
    assert "1 + absent\n" in str(caught.value)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_names_come_from_keywords_then_locals_then_globals_then_constants():
    assert ax.evaluate("pi + 0", {"pi": 2}, {"pi": 3}, pi=1) == 1
    assert ax.evaluate("pi + 0", {"pi": 2}, {"pi": 3}) == 2
    assert ax.evaluate("pi + 0", {}, {"pi": 3}) == 3
    assert ax.evaluate("pi + 0", {}, {}) == np.pi


def test_the_default_scope_is_the_callers():
    a = np.array([1.0, 2.0])
    assert_same(ax.evaluate("a + GLOBAL_OPERAND"), [11.0, 22.0])
    assert_same(ax.evaluate("a + GLOBAL_OPERAND", {"a": 1}), [11.0, 21.0])

    def shadowed(GLOBAL_OPERAND):
        return ax.evaluate("GLOBAL_OPERAND + a"), a

    assert_same(shadowed(1)[0], [2.0, 3.0])
    with pytest.raises(ax.UnknownNameError, match="'a'"):
        ax.evaluate("a + 1", {})


def test_a_comprehensions_variable_hides_an_enclosing_one_only_inside_it():
    GLOBAL_OPERAND = 1

    def inner():
        inside = [ax.evaluate("GLOBAL_OPERAND + 0") for GLOBAL_OPERAND in (2, 3)]
        return inside, ax.evaluate("GLOBAL_OPERAND + 0"), GLOBAL_OPERAND

    assert inner() == ([2, 3], 1, 1)


def test_a_class_body_sees_its_own_variable_before_an_enclosing_one():
    x = 1

    class Body:
        x = 2
        seen = ax.evaluate("x + 0")

        def enclosing(self):
            return x

    assert (Body.seen, Body().enclosing()) == (2, 1)


@pytest.mark.skipif(sys.version_info < (3, 15), reason="lazy imports are new in Python 3.15")
def test_a_name_that_is_imported_lazily_is_found():
    scope = {"ax": ax}
    exec("lazy from math import tau\nfound = ax.evaluate('tau + x', x=1)", scope)
    assert scope["found"] == 2 * np.pi + 1


def test_local_dict_needs_only_getitem():
    class Lengths:
        def __getitem__(self, name):
            if name == "pi":
                raise KeyError(name)
            return np.array([len(name)])

    assert_same(ax.evaluate("one + three*pi", Lengths()), [3 + 5 * np.pi])
    records = np.array([(1, 2.5), (3, 4.5)], "i1,f8")
    assert_same(ax.evaluate("f0 * f1 + scale", records, {"scale": 1}), [3.5, 14.5])


def test_a_built_in_is_called_unless_a_ufunc_has_its_name():
    x = np.array([4.0])
    assert_same(ax.evaluate("sqrt(x) + sqrt", {"sqrt": 1, "x": x}), [3.0])
    assert_same(ax.evaluate("sqrt(x)", {"sqrt": np.square, "x": x}), [16.0])
    assert_same(ax.evaluate("sqrt(x)", x=x, sqrt=np.square), [16.0])
    assert_same(ax.evaluate("sqrt(x)", x=x), [2.0])


def test_an_unused_keyword_is_refused_and_numexprs_options_point_to_its_module():
    a = np.ones(2)
    with pytest.raises(TypeError, match="ouy"):
        ax.evaluate("a + 1", a=a, ouy=a)
    options = {"optimization": "moderate", "truediv": True, "sanitize": None, "disable_cache": True}
    for name, value in options.items():
        with pytest.raises(TypeError, match=rf"{name}.*arrexpr\.numexpr"):
            ax.evaluate("a + 1", a=a, **{name: value})
    assert_same(ax.evaluate("a + truediv", a=a, truediv=1), a + 1)


def test_lists_and_buffers_are_read_as_arrays():
    assert_same(
        ax.evaluate("a + b", a=[[1], [2]], b=memoryview(np.ones(2))), [[2.0] * 2, [3.0] * 2]
    )


def test_the_callers_variables_are_left_alone():
    keep = np.ones(1)
    ax.evaluate("2+2")
    count = sys.getrefcount(keep)
    for _ in range(3):
        assert ax.evaluate("2+2") == 4
        ax.evaluate("keep + 1")
    assert sys.getrefcount(keep) == count
    run_python("""
        import sys
        keep = np.ones(1)
        count = sys.getrefcount(keep)
        assert ax.evaluate("2+2") == 4
        assert sys.getrefcount(keep) == count
    """)


def test_no_array_is_kept_after_a_call_or_a_failure():
    arrays = {name: np.ones(3, "i8") for name in ("x", "w", "out")}
    references = [weakref.ref(array) for array in arrays.values()]
    ax.evaluate("x[::-1] + w[x] + sum(x)", **arrays)
    ax.compile("x + w")(**arrays)
    ax.reduce(0, "a + b", "w[x[i]]", x=arrays["x"], stage2_args={"w": arrays["w"]})
    for text in ("w[x + 9]", "x[1:] + w", "x + w + absent", "x + w +"):
        with pytest.raises((IndexError, ValueError)):
            ax.evaluate(text, global_dict={}, local_dict={}, **arrays)
    arrays.clear()
    gc.collect()
    assert [reference() for reference in references] == [None] * 3


def test_compile_takes_operands_by_position_or_by_name():
    a, b, out = np.array([1.0, 2]), np.array([10.0, 20]), np.empty(2)
    f = ax.compile("2*a + 3*b", names=("b", "a"))
    assert isinstance(f, ax.Expression)
    assert f.names == ("b", "a")
    for result in (f(b, a), f(b, a=a), f(a=a, b=b), pickle.loads(pickle.dumps(f))(b, a)):
        assert_same(result, 2 * a + 3 * b)
    assert f(a=a, b=b, out=out) is out
    assert_same(out, 2 * a + 3 * b)
    assert_same(f(np.int8([1]), 2), np.int8([7]))


def test_compile_finds_the_free_names():
    assert ax.compile("t = z*pi; sin(t) + y[k] + np.e + inf + B").names == ("B", "k", "y", "z")


@pytest.mark.parametrize(
    ("args", "keywords"), [((1,), {}), ((1, 2, 3), {}), ((1, 2), {"a": 1}), ((1, 2), {"c": 1})]
)
def test_a_compiled_expression_checks_its_arguments(args, keywords):
    a = b = 1
    with pytest.raises(TypeError):
        ax.compile("a + b")(*args, **keywords)


def test_compile_reports_bad_text_at_once():
    with pytest.raises(ax.ExpressionError):
        ax.compile("a +")


def test_explain_describes_the_work_and_does_none():
    a, out = np.ones((300, 300)), np.zeros((300, 300))
    report = ax.explain("2*a + 3*a.T", a=a, out=out)
    for word in ("pass", "multiply", "add", "tile", "thread", ax.info()["isa"]):
        assert word in report.lower()
    assert not out.any()
    assert "pass" in ax.explain("a[k]", a=a, k=np.array([999])).lower()
    assert "multiply" in ax.explain(ax.reduce, 0, "a + b", "x*x", x=a)


def test_explain_reads_the_callers_scope_and_reports_errors():
    a = np.ones(3)
    assert "sqrt" in ax.explain("sqrt(a)")
    with pytest.raises(ValueError, match="broadcast"):
        ax.explain("a + a[1:]")


@pytest.mark.parametrize("count", [1000, 10_000])
def test_thousands_of_operands(count):
    operands = {f"v{k}": np.ones(3) for k in range(count)}
    assert_same(ax.evaluate("+".join(operands), operands), np.full(3, float(count)))


def test_many_values_alive_at_once():
    x = random_array(3000)
    terms = [f"t{k}" for k in range(100)]
    text = "".join(f"t{k} = x*{k}.5; " for k in range(100))
    text += f"({'+'.join(terms)}) * ({'-'.join(reversed(terms))})"
    scope = {"x": x}
    exec(text.replace("; (", "; expected = ("), scope)
    assert_same(ax.evaluate(text), scope["expected"])


def test_long_chains_and_deep_brackets_work_up_to_the_limits():
    a = np.ones(3)
    assert_same(ax.evaluate("a" + "+a" * 50_000), a * 50_001)
    assert_same(ax.evaluate("-" * 50_001 + "a"), -a)
    assert_same(ax.evaluate("(a+" * 1000 + "a" + ")" * 1000), a * 1001)
    assert_same(ax.evaluate("t = a;" + "t = t + t;" * 200 + "t"), a * 2.0**200)
    assert_close(ax.evaluate("a * (2**4000 / 2**3999)"), a * 2, ulps=0)


@pytest.mark.parametrize(
    "text",
    ["(" * 1001 + "a" + ")" * 1001, "a" + " " * 2**20, "a + 2**5000", "9**9**9**9", "1 << 10**12"],
    ids=["brackets", "length", "integer", "tower", "shift"],
)
def test_text_past_a_limit_is_refused(text):
    with pytest.raises(ax.ExpressionError):
        ax.evaluate(text, {"a": np.ones(3)})


def test_sixty_four_dimensions():
    a, b = np.arange(2.0).reshape((2,) + (1,) * 63), np.arange(3.0)
    both, summed = ax.evaluate("a+b"), ax.evaluate("sum(a+b,axis=0)")
    assert (both.ndim, both.ravel().tolist()) == (64, [0, 1, 2, 1, 2, 3])
    assert (summed.ndim, summed.ravel().tolist()) == (63, [1, 3, 5])
    with pytest.raises(IndexError):
        ax.evaluate("a[None]")
