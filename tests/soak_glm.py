"""Awkward logistic, Poisson, multinomial and Cox problems against enumeration with an independent fitter."""

import warnings
from functools import partial

import numpy as np
import pytest
from glm_oracle import HAZARDS, LOSSES, GlmOracle, awkward
from oracle import FLAWS, chosen

import subsetopt as so


def draw(seed):
    """Return data, the arguments that define its problem, and the other options."""
    rng = np.random.default_rng(seed)
    loss, flaw, hazard = LOSSES[seed % 4], rng.choice(FLAWS).item(), rng.choice(HAZARDS).item()
    m, n = rng.integers(4, 7).item(), rng.integers(10, 20 if rng.random() < 0.25 else 50).item()
    X, y, problem = awkward(loss, flaw, hazard, seed, n, m)
    problem |= {"loss": loss, "intercept": rng.random() < 0.8 or flaw == "offset" or loss == "cox"}
    a, b, c, d = rng.permutation(m)[:4].tolist()
    constraints = {"include": [a], "together": [[b, c]], "requires": {d: [b], a: [c]}, "at_most_one": [[a, d]]}
    problem |= {name: value for name, value in constraints.items() if rng.random() < 0.2}
    options = {
        "criterion": rng.choice(["aic", "bic"]).item(),
        "max_size": rng.integers(3, m + 1).item(),
        "n_best": rng.choice([1, 1, 4]).item(),
        "n_jobs": rng.integers(1, 4).item(),
    }
    return X, y, problem, options


def check_ranking(found, fits, score, rounding):
    """Compare a selection and its runners-up with every subset's (loss, rank)."""
    ranked = sorted(score(*fit) for fit in fits.values())
    for selection, value in zip([found, *found.runners_up], ranked, strict=False):
        assert (selection.status, selection.bound) == ("optimal", selection.objective)
        assert selection.objective == pytest.approx(value, rel=1e-7, abs=rounding)
        assert score(*fits[chosen(selection)]) == pytest.approx(value, rel=1e-7, abs=rounding)


def check(seed, method="auto"):
    X, y, problem, options = draw(seed)
    oracle = GlmOracle(X, y, **problem)
    fits = oracle.fits(options["max_size"])
    if np.ptp(y) == 0 or not fits:
        return
    with warnings.catch_warnings(action="ignore", category=so.SubsetWarning):
        best, path = (search(X, y, **problem, **options, method=method) for search in (so.select, so.path))
    rounding = 1e-6 + 1e-8 * oracle.w.sum() + 1e-13 * oracle.w @ y
    check_ranking(best, fits, partial(oracle.score, options["criterion"]), rounding)
    assert len(best.runners_up) == min(options["n_best"], len(fits)) - 1
    assert set(path) == {rank for _, rank in fits.values()}
    for size, selection in path.items():
        of_size = {subset: fit for subset, fit in fits.items() if fit[1] == size}
        check_ranking(selection, of_size, lambda loss, _: loss, rounding)
        assert np.isfinite(selection.coef).all()
