"""Turns an operand that is not a plain array into one, or says why that would lose something."""

import datetime
import sys
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from arrexpr._core import Operators
from arrexpr._errors import ContainerError

# The types that `evaluate` and `reduce` take apart, and how to get the plain data of each.
_CONTAINERS = (
    ("pandas", "pandas", ("Series", "DataFrame"), ".to_numpy()"),
    ("xarray", "xarray", ("DataArray", "Variable"), ".values"),
    ("dask", "dask.array", ("Array",), ".compute()"),
)
# DLPack's codes for ordinary memory, and for that pinned by CUDA or ROCm.
_HOST_DEVICES = (1, 3, 11)
_MOST_DIMENSIONS = 64


def stand_in(shape: tuple[int, ...], dtype: DTypeLike = bool) -> NDArray[Any]:
    """An array of that shape and dtype with one element's memory."""
    return np.ndarray(shape, dtype, np.zeros(1, dtype), strides=(0,) * len(shape))


class Placeholder(np.ndarray[Any, Any]):
    """Has a container's shape and dtype, but no elements. A call on one returns an Outline."""

    source: Any

    def __new__(cls, source: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Self:
        placeholder = stand_in(shape, dtype).view(cls)
        placeholder.source = source
        return placeholder


def _find_container(kind: type) -> tuple[str, str] | None:
    for library, module, classes, plain in _CONTAINERS:
        # Nothing can be of a library's types before that library is imported.
        if any(issubclass(kind, getattr(sys.modules.get(module), name, ())) for name in classes):
            return library, plain
    return None


def library_of(operand: object) -> str | None:
    """Which library's labelled or chunked container the operand is, if any."""
    found = _find_container(type(operand))
    return found[0] if found else None


def _refuse_lossy_type(kind: type, name: str) -> None:
    if issubclass(kind, getattr(sys.modules.get("numpy.ma"), "MaskedArray", ())):
        raise TypeError(
            f"{name} is a masked array, whose mask would be lost; "
            "pass its filled(value), or its data with its mask as another operand"
        )
    if issubclass(kind, np.matrix):
        raise TypeError(
            f"{name} is a np.matrix, whose * is a matrix product; convert it with np.asarray"
        )
    if kind.__module__.startswith("dask.dataframe"):
        raise TypeError(f"{name} is a Dask {kind.__name__}; pass its to_dask_array(lengths=True)")
    if issubclass(kind, getattr(sys.modules.get("xarray"), "Dataset", ())):
        raise TypeError(f"{name} is a Dataset; pass it as local_dict, and name its variables")
    plain = np.ndarray.__array_ufunc__
    is_lazy = issubclass(kind, Operators)  # a LazyArray's rules are NumPy's
    if getattr(kind, "__array_ufunc__", plain) is not plain and not is_lazy:
        raise TypeError(
            f"{name} is a {kind.__name__}, which has its own rules for arithmetic, such as "
            "units; pass the plain data, as np.asarray gives it"
        )


def refuse_lossy(operand: object, name: str) -> None:
    """Raises if np.asarray would drop a mask, a unit or a meaning."""
    _refuse_lossy_type(type(operand), name)


def _refuse_lossy_items(sequence: list[Any] | tuple[Any, ...], name: str) -> None:
    level = [sequence]
    for _ in range(_MOST_DIMENSIONS):
        kinds = {kind for items in level for kind in map(type, items)}
        for kind in kinds:
            _refuse_lossy_type(kind, f"an item of {name}")
        if not any(issubclass(kind, list | tuple) for kind in kinds):
            return
        inner = {id(it): it for items in level for it in items if isinstance(it, list | tuple)}
        level = list(inner.values())


def _refuse_other_devices(operand: Any, name: str) -> None:
    if hasattr(type(operand), "__dlpack_device__"):
        is_elsewhere = operand.__dlpack_device__()[0] not in _HOST_DEVICES
    else:
        is_elsewhere = hasattr(operand, "__cuda_array_interface__")
    if is_elsewhere:
        raise TypeError(
            f"{name} is on a GPU or another device, and arrexpr runs on the CPU; "
            "copy it there first, as with .cpu(), .get() or jax.device_get"
        )


def _from_dlpack(tensor: Any, name: str) -> NDArray[Any]:
    # PyTorch keeps these two as flags beside the memory, for which DLPack has no place.
    if hasattr(tensor, "resolve_neg"):
        tensor = tensor.resolve_conj().resolve_neg()
    try:
        return np.from_dlpack(tensor)
    except (BufferError, RuntimeError) as error:
        raise TypeError(f"{name} cannot be read through DLPack: {error}") from error


def _from_pandas_values(values: Any, name: str) -> NDArray[Any]:
    """An Index or an extension array: values, with no labels of their own."""
    from arrexpr._containers.pandas import plain_values

    return plain_values(values, name)


def _read(operand: object, name: str) -> NDArray[Any]:
    kind = type(operand)
    if isinstance(operand, list | tuple):
        _refuse_lossy_items(operand, name)
    elif not isinstance(operand, np.ndarray):
        if container := _find_container(kind):
            raise ContainerError(
                f"{name} is {container[0]}'s {kind.__name__}, which this function does not take; "
                f"pass its {container[1]}"
            )
        if kind.__module__.split(".")[0] == "pandas" and hasattr(kind, "to_numpy"):
            return _from_pandas_values(operand, name)
        _refuse_other_devices(operand, name)
    refuse_lossy(operand, name)
    if hasattr(kind, "__dlpack__") and not isinstance(operand, np.ndarray):
        return _from_dlpack(operand, name)
    return np.asarray(operand)


def as_array(operand: object, name: str) -> NDArray[Any]:
    """The operand as an array, without a copy where it allows that."""
    array = operand if isinstance(operand, Placeholder) else _read(operand, name)
    if array.dtype.kind == "T" and not isinstance(array, Placeholder):
        return np.array(array.tolist(), dtype=str)
    if isinstance(operand, datetime.timedelta):
        return np.asarray(np.timedelta64(operand))
    if isinstance(operand, datetime.date) and getattr(operand, "tzinfo", None) is None:
        return np.asarray(np.datetime64(operand))
    if array.dtype.kind == "O":
        held = "holds Python objects" if array.ndim else f"is a {type(operand).__name__}"
        raise TypeError(f"{name} {held}, but operands are numbers, strings, datetime64 and ufuncs")
    return array


def as_output(operand: object, name: str) -> NDArray[Any]:
    """The memory to write a result to."""
    if not isinstance(operand, np.ndarray):
        raise TypeError(f"{name} must be a NumPy array, not {type(operand).__name__}")
    refuse_lossy(operand, name)
    return np.asarray(operand)
