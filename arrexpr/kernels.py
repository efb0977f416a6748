"""Kernels in C syntax, for code ported from PyCUDA and PyOpenCL."""

from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

from arrexpr._core import call_kernel, make_kernel
from arrexpr._kernel_options import Options, directives, in_either_order
from arrexpr._types import Range

# They say where and when a device would run the kernel, and cannot change what it computes.
_IGNORED_KEYWORDS = frozenset({"allocator", "queue", "stream", "wait_for"})

_CONTEXT_ADVICE = "; if the first argument is PyOpenCL's context, leave it out"


def _text(value: object, what: str, advice: str = "") -> str:
    if not isinstance(value, str):
        raise TypeError(f"{what} must be a str, not {type(value).__name__}{advice}")
    return str(value)


def _optional_text(value: object, what: str) -> str | None:
    return None if value is None else _text(value, what)


def _neutral_text(neutral: object) -> str:
    if isinstance(neutral, np.generic):
        neutral = neutral.item()
    if isinstance(neutral, int | float):
        return repr(neutral + 0)
    return _text(neutral, "neutral", _CONTEXT_ADVICE)


class _Kernel:
    def __init__(
        self, name: str, keep: object, options: Options, preamble: str, *parts: object
    ) -> None:
        self.name = name
        options, preamble = in_either_order(keep, options, preamble)
        self._parts = ("".join(directives(options)) + _text(preamble, "preamble"), *parts)
        self._source = make_kernel(*self._parts)

    def _find_slice(self, keywords: dict[str, Any]) -> Any:
        """Checks the rarer keywords. As parameters, each would cost every call a lookup."""
        for keyword in keywords:
            if keyword != "slice" and keyword not in _IGNORED_KEYWORDS:
                raise TypeError(
                    f"{self.name} got an unexpected keyword argument {keyword!r}; "
                    "its declared arguments are passed by position"
                )
        return keywords.get("slice")

    def _explain(
        self, *arguments: Any, range: Range = None, out: object = None, **keywords: object
    ) -> Any:
        return call_kernel(self._source, arguments, range, self._find_slice(keywords), out, True)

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
    to elements, `if` and `else`, and loops. `preamble` may define macros and functions. In
    `options`, `-D` and `-U` are obeyed, those that only tune a compiler are accepted, and the rest
    are refused. `keep` has no effect, but PyOpenCL's `options` may stand in its place.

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
        keep: bool | Options = False,
        options: Options = None,
        preamble: str = "",
    ) -> None:
        texts = _text(arguments, "arguments", _CONTEXT_ADVICE), None, _text(operation, "operation")
        super().__init__(name, keep, options, preamble, *texts, None, None, None, None)

    def __call__(self, *arguments: Any, range: Range = None, **keywords: object) -> None:
        """Updates the arrays in place. `stream` and the like are ignored.

        `range` gives the start, stop and step of `i` literally. `slice` is Python's slice of the
        first pointer's positions.
        """
        slice = self._find_slice(keywords) if keywords else None
        call_kernel(self._source, arguments, range, slice, None, False)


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
        keep: bool | Options = False,
        options: Options = None,
        preamble: str = "",
        *,
        stage2_arguments: str | None = None,
    ) -> None:
        neutral = _neutral_text(neutral)
        self.dtype_out = np.dtype(dtype_out)
        super().__init__(
            name,
            keep,
            options,
            preamble,
            _optional_text(arguments, "arguments"),
            _optional_text(stage2_arguments, "stage2_arguments"),
            None,
            neutral,
            _text(reduce_expr, "reduce_expr"),
            _optional_text(map_expr, "map_expr"),
            self.dtype_out,
        )

    def __call__(
        self,
        *arguments: Any,
        range: Range = None,
        out: NDArray[Any] | None = None,
        **keywords: object,
    ) -> Any:
        """Returns a NumPy scalar, or `out`, which has one element.

        `range` and `slice` choose `i`, as for `ElementwiseKernel`.
        """
        slice = self._find_slice(keywords) if keywords else None
        return call_kernel(self._source, arguments, range, slice, out, False)


class _ScanKernel(_Kernel):
    _is_exclusive: bool

    def __init__(
        self,
        dtype: DTypeLike,
        scan_expr: str,
        neutral: str | float | None = None,
        name_prefix: str = "scan",
        options: Options = None,
        preamble: str = "",
        devices: object = None,
    ) -> None:
        scan_expr = _text(scan_expr, "scan_expr", _CONTEXT_ADVICE)
        if neutral is None and self._is_exclusive:
            raise ValueError("an exclusive scan needs a neutral, which is its first result")
        neutral = None if neutral is None else _neutral_text(neutral)
        self.dtype = np.dtype(dtype)
        texts = None, None, None, neutral, scan_expr, None
        super().__init__(
            name_prefix, False, options, preamble, *texts, self.dtype, self._is_exclusive
        )

    def _output(self, input_ary: Any, output_ary: Any) -> Any:
        if isinstance(output_ary, str) and output_ary == "new":
            return np.empty(np.shape(input_ary), self.dtype)
        return input_ary if output_ary is None else output_ary

    def _explain(  # type: ignore[override]
        self, input_ary: Any, output_ary: Any = None, *ignored: object, **keywords: object
    ) -> Any:
        return super()._explain(input_ary, self._output(input_ary, output_ary))

    def __call__(
        self,
        input_ary: NDArray[Any],
        output_ary: NDArray[Any] | Literal["new"] | None = None,
        allocator: object = None,
        stream: object = None,
        *,
        queue: object = None,
    ) -> Any:
        """Scans in place, or into `output_ary`, which may be `"new"`, and returns the output.

        The other arguments are ignored.
        """
        output = self._output(input_ary, output_ary)
        call_kernel(self._source, (input_ary, output), None, None, None, False)
        return output


class InclusiveScanKernel(_ScanKernel):
    """Gives each element of a 1-D array the fold of itself and all before it.

    In the C expression `scan_expr`, which must be associative, `a` is the earlier value and `b` the
    later. `neutral` and `devices` have no effect. The rest is as for `ElementwiseKernel`.

    >>> running_max = ax.InclusiveScanKernel(np.int32, "a > b ? a : b")
    >>> x = np.int32([-3, 5, 2, 7])
    >>> running_max(x) is x
    True
    >>> x
    array([-3,  5,  5,  7], dtype=int32)
    """

    _is_exclusive = False


class ExclusiveScanKernel(_ScanKernel):
    """Gives each element of a 1-D array the fold of `neutral` and all elements before it.

    `neutral` is required. The rest is as for `InclusiveScanKernel`.

    >>> offsets = ax.ExclusiveScanKernel(np.int32, "a+b", "0")
    >>> offsets(np.int32([3, 1, 4]), "new")
    array([0, 3, 4], dtype=int32)
    """

    _is_exclusive = True
