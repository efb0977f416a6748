"""Array expressions and reductions with NumPy's answers, at compiled speed, at once.

>>> a = np.array([1.0, 2.0, 3.0])
>>> ax.evaluate("2*a + 1")
array([3., 5., 7.])
"""

from arrexpr._copy import ascontiguousarray
from arrexpr._core import (
    Expression,
    autotune,
    compile,
    evaluate,
    explain,
    get_num_threads,
    get_tile_size,
    info,
    loop,
    reduce,
    set_num_threads,
    set_tile_size,
)
from arrexpr._errors import ExpressionError, ReductionWarning, UnknownNameError
from arrexpr._fuse import fuse
from arrexpr._lazy import LazyArray, compute, lazy
from arrexpr.contractions import einsum, tensordot, transpose
from arrexpr.kernels import ElementwiseKernel, ReductionKernel

__version__ = "0.1.0"

__all__ = [
    "ElementwiseKernel",
    "Expression",
    "ExpressionError",
    "LazyArray",
    "ReductionKernel",
    "ReductionWarning",
    "UnknownNameError",
    "ascontiguousarray",
    "autotune",
    "compile",
    "compute",
    "einsum",
    "evaluate",
    "explain",
    "fuse",
    "get_num_threads",
    "get_tile_size",
    "info",
    "lazy",
    "loop",
    "reduce",
    "set_num_threads",
    "set_tile_size",
    "tensordot",
    "transpose",
]

# A pickled Expression names this function, so it must do so by its public name.
compile.__module__ = __name__
