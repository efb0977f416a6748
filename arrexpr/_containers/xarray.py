"""DataArrays. They broadcast by the names of their dimensions, and results keep the coordinates."""

import itertools
from collections.abc import Hashable
from typing import Any

import xarray as xr

from arrexpr._containers.call import Call
from arrexpr._containers.labels import Axis, Groups, Labelled, Wrap, refuse_extras, run_labelled


def _in_common_order(array: Any, order: list[Hashable]) -> Labelled:
    """A view with every dimension, so that `axis` means the same one in each operand."""
    own = [dimension for dimension in order if dimension in array.dims]
    spanned = tuple(order) if own else ()
    data = array.transpose(*own).data
    if len(own) < len(spanned):
        data = data[tuple(slice(None) if dimension in own else None for dimension in spanned)]
    return Labelled(data, spanned)


def _name_axes(axes: list[Axis], taken: set[Hashable]) -> list[Hashable]:
    """Groups are along "group", as xarray's own are where the labels have no name."""
    spellings = (f"group_{number}" if number > 1 else "group" for number in itertools.count(1))
    fresh = (name for name in spellings if name not in taken)
    names = [next(fresh) if it.dimension is Groups.AXIS else it.dimension for it in axes]
    if len(set(names)) < len(names):
        raise ValueError(
            f"the result would have the dimensions {tuple(names)}, one of them twice; a subscript "
            "gets an axis for each dimension of the other operands, so pass its .data"
        )
    return names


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

    def labeller(axes: list[Axis]) -> Wrap:
        whole = {axis.dimension for axis in axes if axis.is_whole}
        lost = [label for label, own in coordinates.items() if not whole.issuperset(own.dims)]
        kept = coordinates.to_dataset().drop_vars(lost).coords
        dimensions = _name_axes(axes, {*sizes, *coordinates})

        def wrap(result: Any) -> Any:
            wrapped = xr.DataArray(result, kept, dimensions)
            wrapped.name = name  # or a Dask array's key would become its name
            return wrapped

        return wrap

    plain = {key: _in_common_order(array, list(sizes)) for key, array in zip(operands, arrays)}
    return run_labelled(call, plain, sizes, labeller, ".data")
