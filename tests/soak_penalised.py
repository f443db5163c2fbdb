"""The likelihood losses under a ridge or limits, against enumeration with SciPy's quasi-Newton method."""

import itertools
import warnings
from unittest import mock

import numpy as np
import pandas as pd
from glm_oracle import LOSSES, GlmOracle, awkward
from scipy.linalg import orth
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, xlogy

import subsetopt as so
from subsetopt.families.penalised import family

RANGES = [(0, None), (0, None), (None, 0), (-1, 0.8), (0, 0.3), (None, None), (-0.2, None), (0, 0)]


def deviance_of(oracle):
    """Return the loss and its gradient as a function of the predictors, which have a column for every class."""
    y, w = oracle.y, oracle.w
    offset = 0.0 if oracle.offset is None else oracle.offset

    def logistic(eta):
        z = eta[:, 0] + offset
        return 2 * w @ (np.logaddexp(0, z) - y * z + xlogy(y, y) + xlogy(1 - y, 1 - y)), 2 * w * (expit(z) - y)

    def poisson(eta):
        z = eta[:, 0] + offset
        means = np.exp(z.clip(max=30))
        return 2 * w @ (means * (1 + (z - 30).clip(0)) - y - y * z + xlogy(y, y)), 2 * w * (means - y)

    def multinomial(eta):
        logs, observed = log_softmax(eta, axis=1), np.eye(eta.shape[1])[y.astype(int)]
        return -2 * w @ (observed * logs).sum(axis=1), 2 * w[:, None] * (np.exp(logs) - observed)

    if oracle.loss != "cox":
        return {"logistic": logistic, "poisson": poisson, "multinomial": multinomial}[oracle.loss]
    counted, chosen, masses = map(np.array, zip(*oracle._risk_sets(), strict=True))
    priors, constant = (
        np.log(counted * w, where=counted > 0, out=np.full(counted.shape, -np.inf)),
        oracle._cox_constant(),
    )

    def cox(eta):
        z = eta[:, 0] + offset
        totals = np.logaddexp.reduce(z + priors, axis=1)
        return 2 * masses @ (totals - chosen @ z) - constant, 2 * masses @ (
            np.exp(z + priors - totals[:, None]) - chosen
        )

    return cox


def basis_of(oracle, block, limits):
    """Return vectors whose squared coefficients add up to the feature's weighted sum of squares, and their limits."""
    roots, is_centred = np.sqrt(oracle.w)[:, None], oracle.intercept or oracle.loss == "cox"
    block = block - block[0] * is_centred
    block = (block - np.average(block, axis=0, weights=oracle.w) * is_centred) * roots
    if block.shape[1] > 1 or not block.any():
        basis = orth(block, rcond=1e-10)
        return basis / roots, [(None, None)] * basis.shape[1]
    length = np.linalg.norm(block)
    return block / length / roots, [tuple(None if end is None else end * length for end in limits)]


def least_loss(oracle, deviance, bases, ridge):
    n, width = oracle.n, int(oracle.y.max()) + 1 if oracle.loss == "multinomial" else 1
    ones = np.full((n, int(oracle.intercept and oracle.loss != "cox")), oracle.w.sum() ** -0.5)
    A, limits = np.hstack([*(basis for basis, _ in bases), ones]), [pair for _, own in bases for pair in own]
    ridges = np.append(np.full(len(limits), ridge), np.zeros(ones.shape[1]))[:, None]

    def objective(point):
        coef = point.reshape(-1, width)
        loss, gradient = deviance(A @ coef)
        return loss + (ridges * coef**2).sum(), (A.T @ gradient.reshape(n, width) + 2 * ridges * coef).ravel()

    start, options = np.zeros(A.shape[1] * width), {"ftol": 1e-15, "gtol": 1e-10, "maxcor": 30, "maxls": 60}
    limits = [*limits, *[(None, None)] * ones.shape[1]] if width == 1 else None
    if not start.size:
        return objective(start)[0]
    return minimize(objective, start, method="L-BFGS-B", jac=True, bounds=limits, options=options).fun


def draw(seed):
    """Return X, its features as blocks of columns, y, the arguments that define the loss, and those of the penalty."""
    rng = np.random.default_rng(seed)
    loss, m, n = LOSSES[seed % 4], rng.integers(4, 7).item(), rng.choice([12, 25, 50]).item()
    hazard = rng.choice(["none", "none", "weights", "flag", "separated", "strong"]).item()
    X, y, problem = awkward(loss, "none", hazard, seed, n, m)
    flaws = [X[:, 1], X[:, 1], X[:, 0], 3 - 2 * X[:, 0], X[:, 0] + X[:, 2], 1.0, 1e4 * X[:, 1] + 1e5]
    X[:, 1] = flaws[rng.integers(len(flaws))]
    problem |= {"loss": loss, "intercept": rng.random() < 0.8 or loss == "cox"}
    a, b, c, d = rng.permutation(m)[:4].tolist()
    constraints = {"include": [a], "together": [[b, c]], "requires": {d: [b]}, "at_most_one": [[a, d]]}
    problem |= {name: value for name, value in constraints.items() if rng.random() < 0.15}
    blocks, numeric = [X[:, [j]] for j in range(m)], list(range(m))
    if rng.random() < 0.25 and problem["intercept"]:
        codes, X = rng.permutation(n) % 3, pd.DataFrame(X)
        X[d], blocks[d] = pd.Categorical(codes), np.eye(3)[codes]
        numeric.remove(d)
    kind, penalty = 0.0 if loss == "multinomial" else rng.random(), {}
    if kind < 0.6:
        penalty["ridge"] = rng.choice([1e-4, 0.02, 0.3, 5.0]).item()
    if kind > 0.4:
        penalty["bounds"] = {j: RANGES[rng.integers(len(RANGES))] for j in numeric}
    return X, blocks, y, problem, penalty


def every_fit(blocks, y, problem, penalty, largest):
    """Map each allowed subset to its loss and size."""
    oracle, m = GlmOracle(np.zeros((len(y), len(blocks))), y, **problem), len(blocks)
    bases = [basis_of(oracle, blocks[j], penalty.get("bounds", {}).get(j, (None, None))) for j in range(m)]
    subsets = filter(oracle.allows, (s for k in range(m + 1) for s in itertools.combinations(range(m), k)))
    sizes = {s: size for s in subsets if (size := sum(len(bases[j][1]) for j in s)) <= largest}
    deviance, ridge = deviance_of(oracle), penalty.get("ridge", 0.0)
    return {s: (least_loss(oracle, deviance, [bases[j] for j in s], ridge), size) for s, size in sizes.items()}


def check(seed, method="auto"):
    """One in four goes without the fit on all columns, as wide data does. Both engines get every ridge."""
    X, blocks, y, problem, penalty = draw(seed)
    rng = np.random.default_rng([seed, 1])
    fits, is_limited = every_fit(blocks, y, problem, penalty, 4), "bounds" in penalty
    if np.ptp(y) == 0 or not fits:
        return
    options = {"max_size": 4, "n_best": rng.choice([1, 3]).item(), "n_jobs": rng.integers(1, 3).item()}
    options |= problem | penalty | {"method": method}
    with (
        mock.patch.object(family, "MANY_COEFFICIENTS", rng.choice([0, 3, 99, 99]).item()),
        mock.patch.object(family, "_SLIGHT_RIDGE", rng.choice([0, np.inf, np.inf]).item()),
        warnings.catch_warnings(action="ignore"),
    ):
        best = so.select(X, y, criterion=lambda loss, size, _: loss + size, **options)
        path = so.path(X, y, **options)
    rounding = 1e-5 + 1e-6 * max(loss for loss, _ in fits.values())

    def pads(subset):
        """Whether a part is as good. That counts only under limits, or if the rest is constant."""
        parts = (fits[s] for k in range(len(subset)) for s in itertools.combinations(subset, k) if s in fits)
        own, own_size = fits[subset]
        return any(size == own_size or (is_limited and loss < own + rounding) for loss, size in parts)

    wanted = [fit for subset, fit in fits.items() if not pads(subset)]
    least = min(loss for loss, _ in wanted)
    assert min(found.loss_value for found in path.values()) < least + rounding
    rankings = [(best, sorted(loss + size for loss, size in wanted))]
    for size in {size for _, size in wanted}:
        if size in path:
            rankings.append((path[size], sorted(loss for loss, own in wanted if own == size)))
        else:  # a path ends where more columns cannot help
            assert is_limited
            assert size > max(path)
    for found, values in rankings:
        assert len(found.runners_up) >= min(options["n_best"], len(values)) - 1
        for selection, value in zip([found, *found.runners_up], values, strict=False):
            assert selection.status == "optimal"
            assert selection.objective <= value + rounding
            assert abs(selection.loss_value - fits[tuple(selection.features)][0]) <= rounding
