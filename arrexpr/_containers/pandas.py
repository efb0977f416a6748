"""Series and DataFrames. Their labels must be equal, and the results keep them."""

from collections.abc import Hashable
from functools import partial
from typing import Any

import pandas as pd

from arrexpr._containers.call import Call, Key
from arrexpr._containers.labels import Axis, Labelled, refuse_extras, run_labelled
from arrexpr._pandas_values import frame_values, plain_values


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
            (plain_values if operand.ndim == 1 else frame_values)(operand, str(key)),
            dimensions[-operand.ndim :],
        )
        for key, operand in operands.items()
    }
    sizes = {dimension: len(own) for dimension, own in labels.items()}
    return run_labelled(call, plain, sizes, lambda axes: partial(wrap, axes=axes), ".to_numpy()")
