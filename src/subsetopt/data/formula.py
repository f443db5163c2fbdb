"""Read a model formula. formulaic parses it and expands its operators."""

import itertools
import math
import re
from collections.abc import Collection, Hashable
from typing import Any

from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.types import ASTNode, Factor, Term, Token

from subsetopt.core.errors import InputError
from subsetopt.core.options import Options
from subsetopt.core.wording import listing
from subsetopt.data.candidates import Candidates, Part
from subsetopt.data.expression import arguments_in, categorical_in, column_in, columns_in, lag_in
from subsetopt.data.limits import MAX_FORMULA_TERMS, MAX_INTERACTION_ORDER
from subsetopt.data.operators import Operators
from subsetopt.data.table import Table

_EXAMPLE = '"price ~ area * age + zone"'
_SURV = "Surv", ("time", "event")
_CARET = re.compile(r"""(`[^`]*`|'[^']*'|"[^"]*")|\^""")


def read_formula(table: Table, y: Any, target: int | None, side: Collection[int], options: Options) -> Candidates:
    """Offer the terms of the formula. `target` and `side` are the columns that the call names for those."""
    spare = [str(name) for j, name in enumerate(table.names) if j != target and j not in side]
    left, right, absent = _sides(options.formula, spare)
    if left is not None and y is not None:
        raise InputError("The target is given twice, in formula= and on its own. Remove one of them.")
    response, named = _response(left, table) if left is not None else (None if target is None else Part((target,)), {})
    if offsets := [code for term in right if (code := _offset(term)) is not None]:
        named["offset"] = _computed(" + ".join(f"({code})" for code in offsets) if offsets[1:] else offsets[0], table)
        right = [term for term in right if _offset(term) is None]
    _check_removals(absent, right, table)
    intercept = options.intercept and any(term.degree == 0 for term in right)
    right = [term for term in right if term.degree > 0]
    keys = {frozenset(_factors(term)): feature for feature, term in enumerate(right)}
    present: set[frozenset[Factor]] = {*(keys if options.hierarchy else ()), *([frozenset()] if intercept else [])}
    terms = [
        tuple(_part(factor, table)._replace(has_margin=key - {factor} in present) for factor in _factors(term))
        for term, key in zip(right, map(frozenset, map(_factors, right)), strict=True)
    ]
    hidden = set(response.positions if response else ())
    read = {j for parts in terms for part in parts for j in part.positions}
    for role, part in (("target", response), ("event", named.get("event"))):
        if part is not None and len(part.positions) == 1 and part.positions[0] in read:
            name = table.names[part.positions[0]]
            raise InputError(f"The {role} {name!r} is also a term of formula=. Remove it there.")
    positions = [j for j in range(len(table.names)) if j in read or j not in hidden]
    return Candidates(
        columns=[table.names[j] for j in positions] if hidden else table.names,
        positions=positions,
        names=[_name(term, table) for term in right],
        intercept=intercept,
        target=response,
        terms=terms,
        margins={feature: _margins(key, keys) for key, feature in keys.items() if len(key) > 1 and options.hierarchy},
        side=named,
    )


def _sides(formula: Any, spare: list[str]) -> tuple[list[Term] | None, list[Term], list[Term]]:
    """Return the terms on each side of the tilde, and those that a minus sign did not find.

    A dot stands for the `spare` columns that the left does not use.
    """
    if not isinstance(formula, str):
        raise InputError(f"formula= takes text, such as {_EXAMPLE}, not {formula!r}.")
    text = _CARET.sub(lambda found: found[1] or "**", formula)  # Python would read x^2 as a logical operator
    operators = Operators()
    parser = DefaultFormulaParser(operator_resolver=operators)
    try:
        nodes = _nodes(parser.get_ast(text))
        _check_expansion(nodes, len(spare))
        used = _read_on_the_left(nodes)
        context = {"__formulaic_variables_available__": [name for name in spare if name not in used]}
        parsed: Any = Formula(text, _parser=parser, _context=context)
    except (FormulaicError, SyntaxError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"The formula {formula!r} cannot be read: {cause}. An example is {_EXAMPLE}.") from error
    if "1" in spare and ("`1`" in formula or any(node.operator.symbol == "." for node in nodes)):
        raise InputError("A formula would take the column called 1 for the intercept. Give the columns other names.")
    if isinstance(parsed, SimpleFormula):
        return None, list(parsed), operators.absent
    sides = getattr(parsed, "lhs", None), getattr(parsed, "rhs", None)
    if not (isinstance(sides[0], SimpleFormula) and isinstance(sides[1], SimpleFormula)):
        raise InputError(f"The formula {formula!r} has several parts. It must have one, as in {_EXAMPLE}.")
    return list(sides[0]), list(sides[1]), operators.absent


def _read_on_the_left(nodes: list[ASTNode]) -> list[str]:
    """Return the columns in a transformed target. formulaic overlooks them inside scale() and its kind."""
    match nodes and (nodes[0].operator.symbol, list(nodes[0].args)):
        case "~", [Token(kind=Token.Kind.PYTHON) as left, _] if categorical_in(left.token) is None:
            return [name for code in arguments_in(left.token, *_SURV) or [left.token] for name in columns_in(code)]
    return []


def _check_removals(absent: list[Term], right: list[Term], table: Table) -> None:
    """Refuse a removal that misses its mark. One of columns that no term reads is harmless."""

    def columns(term: Term) -> set[int]:
        return {j for factor in _factors(term) for j in _part(factor, table).positions}

    for term in absent:
        if term.degree == 0:
            if any(each.degree == 0 for each in right):
                raise InputError("To remove the intercept, write - 1 at the end of formula=, outside any parentheses.")
            continue
        removed = columns(term)
        if kept := [str(each) for each in right if each.degree and columns(each) & removed]:
            raise InputError(
                f"formula= removes {str(term)!r}, which is not among the terms before it, and keeps {listing(kept)}. "
                "Remove a term as it is written, or name its column in exclude=."
            )


def _nodes(root: Any) -> list[ASTNode]:
    """Return a tree's operators, each before its operands."""
    nodes = [root] if isinstance(root, ASTNode) else []
    for node in nodes:  # not recursion: a sum of a thousand columns is a tree a thousand deep
        nodes += [argument for argument in node.args if isinstance(argument, ASTNode)]
    return nodes


def _check_expansion(nodes: list[ASTNode], dot: int) -> None:
    """Count the terms that formulaic would build, repeats included, and refuse too many before it starts."""
    counts: dict[int, int] = {}
    for node in reversed(nodes):
        counts[id(node)] = _term_count(node, [counts.get(id(argument), 1) for argument in node.args], dot)
        if counts[id(node)] > MAX_FORMULA_TERMS:
            raise InputError(
                f"The formula expands to over {MAX_FORMULA_TERMS:,} terms, counting repeats, which is the limit. "
                "Use fewer interactions."
            )


def _term_count(node: ASTNode, operands: list[int], dot: int) -> int:
    match node.operator.symbol, list(node.args):
        case ".", _:
            return dot
        case ":", _:
            return math.prod(operands)
        case "*", _:
            return math.prod(operands) + sum(operands)
        case "**", [_, power] if not isinstance(power, ASTNode) and str(power).isdecimal():
            return max(operands[0], 2) ** min(int(str(power)), 64)
        case "**", _:
            raise InputError("A power in a formula must be a whole number, as in (a + b + c) ** 2.")
    return sum(operands)


def _factors(term: Term) -> list[Factor]:
    if any(factor.eval_method is Factor.EvalMethod.LITERAL for factor in term.factors):
        raise InputError(f"The term {str(term)!r} of the formula holds a constant. Put arithmetic inside I(...).")
    if len(term.factors) > MAX_INTERACTION_ORDER:
        raise InputError(f"An interaction may join up to {MAX_INTERACTION_ORDER} factors, but {str(term)!r} has more.")
    return list(term.factors)


def _part(factor: Factor, table: Table) -> Part:
    if factor.eval_method is Factor.EvalMethod.LOOKUP:
        return Part((table.lookup.position(factor.expr, "formula="),))
    if (column := lag_in(factor.expr)) is not None:
        return Part((table.lookup.position(column, "formula="),))
    if (column := categorical_in(factor.expr)) is not None:
        return Part((table.lookup.position(column, "formula="),), declared=True)
    return _computed(factor.expr, table)._replace(code=factor.expr)


def _computed(code: str, table: Table) -> Part:
    positions = table.lookup.positions(columns_in(code), "formula=")
    if not positions:
        raise InputError(f"{code!r} in the formula uses no column. Remove it.")
    return Part(tuple(positions), code if column_in(code) is None else None)


def _arguments(term: Term, function: str, parameters: tuple[str, ...] = ()) -> list[str] | None:
    first, *others = term.factors
    return (
        None
        if others or first.eval_method is not Factor.EvalMethod.PYTHON
        else arguments_in(first.expr, function, parameters)
    )


def _offset(term: Term) -> str | None:
    arguments = _arguments(term, "offset")
    return arguments[0] if arguments and len(arguments) == 1 else None


def _response(left: list[Term], table: Table) -> tuple[Part, dict[str, Part]]:
    """Return the target, and the event if there is one."""
    if len(left) == 1 and (arguments := _arguments(left[0], *_SURV)) is not None:
        if len(arguments) != 2:
            raise InputError("Surv takes a time and an event, as in 'Surv(time, died) ~ .'. It takes no start times.")
        return _computed(arguments[0], table), {"event": _computed(arguments[1], table)}
    parts = [_part(factor, table) for term in left for factor in _factors(term)]
    if len(parts) != 1:
        raise InputError(f"The left side of formula= must be one target, as in {_EXAMPLE}.")
    return parts[0], {}


def _name(term: Term, table: Table) -> Hashable:
    first, *others = term.factors
    is_column = not others and first.eval_method is Factor.EvalMethod.LOOKUP
    return table.names[table.position(first.expr)] if is_column else ":".join(factor.expr for factor in term.factors)


def _margins(key: frozenset[Factor], keys: dict[frozenset[Factor], int]) -> tuple[int, ...]:
    smaller = (frozenset(some) for size in range(1, len(key)) for some in itertools.combinations(key, size))
    return tuple(sorted(keys[margin] for margin in smaller if margin in keys))
