"""What a call would compute, as the engine's own graph.

A call with a Placeholder among its operands is parsed, typed and checked as any other, and then
returns an Outline. Functions such as `var` and all of `reduce` have by then become a few kinds of
node, so nothing here knows the language.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

Shape: TypeAlias = tuple[int, ...]

ROLES = ("mapped", "combined", "advanced", "start")


class Node(NamedTuple):
    """One tensor of the graph. Its arguments come before it.

    kind       arguments                    detail
    array                                   the array, or a Placeholder
    scalar                                  its bytes
    index                                   strides and an offset
    parameter                               which part of which of a combiner's two states
    operation  broadcast together           its name, and what else it needs
    view       one                          for each of that one's axes, factors and a constant
    stored     one, whose value it has
    reduction  a list for each of ROLES     a bit for each axis, whether it commutes, flags
    component  a reduction                  which part of its state; reduced axes have extent 1
    """

    kind: str
    dtype: np.dtype[Any]
    shape: Shape
    arguments: tuple[int, ...]
    detail: Any
    depth: int  # the most reductions on a path to it

    @property
    def is_lookup(self) -> bool:
        """If so, its last argument is a table, which is read whole and flat."""
        return self.kind == "operation" and self.detail[0] == "lookup"

    @property
    def mapped(self) -> tuple[int, ...]:
        return self.arguments[: len(self.arguments) // len(ROLES)]

    @property
    def reduced_axes(self) -> tuple[int, ...]:
        return tuple(axis for axis in range(len(self.shape)) if self.detail[0] >> axis & 1)


class Walk(NamedTuple):
    """Where one axis of a node is read: at start + step * the position on an axis of the space."""

    axis: int | None
    step: int
    start: int


FIXED = Walk(None, 0, 0)


class Read(NamedTuple):
    """A node, as it is read over the space that is being computed."""

    node: int
    walks: tuple[Walk, ...]


def _compose(row: Shape, walks: tuple[Walk, ...]) -> Walk:
    moving = [(f, walk) for f, walk in zip(row, walks) if f and walk.axis is not None]
    start = row[-1] + sum(factor * walk.start for factor, walk in zip(row, walks))
    if len(moving) > 1:
        raise ValueError("a subscript that runs over two axes cannot be computed chunk by chunk")
    if not moving:
        return Walk(None, 0, start)
    factor, walk = moving[0]
    return Walk(walk.axis, factor * walk.step, start)


class Outline:
    def __init__(self, nodes: Iterable[Any], results: tuple[int, ...], gives_tuple: bool) -> None:
        self.nodes = [Node(*node) for node in nodes]
        self.results = results
        self.gives_tuple = gives_tuple

    def needed(self) -> list[int]:
        """The nodes that the results depend on, in order."""
        needed = set(self.results)
        for number in reversed(range(len(self.nodes))):
            if number in needed:
                needed.update(self.nodes[number].arguments)
        return sorted(needed)

    def whole(self, number: int) -> Read:
        """A node read over its own shape."""
        shape = self.nodes[number].shape
        return Read(number, tuple(FIXED if n == 1 else Walk(k, 1, 0) for k, n in enumerate(shape)))

    def broadcast(self, number: int, walks: tuple[Walk, ...]) -> Read:
        shape = self.nodes[number].shape
        own = walks[len(walks) - len(shape) :]
        return Read(number, tuple(FIXED if n == 1 else walk for n, walk in zip(shape, own)))

    def arguments(self, read: Read) -> list[Read]:
        """What a read fuses with. Views pass down through operations, as far as the arrays."""
        node = self.nodes[read.node]
        if node.kind == "view":
            width = len(node.shape) + 1
            rows = (node.detail[at : at + width] for at in range(0, len(node.detail), width))
            walks = tuple(_compose(row, read.walks) for row in rows)
            return [self.broadcast(node.arguments[0], walks)]
        if node.kind in ("operation", "stored"):
            fused = node.arguments[:-1] if node.is_lookup else node.arguments
            return [self.broadcast(argument, read.walks) for argument in fused]
        return []

    def fused(self, roots: Iterable[Read]) -> Iterator[tuple[Read, list[Read]]]:
        """Every read that the roots fuse with, and its arguments, which come before it."""
        found: dict[Read, list[Read]] = {}
        pending = list(roots)
        while pending:
            read = pending.pop()
            if read not in found:
                found[read] = self.arguments(read)
                pending.extend(found[read])
        return iter(sorted(found.items(), key=lambda item: item[0].node))
