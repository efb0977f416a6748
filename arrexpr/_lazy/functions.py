"""NumPy's functions as nodes of a graph. Each gives None for a call that it cannot fuse."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from arrexpr import _core
from arrexpr._core import Deferred, Node, apply, setting
from arrexpr._operands import is_foreign, stand_in

Builder: TypeAlias = Callable[..., Node | None]

_ABSENT = vars(np)["_NoValue"]  # NumPy's default for an argument that was not passed
_ALL = slice(None)


class _ForeignOperandError(Exception):
    """Leaves a node whose answer is another type's to give."""


def operand(value: Any) -> Node:
    if not isinstance(value, Deferred) and is_foreign(value):
        raise _ForeignOperandError
    return _core.operand(value)


def attempt(builder: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """The builder's node, or None if it cannot fuse the call or meets a foreign operand."""
    try:
        return builder(*arguments, **keywords)
    except _ForeignOperandError:
        return None


def operator_node(symbol: str, a: Any, b: Any) -> Node | tuple[Node, ...] | None:
    if symbol == "@":
        return None
    if symbol == "divmod":
        return ufunc_node(np.divmod, "__call__", [a, b], {})
    return apply(symbol, operand(a), operand(b))


def _integer(value: Any) -> int | None:
    return None if value is None else operator.index(value)


def _integers(value: Any) -> tuple[int, ...]:
    return tuple(map(operator.index, value)) if np.iterable(value) else (operator.index(value),)


def _axis(value: Any) -> int | None:
    """A bool stays one, to be refused."""
    return value if isinstance(value, bool) else _integer(value)


def _axes(value: Any) -> tuple[int | None, ...] | int | None:
    return tuple(map(_axis, value)) if isinstance(value, tuple) else _axis(value)


def _limit(value: Any) -> Node:
    return setting(None) if value is None else operand(value)


# How the parameters of NumPy's functions are read. Any other is an operand.
_READERS: dict[str, Callable[[Any], Node]] = {
    "axis": lambda value: setting(_axes(value)),
    "decimals": lambda value: setting(operator.index(value)),
    "dtype": lambda value: setting(None if value is None else np.dtype(value)),
    "keepdims": lambda value: setting(bool(value)),
    **dict.fromkeys(("initial", "a_min", "a_max", "min", "max"), _limit),
}


def _is_fused_dtype(dtype: Any) -> bool:
    return dtype is None or (np.dtype(dtype).kind in "biufc" and np.dtype(dtype).isnative)


def _builtin(name: str, parameters: str, /, *arguments: Any, **keywords: Any) -> Node | None:
    """A function of the engine's registry. A parameter that its row lacks is left to NumPy."""
    names = parameters.partition("*")[0].split()
    if len(arguments) > len(names) or keywords.keys() & names[: len(arguments)]:
        return None
    keywords = dict(zip(names, arguments), **keywords)
    keywords = {key: value for key, value in keywords.items() if value is not _ABSENT}
    if keywords.get("where") is True:
        del keywords["where"]
    if keywords.pop("out", None) is not None or not keywords.keys() <= set(parameters.split()):
        return None
    if keywords.keys() & {"order", "subok", "shape"} or not _is_fused_dtype(keywords.get("dtype")):
        return None
    nodes = {key: _READERS.get(key, operand)(value) for key, value in keywords.items()}
    return apply(name, nodes.pop(names[0]), **nodes)


def _where(*arguments: Any) -> Node | None:
    """With one argument it is another function."""
    return apply("where", *map(operand, arguments)) if len(arguments) == 3 else None


def _astype(a: Any, dtype: Any, /, **options: Any) -> Node | None:
    dtype, node = np.dtype(dtype), operand(a)
    has_unit = dtype.kind in "mM" and dtype.isnative and np.datetime_data(dtype)[0] != "generic"
    if options.keys() - {"copy"} or not (has_unit or _is_fused_dtype(dtype)):
        return None
    return apply("astype", node, setting(dtype))


def subscript(node: Node, key: Any) -> Node | None:
    """Basic slicing, or one integer array."""
    items = key if type(key) is tuple else (key,)
    subscripts = []
    for item in items:
        if item is None or item is Ellipsis:
            subscripts.append(setting(item))
        elif isinstance(item, slice):
            subscripts.append(setting(slice(*map(_integer, (item.start, item.stop, item.step)))))
        elif isinstance(item, int | np.integer) and not isinstance(item, bool):
            subscripts.append(setting(operator.index(item)))
        elif len(items) == 1 and isinstance(item, np.ndarray | Deferred) and _holds_integers(item):
            subscripts.append(operand(item))
        else:
            return None
    return apply("subscript", node, *subscripts)


def _holds_integers(array: Any) -> bool:
    return hasattr(array, "dtype") and array.dtype.kind in "iu"


def _moving(function: Callable[..., Any], a: Any, /, *arguments: Any, **keywords: Any) -> Node:
    """NumPy moves the axes of a probe whose strides are their numbers."""
    node = operand(a)
    rank = len(node.shape)
    probe = np.ndarray((1,) * rank, np.uint8, bytes(1), strides=tuple(range(rank)))
    return apply("transpose", node, setting(function(probe, *arguments, **keywords).strides))


def _reshape(a: Any, /, shape: Any = None, order: Any = "C", **options: Any) -> Node | None:
    """Only where axes of extent 1 come or go, which is a subscript."""
    node = operand(a)
    if shape is None or order != "C" or options:
        return None
    shape = stand_in(node.shape).reshape(_integers(shape)).shape
    if [n for n in shape if n != 1] != [n for n in node.shape if n != 1]:
        return None
    if 1 in node.shape:
        node = apply("subscript", node, *(setting(0 if n == 1 else _ALL) for n in node.shape))
    return subscript(node, tuple(None if n == 1 else _ALL for n in shape))


def _reshaping(function: Callable[..., Any], a: Any, /, *arguments: Any, **keywords: Any) -> Any:
    probe = stand_in(operand(a).shape)
    return _reshape(a, function(probe, *arguments, **keywords).shape)


def _flip(a: Any, /, axis: Any = None) -> Node | None:
    node = operand(a)
    rank = len(node.shape)
    axes = range(rank) if axis is None else normalize_axis_tuple(_integers(axis), rank)
    return subscript(node, tuple(slice(None, None, -1) if k in axes else _ALL for k in range(rank)))


def _broadcast_to(a: Any, /, shape: Any, subok: bool = False) -> Node:
    return apply("broadcast_to", operand(a), setting(_integers(shape)))


class Row(NamedTuple):
    """A function of the engine's registry; see src/front/numpy/builtins.h."""

    name: str
    parameters: str
    required: int
    reduces: bool
    is_whole: bool  # neither elementwise nor a named reduction
    gives_view: bool  # or may, in NumPy


REGISTRY = {
    operator.attrgetter(name)(np): Row(name, *row) for name, row in _core.numpy_functions().items()
}

FUSED: dict[Callable[..., Any], Builder] = {
    **{
        function: partial(_builtin, row.name, row.parameters)
        for function, row in REGISTRY.items()
        if not row.is_whole and function not in (np.empty_like, np.full_like)
    },
    # These are rewritten as subscripts, transposes and other nodes.
    **{
        function: partial(_moving, function)
        for function in (np.transpose, np.matrix_transpose, np.swapaxes, np.moveaxis, np.rollaxis)
    },
    **{function: partial(_reshaping, function) for function in (np.squeeze, np.expand_dims)},
    np.reshape: _reshape,
    np.flip: _flip,
    np.broadcast_to: _broadcast_to,
    np.where: _where,
    np.astype: _astype,
}

REDUCERS: dict[np.ufunc, Callable[..., Any]] = {
    np.add: np.sum,
    np.multiply: np.prod,
    np.minimum: np.min,
    np.maximum: np.max,
    np.logical_and: np.all,
    np.logical_or: np.any,
}


def ufunc_node(
    ufunc: Any, method: str, inputs: list[Any], keywords: dict[str, Any]
) -> Node | tuple[Node, ...] | None:
    if method == "reduce" and ufunc in REDUCERS and keywords.get("dtype") is None:
        options = {key: value for key, value in keywords.items() if key != "dtype"}
        return FUSED[REDUCERS[ufunc]](*inputs, **{"axis": 0, **options})
    if keywords or ufunc.signature or method not in ("__call__", "outer"):
        return None
    if method == "__call__":
        return apply("ufunc", setting(ufunc), *map(operand, inputs))
    # `outer` makes arrays of Python numbers.
    first, second = (apply("copy", operand(each)) for each in inputs)
    first = apply("subscript", first, setting(...), *[setting(None)] * len(second.shape))
    return apply("ufunc", setting(ufunc), first, second)
