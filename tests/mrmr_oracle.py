"""Slow, obvious mRMR answers."""

import itertools

import numpy as np
from oracle import Oracle


def scores_of(association, size, weight=1.0, allows=lambda subset: True):
    """Map each allowed subset to its score. The target is the last row and column of `association`."""
    shared = association - np.diag(np.diag(association))
    subsets = filter(allows, itertools.combinations(range(len(association) - 1), size))
    return {s: association[-1, s].sum() / size - weight * shared[np.ix_(s, s)].sum() / size**2 for s in subsets}


def correlation_scores(X, y, size, weight=1.0, **problem):
    """The same under Pearson's correlation, without the constant columns."""
    oracle, constant = Oracle(X, y, **problem), set(np.flatnonzero(np.ptp(X, axis=0) == 0))
    covariance = np.cov(np.c_[oracle.X, oracle.y].T, aweights=oracle.w)
    lengths = np.sqrt(np.diag(covariance)).clip(min=1e-300)
    association = np.abs(covariance / lengths / lengths[:, None])
    return scores_of(association, size, weight, lambda subset: constant.isdisjoint(subset) and oracle.allows(subset))


def least_losses(scores, loss_of, slacks):
    """For each slack, the sorted losses of the subsets that it admits."""
    best, losses = max(scores.values()), {subset: loss_of(subset) for subset in scores}
    return [sorted(losses[s] for s in scores if scores[s] >= best - slack * abs(best) - 1e-12) for slack in slacks]
