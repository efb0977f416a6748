"""Dask arrays. The outline is cut at its reductions, and each piece is one fused task a chunk."""

import itertools
import math
import operator
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph
from dask.layers import ArraySliceDep
from dask.utils import format_bytes, parse_bytes

from arrexpr._containers.call import Call
from arrexpr._containers.outline import Node, Outline, Read, Shape, Walk
from arrexpr._containers.program import Program
from arrexpr._containers.tasks import ChunkTask, CombineTask, Declared, errors_now
from arrexpr._operands import Placeholder, as_array

Chunks = tuple[tuple[int, ...], ...]

FAN_IN = 8  # states that one task of the tree combines
INT64 = np.dtype(np.int64)


def _side(walk: Walk, space: Shape) -> int | slice:
    if walk.axis is None:
        return walk.start
    count = space[walk.axis]
    stop = walk.start + walk.step * (count - 1) + (1 if walk.step > 0 else -1)
    return slice(walk.start, stop if stop >= 0 else None, walk.step) if count else slice(0, 0)


def _view(array: Any, walks: tuple[Walk, ...], space: Shape) -> tuple[Any, tuple[int, ...]]:
    """The elements that the walks read, and the axis of the space that each axis runs along."""
    axes = tuple(walk.axis for walk in walks if walk.axis is not None)
    if len(set(axes)) < len(axes):
        raise ValueError("a diagonal cannot be computed chunk by chunk")
    return array[(*(_side(walk, space) for walk in walks), ...)], axes


def _as_one_key(array: Any) -> Any:
    """Something that every task reads whole, under one key, so that a worker gets it once."""
    if not isinstance(array, da.Array):
        return dask.delayed(array, name=f"arrexpr-shared-{tokenize(array)}", traverse=False)
    # A task of its own keeps Dask from fusing the array's making into each reader.
    whole = array.rechunk(-1).to_delayed(optimize_graph=False).item()
    return dask.delayed(as_array, pure=True)(whole, "a chunk")


class Piece:
    """One program, and the arrays that it reads over a space."""

    def __init__(self, plan: "Plan", space: Shape, given: Iterable[np.dtype[Any]] = ()) -> None:
        self.plan = plan
        self.space = space
        self.program = Program()
        self.given = [self.program.add("input", it, (), k) for k, it in enumerate(given)]
        self.chunked: list[tuple[Any, tuple[int, ...]]] = []  # or shared, with no axes
        self.declared: list[Declared] = []  # for each of those
        self.values: dict[Read, int] = {}
        self.tables: dict[int, int] = {}
        self.indices: list[tuple[Shape, int]] = []
        self.index_steps: list[int] = []

    def add_input(self, array: Any, axes: tuple[int, ...], declared: Declared) -> int:
        number = len(self.given) + len(self.chunked)
        self.chunked.append((array, axes))
        self.declared.append(declared)
        return self.program.add("input", declared.dtype, (), number)

    def add_array(self, node: Node, read: Read) -> int:
        array, axes = _view(self.plan.arrays[read.node], read.walks, self.space)
        if axes:
            shape = tuple(None if axis in axes else 1 for axis in range(len(self.space)))
            return self.add_input(array, axes, Declared(node.dtype, shape))
        if isinstance(array, da.Array):
            return self.add_input(_as_one_key(array), (), Declared(node.dtype, ()))
        return self.program.add("scalar", node.dtype, (), array.astype(node.dtype).tobytes())

    def add_index(self, node: Node, read: Read) -> int:
        strides = [0] * len(self.space)
        own_strides, offset = node.detail
        for stride, walk in zip(own_strides, read.walks):
            offset += stride * walk.start
            if walk.axis is not None:
                strides[walk.axis] += stride * walk.step
        self.indices.append((tuple(strides), offset))
        self.index_steps.append(len(self.program.steps))
        first = self.program.add("input", INT64, (), None)  # numbered by `task`
        within = self.program.add("index", INT64, (), tuple(strides))
        return self.program.add("operation", INT64, (within, first), ("add", ()))

    def add_table(self, number: int) -> int:
        if number not in self.tables:
            node = self.plan.outline.nodes[number]
            declared = Declared(node.dtype, node.shape)
            self.tables[number] = self.add_input(self.plan.tables[number], (), declared)
        return self.tables[number]

    def add_node(self, read: Read, operands: list[int]) -> int:
        node = self.plan.outline.nodes[read.node]
        if node.kind in ("array", "component"):
            return self.add_array(node, read)
        if node.kind == "index":
            return self.add_index(node, read)
        if node.kind in ("view", "stored"):
            return operands[0]
        if node.is_lookup:
            operands.append(self.add_table(node.arguments[-1]))
        return self.program.add(node.kind, node.dtype, operands, node.detail)

    def add(self, numbers: Iterable[int]) -> list[int]:
        """The values of nodes that have the space's shape, or none."""
        roots = [self.plan.outline.whole(number) for number in numbers]
        for read, arguments in self.plan.outline.fused(roots):
            if read not in self.values:
                self.values[read] = self.add_node(read, [self.values[it] for it in arguments])
        return [self.values[root] for root in roots]

    def add_spread(self, numbers: Iterable[int]) -> list[int]:
        return [self.program.spread(value) for value in self.add(numbers)]

    def choose_chunks(self) -> Chunks:
        """Along each axis, those of the array that has most; empty ones have nothing to reduce."""
        chosen: list[Any] = [None] * len(self.space)
        offers = [(it.chunks, axes) for it, axes in self.chunked if isinstance(it, da.Array)]
        if not offers:
            whole = range(len(self.space))
            offers = [
                (it.chunks, tuple(whole)) for it in self.plan.sources if it.shape == self.space
            ]
        for chunks, axes in offers:
            for sizes, axis in zip(chunks, axes):
                filled = tuple(size for size in sizes if size) or (0,)
                if len(filled) > len(chosen[axis] or ()):
                    chosen[axis] = filled
        default = "auto" if math.prod(self.space) else -1
        wanted = tuple(sizes or default for sizes in chosen)
        return tuple(da.core.normalize_chunks(wanted, self.space, dtype=np.float64))

    def task(self, results: list[int], gives_tuple: bool) -> ChunkTask:
        for number, step in enumerate(self.index_steps, len(self.chunked)):
            self.program.steps[step] = ("input", INT64, (), number)
        steps = self.program.finish(results)
        return ChunkTask(
            steps, tuple(self.declared), tuple(self.indices), gives_tuple, errors_now()
        )

    def over_chunks(self, task: ChunkTask, chunks: Chunks, dtype: np.dtype[Any], name: str) -> Any:
        every = tuple(range(len(self.space)))
        arguments: list[Any] = [ArraySliceDep(chunks), every]
        for array, axes in self.chunked:
            arguments += [_aligned(array, axes, chunks), every] if axes else [array, None]
        self.plan.describe(name, task, self.space, chunks)
        return da.blockwise(
            task,
            every,
            *arguments,
            name=f"{name}-{tokenize(task, chunks, arguments[2:])}",
            adjust_chunks=dict(enumerate(chunks)),
            align_arrays=False,
            meta=np.empty((0,) * len(chunks), dtype),
        )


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
    name = f"arrexpr-combine-{tokenize(task, states.name, [it.key for it in shared])}"
    chunks = (*states.chunks[:axis], (1,) * -(-count // FAN_IN), *states.chunks[axis + 1 :])
    layer = {}
    for block in itertools.product(*(range(len(sizes)) for sizes in chunks)):
        first = block[axis] * FAN_IN
        keys = [
            (states.name, *block[:axis], place, *block[axis + 1 :])
            for place in range(first, min(first + FAN_IN, count))
        ]
        layer[(name, *block)] = (task, keys, *(it.key for it in shared))
    graph = HighLevelGraph.from_collections(name, layer, dependencies=[states, *shared])
    return da.Array(graph, name, chunks, meta=states._meta)


def _first_axes(axes: tuple[int, ...], chunks: Chunks, commutes: bool) -> tuple[int, ...]:
    """Those that a chunk can fold alone. In C order, its elements are consecutive only from the
    last axis that is cut into chunks."""
    cut = [axis for axis in axes if len(chunks[axis]) > 1]
    return axes if commutes or not cut else axes[axes.index(cut[-1]) :]


class Plan:
    """Turns an outline into Dask arrays, from its operands up."""

    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self.arrays: dict[int, Any] = {}  # for the nodes that are arrays or components
        self.tables: dict[int, Any] = {}
        self.passes: list[str] = []
        self.components: dict[int, list[Any]] = {}
        by_depth = defaultdict(list)
        for number in outline.needed():
            by_depth[outline.nodes[number].depth].append(number)
        self.sources = [
            node.detail.source for node in outline.nodes if isinstance(node.detail, Placeholder)
        ]
        for depth in sorted(by_depth):
            self.add_depth(by_depth[depth])

    def describe(self, name: str, task: ChunkTask, space: Shape, chunks: Chunks) -> None:
        names = [detail[0] for kind, _, _, detail in task.steps if kind == "operation"]
        self.passes.append(
            f"pass {len(self.passes) + 1}: {name} over {space}\n"
            f"  tasks: {math.prod(map(len, chunks))}, of one thread each, "
            f"on chunks up to {tuple(map(max, chunks))}\n"
            f"  operations: {', '.join(names) or 'none'}"
        )

    def add_depth(self, numbers: list[int]) -> None:
        nodes = self.outline.nodes
        alike = defaultdict(list)
        for number in numbers:
            if nodes[number].kind == "reduction":
                alike[nodes[nodes[number].arguments[0]].shape, nodes[number].detail[:2]].append(
                    number
                )
        for (space, _), reductions in alike.items():
            self.add_reductions(space, reductions)
        for number in numbers:
            node = nodes[number]
            if node.kind == "array":
                is_chunked = isinstance(node.detail, Placeholder)
                self.arrays[number] = node.detail.source if is_chunked else node.detail
            elif node.kind == "component":
                self.arrays[number] = self.components[node.arguments[0]][node.detail]
            elif node.is_lookup and node.arguments[-1] not in self.tables:
                self.add_table(node.arguments[-1], node.detail[1][1])

    def add_table(self, number: int, name: str) -> None:
        source = number
        while self.outline.nodes[source].kind == "stored":
            source = self.outline.nodes[source].arguments[0]
        table = self.arrays[source] if source in self.arrays else self.compute([source])[0]
        limit = parse_bytes(dask.config.get("array.chunk-size"))
        if isinstance(table, da.Array) and table.npartitions > 1 and table.nbytes > limit:
            raise ValueError(
                f"every chunk would need all {format_bytes(table.nbytes)} of {name}, which has a "
                "computed subscript; use slices, or rechunk(-1) it if one worker can hold it"
            )
        self.tables[number] = _as_one_key(table)

    def compute(self, numbers: list[int]) -> list[Any]:
        """Nodes of one shape, in one pass."""
        dtypes = [self.outline.nodes[number].dtype for number in numbers]
        piece = Piece(self, self.outline.nodes[numbers[0]].shape)
        task = piece.task(piece.add_spread(numbers), len(numbers) > 1)
        computed = piece.over_chunks(task, piece.choose_chunks(), dtypes[0], "arrexpr-map")
        return _parts(computed, dtypes) if task.gives_tuple else [computed]

    def add_reductions(self, space: Shape, numbers: list[int]) -> None:
        """Reductions over the same axes of one space share their pass and their tree."""
        reductions = [self.outline.nodes[number] for number in numbers]
        axes, commutes = reductions[0].reduced_axes, reductions[0].detail[1]
        dtypes = [self.outline.nodes[it].dtype for node in reductions for it in node.mapped]
        piece = Piece(self, space)
        operands = [
            piece.add_spread(node.mapped) + piece.add(node.arguments[len(node.mapped) :])
            for node in reductions
        ]
        chunks = piece.choose_chunks()
        first = _first_axes(axes, chunks, commutes)
        results = [
            value
            for node, own in zip(reductions, operands)
            for value in piece.program.reduce(own, first, node.detail[1:])
        ]
        states = piece.over_chunks(piece.task(results, True), chunks, dtypes[0], "arrexpr-reduce")
        for axis in reversed(axes):
            if axis not in first or states.numblocks[axis] > 1:
                task, shared = self.combine_task(reductions, dtypes, axis)
                states = _tree_level(states, task, shared)
                while states.numblocks[axis] > 1:
                    states = _tree_level(states, task, shared)
        kept = tuple((1,) if axis in axes else sizes for axis, sizes in enumerate(chunks))
        parts = iter(_parts(da.Array(states.dask, states.name, kept, meta=states._meta), dtypes))
        for number, node in zip(numbers, reductions):
            self.components[number] = [next(parts) for _ in node.mapped]

    def combine_task(
        self, reductions: list[Node], dtypes: list[np.dtype[Any]], axis: int
    ) -> tuple[CombineTask, list[Any]]:
        piece = Piece(self, (), dtypes)
        given = iter(piece.given)
        results = []
        for node in reductions:
            count = len(node.mapped)
            combined = piece.add(node.arguments[count : 2 * count])
            operands = [next(given) for _ in range(count)] + combined + combined
            operands += piece.add(
                node.arguments[-count:] if node.detail[3] else node.arguments[count : 2 * count]
            )
            results += piece.program.reduce(operands, [axis], node.detail[1:])
        task = CombineTask(piece.program.finish(results), axis, errors_now())
        return task, [it for it, _ in piece.chunked]

    def results(self) -> list[Any]:
        alike = defaultdict(list)
        for number in dict.fromkeys(self.outline.results):
            alike[self.outline.nodes[number].shape].append(number)
        found = {
            n: it for numbers in alike.values() for n, it in zip(numbers, self.compute(numbers))
        }
        return [found[number] for number in self.outline.results]


def distribute(outline: Outline, *, explains: bool) -> Any:
    """The Dask arrays that compute an outline whose placeholders stand for Dask arrays."""
    plan = Plan(outline)
    results = plan.results()
    if explains:
        return "\n".join(plan.passes)
    return tuple(results) if outline.gives_tuple else results[0]


def run(call: Call) -> Any:
    if call.has_out:
        raise TypeError("a Dask result is computed later, so it has no out; use dask.array.store")
    return distribute(call.outline(), explains=call.explains)
