"""Works out from a call's schedule which labels belong to each axis of its results."""

import itertools
from collections.abc import Callable, Hashable
from dataclasses import replace
from enum import Enum
from typing import Any, NamedTuple

from arrexpr._containers.call import Call, Key, placeholder
from arrexpr._containers.schedule import FIXED, LABEL, MAP, Job, Schedule, Shape, Walk, whole
from arrexpr._operands import Placeholder

Dimensions = tuple[Hashable, ...]
Wrap = Callable[[Any], Any]  # puts labels on a result


class Labelled(NamedTuple):
    """An operand's plain data, and the dimension that each of its axes is."""

    data: Any
    dimensions: Dimensions


class Groups(Enum):
    """The dimension of an axis that `by=` makes. No operand has labels for it."""

    AXIS = "the groups"

    def __repr__(self) -> str:
        return self.value


class Axis(NamedTuple):
    """One axis of a result."""

    dimension: Hashable
    is_whole: bool  # so it has that dimension's labels; keepdims and groups leave it none


class Read(NamedTuple):
    """How one axis of a space runs over a dimension."""

    dimension: Hashable
    walk: Walk
    extent: int  # of the dimension


Pending = list[tuple[Any, tuple[Walk, ...]]]


def _sources(job: Job, numbers: frozenset[int], walks: tuple[Walk, ...]) -> Pending:
    operands = [job.operands[number] for number in sorted(numbers)]
    return [
        (it.source, it.walks(walks))
        for it in operands
        if isinstance(it.source, int | Placeholder) and not it.is_table
    ]


def _trace(schedule: Schedule, pending: Pending) -> tuple[list[Read], list[Job]]:
    """Follows buffers back to the labelled operands. Also gives the jobs of groups on the way."""
    reads: list[Read] = []
    groups, seen = [], set()
    while pending:
        source, walks = pending.pop()
        if isinstance(source, Placeholder):
            if isinstance(source.source, Labelled):
                reads += map(Read, source.source.dimensions, walks, source.shape)
        elif (source, walks) not in seen:
            seen.add((source, walks))
            job = schedule.producers[source]
            if job.code.action == "group":
                groups.append(job)
                reads.append(Read(Groups.AXIS, walks[job.axes[0]], job.code.size))
            walks = tuple(FIXED if k in job.dropped_axes else it for k, it in enumerate(walks))
            pending += _sources(job, schedule.operands_read[source], walks)
    return [read for read in reads if read.walk.axis is not None], groups


def _reads_of(schedule: Schedule, job: Job, *roles: int) -> list[Read]:
    numbers = frozenset[int]().union(*(each for role in roles for each in job.code.reads(role)))
    return _trace(schedule, _sources(job, numbers, whole(job.shape)))[0]


def _refuse_misaligned_groups(schedule: Schedule, plain: str) -> None:
    for job in (job for job in schedule.jobs if job.code.action == "group"):
        labels, values = _reads_of(schedule, job, LABEL), _reads_of(schedule, job, MAP)
        grouped = {it.dimension for it in values if it.walk.axis in job.axes}
        if labels and grouped and all(it.walk.axis not in job.axes for it in labels):
            raise ValueError(
                f"by= runs along {labels[0].dimension!r}, but axis= names {grouped.pop()!r}"
            )
        for by, value in itertools.product(labels, values):
            if by.walk.axis == value.walk.axis and by != value:
                raise ValueError(
                    f"by= runs along {by.dimension!r} and the values along {value.dimension!r}, "
                    f"where their labels do not line up; pass by's {plain} to match by position"
                )


def _with_groups(
    schedule: Schedule, groups: list[Job], sizes: dict[Hashable, int]
) -> list[tuple[Hashable, int]]:
    """The dimensions in order, with groups in the place of those that they were made along."""
    placed: dict[Hashable, tuple[Hashable, int]] = {each[0]: each for each in sizes.items()}
    for job in groups:
        axis = job.axes[0]
        reads = _reads_of(schedule, job, LABEL, MAP)
        used = [read.dimension for read in reads if read.walk.axis == axis]
        # No read runs along an axis of one element, so that goes by its place.
        if not used and len(job.shape) == len(sizes):
            used = [list(sizes)[axis]]
        placed.update((each, (Groups.AXIS, job.code.size)) for each in used if each in sizes)
    return list(placed.values())


def _traced_dimensions(reads: list[Read], shape: Shape, plain: str) -> dict[Any, Hashable]:
    traced: dict[Any, Hashable] = {}
    for dimension, walk, extent in reads:
        if walk.axis is None or walk != Walk(walk.axis, 1, 0) or extent != shape[walk.axis]:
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
    reads, groups = _trace(schedule, [(result, whole(shape))])
    traced = _traced_dimensions(reads, shape, plain)
    # What is read along no labelled axis, as when it has one element, goes by its place.
    left = [it for it in _with_groups(schedule, groups, sizes) if it[0] not in traced.values()]
    untraced = [axis for axis in range(len(shape)) if axis not in traced]
    if len(left) > len(untraced):
        # A reduction over an empty axis reads nothing at all.
        is_empty = 0 in sizes.values() and 0 not in shape
        left = [(each, size) for each, size in left if (size > 0 if is_empty else size == 1)]
    fits = len(left) == len(untraced) and all(
        shape[axis] in (1, size) for axis, (_, size) in zip(untraced, left)
    )
    if untraced and not fits:
        raise ValueError(
            f"the result has shape {shape}, which the operands' labels do not cover; "
            f"label every axis, or pass each operand's {plain}"
        )
    traced.update((axis, dimension) for axis, (dimension, _) in zip(untraced, left))
    return [Axis(traced[k], extent == sizes.get(traced[k])) for k, extent in enumerate(shape)]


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
    labeller: Callable[[list[Axis]], Wrap],
    plain: str,
) -> Any:
    """Runs the call on the operands' data, and wraps each result that is not the caller's `out`.

    `sizes` has the dimensions in the order that they broadcast in; `plain` is the attribute that
    gives an operand's data, for messages. `labeller` may refuse a result's axes before any work.
    """
    unlabelled = call.replacing({key: operand.data for key, operand in operands.items()})
    labelled = frozenset(key for key, operand in operands.items() if operand.dimensions)
    unlabelled = replace(unlabelled, labelled=labelled)
    if call.explains or call.has_out:
        return unlabelled.run()
    # A 0-d operand has no labels to trace, and its value may be wanted as an axis or a bound.
    stand_ins = {
        key: placeholder(it, it.data, str(key)) for key, it in operands.items() if it.dimensions
    }
    if not stand_ins:
        return _wrap_unlabelled(unlabelled.run(), labeller([]))
    schedule = unlabelled.replacing(stand_ins).schedule()
    _refuse_widened_tables(schedule, sizes, plain)
    _refuse_misaligned_groups(schedule, plain)
    axes = [_axes(schedule, result, sizes, plain) for result in schedule.results]
    wraps = [labeller(each) for each in axes]
    results = unlabelled.run()
    if schedule.gives_tuple:
        return tuple(wrap(result) for wrap, result in zip(wraps, results))
    return wraps[0](results)


def _wrap_unlabelled(results: Any, wrap: Wrap) -> Any:
    each = results if isinstance(results, tuple) else (results,)
    wrapped = tuple(result if result.ndim else wrap(result) for result in each)
    return wrapped if isinstance(results, tuple) else wrapped[0]
