"""A fused region's statements as a list of operations, each on the values of earlier ones."""

import ast
import inspect
import weakref
from types import CodeType, FunctionType
from typing import Any, NamedTuple

import numpy as np

from arrexpr._fuse import language
from arrexpr._fuse.hoisting import is_variable
from arrexpr._fuse.source import NoSourceError, recover
from arrexpr._fuse.survey import CALL, DOUBT, OPAQUE, WORK, WRITE, Survey
from arrexpr._fuse.trees import is_temporary, operands, walk

_VARYING_CALLS = (
    inspect.CO_VARARGS
    | inspect.CO_VARKEYWORDS
    | inspect.CO_GENERATOR
    | inspect.CO_COROUTINE
    | inspect.CO_ASYNC_GENERATOR
)


class Item(NamedTuple):
    """`kind` is "input" or "constant", or names the method of the planner that reads the rest."""

    kind: str
    arguments: tuple[int, ...]
    detail: Any
    line: int


class Usage(NamedTuple):
    """The detail of a call, with what the rest of the listing has assumed of it."""

    keywords: tuple[Any, ...]  # the names of its last arguments
    may_write: bool = False
    makes_new_array: bool = False
    method: str = ""


class Listing(NamedTuple):
    items: list[Item]
    outputs: tuple[int, ...]


class ListingBuilder:
    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self.items: list[Item] = []
        self.inputs: dict[str, ast.Name] = {}  # each with its first use
        self.values: dict[str, int] = {}
        self.assigned: dict[str, bool] = {}  # whether each variable is still bound
        self.flags = 0
        self.writes = False  # whether it may write an array
        self._line = 0
        self._shared: dict[Any, int] = {}
        # New arrays that one variable alone can reach, so that updating one writes nothing.
        self._fresh: set[int] = set()

    def _add(self, kind: str, arguments: Any = (), detail: Any = None, shares: bool = False) -> int:
        item = Item(kind, tuple(arguments), detail, self._line)
        number = len(self.items)
        if shares:
            key = (kind, item.arguments, repr(detail) if kind == "constant" else detail)
            number = self._shared.setdefault(key, number)
        if number == len(self.items):
            self.items.append(item)
        return number

    def _constant(self, value: Any) -> int:
        return self._add("constant", (), value, shares=type(value) is not int or abs(value) < 2**64)

    def variable(self, node: ast.Name) -> int:
        if node.id not in self.values:
            self.inputs[node.id] = node
            self.values[node.id] = self._add("input", (), node.id)
        return self.values[node.id]

    def _call(self, node: ast.Call) -> int:
        role = self.survey.role(node)
        parts = operands(node)
        names = tuple(each.arg for each in node.keywords)
        method: Any = node.func if self.survey.is_method_call(node) else None
        callee = language.METHODS.get(method.attr) if method else self.survey.resolve(node.func)
        may_be_itself = method and callee is np.conjugate  # as for a real array
        only_reads = not (role & WRITE or may_be_itself) and language.makes_new_array(callee)
        first = self.expression(method.value if method else node.func, only_reads or not method)
        arguments = [first, *(self.expression(part, only_reads) for part in parts[1:])]
        usage = Usage(names, bool(role & WRITE), only_reads, method.attr if method else "")
        number = self._add("method" if method else "call", arguments, usage)
        if only_reads:
            self._fresh.add(number)
        else:
            self._fresh.difference_update(arguments)
        return number

    def expression(self, node: Any, shares: bool = False) -> int:
        """With `shares`, the value is only read, so an equal view from before may serve."""
        kind = type(node)
        if kind is ast.Name:
            return self.variable(node)
        if kind is ast.Constant:
            return self._constant(node.value)
        if kind is ast.Call:
            return self._call(node)
        if kind in (ast.BinOp, ast.UnaryOp, ast.Compare):
            sign = type(node.ops[0] if kind is ast.Compare else node.op)
            if sign is ast.USub and type(getattr(node.operand, "value", None)) in (int, float):
                return self._constant(-node.operand.value)
            arguments = [self.expression(part, shares=True) for part in operands(node)]
            number = self._add("operator", arguments, language.OPERATORS[sign], shares)
            if not shares:
                self._fresh.add(number)
            return number
        if kind is ast.Slice:
            bounds = (node.lower, node.upper, node.step)
            arguments = [self.expression(it, True) if it else self._constant(None) for it in bounds]
        elif kind is ast.Subscript:
            arguments = [self.expression(node.value, shares), self.expression(node.slice, True)]
        else:
            arguments = [self.expression(part, shares) for part in operands(node)]
        detail = getattr(node, "attr", None)
        if detail not in language.SIZE_ATTRIBUTES:
            self._fresh.difference_update(arguments)
        return self._add(kind.__name__.lower(), arguments, detail, shares)

    def accepts(self, node: Any) -> bool:
        survey = self.survey
        if type(node) is ast.Delete:
            return all(type(it) is ast.Name and self.is_private(it.id) for it in node.targets)
        if type(node) is ast.AugAssign:
            is_known = type(node.op) in language.OPERATORS and is_variable(node.target)
            return is_known and not survey.flags(node.value) & OPAQUE
        if type(node) is not ast.Assign or not all(map(is_variable, node.targets)):
            return False
        if survey.flags(node.value) & WRITE:
            is_named = all(type(target) is ast.Name for target in node.targets)
            return is_named and not any(survey.flags(it) & OPAQUE for it in operands(node.value))
        return not survey.flags(node.value) & OPAQUE

    def flags_of(self, node: Any) -> int:
        """Of a statement that it accepts."""
        if type(node) is ast.Delete:
            return 0
        flags = self.survey.flags(node.value)
        updates = type(node) is ast.AugAssign and not self.survey.is_scalar(node.target)
        return flags | WORK if updates or flags & WRITE else flags

    def is_private(self, name: str) -> bool:
        return name in self.survey.private or is_temporary(name)

    def _bind(self, target: Any, number: int) -> None:
        if type(target) is ast.Name:
            self.values[target.id], self.assigned[target.id] = number, True
            return
        self._fresh.discard(number)
        for place, part in enumerate(target.elts):
            self._bind(part, self._add("unpack", [number], (place, len(target.elts))))

    def add(self, node: Any) -> bool:
        """Adds a statement that it accepts. False if that must be the region's last, because it may
        write an array, or sets a variable that a helper could read."""
        self._line = node.lineno
        self.flags |= self.flags_of(node)
        targets: Any = getattr(node, "targets", None) or [node.target]
        if type(node) is ast.Delete:
            for target in targets:
                self.variable(target)
                self.assigned[target.id] = False
            return True
        if type(node) is ast.AugAssign:
            old = self.variable(targets[0])
            value = self.expression(node.value, shares=True)
            is_fresh = old in self._fresh or self.items[old].kind == "constant"
            self.writes = not (is_fresh or self.survey.is_scalar(node.target))
            detail = (language.OPERATORS[type(node.op)], is_fresh, self.writes)
            number = self._add("update", [old, value], detail)
            if is_fresh:
                self._fresh.add(number)
        else:
            self.writes = bool(self.survey.flags(node.value) & WRITE)
            number = self.expression(node.value)
            if type(node.value) is ast.Name or len(targets) > 1:
                self._fresh.discard(number)
        for target in targets:
            self._bind(target, number)
        names = [part.id for it in targets for part in getattr(it, "elts", [it])]
        return not self.writes and all(map(self.is_private, names))

    def holders(self) -> set[str]:
        """The variables that keep something of the caller's alive, such as an open file."""
        is_read: list[bool] = []
        for kind, arguments, _, _ in self.items:
            passes_on = kind in ("attribute", "subscript", "unpack") and is_read[arguments[0]]
            is_read.append(kind == "input" or passes_on)
        return {name for name in self.assigned if is_read[self.values[name]]}

    def reads_deleted(self, names: frozenset[str]) -> bool:
        return any(self.assigned.get(name) is False for name in names)

    def add_destination(self, name: str, target: Any) -> None:
        """Lets the engine write a variable's value where the next statement will put it. That
        statement then copies the slice onto itself, which NumPy skips."""
        for node in walk(target.slice) + walk(target.value):
            # It evaluates the subscript again, so that must not depend on what is written.
            looks = type(node) is ast.Call or (
                type(node) is ast.Subscript and node is not target.value
            )
            if (looks and not self._measures(node)) or getattr(node, "id", None) == name:
                return
        flags = self.survey.flags(target.value) | self.survey.flags(target.slice)
        if not flags & (OPAQUE | CALL):
            self.flags |= flags & DOUBT
            self.writes = True
            place = self.expression(target.value, True), self.expression(target.slice, True)
            self.values[name] = self._add("destination", [self.values[name], *place])

    def _measures(self, node: Any) -> bool:
        if type(node) is ast.Call:
            return self.survey.resolve(node.func) is len
        return getattr(node.value, "attr", None) == "shape"


class Helper(NamedTuple):
    """A function that is one region and a `return`. Its inputs are its parameters and globals."""

    listing: Listing
    flags: int


_helpers: weakref.WeakKeyDictionary[CodeType, Helper | None] = weakref.WeakKeyDictionary()


def _read_helper(function: FunctionType) -> Helper | None:
    try:
        definition = recover(function).definition
    except (NoSourceError, RecursionError):
        return None
    body: Any = definition.body
    *statements, last = body if type(body) is list else [ast.Return(body)]
    if statements and type(statements[0]) is ast.Expr and type(statements[0].value) is ast.Constant:
        del statements[0]
    if type(last) is not ast.Return or not last.value:
        return None
    survey = Survey(function, definition, helper_flags)
    builder = ListingBuilder(survey)
    for statement in statements:
        if type(statement) is ast.Delete or not (
            builder.accepts(statement) and builder.add(statement)
        ):
            return None
    flags = builder.flags | survey.flags(last.value)
    if flags & OPAQUE:
        return None
    result = builder.expression(last.value)
    code = function.__code__
    unbound = code.co_varnames[code.co_argcount + code.co_kwonlyargcount :] + code.co_cellvars
    if builder.inputs.keys() & unbound:
        return None
    return Helper(Listing(builder.items, (result,)), flags)


def helper_of(function: FunctionType) -> Helper | None:
    code = function.__code__
    if code not in _helpers:
        _helpers[code] = None  # which is what a recursive call finds
        if not code.co_flags & _VARYING_CALLS:
            _helpers[code] = _read_helper(function)
    return _helpers[code]


def helper_flags(function: FunctionType) -> int | None:
    helper = helper_of(function)
    return helper.flags if helper else None
