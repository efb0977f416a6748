"""`fuse` gives what the plain function gives, and traces no more often than it must."""

import collections
import functools
import gc
import inspect
import math
import operator
import pickle
import sys
import types
import weakref
from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import numpy as np
import pytest

import arrexpr as ax

from support import assert_close, assert_same, random_array

X, Y = random_array((4, 5), seed=1), random_array((4, 5), seed=2)
SCALE = 2.0
Pair = collections.namedtuple("Pair", "low high")


def traces_for(function, *calls):
    """How often the function runs in these calls, each of which must give NumPy's result."""
    runs = []

    @ax.fuse
    def counted(*arguments, **keywords):
        runs.append(None)
        return function(*arguments, **keywords)

    for call in calls:
        arguments, keywords = (call[:-1], call[-1]) if type(call[-1]) is dict else (call, {})
        assert_same(counted(*arguments, **keywords), function(*arguments, **keywords))
    return len(runs)


@ax.fuse
def softmax(x, axis=-1):
    """Weights that sum to 1."""
    e = np.exp(x - x.max(axis=axis, keepdims=True))
    return e / e.sum(axis=axis, keepdims=True)


def test_softmax_agrees_with_numpy_on_each_axis():
    for axis in (0, 1, -1, None, (0, 1), np.int64(0)) * 2:
        assert_close(softmax(X, axis=axis), softmax.__wrapped__(X, axis=axis))


def test_a_fused_function_keeps_its_name_docstring_and_signature_and_pickles():
    assert (softmax.__name__, softmax.__doc__) == ("softmax", "Weights that sum to 1.")
    assert str(inspect.signature(softmax)) == "(x, axis=-1)"
    assert pickle.loads(pickle.dumps(softmax)) is softmax


def test_one_trace_serves_new_data_strides_and_aliasing():
    calls = [(X, X), (X, Y), (Y, X), (np.asfortranarray(X), Y[::-1])]
    assert traces_for(lambda a, b: (2 * a + 3 * b) * (a - b), *calls) == 1


def test_each_shape_dtype_and_static_argument_has_its_own_trace():
    calls = [(X, 1), (X[:2], 1), (X.astype("f4"), 1), (X, 2), (X, True), (X, np.int8(2))]
    assert traces_for(lambda x, n: x * len(x) + n, *calls, *calls) == len(calls)


def test_static_tuples_are_told_apart_by_type_and_sign():
    x = np.arange(1, 4)
    calls = [(x, (1,)), (x, (1.0,)), (x, (0.0,)), (x, (-0.0,)), (x, (1, 2))]
    assert traces_for(lambda x, t: x * t[-1], *calls, *calls) == len(calls)


def test_keywords_are_matched_by_name():
    calls = [({"a": X, "b": Y},), ({"b": X, "a": Y},), (X, {"b": Y}), (X, {"c": Y}), (Y, X)]
    assert traces_for(lambda a, b=1, c=2: (a - b) * c, *calls, *calls) == 4


FLOATS = (2.0, 0.25, -3.0, 0.0, -0.0, math.inf, 2.0, 0.25)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, s: x * s,
        lambda x, s: (1 - s) * x + -s / 3 + s * s,
        lambda x, s: np.where(s > x, s, x),
        lambda x, s: np.clip(x, None, s + 1),
        lambda x, s: x * np.abs(s),
        lambda x, s: x + s * np.arange(5),
        lambda x, s: x * s if isinstance(s, float) and np.ndim(s) == 0 else x,
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_new_floats_do_not_retrace_and_stay_weak(function):
    assert traces_for(function, *((X.astype("f4"), s) for s in FLOATS)) == 1


@pytest.mark.parametrize("kind", [np.float64, np.float32, complex])
def test_other_inexact_scalars_do_not_retrace(kind):
    assert traces_for(lambda x, s: x.astype("f4") + s, *((X, kind(s)) for s in FLOATS)) == 1


@pytest.mark.parametrize("kind", [float, np.float64])
@pytest.mark.parametrize(
    "function",
    [
        lambda x, s: x + 1 if s > 1 else x - 1,
        lambda x, s: x + 1 if 2 * s else x - 1,
        lambda x, s: x + 1 if np.abs(s) > 1 else x - 1,
        lambda x, s: x * math.copysign(1, s),
        lambda x, s: x + float(s),
        lambda x, s: x + max(s, 1.0),
        lambda x, s: x + np.float32(s),
        lambda x, s: x + np.full(5, s),
        lambda x, s: x + np.array([s, 1, 1, 1, 1]),
        lambda x, s: x + len(f"{s:.3f}"),
        lambda x, s: x + s.is_integer(),
    ],
)
def test_a_float_that_python_reads_has_a_trace_for_each_value(function, kind):
    assert traces_for(function, *((X, kind(s)) for s in FLOATS)) == 6


def test_only_the_float_that_is_read_retraces():
    calls = [(X, 4.0, 1.0), (X, 4.0, 2.0), (X, 9.0, 2.0), (X, 9.0, 3.0)]
    assert traces_for(lambda x, s, t: x * math.sqrt(s) + t, *calls) == 2


def test_special_values_of_a_traced_float_keep_pythons_and_numpys_meaning():
    assert traces_for(lambda x, p: abs(x) ** p, (X, 2.0), (X, 0.5), (X, -1.0)) == 1
    inverse = ax.fuse(lambda x, s: x * (1 / s))
    inverse(X, 2.0)
    with pytest.raises(ZeroDivisionError):
        inverse(X, 0.0)


def test_a_function_may_catch_the_failure_of_its_own_arithmetic():
    def function(x, s):
        try:
            return x * (1 / s)
        except ZeroDivisionError:
            return x + 1

    assert traces_for(function, (X, 2.0), (X, 0.0), (X, 4.0), (X, 0.0)) == 2


def test_a_warm_function_can_be_sent_by_value():
    fused = ax.fuse(lambda x: x + 1)
    fused(X)
    assert_same(pickle.loads(cloudpickle.dumps(fused))(Y), Y + 1)


def scaled(x):
    return x * SCALE


def test_a_changed_global_retraces_even_through_a_helper(monkeypatch):
    fused = ax.fuse(lambda x: scaled(x) + 1)
    for scale in (2.0, 3.0, 3):
        monkeypatch.setitem(globals(), "SCALE", scale)
        assert_same(fused(X), X * scale + 1)
    monkeypatch.setitem(globals(), "scaled", np.negative)
    assert_same(fused(X), 1 - X)


def test_changes_to_what_a_closure_leads_to_are_seen():
    number, table, weights = 1.0, {"terms": [1.0]}, np.ones(5)
    module, record = types.ModuleType("settings"), types.SimpleNamespace(gain=1.0)
    module.gain = 1.0
    functions = [
        lambda x: x * number,
        lambda x: sum(x * number for _ in range(2)),
        lambda x: x * sum(table["terms"]) * table.get("extra", 1),
        lambda x: x * (weights * 2),
        lambda x: x * module.gain,
        lambda x: x * record.gain,
        functools.partial(lambda x, terms: x * len(terms), terms=table["terms"]),
    ]
    fused = [ax.fuse(function) for function in functions]
    for step in range(4):
        for plain, fast in zip(functions * 2, fused * 2):
            assert_same(fast(X), plain(X))
        number = module.gain = record.gain = weights[0] = step + 2.0
        table["terms"].append(number) if step % 2 else table.update(extra=number)


def test_a_variable_that_only_chooses_where_to_write_is_watched():
    place = 0

    def function(x):
        weights = np.zeros(5)
        weights[place] = 1
        weights[place] += 1
        return x * weights

    fused = ax.fuse(function)
    assert_same(fused(X), function(X))
    place = 3
    assert_same(fused(X), function(X))


def test_a_function_with_state_of_its_own_runs_every_time():
    time, queue = 0, [3, 2, 1]

    @ax.fuse
    def advance(x):
        nonlocal time
        time += 1
        return x * time

    take = ax.fuse(lambda x: x * queue.pop())
    for step in (1, 2, 3):
        assert_same(advance(X), X * step)
        assert_same(take(X), X * step)
    noisy = ax.fuse(lambda x: x + np.random.default_rng().random())
    assert len({noisy(X)[0, 0] for _ in range(3)}) == 3


def test_counting_calls_does_not_itself_retrace():
    count, tally, record = 0, {"calls": 0}, types.SimpleNamespace(calls=0)

    @ax.fuse
    def function(x):
        nonlocal count
        count += 1
        tally["calls"] += 1
        record.calls += 1
        return x + 1

    for x in (X, X[0], X, X[0]):
        function(x)
    assert count == tally["calls"] == record.calls == 2


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.sort(x + 1) * x,
        lambda x: x * float(x.max()),
        lambda x: np.asarray(x) + 1,
        lambda x: x[x > 0] * 2,
        lambda x: x.cumsum(axis=0) - x,
        lambda x: np.add(x, 1, out=np.empty((4, 5))),
    ],
)
def test_what_cannot_be_fused_is_computed_at_every_call(function):
    assert traces_for(function, (X,), (Y,)) == 2


def test_mutable_arguments_are_read_at_every_call():
    fused, terms = ax.fuse(lambda arrays, terms: arrays[0] * terms[0] + arrays[1]), [2.0]
    assert_same(fused([X, Y], terms), X * 2 + Y)
    terms[0] = 3.0
    assert_same(fused([Y, X], terms), Y * 3 + X)


def test_a_buffer_that_the_function_reuses_is_read_when_numpy_would_read_it():
    def function(x):
        weights = np.ones(5)
        first = x * weights
        weights[:] = 3
        return first + x * weights

    assert traces_for(function, (X,), (Y,)) == 1


def test_results_keep_their_structure_and_are_new_each_time():
    @ax.fuse
    def function(x, s):
        y = x * s
        return {"range": Pair(y.min(), y.max()), "all": [y, y, x], "rank": x.ndim, "s": s, "no": []}

    for x, s in ((X, 2.0), (Y, 2.0), (Y, 3.0), (X, 2.0)):
        result = function(x, s)
        assert type(result["range"]) is Pair
        assert_same(tuple(result["range"]), ((x * s).min(), (x * s).max()))
        assert_same(tuple(result["all"]), (x * s, x * s, x))
        assert (result["rank"], result["s"], result["no"]) == (2, s, [])
        result["no"].append(1)
    assert traces_for(lambda x: (x + 1, x.max(axis=0)), (X,), (Y,)) == 1
    assert traces_for(lambda x: (x + 1,), (X,), (Y,)) == 1
    assert ax.fuse(lambda x: None)(X) is None


def test_a_plain_array_that_is_returned_is_not_shared_between_calls():
    fused = ax.fuse(lambda x: (x + 1, np.zeros(2)))
    fused(X)[1][:] = 7
    assert_same(fused(X)[1], np.zeros(2))


def test_fused_functions_nest_and_take_lazy_arrays():
    inner = ax.fuse(lambda x, s: x * s)
    outer = ax.fuse(lambda x, s: inner(x, s) + inner(x, 2 * s))
    for s in (1.5, 2.5):
        assert_same(outer(X, s), X * s + X * (2 * s))
    assert ax.explain(outer, X, 1.0).count("pass ") == 1
    assert "every call" not in ax.explain(outer, X, s=1.0)
    assert_same(outer(ax.lazy(X), 1.0).compute(), X + X * 2)


def test_explain_says_when_a_function_is_not_replayed():
    assert "every call" in ax.explain(ax.fuse(lambda x: np.sort(x) + x), X)


def test_a_method_can_be_fused():
    class Layer:
        gain = 2.0

        @ax.fuse
        def apply(self, x):
            return x * self.gain

    layer = Layer()
    assert_same(layer.apply(X), X * 2)
    layer.gain = 3.0
    assert_same(layer.apply(X), X * 3)


def test_branching_on_an_array_says_what_to_do():
    with pytest.raises(TypeError, match=r"np\.where"):
        ax.fuse(lambda x: x if x.sum() > 0 else -x)(X)


def test_writing_into_an_argument_says_what_to_do():
    def function(x):
        x += 1

    x = X.copy()
    with pytest.raises(TypeError, match=r"x = x \+ y"):
        ax.fuse(function)(x)
    with pytest.raises(ValueError, match="read-only"):
        ax.fuse(lambda x: function(np.asarray(x)))(x)
    assert_same(x, X)
    assert ax.fuse(lambda x: x.ravel())(x).flags.writeable


def test_array_classes_are_read_or_refused(tmp_path):
    mapped = np.memmap(tmp_path / "data", "f8", "w+", shape=X.shape)
    mapped[:] = X
    fused = ax.fuse(lambda x: x + 1)
    for _ in range(2):
        assert_same(fused(mapped), X + 1)
        with pytest.raises(TypeError, match="mask"):
            fused(np.ma.masked_less(X, 0))
    with pytest.raises(TypeError, match="function"):
        ax.fuse(3)


def test_no_argument_is_kept_or_leaked():
    fused, x, s = ax.fuse(lambda x, s: (x * s, x)), np.ones(3), 1.25 + X.size
    fused(x, s)
    before = sys.getrefcount(s)
    for _ in range(10):
        fused(x, s)
    assert sys.getrefcount(s) == before
    alive = weakref.ref(x)
    gc.disable()
    try:
        del x
        assert alive() is None
    finally:
        gc.enable()


def test_threads_share_one_function():
    fused = ax.fuse(lambda x, s: x * s + len(x))

    def work(seed):
        for size in range(1, 45):
            x = random_array(size, seed=seed)
            assert_same(fused(x, seed / 2), x * (seed / 2) + size)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


@pytest.mark.parametrize("kind", [np.float64, np.float32])
@pytest.mark.parametrize(
    "function",
    [
        lambda x, s: x * 2 if np.isscalar(s) and isinstance(s, np.floating) else x,
        lambda x, s: x * len(f"{s}") + {2.0: 7}.get(s, 0),
        lambda x, s: x * operator.imul(s, 3) + np.float32(2) * s,
    ],
)
def test_a_numpy_scalar_is_still_a_scalar_inside(function, kind):
    x, fused = np.arange(3, dtype="f4"), ax.fuse(function)
    for s in map(kind, (2, 0.125, 2)):
        assert_same(fused(x, s), function(x, s))
