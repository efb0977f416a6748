"""Every fix that a message suggests is made, and gives NumPy's answer to what was meant."""

import re

import numpy as np
import pytest
import scipy.special

import arrexpr as ax

from support import assert_close, assert_same

SCOPE = {
    "np": np,
    "gammaln": scipy.special.gammaln,
    "x": np.array([0.25, 0.5, 0.75, 0.0]),
    "y": np.array([2.0, -1.0, 0.0, 3.0]),
    "k": np.array([3, 0, 1, 2]),
    "qa": np.uint16([8, 1, 12, 0]),
    "c": np.array([True, False, False, True]),
    "m": np.arange(12.0).reshape(4, 3),
    "s": np.array(["ab", "c", "ab", "é"]),
    "limit": 0.3,
    "x1": np.ones(4),
    "sums_mod_4": np.add.outer(range(4), range(4)) % 4,
}
ERRORS = (ValueError, TypeError, IndexError)


def run(call):
    """`call` is a formula, or Python that starts with ax."""
    if call.startswith("ax."):
        return eval(call, SCOPE | {"ax": ax})
    return ax.evaluate(call, SCOPE, {})


def message_of(call):
    with pytest.raises(ERRORS) as caught:
        run(call)
    return str(caught.value).split("\n")[0]


def check(call, meaning):
    result, expected = run(call), eval(meaning, vars(np) | SCOPE)
    is_float = not isinstance(expected, tuple) and np.asarray(expected).dtype.kind == "f"
    (assert_close if is_float else assert_same)(result, expected)


@pytest.mark.parametrize(
    "text",
    [
        *("m.sum()", "m.prod()", "m.min()", "m.max()", "m.mean()", "m.var()", "m.std()"),
        *("m.any()", "m.all()", "m.argmin()", "m.argmax()", "x.round(decimals=1)"),
        *("x.sum(dtype=float32)", "y.max(where=c, initial=0)", "x.clip(min=0.3)"),
        *("m.sum(0)", "m.max(1)", "m.min(-1)", "m.max(axis=0)", "m.max((0, 1))", "m.argmax(0)"),
        *("m.max(0, keepdims=True)", "(x + y).mean(axis=0)", "m.std(1, ddof=1)", "m.T.sum(1)"),
        *("m.transpose()", "m.transpose(1, 0)", "m.transpose((1, 0))", "x.transpose(0)"),
        *("x.clip(0.3, 0.6)", "x.clip(max=0.6)", "x.clip(0.3)", "x.round(1)", "x.copy()"),
        *("(x*1j).conj()", "(x*1j).conjugate()"),
        *("x.cumsum()", "cumsum(x)", "maximum.accumulate(y)", "np.maximum.accumulate(y)"),
        *("x[c]", "sum(x[c])"),
    ],
)
def test_numpys_methods_need_no_advice(text):
    check(text, text)


@pytest.mark.parametrize("name", ["abs", "sqrt", "exp", "log", "sin", "cos", "tan", "tanh"])
def test_a_method_of_other_libraries_is_respelt_too(name):
    check(message_of(f"(x + 1).{name}()").partition("; write ")[2], f"{name}(x + 1)")


@pytest.mark.parametrize(
    "text",
    [
        *("y.argsort()", "add.reduce(x)", "add.outer(x, y)"),
        *("np.linalg.pinv(m)", "np.ma.sum(x)", "median(x)", "np.median(x)", "sinc(x)", "sort(y)"),
        *("nanmedian(x)", "resize(x, (2, 2))", "kron(x, y)"),
    ],
)
def test_what_formulas_lack_is_sent_outside_and_no_lookalike_is_offered(text):
    message = message_of(text)
    assert re.search("call it outside.*pass the result as an operand$", message)
    result = eval(text, vars(np) | SCOPE)
    assert_same(ax.evaluate("result", result=result), result)


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("x > 0 & y > 0", "(x > 0) & (y > 0)"),
        ("x > 0 & (y > 0)", "(x > 0) & (y > 0)"),
        ("c | x < 0.3 & y != 2", "c | (x < 0.3) & (y != 2)"),
        ("qa & 8 == 8 & y > 0", "(qa & 8 == 8) & (y > 0)"),
        ("y > 0 & qa & 4 > 0", "(y > 0) & (qa & 4 > 0)"),
        ("sin x", "sin(x)"),
        ("sum x", "sum(x)"),
        ("x y", "x*y"),
        ("2 pi", "2*pi"),
        ("2x", "2*x"),
    ],
)
def test_a_whole_formula_that_is_offered_means_what_was_meant(text, meaning):
    check(re.search(r"write (.*?)( to multiply)?$", message_of(text))[1], meaning)


@pytest.mark.parametrize(
    ("text", "wrong", "meaning"),
    [
        ("sqr(x)", "sqr", "sqrt(x)"),
        ("np.Sqrt(x)", "Sqrt", "sqrt(x)"),
        ("were(c, x, y)", "were", "where(c, x, y)"),
        ("Mean(x)", "Mean", "mean(x)"),
        ("gamaln(x + 1)", "gamaln", "gammaln(x + 1)"),
        ("x + limt", "limt", "x + limit"),
        ("total = x; totl", "totl", "x"),
        ("x*Pi", "Pi", "x*pi"),
        ("x*np.NaN", "NaN", "x*nan"),
        ("x + np.Inf", "Inf", "x + inf"),
        ("x*np.E", "E", "x*e"),
    ],
)
def test_a_name_that_is_offered_exists(text, wrong, meaning):
    check(text.replace(wrong, re.search("did you mean '(.*)'", message_of(text))[1]), meaning)


def test_a_name_that_would_not_work_is_not_offered():
    for text in ("np.limt", "np.M_PI_3", "Np + 1", "gamaln + 1", "limt(x)"):
        assert "did you mean" not in message_of(text)
    with pytest.raises(ax.UnknownNameError) as caught:
        answer = ax.evaluate("answr + 1")
    assert "did you mean" not in str(caught.value)


# The mistake, the advice, the call once that is followed, and what was meant in NumPy.
ADVICE = [
    # Characters
    ("x > @limit", "write limit", "x > limit", "x > limit"),
    ("c and not @c", "write c", "c and not c", "c & ~c"),
    (
        "ax.evaluate('p > @limit', {'p': x}, {})",
        "pass limit=limit",
        "ax.evaluate('p > limit', {'p': x}, {}, limit=limit)",
        "x > limit",
    ),
    ("x > @ limit", "leave it out", "x > limit", "x > limit"),
    ("x * @np.pi", "leave it out", "x * np.pi", "x * pi"),
    ("{x + 1}*y", "round brackets", "(x + 1)*y", "(x + 1)*y"),
    ("`a b` + 1", "under a plain name", "ax.evaluate('ab + 1', ab=x)", "x + 1"),
    ("x + \\ \ny", "last character", "x + \\\ny", "x + y"),
    ("d = x\u2028d", "plain line break", "d = x\nd", "x"),
    ("¬y > 1", "write !(...)", "!(y > 1)", "~(y > 1)"),
    ("x\u200b + y", "delete it", "x + y", "x + y"),
    ("x*90°", "radians(x)", "x*radians(90)", "x*(pi/2)"),
    ("x ± y", "one result with + and one with -", "x + y, x - y", "x + y, x - y"),
    ("x²", "x**2", "x**2", "x*x"),
    ("x³", "x**3", "x**3", "x*x*x"),
    ("x⁴", "with **", "x**4", "x*x*x*x"),
    ("½*x", "fraction with /", "1/2*x", "0.5*x"),
    ("x ÷ 2", "write /", "x / 2", "x / 2"),
    ("x \u2013 y", "write -", "x - y", "x - y"),
    ("s == “ab”", "straight quotes", 's == "ab"', "s == 'ab'"),
    ("m[…, 0]", "three dots", "m[..., 0]", "m[:, 0]"),
    ("x₁", "plain digit", "x1", "x1"),
    ("x₁", "x[1]", "x[1]", "x[1]"),
    ("x \u2217 y", "write *", "x * y", "x * y"),
    ("x·y", "write *", "x*y", "x*y"),
    ("√x", "sqrt(x)", "sqrt(x)", "sqrt(x)"),
    ("x < ∞", "write inf", "x < inf", "x < inf"),
    ("x ≠ y", "write !=", "x != y", "x != y"),
    ("x ≤ y", "write <=", "x <= y", "x <= y"),
    ("x ≥ y", "write >=", "x >= y", "x >= y"),
    ("x \uff0b y", "ASCII form", "x + y", "x + y"),
    ("x /* gap */", "starts with #", "x # gap", "x"),
    ("x // the gap", "starts with #", "x # the gap", "x"),
    # Numbers and strings
    ("k + 010", "drop it", "k + 10", "k + 10"),
    ("k + 010", "0o for octal", "k + 0o10", "k + 8"),
    ("x*1,5", "write 1.5", "x*1.5", "x*1.5"),
    ("x*1,05", "write 1.05", "x*1.05", "x*1.05"),
    ("x*1,000", "for thousands, no separator", "x*1000", "x*1000"),
    ("x*1,500", "for thousands, no separator", "x*1500", "x*1500"),
    ("t = 1,5; x*t", "with a point", "t = 1.5; x*t", "x*1.5"),
    ("x*1 000", "without spaces", "x*1000", "x*1000"),
    ("k*10L", "drop the suffix", "k*10", "k*10"),
    ("x*2f", "decimal point", "x*2.0f", "x*float32(2)"),
    ("x*1d3", "exponent with e", "x*1e3", "x*1000"),
    ("x*3i", "with j", "x*3j", "x*3j"),
    (r"s == '\N{LATIN SMALL LETTER E WITH ACUTE}'", "the character itself", "s == 'é'", "s == 'é'"),
    ("s == f'{t}'", "as an operand", "ax.evaluate('s == t', t='c')", "s == 'c'"),
    ("s == 'a' 'b'", "+ to join", "s == 'a' + 'b'", "s == 'ab'"),
    ("s 'ab'", "== to compare", "s == 'ab'", "s == 'ab'"),
    # Words
    ("lambda x: x + 1", "the formula itself", "x + 1", "x + 1"),
    ("[2*v for v in x]", "no comprehension", "2*x", "2*x"),
    ("k in (1, 2) & c", "write (k in (1, 2)) & c", "(k in (1, 2)) & c", "isin(k, (1, 2)) & c"),
    ("x is nan", "isnan(x)", "isnan(x)", "isnan(x)"),
    (
        "x if c elif y",
        "x if c else y if d else z",
        "x if c else y if k else 7",
        "where(c, x, where(k, y, 7))",
    ),
    ("return x + 1", "last statement is the result", "x + 1", "x + 1"),
    ("import scipy", "can be an operand", "gammaln(x + 1)", "gammaln(x + 1)"),
    ("x > 0 AND y > 0", "write &&", "x > 0 && y > 0", "(x > 0) & (y > 0)"),
    ("x > 0 OR y > 0", "write ||", "x > 0 || y > 0", "(x > 0) | (y > 0)"),
    ("NOT y > 1", "write !(...)", "!(y > 1)", "~(y > 1)"),
    ("k > 1 xor c", "write (...) ^ (...)", "(k > 1) ^ (c)", "logical_xor(k > 1, c)"),
    ("k mod 2", "write %", "k % 2", "k % 2"),
    ("k div 2", "write //", "k // 2", "k // 2"),
    ("c == not k", "write (not x)", "c == (not k)", "c == (k == 0)"),
    ("if c: x", "x if c else y, or where(c, x, y)", "where(c, x, y)", "where(c, x, y)"),
    ("x if c", "x if c else y", "x if c else y", "where(c, x, y)"),
    ("c ? x", "c ? x : y", "c ? x : y", "where(c, x, y)"),
    # Operators
    ("x <> y", "write !=", "x != y", "x != y"),
    ("x ~= y", "write !=", "x != y", "x != y"),
    ("x =< y", "write <=", "x <= y", "x <= y"),
    ("x => y", "write >=", "x >= y", "x >= y"),
    ("x === y", "write ==", "x == y", "x == y"),
    ("x !== y", "write !=", "x != y", "x != y"),
    ("x .* y", "without it", "x * y", "x * y"),
    ("k .^ 2", "write **", "k ** 2", "k * k"),
    ("x^2", "write **", "x**2", "x * x"),
    ("x^2 > y", "write **", "x**2 > y", "x * x > y"),
    ("x > 0 & y", "(a > 0) & (b > 0)", "(x > 0) & (y > 0)", "(x > 0) & (y > 0)"),
    ("x & y", "write x and y", "x and y", "logical_and(x, y)"),
    ("x | y", "write x or y", "x or y", "logical_or(x, y)"),
    ("(y & 2) > 0", "int64(x)", "(int64(y) & 2) > 0", "(y.astype(int) & 2) > 0"),
    ("(x + 1)(y - 1)", "write * between", "(x + 1)*(y - 1)", "(x + 1)*(y - 1)"),
    ("2(x + 1)", "write 2*(", "2*(x + 1)", "2*(x + 1)"),
    ("x(y + 1)", "write *", "x*(y + 1)", "x*(y + 1)"),
    ("sin^2(x)", "sin(x)**2", "sin(x)**2", "sin(x)**2"),
    ("sin^-1(x)", "arcsin(x)", "arcsin(x)", "arcsin(x)"),
    ("(float)k", "float32(x)", "float32(k)", "float32(k)"),
    # Statements and brackets
    ("= x + 1", "leave out the '='", "x + 1", "x + 1"),
    (">>> x + 1", "leave out the '>>>'", "x + 1", "x + 1"),
    ("double d = x; d", "needs no type", "d = x; d", "x"),
    ("x +\ny", "in brackets", "(x +\ny)", "x + y"),
    ("x\n+ y", "in brackets", "(x\n+ y)", "x + y"),
    ("x\ny", "with commas", "x, y", "x, y"),
    ("d = x\n- y\nd", "in brackets", "d = (x\n- y)\nd", "x - y"),
    ("maximum(x; y)", "with commas", "maximum(x, y)", "maximum(x, y)"),
    ("m[1; 2]", "with commas", "m[1, 2]", "m[1, 2]"),
    ("x = y", "write ==", "x == y", "x == y"),
    ("(x = y)", "write ==", "x == y", "x == y"),
    ("x + 1 = y; x", "write ==", "x + 1 == y", "x + 1 == y"),
    ("where(k = 0, x, y)", "write k == 0", "where(k == 0, x, y)", "where(k == 0, x, y)"),
    ("z = x + y", "as out=", "ax.evaluate('x + y', out=np.empty(4))", "x + y"),
    ("z[i] = 2*x[i]", "arrexpr.loop", "ax.loop('z[i] = 2*x[i]')", "2*x"),
    ("x *= y + 1; x", "write x = x * (...)", "x = x * (y + 1); x", "x * (y + 1)"),
    ("x, y += 1, 2; x*y", "p = p + (...)", "x = x + (1); y = y + (2); x*y", "(x + 1)*(y + 2)"),
    ("(d := x - y)*d", "d = a - b; d*d", "d = x - y; d*d", "(x - y)**2"),
    ("[x, y]", "leave out the square brackets", "x, y", "x, y"),
    ("x/m.sum", "write m.sum()", "x/m.sum()", "x/m.sum()"),
    # Names
    ("std::sin(x)", "leave out 'std::'", "sin(x)", "sin(x)"),
    ("math.sin(x)", "need no prefix", "sin(x)", "sin(x)"),
    ("special.gammaln(x + 1)", "as an operand", "gammaln(x + 1)", "gammaln(x + 1)"),
    ("x*m.itemsize", "as an operand", "ax.evaluate('x*n', n=m.itemsize)", "x*m.itemsize"),
    ("x/m.size()", "write m.size", "x/m.size", "x/m.size"),
    ("x/m.size(1)", "write m.shape[k]", "x/m.shape[1]", "x/3"),
    ("m.T()", "write m.T", "m.T", "m.T"),
    ("e**x", "np.e", "np.e**x", "e**x"),
    ("π*x", "write pi", "pi*x", "pi*x"),
    ("c == true", "True or False", "c == True", "c"),
    ("IF(c, x, y)", "where(c, x, y)", "where(c, x, y)", "where(c, x, y)"),
    ("x/len(m)", "x.shape[0] for the length", "x/m.shape[0]", "x/len(m)"),
    ("x/numel(m)", "x.size for the number", "x/m.size", "x/m.size"),
    ("x - mean", "arguments in brackets", "x - mean(x)", "x - mean(x)"),
    ("max(x, y)", "maximum(x, y)", "maximum(x, y)", "maximum(x, y)"),
    ("min(m, 1)", "min(x, axis=y)", "min(m, axis=1)", "m.min(1)"),
    ("ax.evaluate('f(x, m)', f=np.matmul)", "einsum", "ax.einsum('i,ij', x, m)", "x @ m"),
    # Subscripts, reductions and options
    (
        "ax.loop('z[0] = -1; t = z[z > 0]', z=x.copy())",
        "select in a call of its own",
        "ax.evaluate('z[z > 0]', z=ax.loop('z[0] = -1', z=x.copy()))",
        "x[1:3]",
    ),
    (
        "ax.loop('s[k[i]] = s[k[i]] + x[i]', s=x.copy(), local_dict=globals())",
        "such as +=",
        "ax.loop('s[k[i]] += x[i]', s=x.copy(), local_dict=globals())",
        "x + bincount(k, x)",
    ),
    (
        "ax.loop('z[j] = sum(x[i], by=k[i])', local_dict=globals())",
        "sum(x, by=g)[j]",
        "ax.loop('z[j] = sum(x, by=k)[j]', local_dict=globals())",
        "bincount(k, x)",
    ),
    ("max(y, where=c)", "initial=", "max(y, where=c, initial=-inf)", "y[c].max()"),
    (
        "ax.evaluate('x', where=c)",
        "needs out=",
        "ax.evaluate('x', where=c, out=y.copy())",
        "where(c, x, y)",
    ),
    (
        "ax.reduce(0, 'a + b', 'x*sum(y)')",
        "compute it first",
        "ax.reduce(0, 'a + b', 'x*t', t=ax.evaluate('sum(y)'))",
        "sum(x*sum(y))",
    ),
    (
        "ax.reduce(0, 'a + b', 'm[k]')",
        "for flat positions, pass its ravel()",
        "ax.reduce(0, 'a + b', 'm[k]', m=m.ravel())",
        "m.flat[k].sum()",
    ),
    (
        "ax.reduce(0, 'a + b', 'k*w', stage2_args={'w': y})",
        "only by subscript",
        "ax.reduce(0, 'a + b', 'k*w[i]', stage2_args={'w': y})",
        "sum(k*y)",
    ),
    (
        "ax.reduce(0, '(a + b) % w', 'k', stage2_args={'w': k + 1})",
        "only by one subscript",
        "ax.reduce(0, '(a + b) % w[0]', 'k', stage2_args={'w': k + 1})",
        "sum(k) % 4",
    ),
    (
        "ax.reduce(0, '(a + b) % w', 'k', stage2_args={'w': k + 1})",
        "flat[a*n + b]",
        "ax.reduce(0, 'w[a*4 + b]', 'k', stage2_args={'w': sums_mod_4.ravel()})",
        "sum(k) % 4",
    ),
    (
        "ax.reduce(0, 'a + b', 'i')",
        "range=",
        "ax.reduce(0, 'a + b', 'i', range=range(5))",
        "int64(10)",
    ),
    ("ax.reduce(0, 'a + b', 'i')", "as x[i]", "ax.reduce(0, 'a + b', 'i*x[i]')", "x @ arange(4)"),
    (
        "ax.reduce(0, 'a + b', 'x*1,5')",
        "with a point",
        "ax.reduce(0, 'a + b', 'x*1.5')",
        "sum(x*1.5)",
    ),
]


@pytest.mark.parametrize(
    ("mistake", "advice", "mended", "meaning"), ADVICE, ids=[ascii(row[0]) for row in ADVICE]
)
def test_following_the_advice_gives_what_was_meant(mistake, advice, mended, meaning):
    assert advice in message_of(mistake)
    check(mended, meaning)


@pytest.mark.parametrize(
    "part",
    [
        *("qa & 8", "qa & 8 > 0", "8 | qa", "qa ^ 2", "~qa", "qa >> 3 & 1", "1 << qa"),
        *("(qa + 1) & 8", "qa[::-1] & qa", "bitwise_and(qa, 8)", "gcd(qa, 6)"),
        *("abs(qa) & 8", "where(c, qa, 0) & 8", "(qa if c else 1) & 8", "qa.T & 8"),
        *("sum(qa, axis=0) & 1", "ldexp(x, qa)"),
    ],
)
def test_integers_that_dtype_has_cast_are_named_as_the_cause(part):
    message = message_of(f"ax.evaluate('x*({part})', dtype='f4')")
    assert "dtype= has cast qa to float32; leave out dtype=" in message
    meaning = part.replace("qa if c else 1", "where(c, qa, 1)")
    check(f"float32(x)*({part})", f"float32(x)*({meaning})")


def test_a_subscript_that_dtype_has_cast_is_named_too():
    assert "dtype= has cast k" in message_of("ax.evaluate('j = k - 1; x[j]', dtype='f4')")
    check("j = k - 1; float32(x)[j]", "float32(x)[k - 1]")


@pytest.mark.parametrize(
    "text",
    ["x & 8", "qa & x", "(qa/2) & 8", "(qa + 0.5) & 8", "sqrt(qa) & 8", "maximum(qa, x) & 8"],
)
def test_neither_dtype_nor_precedence_is_blamed_for_a_real_float(text):
    assert not re.search("dtype|brackets", message_of(f"ax.evaluate({text!r}, dtype='f4')"))


def run_kernel(statement):
    z = np.zeros(4)
    ax.ElementwiseKernel("double *z, double *w", statement)(z, SCOPE["y"] + 1)
    return z


@pytest.mark.parametrize(
    ("mistake", "advice", "mended", "meaning"),
    [
        ("z[i] = w[i] % 2", "fmod(x, y)", "z[i] = fmod(w[i], 2)", "fmod(y + 1, 2)"),
        ("z[i] = w[i]^2", "pow(x, y)", "z[i] = pow(w[i], 2)", "(y + 1)**2"),
        ("z[i] = w[w[i]/2]", "(int)", "z[i] = w[(int)(w[i]/2)]", "(y + 1)[[1, 0, 0, 2]]"),
        ("return w[i]", "z[i] = ...", "z[i] = w[i]", "y + 1"),
        ("z[i] = w[i] + 'a'", "write its code", "z[i] = w[i] + 97", "y + 98"),
    ],
)
def test_following_the_advice_mends_a_kernel(mistake, advice, mended, meaning):
    with pytest.raises(ERRORS, match=re.escape(advice)):
        run_kernel(mistake)
    assert_close(run_kernel(mended), eval(meaning, vars(np) | SCOPE))
