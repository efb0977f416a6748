"""Turns the engine's parse of a formula into nodes."""

import functools
import math
import re
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from arrexpr import _core, _trees
from arrexpr._errors import ExpressionError
from arrexpr.numexpr import _kinds, _nodes
from arrexpr.numexpr._nodes import ConstantNode, EngineNode, VariableNode
from arrexpr.numexpr._nodes import ExpressionNode as Node

CONSTANTS = {"pi": math.pi, "inf": math.inf, "nan": math.nan}
_OPERATORS = {spelling: name for name, spelling in _nodes.SPELLINGS.items()}
_QUOTED_OR_CONSTANT = r"""('[^']*'|"[^"]*")|(?<![\w.])math\.(e|pi|inf|nan)\b"""


class TextError(ExpressionError, SyntaxError, TypeError):
    """Text that does not parse. numexpr raises any of these three, depending on the mistake."""

    def __init__(self, message: str) -> None:
        # A traceback shows what SyntaxError's own constructor has stored.
        SyntaxError.__init__(self, message)

    def __str__(self) -> str:
        # Dask sends an error between processes without calling its constructor.
        return ValueError.__str__(self)


def _respelt(text: str) -> str:
    """SymPy's printer for numexpr writes constants as `math.pi`."""
    if not isinstance(text, str):
        raise ValueError(f"the formula must be a str, not {type(text).__name__}")
    if "math." not in text:
        return text
    return re.sub(_QUOTED_OR_CONSTANT, lambda found: found[1] or f"np.{found[2]}", text)


def _listing(text: str) -> list[tuple[str, Any, int, int, int]]:
    try:
        return _core.list_formula(_respelt(text))
    except ExpressionError as error:
        raise TextError(str(error)) from None


def free_names(text: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The names that the text reads, and those that it calls, other than numexpr's functions."""
    read, called, assigned = set[str](), set[str](), set[str]()
    for kind, detail, *_ in _listing(text):
        if kind == "name" and detail not in assigned:
            read.add(detail)
        elif kind == "call" and detail[0] == "name" and detail[1] not in _nodes.functions:
            called.add(detail[1])
        elif kind == "assign":
            assigned.update([detail] if isinstance(detail, str) else detail)
    return tuple(sorted(read)), tuple(called - read)


def refuse_extensions(text: str) -> None:
    """Raises unless the text keeps to numexpr's own syntax and functions.

    PyTables runs a formula on one block of rows at a time, so `x > max(x)` or `x[::-1]` would give
    an answer that depends on the size of the blocks.
    """
    *nodes, _ = _listing(text)
    for position, (kind, detail, count, start, end) in enumerate(nodes, 1):
        if kind == "operator":
            is_known = detail in _OPERATORS or detail == "~"
        elif kind == "call" and detail[0] == "name" and detail[1] in _kinds.REDUCTIONS:
            is_known = position == len(nodes)
        elif kind == "call" and detail[0] == "name":
            is_known = detail[1] in _nodes.functions and (detail[1] != "where" or count == 3)
        elif kind in ("attribute", "keyword"):
            is_known = detail in ("real", "imag", "axis")
        else:
            is_known = kind in ("name", "constant")
        if not is_known:
            part = _respelt(text).encode()[start:end].decode()[:200]
            raise TextError(
                f"{part!r} is not allowed here: this formula may run on one block at a time, so "
                "it must keep to numexpr's operators and functions, with any reduction last"
            )


def read(text: str, codes: Mapping[str, str], optimization: str) -> Node:
    """The formula's root. `codes` gives each operand's kind, in capitals if it is not an array.

    Unicode has the code u. A name that `codes` lacks is a constant, or is left to the engine.
    """
    root: Node = _trees.walk(_respelt(text), _Reader(codes, optimization))
    return root


def _holes(count: int) -> str:
    return ", ".join(["{}"] * count)


def _truth(text: str, *children: Node) -> Node:
    return EngineNode(f"bool({text})", *children, code="b")


class _Keyword(EngineNode):
    def __init__(self, name: str, argument: Node) -> None:
        super().__init__(f"{name}={{}}", _setting(argument, name == "dtype"), role="part")
        self.name, self.argument = name, argument


def _setting(node: Node, is_dtype: bool) -> Node:
    """A string that sets an option is never bytes, and a name for a dtype is never an operand."""
    if isinstance(node, ConstantNode):
        return EngineNode(_nodes.literal(node.value))
    return EngineNode(node.value) if is_dtype and isinstance(node, VariableNode) else node


class _Reader:
    def __init__(self, codes: Mapping[str, str], optimization: str) -> None:
        self.optimization = optimization
        self.names: dict[str, Node] = {}
        for name, code in codes.items():
            variable = VariableNode(name, _kinds.NAMES.get(code.lower(), "none"))
            if code.isupper():
                variable.untyped = VariableNode(name, "none")
            self.names[name] = variable
        present = {code.lower() for code in codes.values()}
        self.has_only_bytes = "s" in present and "u" not in present

    def visit_constant(self, value: Any) -> Node:
        if value is None or value is ...:
            return EngineNode("None", role="raw") if value is None else EngineNode("...")
        node = ConstantNode(value)
        if isinstance(value, str) and self.has_only_bytes:
            node.untyped = EngineNode(_nodes.literal(value.encode()))
        return node

    def visit_name(self, name: str) -> Node:
        if name in self.names:
            return self.names[name]
        return ConstantNode(CONSTANTS[name]) if name in CONSTANTS else EngineNode(name)

    def visit_numpy(self, name: str) -> Node:
        is_constant = name in CONSTANTS or name == "e"
        return ConstantNode(getattr(math, name)) if is_constant else EngineNode(f"np.{name}")

    def visit_operator(self, spelling: str, *operands: Node) -> Node:
        if spelling in ("not", "and", "or"):
            return _truth("not {}" if spelling == "not" else f"{{}} {spelling} {{}}", *operands)
        if len(operands) == 1:
            return operands[0] if spelling == "+" else _nodes.unary(spelling, operands[0])
        left, right = operands
        if spelling not in _OPERATORS:
            return EngineNode(f"({{}} {spelling} {{}})", left, right)
        return _nodes.binary(_OPERATORS[spelling], left, right, self.optimization)

    def visit_link(self, spelling: str, operand: Node) -> tuple[str, Node]:
        return spelling, operand

    def visit_chain(self, _: None, first: Node, *links: tuple[str, Node]) -> Node:
        comparisons = (
            self.visit_operator(spelling, left, right)
            for (_, left), (spelling, right) in pairwise([("", first), *links])
        )
        return functools.reduce(functools.partial(self.visit_operator, "and"), comparisons)

    def visit_member(self, spelling: str, item: Node, members: Node) -> Node:
        return _truth("{} in {}" if spelling == "==" else "{} not in {}", item, members)

    def visit_conditional(self, _: None, condition: Node, then: Node, otherwise: Node) -> Node:
        return EngineNode("({} if {} else {})", then, condition, otherwise)

    def visit_keyword(self, name: str, argument: Node) -> Node:
        return _Keyword(name, argument)

    def visit_call(self, callee: tuple[str, str], *arguments: Node) -> Node:
        kind, name = callee
        if kind == "method":
            return EngineNode(f"{{}}.{name}({_holes(len(arguments) - 1)})", *arguments)
        if kind == "numpy" or name not in _nodes.functions:
            return _nodes.engine_call(f"np.{name}" if kind == "numpy" else name, *arguments)
        if name not in _kinds.REDUCTIONS:
            return _nodes.functions[name](*arguments)
        match arguments:
            case (operand, _Keyword(name="axis", argument=axis)):
                return _nodes.functions[name](operand, axis)
            case (_,) | (_, _) if not isinstance(arguments[-1], _Keyword):
                return _nodes.functions[name](*arguments)
        # With the prefix, the engine too reads the second argument of max as an axis.
        return _nodes.engine_call(f"np.{name}", *arguments)

    def visit_attribute(self, name: str, owner: Node) -> Node:
        if name in ("real", "imag"):
            return _nodes.call(name, owner)
        return EngineNode(f"{{}}.{name}", owner, code=owner.code if name in ("T", "mT") else "n")

    def visit_astype(self, _: None, operand: Node, dtype: Node) -> Node:
        return EngineNode("{}.astype({})", operand, _setting(dtype, True))

    def visit_subscript(self, has_comma: bool, owner: Node, *subscripts: Node) -> Node:
        text = f"{{}}[{_holes(len(subscripts))}{',' * has_comma}]"
        return EngineNode(
            text, owner, *subscripts, code=owner.code if owner.untyped is None else "n"
        )

    def visit_slice(self, _: None, *bounds: Node) -> Node:
        return EngineNode("{}:{}:{}", *bounds, role="part")

    def visit_tuple(self, _: None, *items: Node) -> Node:
        return EngineNode(f"({'{}, ' * len(items)})", *items, role="tuple")

    def visit_list(self, _: None, *items: Node) -> Node:
        return EngineNode(f"[{_holes(len(items))}]", *items)

    def visit_assign(self, target: str | tuple[str, ...], value: Node) -> Node:
        """A temporary stands for its node, to which the printer gives a name if it is shared."""
        if isinstance(target, str):
            self.names[target] = value
        elif value.astType == "tuple" and len(value.children) == len(target):
            self.names.update(zip(target, value.children))
        else:
            whole = EngineNode("{}", value, role="unpacking")
            whole.value = len(target)
            self.names |= {name: EngineNode(f"{{}}_{k}", whole) for k, name in enumerate(target)}
        return value

    def visit_block(self, _: None, *statements: Node) -> Node:
        return statements[-1]
