"""Tensor contractions with NumPy's signatures. Together they make an opt_einsum backend."""

import operator
import string
from collections.abc import Iterable, Sequence
from typing import Any, Literal, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from arrexpr import _core
from arrexpr._operands import as_array

_LETTERS = string.ascii_uppercase + string.ascii_lowercase

_Axes = SupportsIndex | Sequence[SupportsIndex]


def einsum(
    subscripts: Any = None,
    *operands: Any,
    out: NDArray[Any] | None = None,
    dtype: DTypeLike | None = None,
    order: Literal["K", "A", "C", "F"] = "K",
    casting: Literal["no", "equiv", "safe", "same_kind", "unsafe"] = "safe",
    optimize: bool | str | Sequence[Any] = True,
    alpha: complex = 1,
    beta: complex = 0,
) -> Any:
    """Sums products over repeated labels, as `np.einsum` does, with no transposed copies.

    `out` becomes `alpha*result + beta*out`, and may be an operand; with `beta=0` it is never read.
    `optimize` chooses the order for three or more operands, as in `np.einsum_path`. A `LazyArray`
    operand is computed piece by piece and never stored.

    >>> a = np.array([[1.0, 2.0], [3.0, 4.0]])
    >>> ax.einsum("ik,jk->ij", a, a)
    array([[ 5., 11.],
           [11., 25.]])
    >>> ax.einsum("ii", a)
    np.float64(5.0)
    >>> ax.einsum(a, [0, 1], a[0], [1], out=np.ones(2), alpha=2, beta=-1)
    array([ 9., 21.])
    """
    call = _put_in_order(subscripts, operands, out, dtype, order, casting, optimize, alpha, beta)
    if len(call[1]) == 1 and _gives_view(*call):
        return np.einsum(call[0], call[1][0])
    return _core.einsum(*call)


def _explain(subscripts: Any = None, *operands: Any, **options: Any) -> str:
    call = _put_in_order(subscripts, operands, **{**(einsum.__kwdefaults__ or {}), **options})
    plan = _core.explain(_core.einsum, *call)
    return "no pass: the result is a view" if len(call[1]) == 1 and _gives_view(*call) else plan


einsum._explain = _explain  # type: ignore[attr-defined]


def _put_in_order(
    subscripts: Any,
    operands: tuple[Any, ...],
    out: Any,
    dtype: Any,
    order: Any,
    casting: Any,
    optimize: Any,
    alpha: Any,
    beta: Any,
) -> tuple[Any, ...]:
    """The engine's arguments: text, a hashable `optimize`, and None for factors of no effect."""
    if not operands:
        raise ValueError("einsum needs subscripts and at least one operand")
    if not isinstance(subscripts, str):
        subscripts, operands = _read_sublists(subscripts, operands)
    if optimize is not True:
        optimize = _hashable(optimize) if optimize else False
    alpha = None if type(alpha) is int and alpha == 1 else _factor("alpha", alpha, 1)
    beta = None if type(beta) is int and beta == 0 else _factor("beta", beta, 0)
    return subscripts, operands, out, dtype, order, casting, optimize, alpha, beta


def _read_sublists(first: Any, rest: tuple[Any, ...]) -> tuple[str, tuple[Any, ...]]:
    if isinstance(first, bytes):
        return first.decode("latin-1"), rest
    subscripts = ",".join(map(_spell, rest[::2]))
    if len(rest) % 2:
        return subscripts, (first, *rest[1::2])
    return f"{subscripts}->{_spell(rest[-1])}", (first, *rest[1:-1:2])


def _spell(sublist: Iterable[Any]) -> str:
    term = ""
    for label in sublist:
        if label is not ... and not isinstance(label, SupportsIndex):
            raise TypeError(f"a label in an einsum sublist is an integer or ..., not {label!r}")
        if label is not ... and operator.index(label) not in range(len(_LETTERS)):
            raise ValueError(f"label {label} in an einsum sublist is not in range({len(_LETTERS)})")
        term += "..." if label is ... else _LETTERS[label]
    return term


def _hashable(optimize: Any) -> Any:
    if not isinstance(optimize, list | tuple):
        return optimize
    return tuple(tuple(item) if isinstance(item, list) else item for item in optimize)


def _factor(name: str, value: Any, neutral: int) -> Any:
    """A Python number, so that it is weak: a factor never widens the arithmetic."""
    if isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
        value = value.item()
    if not isinstance(value, int | float | complex | np.number):
        raise TypeError(f"{name} must be a number, not {type(value).__name__}")
    return None if value == neutral else value


def _gives_view(subscripts: str, operands: tuple[Any], *options: Any) -> bool:
    """Whether one array is only rearranged, and no option asks for a copy."""
    out, dtype, *layout = options
    if out is not None or dtype is not None or layout != ["K", "safe", True, None, None]:
        return False
    term, arrow, result = subscripts.partition("->")
    labels = [label for label in term if label in _LETTERS]
    sums_nothing = set(labels) <= set(result) if arrow else len(set(labels)) == len(labels)
    return sums_nothing and type(operands[0]) is np.ndarray


def _find_path(subscripts: str, shapes: list[tuple[int, ...]], optimize: Any) -> list[Any]:
    """The engine asks for this once for each new combination of shapes."""
    stand_ins = [np.broadcast_to(False, shape) for shape in shapes]
    if isinstance(optimize, tuple) and optimize[0] == "einsum_path":
        optimize = list(optimize)
    path, _ = np.einsum_path(subscripts, *stand_ins, optimize=optimize)
    return [tuple(step) for step in path[1:]]


def _operand(operand: Any, name: str) -> Any:
    return as_array(operand, name)


def tensordot(a: ArrayLike, b: ArrayLike, axes: SupportsIndex | Sequence[_Axes] = 2) -> Any:
    """Sums products over the last `axes` axes of `a` and the first of `b`, or over two lists.

    The result is C-ordered, with the other axes of `a` and then those of `b`, as in `np.tensordot`.

    >>> a = np.arange(6).reshape(2, 3)
    >>> ax.tensordot(a, a, axes=(1, 1))
    array([[ 5, 14],
           [14, 50]])
    """
    left, right = _operand(a, "a"), _operand(b, "b")
    sides: Any = axes
    if np.ndim(axes) == 0 if isinstance(axes, np.ndarray) else isinstance(axes, SupportsIndex):
        count = operator.index(sides)
        sides = range(-count, 0), range(count)
    in_left, in_right = (list(side) if np.iterable(side) else [side] for side in sides)
    if len(in_left) != len(in_right):
        raise ValueError(f"tensordot cannot pair axes {in_left} of a with {in_right} of b")
    left_labels = list(range(left.ndim))
    right_labels: list[Any] = [None] * right.ndim
    for left_axis, right_axis in zip(in_left, in_right):
        if left.shape[left_axis] != right.shape[right_axis]:
            raise ValueError(
                f"axis {left_axis} of a has extent {left.shape[left_axis]}, "
                f"but axis {right_axis} of b has extent {right.shape[right_axis]}"
            )
        right_labels[right_axis] = left_labels[left_axis]
    summed = set(right_labels) - {None}
    if len(summed) != len(in_left) or right_labels.count(None) != right.ndim - len(in_right):
        raise ValueError(f"tensordot's axes {in_left} and {in_right} may not repeat")
    fresh = iter(range(left.ndim, left.ndim + right.ndim))
    right_labels = [next(fresh) if label is None else label for label in right_labels]
    kept = [label for label in left_labels + right_labels if label not in summed]
    return einsum(left, left_labels, right, right_labels, kept, order="C")


def transpose(a: ArrayLike, axes: Sequence[SupportsIndex] | None = None) -> Any:
    """A view with the axes permuted, as `np.transpose`; `ascontiguousarray` makes it a fast copy.

    >>> ax.transpose(np.ones((2, 3, 4)), (2, 0, 1)).shape
    (4, 2, 3)
    """
    return np.transpose(a, axes)
