"""Finds what a function reads besides its arguments, so that a trace of it cannot go stale.

Its bytecode names the globals and closure variables. Each is watched, as is all that it leads to.
Anything whose changes cannot be seen by identity, such as an array, makes the function unwatchable.
"""

from __future__ import annotations

import dis
import enum
import functools
import itertools
import types
import weakref
from typing import Any, NamedTuple, TypeAlias

import numpy as np

# (holder, name, contents), as src/python/lazy/traces.c reads it.
Watch: TypeAlias = tuple[Any, str | None, tuple[Any, ...]]

MOST_WATCHED = 1000  # beyond this, watching costs about as much as tracing

_CONSTANTS = (bool, int, float, complex, str, bytes, range, types.NoneType, types.EllipsisType)
_NUMPY_CONSTANTS = (np.number, np.bool, np.datetime64, np.character, np.dtype)
_LIBRARIES = {
    "builtins",
    "cmath",
    "functools",
    "itertools",
    "math",
    "numbers",
    "numpy",
    "_operator",
}
# What, in those, can give another answer to the same question.
_UNSTEADY = {
    *("eval", "exec", "globals", "input", "open", "__import__"),
    *("fromfile", "fromregex", "genfromtxt", "load", "loadtxt", "memmap"),
}
_ATTRIBUTES = {"LOAD_ATTR", "LOAD_METHOD"}
_SYNONYMS = {"LOAD_SMALL_INT": "LOAD_CONST", "BINARY_SUBSCR": "BINARY_OP"}  # across versions
# What follows the variable in `tally["calls"] += 1` and in `tally.calls += 1`.
_UPDATES = (
    [
        *("LOAD_CONST", "COPY", "COPY", "BINARY_OP"),
        *("LOAD_CONST", "BINARY_OP", "SWAP", "SWAP", "STORE_SUBSCR"),
    ],
    ["COPY", "LOAD_ATTR", "LOAD_CONST", "BINARY_OP", "SWAP", "STORE_ATTR"],
)
_LONGEST_UPDATE = max(map(len, _UPDATES))


def is_constant(value: object) -> bool:
    """Whether it never changes, and nor does what it returns."""
    if type(value) in _CONSTANTS or isinstance(value, (*_NUMPY_CONSTANTS, np.ufunc, enum.Enum)):
        return True
    if isinstance(value, type) and issubclass(value, tuple):
        return value is tuple or hasattr(value, "_fields")
    if isinstance(value, types.FunctionType):
        module = value.__globals__.get("__name__", "")  # a decorator may have changed __module__
    elif isinstance(value, type | types.BuiltinFunctionType | type(np.sum)):
        module = getattr(value, "__module__", None) or ""
    else:
        return False
    is_steady = getattr(value, "__name__", "") not in _UNSTEADY and "random" not in module
    return is_steady and module.partition(".")[0] in _LIBRARIES


def _is_collection(value: object) -> bool:
    kind = type(value)
    return kind in (list, dict, frozenset) or (issubclass(kind, tuple) and is_constant(kind))


class _Read(NamedTuple):
    name: str
    is_global: bool
    attributes: tuple[str, ...]


def _only_updates(name: str, following: list[dis.Instruction]) -> bool:
    """As `n += 1` and `tally["calls"] += 1` do, which read a value only to put it back."""
    names = [_SYNONYMS.get(each.opname, each.opname) for each in following]
    if names[:2] == ["LOAD_CONST", "BINARY_OP"] and names[2] in ("STORE_GLOBAL", "STORE_DEREF"):
        return bool(following[2].argval == name)
    return any(names[: len(update)] == update for update in _UPDATES)


# An entry goes with its code, which may hold constants of any size.
_known_reads: weakref.WeakKeyDictionary[types.CodeType, frozenset[_Read] | None] = (
    weakref.WeakKeyDictionary()
)


def _reads(code: types.CodeType) -> frozenset[_Read] | None:
    try:
        return _known_reads[code]
    except KeyError:
        return _known_reads.setdefault(code, _find_reads(code))


def _find_reads(code: types.CodeType) -> frozenset[_Read] | None:
    """The variables that the code and the functions within it read; None if it imports."""
    reads = set()
    codes = [code]
    for current in codes:
        codes += [each for each in current.co_consts if isinstance(each, types.CodeType)]
        steps = [each for each in dis.get_instructions(current) if each.opname != "EXTENDED_ARG"]
        for index, step in enumerate(steps):
            if step.opname == "IMPORT_NAME":
                return None
            is_global = step.opname in ("LOAD_GLOBAL", "LOAD_NAME")
            is_free = "LOAD" in step.opname and "DEREF" in step.opname
            if not (is_global or (is_free and step.argval in code.co_freevars)):
                continue
            if not _only_updates(step.argval, steps[index + 1 : index + 1 + _LONGEST_UPDATE]):
                chain = itertools.takewhile(lambda s: s.opname in _ATTRIBUTES, steps[index + 1 :])
                reads.add(_Read(step.argval, is_global, tuple(each.argval for each in chain)))
    return frozenset(reads)


class _Survey:
    def __init__(self, function: object) -> None:
        self.watches: dict[tuple[int, str | None], Watch] = {}
        self.reached = [function]

    def watch(self, holder: Any, name: str | None, contents: tuple[Any, ...]) -> tuple[Any, ...]:
        self.watches[id(holder), name] = (holder, name, contents)
        return contents

    def variable(self, scope: dict[str, Any], name: str) -> tuple[Any, ...]:
        return self.watch(scope, name, (scope[name],) if name in scope else ())

    def cell(self, cell: types.CellType) -> tuple[Any, ...]:
        try:
            return self.watch(cell, None, (cell.cell_contents,))
        except ValueError:
            return self.watch(cell, None, ())

    def follow(self, function: Any, read: _Read) -> bool:
        if read.is_global:
            found = self.variable(function.__globals__, read.name)
            found = found or self.variable(function.__builtins__, read.name)
        else:
            found = self.cell(function.__closure__[function.__code__.co_freevars.index(read.name)])
        for attribute in read.attributes:
            if found and type(found[0]) is list and attribute == "append":
                return True
            if not found or not isinstance(found[0], types.ModuleType | types.FunctionType):
                break
            found = self.variable(vars(found[0]), attribute)
            if not found:
                return False
        self.reached += found
        return True

    def enter(self, value: Any) -> bool:
        """Watches one object and notes what it leads to; false if it cannot be watched."""
        kind = type(value)
        if kind is types.FunctionType and value.__globals__.get("__name__") == "arrexpr._fuse":
            self.reached.append(value.__wrapped__)
        elif kind is types.FunctionType:
            self.reached += (value.__defaults__, value.__kwdefaults__)
            reads = _reads(value.__code__)
            return reads is not None and all(self.follow(value, read) for read in reads)
        elif kind is functools.partial:
            self.reached += (value.func, value.args, value.keywords)
        elif kind is slice:
            self.reached += (value.start, value.stop, value.step)
        elif not _is_collection(value) or len(value) > MOST_WATCHED:
            return False
        else:
            items = tuple(itertools.chain(*value.items()) if kind is dict else value)
            self.reached += self.watch(value, None, items) if kind in (list, dict) else items
        return True


def survey(function: object) -> tuple[tuple[Watch, ...], bool]:
    """The watches, and whether they cover all that the function reads."""
    state = _Survey(function)
    entered = set()
    is_complete = True
    for value in state.reached:
        if id(value) not in entered and not is_constant(value):
            entered.add(id(value))
            is_complete = state.enter(value) and len(state.reached) <= MOST_WATCHED
            if not is_complete:
                break
    return tuple(state.watches.values()), is_complete
