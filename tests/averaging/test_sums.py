"""An exact average's probabilities and its bound on what it left out, against enumeration."""

import functools
import math

import numpy as np
import pytest
from averaging_oracle import Everything
from oracle import FLAWS, flawed, with_categoricals

import subsetopt as so
from subsetopt.analysis.averaging import method, summing
from subsetopt.analysis.averaging.layout import Layout
from subsetopt.analysis.averaging.options import AverageOptions
from subsetopt.analysis.averaging.task import Task
from subsetopt.data import prepare
from subsetopt.search.clock import Clock

pytestmark = pytest.mark.filterwarnings("ignore::subsetopt.SubsetWarning")

RULES = [
    {},
    {"include": (2,), "requires": {1: (0,), 4: (1, 3)}, "model_prior": "uniform"},
    {"at_most_one": ((0, 1, 3),), "requires": {4: (3,)}, "criterion": "aic"},
    {"max_size": 4, "g": 1e4},
]


@functools.cache
def problem(kind, rules):
    if kind in FLAWS:
        return Everything(*flawed(kind, seed=rules, m=9), **RULES[rules])
    return Everything(*with_categoricals(kind, m=14), **RULES[rules])


def layout_of(truth, **more):
    options = AverageOptions(**truth.keywords, **more)
    return Layout(Task(prepare(truth.X, truth.y, options.of_search()).problem, options, Clock(None)), truth.inclusion)


@pytest.mark.parametrize("rules", range(len(RULES)))
@pytest.mark.parametrize("kind", [*FLAWS, 0, 1, 2, 3, 5])
def test_closed_nodes_weigh_no_more_than_their_bounds(kind, rules, monkeypatch):
    truth = problem(kind, rules)
    monkeypatch.setattr(summing, "MOST_COLUMNS", 5 + rules)
    layout, heaviest = layout_of(truth), max(truth.log_weights.values())
    for summer in method._summers(layout):
        whole = summer.run(-math.inf, 1000)
        assert whole.estimate.inclusion == pytest.approx(truth.inclusion, abs=1e-6)
        assert truth.log_weights[whole.estimate.best] == pytest.approx(heaviest, abs=1e-6)
        offset = whole.log_total - truth.log_total
        for depth in (0.01, 2, 6):
            found = summer.run(heaviest + offset - depth, 1000)
            missed = -math.expm1(found.log_total - whole.log_total)
            assert -1e-9 <= missed <= found.estimate.error + 1e-9
            assert np.abs(found.estimate.inclusion - truth.inclusion).max() <= found.estimate.error + 1e-6


@pytest.mark.parametrize("gap", [1e-2, 1e-4, 1e-6, 1e-8])
@pytest.mark.parametrize("rows", [30, 3000])
def test_near_copies_and_steep_weights_lose_no_accuracy(gap, rows):
    rng = np.random.default_rng(rows)
    X = rng.normal(size=(rows, 8))
    y = X[:, 0] + X[:, 3] + 0.3 * X[:, 5] / rows**0.25 + 0.5 * rng.normal(size=rows)
    X[:, 1], X[:, 2] = X[:, 0] + gap * X[:, 1], X[:, 4] + gap * X[:, 3] + gap * X[:, 2]
    for truth in Everything(X, y), Everything(X, y, max_size=1, criterion="bic"):
        found = so.average(X, y, **truth.keywords)
        assert found.status == "exact"
        assert truth.inclusion_in(found) == pytest.approx(truth.inclusion, abs=1e-5)


def test_a_relation_with_large_coefficients_is_still_a_relation():
    X, y = flawed("none")
    X[:, 1] = X[:, 0] + 2.0**-17 * np.round(8 * X[:, 1])
    X[:, 2] = X[:, 1] - X[:, 0]
    truth = Everything(X, y)
    assert truth.inclusion_in(so.average(X, y)) == pytest.approx(truth.inclusion, abs=1e-5)


def test_a_forecast_and_threads_keep_the_promise_and_the_sample(monkeypatch):
    X, y = flawed("none", n=60, m=23)
    whole = so.average(X, y, n_jobs=1)
    monkeypatch.setattr(method, "_QUICK_SECONDS", 0)
    monkeypatch.setattr(summing, "_SOLO_WORK", 1000)
    monkeypatch.setattr(summing, "MOST_COLUMNS", 5)
    one, three = (so.average(X, y, n_jobs=threads) for threads in (1, 3))
    assert (one.status, one.best.status, one.best.features) == ("exact", "optimal", whole.best.features)
    assert whole.error == 0 < one.error < 0.001
    assert one.inclusion == pytest.approx(whole.inclusion, abs=one.error)
    assert three.coefficients == pytest.approx(one.coefficients, abs=1e-9)
    assert all(abs(one.coefficients[j] - whole.coefficients[j]) < 0.1 * whole.spread[j] for j in range(23))


def test_a_sum_that_closed_too_much_starts_again(monkeypatch):
    truth = problem("none", 0)
    monkeypatch.setattr(method, "_QUICK_SECONDS", 0)
    monkeypatch.setattr(method, "forecast", lambda *_: method.Forecast(math.inf, 0.0))
    found = so.average(truth.X, truth.y)
    assert found.status == "exact"
    assert truth.inclusion_in(found) == pytest.approx(truth.inclusion, abs=0.001)


def test_wide_data_is_summed_up_to_a_small_size():
    X, y = flawed("none", n=8, m=10)
    truth = Everything(X, y, max_size=3)
    found = so.average(X, y, **truth.keywords)
    assert found.status == "exact"
    assert truth.inclusion_in(found) == pytest.approx(truth.inclusion, abs=1e-3)


def test_weights_of_both_kinds():
    (X, y), counts = flawed("none"), np.arange(24) % 3 + 1
    truth = Everything(X, y, weights=counts / 7)
    assert truth.inclusion_in(so.average(X, y, **truth.keywords)) == pytest.approx(truth.inclusion, abs=1e-8)
    counted, repeated = (
        so.average(X, y, weights=counts, weight_kind="frequency"),
        so.average(X.repeat(counts, 0), y.repeat(counts)),
    )
    assert counted.inclusion == pytest.approx(repeated.inclusion)
    assert counted.spread == pytest.approx(repeated.spread)
    halves = [so.average(X, y, weights=counts + shift, weight_kind="frequency") for shift in (1e-9, 0)]
    assert halves[0].inclusion == pytest.approx(halves[1].inclusion, abs=1e-6)
