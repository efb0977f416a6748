"""The package's modules import each other without a circle, even inside functions."""

import ast
import graphlib
from pathlib import Path

import arrexpr

ROOT = Path(arrexpr.__file__).parent


def test_the_containers_are_in_no_circle_of_imports():
    imports = {}
    for path in ROOT.rglob("*.py"):
        name = ".".join(path.relative_to(ROOT.parent).with_suffix("").parts)
        nodes = [it for it in ast.walk(ast.parse(path.read_text())) if type(it) is ast.ImportFrom]
        # `from arrexpr import _core` names the extension, not the package's front page.
        imports[name.removesuffix(".__init__")] = {it.module for it in nodes} - {"arrexpr"}
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("arrexpr._operands") < order.index("arrexpr._containers.pandas")
