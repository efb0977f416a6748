"""The work that NumPy does faster than the engine, at any size.

The engine goes over every element, where NumPy skips what a mask leaves out, halves a symmetric
product and walks a sorted table. Some of these depend on the data, so a call looks at a sample.
Each function gives the reason to leave the work to NumPy, or "" if there is none.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from arrexpr._fuse import language
from arrexpr._fuse.actions import constant
from arrexpr._fuse.nodes import Nodes, rank_of
from arrexpr._fuse.reader import LIST, TUPLE
from arrexpr._fuse.values import DEFERRED, REAL, Call, Value

_SAMPLES = 256
_COUNTED_WHOLE = 1 << 15  # elements, which take no longer than picking a sample
# The least share of elements that a mask must select: of single ones, and of rows or costly ones.
_SPARSE, _DENSE = 1 / 64, 1 / 4
_SHORT_TABLE = 32


def _sample(array: Any) -> Any:
    """Steps are odd, so that they do not all fall on one colour of a chessboard."""
    each = round(_SAMPLES ** (1 / array.ndim))
    return array[tuple(slice(None, None, extent // each | 1) for extent in array.shape)]


def _is_dense(mask: Any, least: float) -> bool:
    sample = mask if mask.size <= _COUNTED_WHOLE else _sample(mask)
    return bool(np.count_nonzero(sample) >= least * sample.size)


def _is_short(table: Any) -> bool:
    return bool(table.size <= _SHORT_TABLE)


def _is_sorted(values: Any) -> bool:
    sample = _sample(values).ravel()
    return bool((sample[1:] >= sample[:-1]).all())


def _holds(nodes: Nodes, test: Any, *arguments: Value) -> bool:
    return bool(nodes.reader.exactly(nodes.reader.compute(Call(test, arguments))))


def of_mask(nodes: Nodes, array: Value, keys: Sequence[Value], value: Value) -> str:
    """A mask that the region computes is known only to have cost NumPy a pass too."""
    (mask,) = filter(nodes.is_array, keys)
    integers = sum(map(nodes.reader.is_integer, keys))
    must_be_dense = rank_of(mask) + integers < rank_of(array) or (
        value.is_selected and value.is_costly
    )
    if mask.state is DEFERRED:
        gains = not must_be_dense
    else:
        gains = _holds(nodes, _is_dense, mask, constant(_DENSE if must_be_dense else _SPARSE))
    return "" if gains else "NumPy is faster for a mask that may select little"


def of_indices(nodes: Nodes, array: Value, keys: Sequence[Value]) -> str:
    indexed = sum(nodes.is_array(it) or nodes.reader.is_integer(it) for it in keys)
    return "NumPy is faster at assigning whole rows" if indexed < rank_of(array) else ""


def of_function(nodes: Nodes, function: Any, given: Sequence[Value]) -> str:
    if function in language.PRODUCTS and len(given) == 2:
        a, b = given
        return "it halves a symmetric product" if a.transposes is b or b.transposes is a else ""
    if function is np.isin and given[-1].category not in (TUPLE, LIST):
        return "it is faster for many members"
    if function is not np.interp or len(given) < 2 or not nodes.is_array(given[1]):
        return ""
    values, table = given[:2]
    if table.state is REAL and _holds(nodes, _is_short, table):
        return ""
    is_known = values.state is REAL and nodes.is_array(values)
    gains = is_known and not _holds(nodes, _is_sorted, values)
    return "" if gains else "it is faster for values in order"
