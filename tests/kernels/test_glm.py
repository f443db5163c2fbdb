"""The likelihood family against an independent fitter: its fits, its certificates and each of its prunes."""

import numpy as np
import pytest
from audit import audit
from glm_oracle import HAZARDS, LOSSES, GlmOracle, awkward

from subsetopt.core.criteria import least_loss
from subsetopt.core.deviance import CoxLoss, LogisticLoss, MultinomialLoss, PoissonLoss
from subsetopt.core.options import Options
from subsetopt.core.problem import Problem
from subsetopt.families.glm.family import GlmFamily
from subsetopt.families.glm.fitter import GlmFitter
from subsetopt.kernels import tree
from subsetopt.kernels.compiler.elementary import exp, log
from subsetopt.kernels.compiler.jit import kernel
from subsetopt.kernels.compiler.simd import blocks
from subsetopt.search.clock import Clock, OutOfTime
from subsetopt.search.heuristics.tabu import IncumbentSearch
from subsetopt.search.pool import Pool
from subsetopt.search.state import begin

KINDS = {"logistic": LogisticLoss, "poisson": PoissonLoss, "cox": CoxLoss}


def family_for(name, X, y, rows, starts=None, **more):
    loss = KINDS[name](name) if name in KINDS else MultinomialLoss(name, range(int(y.max()) + 1))
    return GlmFamily(Problem(X, y, np.arange(X.shape[1] + 1) if starts is None else starts, loss=loss, **rows, **more))


def start(family, largest=None):
    """Start a search for the two least losses at each size, so that one of two twins is not enough."""
    largest = largest or family.largest_size
    return begin(family, Pool(family.fitter, least_loss(largest), range(largest + 1), 2, True), Options(), Clock(None))


@kernel
def exp_and_log(x, exps, logs):
    for b in blocks(len(x)):
        exps[b], logs[b] = exp(x[b]), log(x[b])


def test_exp_and_log_are_good_to_a_few_units_in_the_last_place():
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.uniform(-300, 700, 4000), rng.normal(1, 0.3, 4000), 10 ** rng.uniform(-300, 300, 4000)])
    exps, logs = np.empty((2, len(x)))
    exp_and_log(x, exps, logs)
    assert exps == pytest.approx(np.exp(x.clip(max=700)), rel=1e-15, abs=0)
    assert logs[x > 0] == pytest.approx(np.log(x[x > 0]), rel=1e-15, abs=0)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("hazard", HAZARDS)
@pytest.mark.parametrize("flaw", ["none", "dummies", "near twins", "scales"])
def test_fits_reach_the_infimum_and_their_bounds_are_true(loss, hazard, flaw):
    X, y, rows = awkward(loss, flaw, hazard)
    intercept = flaw != "scales" or hazard == "extreme"
    fitter = family_for(loss, X, y, rows, intercept=intercept).fitter
    oracle, problem = GlmOracle(X, y, loss, intercept=intercept, **rows), fitter.problem
    for subset in [(), (0, 3), tuple(range(7))]:
        fit, (least, rank) = fitter.fit(subset), oracle.fit(subset)
        assert (fit.loss, fit.size) == (pytest.approx(least, rel=1e-8, abs=1e-6), rank)
        assert fitter.floor_within(subset) <= least * (1 + 1e-9)
        predictor = X[:, list(subset)] @ fit.coef + fit.intercept
        assert problem.loss.at(problem, predictor) == pytest.approx(least, rel=1e-6, abs=1e-3)
    without_each = [oracle.fit([j for j in subset if j != term])[0] for term in subset[:2]]
    assert list(fitter.losses_without_each(subset))[:2] == pytest.approx(without_each, rel=1e-8, abs=1e-6)
    assert fitter.floor > 0.999 * least or flaw == "near twins" or least < 1e-6


@pytest.mark.parametrize("loss", LOSSES)
def test_only_terms_that_separate_are_named(loss):
    X, y, rows = awkward(loss, n=200)
    assert family_for(loss, X, y, rows).fitter.fit(tuple(range(7))).separating == ()
    X[:, 4] = 0
    X[np.flatnonzero(y == (y.max() if loss == "cox" else 0))[:3], 4] = 1
    rows = rows | {"event": rows["event"] * (1 - X[:, 4])} if loss == "cox" else rows
    fit = family_for(loss, X, y, rows).fitter.fit(tuple(range(7)))
    assert fit.separating == (4,)
    assert np.abs(fit.coef).max() < 1e3


def test_a_far_outlier_does_not_hide_the_other_rows():
    X, y, rows = awkward("logistic", n=100, m=4)
    slope = family_for("logistic", X, y, rows).fitter.fit((0,)).coef[0]
    without = GlmOracle(X[1:], y[1:], "logistic", **{name: row[1:] for name, row in rows.items()}).fit((0,))[0]
    X[0, 0] = 1e9 * np.sign(slope) * (2 * y[0] - 1)
    fit = family_for("logistic", X, y, rows).fitter.fit((0,))
    assert (fit.loss, fit.separating) == (pytest.approx(without, rel=1e-9), ())


@pytest.mark.parametrize("loss", LOSSES)
def test_frequency_weights_are_repeated_rows(loss):
    X, y, rows = awkward(loss)
    counts = np.random.default_rng(0).integers(1, 4, len(y))
    weighted = family_for(loss, X, y, rows, weights=1.0 * counts, frequency=True).fitter.fit((1, 2, 5))
    rows = {name: row.repeat(counts) for name, row in rows.items()}
    repeated = family_for(loss, X.repeat(counts, axis=0), y.repeat(counts), rows).fitter.fit((1, 2, 5))
    assert weighted.loss == pytest.approx(repeated.loss, rel=1e-12)
    assert weighted.coef == pytest.approx(repeated.coef, rel=1e-7)


def test_a_long_fit_looks_at_the_clock_between_its_steps():
    X, y, rows = awkward("logistic", hazard="separated", n=200_000, m=40)
    family, looks = family_for("logistic", X, y, rows), []

    def guard(seconds):
        looks.append(seconds)
        if len(looks) == 2:
            raise OutOfTime

    family.watch(guard)
    with pytest.raises(OutOfTime):
        family.fitter.fit(tuple(range(40)))


def test_a_fit_on_all_columns_that_separation_makes_too_slow_is_given_up(monkeypatch):
    X = np.random.default_rng(0).normal(size=(20_000, 150))
    problem = family_for("logistic", X, 1.0 * (X.sum(axis=1) > 0), {}).problem
    monkeypatch.setattr(GlmFitter, "seconds_to_fit", lambda *_: 0.0)
    assert GlmFamily(problem, seconds=10).fitter.can_fit_all
    hurried = GlmFamily(problem, seconds=0.01)
    assert (hurried.fitter.floor, hurried.fitter.can_fit_all, hurried.can_bound()) == (0, False, False)


TERMS = np.array([0, 1, 3, 4, 7, 8, 9, 11])
CASES = [
    ("none", "weights", None),
    ("dummies", "flag", None),
    ("sum", "extreme", TERMS),
    ("near twins", "strong", TERMS),
]


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(("flaw", "hazard", "starts"), CASES)
def test_bounds(loss, flaw, hazard, starts):
    starts = np.arange(8) if starts is None else starts
    X, y, rows = awkward(loss, flaw, hazard, n=50, m=starts[-1])
    search, subsets = start(family_for(loss, X, y, rows, starts)), GlmOracle(X, y, loss, **rows).subsets(starts)
    offered = audit(search, search.family.bounding_explorer(search), *subsets, margin=0.002, budget=1)
    assert len(offered) < len(subsets[0]) / 2 or flaw == "near twins"


@pytest.mark.parametrize("loss", LOSSES)
def test_bounds_hold_with_ruined_models_and_few_slots(monkeypatch, loss):
    monkeypatch.setattr(tree, "SAVED_BYTES", 1)
    X, y, rows = awkward(loss, n=60)
    search, rng = start(family_for(loss, X, y, rows)), np.random.default_rng(0)
    explorer = search.family.bounding_explorer(search)
    run, engine = explorer.run, explorer.engine

    def run_and_ruin(goal, budget):
        for numbers in (engine.models.hessians, engine.models.optima, engine.models.curvatures, engine.fit.fallback):
            numbers *= 1 + 0.03 * rng.normal(size=numbers.shape)
        return run(goal, budget)

    explorer.run = run_and_ruin
    audit(search, explorer, *GlmOracle(X, y, loss, **rows).subsets(np.arange(8)), margin=0.002, budget=1)


@pytest.mark.parametrize("loss", ["logistic", "cox"])
@pytest.mark.parametrize("flaw", ["none", "sum"])
def test_enumeration_bounds(loss, flaw):
    X, y, rows = awkward(loss, flaw, "flag", n=25)
    search, subsets = start(family_for(loss, X, y, rows), 3), GlmOracle(X, y, loss, **rows).subsets(np.arange(8))
    offered = audit(search, search.family.enumeration(search, 3)(), *subsets, margin=0.02, budget=300)
    assert len(offered) < (subsets[2] <= 3).sum() * 0.7


def test_additions_are_scored_by_their_least_losses():
    X, y, rows = awkward("logistic", "constant")
    oracle, chosen, candidates = GlmOracle(X, y, "logistic", **rows), [0, 1], np.arange(2, 7)
    fits = [oracle.fit([*chosen, j]) for j in candidates]
    wanted = [loss if rank > oracle.fit(chosen)[1] else np.nan for loss, rank in fits]
    found = family_for("logistic", X, y, rows).losses_after_adding(np.array(chosen), candidates)
    assert found == pytest.approx(wanted, rel=1e-8, nan_ok=True)


@pytest.mark.parametrize(("loss", "n", "m"), [("logistic", 120, 300), ("multinomial", 120, 300), ("poisson", 900, 12)])
def test_tabu_search_finds_planted_columns(loss, n, m):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, m))
    scores = 2 * np.column_stack([np.zeros(n), X[:, 3] - X[:, 7], X[:, 11]])
    scores[:, 1] += scores[:, 2] * (loss != "multinomial")
    classes = (scores + rng.gumbel(size=scores.shape))[:, : 2 + (loss == "multinomial")].argmax(axis=1)
    y = rng.poisson(np.exp(scores[:, 1] / 6)) if loss == "poisson" else classes
    search = start(family_for(loss, X, 1.0 * y, {}), 3)
    IncumbentSearch(search).run_once(moves=32, work=10**8)
    assert search.family.estimates_moves == (n > m)
    assert search.pool.rankings[3][0].fit.subset == (3, 7, 11)
