"""Values within nested tuples, lists and dicts, such as a call's arguments or its results."""

import operator
from collections.abc import Callable
from typing import Any


def substitute(value: Any, replace: Callable[[Any], Any]) -> Any:
    """Replaces everything within nested tuples, lists and dicts.

    One in which nothing changes is returned as it is.
    """
    kind = type(value)
    if kind is dict:
        old = list(value.values())
    elif kind in (tuple, list) or (isinstance(value, tuple) and hasattr(kind, "_make")):
        old = value
    else:
        return replace(value)
    new = [substitute(item, replace) for item in old]
    if all(map(operator.is_, new, old)):
        return value
    return dict(zip(value, new)) if kind is dict else getattr(kind, "_make", kind)(new)


def flat(value: Any) -> list[Any]:
    items: list[Any] = []
    substitute(value, items.append)
    return items
