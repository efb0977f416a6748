"""What a fused function gets in place of a float or complex scalar, Python's or NumPy's.

Arithmetic on it is recorded, so the trace serves any value. Every other use reads the value, which
ties the trace to it. It is no subclass of float, whose value C code could read unnoticed.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from arrexpr._core import Deferred, apply, bundle, calculated, operand, wrap
from arrexpr._lazy import LazyArray
from arrexpr._lazy.inputs import mark_read
from arrexpr._lazy.protocols import call_function

_NUMBERS = (bool, int, float, complex)


class TracedNumber(Deferred):
    __slots__ = ()
    __array_function__ = call_function

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that isinstance(s, float) holds."""
        return type(self._node.value)

    def _read(self) -> Any:
        mark_read(self._node)
        return self._node.value

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self._read(), dtype)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return self.__class__, (self._read(),)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._node.value, name)  # asking for what a number lacks reads nothing
        return found if name in ("dtype", "shape", "ndim", "size") else getattr(self._read(), name)


def _calculate(symbol: str, function: Callable[..., Any], *terms: Any) -> Any:
    if any(issubclass(type(term), np.ndarray | LazyArray) for term in terms):
        return wrap(apply(symbol, *map(operand, terms)))
    if not all(
        type(term) in (TracedNumber, *_NUMBERS) or isinstance(term, np.number) for term in terms
    ):
        return _on_values(function)(*terms)
    nodes = [operand(term) for term in terms]
    try:
        value = function(*(node.value for node in nodes))
    except (ArithmeticError, TypeError):
        mark_read(bundle(*nodes))  # the function may catch it, which is a branch
        raise
    return TracedNumber(calculated(symbol, value, *nodes))


def _on_values(function: Callable[..., Any]) -> Callable[..., Any]:
    def method(*terms: Any) -> Any:
        if any(isinstance(term, LazyArray) for term in terms):
            return NotImplemented
        return function(*(each._read() if type(each) is TracedNumber else each for each in terms))

    return method


def _define(name: str, symbol: str, *, reflects: bool) -> None:
    function = getattr(operator, name)
    setattr(TracedNumber, f"__{name}__", lambda *terms: _calculate(symbol, function, *terms))
    if reflects:
        setattr(TracedNumber, f"__r{name}__", lambda b, a: _calculate(symbol, function, a, b))


def _define_methods() -> None:
    for name, symbol in zip(
        ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"),
        ("+", "-", "*", "/", "//", "%", "**"),
    ):
        _define(name, symbol, reflects=True)
    _define("neg", "-", reflects=False)
    _define("pos", "+", reflects=False)
    readers: list[Callable[..., Any]] = [
        *(bool, int, float, complex, abs, round, divmod, hash, repr, str, format),
        *(math.trunc, math.floor, math.ceil),
        *(operator.lt, operator.le, operator.eq, operator.ne, operator.gt, operator.ge),
    ]
    methods = {f"__{function.__name__}__": function for function in readers}
    methods["__rdivmod__"] = lambda b, a: divmod(a, b)
    for name, function in methods.items():
        setattr(TracedNumber, name, _on_values(function))


_define_methods()
