"""The names of `numexpr.interpreter`."""

from arrexpr.numexpr._compiled import NumExpr

__all__ = ["MAX_THREADS", "NumExpr", "use_vml"]

MAX_THREADS = 256
use_vml = False
