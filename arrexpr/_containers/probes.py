"""Finds a count that a call's shapes depend on, such as the number of groups, without Dask."""

from typing import Any

from arrexpr._containers.labels import Labelled
from arrexpr._containers.schedule import Job, Operand, Schedule, spread
from arrexpr._containers.tasks import run_code
from arrexpr._operands import Placeholder, as_array, library_of


def _data(source: Any) -> Any:
    source = source.source if isinstance(source, Placeholder) else source
    return source.data if isinstance(source, Labelled) else source


def _read(job: Job, operand: Operand, buffers: dict[int, Any]) -> Any:
    source = operand.source
    if source is None:
        return operand.dtype.type(operand.map[-1])  # an index, at the job's first element
    array = as_array(buffers[source] if isinstance(source, int) else _data(source), "an operand")
    if operand.is_table:
        return array
    array, axes = operand.view(array, job.shape)
    return spread(array, axes, len(job.shape)) if axes else array


def measure(probe: Schedule) -> int | None:
    """Runs each job as one chunk. None if that would compute a Dask array."""
    sources = (operand.source for job in probe.jobs for operand in job.operands)
    if any(library_of(_data(source)) == "dask" for source in sources):
        return None
    buffers: dict[int, Any] = {}
    for job in probe.jobs:
        arrays = [_read(job, operand, buffers) for operand in job.operands]
        buffers.update(zip(job.buffers, run_code(job.code, (), job.shape, job.axes, *arrays)))
    return int(buffers[probe.results[0]])
