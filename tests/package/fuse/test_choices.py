"""When a region is fused, how a loop goes on without its regions, and what `explain` says."""

import numpy as np
import pandas as pd
import pytest
from fused_and_plain import assert_does_the_same, define, passes_of

import arrexpr as ax
from arrexpr import _core
from arrexpr._fuse.planner import Part

from support import assert_same, random_array

pytestmark = pytest.mark.usefixtures("fusing")


class Counter:
    """Counts how often regions run in the engine, and how often they decline."""

    def __init__(self):
        self.fused = self.declined = 0

    def fuses(self, *_):
        self.fused += 1

    def declines(self, *_):
        self.declined += 1

    calls = fails = declines

    def enters(self, _):
        pass

    gives_up = enters

    def compiles(self, *_):
        pass

    declines_nest = compiles


def count(function, *arguments):
    counter = Counter()
    _core.observe(counter)
    try:
        ax.fuse(function)(*arguments)
    finally:
        _core.observe(None)
    return counter


def test_one_operation_is_fused_only_on_large_arrays():
    small, large = np.ones(100), np.ones(1 << 16)
    assert [passes_of(lambda x: x + x, each) for each in (small, large)] == [0, 1]
    assert passes_of(lambda x: x * x + x, small) == 1


def test_a_product_is_fused_only_with_other_work():
    x = np.ones(10**6)
    assert not count(lambda x: x[1:] @ x[:-1] / len(x), x).fused
    assert count(lambda x: (x - 1) @ x, x).fused


def test_small_shapes_are_planned_only_if_they_repeat():
    def growing(x, repeats):
        for n in list(range(1, 200)):  # a loop over a list is not compiled
            for _ in [None] * repeats:
                x[:n] += x[:n] * 0 + 1

    assert count(growing, np.zeros(200), 1).fused < 5
    assert count(growing, np.zeros(200), 20).fused > 199 * 18


@pytest.mark.parametrize("text", ["x[:k] * 2 + 1", "(x[:k] * 2).sum()", "x**k + x", "y * 2 + 1"])
def test_small_shapes_that_change_at_every_call_are_not_planned(text):
    fused, x = ax.fuse(define(f"def f(x, y, k):\n    return {text}")), np.ones(300)
    before = ax.info()["plans_made"]
    for k in range(10, 200):
        fused(x, x[:k], k)
    assert ax.info()["plans_made"] - before < 5


def test_a_new_shape_or_integer_needs_no_new_variant(monkeypatch):
    def function(x, k):
        t = x * k + 1
        u = (t * t).sum(0, keepdims=True) / len(t)
        np.clip(x, -9, k, out=x)
        return (t[k:] ** k).reshape(-1, 1) * u.size, np.broadcast_to(t * 2, (k, len(x)))

    plans, plan = [], Part.__call__
    monkeypatch.setattr(Part, "__call__", lambda *given: plans.append(1) or plan(*given))
    fused = ax.fuse(function)
    fused(np.ones(5), 2)
    first = len(plans)
    for k in range(1, 4):
        assert_same(fused(np.ones(6 + k), k), function(np.ones(6 + k), k))
    assert 0 < first == len(plans)


def test_a_loop_whose_work_grows_is_fused_once_it_is_large():
    def growing(x):
        for n in list(range(100, len(x), 100)):
            x[:n] += x[:n] * 0 + 1

    assert count(growing, np.zeros(100_000)).fused > 400


def test_the_bits_do_not_depend_on_earlier_calls():
    def function(x, sizes):
        results = []
        for n in sizes:
            results.append(np.sum(np.exp(x[:n]) * x[:n]))
        return results

    fused, x, sizes = ax.fuse(function), random_array(400), [*range(300, 340), 339, 7, 339]
    first = fused(x, sizes)
    for n in sizes:
        fused(x, [n] * 3)
    assert fused(x, sizes) == first


def test_a_loop_on_scalars_soon_leaves_its_regions():
    def function(values, gain):
        total = 0
        for value in values:
            total += value * gain
        while gain < 1000:
            gain = gain * 1.001
        return total, gain

    assert_does_the_same(function, lambda: (list(range(1000)), 2))
    assert 0 < count(function, list(range(1000)), 2).declined < 10


def test_work_that_a_loop_reaches_late_or_seldom_is_fused():
    def function(x, t):
        for step in list(range(1000)):
            t = t * 1.5 % 7
            if step % 50 == 49:
                x += x * t + 1

    assert count(function, np.zeros(10), 1.0).fused == 20


@pytest.mark.parametrize(
    "head", ["for step in iter(range(5000)):", "while (step := step + 1) < 5000:"]
)
def test_a_branch_that_a_long_loop_reaches_only_at_its_end_is_fused(head):
    text = f"""def f(x, t, step=-1):
    {head}
        t = t * 1.5 % 7
        if step >= 4980:
            x += np.abs(x) + t
    else:
        return t
    """
    assert_does_the_same(define(text), lambda: (np.zeros(10), 1.0))
    assert count(define(text), np.zeros(10), 1.0).fused == 20
    assert "kept fusing nothing" in ax.explain(ax.fuse(define(text)), np.zeros(10), 1.0)


LOOPS = """
class Restarting:
    def __init__(self, log): self.log = log
    def __iter__(self):
        self.log.append("iter")
        self.n = 0
        return self
    def __next__(self):
        self.n += 1
        if self.n > 9: raise StopIteration
        return self.n
def closing(log):
    try: yield from range(9)
    finally: log.append("closed")
def f(stop, s, log):
    for source in (Restarting, closing):
        try:
            for k in source(log):
                s = s * 2 + k
                if k == stop: break
                if k == -stop: raise KeyError
            else:
                log.append("else")
                continue
        except KeyError:
            log.append("caught")
        log.append("after")
    while s % 1000:
        s = s * 1 + 1
        if s % 10 == stop: break
    else:
        log.append("while else")
    return s
"""


@pytest.mark.parametrize("stop", [1, 7, 99, -1, -7])
def test_a_loop_that_changes_to_its_own_copy_runs_the_same(stop):
    assert_does_the_same(define(LOOPS), lambda: (stop, 1, []))


def test_a_chain_of_stencils_is_stored_rather_than_recomputed():
    steps = "    x = x[1:] + x[:-1] * 0.5\n" * 20
    function = define(f"def f(x):\n{steps}    return x")
    assert_does_the_same(function, lambda: (np.arange(100.0),))
    assert ax.explain(ax.fuse(function), np.arange(100.0)).count("= multiply") < 80


EXPLAINED = """def f(x, y, frame):
    t = x * y
    x[1:] += t[1:] * 2
    u = np.sort(x) @ y
    v = frame * 2 + u
    return x + y
"""


def test_explain_reports_by_line_and_leaves_the_arguments_alone():
    x, frame = np.ones(50), pd.Series([1.0])
    text = ax.explain(ax.fuse(define(EXPLAINED)), x, np.ones(50), frame)
    lines = {int(part.partition(":")[0]): part for part in text.split("\nline ")[1:]}
    assert "t = x * y\n    fused" in lines[2]
    assert "pass 1: map over (49,)" in lines[3]
    assert "np.sort is not" in lines[4]
    assert "not fused whole: its arrays are too small" in lines[5]
    assert_same(x, np.ones(50))
    assert "too small" in ax.explain(ax.fuse(lambda x: x + x), x)
    assert "nothing to fuse" in ax.explain(ax.fuse(lambda x: len(x)), x)


def test_explain_keeps_the_overlap_of_its_copies():
    seen = []

    def function(p, q, more):
        p += 1
        seen.extend([q.copy(), more["same"] is p, q.strides, q.flags.writeable])

    x = np.zeros(6)
    ax.explain(ax.fuse(function), p := x[:4], x[::-2], more={"same": p})
    assert_same(seen[0], np.array([0.0, 1, 1]))
    assert seen[1:] == [True, (-16,), True]
    assert not x.any()
