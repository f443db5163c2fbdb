"""Searches under a ridge, against an enumeration that takes the penalty from its definition."""

import itertools
import warnings
from unittest import mock

import numpy as np
import pandas as pd
from oracle import FLAWS, Oracle, flawed
from scipy import sparse
from scipy.linalg import block_diag, orth

import subsetopt as so
from subsetopt.families.ridge import family

RIDGES = (1e-8, 1e-4, 0.02, 0.3, 5.0)


def ridge_fit(blocks, y, ridge, weights=None, intercept=True):
    """Return the least penalised loss, the size and the fitted values. Each feature is a block of columns."""
    w = np.ones(len(y)) if weights is None else weights

    def centred(A):
        A = A - A[0] * intercept
        return (A - np.average(A, axis=0, weights=w) * intercept) * np.sqrt(w)[:, None]

    varying = [A[:, A.any(axis=0)] for A in map(centred, blocks)]
    bases = [orth(A / np.linalg.norm(A, axis=0), rcond=1e-10) for A in varying if A.size]
    target = centred(y[:, None])[:, 0]
    if not bases:
        return target @ target, 0, y - target / np.sqrt(w)
    A = np.vstack([np.hstack(bases), np.sqrt(ridge) * block_diag(*bases)])  # the contributions themselves
    b = np.append(target, np.zeros(len(A) - len(y)))
    residuals = b - A @ np.linalg.lstsq(A, b, rcond=1e-15)[0]
    return residuals @ residuals, A.shape[1], y - residuals[: len(y)] / np.sqrt(w)


def draw(seed):
    """Return X, its features as blocks of columns, y, and the arguments that define the problem."""
    rng = np.random.default_rng(seed)
    n, m, flaw = rng.choice([7, 12, 40]).item(), rng.integers(5, 11).item(), FLAWS[rng.integers(len(FLAWS))]
    X, y = flawed(flaw, seed, n, m)
    problem = {"ridge": rng.choice(RIDGES).item(), "intercept": rng.random() < 0.8 or flaw == "offset"}
    if rng.random() < 0.3:
        problem["weights"] = rng.uniform(0.2, 5, n)
    a, b, c, d = rng.permutation(m)[:4].tolist()
    constraints = {"include": [a], "together": [[b, c]], "requires": {d: [b], a: [c]}, "at_most_one": [[a, d]]}
    problem |= {name: value for name, value in constraints.items() if rng.random() < 0.15}
    blocks = [X[:, [j]] for j in range(m)]
    if (kind := rng.random()) < 0.25 and n > 7:
        codes, X = rng.permutation(n) % 3, pd.DataFrame(X)
        X[d], blocks[d] = pd.Categorical(codes), np.eye(3)[codes]
        y = y + codes * y.std()
    elif kind > 0.75:
        X = sparse.csr_array(X)
    return X, blocks, y, problem


def every_fit(blocks, y, problem, largest):
    """Map each allowed subset to its loss and size, but for those that a constant column merely pads."""
    rules = {name: value for name, value in problem.items() if name != "ridge"}
    oracle, ridge = Oracle(np.zeros((len(y), len(blocks))), y, **rules), problem["ridge"]
    subsets = (
        s for k in range(min(largest + 2, len(blocks)) + 1) for s in itertools.combinations(range(len(blocks)), k)
    )
    sizes = [ridge_fit([block], y, ridge, oracle.w, oracle.intercept)[1] for block in blocks]
    allowed = {s: sum(sizes[j] for j in s) for s in filter(oracle.allows, subsets)}

    def pads(subset):
        parts = (s for k in range(len(subset)) for s in itertools.combinations(subset, k))
        return 0 in [sizes[j] for j in subset] and any(allowed.get(s) == allowed[subset] for s in parts)

    wanted = [s for s, size in allowed.items() if size <= largest and not pads(s)]
    return oracle, {s: ridge_fit([blocks[j] for j in s], y, ridge, oracle.w, oracle.intercept) for s in wanted}


def check(seed, method="auto"):
    """Three in four go through the engines for many columns."""
    X, blocks, y, problem = draw(seed)
    rng = np.random.default_rng([seed, 1])
    if np.ptp(y) == 0:
        return
    options = {
        "max_size": 4,
        "n_best": rng.choice([1, 3]).item(),
        "n_jobs": rng.integers(1, 3).item(),
        "method": method,
    }
    oracle, fits = every_fit(blocks, y, problem, 4)
    choices = [{}, {"FEW_COLUMNS": 0}, {"FEW_COLUMNS": 0}, {"FEW_COLUMNS": 0, "_TRIAL_SECONDS": 1e-5}][seed % 4]
    with mock.patch.multiple(family, **{"_TALL": 99} | choices), warnings.catch_warnings(action="ignore"):
        best = so.select(X, y, criterion=lambda loss, size, _: np.log(loss) + size / 10, **problem, **options)
        path = so.path(X, y, **problem, **options)
    assert set(path) == {size for _, size, _ in fits.values()}
    rankings = [(best, sorted(np.log(loss) + size / 10 for loss, size, _ in fits.values()), 2e-6)]
    for size, found in path.items():
        losses = sorted(loss for loss, own, _ in fits.values() if own == size)
        rankings.append((found, losses, 2e-6 * losses[0]))
    for found, values, rounding in rankings:
        assert len(found.runners_up) == min(options["n_best"], len(values)) - 1
        for selection, value in zip([found, *found.runners_up], values, strict=False):
            assert selection.status == "optimal"
            assert abs(selection.objective - value) <= rounding + 2e-6 * abs(value)
    assert np.allclose(best.predict(X), fits[tuple(best.features)][2], rtol=0, atol=1e-4 * oracle.y.std())
