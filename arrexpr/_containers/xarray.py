"""DataArrays. They broadcast by the names of their dimensions, and results keep the coordinates."""

from collections.abc import Hashable
from typing import Any

import xarray as xr

from arrexpr._containers.call import Call
from arrexpr._containers.labels import Axis, Labelled, refuse_extras, run_labelled


def _in_common_order(array: Any, order: list[Hashable]) -> Labelled:
    """A view with every dimension, so that `axis` means the same one in each operand."""
    own = [dimension for dimension in order if dimension in array.dims]
    spanned = tuple(order) if own else ()
    data = array.transpose(*own).data
    if len(own) < len(spanned):
        data = data[tuple(slice(None) if dimension in own else None for dimension in spanned)]
    return Labelled(data, spanned)


def run(call: Call) -> Any:
    operands = call.of_library("xarray")
    refuse_extras(operands, ".data")
    arrays = [it if isinstance(it, xr.DataArray) else xr.DataArray(it) for it in operands.values()]
    try:
        xr.align(*arrays, join="exact", copy=False)
    except ValueError as error:
        listed = ", ".join(map(str, operands))
        raise ValueError(f"the labels of {listed} differ; align them first ({error})") from None
    # The one with most dimensions sets their order, so that `axis` counts as it does there.
    by_rank = sorted(arrays, key=lambda array: -array.ndim)
    sizes = {dimension: size for array in by_rank for dimension, size in array.sizes.items()}
    coordinates = by_rank[0].coords
    for array in by_rank[1:]:
        coordinates = coordinates.merge(array.coords).coords
    names = {array.name for array in arrays}
    name = names.pop() if len(names) == 1 else None

    def wrap(result: Any, axes: list[Axis]) -> Any:
        whole = {axis.dimension for axis in axes if axis.is_whole}
        lost = [label for label, own in coordinates.items() if not whole.issuperset(own.dims)]
        kept = coordinates.to_dataset().drop_vars(lost).coords
        wrapped = xr.DataArray(result, kept, [axis.dimension for axis in axes])
        wrapped.name = name  # or a Dask array's key would become its name
        return wrapped

    plain = {key: _in_common_order(array, list(sizes)) for key, array in zip(operands, arrays)}
    return run_labelled(call, plain, sizes, wrap, ".data")
