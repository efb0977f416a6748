"""Formulas on the objects of pandas, xarray, numpy.ma and Polars, which keep their own meaning.

A formula is read as Python would read it. Where the engine gives the library's answer for an
operation, that joins a graph of lazy arrays. Any other is done by the library, on real objects.
"""

import functools
import sys
from importlib import import_module
from typing import Any

import numpy as np

from arrexpr import _core
from arrexpr._containers.call import Call
from arrexpr._libraries.formulas import CastingFormula, Formula
from arrexpr._libraries.library import Library
from arrexpr._trees import walk

_DIRECT = f"{__name__}.direct"


@functools.cache
def library_named(name: str) -> type[Library]:
    library: type[Library] = import_module(f"{__name__}.{name}").LIBRARY
    return library


def _evaluate(library: Library, call: Call) -> Any:
    parameters, names = call.parameters, call.found | call.keywords
    dtype, casting = parameters.get("dtype"), parameters.get("casting", "same_kind")
    formula = (
        Formula(library, names) if dtype is None else CastingFormula(library, names, dtype, casting)
    )
    return walk(parameters["expr"], formula)


def run(name: str, call: Call) -> Any:
    parameters, direct = call.parameters, None
    if name == "pandas" and len(parameters) == 1 and not call.explains:  # only the text
        module = sys.modules.get(_DIRECT) or import_module(_DIRECT)
        direct = module.Direct(parameters["expr"], call.found | call.keywords)
        if (result := direct.run()) is not None:
            return result
    library = library_named(name)(explains=call.explains)
    with np.errstate(all="ignore" if library.fuses else None):
        if call.function is _core.evaluate:
            values = _evaluate(library, call)
        else:
            values = import_module(f"{__name__}.combiners").fold(library, call)
        if parameters.get("out") is None and parameters.get("where", True) is True:
            results = library.real(values, is_result=True, order=parameters.get("order", "K"))
        else:
            results = import_module(f"{__name__}.outputs").write(library, values, parameters)
    if direct and library.was_direct(values, has_numbers=direct.has_numbers):
        direct.remember()
    return results if library.passes is None else "\n".join(library.passes)
