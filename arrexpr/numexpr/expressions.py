"""The names of `numexpr.expressions`: formulas built from objects, as in `2 * E.a + E.b`."""

from arrexpr.numexpr._nodes import (
    ConstantNode,
    E,
    ExpressionNode,
    OpNode,
    VariableNode,
    functions,
)

__all__ = ["ConstantNode", "E", "ExpressionNode", "OpNode", "VariableNode", "functions"]
