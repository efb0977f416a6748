"""`fuse`: runs a function on lazy arrays once, and replays the graph for calls like that one."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numpy as np

from arrexpr._core import Deferred, replay, unchanged
from arrexpr._fuse.recording import Recording, Trace
from arrexpr._fuse.surroundings import Watch, survey
from arrexpr._nested import flat, substitute
from arrexpr._operands import as_array, library_of

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

MOST_TRACES = 32  # of one function


def _plain(value: Any) -> Any:
    """An array of another class as a plain one, or the error that says what would be lost."""
    is_foreign = type(value) is not np.ndarray and not isinstance(value, np.generic)
    return (
        as_array(value, "argument") if is_foreign and hasattr(type(value), "__array__") else value
    )


def _has_chunks(call: Any) -> bool:
    return any(type(item) is not np.ndarray and library_of(item) == "dask" for item in flat(call))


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
        if any(isinstance(item, Deferred) for item in flat(call)):
            return self.function(*arguments, **keywords)
        if _has_chunks(call):
            return self._over_chunks(call, explains=False)
        plain = substitute(call, _plain)
        if plain is not call:
            result = replay(*self.state[:2], *plain)
            return self.call(*plain) if result is NotImplemented else result
        watches, traces, is_complete = self.state
        if is_complete is None or not unchanged(watches):
            (watches, is_complete), traces = survey(self.function), ()
        recording = Recording(self.function, arguments, keywords)
        trace = recording.trace() if is_complete and unchanged(watches) else None
        self.state = (
            watches,
            (trace, *traces[: MOST_TRACES - 1]) if trace else traces,
            is_complete,
        )
        result = replay((), (trace,), *call) if trace else NotImplemented
        return recording.finish(recording.run()) if result is NotImplemented else result

    def _over_chunks(self, call: Any, *, explains: bool) -> Any:
        """A call on Dask arrays, traced afresh: that costs little beside building the tasks."""
        from arrexpr._containers.call import placeholder
        from arrexpr._containers.dask import distribute
        from arrexpr._containers.schedule import Schedule

        def plain(item: Any) -> Any:
            is_chunked = library_of(item) == "dask"
            return placeholder(item, item, "argument") if is_chunked else _plain(item)

        recording = Recording(self.function, *substitute(call, plain))
        results = recording.run(explains=explains)
        if isinstance(results, Schedule):
            results = distribute(results, explains=explains)
        return results if explains else recording.finish(results)

    def explain(self, /, *arguments: Any, **keywords: Any) -> Any:
        if _has_chunks((arguments, keywords)):
            return self._over_chunks((arguments, keywords), explains=True)
        recording = Recording(self.function, *substitute((arguments, keywords), _plain))
        plan = recording.run(explains=True)
        is_traced = recording.trace()
        if is_traced and survey(self.function)[1]:
            return plan
        note = "the function runs again at every call, since its trace cannot be replayed: " + (
            "it reads something besides its arguments that may change"
            if is_traced
            else "it needs values before it returns, as @, einsum and `if` do, makes a large "
            "array, or takes or returns something other than arrays and constants"
        )
        return f"{plan}\n{note}" if plan else note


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
