"""What runs on Dask's workers. Each task takes one thread, since Dask already fills the cores."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from arrexpr import _core
from arrexpr._containers.outline import Shape
from arrexpr._containers.program import Step
from arrexpr._operands import as_array, stand_in


@dataclass(frozen=True)
class ChunkTask:
    """Runs a program on the chunk at `window`."""

    steps: tuple[Step, ...]
    # The program's last inputs are the values of these indices at the chunk's first element.
    indices: tuple[tuple[Shape, int], ...]
    gives_tuple: bool

    def __call__(self, window: tuple[slice, ...], *inputs: Any) -> Any:
        firsts = [
            np.int64(offset + sum(stride * side.start for stride, side in zip(strides, window)))
            for strides, offset in self.indices
        ]
        space = stand_in(tuple(side.stop - side.start for side in window))
        arrays = [it if type(it) is np.ndarray else as_array(it, "a chunk") for it in inputs]
        results = _core.run_program(self.steps, space, *arrays, *firsts)
        return results if self.gives_tuple else results[0]


@dataclass(frozen=True)
class CombineTask:
    """Folds the states of consecutive chunks along one axis, in their order."""

    steps: tuple[Step, ...]
    axis: int

    def __call__(self, states: list[tuple[Any, ...]], *shared: Any) -> tuple[Any, ...]:
        parts = [np.concatenate(part, self.axis) for part in zip(*states)]
        return _core.run_program(self.steps, stand_in(parts[0].shape), *parts, *shared)
