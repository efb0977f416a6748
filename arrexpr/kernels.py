"""Kernels in C syntax, for code ported from PyCUDA and PyOpenCL."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from arrexpr._core import call_kernel, make_kernel
from arrexpr._types import Range

_Options: TypeAlias = str | Sequence[str] | None

# They say where and when a device would run the kernel, and cannot change what it computes.
_IGNORED_KEYWORDS = frozenset({"allocator", "queue", "stream", "wait_for"})


def _definitions(options: _Options) -> Iterator[str]:
    """A line of preamble for each -D among a compiler's options."""
    words = iter(options.split() if isinstance(options, str) else options or ())
    for word in words:
        if word.startswith("-D"):
            name, equals, value = (word[2:].strip() or next(words, "")).partition("=")
            yield f"#define {name} {value if equals else 1}\n"


def _text(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{what} must be a str, not {type(value).__name__}")
    return str(value)


def _optional_text(value: object, what: str) -> str | None:
    return None if value is None else _text(value, what)


def _neutral_text(neutral: object) -> str:
    if isinstance(neutral, np.generic):
        neutral = neutral.item()
    if isinstance(neutral, int | float):
        return repr(neutral + 0)
    return _text(neutral, "neutral")


class _Kernel:
    def __init__(self, name: str, options: _Options, preamble: str, *parts: object) -> None:
        self.name = name
        self._parts = ("".join(_definitions(options)) + _text(preamble, "preamble"), *parts)
        self._source = make_kernel(*self._parts)

    def _check_ignored(self, keywords: dict[str, object]) -> None:
        for keyword in keywords:
            if keyword not in _IGNORED_KEYWORDS:
                raise TypeError(
                    f"{self.name} got an unexpected keyword argument {keyword!r}; "
                    "its declared arguments are passed by position"
                )

    def _explain(
        self, *arguments: Any, range: Range = None, out: object = None, **ignored: object
    ) -> Any:
        self._check_ignored(ignored)
        return call_kernel(self._source, arguments, range, out, True)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_source"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._source = make_kernel(*self._parts)

    def __repr__(self) -> str:
        return f"<arrexpr.{type(self).__name__} {self.name}({self._parts[1] or '...'})>"


class ElementwiseKernel(_Kernel):
    """Runs C statements once for each `i` below `n`, the length of the first pointer argument.

    `arguments` is a C parameter list. `operation` holds declarations, assignments to variables and
    to elements at `[i]`, and `if` and `else`. `preamble` may define macros and functions. Each `-D`
    in `options` defines a macro; other options and `keep` are ignored.

    >>> add_positive = ax.ElementwiseKernel(
    ...     "float s, float *x, float *z", "float t = s*x[i]; z[i] += t > 0 ? t : 0"
    ... )
    >>> x, z = np.float32([-1, 2]), np.float32([1, 1])
    >>> add_positive(2.0, x, z)
    >>> z
    array([1., 5.], dtype=float32)
    """

    def __init__(
        self,
        arguments: str,
        operation: str,
        name: str = "kernel",
        keep: bool = False,
        options: _Options = None,
        preamble: str = "",
    ) -> None:
        texts = _text(arguments, "arguments"), None, _text(operation, "operation")
        super().__init__(name, options, preamble, *texts, None, None, None, None)

    def __call__(self, *arguments: Any, range: Range = None, **ignored: object) -> None:
        """Updates the arrays in place. `range` restricts `i`; `stream` and the like are ignored."""
        if ignored:
            self._check_ignored(ignored)
        call_kernel(self._source, arguments, range, None, False)


class ReductionKernel(_Kernel):
    """Maps each `i` with the C expression `map_expr`, and folds the values with `reduce_expr`.

    In `reduce_expr`, which must be associative, `a` is the earlier value and `b` the later. It and
    `neutral` see every argument. `stage2_arguments` declares more, which follow the others in a
    call and may have any length. `map_expr` defaults to the first pointer's element, and
    `arguments` to one pointer to `dtype_out`, named `in`. The rest is as for `ElementwiseKernel`.

    >>> dot = ax.ReductionKernel(np.float32, "0", "a+b", "x[i]*y[i]", "float *x, float *y")
    >>> dot(np.float32([1, 2]), np.float32([3, 4]))
    np.float32(11.0)
    >>> heaviest = ax.ReductionKernel(
    ...     np.int64, "0", "w[b] > w[a] ? b : a", stage2_arguments="const double *w"
    ... )
    >>> heaviest(np.int64([0, 2]), np.array([1.0, 9.0, 5.0]))
    np.int64(2)
    """

    def __init__(
        self,
        dtype_out: DTypeLike,
        neutral: str | float,
        reduce_expr: str,
        map_expr: str | None = None,
        arguments: str | None = None,
        name: str = "reduce_kernel",
        keep: bool = False,
        options: _Options = None,
        preamble: str = "",
        *,
        stage2_arguments: str | None = None,
    ) -> None:
        self.dtype_out = np.dtype(dtype_out)
        super().__init__(
            name,
            options,
            preamble,
            _optional_text(arguments, "arguments"),
            _optional_text(stage2_arguments, "stage2_arguments"),
            None,
            _neutral_text(neutral),
            _text(reduce_expr, "reduce_expr"),
            _optional_text(map_expr, "map_expr"),
            self.dtype_out,
        )

    def __call__(
        self,
        *arguments: Any,
        range: Range = None,
        out: NDArray[Any] | None = None,
        **ignored: object,
    ) -> Any:
        """Returns a NumPy scalar, or `out`, which has one element. `range` restricts `i`."""
        if ignored:
            self._check_ignored(ignored)
        return call_kernel(self._source, arguments, range, out, False)
