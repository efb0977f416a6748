"""numexpr's public names, over arrexpr's engine: `import arrexpr.numexpr as ne`.

Results are NumPy's, which numexpr's are not always; docs/numexpr.md lists the differences.

>>> import arrexpr.numexpr as ne
>>> a = np.array([[1, 5], [4, 2]])
>>> ne.evaluate("max(2*a, 0)")
array([ 8, 10])
"""

import os
import re
import sys
import threading
from collections.abc import Iterable
from typing import Any

import numpy as np

from arrexpr import _core
from arrexpr._core import get_num_threads, set_num_threads

__all__ = [
    "MAX_THREADS",
    "NumExpr",
    "detect_number_of_cores",
    "detect_number_of_threads",
    "disassemble",
    "evaluate",
    "get_num_threads",
    "get_vml_version",
    "ncores",
    "nthreads",
    "print_versions",
    "re_evaluate",
    "set_num_threads",
    "set_vml_accuracy_mode",
    "set_vml_num_threads",
    "use_vml",
    "validate",
]

# The release of numexpr whose interface this is. pandas checks it.
__version__ = "2.14.2"
MAX_THREADS = 256
use_vml = False

_last = threading.local()
_QUOTED_OR_CONSTANT = r"""('[^']*'|"[^"]*")|(?<![\w.])math\.(e|pi|inf|nan)\b"""


def _respelt(ex: str) -> str:
    """SymPy's printer for numexpr writes constants as `math.pi`."""
    if not isinstance(ex, str) or "math." not in ex:
        return ex
    return re.sub(_QUOTED_OR_CONSTANT, lambda found: found[1] or f"np.{found[2]}", ex)


def _as_numexpr_gives(result: Any) -> Any:
    return np.asarray(result) if isinstance(result, np.generic) else result


def _scopes(local_dict: Any, global_dict: Any, depth: int) -> tuple[Any, Any]:
    """The engine reads a frame's variables one by one; f_locals would keep them all alive."""
    frame = sys._getframe(depth)
    return (
        frame if local_dict is None else local_dict,
        frame.f_globals if global_dict is None else global_dict,
    )


def evaluate(
    ex: str,
    local_dict: Any = None,
    global_dict: Any = None,
    out: Any = None,
    order: Any = "K",
    casting: Any = "same_kind",
    sanitize: bool | None = None,
    _frame_depth: int = 3,
    disable_cache: bool = False,
    **kwargs: Any,
) -> Any:
    """As `arrexpr.evaluate`, but `max(x, 0)` takes an axis, and a 0-d result is an array.

    >>> import arrexpr.numexpr as ne
    >>> ne.evaluate("sum(a * b)", {"a": [1, 2], "b": [3, 4]})
    array(11)
    """
    ex, scopes = _respelt(ex), _scopes(local_dict, global_dict, _frame_depth - 1)
    result = _core.evaluate_numexpr(ex, *scopes, out, order, casting, **kwargs)
    if not disable_cache:
        _last.call = ex, (out, order, casting), kwargs
    return _as_numexpr_gives(result)


def validate(
    ex: str,
    local_dict: Any = None,
    global_dict: Any = None,
    out: Any = None,
    order: Any = "K",
    casting: Any = "safe",
    _frame_depth: int = 2,
    sanitize: bool | None = None,
    **kwargs: Any,
) -> Exception | None:
    """Runs nothing. Returns the exception that the text or the operands would cause, or None.

    >>> import arrexpr.numexpr as ne
    >>> type(ne.validate("a + missing", {"a": 1})).__name__
    'UnknownNameError'
    """
    ex, scopes = _respelt(ex), _scopes(local_dict, global_dict, _frame_depth)
    try:
        _core.explain(_core.evaluate_numexpr, ex, *scopes, out, order, casting, **kwargs)
    except Exception as error:
        return error
    _last.call = ex, (out, order, casting), kwargs
    return None


def re_evaluate(local_dict: Any = None, global_dict: Any = None, _frame_depth: int = 2) -> Any:
    """Repeats this thread's last `evaluate` or `validate`, looking its names up again.

    >>> import arrexpr.numexpr as ne
    >>> _ = ne.evaluate("a + 1", {"a": [1, 2]})
    >>> ne.re_evaluate({"a": [10, 20]})
    array([11, 21])
    """
    if not hasattr(_last, "call"):
        raise RuntimeError("re_evaluate needs an earlier evaluate or validate on this thread")
    ex, options, kwargs = _last.call
    scopes = _scopes(local_dict, global_dict, _frame_depth)
    return _as_numexpr_gives(_core.evaluate_numexpr(ex, *scopes, *options, **kwargs))


class NumExpr:
    """A formula that takes its operands by position: in the signature's order, or else by name.

    `signature` lists names with their types; as in numexpr, `float` there means float32.

    >>> import arrexpr.numexpr as ne
    >>> f = ne.NumExpr("a - b", signature=[("b", np.float64), ("a", np.float64)])
    >>> f([1, 2], [10, 20])
    array([ 9., 18.])
    """

    def __init__(
        self,
        ex: str,
        signature: Iterable[tuple[str, Any]] = (),
        sanitize: bool = True,
        optimization: str = "aggressive",
        truediv: bool | str = "auto",
    ) -> None:
        self._text = _respelt(ex)
        self._dtypes = {name: np.dtype("f4" if kind is float else kind) for name, kind in signature}
        self.input_names = _core.compile(self._text, list(self._dtypes) or None).names

    def _scope(self, operands: tuple[Any, ...], casting: Any) -> dict[str, Any]:
        from arrexpr._operands import as_array

        if len(operands) != len(self.input_names):
            raise ValueError(f"{len(operands)} operands were given for {self.input_names}")
        scope = dict(zip(self.input_names, operands))
        for name, dtype in self._dtypes.items():
            if dtype.kind not in "SU":
                scope[name] = as_array(scope[name], name).astype(dtype, casting=casting, copy=False)
        return scope

    def run(
        self,
        *operands: Any,
        out: Any = None,
        order: Any = "K",
        casting: Any = "safe",
        ex_uses_vml: bool = False,
    ) -> Any:
        scope = self._scope(operands, casting)
        return _as_numexpr_gives(_core.evaluate_numexpr(self._text, scope, {}, out, order, casting))

    __call__ = run


def disassemble(nex: NumExpr) -> list[str]:
    """The lines that `arrexpr.explain` gives, for vectors of the declared types or float64."""
    scope = {name: np.zeros(2, nex._dtypes.get(name)) for name in nex.input_names}
    return _core.explain(_core.evaluate_numexpr, nex._text, scope, {}).splitlines()


def detect_number_of_cores() -> int:
    """How many cores the machine has, whether or not this process may use them."""
    return os.cpu_count() or 1


def detect_number_of_threads() -> int:
    """The same as `get_num_threads`."""
    return get_num_threads()


def get_vml_version() -> None:
    """None, as in a numexpr that was built without Intel's VML."""


def set_vml_accuracy_mode(mode: str | None) -> None:
    """Has no effect, as in a numexpr that was built without Intel's VML."""


def set_vml_num_threads(nthreads: int) -> None:
    """Has no effect, as in a numexpr that was built without Intel's VML."""


def print_versions() -> None:
    """Prints the versions in use, and how arrexpr runs on this machine."""
    from arrexpr.__main__ import print_settings

    print_settings()


ncores = detect_number_of_cores()
nthreads = get_num_threads()
