"""Notes which arguments of a fused function Python has seen the data of."""

from arrexpr._core import Node


class Input:
    """An argument of a fused function, while that is traced."""

    def __init__(self, *, is_array: bool, is_chunked: bool) -> None:
        self.is_array = is_array
        self.is_chunked = is_chunked  # a Dask array, which has no data yet
        self.is_traced = True
        self.is_read = False  # Python has seen its data, so the trace holds for that data alone


def mark_read(node: Node) -> None:
    for each in node.inputs:
        if each.is_chunked:
            raise TypeError(
                "this step of a fused function needs an array's values, which a Dask array "
                "does not have yet; take that step outside the function"
            )
        each.is_read = True
