"""Sampled probabilities, their errors, and the warnings of chains that disagree."""

import numpy as np
import pytest
from averaging_oracle import Everything
from oracle import flawed, with_categoricals

import subsetopt as so
from subsetopt.analysis.averaging import chains
from subsetopt.analysis.averaging.estimate import subset_of
from subsetopt.analysis.averaging.options import AverageOptions
from subsetopt.analysis.averaging.samplers import Sweeping
from subsetopt.analysis.averaging.task import Task
from subsetopt.data import prepare
from subsetopt.datasets import make_grouped
from subsetopt.search.clock import Clock

pytestmark = pytest.mark.filterwarnings("ignore::subsetopt.SubsetWarning")

RULES = {"include": (2,), "requires": {1: (0,)}, "at_most_one": ((3, 4),), "max_size": 9}


@pytest.mark.parametrize("sweeps", [True, False])
@pytest.mark.parametrize(
    ("kind", "rules"), [("twins", {}), ("dummies", RULES), ("constant", {"max_size": 2}), (0, {}), (1, RULES), (3, {})]
)
def test_chains_find_the_probabilities_to_within_their_error(kind, rules, sweeps, monkeypatch):
    truth = Everything(*(flawed(kind) if isinstance(kind, str) else with_categoricals(kind, m=13)), **rules)
    monkeypatch.setattr(Sweeping, "suits", lambda _: sweeps)
    found = so.average(truth.X, truth.y, method="sample", max_error=0.01, **truth.keywords)
    assert (found.status, found.best.status) == ("sampled", "heuristic")
    assert 0 < found.error <= 0.01
    assert np.abs(truth.inclusion_in(found) - truth.inclusion).max() < 4 * found.error


@pytest.mark.parametrize("data", ["grouped", "wide", "categoricals"])
def test_a_swept_fit_does_not_drift_from_fresh_ones(data):
    X, y = make_grouped(30, 60) if data == "wide" else make_grouped(100, 30)
    keywords = {"g": 3, "model_prior": "uniform"}
    if data == "categoricals":
        X, y, starts = with_categoricals(3, m=40)
        keywords = Everything(X, y, starts, **keywords).keywords
    options, rng = AverageOptions(**keywords), np.random.default_rng(0)
    task = Task(prepare(X, y, options.of_search()).problem, options, Clock(None))
    runner = Sweeping(task)
    for _ in range(3):  # a later run finds the leftovers of an earlier one
        stretch = runner.run((), 300, 30, rng)
        assert stretch.log_weights == pytest.approx(
            [task.log_weight(subset_of(row)) for row in stretch.draws], abs=1e-6
        )


def test_threads_do_not_change_a_sample():
    X, y = make_grouped(60, 40)
    one, three = (so.average(X, y, method="sample", max_error=0.004, n_jobs=threads) for threads in (1, 3))
    assert one.inclusion == three.inclusion
    assert one.coefficients == three.coefficients


def test_chains_that_are_stuck_apart_give_a_warning(monkeypatch):
    """Only the difference within a pair predicts, and the size limit leaves no way from one pair to the other."""
    rng = np.random.default_rng(0)
    signal, a, b = rng.normal(size=(3, 400))
    X, y = np.column_stack([a, a + 0.1 * signal, b, b + 0.1 * signal]), signal + 0.3 * rng.normal(size=400)
    monkeypatch.setattr(chains.Chains, "_start", lambda _, fullness: (0, 1) if fullness < 0.5 else (2, 3))
    with pytest.warns(so.UnprovenWarning, match="The chains disagree on"):
        found = so.average(X, y, method="sample", max_size=2, max_error=0.1)
    assert found.error > 0.05
    assert "disagree" in found.summary()


def test_wide_data_is_sampled_and_near_copies_form_a_cluster():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 200))
    y = 2 * X[:, 0] - 2 * X[:, 9] + rng.normal(size=40)
    X[:, :4] = X[:, :1] + 0.02 * rng.normal(size=(40, 4))
    found = so.average(X, y, max_error=0.01)
    assert found.status == "sampled"
    assert found.inclusion[9] > 0.99
    assert max(found.inclusion[j] for j in range(4)) < 0.6
    assert found.clusters == [([0, 1, 2, 3], pytest.approx(1, abs=0.01))]

    stable = so.stability(X[:, :12], y, samples=20)
    assert max(stable.frequencies[j] for j in range(4)) < 0.8
    assert stable.clusters[0].probability == pytest.approx(np.mean([min(subset) < 4 for subset in stable.subsets]))
    assert "Near-interchangeable" in stable.summary()
    assert stable.to_dict()["stability"]["clusters"][0]["features"] == stable.clusters[0].features


def test_a_sum_that_runs_out_of_time_gives_way_to_sampling():
    with pytest.warns(so.UnprovenWarning, match="could not be summed within the time limit"):
        found = so.average(*make_grouped(200, 60), method="exact", time_limit=1, model_prior="uniform", g=2)
    assert found.status == "sampled"


def test_ctrl_c_returns_what_the_chains_have(monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(chains.Chains, "run", interrupt)
    with pytest.warns(so.UnprovenWarning, match="was interrupted"):
        found = so.average(*flawed("none"), method="sample")
    assert (found.status, found.best.status) == ("sampled", "interrupted")
