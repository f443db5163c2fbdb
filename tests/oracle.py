"""Slow, obvious answers by enumeration, and the awkward problems to check against them."""

import itertools
import math
from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import orth
from scipy.optimize import linprog
from scipy.stats import norm

FLAWS = ("none", "twins", "sum", "constant", "dummies", "scales", "offset", "near twins", "counts", "zeros", "repeats")


def flawed(flaw, seed=0, n=24, m=7):
    """A small problem with one of the features that trip searches up."""
    rng = np.random.default_rng([seed, FLAWS.index(flaw)])
    X = rng.normal(size=(n, m)) + rng.uniform(0, 2) * rng.normal(size=(n, 1))
    y = X @ (rng.normal(size=m) * (rng.random(m) < 0.5)) + rng.standard_t(4, n)
    a, b, c, d = rng.permutation(m)[:4]
    match flaw:
        case "twins":
            X[:, a], X[:, c] = X[:, b], 1 - 2 * X[:, d]
        case "sum":
            X[:, a] = X[:, b] - 2 * X[:, c]
            y = y + X[:, a]
        case "constant":
            X[:, a], X[:, b] = 0.3, 0.0
        case "dummies":
            X[:, [a, b, c]] = np.eye(3)[np.arange(n) % 3]
            y = y + 3 * X[:, a]
        case "scales":
            X, y = X * 10.0 ** rng.integers(-9, 10, m), y * 10.0 ** rng.integers(-9, 10)
        case "offset":
            X, y = X + 1e5, y - 1e5
        case "near twins":
            difference = rng.normal(size=n)
            X[:, a], y = X[:, b] + 1e-6 * difference, y + 3 * difference
        case "counts":
            X, y = np.round(X), np.round(y)
        case "zeros":
            X, y = (X > 0.5) * 1.0, np.where(np.arange(n) % 4, 0.0, 1 + np.round(np.abs(y)))
        case "repeats":
            X[n // 2 :], y[n // 2 :] = X[: n - n // 2], y[: n - n // 2]
    return X, y


def with_categoricals(seed, m=16):
    """Return X, y and the terms' starts. Categoricals are related and uneven, and some share their last level."""
    rng = np.random.default_rng(seed)
    n, blocks = rng.integers(40, 200), []
    hidden, lacking = rng.normal(size=n), rng.random(n) < 0.15
    while (room := m - sum(block.shape[1] for block in blocks)) > 0:
        width, values = min(rng.choice([1, 1, 1, 2, 3, 4]), room), rng.uniform(0, 2) * hidden + rng.normal(size=n)
        codes = np.digitize(values, np.quantile(values, np.sort(rng.uniform(0.03, 0.97, width))))
        if rng.random() < 0.4:
            codes = np.where(lacking, width, np.minimum(codes, width - 1))
        blocks.append(values[:, None] if width == 1 else np.eye(width + 1)[codes, 1:])
    y = sum(block @ rng.normal(size=block.shape[1]) * rng.choice([0, 0.3, 1]) for block in blocks) + rng.normal(size=n)
    return np.hstack(blocks), y, np.cumsum([0, *(block.shape[1] for block in blocks)])


@dataclass
class Oracle:
    """Takes the arguments of `select` that define a problem, on arrays."""

    X: np.ndarray
    y: np.ndarray
    loss: str = "squared"
    quantile: float | None = None
    weights: np.ndarray | None = None
    intercept: bool = True
    include: tuple = ()
    together: tuple = ()
    requires: dict = field(default_factory=dict)
    at_most_one: tuple = ()

    def __post_init__(self):
        self.w = np.ones(len(self.y)) if self.weights is None else np.asarray(self.weights, float)
        self.X, self.y, self.w = self.X[self.w > 0], self.y[self.w > 0], self.w[self.w > 0]
        self.n, self.m = self.X.shape

    def fit(self, subset):
        """Return the least loss on these columns, and their rank."""
        A, y = self.X[:, list(subset)], self.y
        if self.intercept:
            A, y = np.column_stack([np.ones(self.n), A - A[0]]), y - y[0]
        scale = np.sqrt(self.w) if self.loss == "squared" else self.w
        A, y = A[:, A.any(axis=0)] * scale[:, None], y * scale
        basis = orth(A / np.linalg.norm(A, axis=0), rcond=1e-11) if A.size else A
        residual, rank = y - basis @ (basis.T @ y), basis.shape[1] - self.intercept
        length = np.linalg.norm(residual)
        if length <= 1e-12 * np.linalg.norm(self.y * scale):
            return 0.0, rank
        if self.loss == "squared":
            return length**2, rank
        slopes = (-1, 1) if self.loss == "absolute" else (self.quantile - 1, self.quantile)
        dual = linprog(-residual / length, A_eq=basis.T, b_eq=np.zeros(basis.shape[1]), bounds=slopes)
        return -dual.fun * length, rank

    def allows(self, subset):
        chosen = set(subset)
        return (
            chosen >= set(self.include)
            and all(len(chosen & set(group)) in (0, len(group)) for group in self.together)
            and all(chosen >= set(needs) for column, needs in self.requires.items() if column in chosen)
            and all(len(chosen & set(rivals)) <= 1 for rivals in self.at_most_one)
        )

    def fits(self, max_size=None):
        """Map each allowed subset to its loss and rank, but for those that merely pad another."""
        largest = min(self.n - 2, self.m if max_size is None else max_size)
        is_free = not (self.include or self.together or self.requires)
        counts = range((min(largest, self.m) if is_free else self.m) + 1)
        subsets = [s for k in counts for s in itertools.combinations(range(self.m), k) if self.allows(s)]
        fits = {subset: self.fit(subset) for subset in subsets}

        def pads(subset, rank):
            smaller = (s for k in range(rank, len(subset)) for s in itertools.combinations(subset, k))
            return any(s in fits and fits[s][1] == rank for s in smaller)

        return {s: (loss, rank) for s, (loss, rank) in fits.items() if rank <= largest and not pads(s, rank)}

    def score(self, criterion, loss, p):
        n, q, squared = self.n, p + self.intercept, self.loss == "squared"
        tau = self.quantile or 0.5
        if criterion in ("mse", "mae"):
            return loss / (n - q)
        if criterion in ("mse_a", "mae_a"):
            about = self.y - self.intercept * np.average(self.y, weights=self.w)
            check = np.abs(about) if self.loss == "absolute" else np.maximum(tau * about, (tau - 1) * about)
            return (loss + p * (self.w @ (about**2 if squared else check)) / (n - 1) / (n - 2)) / (n - q)
        if criterion == "cp":
            full, rank = self.fit(range(self.m))
            return loss / full * (n - rank - self.intercept) - n + 2 * q
        k = q + squared
        if criterion == "aicc" and n - k - 1 <= 0:
            return math.inf
        if loss == 0:
            return -math.inf
        if squared:
            deviance = n * (math.log(2 * math.pi * loss / n) + 1) - np.log(self.w).sum()
        else:
            spread = 0.5 if self.loss == "absolute" else tau * (1 - tau)
            deviance = 2 * n * (math.log(loss / n / spread) + 1) - 2 * np.log(self.w).sum()
        match criterion:
            case "aic":
                return deviance + 2 * k
            case "aicc":
                return deviance + 2 * k + 2 * k * (k + 1) / (n - k - 1)
            case "bic":
                return deviance + k * math.log(n)
            case "ebic":
                return deviance + k * math.log(n) + 2 * math.log(math.comb(self.m, p))
        inflation = 1 if squared else tau * (1 - tau) / norm.pdf(norm.ppf(tau)) ** 2
        return deviance + inflation * p * max(math.log(n), 2 * math.log(self.m)) * n / (n - q)


def chosen(selection):
    return tuple(np.flatnonzero(selection.support).tolist())


def every_squared_fit(X, y):
    """Return the loss and rank of all 2^m subsets, indexed by bit mask. Fast enough for m = 20, if X is not extreme."""
    Z = np.column_stack([X, y])
    Z = Z - Z.mean(axis=0)
    lengths = np.maximum(np.linalg.norm(Z, axis=0), 1e-100)
    grams, ranks = (Z.T @ Z / np.outer(lengths, lengths))[None], np.zeros(1, int)
    for _ in range(X.shape[1]):
        pivots, edges, rest = grams[:, :1, :1], grams[:, 1:, :1], grams[:, 1:, 1:]
        swept = rest - edges * edges.transpose(0, 2, 1) / np.where(pivots > 1e-10, pivots, np.inf)
        grams, ranks = np.concatenate([rest, swept]), np.concatenate([ranks, ranks + (pivots.ravel() > 1e-10)])
    return grams.ravel() * lengths[-1] ** 2, ranks


def squared_subsets(X, y, starts):
    """Return the masks over terms, losses and ranks of the subsets in which every term adds rank."""
    losses, ranks = every_squared_fit(X, y)
    masks, columns = np.arange(1 << (len(starts) - 1)), 0
    for term, (begin, end) in enumerate(itertools.pairwise(starts)):
        columns = columns + (masks >> term & 1) * ((1 << end) - (1 << begin))
    losses, ranks, needed = losses[columns], ranks[columns], np.ones(len(masks), bool)
    for term in range(len(starts) - 1):
        needed &= (masks >> term & 1 == 0) | (ranks[masks & ~(1 << term)] < ranks)
    return masks[needed], losses[needed], ranks[needed]
