"""`out`, `where`, `order` and `casting`: what is written, and what is left alone."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import arrexpr as ax

from support import LARGE, LAYOUTS, assert_close, assert_same, random_array, small_and_large, tile


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(2, 3), (401, 503)])
def test_out_is_filled_and_returned_in_any_layout(layout, shape):
    a, out = random_array(shape), LAYOUTS[layout](np.zeros(shape))
    assert ax.evaluate("a*2 + 1", out=out) is out
    assert_same(out.astype("f8"), a * 2 + 1)


def test_several_results_go_to_several_outs():
    a, b = random_array((2, LARGE))
    outs = np.empty(LARGE), np.empty(LARGE, "f4")
    results = ax.evaluate("d = a - b; d*d, abs(d)", out=outs)
    assert results[0] is outs[0] and results[1] is outs[1]
    assert_same(outs, ((a - b) ** 2, np.float32(abs(a - b))))


def test_inputs_broadcast_to_out_but_not_the_reverse():
    a, out = np.arange(3.0), np.empty((2, 3))
    assert_same(ax.evaluate("a + 1", out=out), [[1.0, 2, 3]] * 2)
    assert_same(ax.evaluate("7", out=out), np.full((2, 3), 7.0))
    with pytest.raises(ValueError, match="shape"):
        ax.evaluate("a + 1", out=np.empty(1))


def test_an_out_without_dimensions_is_returned_as_it_is():
    out = np.zeros(())
    assert ax.evaluate("sum(a)", a=np.ones(4), out=out) is out
    assert out == 4


@pytest.mark.parametrize("casting", ["no", "equiv", "safe", "same_kind", "unsafe"])
@pytest.mark.parametrize("dtype", ["f8", ">f8", "f4", "c16", "i4", "?"])
def test_casting_rules_the_store(casting, dtype):
    a, out = np.array([1.5, -1.0]), np.zeros(2, dtype)
    if np.can_cast(a.dtype, dtype, casting):
        ax.evaluate("a + 1", out=out, casting=casting)
        assert out.tobytes() == (a + 1).astype(dtype).tobytes()
    else:
        with pytest.raises(TypeError, match="cast"):
            ax.evaluate("a + 1", out=out, casting=casting)
        assert not out.any()


@pytest.mark.parametrize("order", "CFAK")
@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_order_lays_the_result_out_as_numpy_does(order, axes):
    a = random_array((3, 4, 5)).transpose(axes)
    result, expected = ax.evaluate("a + a", order=order), np.add(a, a, order=order)
    assert_same(result, expected)
    assert result.strides == expected.strides


@small_and_large
def test_out_may_be_an_input(copies):
    x = np.full(3 * copies, 4.0)
    ax.evaluate("x*2+x", out=x)
    assert_same(x, np.full(3 * copies, 12.0))


@small_and_large
def test_out_may_be_an_input_shifted(copies):
    x = np.arange(6 * copies)
    s = x[:-1]
    ax.evaluate("s*2", out=x[1:])
    assert_same(x, np.r_[0, 2 * np.arange(6 * copies - 1)])


@pytest.mark.parametrize("edge", [4, 500])
@pytest.mark.parametrize(
    ("text", "target"),
    [
        ("x.T + x", "x"),
        ("x[::-1] * 2", "x"),
        ("x[1:] + x[:-1]", "x[:-1]"),
        ("x[:, 2:] - 2*x[:, 1:-1] + x[:, :-2]", "x[:, 1:-1]"),
        ("x - x[0]", "x"),
        ("x - x[:, :1]", "x"),
        ("x * x[0, 0]", "x"),
        ("x[:, ::2] + 1", "x[:, 1::2]"),
        ("x + 1", "x.T"),
        ("x[k] + 1", "x"),
        ("x - np.max(x, axis=0)", "x"),
        ("np.sum(x, axis=0)", "x[1]"),
        ("np.sum(x, axis=1)", "x[-1]"),
        ("np.abs(x) % 3 + x", "x"),
        ("x + 0.5", "x.view('f8')"),
        ("x[0]", "x[0].view('i4')[x.shape[1]:]"),
    ],
)
def test_overlap_is_as_if_every_input_were_read_first(text, target, edge):
    scope = {"np": np, "x": random_array((edge, edge), "i8"), "k": np.arange(edge)[::-1]}
    out = eval(target, scope)
    expected = eval(text, scope).astype(out.dtype)
    assert_same(ax.evaluate(text, scope, out=out), expected)


@pytest.mark.parametrize("size", [3, LARGE])
def test_results_may_overwrite_each_others_inputs(size):
    a, b = random_array((2, size))
    first, second = a.copy(), b.copy()
    ax.evaluate("b, a", out=(a, b))
    assert_same((a, b), (second, first))
    ax.evaluate("a + 1, arcsinh(a) * b", out=(a, b))
    assert_close(b, np.arcsinh(second) * first)
    a, total = first.copy(), np.zeros(())
    ax.evaluate("a * 0, max(a)", out=(a, total))
    assert total == first.max()


@small_and_large
def test_where_writes_only_where_it_is_true(copies):
    a, o = tile([3.0, 4], copies), np.zeros(2 * copies)
    ax.evaluate("a*2", out=o, where=[True, False] * copies)
    assert_same(o, tile([6.0, 0], copies))
    ax.evaluate("a*3", out=o, where=False)
    assert_same(o, tile([6.0, 0], copies))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_where_broadcasts_and_keeps_the_other_elements_exactly(layout):
    a, mask = random_array((300, 401), "f4"), random_array(401, "?")
    before = random_array(a.shape, seed=1)
    out = LAYOUTS[layout](before.copy())
    ax.evaluate("a + 1", out=out, where=mask)
    assert_same(out.astype("f8"), np.where(mask, a + 1, before))


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("width", [2, 3, 6])
@pytest.mark.parametrize("shift", [-7, -3, -2, -1, 0, 1, 2, 3, 7])
@pytest.mark.parametrize("pitch", [6, 7])
def test_a_row_total_may_read_at_any_distance_from_out(pitch, shift, width, step):
    def rows(start):
        return memory[start:][: 30_000 * pitch].reshape(-1, pitch)[::step, :width]

    memory = np.random.default_rng(0).integers(0, 1000, 220_000)
    x, y = rows(7), rows(7 + shift)
    expected = x + y.sum(axis=1, keepdims=True)
    ax.evaluate("x + sum(y, axis=1, keepdims=True)", x=x, y=y, out=x)
    np.testing.assert_array_equal(x, expected)


def test_where_may_overlap_out():
    m = random_array(LARGE, "?")
    expected = np.where(m[::-1], ~m, m)
    assert_same(ax.evaluate("~m", out=m, where=m[::-1]), expected)


def test_where_needs_out():
    with pytest.raises((TypeError, ValueError), match="out"):
        ax.evaluate("a + 1", a=np.ones(2), where=[True, False])


@small_and_large
def test_a_read_only_out_is_refused(copies):
    a, o = np.ones(3 * copies), np.zeros(3 * copies)
    o.flags.writeable = False
    for out in (o, np.broadcast_to(0.0, a.shape)):
        with pytest.raises(ValueError, match=r"out.*read-only"):
            ax.evaluate("a+1", out=out)
        assert not out.any()


@pytest.mark.parametrize(
    ("shape", "strides"), [((10**6,), (0,)), ((4, 4), (8, 8)), ((3, 4), (24, 8)), ((5,), (4,))]
)
def test_an_out_that_overlaps_itself_is_refused(shape, strides):
    a, z = np.ones(shape), np.zeros(16)
    with pytest.raises(ValueError, match="overlap"):
        ax.evaluate("a+1", out=as_strided(z, shape, strides))
    assert not z.any()


def test_outs_may_interleave_but_not_overlap():
    a, z = np.arange(4.0), np.zeros(8)
    for outs in ((z[:4], z[:4]), (z[:4], z[3:7])):
        with pytest.raises(ValueError, match="overlap"):
            ax.evaluate("a + 1, a + 2", out=outs)
    assert not z.any()
    ax.evaluate("a, -a", out=(z[::2], z[1::2]))
    assert_same(z, np.c_[a, -a].ravel())
    m = np.zeros((4, 6))
    ax.evaluate("a[:, None] + 1, a[:, None] + 2", out=(m[:, :3], m[:, 3:]))
    assert_same(m, a[:, None] + [1, 1, 1, 2, 2, 2])


@pytest.mark.parametrize(
    ("text", "options", "error"),
    [
        ("a + 1, a +", {}, ax.ExpressionError),
        ("a + 1, absent", {}, ax.UnknownNameError),
        ("a + 1, a << 1", {}, TypeError),
        ("a + 1, a * 1j", {}, TypeError),
        ("a + 1, a[1:]", {}, ValueError),
        ("a + 1, a + a[1:]", {}, ValueError),
        ("a + 1, int8(a) + 300", {}, OverflowError),
        ("a + 1, a + max(a[:0])", {}, ValueError),
        ("a + 1, a + sum(a, axis=1)", {}, np.exceptions.AxisError),
        ("a + 1, a + a[10**9]", {}, IndexError),
        ("a + 1", {}, ValueError),
        ("a + 1, a + 2, a + 3", {}, ValueError),
        ("a + 1, a + 2", {"where": np.ones(2, bool)}, ValueError),
        ("a + 1, a + 2", {"where": np.ones(LARGE)}, TypeError),
        ("a + 1, a + 2", {"order": "Z"}, ValueError),
        ("a + 1, a + 2", {"casting": "loose"}, ValueError),
        ("a + 1, a + 2", {"dtype": "nonsense"}, TypeError),
        ("a + 1, a + 2", {"misspelt": 1}, TypeError),
    ],
)
def test_an_error_known_before_the_run_leaves_out_untouched(text, options, error):
    outs = np.zeros(LARGE), np.zeros(LARGE)
    with pytest.raises(error):
        ax.evaluate(text, {"a": np.ones(LARGE)}, {}, out=outs, **options)
    assert not outs[0].any() and not outs[1].any()


def test_an_error_during_the_run_touches_only_outs_own_elements():
    k, frame = np.arange(LARGE), np.zeros((LARGE, 2))
    with pytest.raises(IndexError):
        ax.evaluate("t[k]", t=np.ones(LARGE - 1), k=k, out=frame[:, 0])
    assert not frame[:, 1].any()


def test_out_must_be_an_array():
    with pytest.raises(TypeError, match="out"):
        ax.evaluate("a + 1", a=np.ones(2), out=[0.0, 0.0])


@pytest.mark.parametrize("dtype", ["f8", "f4", "i4", "u1"])
def test_no_length_or_offset_writes_past_out(dtype):
    a = random_array(200, dtype)
    for length in range(140):
        start = length % 9
        frame = np.full(200, 99, dtype)
        x, expected = a[3 : 3 + length], frame.copy()
        expected[start : start + length] = x * x + 1
        ax.evaluate("x*x + 1", x=x, out=frame[start : start + length])
        assert_same(frame, expected)


def test_a_reduction_is_not_broadcast_into_its_out():
    x, out = np.ones((2, 3)), np.zeros(3)
    with pytest.raises(ValueError, match=r"shape \(\).*shape \(3,\)"):
        ax.evaluate("sum(x)", x=x, out=out)
    with pytest.raises(ValueError, match=r"shape \(\).*shape \(3,\)"):
        ax.reduce(0, "a + b", x=x, out=out)
    assert not out.any()


def test_one_element_in_place_is_read_before_any_result_is_written():
    a, b = np.array([0.0]), np.array([2.0])
    ax.evaluate("exp(a), a + b", out=(a, b))
    assert (a[0], b[0]) == (1, 2)


def test_any_two_windows_of_one_array_behave_as_if_the_input_were_read_first():
    rng = np.random.default_rng(0)
    for _ in range(400):
        whole, extents = rng.random((9, 8, 40)), rng.integers(1, [5, 5, 21])
        source, target = (
            whole[
                tuple(
                    slice(start, start + n)
                    for start, n in zip(rng.integers(0, [5, 4, 20]), extents)
                )
            ][:: rng.choice([1, -1]), :, :: rng.choice([1, -1])]
            for _ in range(2)
        )
        expected = 2 * source + target
        assert_same(ax.evaluate("2*source + target", out=target), expected)
