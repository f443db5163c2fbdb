"""Averages by visiting every subset, with a singular value decomposition for each."""

import functools
import itertools
import math
from dataclasses import dataclass, field

import numpy as np
from scipy.special import logsumexp


@dataclass
class Everything:
    """Terms go by position. Without `criterion` the weights are Zellner's, and `misfit` stands for another loss."""

    X: np.ndarray
    y: np.ndarray
    starts: np.ndarray | None = None
    g: float | None = None
    criterion: str | None = None
    model_prior: str = "beta_binomial"
    include: tuple = ()
    requires: dict = field(default_factory=dict)
    at_most_one: tuple = ()
    max_size: float = math.inf
    weights: np.ndarray | None = None
    misfit: object = None

    def __post_init__(self):
        self.starts = np.arange(self.X.shape[1] + 1) if self.starts is None else self.starts
        self.terms = range(len(self.starts) - 1)
        w = np.ones(len(self.y)) if self.weights is None else self.weights
        self._A, self._b = (((v - np.average(v, axis=0, weights=w)).T * np.sqrt(w)).T for v in (self.X, self.y))
        self._A = self._A * (np.ptp(self.X, axis=0) > 0) / np.maximum(np.linalg.norm(self._A, axis=0), 1e-300)
        self.fit = functools.cache(self._fit)

    @property
    def keywords(self):
        """Those of `average` for the same problem."""
        firsts = self.starts.tolist()
        shared = {name: getattr(self, name) for name in ("g", "criterion", "model_prior", "weights")}
        return shared | {
            "together": [list(range(a, b)) for a, b in itertools.pairwise(firsts) if b > a + 1],
            "include": [firsts[term] for term in self.include],
            "requires": {firsts[term]: [firsts[need] for need in needs] for term, needs in self.requires.items()},
            "at_most_one": [[firsts[term] for term in rivals] for rivals in self.at_most_one],
            "max_size": None if self.max_size == math.inf else self.max_size,
        }

    def columns(self, subset):
        return [j for term in subset for j in range(self.starts[term], self.starts[term + 1])]

    def _fit(self, subset):
        U, singular, _ = np.linalg.svd(self._A[:, self.columns(subset)], full_matrices=False)
        U = U[:, singular > 1e-9]
        return float(((self._b - U @ (U.T @ self._b)) ** 2).sum()), U.shape[1]

    def allows(self, subset):
        has_needs = all(set(self.requires.get(term, ())) <= set(subset) for term in subset)
        has_rivals = any(len(set(rivals) & set(subset)) > 1 for rivals in self.at_most_one)
        return has_needs and set(self.include) <= set(subset) and not has_rivals

    @functools.cached_property
    def log_weights(self):
        n, found = len(self.y), {}
        allowed = [
            s for k in range(len(self.terms) + 1) for s in itertools.combinations(self.terms, k) if self.allows(s)
        ]
        forced = len(allowed[0])
        for subset in allowed:
            loss, size = self.fit(subset)
            smaller = [tuple(term for term in subset if term != spared) for spared in subset]
            if size > min(self.max_size, n - 2) or any(self.allows(s) and self.fit(s)[1] == size for s in smaller):
                continue
            if self.criterion is None:
                g = self.g or n
                value = -size / 2 * math.log(1 + g) - (n - 1) / 2 * math.log(1 + g * loss / self.fit(())[0])
            else:
                misfit = self.misfit(self.columns(subset)) if self.misfit else n * math.log(loss)
                value = -(misfit + size * {"aic": 2, "bic": math.log(n)}[self.criterion]) / 2
            ways = math.comb(len(self.terms) - forced, len(subset) - forced)
            found[subset] = value - math.log(ways) * (self.model_prior == "beta_binomial")
        return found

    @property
    def log_total(self):
        return logsumexp(list(self.log_weights.values()))

    @functools.cached_property
    def chances(self):
        total = self.log_total
        return {subset: math.exp(value - total) for subset, value in self.log_weights.items()}

    @property
    def inclusion(self):
        return np.array([sum(p for subset, p in self.chances.items() if term in subset) for term in self.terms])

    def inclusion_in(self, found):
        inclusion = found.inclusion
        return np.array([inclusion[first] for first in self.starts[:-1].tolist()])
