"""The part of the soak with nearly dependent columns. It holds every claim to the promise in docs/proofs.md."""

import itertools
import math
import warnings

import numpy as np
from oracle import Oracle, chosen
from precise import LIBRARIES, library, precise_fits

import subsetopt as so

INDEPENDENT, DEPENDENT = 1e-13, 1e-12  # the share of its length by which a subset's columns may be taken to move


def draw(seed, loss=None):
    """Return data, the arguments that define its problem, and the most columns that the oracle can afford."""
    rng = np.random.default_rng([seed, 1])
    loss = loss or rng.choice(["squared", "quantile"], p=[0.96, 0.04]).item()
    m, n = rng.integers(14, 23).item(), rng.choice([12, 25, 40, 100, 600], p=[0.1, 0.3, 0.3, 0.25, 0.05]).item()
    m, n = (m, n) if loss == "squared" else (14, min(n, 25))
    X = library(LIBRARIES[seed % len(LIBRARIES)], rng, n, m)
    held = X[:, rng.choice(m, rng.integers(2, 6), replace=False)]
    held = (held - held.mean(axis=0)) / held.std(axis=0)
    if rng.random() < 0.3:  # a target that needs huge coefficients
        held = np.linalg.svd(held, full_matrices=False)[0] * math.sqrt(n)
    y = held @ rng.normal(size=held.shape[1]) + 10.0 ** rng.uniform(-10, 0) * rng.standard_t(4, n)
    problem = {"loss": loss, "intercept": rng.random() < 0.85, "weights": rng.lognormal(0, rng.choice([0, 0, 2, 5]), n)}
    if loss == "quantile":
        problem["quantile"] = rng.choice([0.1, 0.5, 0.9]).item()
    if rng.random() < 0.35:
        a, b, c, d, e, f, g = rng.permutation(m)[:7].tolist()
        rules = {"include": [a], "together": [[b, c], [e, f, g]], "requires": {d: [b], c: [a]}, "at_most_one": [[a, e]]}
        problem |= {name: value for name, value in rules.items() if rng.random() < 0.5}
    budget = 500 if loss != "squared" else 17_000 if rng.random() < 0.05 else 3500
    return X, y, problem, int((np.cumsum([math.comb(m, k) for k in range(1, m + 1)]) < budget).sum())


def draw_twins(seed, loss=None):
    """Like `draw`, for terms that mark the same missing rows. Some marks differ by about the rank tolerance."""
    rng = np.random.default_rng([seed, 3])
    n, count = rng.choice([30, 60, 200]).item(), rng.integers(6, 9).item()
    steps = rng.normal(size=(n, count)) * 10.0 ** (rng.uniform(-7, 0) * (np.arange(count) > 1) * rng.choice([0, 1]))
    values, marks = steps.cumsum(axis=1) + 10 * rng.choice([0, 1]), np.eye(6)[rng.permutation(n) % 6, :3]
    if rng.random() < 0.4:  # a near relation in which a mark has a part
        values[:, 0] = values[:, 1] - values[:, 2] + marks[:, 0] + 10.0 ** rng.uniform(-12, -5) * rng.normal(size=n)
    if rng.random() < 0.3:  # and an exact one
        values[:, 3] = marks @ [1, 2, rng.choice([0, 0.01, 1])]
    terms = [[column] for column in values.T]
    for term in rng.choice(count, 12 - count, replace=False):
        mark = marks[:, rng.choice(3, p=[0.6, 0.3, 0.1])] * rng.choice([1, 1, -2]) + marks[:, 2] * (rng.random() < 0.1)
        terms[term].append(mark + 10.0 ** rng.uniform(-16, -10) * rng.normal(size=n) * (rng.random() < 0.15))
    X, starts = np.column_stack([*itertools.chain(*terms)]), np.cumsum([0, *map(len, terms)])
    held = X[:, rng.choice(12, rng.integers(2, 8), replace=False)]
    held = np.linalg.svd(held - held.mean(axis=0), full_matrices=False)[0] * n**0.5 if rng.random() < 0.3 else held
    y = held @ rng.normal(size=held.shape[1]) + 10.0 ** (rng.uniform(-9, 0) * rng.choice([0, 1])) * rng.normal(size=n)
    together = [list(range(*ends)) for ends in itertools.pairwise(starts.tolist()) if ends[1] - ends[0] > 1]
    return X, y, {"together": together, "weights": rng.lognormal(0, rng.choice([0, 0, 2]), n)}, 12


def answers(fits):
    """Mark the subsets of clear rank that are not a smaller one padded, and do not hold one at the tolerance."""
    ranks = dict(zip(fits.subsets, fits.ranks.tolist(), strict=True))

    def is_answer(subset, rank):
        smaller = (ranks.get(part) for k in range(rank, len(subset)) for part in itertools.combinations(subset, k))
        return rank >= 0 and not {rank, -1}.intersection(smaller)

    return np.array(list(itertools.starmap(is_answer, ranks.items())))


def check(seed, loss=None, method="exact", draw=draw):
    X, y, problem, most = draw(seed, loss)
    rng, oracle = np.random.default_rng([seed, 2]), Oracle(X, y, **problem)
    subsets = [s for k in range(most + 1) for s in itertools.combinations(range(oracle.m), k) if oracle.allows(s)]
    slopes, power = (None, 2) if oracle.loss == "squared" else ((oracle.quantile - 1, oracle.quantile), 1)
    fits = precise_fits(X, y, subsets, oracle.w, oracle.intercept, slopes)
    rounding = fits.sways * np.where(fits.ranks == list(map(len, fits.subsets)), INDEPENDENT, DEPENDENT)
    tie = 3e-9 if slopes is None else 1e-7  # the linear programs are less precise
    lengths = np.abs(fits.losses) ** (1 / power)
    highest = (lengths + rounding) ** power * (1 + tie)
    lowest = np.maximum(lengths - rounding, 0) ** power * (1 - tie)
    is_answer, places = answers(fits) & (fits.ranks <= oracle.n - 2), {s: at for at, s in enumerate(fits.subsets)}

    def check_ranking(found, values):
        for each, value in zip([found, *found.runners_up], sorted(values), strict=False):
            assert each.status == "optimal"
            assert each.bound <= value, f"{chosen(each)} has the bound {each.bound}, but a subset has {value}"
            at = places.get(chosen(each))
            if at is not None and fits.ranks[at] >= 0:
                assert each.size == fits.ranks[at]
                assert each.loss_value == 0 or lowest[at] <= each.loss_value <= highest[at]

    largest, criterion = min(most, oracle.n - 2), rng.choice(["ric", "aic", "bic"]).item()
    options = problem | {"n_best": rng.choice([1, 1, 3]).item(), "n_jobs": rng.integers(1, 3).item(), "method": method}
    with warnings.catch_warnings(action="ignore", category=so.SubsetWarning):
        path = so.path(X, y, max_size=largest, **options)
        best = so.select(X, y, max_size=largest, criterion=criterion, **options)
        size = rng.choice(list(path)).item()
        fixed = so.select(X, y, size=size, **options)
    assert set(fits.ranks[is_answer].tolist()) <= set(path)
    for found in [fixed, *path.values()]:
        check_ranking(found, highest[is_answer & (fits.ranks == found.size)])
    leaders = [(loss, k) for k in path for loss in np.sort(highest[is_answer & (fits.ranks == k)])[:3]]
    check_ranking(best, [oracle.score(criterion, loss, k) for loss, k in leaders])
