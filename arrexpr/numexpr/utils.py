"""The names of `numexpr.utils`. The threads are arrexpr's own, shared with its other functions."""

import os

from arrexpr import _core


def get_num_threads() -> int:
    """How many threads a call may use."""
    return _core.get_num_threads()


def set_num_threads(nthreads: int) -> int:
    """Sets how many threads a call may use, and returns the number before."""
    return _core.set_num_threads(nthreads)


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


def get_vml_num_threads() -> None:
    """None, as in a numexpr that was built without Intel's VML."""
