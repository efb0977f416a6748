"""Works out from a call's schedule which labels belong to each axis of its results."""

from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

from arrexpr._containers.call import Call, Key, placeholder
from arrexpr._containers.schedule import FIXED, Schedule, Walk, whole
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


def _labelled_reads(schedule: Schedule, result: int) -> Iterator[tuple[Any, tuple[Walk, ...]]]:
    """How the result's axes run over the labelled operands, through any jobs on the way."""
    pending = [(result, whole(schedule.producers[result].shape))]
    seen = set(pending)
    while pending:
        buffer, walks = pending.pop()
        job = schedule.producers[buffer]
        walks = tuple(FIXED if axis in job.axes else walk for axis, walk in enumerate(walks))
        for number in sorted(schedule.operands_read[buffer]):
            operand = job.operands[number]
            source = operand.source
            if operand.is_table:
                continue
            if isinstance(source, Placeholder) and isinstance(source.source, Labelled):
                yield source, operand.walks(walks)
            elif isinstance(source, int) and (read := (source, operand.walks(walks))) not in seen:
                seen.add(read)
                pending.append(read)


def _traced_dimensions(schedule: Schedule, result: int, plain: str) -> dict[int, Hashable]:
    shape = schedule.producers[result].shape
    traced: dict[int, Hashable] = {}
    for array, walks in _labelled_reads(schedule, result):
        for walk, dimension, extent in zip(walks, array.source.dimensions, array.shape):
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


def _axes(schedule: Schedule, result: int, sizes: dict[Hashable, int], plain: str) -> list[Axis]:
    shape = schedule.producers[result].shape
    traced = _traced_dimensions(schedule, result, plain)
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


def _refuse_widened_tables(schedule: Schedule, sizes: dict[Hashable, int], plain: str) -> None:
    """A lookup would keep the axes that were inserted to line the table up with the others."""
    for operand in (operand for job in schedule.jobs for operand in job.operands):
        table = getattr(operand.source, "source", None) if operand.is_table else None
        if isinstance(table, Labelled) and any(
            extent != sizes[dimension]
            for extent, dimension in zip(table.data.shape, table.dimensions)
        ):
            raise ValueError(
                f"{operand.map} has a computed subscript, but lacks some of the other operands' "
                f"dimensions; pass {operand.map}{plain}"
            )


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
    for stand_in in stand_ins.values():
        stand_in.has_labels = True
    schedule = unlabelled.replacing(stand_ins).schedule()
    _refuse_widened_tables(schedule, sizes, plain)
    axes = [_axes(schedule, result, sizes, plain) for result in schedule.results]
    results = unlabelled.run()
    return tuple(map(wrap, results, axes)) if schedule.gives_tuple else wrap(results, axes[0])


def _wrap_unlabelled(results: Any, wrap: Callable[[Any, list[Axis]], Any]) -> Any:
    each = results if isinstance(results, tuple) else (results,)
    wrapped = tuple(result if result.ndim else wrap(result, []) for result in each)
    return wrapped if isinstance(results, tuple) else wrapped[0]
