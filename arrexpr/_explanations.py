"""What `explain` says of a text with `for`, `while` or `if`."""

import re
from collections.abc import Iterable
from typing import TypeAlias

_HEADER = re.compile(rb"(for|while) (?!\(.*;)")

# A place in the text, in bytes; the name of the loop's index, if it has one; and how it runs.
LoopNote: TypeAlias = tuple[int, str | None, str]


def remarks_by_line(text: bytes, loops: Iterable[LoopNote]) -> dict[int, list[str]]:
    """Lines count from 1."""
    remarks: dict[int, list[str]] = {}
    for position, index, how in loops:
        is_header = _HEADER.match(text, position)
        remark = how if is_header else f"over {index or 'its elements'}: {how}"
        own = remarks.setdefault(text.count(b"\n", 0, position) + 1, [])
        own += [remark] * (remark not in own)
    return remarks


def describe_loops(text: bytes, loops: list[LoopNote], isa: str, is_emitted: bool) -> str:
    text = text.replace(b"\0", b"\n")  # which ends each part of a kernel in C syntax
    lines = text.split(b"\n")
    made = [f"instruction set: {isa}, machine code {'on' if is_emitted else 'off'}"]
    for line, remarks in sorted(remarks_by_line(text, loops).items()):
        made += [f"line {line}: {lines[line - 1].decode().strip()}"]
        made += [f"    {remark}" for remark in remarks]
    return "\n".join(made)
