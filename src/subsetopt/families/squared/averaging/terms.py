"""What the sum and the sampler both need to know about the terms."""

from typing import NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Flags, Ints
from subsetopt.families.linear.fitter import LinearFitter
from subsetopt.kernels.compiler.jit import inlined
from subsetopt.kernels.tree import DROP, Implications


class Terms(NamedTuple):
    """A subset is padded if it could lose a term, within the constraints, and keep its rank. It then has no weight."""

    starts: Ints
    is_forced: Flags
    is_dependent: Flags  # it may have a part in a linear relation
    decides_padding: Flags  # it is dependent, or requires a term that is
    implications: Implications

    @classmethod
    def of(cls, fitter: LinearFitter) -> Self:
        problem, rules = fitter.problem, fitter.problem.rules
        every = np.arange(problem.n_terms)
        dependent = np.unique(problem.term_of_column[fitter.full.dependent]) if fitter.full.is_clear else every
        flags = (np.isin(every, terms) for terms in (rules.smallest, dependent, rules.needing(dependent.tolist())))
        return cls(problem.starts, next(flags), next(flags), next(flags), Implications.of(rules, problem.n_terms))


@inlined
def is_allowed(terms: Terms, states: Ints, decision: int) -> bool:
    """Say whether a subset still meets the constraints after this one decision."""
    if decision & 1 == DROP and terms.is_forced[decision >> 1]:
        return False
    rules = terms.implications
    for at in range(rules.starts[decision], rules.starts[decision + 1]):
        if states[rules.entailed[at] >> 1] != rules.entailed[at] & 1:
            return False
    return True
