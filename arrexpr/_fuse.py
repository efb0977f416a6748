"""`fuse`: runs a function on lazy arrays once, and replays the graph for calls like that one."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, ParamSpec, TypeVar

import numpy as np

from arrexpr import _core
from arrexpr._core import replay
from arrexpr._lazy import LazyArray, substitute
from arrexpr._nodes import (
    MOST_KEPT_BYTES,
    Deferred,
    Input,
    Node,
    bundle,
    flatten,
    operand,
    run,
    stand_in,
)
from arrexpr._operands import Placeholder, as_array, library_of
from arrexpr._surroundings import Watch, is_constant, survey
from arrexpr._traced_number import TracedNumber

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

MOST_TRACES = 32  # of one function


class Trace(NamedTuple):
    """As src/python/traces.c reads it."""

    keywords: tuple[str, ...]
    tests: bytes
    patterns: tuple[Any, ...]
    recipe: object
    operands: tuple[Any, ...]
    places: tuple[int, ...]
    finish: Callable[[Any], Any] | None


class _Place:
    """Where a computed array goes in what the function returns."""

    def __init__(self, number: int) -> None:
        self.number = number


def _fill(template: Any, results: tuple[Any, ...]) -> Any:
    def place(item: Any) -> Any:
        return results[item.number] if type(item) is _Place else item

    return substitute(template, place, copies=True)


def _flat(value: Any) -> list[Any]:
    items: list[Any] = []
    substitute(value, items.append)
    return items


def _is_static(value: object) -> bool:
    return all(map(is_constant, value)) if type(value) is tuple else is_constant(value)


def _plain(value: Any) -> Any:
    """An array of another class as a plain one, or the error that says what would be lost."""
    is_foreign = type(value) is not np.ndarray and not isinstance(value, np.generic)
    return (
        as_array(value, "argument") if is_foreign and hasattr(type(value), "__array__") else value
    )


def _has_chunks(call: Any) -> bool:
    return any(type(item) is not np.ndarray and library_of(item) == "dask" for item in _flat(call))


class Recording:
    """One run of a function on lazy arguments."""

    def __init__(
        self, function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> None:
        self.keywords = tuple(keywords)
        self.values = (*arguments, *keywords.values())
        self.inputs: list[Input] = []
        self.results: dict[Node, int] = {}
        self.given = [self._defer(value) for value in self.values]
        count = len(arguments)
        try:
            returned = function(*self.given[:count], **dict(zip(keywords, self.given[count:])))
        finally:
            for each in self.inputs:
                each.is_traced = False
        self.template = substitute(returned, self._place)
        self.root = bundle(tuple(self.results))

    def _leaf(self, value: Any) -> Node:
        leaf = operand(value)
        self.inputs.append(
            Input(is_array=isinstance(value, np.ndarray), is_chunked=type(value) is Placeholder)
        )
        leaf.inputs = frozenset(self.inputs[-1:])
        return leaf

    def _defer_array(self, value: Any) -> Any:
        return LazyArray(self._leaf(value)) if type(value) in (np.ndarray, Placeholder) else value

    def _defer(self, value: Any) -> Any:
        if type(value) in (float, complex) or isinstance(value, np.inexact):
            return TracedNumber(self._leaf(value))
        return substitute(value, self._defer_array)

    def _place(self, item: Any) -> Any:
        if isinstance(item, LazyArray):
            return _Place(self.results.setdefault(item._node, len(self.results)))
        if type(item) is np.ndarray and not item.flags.writeable:
            return item.copy("K")  # it may be a view of an argument, which is lent read-only
        return item._read() if isinstance(item, Deferred) else item

    def _test(self, index: int) -> tuple[bytes, Any] | None:
        """How a later call's argument must resemble this one; None if that cannot be told."""
        value, given = self.values[index], self.given[index]
        if not isinstance(given, Deferred):
            return (b"v", value) if _is_static(value) else None
        (source,) = given._node.inputs
        if source.is_array:
            return None if source.is_read else (b"l", stand_in(given._node.kind))
        return (b"v", value) if source.is_read else (b"t", type(value))

    def trace(self) -> Trace | None:
        """None if a replay might differ from a call, or would keep large arrays alive."""
        tests = [test for test in map(self._test, range(len(self.values))) if test]
        returned = _flat(self.template)
        if len(tests) < len(self.values) or not self.results:
            return None
        if not all(type(item) is _Place or is_constant(item) for item in returned):
            return None
        is_single = type(self.template) is _Place
        structure, leaves = flatten(self.root.arguments[0] if is_single else self.root)
        nodes = [each._node if isinstance(each, Deferred) else None for each in self.given]
        kept = [None if leaf.inputs else leaf.value for leaf in leaves]
        if sum(getattr(value, "nbytes", 0) for value in kept) > MOST_KEPT_BYTES:
            return None
        is_flat = type(self.template) is tuple and all(
            type(item) is _Place and item.number == index
            for index, item in enumerate(self.template)
        )
        places: dict[Node | None, int] = {leaf: place for place, leaf in enumerate(leaves)}
        if any(leaf.inputs and leaf not in nodes for leaf in leaves):
            return None
        return Trace(
            self.keywords,
            b"".join(kind for kind, _ in tests),
            tuple(pattern for _, pattern in tests),
            _core.recipe(structure),
            tuple(kept),
            tuple(places.get(node, -1) for node in nodes),
            None if is_single or is_flat else functools.partial(_fill, self.template),
        )

    def compute(self) -> Any:
        return _fill(self.template, run(self.root) if self.results else ())


class Tracer:
    """A fused function's traces, newest first, and the watches under which they hold."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        # One tuple, so that another thread never pairs old traces with new watches. Where the
        # watches are not complete, there are no traces.
        self.state: tuple[tuple[Watch, ...], tuple[Trace, ...], bool | None] = ((), (), None)

    def __reduce__(self) -> tuple[Any, ...]:
        return Tracer, (self.function,)

    def call(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """A call that no trace fits."""
        call = (arguments, keywords)
        if any(isinstance(item, Deferred) for item in _flat(call)):
            return self.function(*arguments, **keywords)
        if _has_chunks(call):
            return self._over_chunks(call, explains=False)
        plain = substitute(call, _plain)
        if plain is not call:
            result = replay(*self.state[:2], *plain)
            return self.call(*plain) if result is NotImplemented else result
        watches, traces, is_complete = self.state
        if is_complete is None or not _core.unchanged(watches):
            (watches, is_complete), traces = survey(self.function), ()
        recording = Recording(self.function, arguments, keywords)
        trace = recording.trace() if is_complete and _core.unchanged(watches) else None
        self.state = (
            watches,
            (trace, *traces[: MOST_TRACES - 1]) if trace else traces,
            is_complete,
        )
        result = replay((), (trace,), *call) if trace else NotImplemented
        return recording.compute() if result is NotImplemented else result

    def _over_chunks(self, call: Any, *, explains: bool) -> Any:
        """A call on Dask arrays, traced afresh: that costs little beside building the tasks."""
        from arrexpr._containers.call import placeholder
        from arrexpr._containers.dask import distribute
        from arrexpr._outline import Outline

        def plain(item: Any) -> Any:
            return (
                placeholder(item, item, "argument") if library_of(item) == "dask" else _plain(item)
            )

        recording = Recording(self.function, *substitute(call, plain))
        results = run(recording.root, explains=explains) if recording.results else ()
        if isinstance(results, Outline):
            results = distribute(results, explains=explains)
        return (results or "") if explains else _fill(recording.template, results)

    def explain(self, /, *arguments: Any, **keywords: Any) -> Any:
        if _has_chunks((arguments, keywords)):
            return self._over_chunks((arguments, keywords), explains=True)
        recording = Recording(self.function, *substitute((arguments, keywords), _plain))
        if recording.trace() and survey(self.function)[1]:
            return run(recording.root, explains=True)
        plan = run(recording.root, explains=True) + "\n" if recording.results else ""
        return plan + "the function runs again at every call, since its trace cannot be replayed"


def fuse(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Makes a plain NumPy function run as fused passes: arrays in, arrays out.

    The function is traced once for each set of shapes, dtypes and other arguments. A new value of
    a float does not retrace, unless the function branches on it or gives it to plain Python; a
    change to a global or closure variable that it reads does. It may not branch on an array's
    values or write into an array.

    >>> @ax.fuse
    ... def softmax(x, axis=-1):
    ...     e = np.exp(x - x.max(axis=axis, keepdims=True))
    ...     return e / e.sum(axis=axis, keepdims=True)
    >>> softmax(np.log([[1.0, 3.0], [2.0, 2.0]]))
    array([[0.25, 0.75],
           [0.5 , 0.5 ]])
    """
    if not callable(function):
        raise TypeError(f"fuse takes a function, not {type(function).__name__}")
    tracer = Tracer(function)

    @functools.wraps(function)
    def fused(*arguments: Any, **keywords: Any) -> Any:
        watches, traces, _ = tracer.state
        try:
            result = replay(watches, traces, arguments, keywords)
        except ArithmeticError:  # on Python numbers, which the function itself may catch
            result = NotImplemented
        return tracer.call(arguments, keywords) if result is NotImplemented else result

    vars(fused)["_explain"] = tracer.explain
    return fused
