"""formulaic's operators, corrected where they differ from R's or lose a term without a word."""

import functools
import operator
from typing import Any

from formulaic.parser import DefaultOperatorResolver
from formulaic.parser.types import Operator, OrderedSet, Term

from subsetopt.core.errors import InputError


class Operators(DefaultOperatorResolver):
    """The operators of one formula.

    Attributes:
        absent: The terms that a minus sign was to remove, and did not find.
    """

    def __init__(self) -> None:
        super().__init__()
        self.absent: list[Term] = []

    @property
    def operators(self) -> list[Operator]:
        usual = {(each.symbol, each.arity): each for each in super().operators if not each.structural}

        def power(terms: Any, exponent: Any) -> Any:
            if len(terms) == 1 and (degree := str(*exponent)) != "1":
                raise InputError(
                    f"In a formula, a power crosses terms, so that of {str(*terms)!r} alone adds nothing. "
                    f"For arithmetic, write I({str(*terms).replace(':', '*')}**{degree})."
                )
            return usual["**", 2].to_terms(terms, exponent)

        ours = [
            Operator("-", arity=2, precedence=100, associativity="left", to_terms=self._without),
            Operator("-", arity=1, precedence=100, associativity="right", fixity="prefix", to_terms=self._negated),
            Operator("in", arity=2, precedence=250, associativity="left", to_terms=_nested),
            Operator("**", arity=2, precedence=500, associativity="right", to_terms=power),
        ]
        replaced = {each.symbol for each in ours}
        return [*ours, *(each for each in super().operators if each.symbol not in replaced)]

    def _without(self, terms: Any, removed: Any) -> Any:
        self.absent += [term for term in removed if term not in terms]
        return terms - removed

    def _negated(self, removed: Any) -> Any:
        return self._without(OrderedSet(), removed)


def _nested(terms: Any, parents: Any) -> Any:
    """`a %in% b` is the interaction alone, without b."""
    return OrderedSet(functools.reduce(operator.mul, parents, term) for term in terms)
