"""Operands with labels or chunks. Each library's module is imported when its type is first seen."""

from importlib import import_module
from typing import Any

from arrexpr import _core
from arrexpr._containers.call import Call
from arrexpr._operands import as_array, library_of, refuse_container_subclass


def route(
    function: str,
    parameters: dict[str, Any],
    keywords: dict[str, Any],
    found: dict[str, Any],
    explains: bool,
) -> Any:
    """The engine's way out of `evaluate`, `reduce` or `scan` when it meets a container.

    Takes off the outermost kind of container, and makes the call again without it.
    """
    call = Call.of_front_end(getattr(_core, function), parameters, keywords, found, explains)
    for key, operand in call.operands.items():
        refuse_container_subclass(operand, str(key))
    libraries = {library_of(operand) for operand in call.operands.values()}
    if {"pandas", "xarray"} <= libraries:
        raise TypeError(
            "pandas and xarray operands align by different rules; convert one with to_xarray()"
        )
    for library in ("xarray", "pandas"):
        if library in libraries:
            return import_module(f"{__name__}.{library}").run(call)
    if "dask" in libraries:
        return call.run()
    raise TypeError("a setting such as axis cannot be a labelled or chunked container")


def route_einsum(arguments: tuple[Any, ...], explains: bool) -> Any:
    """The same for `einsum`, which keeps chunks. Its subscripts leave no place for labels."""
    call = Call.of_einsum(arguments, explains)
    for key, operand in call.operands.items():
        refuse_container_subclass(operand, str(key))
        if library_of(operand) in ("pandas", "xarray"):
            as_array(operand, str(key))  # raises, and says what to pass
    return call.run()
