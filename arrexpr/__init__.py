"""Array expressions and reductions with NumPy's answers, at compiled speed, at once.

>>> a = np.array([1.0, 2.0, 3.0])
>>> ax.evaluate("2*a + 1")
array([3., 5., 7.])
"""

from arrexpr._core import (
    Expression,
    compile,
    evaluate,
    explain,
    get_num_threads,
    info,
    reduce,
    set_num_threads,
)
from arrexpr._errors import ExpressionError, ReductionWarning, UnknownNameError
from arrexpr.kernels import ElementwiseKernel, ReductionKernel

__version__ = "0.1.0"

__all__ = [
    "ElementwiseKernel",
    "Expression",
    "ExpressionError",
    "ReductionKernel",
    "ReductionWarning",
    "UnknownNameError",
    "compile",
    "evaluate",
    "explain",
    "get_num_threads",
    "info",
    "reduce",
    "set_num_threads",
]

# A pickled Expression names this function, so it must do so by its public name.
compile.__module__ = __name__
