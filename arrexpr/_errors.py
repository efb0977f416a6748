"""The package's own exceptions and warning."""


class ExpressionError(ValueError):
    """Text that does not parse, or passes a limit. The message shows the place with a caret.

    >>> ax.evaluate("2 +* 3")  # doctest: +IGNORE_EXCEPTION_DETAIL
    Traceback (most recent call last):
    arrexpr.ExpressionError: expected a value
    """

    __module__ = "arrexpr"


class UnknownNameError(ExpressionError, KeyError):
    """A name that is no operand, constant or function.

    >>> ax.evaluate("sqr(2)")  # doctest: +IGNORE_EXCEPTION_DETAIL
    Traceback (most recent call last):
    arrexpr.UnknownNameError: unknown function 'sqr'; did you mean 'sqrt'?
    """

    __module__ = "arrexpr"

    def __str__(self) -> str:
        # KeyError would show the message's repr, on one line.
        return ValueError.__str__(self)


class ReductionWarning(UserWarning):
    """The combiner given to `reduce` or `ReductionKernel` is not associative.

    The result is right, but it was computed one element after another, which is slow.

    >>> import warnings
    >>> with warnings.catch_warnings(record=True) as caught:
    ...     warnings.simplefilter("always")
    ...     _ = ax.reduce(0, "a - b*b*b", x=np.arange(1.0, 5.0))
    >>> caught[0].category.__name__
    'ReductionWarning'
    """

    __module__ = "arrexpr"


class ContainerError(TypeError):
    """An operand has labels or chunks, which this function cannot keep.

    `evaluate`, `reduce` and an `Expression` keep both, and `einsum` keeps chunks.

    >>> import pandas as pd
    >>> ax.einsum("i->", pd.Series([1, 2]))  # doctest: +IGNORE_EXCEPTION_DETAIL
    Traceback (most recent call last):
    arrexpr.ContainerError: operand 0 is a Series of pandas, whose labels or chunks ...
    """

    __module__ = "arrexpr"
