"""Lazy arrays mean what NumPy's do, know their layout at once, and are computed together."""

import gc
import operator
import pickle
import sys
import tracemalloc
import weakref

import numpy as np
import pytest
import scipy.special

import arrexpr as ax

from support import assert_close, assert_same, random_array, run_python

A = random_array((3, 4, 5), seed=1)
ROW = random_array(5, seed=2)
INDEX = np.array([2, 0, -1, 0])

FUSED = [
    lambda x: ROW - x / ROW,
    lambda x: np.float32(2) * x + [1, 2, 3, 4, 5],
    lambda x: 2 ** (x > 0) + abs(x) // 3 - (+x) % 2,
    lambda x: x**3,
    lambda x: scipy.special.gammaln(abs(x) + 1),
    lambda x: divmod(x, 0.75)[1] + np.modf(x)[0] + np.frexp(x)[1],
    lambda x: np.where(x > 0, x, ROW),
    lambda x: np.clip(x, -1, ROW) + x.clip(max=0.5) + np.clip(x, None, 1),
    lambda x: np.round(x, 1) + x.round() + np.around(x, decimals=2),
    lambda x: (x * 1j + 1).conj().imag + x.real + np.imag(x),
    lambda x: x.astype("i2") + np.astype(x, np.float32),
    lambda x: x.astype(int).astype("m8[s]"),
    lambda x: np.ones_like(x, dtype="i1") + np.zeros_like(x) + x.copy(),
    lambda x: (x + 1)[1, ::-2, None, ..., np.int64(3)],
    lambda x: x[()][INDEX] + x[..., 0][:, 0][INDEX][:, None, None],
    lambda x: ax.lazy(A)[x.argmax(axis=0)[0]] if isinstance(x, ax.LazyArray) else A[x.argmax(0)[0]],
    lambda x: x.T + x.transpose() + x.transpose(2, 1, 0) + np.transpose(x, [-1, 1, 0]),
    lambda x: np.moveaxis(x, [0, 1], [-1, 0]) + np.rollaxis(x, 0, 3),
    lambda x: x.swapaxes(1, 2) + x.mT + np.matrix_transpose(x),
    lambda x: np.expand_dims(x, (0, -1)).squeeze(0) + np.squeeze(x[:1])[..., None],
    lambda x: x[0, 0].reshape(-1, 1) + np.reshape(x[:1, :1], (5,)),
    lambda x: np.flip(x) + np.flip(x, 1) + np.flip(x, axis=(0, -1)),
    lambda x: np.broadcast_to(x[0, :, :1], (2, 4, 3)),
    lambda x: np.concatenate([x, x * 2], axis=1)[:, [0, 7]],
    lambda x: x.reshape(6, 10).ravel() + x.flatten(),
    lambda x: abs(x) @ abs(ROW) + np.matmul(abs(ROW), abs(x).mT),
    lambda x: x[INDEX, :, INDEX[:, None]],
    lambda x: np.roll(x, np.array([1, 2]), range(2)) + np.tile(x[0], np.array([3, 1, 1])),
    lambda x: np.multiply.outer(x[0], ROW),
    lambda x: np.maximum.reduce(x) + np.add.reduce(x > 0, axis=(0, 1), keepdims=True),
    lambda x: x.sum(1, "f4", None, True) * 0 + x.prod(axis=1, keepdims=True),
    lambda x: np.sum(abs(x), axis=0, where=x > 0, initial=2.0),
    lambda x: x.std(axis=1, ddof=1) + np.var(x, 1) + abs(x).mean(1),
    lambda x: np.nanmax(np.where(x > 1, np.nan, x)) + np.max(x, initial=99),
    lambda x: (x > 0).any(axis=0) & (x < 9).all() | (np.count_nonzero(x > 0, axis=0) > 1),
    lambda x: abs(x).cumsum(1) + x.cumprod(0) ** 2 + np.nancumsum(abs(x), axis=-1),
    lambda x: np.maximum.accumulate(x) + np.add.accumulate(x > 0, 2),
    lambda x: x[x > 1],
    lambda x: x[A > 0] * 2 + np.where(x[A > 0] > 1, x[A > 0], 0).astype("f4"),
    lambda x: np.exp(x[x > 0]) + 1,
    lambda x: x[x[:, 0, 0] > 0.1, 1:] * ROW,
    lambda x: abs(x)[x[..., 0] > 0].mean(axis=0) + x[x > 0].std() + x[x > 0].max(),
    lambda x: np.where(x > 1)[0] + np.nonzero(x > 1)[2] + np.flatnonzero(x > 1),
    lambda x: (x[0, 0] > 0).nonzero()[0],
    lambda x: np.bincount(abs(x).ravel().astype(int), abs(x).ravel(), minlength=2) * 2,
    lambda x: np.histogram(x * 2, 5, (-1, 3.5))[0] * np.histogram(x, np.arange(6))[0],
    lambda x: np.lib.stride_tricks.sliding_window_view(x.ravel() * 2, 20).max(axis=-1),
]


@pytest.mark.parametrize("function", FUSED)
def test_what_is_fused_stays_lazy_and_agrees_with_numpy(function):
    result, expected = function(ax.lazy(A)), np.asarray(function(A))
    assert type(result) is ax.LazyArray
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    if expected.dtype.kind == "f":
        assert_close(result.compute(), expected)
    else:
        assert_same(result.compute(), expected)


def test_a_selection_is_counted_when_it_is_read():
    data = np.arange(6.0)
    x = ax.lazy(data)
    large = x[x > 2] * 2
    assert repr(large) == "LazyArray(x1[x1 > 2] * 2, shape=(None,), dtype=float64)"
    assert (large.ndim, len(large), np.shape(large), list(large)) == (1, 3, (3,), [6, 8, 10])
    data[0] = 9
    assert_same(ax.compute(large, large.sum()), (np.array([18.0, 6, 8, 10]), np.float64(42)))
    assert "select" not in ax.explain(ax.compute, large.sum()).partition("program")[0]
    with pytest.raises(ValueError, match="broadcast"):
        (large + x[x > 4]).compute()


@pytest.mark.parametrize(
    "function",
    [
        np.sort,
        lambda x: np.cumsum(a=x, axis=1),
        lambda x: x[:, x[0] > 1],
        lambda x: x[x > 1][::2],
        lambda x: x[x > 1].argmax(),
        lambda x: x[x > 1] + np.ones((x > 1).sum()),
        lambda x: np.pad(x, 1, "mean"),
        lambda x: np.pad(x, 1, "reflect", reflect_type="odd"),
        lambda x: x.T.ravel("K"),
        lambda x: np.linalg.norm(x[0], 2),
        lambda x: np.tile(x, 2).repeat(np.arange(120) % 3),
        lambda x: np.einsum(x, [0, 1, 2], [1]),
        lambda x: np.matmul(x, ROW, out=np.empty((3, 4))),
        lambda x: x.astype(">f4").astype("f4"),
        lambda x: np.histogram(x, "auto"),
        lambda x: np.add(x, 1, dtype="f4"),
        lambda x: np.subtract.accumulate(x),
        lambda x: x.max(axis=0, out=np.empty((4, 5))),
    ],
)
def test_what_is_not_fused_computes_its_arguments_and_carries_on(function):
    assert_same(function(ax.lazy(A) + 1), function(A + 1))


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda x: x + np.ones(7), ValueError),
        (lambda x: x & 1, TypeError),
        (lambda x: abs(x).astype("u1") + 300, OverflowError),
        (lambda x: x[3], IndexError),
        (lambda x: x[0, 0, 0, 0], IndexError),
        (lambda x: x.sum(axis=3), np.exceptions.AxisError),
        (lambda x: x.sum(axes=1), TypeError),
        (lambda x: x[:0].max(), ValueError),
        (lambda x: x.transpose(0, 0, 1), ValueError),
        (lambda x: x.squeeze(0), ValueError),
        (lambda x: np.broadcast_to(x, (4, 5)), ValueError),
        (lambda x: bool(x), ValueError),
        (lambda x: len(x.sum()), TypeError),
        (lambda x: operator.index(x.sum()), TypeError),
    ],
)
def test_the_line_that_causes_an_error_raises_numpys(function, error):
    for array in (A, ax.lazy(A)):
        with pytest.raises(error):
            function(array)


def test_a_remembered_layout_does_not_hide_an_integer_out_of_range():
    x = ax.lazy(np.ones(3, "u1"))
    assert (x + 200).dtype == np.uint8
    with pytest.raises(OverflowError):
        x + 300


@pytest.mark.parametrize(
    "write",
    [
        lambda x: operator.iadd(x, 1),
        lambda x: operator.setitem(x, 0, 1),
        lambda x: np.add(x, 1, out=x),
        lambda x: np.add.at(x, 0, 1),
        lambda x: np.cumsum(x, axis=0, out=x),
        lambda x: np.cumsum(x, 0, None, x),
        lambda x: np.clip(x, 0, 1, x),
        lambda x: np.copyto(x, 0),
        lambda x: x.fill(0),
    ],
)
def test_writing_is_refused(write):
    data = A.copy()
    for x in (ax.lazy(data), ax.lazy(data) + 1):
        with pytest.raises(TypeError, match="make a new one"):
            write(x)
    assert_same(data, A)


def test_operands_that_would_lose_something_are_refused():
    with pytest.raises(TypeError, match="mask"):
        ax.lazy(np.ma.masked_less(A, 0))
    with pytest.raises(TypeError, match="mask"):
        ax.lazy(A) + [np.ma.masked_less(A, 0)]  # noqa: RUF005
    with pytest.raises(TypeError, match="objects"):
        ax.lazy(np.array([None]))
    with pytest.raises(TypeError, match="lazy"):
        ax.LazyArray(A)


def test_strings_and_dates_are_operands():
    words, days = np.array(["ab", "c"]), np.array(["2020-01-01", "2021-06-01"], "M8[D]")
    assert_same((ax.lazy(words) == "c").compute(), words == "c")
    assert_same((ax.lazy(days) - days[0]).compute(), days - days[0])


def test_layout_and_repr_need_no_data():
    x = ax.lazy(np.broadcast_to(np.float32(1), (10**6, 10**6)))
    y = np.exp(-(x - 2) * x.T)[1:, ::2].sum(axis=0).astype("f8")
    assert (y.ndim, y.size, len(y), y.nbytes) == (1, 500_000, 500_000, 4_000_000)
    assert (np.shape(y), np.ndim(y), np.size(x, 1)) == ((500_000,), 1, 10**6)
    assert np.result_type(x, 1.0) == np.float32
    assert repr(y) == (
        "LazyArray(sum(exp((-(x1 - 2)) * transpose(x1))[1:, ::2], axis=0).astype(float64), "
        "shape=(500000,), dtype=float64)"
    )


def test_data_is_read_when_it_is_computed():
    data = np.zeros(3)
    y = ax.lazy(data) + 1
    data[:] = 5
    assert_same(np.asarray(y), data + 1)
    assert (float(y[0]), int(y[0]), f"{y[0]:.1f}", 6 in y, len(list(y))) == (6, 6, "6.0", True, 3)
    assert_same(pickle.loads(pickle.dumps(y)).compute(), data + 1)


def test_results_of_different_shapes_are_computed_together():
    d = ax.lazy(A) - ROW
    assert_same(
        ax.compute(d * d, d.max(axis=0), d.min(), d, ROW),
        ((A - ROW) ** 2, (A - ROW).max(axis=0), (A - ROW).min(), A - ROW, ROW),
    )
    assert ax.compute() == ()
    assert not np.shares_memory(ax.lazy(A).compute(), A)


def test_the_other_front_ends_take_a_lazy_operand():
    doubled = ax.lazy(ROW) * 2
    assert_same(ax.evaluate("x + 1", x=doubled), ROW * 2 + 1)
    assert_same(ax.reduce("-inf", "max(a, b)", x=doubled), ROW.max() * 2)
    assert_close(ax.einsum("i,i", doubled, doubled), (ROW * 2) @ (ROW * 2))


def test_a_shared_node_runs_once():
    d = np.exp(ax.lazy(A))
    plan = ax.explain(ax.compute, d * d, d + 1)
    assert (plan.count("pass "), plan.count("= exp")) == (1, 1)
    assert plan == ax.explain("d = exp(x1); d * d, d + x2", x1=A, x2=1)


def test_out_may_overlap_the_inputs_and_is_cast():
    data, narrow = np.arange(9.0), np.empty(9, "f4")
    x = ax.lazy(data)
    first, second = ax.compute(x[::-1] * 2, x + 1, out=(data, narrow))
    assert first is data
    assert second is narrow
    assert_same((data, narrow), (np.arange(9.0)[::-1] * 2, np.arange(1, 10, dtype="f4")))
    with pytest.raises(TypeError, match="same_kind"):
        x.compute(out=np.empty(9, int))
    assert_same(x.compute(np.empty(9, int), casting="unsafe"), data.astype(int))
    assert (ax.lazy(A) + 1).compute(order="F").flags.f_contiguous


def test_an_array_can_be_updated_by_a_lazy_one():
    total = np.ones(5)
    total += ax.lazy(ROW) * 2
    assert_same(total, 1 + ROW * 2)


def test_graphs_that_differ_only_in_wiring_are_told_apart():
    a, b, c = (ax.lazy(np.array([n])) for n in (1, 2, 4))
    p, q = a + b, a + c
    assert (p * q - q).compute().tolist() == [10]
    assert (p * q - p).compute().tolist() == [12]


def test_new_numbers_and_arrays_reuse_the_routine():
    (ax.lazy(ROW) * 0.125 + 1000).compute()
    before = ax.info()["plans_made"]
    for step in range(5):
        data = ROW + step
        assert_same((ax.lazy(data) * (step / 3) + step).compute(), data * (step / 3) + step)
    assert ax.info()["plans_made"] == before


def test_no_temporary_is_made_and_no_array_is_kept():
    data = np.ones(10**6)
    before = sys.getrefcount(data)
    tracemalloc.start()
    try:
        assert float(((ax.lazy(data) + 1) * data).sum()) == 2e6
        assert tracemalloc.get_traced_memory()[1] < data.nbytes / 4
    finally:
        tracemalloc.stop()
    assert sys.getrefcount(data) == before


def test_deep_and_doubling_graphs_need_no_stack():
    output = run_python("""
        import threading

        def work():
            deep = doubling = ax.lazy(np.zeros(3))
            for _ in range(100_000):
                deep = deep + 1
            for _ in range(1000):
                doubling = (doubling + doubling) / 2 + 1
            print(deep.compute(), doubling.compute(), len(repr(deep) + repr(doubling)) < 1000)
            del deep, doubling
            print("freed")

        threading.stack_size(1 << 18)
        threading.Thread(target=work).start()
    """)
    assert output.split("\n")[:2] == ["[100000. 100000. 100000.] [1000. 1000. 1000.] True", "freed"]


def test_a_deep_graph_is_freed_on_a_small_stack_however_it_dies():
    output = run_python("""
        import gc, threading, weakref

        def work():
            steps = (lambda x: x + 1, lambda x: 1 - x, lambda x: x * x, lambda x: np.modf(x)[0])
            for step in steps:
                for is_in_cycle in (False, True):
                    data = np.zeros(3)
                    alive, holder = weakref.ref(data), [ax.lazy(data)]
                    for _ in range(5000):
                        holder[0] = step(holder[0])
                    holder.append(holder if is_in_cycle else None)
                    del data, holder
                    assert (alive() is not None) == is_in_cycle
                    gc.collect()
                    assert alive() is None
            print("freed")

        gc.disable()
        threading.stack_size(1 << 18)
        threading.Thread(target=work).start()
    """)
    assert output.strip() == "freed"


def test_freeing_a_graph_leaves_the_part_that_is_still_held():
    shared = ax.lazy(ROW) + 1
    larger = (shared * shared - shared) * 2
    del larger
    assert_same(shared.compute(), ROW + 1)


def test_a_cycle_through_a_graph_is_collected():
    class Number(np.float64):
        pass

    number = Number(2)
    number.owner = -(ax.lazy(ROW) * number)
    alive = weakref.ref(number)
    del number
    gc.collect()
    assert alive() is None


def test_no_reference_is_leaked_by_a_step_or_by_its_failure():
    data, number, axes = np.ones((2, 3)), 1.5 + len(ROW), (0, 1)
    x, wrong = ax.lazy(data), np.ones(7)
    watched = (data, number, axes, wrong, x, x._node, np.hypot, ax.LazyArray, type(x._node))

    def work():
        y = np.hypot(number * x, data) ** 3 > divmod(-x, number)[1]
        ax.compute(y.sum(axis=axes), y[1:])
        ax.einsum("ij,ij", y, x)
        repr(y)
        for fails in (lambda: x + wrong, lambda: np.add(x, object()), lambda: y.compute(wrong)):
            with pytest.raises((ValueError, TypeError)):
                fails()

    def counts_after(calls):
        for _ in range(calls):
            work()
        gc.collect()
        return [sys.getrefcount(each) for each in watched]

    assert counts_after(1) == counts_after(10)


def test_operators_give_way_to_an_operand_that_opts_out():
    class Own:
        __array_ufunc__ = None

        def __radd__(self, other):
            return "own"

        __rpow__ = __gt__ = __radd__

    x = ax.lazy(ROW)
    assert (x + Own(), x ** Own(), x < Own()) == ("own", "own", "own")
    assert_same(operator.eq(x, None), operator.eq(ROW, None))
    for refused in (lambda: x - Own(), lambda: Own() * x, lambda: pow(x, 2, 3), lambda: hash(x)):
        with pytest.raises(TypeError):
            refused()


def test_a_ufunc_with_several_results_fills_plain_arrays():
    parts = np.empty(5), np.empty(5)
    assert all(map(operator.is_, np.modf(ax.lazy(ROW) * 3, out=parts), parts))
    assert_same(parts, np.modf(ROW * 3))
    assert_same(ax.compute(*np.divmod.outer(ax.lazy(ROW), ROW)), np.divmod.outer(ROW, ROW))
