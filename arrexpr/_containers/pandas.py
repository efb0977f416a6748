"""Series and DataFrames. Their labels must be equal, and the results keep them."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from arrexpr._columns import is_plain_arrow_type, refuse_rounded, side_by_side
from arrexpr._containers.call import Call, Key
from arrexpr._containers.labels import Axis, Labelled, refuse_extras, run_labelled
from arrexpr._strings import fixed_width


def _scalar_value(scalar: Any, name: str) -> NDArray[Any]:
    if scalar is pd.NA:
        raise TypeError(f"{name} is pd.NA, which no NumPy dtype holds; pass np.nan")
    if scalar is pd.NaT:
        # It has no unit. The coarsest of pandas' units leaves the other operands theirs.
        return np.array("NaT", "M8[s]")
    if getattr(scalar, "tzinfo", None) is not None:
        raise TypeError(
            f"{name} has a time zone, which would be lost; "
            "for the time in UTC, use tz_convert(None)"
        )
    return np.asarray(scalar.to_numpy())


def _has_numpys_meaning(dtype: Any) -> bool:
    """For an extension dtype. Another library's may hold units, whatever its `numpy_dtype`."""
    if isinstance(dtype, pd.ArrowDtype):
        return is_plain_arrow_type(dtype.pyarrow_dtype)
    return type(dtype).__module__.split(".")[0] == "pandas" and (
        isinstance(dtype, pd.StringDtype) or hasattr(dtype, "numpy_dtype")
    )


def _conversion(values: Any) -> str:
    """How to make plain values of an extension dtype."""
    dtype, accessor = values.dtype, "dt." if isinstance(values, pd.Series) else ""
    if isinstance(dtype, pd.ArrowDtype) and getattr(dtype.pyarrow_dtype, "tz", None):
        return f"for the times in UTC, use astype('timestamp[{dtype.pyarrow_dtype.unit}][pyarrow]')"
    if isinstance(dtype, pd.DatetimeTZDtype):
        return f"for the times in UTC, use {accessor}tz_convert(None)"
    if isinstance(dtype, pd.PeriodDtype):
        return f"for the periods' starts, use {accessor}to_timestamp()"
    if isinstance(dtype, pd.CategoricalDtype):
        return f"for the values, use astype('{dtype.categories.dtype}')"
    if isinstance(dtype, pd.SparseDtype):
        return f"use astype('{dtype.subtype}')"
    return "convert it to numbers, strings or times"


def plain_values(values: Any, name: str) -> NDArray[Any]:
    """A scalar, a Series, an Index or an extension array as an array, if that loses nothing."""
    if not hasattr(values, "dtype"):
        return _scalar_value(values, name)
    dtype = values.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return np.asarray(values)
    if not (isinstance(dtype, np.dtype) or _has_numpys_meaning(dtype)):
        raise TypeError(
            f"{name} has dtype {dtype}, whose meaning NumPy does not have; {_conversion(values)}"
        )
    if isinstance(values, pd.MultiIndex):
        raise TypeError(f"{name} is a MultiIndex; pass one level, as get_level_values gives it")
    if values.isna().any():
        numbers = ", or astype(float) to make them NaN" if dtype.kind in "iuf" else ""
        raise TypeError(f"{name} has missing values, whose mask would be lost; use fillna{numbers}")
    if dtype.kind not in "OU":
        return np.asarray(values.to_numpy(dtype.numpy_dtype))
    items = values.tolist()
    if not all(issubclass(kind, str) for kind in set(map(type, items))):
        raise TypeError(f"{name} holds Python objects; convert it to numbers, strings or times")
    return fixed_width(items, name)


def _frame_values(frame: Any, name: str) -> NDArray[Any]:
    dtypes = list(frame.dtypes)
    kinds = {dtype.kind if isinstance(dtype, np.dtype) else "O" for dtype in dtypes}
    if not kinds <= set("iufc") and ("O" in kinds or len(set(dtypes)) > 1):
        return side_by_side(
            ((label, plain_values(it, f"{name}[{label!r}]")) for label, it in frame.items()), name
        )
    values = np.asarray(frame)
    for place, dtype in enumerate(dtypes if values.dtype.kind in "fc" else ()):
        if dtype.kind in "iu":
            refuse_rounded(values[:, place], frame.columns[place], name)
    return values


def _common_labels(operands: dict[Key, Any], dimensions: tuple[str, ...]) -> dict[Hashable, Any]:
    labels: dict[Hashable, Any] = {}
    owners = {}
    # Frames come first, so that the dimensions are in their order.
    for key, operand in sorted(operands.items(), key=lambda item: -item[1].ndim):
        for dimension, own in zip(dimensions[-operand.ndim :], operand.axes):
            if dimension not in labels:
                labels[dimension], owners[dimension] = own, key
            elif not labels[dimension].equals(own):
                raise ValueError(
                    f"the labels of {key} differ from the {dimension} of {owners[dimension]}; "
                    "align them first, or pass each one's .to_numpy() to match by position"
                )
    return labels


def run(call: Call) -> Any:
    operands = call.of_library("pandas")
    if call.of_library("dask"):
        raise TypeError("pandas labels cannot go on a Dask result; pass each one's .to_numpy()")
    refuse_extras(operands, ".to_numpy()")
    # Beside a frame, a Series runs along the columns, in pandas as in NumPy.
    dimensions = ("index", "columns")[: max(operand.ndim for operand in operands.values())]
    labels = _common_labels(operands, dimensions)
    names = {operand.name if operand.ndim == 1 else None for operand in operands.values()}
    name = names.pop() if len(names) == 1 else None

    def wrap(result: Any, axes: list[Axis]) -> Any:
        own = [labels[axis.dimension] if axis.is_whole else None for axis in axes]
        if len(own) == 1:
            return pd.Series(result, own[0], name=name, copy=False)
        if len(own) > 2:
            raise ValueError(f"pandas cannot label a result of shape {result.shape}")
        return pd.DataFrame(result, *own, copy=False) if own else result

    plain = {
        key: Labelled(
            (plain_values if operand.ndim == 1 else _frame_values)(operand, str(key)),
            dimensions[-operand.ndim :],
        )
        for key, operand in operands.items()
    }
    sizes = {dimension: len(own) for dimension, own in labels.items()}
    return run_labelled(call, plain, sizes, wrap, ".to_numpy()")
