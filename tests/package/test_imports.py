"""The package's modules import each other without a circle, even inside functions."""

import ast
import graphlib
from pathlib import Path

import arrexpr

ROOT = Path(arrexpr.__file__).parent


def test_the_modules_are_in_no_circle_of_imports():
    paths = {
        ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for path in ROOT.rglob("*.py")
    }
    modules, imports = {*paths, "arrexpr._core"}, {}
    for name, path in paths.items():
        nodes = [it for it in ast.walk(ast.parse(path.read_text())) if type(it) is ast.ImportFrom]
        # `from arrexpr import _core` names a module, not the package's front page.
        imports[name] = {
            f"{node.module}.{it.name}" if f"{node.module}.{it.name}" in modules else node.module
            for node in nodes
            for it in node.names
        } - {"arrexpr"}
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("arrexpr._operands") < order.index("arrexpr._libraries.pandas")
