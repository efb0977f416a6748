"""NumPy's protocols for lazy arrays: a call is fused, refused, or made on plain values.

Operators and plain calls of ufuncs on arrays and numbers never get here: src/python/lazy/arrays.c
records them. Beside a type with rules of its own, a lazy array is computed and the call is made
again. That type's override then meets a NumPy array, which it knows, and gives NumPy's answer.
"""

import inspect
import operator
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from arrexpr._core import Deferred, bundle, run_graph, wrap
from arrexpr._lazy.functions import CUMULATIVE, FUSED, REGISTRY, attempt, operator_node, ufunc_node
from arrexpr._nested import flat, substitute
from arrexpr._operands import is_foreign, stand_in

# These need no data.
_INSPECTORS = {np.shape, np.ndim, np.size, np.result_type, np.iscomplexobj, np.isrealobj}

# These write into their first argument.
_WRITERS = {np.copyto, np.put, np.putmask, np.place, np.put_along_axis, np.fill_diagonal}

# These are elementwise, but NumPy takes fill values for them that the engine does not.
_FILLERS = {np.select, np.full_like}

OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
    "@": operator.matmul,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "divmod": divmod,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


def refuse_write(how: str) -> NoReturn:
    raise TypeError(
        f"{how} writes into an array, but a lazy array is a formula; "
        "make a new one instead, as in x = x + y or x = np.where(mask, y, x)"
    )


def _refuse_deferred_out(out: Any) -> None:
    if any(isinstance(each, Deferred) for each in flat(out)):
        refuse_write("out=")


def _positional_out(function: Callable[..., Any], arguments: Any) -> Any:
    if not any(isinstance(each, Deferred) for each in arguments[1:]):
        return None
    try:
        return inspect.signature(function).bind_partial(*arguments).arguments.get("out")
    except (TypeError, ValueError):  # it has no signature, or will itself refuse the call
        return None


def carry_on(function: Callable[..., Any], arguments: Any, keywords: dict[str, Any]) -> Any:
    """Calls what cannot be fused on plain values, which are computed together."""
    _refuse_deferred_out(keywords.get("out", _positional_out(function, arguments)))
    nodes = [each._node for each in flat((arguments, keywords)) if isinstance(each, Deferred)]
    computed = dict.fromkeys(node for node in nodes if not node.is_leaf)
    if computed:
        computed = dict(zip(computed, run_graph(bundle(*computed))))

    def plain(item: Any) -> Any:
        if not isinstance(item, Deferred):
            return item
        return computed[item._node] if item._node in computed else item._read()

    return function(*substitute(arguments, plain), **substitute(keywords, plain))


def _wrap_all(node: Any) -> Any:
    return tuple(map(wrap, node)) if isinstance(node, tuple) else wrap(node)


def _record(function: Any, builder: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """As `attempt`. The engine takes only some of the settings of a function of whole arrays, so
    NumPy has the last word on a call that it refuses."""
    try:
        return attempt(builder, *arguments, **keywords)
    except (TypeError, ValueError, IndexError, OverflowError):
        row = REGISTRY.get(function)
        if function in CUMULATIVE or (row and (row.is_whole or function in _FILLERS)):
            return None
        raise


def call_operator(symbol: str, a: Any, b: Any) -> Any:
    """A binary operator, one of whose operands is lazy."""
    # With None there, a type asks for its own reflected operator, and gets the lazy array itself.
    if getattr(type(b), "__array_ufunc__", True) is None:
        return NotImplemented
    node = _record(np.matmul if symbol == "@" else None, operator_node, symbol, a, b)
    return carry_on(OPERATORS[symbol], (a, b), {}) if node is None else _wrap_all(node)


def call_ufunc(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """`__array_ufunc__`, for a call with keywords, a ufunc's method or a generalised ufunc."""
    ufunc, method, *inputs = arguments
    if method == "at" and isinstance(inputs[0], Deferred):
        refuse_write(f"{ufunc.__name__}.at")
    fills = method == "__call__" and keywords.keys() == {"out"}
    if fills:
        _refuse_deferred_out(keywords["out"])
        fills = not ufunc.signature and not any(
            each is not None and is_foreign(each) for each in flat(keywords["out"])
        )
    function = ufunc.accumulate if method == "accumulate" else ufunc
    node = _record(function, ufunc_node, ufunc, method, inputs, {} if fills else keywords)
    if node is None:
        return carry_on(getattr(ufunc, method), inputs, keywords)
    if not fills:
        return _wrap_all(node)
    root = bundle(*node) if isinstance(node, tuple) else node
    return run_graph(root, False, keywords["out"])


def call_function(
    self: Deferred, function: Any, types: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> Any:
    """`__array_function__`."""
    if function in _INSPECTORS and arguments:
        count = len(arguments) if function is np.result_type else 1
        arguments = (*substitute(arguments[:count], _without_data), *arguments[count:])
        return carry_on(function, arguments, keywords)
    if function in _WRITERS and arguments and isinstance(arguments[0], Deferred):
        refuse_write(f"np.{function.__name__}")
    # An empty array is only of use if it can be written.
    builder = FUSED.get(function) if arguments and function is not np.empty_like else None
    node = _record(function, builder, *arguments, **keywords) if builder else None
    if node is not None:
        return _wrap_all(node)
    if not any(isinstance(each, Deferred) for each in flat((arguments, keywords))):
        # They are in some other sequence, so the same call would come back here. NumPy's own
        # implementation converts them.
        return np.empty(0).__array_function__(function, (np.ndarray,), arguments, keywords)
    return carry_on(function, arguments, keywords)


def _without_data(item: Any) -> Any:
    is_known = isinstance(item, Deferred) and None not in item._node.shape
    return stand_in(item._node.shape, item._node.dtype) if is_known else item
