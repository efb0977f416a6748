"""What runs on Dask's workers. Each task takes one thread, since Dask already fills the cores."""

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from arrexpr import _core
from arrexpr._containers.outline import Shape
from arrexpr._containers.program import Step
from arrexpr._operands import as_array, stand_in

Errors: TypeAlias = tuple[tuple[str, Any], ...]


def errors_now() -> Errors:
    """The np.errstate that workers are to use, if the caller's asks for errors."""
    return (*np.geterr().items(), ("call", np.geterrcall())) if _core.reports_errors() else ()


def _run(steps: tuple[Step, ...], errors: Errors, *inputs: Any) -> tuple[Any, ...]:
    with np.errstate(**dict(errors)):
        return _core.run_program(steps, *inputs)


class Declared(NamedTuple):
    """What a Dask array says of its chunks. Dask takes its maker's word, so each is checked."""

    dtype: np.dtype[Any]
    shape: tuple[int | None, ...]  # None stands for the window's extent along that axis

    def read(self, chunk: object, window: Shape) -> NDArray[Any]:
        array = as_array(chunk, "a chunk")
        # Shorter strings mean the same once padded. Other dtypes would compute differently.
        is_text = array.dtype.kind == self.dtype.kind and self.dtype.kind in "SU"
        if not np.can_cast(array.dtype, self.dtype, "safe" if is_text else "equiv"):
            raise TypeError(
                f"a chunk has dtype {array.dtype}, but its Dask array declares {self.dtype}; "
                "declare the dtype that the chunks have, or convert them all, as with "
                f"x.map_blocks(np.asarray, '{array.dtype}')"
            )
        shape = tuple(window[axis] if n is None else n for axis, n in enumerate(self.shape))
        if array.shape != shape:
            raise ValueError(
                f"a chunk has shape {array.shape}, but its Dask array declares {shape}; "
                "declare the shapes that the chunks have, or call x.compute_chunk_sizes()"
            )
        return array


@dataclass(frozen=True)
class ChunkTask:
    """Runs a program on the chunk at `window`."""

    steps: tuple[Step, ...]
    declared: tuple[Declared, ...]
    # The program's last inputs are the values of these indices at the chunk's first element.
    indices: tuple[tuple[Shape, int], ...]
    gives_tuple: bool
    errors: Errors

    def __call__(self, window: tuple[slice, ...], *inputs: Any) -> Any:
        firsts = [
            np.int64(offset + sum(stride * side.start for stride, side in zip(strides, window)))
            for strides, offset in self.indices
        ]
        space = stand_in(tuple(side.stop - side.start for side in window))
        arrays = [it.read(chunk, space.shape) for it, chunk in zip(self.declared, inputs)]
        results = _run(self.steps, self.errors, space, *arrays, *firsts)
        return results if self.gives_tuple else results[0]


@dataclass(frozen=True)
class CombineTask:
    """Folds the states of consecutive chunks along one axis, in their order."""

    steps: tuple[Step, ...]
    axis: int
    errors: Errors

    def __call__(self, states: list[tuple[Any, ...]], *shared: Any) -> tuple[Any, ...]:
        parts = [np.concatenate(part, self.axis) for part in zip(*states)]
        return _run(self.steps, self.errors, stand_in(parts[0].shape), *parts, *shared)
