"""Turns an operand that is not a plain array into one, or says why that would lose something."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def refuse_lossy(operand: object, name: str) -> None:
    kind = type(operand)
    if any(base.__name__ == "MaskedArray" for base in kind.__mro__):
        raise TypeError(
            f"{name} is a masked array, whose mask would be lost; "
            f"pass {name}.filled(value), or {name}.data with {name}.mask as another operand"
        )
    if isinstance(operand, np.matrix):
        raise TypeError(
            f"{name} is a np.matrix, whose * is a matrix product; pass np.asarray({name})"
        )
    plain = np.ndarray.__array_ufunc__
    if getattr(kind, "__array_ufunc__", plain) is not plain:
        raise TypeError(
            f"{name} is a {kind.__name__}, which has its own rules for arithmetic, such as "
            f"units; pass the plain data, as in np.asarray({name})"
        )


def as_array(operand: object, name: str) -> NDArray[Any]:
    """The operand as an array, without a copy where it allows that."""
    refuse_lossy(operand, name)
    array = np.asarray(operand)
    if array.dtype.kind == "T":
        return np.array(array.tolist(), dtype=str)
    if array.dtype.kind == "O":
        held = "holds Python objects" if array.ndim else f"is a {type(operand).__name__}"
        raise TypeError(f"{name} {held}, but operands are numbers, strings, dates and ufuncs")
    return array


def as_output(operand: object, name: str) -> NDArray[Any]:
    """The memory to write a result to."""
    if not isinstance(operand, np.ndarray):
        raise TypeError(f"{name} must be a NumPy array, not {type(operand).__name__}")
    refuse_lossy(operand, name)
    return np.asarray(operand)
