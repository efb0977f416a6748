"""Writes a library's values to `out`, under `where`."""

from typing import Any

import numpy as np

from arrexpr._containers.call import Outputs
from arrexpr._libraries.library import Library
from arrexpr._libraries.operations import Keywords, Operation


def _lined_up(library: Library, value: Any, where: Any) -> Any:
    """`where` with the value's axes, if their labels agree."""
    both = Operation("extra", "where", lambda value, where: np.broadcast_to(where, value.shape))
    return library.plain(library.apply(both, (value, where), {}), "where")


def write(library: Library, values: Any, parameters: Keywords) -> Any:
    where = parameters.get("where", True)
    outputs = Outputs(parameters.get("out"), where)
    new, pairs = outputs.split(values)
    where = where if where is True else library.read(where, "where")
    if library.holds(where):
        where = _lined_up(library, values[0] if outputs.has_several else values, where)
    arrays, targets = [], []
    for value, out in pairs:
        if isinstance(out, np.ma.MaskedArray):
            own_arrays, own_targets = library.into_masked(value, out)  # type: ignore[attr-defined]
            arrays += own_arrays
            targets += own_targets
        else:
            arrays.append(library.plain(value, "the result") if library.holds(value) else value)
            targets.append(out)
    # The results that are new come first, since `out` may be one of their operands.
    new = library.real(new, is_result=True) or new
    casting = parameters.get("casting", "same_kind")
    where = library.real(where)
    library.compute(arrays, is_last=True, out=tuple(targets), casting=casting, where=where)
    return outputs.join(new)
