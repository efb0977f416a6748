"""Lazy arrays: NumPy's operators and functions build a graph, which is computed in fused passes."""

from __future__ import annotations

import inspect
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any, Literal, NoReturn, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from arrexpr._lazy_functions import FUSED, INSPECTORS, WRITERS, subscript, ufunc_step
from arrexpr._nodes import (
    Deferred,
    Node,
    apply,
    array_leaf,
    bundle,
    formula,
    operand,
    outputs,
    run,
    setting,
    stand_in,
)
from arrexpr._operands import as_array

Out: TypeAlias = NDArray[Any] | tuple[NDArray[Any] | None, ...] | None
Order: TypeAlias = Literal["K", "A", "C", "F"]
Casting: TypeAlias = Literal["no", "equiv", "safe", "same_kind", "unsafe"]

_WRITING_METHODS = {"fill", "partition", "put", "resize", "setfield", "setflags", "sort"}


def _refuse_write(how: str) -> NoReturn:
    raise TypeError(
        f"{how} writes into an array, but a lazy array, as in a fused function, is a formula; "
        "make a new one instead, as in x = x + y or x = np.where(mask, y, x)"
    )


def substitute(value: Any, replace: Callable[[Any], Any], *, copies: bool = False) -> Any:
    """Replaces everything within nested tuples, lists and dicts.

    Unless it `copies`, one in which nothing changes is returned as it is.
    """
    kind = type(value)
    if kind is dict:
        old = list(value.values())
    elif kind in (tuple, list) or (isinstance(value, tuple) and hasattr(kind, "_make")):
        old = value
    else:
        return replace(value)
    new = [substitute(item, replace, copies=copies) for item in old]
    if not copies and all(map(operator.is_, new, old)):
        return value
    return dict(zip(value, new)) if kind is dict else getattr(kind, "_make", kind)(new)


def _positional_out(function: Callable[..., Any], arguments: Any) -> Any:
    if not any(isinstance(each, Deferred) for each in arguments[1:]):
        return None
    try:
        return inspect.signature(function).bind_partial(*arguments).arguments.get("out")
    except (TypeError, ValueError):  # it has no signature, or will itself refuse the call
        return None


def _carry_on(function: Callable[..., Any], arguments: Any, keywords: dict[str, Any]) -> Any:
    """Calls what cannot be fused on plain values, which are computed together."""
    pending: dict[Node, Any] = {}

    def find(item: Any) -> Any:
        if isinstance(item, LazyArray) and item._node.arguments:
            item._node.mark_read()
            pending[item._node] = None
        return item

    def plain(item: Any) -> Any:
        if not isinstance(item, Deferred):
            return item
        return pending[item._node] if item._node in pending else item._read()

    out = keywords.get("out", _positional_out(function, arguments))
    substitute(out, lambda each: isinstance(each, Deferred) and _refuse_write("out="))
    substitute((arguments, keywords), find)
    if pending:
        pending = dict(zip(pending, run(bundle(tuple(pending)))))
    return function(*substitute(arguments, plain), **substitute(keywords, plain))


def call_ufunc(self: Deferred, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
    """`__array_ufunc__`, for all that is deferred."""
    if method == "at" and isinstance(inputs[0], Deferred):
        _refuse_write(f"{ufunc.__name__}.at")
    out = keywords.get("out")
    fills = method == "__call__" and keywords.keys() == {"out"}
    if fills and any(isinstance(each, Deferred) for each in keywords["out"]):
        _refuse_write("out=")
    step = ufunc_step(ufunc, method, inputs, {} if fills else keywords)
    if step is None:
        return _carry_on(getattr(ufunc, method), inputs, keywords)
    if fills:
        step.mark_read()
        return run(step, out)
    return LazyArray(step) if ufunc.nout == 1 else tuple(map(LazyArray, outputs(step)))


def call_function(
    self: Deferred, function: Any, types: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> Any:
    """`__array_function__`, for all that is deferred."""
    if function in INSPECTORS and arguments:
        count = len(arguments) if function is np.result_type else 1
        arguments = (*substitute(arguments[:count], _without_data), *arguments[count:])
        return _carry_on(function, arguments, keywords)
    if function in WRITERS and arguments and isinstance(arguments[0], Deferred):
        _refuse_write(f"np.{function.__name__}")
    step = FUSED[function](*arguments, **keywords) if function in FUSED and arguments else None
    return _carry_on(function, arguments, keywords) if step is None else LazyArray(step)


def _without_data(item: Any) -> Any:
    if isinstance(item, LazyArray):
        return stand_in(item._node.kind)
    return item._node.value if isinstance(item, Deferred) else item


def _binary(symbol: str, *, reflected: bool = False) -> Callable[[LazyArray, Any], LazyArray]:
    def method(self: LazyArray, other: Any) -> Any:
        if other is None or getattr(other, "__array_ufunc__", True) is None:
            return NotImplemented
        if reflected:
            return LazyArray(apply(symbol, operand(other), self._node))
        return LazyArray(apply(symbol, self._node, operand(other)))

    return method


def _unary(symbol: str) -> Callable[[LazyArray], LazyArray]:
    return lambda self: LazyArray(apply(symbol, self._node))


def _in_place(symbol: str) -> Callable[[LazyArray, Any], NoReturn]:
    return lambda self, other: _refuse_write(f"{symbol}=")


def _method(function: Callable[..., Any]) -> Callable[..., Any]:
    def method(self: LazyArray, /, *arguments: Any, **keywords: Any) -> Any:
        return call_function(self, function, (), (self, *arguments), keywords)

    method.__name__ = function.__name__
    method.__doc__ = f"As `np.{function.__name__}`."
    return method


class LazyArray(Deferred):
    """A formula over arrays, with a shape and a dtype but no data yet. `lazy` makes one.

    >>> x = ax.lazy(np.arange(3.0))
    >>> y = np.sqrt(x + 1) * x
    >>> y
    LazyArray(sqrt(x1 + 1) * x1, shape=(3,), dtype=float64)
    >>> y[:2].compute()
    array([0.        , 1.41421356])
    """

    __slots__ = ()
    __module__ = "arrexpr"
    __hash__ = None  # type: ignore[assignment]
    __array_ufunc__ = call_ufunc
    __array_function__ = call_function

    def __init__(self, node: Node) -> None:
        if type(node) is not Node:
            raise TypeError("a LazyArray is made by arrexpr.lazy(array)")
        self._node = node

    @property
    def shape(self) -> tuple[int, ...]:
        return self._node.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        dtype: np.dtype[Any] = self._node.kind[1]
        return dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __repr__(self) -> str:
        return f"LazyArray({formula(self._node)}, shape={self.shape}, dtype={self.dtype})"

    # What reads the data

    def compute(
        self, out: Out = None, *, order: Order = "K", casting: Casting = "same_kind"
    ) -> Any:
        """The value, from the data as it is now; see `arrexpr.compute`."""
        self._node.mark_read()
        return run(self._node, out, order, casting)

    def _read(self) -> Any:
        self._node.mark_read()
        data = run(self._node) if self._node.arguments else self._node.value
        if data is self._node.value and type(data) is np.ndarray and self._node.is_traced:
            # Steps recorded earlier have yet to read it.
            data = data.view()
            data.flags.writeable = False
        return data

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if not self._node.arguments:
            return np.array(self._read(), dtype, copy=copy)
        if copy is False:
            raise ValueError("a lazy array has no memory to share until it is computed")
        return np.asarray(self._read(), dtype)

    def __bool__(self) -> bool:
        if any(each.is_array and each.is_traced for each in self._node.inputs):
            raise TypeError(
                "a fused function cannot branch on an array's values, since its trace serves every "
                "later call; use np.where(condition, x, y), & and |, or branch before the call"
            )
        return bool(self._read() if self.size == 1 else stand_in(self._node.kind))

    def __int__(self) -> int:
        return int(self._read())

    def __float__(self) -> float:
        return float(self._read())

    def __complex__(self) -> complex:
        return complex(self._read())

    def __index__(self) -> int:
        operator.index(stand_in(self._node.kind))  # refuses before anything is computed
        return operator.index(self._read())

    def __round__(self, digits: int | None = None) -> Any:
        return round(self._read(), digits)

    def __contains__(self, value: object) -> bool:
        return bool((self == value).any())

    def __format__(self, specification: str) -> str:
        return format(self._read(), specification) if specification else repr(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return lazy, (self._read(),)

    def __getattr__(self, name: str) -> Any:
        """An array's other methods compute it first."""
        if name.startswith("_") or not callable(
            getattr(np.ndarray if self.shape else self.dtype.type, name, None)
        ):
            raise AttributeError(f"a LazyArray has no attribute {name!r}; compute it first")

        def method(*arguments: Any, **keywords: Any) -> Any:
            if name in _WRITING_METHODS:
                _refuse_write(f".{name}()")
            return _carry_on(getattr(self._read(), name), arguments, keywords)

        return method

    # What adds to the graph

    def __getitem__(self, key: Any) -> Any:
        step = subscript(self._node, key)
        return _carry_on(operator.getitem, (self, key), {}) if step is None else LazyArray(step)

    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        _refuse_write("assigning to a subscript")

    def __iter__(self) -> Iterator[LazyArray]:
        return (self[index] for index in range(len(self)))

    def astype(self, dtype: DTypeLike, **options: Any) -> Any:
        """As `ndarray.astype`."""
        step = FUSED[np.astype](self, dtype, **options)
        return self.__getattr__("astype")(dtype, **options) if step is None else LazyArray(step)

    def transpose(self, *axes: Any) -> Any:
        """As `ndarray.transpose`."""
        return np.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def reshape(self, *shape: Any, **options: Any) -> Any:
        """As `ndarray.reshape`. It is fused if only axes of extent 1 come or go."""
        return np.reshape(self, shape[0] if len(shape) == 1 else shape, **options)

    def clip(self, min: Any = None, max: Any = None, out: Any = None, **options: Any) -> Any:
        """As `ndarray.clip`."""
        return np.clip(self, min, max, out, **options)

    def conjugate(self) -> Any:
        """As `ndarray.conjugate`."""
        return np.conjugate(self) if self.dtype.kind == "c" else self

    conj = conjugate
    T, mT = property(_method(np.transpose)), property(_method(np.matrix_transpose))
    real, imag = property(_method(np.real)), property(_method(np.imag))
    sum, prod, mean = _method(np.sum), _method(np.prod), _method(np.mean)
    min, max, var, std = _method(np.min), _method(np.max), _method(np.var), _method(np.std)
    any, all = _method(np.any), _method(np.all)
    argmin, argmax = _method(np.argmin), _method(np.argmax)
    round, copy = _method(np.round), _method(np.copy)
    squeeze, swapaxes = _method(np.squeeze), _method(np.swapaxes)

    def __pow__(self, exponent: Any) -> LazyArray:
        # As in a formula, a small whole exponent is part of the program, which then multiplies.
        multiplies = type(exponent) is int and 3 <= exponent <= 8
        power = setting(exponent) if multiplies else operand(exponent)
        return LazyArray(apply("**", self._node, power))

    def __abs__(self) -> Any:
        return np.absolute(self)

    def __divmod__(self, other: Any) -> Any:
        return np.divmod(self, other)

    def __rdivmod__(self, other: Any) -> Any:
        return np.divmod(other, self)

    def __matmul__(self, other: Any) -> Any:
        return np.matmul(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return np.matmul(other, self)

    __neg__, __pos__, __invert__ = _unary("-"), _unary("+"), _unary("~")
    __add__, __radd__ = _binary("+"), _binary("+", reflected=True)
    __sub__, __rsub__ = _binary("-"), _binary("-", reflected=True)
    __mul__, __rmul__ = _binary("*"), _binary("*", reflected=True)
    __truediv__, __rtruediv__ = _binary("/"), _binary("/", reflected=True)
    __floordiv__, __rfloordiv__ = _binary("//"), _binary("//", reflected=True)
    __mod__, __rmod__ = _binary("%"), _binary("%", reflected=True)
    __lshift__, __rlshift__ = _binary("<<"), _binary("<<", reflected=True)
    __rshift__, __rrshift__ = _binary(">>"), _binary(">>", reflected=True)
    __and__, __rand__ = _binary("&"), _binary("&", reflected=True)
    __or__, __ror__ = _binary("|"), _binary("|", reflected=True)
    __xor__, __rxor__ = _binary("^"), _binary("^", reflected=True)
    __rpow__ = _binary("**", reflected=True)
    __lt__, __le__, __gt__, __ge__ = _binary("<"), _binary("<="), _binary(">"), _binary(">=")
    __eq__ = _binary("==")  # type: ignore[assignment]
    __ne__ = _binary("!=")  # type: ignore[assignment]
    __iadd__, __isub__, __imul__ = _in_place("+"), _in_place("-"), _in_place("*")
    __itruediv__, __ifloordiv__, __imod__ = _in_place("/"), _in_place("//"), _in_place("%")
    __ipow__, __ilshift__, __irshift__ = _in_place("**"), _in_place("<<"), _in_place(">>")
    __iand__, __ior__, __ixor__ = _in_place("&"), _in_place("|"), _in_place("^")
    __imatmul__ = _in_place("@")


def lazy(array: ArrayLike) -> LazyArray:
    """Wraps an array, without a copy, so that operations on it are recorded and not run.

    The data is read when a result is computed, not now.

    >>> x = ax.lazy(np.array([[1.0, 2.0], [3.0, 5.0]]))
    >>> centred = x - x.mean(axis=0)
    >>> centred.shape, centred.dtype
    ((2, 2), dtype('float64'))
    >>> np.asarray(centred)
    array([[-1. , -1.5],
           [ 1. ,  1.5]])
    """
    if isinstance(array, LazyArray):
        return array
    if isinstance(array, Deferred):
        return LazyArray(apply("copy", array._node))
    if type(array) is np.ndarray and array.dtype.kind in "biufc":
        return LazyArray(array_leaf(array))
    return LazyArray(array_leaf(as_array(array, "array")))


def _root(arrays: tuple[ArrayLike, ...]) -> Node:
    nodes = [lazy(array)._node for array in arrays]
    return nodes[0] if len(nodes) == 1 else bundle(nodes)


def compute(
    *arrays: ArrayLike, out: Out = None, order: Order = "K", casting: Casting = "same_kind"
) -> Any:
    """Computes lazy arrays together: the result for one, else a tuple of them.

    Results of one shape share a pass, in which a node that they share runs once. `out`, `order`
    and `casting` are as in `evaluate`.

    >>> d = ax.lazy(np.array([1.0, 2.0, 3.0])) - 2
    >>> ax.compute(d * d, abs(d).sum())
    (array([1., 0., 1.]), np.float64(2.0))
    """
    root = _root(arrays)
    root.mark_read()
    return run(root, out, order, casting) if arrays or out is not None else ()


def _explain(
    *arrays: ArrayLike, out: Out = None, order: Order = "K", casting: Casting = "same_kind"
) -> Any:
    return run(_root(arrays), out, order, casting, explains=True)


vars(compute)["_explain"] = _explain
# A pickle names this function, so it must do so by its public name.
lazy.__module__ = "arrexpr"
