"""One run of a function on lazy arguments, and the trace that it leaves."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from arrexpr._core import (
    MOST_KEPT_BYTES,
    Deferred,
    Node,
    bundle,
    input_leaf,
    recipe_of,
    run_graph,
    wrap,
)
from arrexpr._fuse.number import TracedNumber
from arrexpr._fuse.surroundings import is_constant
from arrexpr._lazy import LazyArray
from arrexpr._lazy.inputs import Input
from arrexpr._nested import flat, substitute
from arrexpr._operands import Placeholder, stand_in


class Trace(NamedTuple):
    """As src/python/lazy/traces.c reads it."""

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


def _is_static(value: object) -> bool:
    return all(map(is_constant, value)) if type(value) is tuple else is_constant(value)


class Recording:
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
        self.root = bundle(*self.results)

    def _leaf(self, value: Any) -> Node:
        self.inputs.append(
            Input(is_array=isinstance(value, np.ndarray), is_chunked=type(value) is Placeholder)
        )
        return input_leaf(value, frozenset(self.inputs[-1:]))

    def _defer_array(self, value: Any) -> Any:
        return wrap(self._leaf(value)) if type(value) in (np.ndarray, Placeholder) else value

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
        node = given._node
        (source,) = node.inputs
        if source.is_array:
            return None if source.is_read else (b"l", stand_in(node.shape, node.dtype))
        return (b"v", value) if source.is_read else (b"t", type(value))

    def trace(self) -> Trace | None:
        """None if a replay might differ from a call, or would keep large arrays alive."""
        tests = [test for test in map(self._test, range(len(self.values))) if test]
        returned = flat(self.template)
        if len(tests) < len(self.values) or not self.results:
            return None
        if not all(type(item) is _Place or is_constant(item) for item in returned):
            return None
        is_single = type(self.template) is _Place
        recipe, leaves = recipe_of(next(iter(self.results)) if is_single else self.root)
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
            recipe,
            tuple(kept),
            tuple(places.get(node, -1) for node in nodes),
            None if is_single or is_flat else functools.partial(_fill, self.template),
        )

    def run(self, *, explains: bool = False) -> Any:
        """A tuple of the lazy arrays' values, or the plan for them."""
        if not self.results:
            return "" if explains else ()
        return run_graph(self.root, explains)

    def finish(self, results: tuple[Any, ...]) -> Any:
        """What the function returned, with the results in place of its lazy arrays."""
        return _fill(self.template, results)
