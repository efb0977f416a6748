"""The programs that are cut from an outline. `_core.run_program` runs one on one chunk."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from arrexpr._containers.outline import ROLES, Shape

Step: TypeAlias = tuple[str, np.dtype[Any], tuple[int, ...], Any]
_UNTYPED = np.dtype(bool)


class Program:
    """Builds the steps for `_core.run_program`. Each gives the next value, or values.

    Beside a Node's kinds there are `input` (the argument of that number), `spread` (a value
    broadcast to the chunk) and, last, `results`. An `index` has no offset.
    """

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.value_count = 0

    def add(self, kind: str, dtype: np.dtype[Any], operands: Iterable[int], detail: Any) -> int:
        self.steps.append((kind, dtype, tuple(operands), detail))
        self.value_count += 1
        return self.value_count - 1

    def spread(self, value: int) -> int:
        return self.add("spread", _UNTYPED, [value], None)

    def reduce(self, operands: list[int], axes: Iterable[int], flags: Shape) -> list[int]:
        detail = (sum(1 << axis for axis in axes), *flags)
        first = self.add("reduction", _UNTYPED, operands, detail)
        self.value_count = first + len(operands) // len(ROLES)
        return list(range(first, self.value_count))

    def finish(self, results: Iterable[int]) -> tuple[Step, ...]:
        return (*self.steps, ("results", _UNTYPED, tuple(results), None))
