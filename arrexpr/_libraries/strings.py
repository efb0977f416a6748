"""NumPy's strings of varying length. NumPy works on them in their own storage, and only what it
lacks a spelling for needs a copy of fixed width."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from arrexpr._libraries.library import RESULT, Fold, Library, lazy
from arrexpr._libraries.operations import Keywords, Operation, on_plain
from arrexpr._nested import substitute
from arrexpr._operands import has_varying_strings


class Text:
    def __init__(self, array: Any) -> None:
        self.array = array


def _bare(value: Any) -> Any:
    return value.array if type(value) is Text else value


class Strings(Library):
    name, title, value_type = "strings", "NumPy", Text

    def read(self, operand: Any, name: str = RESULT) -> Any:
        is_own = has_varying_strings(operand)
        return self.value_of(operand, name) if is_own else super().read(operand, name)

    def value_of(self, container: Any, name: str) -> Any:
        return Text(container)

    def may_hold_numbers(self, value: Any) -> bool:
        return type(value) is not Text and super().may_hold_numbers(value)

    def apply_own(self, operation: Operation, arguments: Sequence[Any], keywords: Keywords) -> Any:
        if type(keywords.get("by")) is Text:
            raise TypeError(
                "by= must hold whole numbers from 0, not strings; "
                "np.unique(labels, return_inverse=True) numbers any labels"
            )
        if operation.form == "extra":
            return self.read(on_plain(operation, *substitute((tuple(arguments), keywords), _bare)))
        return self.delegate(operation.function, operation.name, arguments, keywords)

    def fold(self, values: Sequence[Any], fold: Fold, options: Keywords, *, scans: bool) -> Any:
        return fold(substitute(list(values), _bare), None, options)

    def plain(self, value: Text, role: str) -> Any:
        return lazy(value.array)

    def arrays_of(self, value: Text, *, is_result: bool) -> list[Any]:
        return []

    def object_of(self, value: Text, computed: Iterator[Any], *, is_result: bool) -> Any:
        return np.copy(value.array) if is_result else value.array


LIBRARY = Strings
