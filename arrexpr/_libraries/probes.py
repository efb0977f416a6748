"""Asks a library whether the engine gives its answer, by trying both on a few awkward values.

Libraries change their rules from release to release, and each has exceptions for some dtypes. So a
rule is only used for dtypes on which it has agreed with the library that is installed.
"""

import functools
import itertools
import math
import threading
import warnings
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

_MOST_ANSWERS = 4096
_SPECIAL = (0, 1, -1, 2, 0.5, math.inf, -math.inf)
_NUMBERS = (bool, int, float, complex, np.bool, np.integer, np.inexact)
_SETTINGS = (type(None), str, np.dtype, type)

_answers: dict[Hashable, Any] = {}
# Two threads that each saved and restored the filters of warnings could leave them all ignored.
_asking = threading.RLock()

Answer = TypeVar("Answer")


def remembered(key: Hashable, ask: Callable[[], Answer | None]) -> Answer | None:
    """None if asking fails in any way, as the library's own call then decides."""
    if key not in _answers:
        if len(_answers) >= _MOST_ANSWERS:
            _answers.clear()
        try:
            with _asking, warnings.catch_warnings(action="ignore"):
                answer = ask()
        except (MemoryError, KeyboardInterrupt, SystemExit):
            raise
        except BaseException:  # as a panic in Polars is
            answer = None
        _answers[key] = answer
        return answer
    known: Answer | None = _answers.get(key)
    return known


def typical(value: Any) -> Any:
    """A scalar or setting that every library treats as it does this one, or Ellipsis.

    A number's size, or its being whole, may decide a dtype. 0.1 shows in which precision a
    comparison is made.
    """
    if isinstance(value, _SETTINGS):
        return value if not isinstance(value, str) or len(value) < 32 else ...
    if not isinstance(value, _NUMBERS) or isinstance(value, np.timedelta64):
        return ...
    if value in _SPECIAL or value != value:
        return value
    if isinstance(value, int | np.integer):
        size = 1 << (~int(value) if value < 0 else int(value)).bit_length()
        return type(value)(size - 1 if value > 0 else -size)
    number, kind = complex(value), cast(Any, type(value))
    scale = max(abs(number.real), abs(number.imag))
    if scale < 2**15:
        scale = 3.0 if scale.is_integer() else 0.1
    elif math.isfinite(scale):
        scale = 2.0 ** (math.frexp(scale)[1] - 1)
    return kind(complex(scale, scale) if number.imag else math.copysign(scale, number.real))


def key_of(scalar: Any) -> Any:
    """Tells 1 from 1.0, and makes NaN equal to itself."""
    return type(scalar), scalar if scalar == scalar else "nan"


@functools.cache
def _awkward(dtype: np.dtype[Any]) -> list[Any]:
    if dtype.kind == "b":
        return [False, True]
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return [0, 1, 2, 7, limits.max, *[-1, -3, limits.min] * (dtype.kind == "i")]
    largest = float(np.finfo(np.float64 if dtype.itemsize > 8 else dtype).max)
    imaginary = [1 - 3j] if dtype.kind == "c" else []
    return [*imaginary, 0, 1, 2, 0.1, -1, -2.5, largest, math.inf, -math.inf, math.nan]


def every_pairing(
    dtypes: Sequence[np.dtype[Any]], scalars: Sequence[Any]
) -> list[tuple[NDArray[Any], NDArray[Any]]]:
    """Values and a mask for each dtype, in which each awkward value meets those of the others."""
    near: list[Any] = [
        value + step
        for value in scalars
        if isinstance(value, _NUMBERS) and not isinstance(value, complex | np.complexfloating)
        for step in (0, 1)
        if np.abs(float(value)) < 2**63 - 1024
    ]
    columns = []
    for dtype in dtypes:
        values = np.concatenate([np.array(_awkward(dtype), dtype), np.array(near).astype(dtype)])
        twice = np.append(values, values[:3])
        columns.append((twice, np.arange(len(twice)) >= len(values)))
    places = np.array([*itertools.product(*(range(len(mask)) for _, mask in columns))])
    return [(values[own], mask[own]) for (values, mask), own in zip(columns, places.T)]


def small_samples(dtype: np.dtype[Any], rank: int) -> list[tuple[NDArray[Any], NDArray[Any]]]:
    """Values and masks to reduce: ordinary ones, and then some with a NaN or an overflow."""
    places = np.arange(3**rank + 3 * (rank == 1)).reshape((3,) * rank if rank > 1 else -1)
    values = (places * 5 % 7 + (places % 2 * 3j if dtype.kind == "c" else 0)).astype(dtype)
    mask = (places % 5 == 2) | ((places < 3) & (rank > 1))
    odd = np.array(_awkward(dtype)[4 if dtype.kind in "iu" else -1], dtype)
    return [(values, mask), (np.where(places % 4 == 1, odd, values), mask)]


def agree(actual: Any, expected: Any, where: Any, source: Any = None) -> bool:
    """To the rounding of their dtype, or of the one that they come from."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    if actual.dtype != expected.dtype or actual.shape != expected.shape:
        return False
    if actual.dtype.kind not in "fc":
        return bool(np.all(actual == expected, where=where))
    limits = np.finfo(actual.dtype)
    step = np.finfo(source).eps if source is not None and source.kind in "fc" else 0
    close = np.isclose(actual, expected, 16 * max(limits.eps, step), limits.tiny, equal_nan=True)
    return bool(close.all(where=where))
