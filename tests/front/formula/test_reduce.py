"""reduce is functools.reduce for any associative combiner."""

import functools
import itertools
import math

import numpy as np
import pytest
import scipy.special

import arrexpr as ax

from support import LARGE, LAYOUTS, assert_close, assert_same, configured, random_array, tile

# An associative combiner must never be warned about.
pytestmark = pytest.mark.filterwarnings("error")
sizes = pytest.mark.parametrize("size", [1, 2, 37, LARGE])

# Maps x -> p*x + q compose associatively, and in no other order give the same answer.
COMPOSE = "a[0]*b[0], a[1]*b[0] + b[1]"
MOMENTS = "n = a[0] + b[0]; d = b[1] - a[1]; n, a[1] + d*b[0]/n, a[2] + b[2] + d*d*a[0]*b[0]/n"


def compose_in_order(p, q):
    """The composition along the last axis, in wrapping 64-bit arithmetic."""
    later = np.cumprod(p[..., :0:-1], axis=-1)[..., ::-1]
    return np.prod(p, axis=-1), np.sum(q[..., :-1] * later, axis=-1) + q[..., -1].astype("u8")


def affine_maps(shape):
    p, q = np.random.default_rng(0).integers(0, 2**20, (2, *shape), "u8")
    return 2 * p + 1, q


@sizes
def test_dot_from_the_callers_scope(size):
    x, y = random_array((2, size))
    assert_close(ax.reduce("0", "a+b", "x[i]*y[i]"), math.fsum(x * y), scale=np.sqrt(size))
    assert_same(ax.reduce(0, "a + b", "x*y"), ax.reduce("0", "a+b", "x[i]*y[i]"))


def test_an_array_or_the_only_operand_maps_to_itself():
    x = np.array([[1, 2], [3, 4]])
    assert_same(ax.reduce(1, "a * b", x), 24)
    assert_same(ax.reduce(1, "a * b", values=x), 24)
    assert_same(ax.reduce(1, "a * b", x, axis=0), [3, 8])
    for operands in ({}, {"x": x, "y": x}):
        with pytest.raises(TypeError, match="map_expr"):
            ax.reduce(1, "a * b", **operands)


def test_operands_by_position_are_told_to_use_keywords():
    with pytest.raises(TypeError, match="x=x"):
        ax.reduce(0, "a + b", "x*x", np.ones(3))


def test_names_come_from_keywords_and_dictionaries():
    x = np.arange(4)
    assert_same(ax.reduce(0, "a + b", "x*s", local_dict={"x": x}, global_dict={"s": 2}), 12)
    assert_same(ax.reduce(0, "a + b", "x", local_dict={"x": x}, x=x + 1), 10)
    with pytest.raises(TypeError, match="axes"):
        ax.reduce(0, "a + b", "x", x=x, axes=0)
    with pytest.raises(ax.UnknownNameError, match="absent"):
        ax.reduce(0, "a + b + absent", "x", x=x)


def test_a_and_b_are_ordinary_names_only_in_the_map():
    a, b = np.array([1, 2, 3]), np.array([10, 20, 30])
    assert_same(ax.reduce(0, "a + b", "a * b", post="-a"), -140)
    assert_same(ax.reduce(0, "a + b", "a * b", a=b, b=b), 1400)


def test_i_is_never_taken_from_scope():
    i, x = 1, np.array([5, 6, 7])
    assert_same(ax.reduce(0, "a + b", "x[i] * i"), 20)


@sizes
@pytest.mark.parametrize("threads", [1, 3])
def test_the_neutral_is_folded_once_and_first(size, threads):
    x = np.arange(1, size + 1)
    with configured(threads=threads):
        assert_same(ax.reduce(100, "a + b", x), 100 + x.sum())
        assert_same(ax.reduce(-7, "a", x), -7)
        assert_same(ax.reduce(-7, "b", x), size)
        assert_same(ax.reduce(0, "a != 0 ? a : b", x), 1)
        assert_same(ax.reduce(100, "a + b", np.c_[x, x], axis=0), [100 + x.sum()] * 2)
        assert_same(ax.reduce(100, "a + b", np.c_[x, x], axis=1), 100 + 2 * x)


def test_empty_input_gives_post_of_the_neutral():
    assert_same(ax.reduce(9, "a + b", np.empty(0), post="sqrt(a)"), 3.0)
    assert_same(ax.reduce(9, "a + b", np.empty((0, 2)), axis=0, post="a + 1"), [10.0, 10.0])
    assert_same(ax.reduce(9, "a + b", np.empty((0, 2)), axis=1), np.empty(0))
    assert_same(ax.reduce(9, "a + b", "i", range=range(0)), 9)
    bounds = ax.reduce(("inf", "-inf"), "min(a[0], b[0]), max(a[1], b[1])", "x, x", x=np.empty(0))
    assert_same(bounds, (np.inf, -np.inf))


@pytest.mark.parametrize(
    ("neutral", "text", "function"),
    [
        (0, "a ^ b", lambda a, b: a ^ b),
        (-1, "a & (b | 0)", lambda a, b: a & b),
        (0, "gcd(a, b)", math.gcd),
        (1, "a * b % 1009", lambda a, b: a * b % 1009),
        (0, "max(a, b)", max),
        (10**6, "a if a < b else b", min),
        (0, "s = a + b; s > 5000 ? 5000 : s", lambda a, b: min(a + b, 5000)),
        (0, "(a + b + a*b) % 1009", lambda a, b: (a + b + a * b) % 1009),
        (0, "b % 10 > a % 10 ? b : a", lambda a, b: b if b % 10 > a % 10 else a),
        (0, "b % 10 >= a % 10 ? b : a", lambda a, b: b if b % 10 >= a % 10 else a),
    ],
)
def test_combiners_agree_with_functools(neutral, text, function):
    values = np.random.default_rng(0).integers(1, 160, 70_001) * 6
    for size in (*range(1, 20), 63, 64, 65, 1023, 1025, 4097, values.size):
        x = values[:size]
        assert_same(ax.reduce(neutral, text, x), functools.reduce(function, x.tolist(), neutral))


@pytest.mark.parametrize("jit", [True, False])
@pytest.mark.parametrize("layout", ["contiguous", "fortran", "reversed"])
@pytest.mark.parametrize("shape", [(5,), (LARGE,), (3, 40_001), (40_001, 3), (37, 41, 43)])
def test_order_is_c_order_when_the_combiner_does_not_commute(shape, layout, jit):
    p, q = map(LAYOUTS[layout], affine_maps(shape))
    rank = len(shape)
    with configured(threads=3, jit=jit):
        for count in range(1, rank + 1):
            for axes in itertools.combinations(range(rank), count):
                moved = [np.moveaxis(v, axes, range(-count, 0)) for v in (p, q)]
                expected = compose_in_order(*(v.reshape(*v.shape[:-count], -1) for v in moved))
                assert_same(ax.reduce((1, 0), COMPOSE, "p, q", axis=axes[::-1]), expected)


@sizes
def test_an_extra_scalar_reaches_the_combiner(size):
    k = np.arange(size)
    for m in (1_000_003, 7):
        total = ax.reduce(0, "(a + b) % m", "k*k % m", k=k, stage2_args={"m": m})
        assert_same(total, (k * k).sum() % m)
        assert_same(ax.reduce(0, "(a + b) % m", "k*k % m"), total)


@sizes
def test_an_extra_array_reaches_the_combiner(size):
    w = random_array(size, "i8").astype("f8")
    text = "w[b] > w[a] ? b : a"
    assert_same(ax.reduce(0, text, "i", range=range(len(w)), stage2_args={"w": w}), w.argmax())
    assert_same(ax.reduce(0, text, "i", range=range(len(w))), w.argmax())


def test_an_extra_array_takes_no_part_in_the_shape():
    labels, cost = tile([4, 1, 2], 1000), np.array([0.0, 5, 9, 99, 7])
    extras = {"cost": cost}
    assert_same(ax.reduce(0, "cost[b] > cost[a] ? b : a", labels, stage2_args=extras), 2)
    assert_same(ax.reduce(0, "a + b", "cost[labels]", labels=labels, stage2_args=extras), 21_000.0)


def test_extras_reach_the_neutral_and_post():
    x, scale = random_array((3, 4), "i8"), np.array([1.0, 2, 4])
    extras = {"start": 5, "scale": scale}
    result = ax.reduce("start*2", "a + b", x, axis=1, post="a/scale + scale[0]", stage2_args=extras)
    assert_same(result, (10 + x.sum(1)) / scale + 1)
    assert_same(ax.reduce(0, "a + b", x, post="a * scale"), x.sum() * scale)


@sizes
def test_a_guard_keeps_the_combiner_from_a_bad_lookup(size):
    w, keep = random_array(size), np.arange(size) % 3 == 0
    text = "a >= n ? b : b >= n ? a : w[b] > w[a] ? b : a"
    best = ax.reduce("n", text, "keep[i] ? i : n", keep=keep, stage2_args={"w": w, "n": size})
    assert_same(best, np.where(keep, w, -np.inf).argmax())


@sizes
def test_tuple_state(size):
    x = random_array(size) + 100
    bounds = ax.reduce(("inf", "-inf"), "min(a[0], b[0]), max(a[1], b[1])", "x, x")
    assert_same(bounds, (x.min(), x.max()))
    mean, var = ax.reduce((0.0, 0.0, 0.0), MOMENTS, "1, x, 0", post="a[1], a[2]/a[0]", x=x)
    assert_close(mean, x.mean())
    assert_close(var, x.var(), ulps=1000)


def test_each_part_of_the_state_has_its_own_dtype():
    x = random_array((50, 60), "f4")
    text = "b[0] > a[0] ? b[0] : a[0], b[0] > a[0] ? b[1] : a[1]"
    assert_same(ax.reduce(("-inf", 0), text, "x, i"), (x.max(), x.argmax()))
    result = ax.reduce(("-inf", 0), text, "x, i", dtype=("f8", "i4"))
    assert_same(result, (np.float64(x.max()), np.int32(x.argmax())))


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_temporaries_in_all_three_texts(axis):
    x = random_array((200, 301)) * 500
    combine = "m = max(a[0], b[0]); m, a[1]*exp(a[0] - m) + b[1]*exp(b[0] - m)"
    result = ax.reduce(
        ("-inf", 0.0), combine, "t = 2*x; t, 1", post="s = log(a[1]); a[0] + s", axis=axis
    )
    assert_close(result, scipy.special.logsumexp(2 * x, axis))


def test_any_ufunc_may_combine():
    x = random_array(LARGE)
    assert_close(ax.reduce("-inf", "logaddexp(a, b)", x), scipy.special.logsumexp(x), ulps=32)
    assert_close(ax.reduce(0, "f(a, b)", "x", x=x, f=np.hypot), np.linalg.norm(x), ulps=32)


@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("axis", [None, 0, 1, -1, (0, 2), (-1, 1), (0, 1, 2), ()])
def test_axis_and_keepdims(axis, keepdims):
    x, y = random_array((4, 5, 6), "i8"), random_array((5, 1), "i8", seed=1)
    result = ax.reduce(0, "a + b", "(x - y)**2", post="sqrt(a)", axis=axis, keepdims=keepdims)
    assert_same(result, np.sqrt(((x - y) ** 2).sum(axis, keepdims=keepdims)))


@pytest.mark.parametrize("shape", [(2, 3), (301, 403)])
def test_i_is_the_flat_c_order_position_in_the_broadcast_shape(shape):
    x, row = np.asfortranarray(random_array(shape, "i8"))[::-1], random_array(shape[1], "i8")
    position = np.arange(x.size).reshape(shape)
    for axis in (None, 0, 1):
        total = ax.reduce(0, "a + b", "x[i] * i + row[i]", axis=axis)
        assert_same(total, (x * position + row).sum(axis))


@pytest.mark.parametrize("copies", [1, LARGE])
def test_other_subscripts_are_lookups(copies):
    x = np.array([5, 1, 7])
    assert_same(ax.reduce(0, "a+b", "x[i]>x[0]", x=tile(x, copies)), copies)
    assert_same(ax.reduce(0, "a+b", "x[idx[i]]", idx=tile([2, 2], copies)), 14 * copies)
    assert_same(ax.reduce(0, "a+b", "x[idx[i]]", idx=tile([-1, -3], copies)), 12 * copies)
    y = np.arange(3 * copies) ** 2
    assert_same(ax.reduce(0, "a+b", "abs(y[i] - y[i-1])"), 2 * y[-1])
    assert_same(ax.reduce(0, "a+b", "i + 1 < y.size ? y[i+1] - y[i] : 0"), y[-1])


@pytest.mark.parametrize("size", [1, LARGE])
def test_a_lookup_out_of_range_names_the_array_and_the_index(size):
    table, idx = np.array([5, 1, 7]), np.zeros(size, "i8")
    idx[-1] = 12345
    calls = [
        lambda: ax.reduce(0, "a + b", "table[idx[i]]", table=table, idx=idx),
        lambda: ax.reduce(0, "table[b] > table[a] ? b : a", idx, stage2_args={"table": table}),
        lambda: ax.reduce(0, "a + b", idx, post="table[a]", stage2_args={"table": table}),
    ]
    for call in calls:
        with pytest.raises(IndexError, match=r"(?s)table.*12345|12345.*table"):
            call()
    with pytest.raises(IndexError, match=str(size)):
        ax.reduce(0, "a + b", "idx[i+1] - idx[i]")


@pytest.mark.parametrize(
    "span",
    [
        *(range(5), range(3, LARGE), range(10, LARGE, 7), range(LARGE - 1, 5, -3), range(9, 2)),
        *(slice(None), slice(-50, None), slice(1, 10**9, 2), slice(None, None, -1)),
    ],
    ids=repr,
)
def test_range_restricts_i(span):
    (p, q), positions = affine_maps((LARGE,)), np.arange(LARGE)
    chosen = positions[span] if isinstance(span, slice) else np.array(span, "i8")
    x = q.astype("i8")
    assert_same(
        ax.reduce(0, "a + b", "x[i] * i + x", range=span), (x * positions + x)[chosen].sum()
    )
    if chosen.size:
        expected = compose_in_order(p[chosen], q[chosen])
        assert_same(ax.reduce((1, 0), COMPOSE, "p, q", range=span), expected)


def test_range_needs_no_array_and_may_skip_the_ends():
    assert_same(ax.reduce(0, "a + b", "i*i", range=range(-3, 4)), 28)
    assert_same(ax.reduce(0, "a + b", "1", range=range(LARGE)), LARGE)
    assert_same(ax.reduce(0, "max(a, b)", "i", range=range(2**40, 2**40 + 5)), 2**40 + 4)
    x, m = np.array([1, 4, 9]), np.arange(12).reshape(3, 4).T
    assert_same(ax.reduce(0, "a + b", "x[i+1] - x[i]", range=range(2)), 8)
    assert_same(ax.reduce(0, "a + b", "m", range=range(1, 5)), m.ravel()[1:5].sum())
    with pytest.raises(IndexError):
        ax.reduce(0, "a + b", "x[i]", range=range(4))


@pytest.mark.parametrize(
    ("neutral", "text", "dtype", "expected"),
    [
        *((0, "a + b", "i1", "i8"), (0, "a + b", "u2", "u8"), (0, "a + b", "?", "i8")),
        *((0, "a + b", "f4", "f4"), (0.0, "a + b", "f4", "f4"), ("0", "a + b", "f2", "f2")),
        *((0.5, "a + b", "i4", "f8"), (np.float64(0), "a + b", "f4", "f8")),
        *((0, "a + b", "c8", "c8"), (0j, "a + b", "f8", "c16"), (0, "a + b", "g", "g")),
        *((0, "hypot(a, b)", "i4", "f8"), (False, "a or b", "?", "?")),
    ],
)
def test_the_accumulators_dtype(neutral, text, dtype, expected):
    assert ax.reduce(neutral, text, np.ones(5, dtype)).dtype == expected


def test_dtype_sets_the_accumulator():
    x = np.full(1000, 100, "i1")
    assert_same(ax.reduce(0, "a + b", x), 100_000)
    assert_same(ax.reduce(0, "a + b", x, dtype="i2"), x.sum(dtype="i2"))
    assert_same(ax.reduce(0, "a + b", np.float32([2**24, 1]), dtype="f8"), 2.0**24 + 1)


def test_an_infinite_neutral_is_an_integer_types_extreme():
    x = np.array([2**62 + 1, 2**62 + 3])
    assert_same(ax.reduce("inf", "min(a, b)", x), 2**62 + 1)
    assert_same(ax.reduce(-np.inf, "max(a, b)", -x), -(2**62) - 1)
    assert_same(ax.reduce("inf", "min(a, b)", x[:0]), 2**63 - 1)
    assert_same(ax.reduce("-INFINITY", "max(a, b)", x[:0], dtype="i2"), np.int16(-(2**15)))
    assert_same(ax.reduce("inf", "min(a, b)", np.uint8([])), np.uint64(2**64 - 1))


def test_out():
    x, out = random_array((300, 400), "i8"), np.zeros(800)[::2]
    assert ax.reduce(0, "a + b", x, axis=0, out=out) is out
    assert_same(out, x.sum(0).astype("f8"))
    outs = np.zeros((), "i8"), np.zeros((), "i8")
    ax.reduce(("inf", "-inf"), "min(a[0], b[0]), max(a[1], b[1])", "x, x", out=outs)
    assert outs == (x.min(), x.max())
    expected = x.sum(0)
    assert_same(ax.reduce(0, "a + b", x, axis=0, out=x[7]), expected)


@pytest.mark.parametrize(
    ("arguments", "options", "error"),
    [
        ((0, "a +", "x"), {}, ax.ExpressionError),
        ((0, "a + b", "x +"), {}, ax.ExpressionError),
        (("0 +", "a + b", "x"), {}, ax.ExpressionError),
        ((0, "a + b", "x"), {"post": "a +"}, ax.ExpressionError),
        ((0, "a + b", "x - sum(x)"), {}, ax.ExpressionError),
        ((0, "a + max(b)", "x"), {}, ax.ExpressionError),
        ((0, "a + b", "x"), {"post": "sum(a)"}, ax.ExpressionError),
        ((0, "a + b", "x + absent"), {}, ax.UnknownNameError),
        ((0, "a & b", "x"), {}, TypeError),
        ((0, "a + b", "x + x[:, 1:]"), {}, ValueError),
        (((0, 0), "a + b", "x"), {}, ValueError),
        ((0, "a + b, a", "x"), {}, ValueError),
        (((0, 0), "a[0] + b[0], a[2] + b[1]", "x, x"), {}, (IndexError, ValueError)),
        ((0, "a + b", "x"), {"axis": 2}, np.exceptions.AxisError),
        ((0, "a + b", "x"), {"axis": (0, 0)}, ValueError),
        ((0, "a + b", "x"), {"axis": 1}, ValueError),
        ((0, "a + b", "x"), {"range": range(2)}, ValueError),
        ((0, "a + b", "x"), {"axis": None, "range": 2}, TypeError),
        ((0, "a + b", "x"), {"stage2_args": [1]}, TypeError),
        ((0, "a + b + x", "x"), {}, (TypeError, ValueError)),
        ((0, "a + b", "i"), {"axis": None}, ValueError),
        ((None, "a + b", "x"), {}, TypeError),
    ],
)
def test_a_bad_call_leaves_out_untouched(arguments, options, error):
    scope, out = {"x": np.ones((2, 3))}, np.zeros(3)
    with pytest.raises(error):
        ax.reduce(*arguments, local_dict=scope, global_dict={}, out=out, **{"axis": 0, **options})
    assert not out.any()


@pytest.mark.parametrize("combiner", ["(w + a)[b] % 4", "(a*w)[0] + b", "square[a][b]"])
def test_a_combiner_cannot_make_arrays_of_its_states(combiner):
    scope = {"w": np.arange(4), "square": np.ones((4, 4), int)}
    with pytest.raises(ValueError, match="read only by one subscript"):
        ax.reduce(0, combiner, x=np.arange(103) % 4, local_dict=scope)


@pytest.mark.parametrize("dtype", ["u1", "u2", "u4", "i1"])
def test_widening_never_turns_integers_into_floats(dtype):
    x, modulus = np.arange(1, 101, dtype=dtype), 10**9 + 7
    merge = "(a[0]*b[1] + b[0]) % M, a[1]*b[1] % M"
    assert_same(ax.reduce((0, 1), merge, "x, 257", post="a[0]", x=x, M=modulus), 621781193)
    assert_same(ax.reduce(0, "(a + b) % M", "x", x=x, M=np.int64(97)), 5050 % 97)
    sums = "a[0] + b[0], a[1] + b[1]"
    assert_same(ax.reduce((0, 0), sums, "x, 1", post="a[0] // a[1]", x=x), 50)
    assert_same(ax.reduce((0, 0), sums, "x, 1", post="a[0] ^ a[1]", x=x), 5050 ^ 100)
    assert_same(ax.reduce((0, 0), sums, "x, 1", x=x), (x.sum(), 100))
