"""Notice when a criterion has spent many columns on the last trace of a target that has almost no noise."""

import numpy as np

from subsetopt.core.outcome import Fit, Simpler
from subsetopt.families.linear.fitter import LinearFitter

_NEARLY_ALL = 1e-4  # of the empty model's loss may be left, under squared loss
_SIZES = range(6, 151)  # a smaller answer needs no pointer, and a larger one would take too long
_MAX_CELLS = 1_000_000


def far_smaller(fitter: LinearFitter, fit: Fit) -> Simpler | None:
    """Return a part of the answer, of at most half its size, that leaves almost none of the loss.

    Backward elimination by least squares looks for it, and only after an answer that itself leaves almost none.
    """
    if fit.size not in _SIZES or fitter.problem.ridge or fitter.geometry.columns.shape[1] * fit.size > _MAX_CELLS:
        return None
    allowed = _NEARLY_ALL ** (fitter.power / 2) * fitter.null_loss
    if fit.loss > allowed or len(fit.coef) > fit.size:
        return None
    problem, rules, subset = fitter.problem, fitter.problem.rules, fit.subset
    factor = np.transpose(fitter.geometry.columns[np.append(problem.columns_of(subset), -1)])
    while True:
        factor, terms = np.asarray(np.linalg.qr(factor, mode="r")), problem.term_of_column[problem.columns_of(subset)]
        if not np.diag(factor)[:-1].all():
            return None
        inverse = np.linalg.inv(factor[:-1, :-1])
        costs = np.bincount(terms, (inverse @ factor[:-1, -1]) ** 2 / (inverse**2).sum(axis=1))
        cheapest_first = sorted(subset, key=costs.__getitem__)
        smaller = next(filter(rules.allows, (rules.removing(subset, [term]) for term in cheapest_first)), None)
        if not smaller or factor[-1, -1] ** 2 + costs[list(set(subset) - set(smaller))].sum() > _NEARLY_ALL:
            break
        subset, factor = smaller, factor[:, np.append(np.isin(terms, smaller), True)]
    if 2 * len(terms) > fit.size or (simpler := fitter.fit(subset)).loss > allowed:
        return None
    return Simpler(subset, simpler.loss / fitter.null_loss)
