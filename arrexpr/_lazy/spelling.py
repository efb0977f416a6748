"""A graph as text, for a lazy array's repr or for the engine."""

from collections import Counter
from typing import Any

import numpy as np

from arrexpr._core import Node, list_nodes

LONGEST_FORMULA = 200
_DEEPEST = 200  # brackets in one statement


def _spell_setting(value: object) -> str:
    if isinstance(value, slice):
        bounds = (value.start, value.stop, value.step)
        return ":".join("" if each is None else str(each) for each in bounds).removesuffix(":")
    if isinstance(value, np.ufunc):
        return value.__name__
    return str(value) if isinstance(value, np.dtype) else repr(value)


def _is_operator(name: str) -> bool:
    return not name[0].isalpha() or name in ("and", "or", "not", "in", "if")


def _spell_node(name: str, keywords: tuple[str, ...], parts: list[str], bare: list[str]) -> str:
    """`bare` are the arguments' texts, and `parts` the same with any brackets they need."""
    if name in ("list", "tuple"):
        items = ", ".join(bare)
        return f"[{items}]" if name == "list" else f"({items}{',' * (len(bare) == 1)})"
    if name == "if":
        return f"{parts[1]} if {parts[0]} else {parts[2]}"
    if _is_operator(name):
        return (
            f" {name} ".join(parts)
            if len(parts) == 2
            else name + " " * name.isalpha() + "".join(parts)
        )
    if name in ("subscript", "selection", "item"):
        return f"{parts[0]}[{', '.join(bare[1:]) or '()'}]"
    if name == "astype":
        return f"{parts[0]}.astype({bare[1]})"
    first = len(bare) - len(keywords)
    bare[first:] = [f"{keyword}={text}" for keyword, text in zip(keywords, bare[first:])]
    return f"{bare.pop(0) if name == 'ufunc' else name}({', '.join(bare)})"


def formula(root: Node) -> str:
    """The node as text, with arrays named x1, x2 and so on, and what is too long left out."""
    texts: list[str] = []
    bracketed: list[str] = []
    arrays = 0
    for node, arguments in list_nodes(root):
        is_operator = bool(arguments) and _is_operator(node.name)
        if node.is_leaf:
            arrays += node.dtype is not None
            text = _spell_setting(node.value) if node.dtype is None else f"x{arrays}"
        else:
            parts = [bracketed[each] for each in arguments]
            text = _spell_node(node.name, node.keywords, parts, [texts[each] for each in arguments])
        if len(text) > LONGEST_FORMULA:
            text = f"{text[: LONGEST_FORMULA // 4]} ... {text[-LONGEST_FORMULA // 4 :]}"
        texts.append(text)
        bracketed.append(f"({text})" if is_operator or text[0] == "-" else text)
    return texts[-1]


def statements(root: Node) -> tuple[str, dict[str, Any]]:
    """The node as a formula that `evaluate` takes, and its operands by name.

    What is used once stays in its place, so that a condition around it still guards it.
    """
    nodes = list_nodes(root)
    uses = Counter(each for _, arguments in nodes for each in arguments)
    operands: dict[str, Any] = {}
    lines: list[str] = []
    texts: list[str] = []
    depths: list[int] = []
    for number, (node, arguments) in enumerate(nodes):
        name, depth = f"_x{number}", 1 + max((depths[each] for each in arguments), default=0)
        bare = [texts[each] for each in arguments]
        if not node.is_leaf:
            parts = [text if text == "..." else f"({text})" for text in bare]
            text = _spell_node(node.name, node.keywords, parts, bare)
        elif node.name == "setting" and type(node.value) in (int, bool, tuple, slice, type(None)):
            text = _spell_setting(node.value)
        else:
            text, operands[name] = name, node.value
        if arguments and node.dtype is not None and (uses[number] > 1 or depth > _DEEPEST):
            lines.append(f"{name} = {text}")
            text, depth = name, 0
        texts.append(text)
        depths.append(depth)
    return "\n".join((*lines, texts[-1])), operands
