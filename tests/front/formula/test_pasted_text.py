"""Text as people type and paste it gives the clean text's result, or a message with the cause."""

import numpy as np
import pytest

import arrexpr as ax

from support import assert_same

x, y, m = np.array([3.0, 5.0]), np.array([1.0, 2.0]), np.arange(4.0).reshape(2, 2)


def formula(text):
    return ax.evaluate(text)


def loop(text):
    return ax.loop(text)


def einsum(text):
    return ax.einsum(text, m, m)


def mapped(text):
    return ax.reduce(0, "a + b", text)


def kernel(text):
    z = np.zeros(2)
    ax.ElementwiseKernel("const double *x, double *z", text)(x, z)
    return z


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "byte order mark": lambda text: "\ufeff" + text,
    "tabs": lambda text: text.replace(" ", "\t"),
    "non-breaking spaces": lambda text: text.replace(" ", "\u00a0"),
    "indented, with blank lines": lambda text: f"\n{text}".replace("\n", " \n\n    "),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_spaces_and_line_ends_of_any_kind_change_nothing(save):
    assert_same(formula(save("d = x - y  # gap\nd * d\n")), (x - y) ** 2)
    assert_same(loop(save("d = x[i] - y[i]  # gap\nz[i] = d * d\n")), (x - y) ** 2)
    assert_same(einsum(save("ij, jk -> ik\n")), m @ m)
    assert_same(kernel(save("double d = x[i] - 1;  // gap\nz[i] = d * d;\n")), (x - 1) ** 2)


@pytest.mark.parametrize(
    ("call", "text", "cause"),
    [
        (formula, "d = x\n  - y", "does not use d"),
        (formula, "d = x\n  + y\nd", "does not use d"),
        (formula, "t = 1,5; x*t", "with a point"),
        (formula, "x > 0 & y", "put each in brackets"),
        (formula, "x\u00b7y", r"write \*"),
        (formula, "x \u00b7 y", r"write \*"),
        (formula, "2*\u03c0*x", "write pi"),
        (formula, "IF(x > 1, x, y)", r"where\(c, x, y\)"),
        (formula, "x/len(x)", "x.size"),
        (formula, "x*true", "write True"),
        (formula, "np.median(x)", "outside the formula"),
        (loop, "z[i] = x[i]\n  + y[i]", "to continue the one before"),
        (loop, "z[i] = x[i]*1,5", "write 1.5"),
        (loop, "z(i) = x(i)", r"y\[i\]"),
        (loop, "z[i][j] = m[i, j]", r"y\[i, j\]"),
        (mapped, "x*1,5", "with a point"),
        (einsum, "ij,jk\u2192ik", "'->'"),
        (einsum, "ij,jk\u2013>ik", "'->'"),
        (einsum, "\u2026j,jk", r"'\.\.\.'"),
        (einsum, "ij\u200b,jk", r"U\+200B"),
        (einsum, "ij;jk", "with ','"),
        (kernel, "z[i] = x[i]*1,5", "write a point"),
        (kernel, "z[i] = std::sin(x[i])", "leave out 'std::'"),
        (kernel, "z[i] = np.sin(x[i])", "no prefix"),
    ],
    ids=lambda value: ascii(value) if isinstance(value, str) else value.__name__,
)
def test_habits_from_elsewhere_are_named(call, text, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        call(text)


def test_like_text_with_one_meaning_is_taken():
    assert_same(formula("d = x\n-d + y"), y - x)
    assert_same(formula("d = x; -y"), -y)
    assert_same(ax.evaluate("k & 4 > 0", k=np.array([4, 3])), [True, False])
    assert_same(formula("(x > 4) & (y > 0) == (x > y)"), [False, True])
