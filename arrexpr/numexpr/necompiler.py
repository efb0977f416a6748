"""The names of `numexpr.necompiler` that other libraries use, PyTables above all."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from arrexpr.numexpr import _kinds, _printing
from arrexpr.numexpr._compiled import NumExpr, disassemble, getContext, stringToExpression
from arrexpr.numexpr._evaluation import evaluate, re_evaluate, validate
from arrexpr.numexpr._nodes import ExpressionNode, OpNode

__all__ = [
    "NumExpr",
    "disassemble",
    "double",
    "evaluate",
    "expressionToAST",
    "getContext",
    "getExprNames",
    "getType",
    "int_",
    "long_",
    "re_evaluate",
    "stringToExpression",
    "typeCompileAst",
    "typecode_to_kind",
    "validate",
]

int_, long_, double = np.int32, np.int64, np.float64
typecode_to_kind = _kinds.NAMES | {"s": "str"}


def getType(a: Any) -> type:
    """The type to declare in a signature for `a`, which is anything with a dtype."""
    if (code := _kinds.code_of(a.dtype)) == "n":
        raise ValueError(f"a signature cannot hold the unknown type {a.dtype.name}")
    return _kinds.TYPES[code]


def getExprNames(
    text: str, context: Mapping[str, Any], sanitize: bool = True
) -> tuple[list[str], bool]:
    """The operands' names in order, and whether the formula uses Intel's VML, which none does."""
    return list(_printing.variables_of(stringToExpression(text, {}, context))), False


def expressionToAST(ex: ExpressionNode) -> ExpressionNode:
    """numexpr has a second kind of tree for compiling. Here the nodes serve for both."""
    return ex


def typeCompileAst(ast: ExpressionNode) -> ExpressionNode:
    """Raises NotImplementedError if an operation does not exist for its arguments' kinds."""
    for node in _printing.nodes_of(ast):
        if isinstance(node, OpNode):
            _printing.argument_codes(node)
    return ast
