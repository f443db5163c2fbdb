"""The transforms of a formula, such as `log(area)` or `poly(age, 3)`.

formulaic would run them as Python. Here a fixed vocabulary is interpreted instead, so a saved model can hold no code.
"""

import ast
import copy
import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.core.errors import InputError, nearest
from subsetopt.data.factors import Number, Unknown
from subsetopt.data.limits import MAX_BASIS_COLUMNS
from subsetopt.data.table import Table

State = dict[str, dict[Any, Any]]
"""What each learning transform took from the training rows, by its text."""

_UNARY = "log log2 log10 log1p exp exp2 expm1 sqrt cbrt square abs sign floor ceil sin cos tan tanh arcsinh"
FUNCTIONS: dict[str, tuple[Any, int]] = {
    **{name: (getattr(np, name), 1) for name in _UNARY.split()},
    **{name: (getattr(np, name), 2) for name in ("minimum", "maximum", "power")},
    **{name: (getattr(np, name), 3) for name in ("where", "clip")},
    "I": (np.asarray, 1),
}
LEARNING_TRANSFORMS = ("center", "scale", "poly", "bs", "cr", "cc")
_NOT_PYTHON = re.compile(r"""('[^']*'|"[^"]*")|`([^`]*)`|\b(TRUE|FALSE)\b""")  # backticks, and R's truth values
_OPERATORS: dict[type, Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Invert: np.logical_not,
    ast.BitAnd: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}


@dataclass(frozen=True)
class Expression:
    """A transform of the numeric columns `sources` into `width` columns, followed by the sources' gap indicators."""

    code: str
    sources: tuple[Number, ...]
    state: State
    width: int

    @classmethod
    def learn(cls, code: str, sources: tuple[Number, ...], table: Table) -> "Expression":
        state: State = {}
        width = _compute(code, {str(source.column): source.encode(table) for source in sources}, state).shape[1]
        return cls(code, sources, state, width)

    @property
    def inputs(self) -> tuple[Hashable, ...]:
        return tuple(source.column for source in self.sources)

    @property
    def labels(self) -> list[Hashable]:
        own = [self.code] if self.width == 1 else [f"{self.code}[{k + 1}]" for k in range(self.width)]
        return [*own, *(f"{self.code}[{source.column} missing]" for source in self.sources if source.indicator)]

    def encode(self, table: Table, unknown: Unknown = "raise") -> Floats:
        blocks = {str(source.column): source.encode(table) for source in self.sources}
        values = _compute(self.code, blocks, copy.deepcopy(self.state))
        if values.shape[1] != self.width:
            raise InputError(f"{self.code!r} gives {values.shape[1]} columns, but gave {self.width} in training.")
        finite = np.isfinite(values).all(axis=1)
        if not finite.all():
            raise InputError(
                f"{self.code!r} is not a finite number in {table.row_name(int(finite.argmin()))}. "
                "Change the transform or remove that row."
            )
        return np.hstack([values, *(block[:, 1:] for block in blocks.values())])


def columns_in(code: str) -> list[str]:
    """Return the columns that a transform reads. Anything outside the vocabulary is refused."""
    return list(dict.fromkeys(_columns(parse(code))))


def lag_in(code: str) -> str | None:
    """Return the name of the lag's column if the code is just a lag."""
    match parse(code):
        case ast.Call(func=ast.Name(id="lag")) as call:
            return _lag(call)
    return None


def categorical_in(code: str) -> str | None:
    """Return x if the code is `C(x)`."""
    match parse(code):
        case ast.Call(func=ast.Name(id="C"), args=[argument], keywords=[]):
            return _column(argument)
    return None


def arguments_in(code: str, function: str, parameters: tuple[str, ...] = ()) -> list[str] | None:
    """Return the code of each argument if the code is a call of this function, such as `Surv(time, status == 2)`."""
    match parse(code):
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=keywords) if name == function:
            named = {keyword.arg: keyword.value for keyword in keywords}
            arguments = arguments + [named.pop(each) for each in parameters[len(arguments) :] if each in named]
            return None if named else [ast.unparse(each) for each in arguments]
    return None


def column_in(code: str) -> str | None:
    """Return x if the code is nothing but the column x."""
    return _column(parse(code))


def constant_in(code: str) -> float:
    """Return the value of code that reads no column."""
    return float(_evaluate(parse(code), {}, {}))


def parse(code: str) -> ast.expr:
    try:
        return ast.parse(_NOT_PYTHON.sub(_in_python, code), mode="eval").body
    except (SyntaxError, RecursionError) as error:
        raise InputError(f"{code!r} in the formula cannot be read: {error}.") from error


def _in_python(found: re.Match[str]) -> str:
    quoted, name, truth = found.groups()
    return quoted or (truth.title() if truth else f"Q({name!r})")


def _column(node: ast.expr) -> str | None:
    match node:
        case ast.Name(id=name) | ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=str(name))]):
            return name
        case ast.Call(func=ast.Name(id="lag")):
            return _lag(node)
    return None


def _lag(call: ast.Call) -> str:
    """Return the name of the column that holds a lag."""
    match [*call.args, *(keyword.value for keyword in call.keywords if keyword.arg == "k"), ast.Constant(1)]:
        case [source, ast.Constant(value=int(k)), *rest] if len(rest) + 1 == len(call.args) + len(call.keywords):
            if k > 0 and (column := _column(source)) is not None and not column.startswith("lag("):
                return lag_name(column, k)
    raise InputError(
        f"A formula cannot use {ast.unparse(call)!r}. lag() takes a column and a number of periods from 1 up, and "
        "transforms go around it, as in log(lag(x, 2))."
    )


def lag_name(column: str, k: int) -> str:
    return f"lag({column}, {k})" if column.isidentifier() else f"lag(`{column}`, {k})"


def _parts(node: ast.expr) -> tuple[Any, list[ast.expr]]:
    """Return a node's function (by name, if it learns) and its numeric operands. This is the whole vocabulary."""
    match node:
        case ast.Constant(value=int(number) | float(number)):
            return lambda: number, []
        case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)], [operand]
        case ast.BinOp(left=a, op=op, right=b) | ast.Compare(left=a, ops=[op], comparators=[b]) if (
            type(op) in _OPERATORS
        ):
            return _OPERATORS[type(op)], [a, b]
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(value=ast.Name(id="np"), attr=name), args=arguments):
            if name in LEARNING_TRANSFORMS and arguments:
                return name, arguments[:1]
            if name in FUNCTIONS and len(arguments) == FUNCTIONS[name][1] and not node.keywords:
                return FUNCTIONS[name][0], arguments
    known = [*FUNCTIONS, *LEARNING_TRANSFORMS]
    raise InputError(
        f"A formula cannot use {ast.unparse(node)!r}.{_hint(node, known)} It can use C(column), lag(column, k), "
        f"and on numbers: arithmetic, comparisons, {', '.join(known)}. Compute anything else as a column."
    )


def _hint(node: ast.expr, known: list[str]) -> str:
    if isinstance(node, ast.Attribute):
        return f" If that is a column, write it as `{ast.unparse(node)}`."
    name = ast.unparse(node.func).removeprefix("np.") if isinstance(node, ast.Call) else ""
    return "" if name in ("C", *known) else nearest("C" if name.endswith("factor") else name, ["C", *known])


def _columns(node: ast.expr) -> list[str]:
    column = _column(node)
    return [column] if column is not None else [name for operand in _parts(node)[1] for name in _columns(operand)]


def _compute(code: str, blocks: Mapping[str, Floats], state: State) -> Floats:
    try:
        with np.errstate(all="ignore"):
            values = _evaluate(parse(code), blocks, state)
        return values[:, None] if values.ndim == 1 else values
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{code!r} cannot be computed: {error}") from error


def _evaluate(node: ast.expr, blocks: Mapping[str, Floats], state: State) -> Floats:
    column = _column(node)
    if column is not None:
        return blocks[column][:, 0]
    function, operands = _parts(node)
    values = [_evaluate(operand, blocks, state) for operand in operands]
    if isinstance(node, ast.Call) and isinstance(function, str):
        return _transform(function, node, values[0], state.setdefault(ast.unparse(node), {}))
    return np.asarray(function(*values), np.float64)


def _transform(name: str, call: ast.Call, values: Floats, state: dict[Any, Any]) -> Floats:
    from formulaic.transforms import TRANSFORMS

    settings = [_setting(argument) for argument in call.args[1:]]
    keywords = {str(keyword.arg): _setting(keyword.value) for keyword in call.keywords}
    sizes = [*settings[:3], keywords.get("df"), keywords.get("degree")]
    if any(isinstance(size, int | float) and size > MAX_BASIS_COLUMNS for size in sizes):
        raise InputError(f"degrees and degrees of freedom are limited to {MAX_BASIS_COLUMNS}.")
    result = TRANSFORMS[name](values, *settings, _state=state, **keywords)
    return np.column_stack(list(result.values())) if isinstance(result, dict) else np.array(result, np.float64)


def _setting(node: ast.expr) -> Any:
    """A setting is never a column, so here R's T and F are truth values."""
    return node.id == "T" if isinstance(node, ast.Name) and node.id in ("T", "F") else ast.literal_eval(node)
