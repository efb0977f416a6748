"""Walks a formula's tree, as the engine has parsed it. Trees may be too deep to recurse over.

`_core.list_formula` gives each node after its children, with its kind and a detail:

    constant              its value
    name, numpy           the name, bare or after `np.`
    operator              its spelling; one child or two
    chain                 the first operand, then a `link` for each comparison, with its spelling
    member                `==` for `in`, and `!=` for `not in`
    conditional           condition, then, otherwise
    call                  the callee's kind (name, numpy or method) and name. A method's owner is
                          the first child, and each `keyword`, with its name, comes last
    attribute             its name
    astype                operand, type
    subscript             whether it has a comma; the operand, then each subscript
    slice, tuple, list    their items
    assign                the target's name, or a tuple of them; the value
    block                 the statements
"""

from typing import Any

from arrexpr._core import list_formula


def walk(text: str, visitor: object) -> Any:
    """Calls `visitor.visit_KIND(detail, *values of the children)`, and gives the last answer."""
    values: list[Any] = []
    for kind, detail, count, start, end in list_formula(text):
        first = len(values) - count
        try:
            values[first:] = [getattr(visitor, f"visit_{kind}")(detail, *values[first:])]
        except Exception as error:
            error.add_note(f"in the formula, at: {text.encode()[start:end].decode()[:200]}")
            raise
    return values[0]
