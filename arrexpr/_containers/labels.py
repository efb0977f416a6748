"""Works out from a call's outline which labels belong to each axis of its results."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from arrexpr._containers.call import Call, Key, placeholder
from arrexpr._containers.outline import FIXED, Outline, Read, Walk
from arrexpr._operands import Placeholder

Dimensions = tuple[Hashable, ...]


class Labelled(NamedTuple):
    """An operand's plain data, and the dimension that each of its axes is."""

    data: Any
    dimensions: Dimensions


class Axis(NamedTuple):
    """One axis of a result."""

    dimension: Hashable
    is_whole: bool  # so it has that dimension's labels; else keepdims has left one element of it


def _reads_of_operands(outline: Outline, result: int) -> set[Read]:
    """How the result's axes run over the arrays, through any reductions on the way."""
    arrays: set[Read] = set()
    seen: set[Read] = set()
    roots = [outline.whole(result)]
    while roots:
        reads = [read for read, _ in outline.fused(roots) if read not in seen]
        seen.update(reads)
        roots = []
        for read in reads:
            node = outline.nodes[read.node]
            if node.kind == "array":
                arrays.add(read)
            elif node.kind == "component":
                reduction = outline.nodes[node.arguments[0]]
                reduced = reduction.reduced_axes
                walks = tuple(FIXED if k in reduced else walk for k, walk in enumerate(read.walks))
                roots.extend(Read(mapped, walks) for mapped in reduction.mapped)
    return arrays


def _traced_dimensions(outline: Outline, result: int, plain: str) -> dict[int, Hashable]:
    shape = outline.nodes[result].shape
    traced: dict[int, Hashable] = {}
    for read in _reads_of_operands(outline, result):
        array = outline.nodes[read.node].detail
        if not (isinstance(array, Placeholder) and isinstance(array.source, Labelled)):
            continue
        for walk, dimension, extent in zip(read.walks, array.source.dimensions, array.shape):
            if walk.axis is None:
                continue
            if walk != Walk(walk.axis, 1, 0) or extent != shape[walk.axis]:
                raise ValueError(
                    f"the formula slices {dimension!r}, so its labels no longer fit the result; "
                    f"slice before the call, or pass each operand's {plain}"
                )
            if traced.setdefault(walk.axis, dimension) != dimension:
                raise ValueError(
                    f"the formula lines up {dimension!r} with {traced[walk.axis]!r}, whose labels "
                    f"differ; give reductions keepdims=True, or pass each operand's {plain}"
                )
    return traced


def _axes(outline: Outline, result: int, sizes: dict[Hashable, int], plain: str) -> list[Axis]:
    shape = outline.nodes[result].shape
    traced = _traced_dimensions(outline, result, plain)
    # What is read along no labelled axis, as when it has one element, goes by its place.
    left = [dimension for dimension in sizes if dimension not in traced.values()]
    untraced = [axis for axis in range(len(shape)) if axis not in traced]
    if len(left) > len(untraced):
        # A reduction over an empty axis reads nothing at all.
        is_empty = 0 in sizes.values() and 0 not in shape
        left = [each for each in left if (sizes[each] > 0 if is_empty else sizes[each] == 1)]
    fits = len(left) == len(untraced) and all(
        shape[axis] in (1, sizes[dimension]) for axis, dimension in zip(untraced, left)
    )
    if untraced and not fits:
        raise ValueError(
            f"the result has shape {shape}, which the operands' labels do not cover; "
            f"label every axis, or pass each operand's {plain}"
        )
    traced.update(zip(untraced, left))
    return [Axis(traced[axis], extent == sizes[traced[axis]]) for axis, extent in enumerate(shape)]


def refuse_extras(operands: dict[Key, Any], plain: str) -> None:
    for key, operand in operands.items():
        if key.group == "stage2_args" and operand.ndim:
            raise TypeError(
                f"stage2_args are read by position, which ignores the labels of {key}; "
                f"pass {key}{plain}"
            )


def run_labelled(
    call: Call,
    operands: dict[Key, Labelled],
    sizes: dict[Hashable, int],
    wrap: Callable[[Any, list[Axis]], Any],
    plain: str,
) -> Any:
    """Runs the call on the operands' data, and wraps each result that is not the caller's `out`.

    `sizes` has the dimensions in the order that they broadcast in; `plain` is the attribute that
    gives an operand's data, for messages.
    """
    unlabelled = call.replacing({key: operand.data for key, operand in operands.items()})
    if call.explains or call.has_out:
        return unlabelled.run()
    # A 0-d operand has no labels to trace, and its value may be wanted as an axis or a bound.
    stand_ins = {
        key: placeholder(it, it.data, str(key)) for key, it in operands.items() if it.dimensions
    }
    if not stand_ins:
        return _wrap_unlabelled(unlabelled.run(), wrap)
    outline = unlabelled.replacing(stand_ins).outline()
    axes = [_axes(outline, result, sizes, plain) for result in outline.results]
    results = unlabelled.run()
    return tuple(map(wrap, results, axes)) if outline.gives_tuple else wrap(results, axes[0])


def _wrap_unlabelled(results: Any, wrap: Callable[[Any, list[Axis]], Any]) -> Any:
    each = results if isinstance(results, tuple) else (results,)
    wrapped = tuple(result if result.ndim else wrap(result, []) for result in each)
    return wrapped if isinstance(results, tuple) else wrapped[0]
