"""A graph as text, for a lazy array's repr."""

import numpy as np

from arrexpr._core import Node, list_nodes

LONGEST_FORMULA = 200


def _spell_setting(value: object) -> str:
    if isinstance(value, slice):
        bounds = (value.start, value.stop, value.step)
        return ":".join("" if each is None else str(each) for each in bounds).removesuffix(":")
    if isinstance(value, np.ufunc):
        return value.__name__
    return str(value) if isinstance(value, np.dtype) else repr(value)


def _spell_node(name: str, keywords: tuple[str, ...], parts: list[str], bare: list[str]) -> str:
    """`bare` are the arguments' texts, and `parts` the same with any brackets they need."""
    if name in ("list", "tuple"):
        items = ", ".join(bare)
        return f"[{items}]" if name == "list" else f"({items}{',' * (len(bare) == 1)})"
    if not name[0].isalpha():
        return f" {name} ".join(parts) if len(parts) == 2 else name + "".join(parts)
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
        is_operator = bool(arguments) and not node.name[0].isalpha()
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
