"""The graph behind lazy arrays: its nodes, and its flat form for the engine.

Nothing here knows a rule of shapes or dtypes: the engine lowers each new step alone to find them.
Nothing recurses either, and CPython frees a long chain of nodes without doing so.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from arrexpr import _core
from arrexpr._operands import as_array

Layout: TypeAlias = tuple[tuple[int, ...], np.dtype[Any]]
Structure: TypeAlias = tuple[tuple[Any, ...], ...]

NUMBERS = (bool, int, float, complex)
MOST_KEPT_BYTES = 1 << 16  # of the arrays that a traced function makes for itself
MOST_LAYOUTS = 4096
LONGEST_FORMULA = 200

_layouts: dict[Hashable, tuple[Layout, ...]] = {}


class Input:
    """An argument of a fused function, while that is traced."""

    def __init__(self, *, is_array: bool, is_chunked: bool) -> None:
        self.is_array = is_array
        self.is_chunked = is_chunked  # a Dask array, which has no data yet
        self.is_traced = True
        self.is_read = False  # Python has seen its data, so the trace holds for that data alone


NO_INPUTS: frozenset[Input] = frozenset()


class Node:
    """A step, named as in src/lower/lazy/recipe.h. The keyword arguments come last.

    `value` is a leaf's object, or the value of arithmetic on Python numbers. `kind` is all that
    another step's layout can depend on: for an array, its own layout.
    """

    __slots__ = ("arguments", "inputs", "keywords", "kind", "name", "value")

    def __init__(
        self,
        name: str,
        kind: Any,
        value: Any = None,
        arguments: Sequence[Node] = (),
        keywords: tuple[str, ...] = (),
    ) -> None:
        self.name = name
        self.kind = kind
        self.value = value
        self.arguments = arguments
        self.keywords = keywords
        inputs = NO_INPUTS
        for argument in arguments:
            if not argument.inputs <= inputs:
                inputs = inputs | argument.inputs if inputs else argument.inputs
        self.inputs: frozenset[Input] = inputs

    @property
    def shape(self) -> tuple[int, ...]:
        return self.kind[0] if type(self.kind) is tuple else ()

    @property
    def is_traced(self) -> bool:
        return any(each.is_traced for each in self.inputs)

    def mark_read(self) -> None:
        for each in self.inputs:
            if each.is_chunked:
                raise TypeError(
                    "this step of a fused function needs an array's values, which a Dask array "
                    "does not have yet; take that step outside the function"
                )
            each.is_read = True


class Deferred:
    """What user code holds in place of a value."""

    __slots__ = ("_node",)

    def __init__(self, node: Node) -> None:
        self._node = node

    def _read(self) -> Any:
        """The value itself."""
        raise NotImplementedError


ELLIPSIS = Node("...", "...")


def array_leaf(data: NDArray[Any] | np.generic) -> Node:
    return Node("operand", (data.shape, data.dtype), data)


def operand(value: object) -> Node:
    if type(value) in NUMBERS:
        # An integer may be out of another operand's range.
        return Node("operand", value if type(value) is int else type(value), value)
    if isinstance(value, Deferred):
        return value._node
    if type(value) is np.ndarray or isinstance(value, np.generic):
        return array_leaf(value)
    return array_leaf(as_array(value, "operand"))


def setting(value: object) -> Node:
    """A ufunc, or an axis, a dtype or the like, made of Python's own types."""
    return Node("setting", value if isinstance(value, np.ufunc) else repr(value), value)


def stand_in(layout: Layout) -> NDArray[Any]:
    """An array of that shape and dtype with one element's memory."""
    shape, dtype = layout
    return np.ndarray(shape, dtype, np.zeros(1, dtype), strides=(0,) * len(shape))


def _describe(step: Node) -> tuple[Layout, ...]:
    rows: list[tuple[Any, ...]] = []
    values = []
    for argument in step.arguments:
        rows.append((argument.name if argument.name in ("setting", "...") else "operand", ()))
        if argument is not ELLIPSIS:
            values.append(
                stand_in(argument.kind) if type(argument.kind) is tuple else argument.value
            )
    rows.append((step.name, step.keywords, *range(len(rows))))
    return _core.describe_recipe(tuple(rows), tuple(values))


def _as_it_is_now(node: Node) -> Node:
    """A traced function is ordinary NumPy code, which may reuse an array after reading it."""
    is_own = node.name == "operand" and not node.inputs and type(node.value) is np.ndarray
    if is_own and node.value.nbytes <= MOST_KEPT_BYTES:
        return array_leaf(node.value.copy("K"))
    return node


def apply(name: str, *arguments: Node, **keywords: Node) -> Node:
    """A new step, or the error that NumPy would raise. Several results make a list its kind."""
    step = Node(name, None, None, (*arguments, *keywords.values()), tuple(keywords))
    key = (name, step.keywords, *[argument.kind for argument in step.arguments])
    layouts = _layouts.get(key)
    if layouts is None:
        layouts = _describe(step)
        if len(_layouts) >= MOST_LAYOUTS:
            _layouts.clear()
        _layouts[key] = layouts
    step.kind = layouts[0] if len(layouts) == 1 else list(layouts)
    if step.inputs and step.is_traced:
        step.arguments = tuple(map(_as_it_is_now, step.arguments))
    return step


def outputs(step: Node) -> list[Node]:
    """The results of a ufunc that has several."""
    return [
        Node("subscript", layout, None, (step, setting(index)))
        for index, layout in enumerate(step.kind)
    ]


def bundle(nodes: Sequence[Node]) -> Node:
    return Node("tuple", None, None, nodes)


def flatten(root: Node) -> tuple[Structure, list[Node]]:
    """The steps that the root needs, each once and after its arguments, and the leaves in order."""
    rows: list[tuple[Any, ...]] = []
    leaves: list[Node] = []
    numbers: dict[Node, int] = {}
    objects: dict[Hashable, int] = {}  # an array that is used twice is loaded once
    stack = [root]
    while stack:
        node = stack[-1]
        if node in numbers:
            stack.pop()
        elif node.name in ("operand", "setting"):
            is_setting = node.name == "setting"
            identity = node if node.inputs else node.kind if is_setting else id(node.value)
            numbers[node] = objects.setdefault(identity, len(rows))
            if numbers[node] == len(rows):
                rows.append((node.name, ()))
                leaves.append(node)
        elif waiting := [each for each in node.arguments[::-1] if each not in numbers]:
            stack += waiting
        else:
            numbers[node] = len(rows)
            rows.append((node.name, node.keywords, *[numbers[each] for each in node.arguments]))
    return tuple(rows), leaves


def run(root: Node, *options: Any, explains: bool = False) -> Any:
    """Computes a node. The options are `out`, `order` and `casting`."""
    structure, leaves = flatten(root)
    operands = tuple([leaf.value for leaf in leaves])
    return _core.run_recipe(_core.recipe(structure), operands, explains, *options)


def _spell_setting(value: object) -> str:
    if isinstance(value, slice):
        bounds = (value.start, value.stop, value.step)
        return ":".join("" if each is None else str(each) for each in bounds).removesuffix(":")
    if isinstance(value, np.ufunc):
        return value.__name__
    return str(value) if isinstance(value, np.dtype) else repr(value)


def _spell_step(name: str, keywords: tuple[str, ...], parts: list[str], bare: list[str]) -> str:
    """`bare` are the arguments' texts, and `parts` the same with any brackets they need."""
    if not name.isidentifier():
        return f" {name} ".join(parts) if len(parts) == 2 else name + "".join(parts)
    if name == "subscript":
        return f"{parts[0]}[{', '.join(bare[1:]) or '()'}]"
    if name == "astype":
        return f"{parts[0]}.astype({bare[1]})"
    first = len(bare) - len(keywords)
    bare[first:] = [f"{keyword}={text}" for keyword, text in zip(keywords, bare[first:])]
    return f"{bare.pop(0) if name == 'ufunc' else name}({', '.join(bare)})"


def formula(root: Node) -> str:
    """The node as text, with arrays named x1, x2 and so on, and what is too long left out."""
    structure, leaves = flatten(root)
    values = iter(leaves)
    texts: list[str] = []
    bracketed: list[str] = []
    arrays = 0
    for name, keywords, *arguments in structure:
        is_operator = bool(arguments) and not name.isidentifier()
        if name in ("operand", "setting"):
            leaf = next(values)
            is_array = type(leaf.kind) is tuple
            arrays += is_array
            text = f"x{arrays}" if is_array else _spell_setting(leaf.value)
        else:
            parts = [bracketed[each] for each in arguments]
            text = _spell_step(name, keywords, parts, [texts[each] for each in arguments])
        if len(text) > LONGEST_FORMULA:
            text = f"{text[: LONGEST_FORMULA // 4]} ... {text[-LONGEST_FORMULA // 4 :]}"
        texts.append(text)
        bracketed.append(f"({text})" if is_operator or text[0] == "-" else text)
    return texts[-1]
