"""Subscripts that are any integer expression, and whole arrays beside indices."""

import itertools
import random

import numpy as np
import pytest

import arrexpr as ax

from support import LAYOUTS, assert_same, configured, random_array


def whole_numbers(shape, seed=0):
    return random_array(shape, "i8", seed).astype(float)


@pytest.mark.parametrize("shape", [(1, 2), (4, 5), (301, 517)])
def test_clamped_subscripts_repeat_the_edge_and_need_no_lookup(shape):
    u, w, (n, m) = whole_numbers(shape), whole_numbers(5, seed=1), shape
    padded = np.pad(u, 2, "edge")
    text = "v[i,j] = u[max(i-1, 0), j] + u[i, minimum(m-1, j+2)] - u[clip(i+1, 0, n-1), j]"
    expected = padded[1:-3, 2:-2] + padded[2:-2, 4:] - padded[3:-1, 2:-2]
    assert_same(ax.loop(text, u=u, n=n, m=m), expected)
    assert "lookup" not in ax.explain(ax.loop, text, u=u, n=n, m=m)
    blurred = ax.loop("v[i,j] = sum(w[k] * u[i, clip(j+k-2, 0, m-1)])", w=w)
    assert np.array_equal(blurred, sum(w[k] * padded[2:-2, k : k + m] for k in range(5)))


def test_an_index_that_only_a_quotient_or_a_clamp_has_passes_once_over_the_axis():
    u = whole_numbers((3, 4))
    assert_same(ax.loop("v[i,j] = u[i//2, j//3]"), u.repeat(2, 0).repeat(3, 1))
    assert_same(ax.loop("v[i,j] = u[min(i+1, 2), max(j-1, 0)]"), u[[1, 2, 2]][:, [0, 0, 1, 2]])
    for text in "v[i] = u[i//2, i//2]", "v[i] = u[i*i, 0]", "s = sum(u[i//2, 0], over=i)":
        with pytest.raises(ValueError, match="index i is ambiguous"):
            ax.loop(text)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_data_picks_on_any_axes(layout):
    c = LAYOUTS[layout](whole_numbers((7, 9, 8)))
    m, y, x = (random_array(shape, "i2", shape[0]) % 13 - 6 for shape in [(5,), (6, 4), (6, 4)])
    assert_same(ax.loop("v[t,i,j] = c[m[t], i, j]", m=m), c[m])
    assert_same(ax.loop("v[i,j] = c[-1, y[i,j], x[i,j]]", y=y, x=x), c[-1, y, x])
    assert_same(ax.loop("v[t,i] = c[m[t], i+1, m[t]] - c[0, i, 0]"), c[m, 1:, m] - c[0, :-1, 0])


def test_an_affine_subscript_beside_a_computed_one_does_not_wrap():
    u, p = whole_numbers((4, 3)), np.array([0, -1, 2])
    with pytest.raises(IndexError, match="where its condition holds"):
        ax.loop("v[i,j] = u[i,j] + (u[i-1, p[j]] if i < 2 else 0)", u=u, p=p)


def random_subscript(rng, depth=2):
    if depth == 0:
        return rng.choice(["i", "j", "k", "i", "j", "k", "1", "-1", "n", "p[i]", "q[j, k]", "p[2]"])
    forms = ["clip(_ + 1, 0, n)", "clip(_ - _, 0, 3)", "min(_, 3)", "max(_ - 2, -1)", "_ // 2"]
    forms += ["min(max(2 - _, 0), n)", "clip(_, 3, 1)", "abs(_ - _)", "_ * _ % 4", "p[_ % 6]"]
    forms += ["(_ if _ > 1 else 0)", "max(_, 9)", "clip(2*_, 1, 9)"]
    first, *rest = rng.choice(forms).split("_")
    inner = (random_subscript(rng, rng.randrange(depth)) for _ in rest)
    return first + "".join(f"({each}){after}" for each, after in zip(inner, rest, strict=True))


@pytest.mark.parametrize("jit", [True, False])
def test_random_subscripts_equal_pythons_loop_or_fail_as_it_does(jit):
    rng, failures = random.Random(jit), 0
    functions = {"clip": lambda x, low, high: min(max(x, low), high)}
    for seed in range(400):
        shape = [rng.randint(4, 6) for _ in range(rng.randint(1, 3))]
        scope = {
            "x": rng.choice(list(LAYOUTS.values()))(whole_numbers(shape, seed)),
            "p": random_array(6, rng.choice(["i1", "i4", "i8"]), seed) // 3,
            "q": random_array((5, 3), "i8", seed) // 3,
            "n": 3,
        }
        ranges = {
            "i": rng.choice([range(6), range(4), range(5, 0, -2), range(0)]),
            "j": rng.choice([range(5), range(1, 3)]),
            "k": range(3),
        }
        subscripts = [random_subscript(rng) for _ in shape]
        subscripts[rng.randrange(len(shape))] = rng.choice([subscripts[0], "k", "k + 1"])
        term = f"x[{', '.join(subscripts)}]"
        term = rng.choice([term, term, f"({term} if i > j else 0)", f"({term} if p[i] > 0 else 0)"])
        text = f"v[i,j] += sum({term} * (k + 1), over=k)"
        expected, code = np.zeros((6, 5)), compile(term, "", "eval")
        try:
            for i, j, k in itertools.product(*ranges.values()):
                expected[i, j] += eval(code, scope | functions, {"i": i, "j": j, "k": k}) * (k + 1)
        except IndexError:
            expected = None
        v = np.zeros((6, 5))
        with configured(jit=jit):
            try:
                ax.loop(text, local_dict=scope, ranges=ranges, v=v)
            except IndexError:
                failures += 1
                assert expected is None and not v.any(), text
            else:
                assert np.array_equal(v, expected), text
    assert 30 < failures < 200


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y[i] = x[i] / sum(x) + x[-1]", lambda x, a: x / x.sum() + x[-1]),
        ("y[i] = x[::-1][i] - a.T[i, -1]", lambda x, a: x[::-1] - a[-1]),
        ("t = a * x; y[j,i] = t[i,j] + max(t)", lambda x, a: (a * x).T + (a * x).max()),
        ("y[i] = x[i] + (sum(a, 0)[i+1] if i < 3 else 0)",
         lambda x, a: x + np.r_[a.sum(0)[1:], 0]),
        ("y[i] = x[i] + (sum(x[int8(a) % 4]) if i > 1 else 0)",
         lambda x, a: x + x[a.astype(int) % 4].sum() * np.r_[0, 0, 1, 1]),
        ("s = sum(x[i]); y = a / s", lambda x, a: a / x.sum()),
        ("y[j,i] = (a @ a)[i,j] + a.reshape(2, -1)[1,i+j]",
         lambda x, a: (a @ a).T + a.ravel()[8:][np.add.outer(range(4), range(4))]),
        ("t = a.copy(); t @= a; y[i] = (t[i,k] * x[k]).sum()", lambda x, a: a @ a @ x),
        ("y[i] = sum([1, -2, 1][k] * x[i+k]) / linalg.norm([3, 4])",
         lambda x, a: np.diff(x, 2) / 5),
        ("y[i] = x[i] in (2, 9) or i not in [x[i] - 1, 3]", lambda x, a: np.arange(4) > 0),
        ("y[i] = roll(x, 1)[i] + interp(x[i], x, 2*x)", lambda x, a: np.roll(x, 1) + 2 * x),
        ("s = sum((a * x)[i,i])", lambda x, a: np.trace(a * x)),
    ],
)  # fmt: skip
def test_what_has_no_index_has_numpys_meaning(text, expected):
    x, a = np.array([1.0, 2.0, 4.0, 9.0]), whole_numbers((4, 4))
    assert_same(ax.loop(text, local_dict={"x": x, "a": a}), expected(x, a))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y[i] = x[i] + a[0]", r"a\[0\] is an array"),
        ("t = 2*x; y[i] = x[i] if t > 0 else 0", "t > 0 is an array"),
        ("t = x, x; y[i], z[i] = t", "t is an array"),
        ("t = 2*x; t += x[i]; y[i] = t", "t is an array"),
        ("y[i] = sum(a[i,k], where=x > 0)", "x > 0 is an array"),
        ("y[i] = sum(a[i, :])", "no slices"),
        ("y[0] = sum(x[n+1] - x[n-1])", "no index to run over"),
        ("y[i] = x[i] @ x[i]", "one element"),
        ("y[i] @= a", "one element"),
        ("y[i] = sum(dot(a[i,k], x))", "one element"),
        ("t = x[i]; y[i] = flip(t)", "one element"),
        ("y[i] = (2*x[i]).reshape(4)", "one element"),
        ("y[i] = x[i] + [1, 2, 3, 4]", "several values"),
        ("y[i] = [x[i], 1] if i else 0", "several values"),
        ("y[i] = ones_like(x[i], shape=4)", "takes no shape"),
        ("y[i] = x[i].T", "one element"),
        ("y[i] = y[i] / sum(y)", "recurrence"),
        ("y[i] = y[::-1][i]", "recurrence"),
        ("y[i] = y[i//2]", "recurrence"),
        ("t[i] = x[i-1] + x[i]; y[i] = x[i] + sum(t)", "only be used by element"),
    ],
)
def test_whole_arrays_and_indices_do_not_mix(text, message):
    scope = {"x": np.ones(4), "a": np.ones((4, 4)), "n": 1}
    with pytest.raises((TypeError, ValueError), match=message):
        ax.loop(text, local_dict=scope, y=np.zeros(4))
