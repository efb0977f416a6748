"""Prints nodes as text for the engine, with a cast wherever numexpr would convert a value.

The engine fuses a cast with what uses it, so none makes a temporary array.
"""

import ast
from collections import Counter
from typing import Any, NamedTuple

from arrexpr.numexpr import _kinds
from arrexpr.numexpr._nodes import SPELLINGS, ConstantNode, OpNode, VariableNode, literal
from arrexpr.numexpr._nodes import ExpressionNode as Node

# A deeper value gets a statement of its own, which keeps brackets within the engine's limit.
_DEEPEST = 100
# The operations that are not written as a plain call of their name.
_TEXTS = {
    "neg": "(-{0})",
    "invert": "(~{0})",
    **{name: f"({{0}} {spelling} {{1}})" for name, spelling in SPELLINGS.items()},
    **{name: f"{name}({{0}}, axis={{1}})" for name in _kinds.REDUCTIONS},
}
# Where numexpr's operation differs from the engine's for one kind of result.
_TEXTS_BY_KIND = {
    ("abs", "c"): "complex128(abs({0}))",
    # The quotient is rounded first, so 1 // 0.1 is 10, where NumPy's is 9.
    **{("floordiv", code): "floor({0} / {1})" for code in "fd"},
    **{("mod", code): "({0} - floor({0} / {1}) * {1})" for code in "fd"},
    **{(name, "i"): f"{name}({{0}}, axis={{1}}, dtype='int32')" for name in ("sum", "prod")},
    **{(name, code): f"nan{name}({{0}}, axis={{1}})" for name in ("min", "max") for code in "fd"},
}
# An integer to a negative power is truncated to 0, unless it is 1 or -1.
_INTEGER_POWER = "({0} ** where({1} < 0, {1} & 1, {1}) * (({1} >= 0) | (abs({0}) == 1)))"


class Program(NamedTuple):
    text: str
    code: str  # the result's kind, or n if the formula goes beyond numexpr
    reduces: bool = False  # whether the last operation is one of numexpr's reductions
    axis: int | None = None  # of that reduction


def nodes_of(root: Node) -> list[Node]:
    """Each node once, after its children."""
    nodes, seen, pending = [], set(), [(root, False)]
    while pending:
        node, is_ready = pending.pop()
        if is_ready:
            nodes.append(node)
        elif id(node) not in seen:
            seen.add(id(node))
            pending += [(node, True), *((child, False) for child in reversed(node.children))]
    return nodes


def variables_of(root: Node) -> dict[str, str]:
    """The kind of each operand, in order of their names."""
    return dict(sorted((it.value, it.code) for it in nodes_of(root) if type(it) is VariableNode))


def argument_codes(node: Node) -> str:
    return _kinds.argument_codes(node.value, node.code, "".join(it.code for it in node.children))


def _cast(text: str, code: str) -> str:
    return text if code in "sn" else f"{_kinds.DTYPES[code].name}({text})"


def _constant(value: Any, code: str, is_bare: bool = False) -> str:
    """A bare number takes the type of the other operand, and lets the engine see x**2 as x*x."""
    if code == "s":
        return literal(value.encode() if isinstance(value, str) else value)
    number = (bool, int, int, float, float, complex)[_kinds.NUMBERS.index(code)](value)
    if code == "c" and value == number.real:
        number = number.real
    return literal(number) if is_bare and number == number else _cast(literal(number), code)


def _template(node: Node) -> str:
    if node.value == "pow" and node.code in "il":
        exponent = node.children[1]
        if not isinstance(exponent, ConstantNode) or exponent.value < 0:
            return _INTEGER_POWER
    holes = ", ".join(f"{{{index}}}" for index in range(len(node.children)))
    usual = _TEXTS.get(node.value, f"{node.value}({holes})")
    return _TEXTS_BY_KIND.get((node.value, node.code), usual)


class _Printer:
    def __init__(self, nodes: list[Node]) -> None:
        self.statements: list[str] = []
        self.texts: dict[int, str] = {}
        self.prefix = "_t"
        while any(self.prefix in it.value for it in nodes if isinstance(it.value, str)):
            self.prefix += f"{len(self.prefix)}t"

    def named(self, text: str, count: int | None = None) -> str:
        """Assigns the text to a new name, or unpacks it into that name with _0, _1 and so on."""
        name = f"{self.prefix}{len(self.statements)}"
        target = name if count is None else "".join(f"{name}_{k}, " for k in range(count))
        self.statements.append(f"{target} = {text}")
        return name

    def operation(self, node: Node) -> str:
        template, arguments = _template(node), []
        for index, (child, code) in enumerate(zip(node.children, argument_codes(node))):
            text = self.texts[id(child)]
            if isinstance(child, ConstantNode):
                text = _constant(child.value, code, node.value in SPELLINGS)
            elif child.code != code:
                text = _cast(text, code)
            arguments.append(self.named(text) if template.count(f"{{{index}}}") > 1 else text)
        return template.format(*arguments)

    def text(self, node: Node) -> str:
        if isinstance(node, VariableNode):
            return _cast(node.value, node.code)
        if isinstance(node, OpNode):
            return self.operation(node)
        children = [self.texts[id(child)] for child in node.children]
        if node.astType == "unpacking":
            return self.named(children[0], node.value)
        # A constant's text depends on the kind that its user wants.
        if isinstance(node, ConstantNode):
            return ""
        return str(node.value.format(*children) if children else node.value)


def print_program(root: Node) -> Program:
    if isinstance(root, ConstantNode):
        return Program(_constant(root.value, root.code), root.code)
    nodes = nodes_of(root)
    printer = _Printer(nodes)
    depths: dict[int, int] = {}
    uses = Counter(id(child) for node in nodes for child in node.children)
    is_numexprs = True
    for node in nodes:
        text = printer.text(node)
        depth = max((depths[id(child)] + 1 for child in node.children), default=0)
        is_value = node.astType not in ("part", "unpacking")
        if is_value and depth and (uses[id(node)] > 1 or depth > _DEEPEST):
            text, depth = printer.named(text), 0
        printer.texts[id(node)], depths[id(node)] = text, depth
        reduces = isinstance(node, OpNode) and node.value in _kinds.REDUCTIONS
        is_numexprs &= node.astType in ("op", "variable", "constant", "raw")
        is_numexprs &= node is root or not reduces
    text = "; ".join([*printer.statements, printer.texts[id(root)]])
    code = root.code if is_numexprs else "n"
    if reduces and root.children[1].astType == "raw":
        return Program(text, code, True, ast.literal_eval(root.children[1].value))
    return Program(text, code)
