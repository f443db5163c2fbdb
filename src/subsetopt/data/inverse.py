"""Undo the transform of a target, such as `log(price + 1)`, one operation at a time from the outside."""

import ast
from collections.abc import Callable
from typing import Any

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.core.errors import InputError
from subsetopt.data.expression import Expression, State, column_in, columns_in, constant_in, parse

Step = Callable[[Floats], Floats]


def _root(power: float) -> Step:
    """The target was not negative, so a negative prediction of its power stands for zero."""
    return lambda values: np.maximum(values, 0) ** (1 / power)


_FUNCTIONS: dict[str, Step] = {
    "I": np.asarray,
    "log": np.exp,
    "log1p": np.expm1,
    "log2": np.exp2,
    "log10": lambda values: 10.0**values,
    "sqrt": _root(0.5),
    "cbrt": lambda values: values**3,
    "arcsinh": np.sinh,
}


def inverse_of(transform: Expression) -> Step:
    node, steps = parse(transform.code), []
    while column_in(ast.unparse(node)) is None:
        if (found := _outermost(node, transform.state)) is None:
            raise InputError(
                f"The target {transform.code!r} cannot be undone. What can is a log, a root, arcsinh, center or "
                "scale of one column, and sums or products with constants."
            )
        step, node = found
        steps.append(step)

    def undo(values: Floats) -> Floats:
        for step in steps:
            values = step(values)
        return values

    return undo


def _outermost(node: ast.expr, state: State) -> tuple[Step, ast.expr] | None:
    """Return the inverse of the node's own operation, and the operand that holds the column."""
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name), args=[inner, *_]):
            if name in ("center", "scale"):
                learned = state[ast.unparse(node)]
                scale, centre = learned.get("scale") or 1.0, learned.get("center") or 0.0
                return (lambda values: values * scale + centre), inner
            return (_FUNCTIONS[name], inner) if name in _FUNCTIONS else None
        case ast.UnaryOp(op=ast.USub(), operand=inner):
            return np.negative, inner
        case ast.BinOp(left=inner, op=op, right=other) if _is_constant(other):
            return _arithmetic(op, other, inner)
        case ast.BinOp(left=other, op=ast.Add() | ast.Mult() as op, right=inner) if _is_constant(other):
            return _arithmetic(op, other, inner)
    return None


def _is_constant(node: ast.expr) -> bool:
    return not columns_in(ast.unparse(node))


def _arithmetic(op: ast.operator, constant: ast.expr, inner: ast.expr) -> tuple[Step, ast.expr] | None:
    value = constant_in(ast.unparse(constant))
    if isinstance(op, ast.Pow):
        return (_root(value), inner) if 0 < value < 1 else None
    opposites: dict[type, Any] = {ast.Add: np.subtract, ast.Sub: np.add, ast.Mult: np.divide, ast.Div: np.multiply}
    return (lambda values: opposites[type(op)](values, value), inner) if type(op) in opposites else None
