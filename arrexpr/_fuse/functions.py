"""Rewrites a function's code once, for as long as that code lives."""

import sys
import threading
import warnings
import weakref
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from arrexpr._fuse import helpers
from arrexpr._fuse.rewriter import Rewriter
from arrexpr._fuse.source import NoSourceError, recover

_MORE_DEPTH = 4000
_lock = threading.RLock()  # held while the recursion limit is raised


class Rewritten(NamedTuple):
    code: CodeType | None  # None if the function's own is to run
    notes: dict[int, list[str]]  # by line, why something there is not fused
    failure: str = ""  # why nothing is


# By the code's address, since equal code objects may come from different files.
_known: dict[int, Rewritten] = {}


def _keep(table: dict[int, Any], code: CodeType, value: object) -> None:
    table[id(code)] = value
    weakref.finalize(code, table.pop, id(code), None).atexit = False


def _rewrite(function: FunctionType) -> Rewritten:
    with _lock:
        # A sum of a thousand terms, as SymPy writes them, is a tree a thousand deep.
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + _MORE_DEPTH)
        try:
            rewriter = Rewriter(function, recover(function))
            code, notes = rewriter.run(), rewriter.callees.notes
            for line, cause in rewriter.nests.notes.items():
                notes.setdefault(line, []).append(f"the loop runs in Python, since {cause}")
            return Rewritten(code, notes)
        except NoSourceError as error:
            return Rewritten(None, {}, str(error))
        except (RecursionError, SyntaxError):  # CPython limits how deep expressions and blocks nest
            return Rewritten(None, {}, "it is nested too deeply")
        finally:
            sys.setrecursionlimit(limit)


def rewritten(function: FunctionType) -> Rewritten:
    code = function.__code__
    if id(code) not in _known:
        _keep(_known, code, _rewrite(function))
    return _known[id(code)]


def remember(table: dict[int, Any], function: FunctionType, is_decorated: bool) -> object:
    """Fills one of the tables of src/python/fuse/callees.c, and gives the new entry."""
    code = function.__code__
    entry: object = True if code is helpers.WRAPPER_CODE else None
    failure = ""
    if not entry and (is_decorated or helpers.leads_to_users(function)):
        entry, _, failure = rewritten(function)
    _keep(table, code, entry)
    if failure and is_decorated:
        warnings.warn(f"{function.__qualname__} runs unfused, because {failure}", stacklevel=3)
    return entry
