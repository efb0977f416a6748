"""Dask arrays. Each job of the schedule is one task a chunk, and a fold has a tree above it."""

import itertools
import math
import operator
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.layers import ArraySliceDep
from dask.utils import format_bytes, parse_bytes

from arrexpr._containers.call import Call
from arrexpr._containers.schedule import (
    COMBINE,
    LEFT,
    START,
    Job,
    Operand,
    Schedule,
    Shape,
    Walk,
    whole,
)
from arrexpr._containers.tasks import ChunkTask, CombineTask, Declared, Index, errors_now
from arrexpr._operands import Placeholder, as_array

Chunks = tuple[tuple[int, ...], ...]

FAN_IN = 8  # states that one task of the tree combines


def _side(walk: Walk, space: Shape) -> int | slice:
    if walk.axis is None:
        return walk.start
    count = space[walk.axis]
    stop = walk.start + walk.step * (count - 1) + (1 if walk.step > 0 else -1)
    return slice(walk.start, stop if stop >= 0 else None, walk.step) if count else slice(0, 0)


def _view(array: Any, walks: tuple[Walk, ...], space: Shape) -> tuple[Any, tuple[int, ...]]:
    """The elements that the walks read, and the axis of the space that each axis runs along."""
    axes = [walk.axis for walk in walks if walk.axis is not None]
    if isinstance(array, da.Array) and array.size and any(0 in sizes for sizes in array.chunks):
        # Dask loses elements when it slices backwards over an empty chunk.
        array = array.rechunk([tuple(filter(None, sizes)) for sizes in array.chunks])
    array = array[(*(_side(walk, space) for walk in walks), ...)]
    while repeated := [axis for axis in axes if axes.count(axis) > 1]:
        first, second = [place for place, axis in enumerate(axes) if axis == repeated[0]][:2]
        array = np.diagonal(array, 0, first, second)
        del axes[second], axes[first]
        axes.append(repeated[0])
    return array, tuple(axes)


def _as_one_key(array: Any) -> Any:
    """Something that every task reads whole, under one key, so that a worker gets it once."""
    if not isinstance(array, da.Array):
        array = array.copy()  # the caller may change it before the tasks run
        return dask.delayed(array, name=f"arrexpr-shared-{tokenize(array)}", traverse=False)
    # A task of its own keeps Dask from fusing the array's making into each reader.
    whole = array.rechunk(-1).to_delayed(optimize_graph=False).item()
    return dask.delayed(as_array, pure=True)(whole, "a chunk")


def _table(array: Any, name: str) -> Any:
    limit = parse_bytes(dask.config.get("array.chunk-size"))
    if isinstance(array, da.Array) and array.npartitions > 1 and array.nbytes > limit:
        raise ValueError(
            f"every chunk would need all {format_bytes(array.nbytes)} of {name}, which has a "
            "computed subscript; use slices, or rechunk(-1) it if one worker can hold it"
        )
    return _as_one_key(array)


def _choose_chunks(space: Shape, offers: list[tuple[Chunks, Shape]]) -> Chunks:
    """Along each axis, those of the array that has most; empty ones have nothing to reduce."""
    chosen: list[Any] = [None] * len(space)
    for chunks, axes in offers:
        for sizes, axis in zip(chunks, axes):
            filled = tuple(size for size in sizes if size) or (0,)
            if len(filled) > len(chosen[axis] or ()):
                chosen[axis] = filled
    default = "auto" if math.prod(space) else -1
    wanted = tuple(sizes or default for sizes in chosen)
    return tuple(da.core.normalize_chunks(wanted, space, dtype=np.float64))


def _aligned(array: Any, axes: tuple[int, ...], chunks: Chunks) -> Any:
    """The array with the space's axes and chunks, and extent 1 where it is broadcast."""
    own = tuple(chunks[axis] for axis in axes)
    array = array.rechunk(own) if isinstance(array, da.Array) else da.from_array(array, own)
    if list(axes) != sorted(axes):
        array = array.transpose(np.argsort(axes).tolist())
    return array[tuple(slice(None) if axis in axes else None for axis in range(len(chunks)))]


def _parts(tuples: Any, dtypes: list[np.dtype[Any]]) -> list[Any]:
    """From an array whose chunks are tuples, an array for each place in them."""
    return [
        tuples.map_blocks(operator.itemgetter(k), meta=np.empty((0,) * tuples.ndim, dtype))
        for k, dtype in enumerate(dtypes)
    ]


def _tree_level(states: Any, task: CombineTask, shared: list[Any]) -> Any:
    axis, count = task.axis, states.numblocks[task.axis]
    operands = [it.key if isinstance(it, Delayed) else it for it in shared]
    name = f"arrexpr-combine-{tokenize(task, states.name, operands)}"
    chunks = (*states.chunks[:axis], (1,) * -(-count // FAN_IN), *states.chunks[axis + 1 :])
    layer = {}
    for block in itertools.product(*(range(len(sizes)) for sizes in chunks)):
        first = block[axis] * FAN_IN
        keys = [
            (states.name, *block[:axis], place, *block[axis + 1 :])
            for place in range(first, min(first + FAN_IN, count))
        ]
        layer[(name, *block)] = (task, keys, *operands)
    delayed = [it for it in shared if isinstance(it, Delayed)]
    graph = HighLevelGraph.from_collections(name, layer, dependencies=[states, *delayed])
    return da.Array(graph, name, chunks, meta=states._meta)


def _first_axes(axes: tuple[int, ...], chunks: Chunks, commutes: bool) -> tuple[int, ...]:
    """Those that a chunk can fold alone. In C order, its elements are consecutive only from the
    last axis that is cut into chunks."""
    cut = [axis for axis in axes if len(chunks[axis]) > 1]
    return axes if commutes or not cut else axes[axes.index(cut[-1]) :]


class Input(NamedTuple):
    """One of a job's operands, as its tasks get it."""

    array: Any
    axes: Shape  # of the job, that its own run along; none if every task reads all of it
    reader: Declared | Index


class Layers:
    """Turns a schedule's jobs into Dask arrays."""

    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        self.errors = errors_now() if schedule.reports_errors else ()
        self.arrays: dict[int, Any] = {}  # by buffer
        self.passes: list[str] = []
        for job in schedule.jobs:
            self.arrays.update(zip(job.buffers, self.add_job(job)))

    def input(self, job: Job, operand: Operand) -> Input:
        array = operand.source
        if array is None:
            return Input(0, (), Index(operand.map))
        if isinstance(array, int | Placeholder):
            array = self.arrays[array] if isinstance(array, int) else array.source
        if operand.is_table:
            return Input(_table(array, operand.map), (), Declared(operand.dtype, array.shape))
        array, axes = _view(array, operand.walks(whole(job.shape)), job.shape)
        if not axes:
            shared = _as_one_key(array) if isinstance(array, da.Array) else array.copy()
            return Input(shared, (), Declared(operand.dtype, ()))
        if job.code.programs[LEFT]:
            array = da.asarray(array)  # chunks by the size of the space would be far too small
        shape = tuple(None if axis in axes else 1 for axis in range(len(job.shape)))
        return Input(array, axes, Declared(operand.dtype, shape))

    def chunks_of(self, job: Job, inputs: list[Input]) -> Chunks:
        offers = [(it.array.chunks, it.axes) for it in inputs if isinstance(it.array, da.Array)]
        if not offers and not job.axes and job.buffers[0] not in self.schedule.results:
            return tuple((extent,) for extent in job.shape)  # as for a table from NumPy's arrays
        sources = [it.source for it in self.schedule.placeholders if it.shape == job.shape]
        return _choose_chunks(
            job.shape, offers or [(it.chunks, tuple(range(it.ndim))) for it in sources]
        )

    def over_chunks(self, job: Job, task: ChunkTask, inputs: list[Input], chunks: Chunks) -> Any:
        name = "arrexpr-reduce" if job.axes else "arrexpr-map"
        operations = ["multiply"] if job.code.programs[LEFT] else []
        operations += [
            operation
            for program in job.code.programs
            for operation, _, arguments, _ in program
            if arguments and operation != "store"
        ]
        self.passes.append(
            f"pass {len(self.passes) + 1}: {name} over {job.shape}\n"
            f"  tasks: {math.prod(map(len, chunks))}, of one thread each, "
            f"on chunks up to {tuple(map(max, chunks))}\n"
            f"  operations: {', '.join(operations) or 'none'}"
        )
        every = tuple(range(len(job.shape)))
        arguments: list[Any] = [ArraySliceDep(chunks), every]
        for array, axes, _ in inputs:
            arguments += [_aligned(array, axes, chunks), every] if axes else [array, None]
        return da.blockwise(
            task,
            every,
            *arguments,
            name=f"{name}-{tokenize(task, chunks, arguments[2:])}",
            adjust_chunks=dict(enumerate(chunks)),
            align_arrays=False,
            meta=np.empty((0,) * len(chunks), job.code.outputs[0][0]),
        )

    def add_job(self, job: Job) -> list[Any]:
        """An array for each of its outputs."""
        code = job.code
        inputs = [self.input(job, operand) for operand in job.operands]
        chunks = self.chunks_of(job, inputs)
        first = _first_axes(job.axes, chunks, bool(code.commutes))
        gives_tuple = len(job.buffers) > 1 or bool(job.axes)
        task = ChunkTask(code, first, tuple(it.reader for it in inputs), gives_tuple, self.errors)
        states = self.over_chunks(job, task, inputs, chunks)
        if not gives_tuple:
            return [states]
        wanted = set[int]().union(*code.reads(COMBINE), *code.reads(START))
        shared = [it.array if number in wanted else None for number, it in enumerate(inputs)]
        for axis in reversed(job.axes):
            combine = CombineTask(code, axis, self.errors)
            if axis not in first:
                states = _tree_level(states, combine, shared)
            while states.numblocks[axis] > 1:
                states = _tree_level(states, combine, shared)
        kept = tuple((1,) if axis in job.axes else sizes for axis, sizes in enumerate(chunks))
        totals = da.Array(states.dask, states.name, kept, meta=states._meta)
        return _parts(totals, [dtype for dtype, _, _ in code.outputs])


def distribute(schedule: Schedule, *, explains: bool) -> Any:
    """The Dask arrays that compute a schedule whose placeholders stand for Dask arrays."""
    layers = Layers(schedule)
    if explains:
        return "\n".join(layers.passes)
    results = tuple(layers.arrays[buffer] for buffer in schedule.results)
    return results if schedule.gives_tuple else results[0]


def run(call: Call) -> Any:
    if call.has_out:
        raise TypeError("a Dask result is computed later, so it has no out; use dask.array.store")
    return distribute(call.schedule(), explains=call.explains)
