"""pandas' scalars, columns and frames as plain arrays, where that loses nothing."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from arrexpr._columns import is_plain_arrow_type, refuse_rounded, side_by_side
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
        is_text = dtype.categories.inferred_type == "string"  # which pandas 2 keeps as objects
        return f"for the values, use astype('{'string' if is_text else dtype.categories.dtype}')"
    if isinstance(dtype, pd.SparseDtype):
        return f"use astype('{dtype.subtype}')"
    return "convert it to numbers, strings or times"


def plain_values(values: Any, name: str) -> NDArray[Any]:
    """A scalar, a Series, an Index or an extension array as an array, if that loses nothing."""
    if not hasattr(values, "dtype"):
        return _scalar_value(values, name)
    dtype = values.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        if not isinstance(values, pd.Series) and dtype.kind in "fcmM" and values.isna().any():
            raise TypeError(
                f"{name} has missing values, which pandas would skip and NumPy would not; "
                f"pass pd.Series({name}) or {name}.to_numpy()"
            )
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


def frame_values(frame: Any, name: str) -> NDArray[Any]:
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
