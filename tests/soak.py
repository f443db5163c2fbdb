"""Awkward problems against enumeration. The tests run a few; `python tests/soak.py KIND FIRST COUNT` runs many."""

import faulthandler
import itertools
import sys
import warnings
from functools import partial

import numpy as np
import soak_dependent
import soak_glm
import soak_limits
import soak_penalised
import soak_ridge
from oracle import FLAWS, Oracle, chosen, flawed, squared_subsets, with_categoricals

import subsetopt as so
from subsetopt.search.exact.methods import Exact
from subsetopt.search.tuning import Tuning

CRITERIA = {
    True: ["ric", "mse", "mse_a", "aic", "aicc", "bic", "ebic"],
    False: ["ric", "mae", "mae_a", "aic", "aicc", "bic", "ebic"],
}

# Small problems get the bounds and threads of large ones, and no first guess that would hide a false prune.
STRAINED = Exact(Tuning(first_guess=False, every_bound=True, solo_work=100, slice_work=300, closing_share=0.7))


def draw(seed, loss=None, rows=None):
    """Return data, the arguments that define its problem, and the other options."""
    rng = np.random.default_rng(seed)
    loss = loss or rng.choice(["squared", "absolute", "quantile"], p=[0.8, 0.1, 0.1]).item()
    m = rng.integers(4, 9 if loss == "squared" else 7).item()
    n = rng.integers(5, 9).item() if rng.random() < 0.25 else rng.integers(12, 40).item()
    n, flaw = rows or n, FLAWS[rng.integers(len(FLAWS))]
    X, y = flawed(flaw, seed, n, m)
    if rng.random() < 0.1 and flaw not in ("offset", "near twins", "scales"):
        y = X[:, 0] - 2 * X[:, 2] + (np.arange(n) == 0) * (rng.random() < 0.3)
    problem = {"loss": loss, "intercept": rng.random() < 0.8 or flaw == "offset"}
    if loss == "quantile":
        problem["quantile"] = rng.choice([0.05, 0.3, 0.5, 0.9]).item()
    if rng.random() < 0.3:
        problem["weights"] = np.where((rng.random(n) < 0.1) & (n > 10), 0, rng.uniform(0.2, 5, n))
    a, b, c, d = rng.permutation(m)[:4].tolist()
    constraints = {"include": [a], "together": [[b, c]], "requires": {d: [b], a: [c]}, "at_most_one": [[a, d]]}
    problem |= {name: value for name, value in constraints.items() if rng.random() < 0.2}
    options = {
        "criterion": rng.choice(CRITERIA[loss == "squared"]).item(),
        "max_size": rng.integers(3, m + 1).item(),
        "n_best": rng.choice([1, 1, 4]).item(),
        "n_jobs": rng.integers(1, 4).item(),
        "method": rng.choice(["auto", "exact"]).item(),
    }
    return X, y, problem, options


def check_ranking(found, fits, score, rounding, exact_ties):
    """Compare a selection and its runners-up with every subset's (loss, rank), whose losses have this rounding."""
    ranked = sorted(fits.values(), key=lambda fit: score(*fit))
    for selection, (loss, rank) in zip([found, *found.runners_up], ranked, strict=False):
        least, most = score(loss * (1 - rounding), rank), score(loss * (1 + rounding), rank)
        least, most = least * (1 - 1e-12 * np.sign(least)), most * (1 + 1e-12 * np.sign(most))
        assert selection.status == "optimal"
        assert least <= selection.objective == selection.bound <= most
        assert least <= score(*fits[chosen(selection)]) <= most
    if exact_ties:
        tying = score(ranked[0][0] * (1 + 5e-10), ranked[0][1])
        assert chosen(found) == min((fit[1], subset) for subset, fit in fits.items() if score(*fit) <= tying)[1]


def check(seed, loss=None, rows=None, method=None):
    X, y, problem, options = draw(seed, loss, rows)
    oracle, options["method"] = Oracle(X, y, **problem), method or options["method"]
    if np.ptp(oracle.y) == 0:
        return
    fits = oracle.fits(options["max_size"])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", so.SubsetWarning)
        best, path = so.select(X, y, **problem, **options), so.path(X, y, **problem, **options)
    rounding = 1e-4 if len(X) < 10 else 1e-6  # few rows and near twins leave tiny, ill-conditioned residuals
    exact_ties = "together" not in problem  # a group's place in the order is that of its first column
    check_ranking(best, fits, partial(oracle.score, options["criterion"]), rounding, exact_ties)
    assert len(best.runners_up) == min(options["n_best"], len(fits)) - 1
    assert set(path) == {rank for _, rank in fits.values()}
    for size, selection in path.items():
        of_size = {subset: fit for subset, fit in fits.items() if fit[1] == size}
        check_ranking(selection, of_size, lambda loss, _: loss, rounding, exact_ties)


def check_many_rows(seed, method=None):
    check(seed, ["absolute", "quantile"][seed % 7 % 2], rows=600, method=method)


def check_terms(seed, method="auto"):
    """Up to sixteen columns in related categoricals. Half the searches are stopped, and must leave true bounds."""
    rng = np.random.default_rng(seed)
    X, y, starts = with_categoricals(seed, rng.integers(10, 17).item())
    _, losses, ranks = squared_subsets(X, y, starts)
    least = {rank: losses[ranks == rank].min() for rank in set(ranks.tolist())}
    criterion, is_stopped = rng.choice(CRITERIA[True]).item(), rng.random() < 0.5
    options = {
        "together": [list(range(*ends)) for ends in itertools.pairwise(starts)],
        "criterion": criterion,
        "method": method,
        "n_jobs": rng.integers(1, 4).item(),
        "time_limit": rng.uniform(0.001, 0.01) if is_stopped else None,
    }
    with warnings.catch_warnings(action="ignore", category=so.SubsetWarning):
        best, path = so.select(X, y, **options), so.path(X, y, **options)
    optimum = min(Oracle(X, y).score(criterion, loss, rank) for rank, loss in least.items())
    assert is_stopped or set(path) == set(least)
    for found, true in [(best, optimum), *((path[size], least[size]) for size in path)]:
        assert is_stopped or found.status == "optimal"
        assert found.status != "optimal" or found.bound == found.objective
        assert found.bound - 1e-8 * abs(true) <= true <= found.objective + 1e-8 * abs(true)


def check_ordinary(seed, method="auto"):
    (check_many_rows if seed % 100 in (1, 2) else check_terms if seed % 10 > 6 else check)(seed, method=method)


KINDS = {
    "ordinary": check_ordinary,
    "dependent": soak_dependent.check,
    "twins": partial(soak_dependent.check, draw=soak_dependent.draw_twins),
    "limits": soak_limits.check,
    "penalised": soak_penalised.check,
    "ridge": soak_ridge.check,
    "glm": soak_glm.check,
}


def check_any(kind, seed):
    KINDS[kind](seed, method=STRAINED if seed % 3 else Exact() if seed % 2 else "auto")


if __name__ == "__main__":
    first, count = map(int, sys.argv[2:])
    failures = 0
    for seed in range(first, first + count):
        faulthandler.dump_traceback_later(120, exit=True)  # a hang
        try:
            check_any(sys.argv[1], seed)
        except Exception as error:
            failures += 1
            print(f"seed {seed}: {error!r}", flush=True)
    print(f"{count - failures} passed, {failures} failed")
    sys.exit(failures > 0)
