"""Reads operands and runs a printed formula, by numexpr's rules for `out`."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arrexpr import _core
from arrexpr._errors import UnknownNameError
from arrexpr._operands import library_of, read_array
from arrexpr._plainness import refuse_mask
from arrexpr.numexpr import _kinds
from arrexpr.numexpr._printing import Program

_NO_GLOBALS: dict[str, Any] = {}


def plain_array(operand: Any, name: str) -> NDArray[Any]:
    """The operand's elements, without its labels or units. A mask is refused."""
    if not hasattr(operand, "__array__"):
        return read_array(operand, name)
    array = np.asanyarray(operand)
    if isinstance(array, np.ma.MaskedArray):
        raise TypeError(f"{name} is masked, and its mask would be lost; pass its filled(value)")
    # xarray shows a coordinate called mask as an attribute.
    if library_of(operand) != "xarray":
        refuse_mask(operand, name)
    return np.asarray(array)


def check_casts(operands: dict[str, Any], codes: Iterable[str], casting: Any) -> None:
    """Raises unless `casting` lets each array be read as its kind."""
    for (name, operand), code in zip(operands.items(), codes):
        if code in _kinds.DTYPES:
            given, wanted = operand.dtype, _kinds.DTYPES[code]
            is_bytes = given.kind == "S"
            if is_bytes != (code == "s") or not (
                is_bytes or given is wanted or np.can_cast(given, wanted, casting)
            ):
                raise TypeError(f"cannot cast {name} from {given} to {wanted.name} by {casting!r}")


def _as_array(result: Any) -> Any:
    return tuple(map(np.asarray, result)) if type(result) is tuple else np.asarray(result)


def run(
    program: Program,
    operands: dict[str, Any],
    out: Any,
    order: Any,
    casting: Any,
    options: dict[str, Any],
    engine: Callable[..., Any] = _core.evaluate,
) -> Any:
    """The result. With `explain` as the engine, this only checks the call."""
    if _core.reports_errors():
        with np.errstate(all="ignore"):
            return run(program, operands, out, order, casting, options, engine)
    text, code, reduces, axis = program
    target = out
    if out is not None and type(out) is not np.ndarray and type(out) is not tuple:
        if not isinstance(out, np.ndarray):
            raise ValueError(f"out must be a NumPy array, not {type(out).__name__}")
        target = plain_array(out, "out")
    if reduces and code != "n" and type(target) is np.ndarray:
        # The engine, like NumPy, lets a reduction make any cast into out.
        if not np.can_cast(_kinds.DTYPES[code], target.dtype, casting):
            raise TypeError(f"cannot cast the result to {target.dtype} by {casting!r}")
        # numexpr writes a single value to an out of any shape that has one element.
        if target.size == 1 and (axis is None or max(map(np.ndim, operands.values())) == 1):
            target = target.reshape(())
    try:
        result = engine(text, operands, _NO_GLOBALS, target, order, casting, **options)
    except UnknownNameError as error:
        if str(error).startswith("unknown function"):
            # blosc2 turns to NumPy on numexpr's TypeError, but gives up on any ValueError.
            raise TypeError(str(error)) from None
        raise
    if out is not None and type(out) is not tuple:
        return out
    if type(result) is np.ndarray:
        return result
    # A scalar has dropped the zero bytes at its end.
    is_copy = code == "s" and operands and type(result) is np.bytes_
    return np.array(result, next(iter(operands.values())).dtype) if is_copy else _as_array(result)
