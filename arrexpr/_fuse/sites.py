"""The objects that rewritten code holds as constants, which a syntax tree cannot."""

import ast
from types import CodeType
from typing import Any

from arrexpr._core import Site
from arrexpr._fuse.trees import LOAD, at

_MARK = "\0arrexpr"  # with a number, it stands for an object until the tree is compiled


class Sites:
    def __init__(self) -> None:
        self.tried: list[Site] = []  # the regions and the calls so far
        self.promising: set[Site] = set()  # the calls, and the regions with functions or slices
        self._objects: dict[str, object] = {}

    def constant(self, place: Any, value: object) -> ast.expr:
        mark = f"{_MARK}{len(self._objects)}"
        self._objects[mark] = value
        return at(place, ast.Constant(mark))

    def call(self, place: Any, site: object, method: str, arguments: list[Any]) -> ast.expr:
        function = at(place, ast.Attribute(self.constant(place, site), method, LOAD))
        return at(place, ast.Call(function, arguments, []))

    def add(self, owner: object, *, is_promising: bool) -> Site:
        site = Site(owner)
        self.tried.append(site)
        if is_promising:
            self.promising.add(site)
        return site

    def fill(self, code: CodeType) -> CodeType:
        constants = (self._objects.get(it, it) if type(it) is str else it for it in code.co_consts)
        return code.replace(co_consts=tuple(constants))
