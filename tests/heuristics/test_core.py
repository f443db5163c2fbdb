import itertools
import math
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import FLAWS, Oracle, chosen, flawed

import subsetopt as so
from subsetopt.core.criteria import named
from subsetopt.core.problem import Problem
from subsetopt.core.registry import loss_named
from subsetopt.datasets import make_grouped
from subsetopt.families.registry import family_of
from subsetopt.search.clock import Clock
from subsetopt.search.exact.methods import Exact
from subsetopt.search.heuristics.core import draw, probabilities
from subsetopt.search.pool import Pool
from subsetopt.search.state import begin

pytestmark = pytest.mark.filterwarnings("ignore::subsetopt.SubsetWarning")

CRITERIA = {"mse_a": "squared", "mae_a": "absolute"}
RULES = {"include": (2,), "together": ((0, 5),), "requires": {1: [6]}, "at_most_one": ((3, 4, 6),)}
METHODS = {"stepwise": "stepwise", "core": so.CoreHeuristic(0.25), "random": so.CoreRandom(0.25, iterations=4)}


@dataclass
class Spy:
    """Solves cores exactly and keeps their searches. It presses Ctrl-C after some."""

    interrupt_after: int = 0
    searches: list = field(default_factory=list)

    def run(self, search):
        self.searches.append(search)
        status = Exact().run(search)
        if len(self.searches) == self.interrupt_after:
            raise KeyboardInterrupt
        return status


def problem_of(n, m, loss, seed=0):
    return Problem(*make_grouped(n, m, seed), np.arange(m + 1), loss=loss_named(loss, {}))


def iterations(method, problem, criterion, room):
    """Return each core, with the value at which the walk stood after it."""
    largest = len(problem.y) - 2
    family = family_of(problem)
    pool = Pool(family.fitter, named(criterion, problem, largest), range(largest + 1), 1, False)
    (walker,) = method.walkers(begin(family, pool, so.Options(n_jobs=1), Clock(None)), room, Exact())
    return [(core, walker.walk.best.value) for core in method.cores(walker)]


@pytest.mark.parametrize("criterion", CRITERIA)
def test_the_criterion_falls_strictly_and_no_core_comes_back(criterion):
    lengths = []
    for seed in range(12):
        problem = problem_of(18, 40, CRITERIA[criterion], seed)
        cores, values = zip(*iterations(so.CoreHeuristic(), problem, criterion, room=14), strict=True)
        assert all(later < earlier for earlier, later in itertools.pairwise(values[:-1]))  # Lemma OS 6
        assert values[-1] == min(values)
        assert len(set(cores[:-1])) == len(cores) - 1  # Lemma OS 7
        assert all(14 <= len(core) <= 16 for core in cores)
        lengths.append(len(cores))
    assert max(lengths) >= 3


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(-1e100, 1e100) | st.sampled_from([-math.inf, math.inf]), min_size=1, max_size=30))
def test_probabilities_lie_within_a_ratio_of_e(scores):
    chances = probabilities(np.array(scores))
    assert chances.sum() == pytest.approx(1)
    assert chances.max() <= 2.72 * chances.min()  # Lemma 2
    assert chances.min() >= 1 / (1 + 2.72 * (len(scores) - 1))  # Lemma OS 5
    assert (np.diff(chances[np.argsort(scores)]) <= 0).all()


def test_a_draw_renormalises_after_each_column():
    chances, rng = probabilities(np.array([10.0, 20, 30])), np.random.default_rng(0)
    assert chances[:2] / chances[2] == pytest.approx(np.exp([1, 0.5]))
    draws = [tuple(draw(chances, rng)[:2]) for _ in range(10_000)]
    for a, b in itertools.permutations(range(3), 2):
        assert draws.count((a, b)) / 10_000 == pytest.approx(chances[a] * chances[b] / (1 - chances[a]), abs=0.015)


@pytest.mark.parametrize(
    ("n", "m", "loss", "theta"),
    [(40, 100, "absolute", 1), (50, 100, "absolute", 1), (30, 100, "absolute", 0.8), (60, 150, "absolute", 0.8),
     (60, 100, "squared", 0.8)],
)  # fmt: skip
def test_theta_of_core_heuristic(n, m, loss, theta):
    assert so.CoreHeuristic().default_theta(family_of(problem_of(n, m, loss)), 60) == theta


@pytest.mark.parametrize(("n", "seconds", "theta"), [(60, 600, 1), (60, 3600, 0.8), (50, 3600, 1)])
def test_theta_of_core_random(n, seconds, theta):
    assert so.CoreRandom().default_theta(family_of(problem_of(n, 150, "squared")), seconds) == theta


@pytest.mark.parametrize("criterion", CRITERIA)
def test_core_sets_improve_on_stepwise_in_the_mean(criterion):
    def mean(method):
        found = [so.select(*make_grouped(16, 40, seed), criterion=criterion, method=method) for seed in range(6)]
        return np.mean([selection.objective for selection in found])

    assert max(mean("core"), mean(so.CoreRandom(iterations=5))) < mean("stepwise")


@pytest.mark.parametrize("flaw", FLAWS)
def test_core_random_converges_to_the_optimum(flaw):
    X, y = flawed(flaw, n=20, m=8)
    exact = so.select(X, y, criterion="bic", n_best=2, **RULES)
    found = so.select(X, y, criterion="bic", n_best=2, method=so.CoreRandom(0.3, 40), n_jobs=1, **RULES)
    assert [found.objective, found.runners_up[0].objective] == pytest.approx(
        [exact.objective, exact.runners_up[0].objective]
    )


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
@pytest.mark.parametrize("flaw", FLAWS)
def test_answers_are_allowed_and_truly_scored(method, flaw):
    X, y = flawed(flaw, n=20, m=9)
    turn = FLAWS.index(flaw)
    loss = [{}, {"loss": "absolute"}, {"loss": "quantile", "quantile": 0.3}][turn % 3]
    setting = {"weights": np.linspace(1, 2, 20), "intercept": turn % 4 > 0, **loss, **RULES}
    oracle, criterion = Oracle(X, y, **setting), ["ric", "aicc", "ebic", "aic"][turn % 4]
    options = {"criterion": criterion, "min_size": 2, "max_size": 5, "n_best": 2, "n_jobs": 1, **setting}

    best, exact = so.select(X, y, method=method, **options), so.select(X, y, **options)
    assert best.bound <= exact.objective + 1e-6 <= best.objective + 2e-6
    assert best.objective == pytest.approx(oracle.score(criterion, *oracle.fit(chosen(best))))
    path = so.path(X, y, method=method, **options)
    assert list(path) == list(so.path(X, y, **options))
    for found in [best, *best.runners_up, *path.values()]:
        assert oracle.allows(chosen(found))
        assert 2 <= found.size <= 5
        assert (found.loss_value, found.size) == pytest.approx(oracle.fit(chosen(found)), rel=1e-6)


def test_a_path_improves_on_forward_selection():
    X, y = make_grouped(20, 50)
    forward, cores = (so.path(X, y, max_size=8, method=method) for method in ("stepwise", "core"))
    gains = [forward[size].loss_value - cores[size].loss_value for size in range(9)]
    assert min(gains) >= 0 < max(gains)


def test_cores_go_to_the_given_method_with_the_whole_problems_criterion():
    X, y = make_grouped(20, 50)
    spy = Spy()
    found = so.select(X, y, min_size=1, method=so.CoreRandom(0.5, 3, method=spy))
    assert [search.problem.n_columns for search in spy.searches] == [10, 10, 10]
    assert spy.searches[0].pool.criterion.value(found.loss_value, found.size) == found.objective
    assert found.status == "heuristic"


def test_ctrl_c_keeps_what_the_core_had_found():
    X, y = make_grouped(20, 50)
    spy = Spy(interrupt_after=1)
    found = so.select(X, y, size=8, method=so.CoreHeuristic(method=spy))
    assert found.status == "interrupted"
    assert found.objective == pytest.approx(spy.searches[0].pool.best.value)
    assert found.objective < so.select(X, y, size=8, method="stepwise").objective


def test_a_seed_fixes_the_answer_whatever_the_threads():
    X, y = make_grouped(20, 60)
    options = {"criterion": "mse_a", "method": so.CoreRandom(iterations=5), "random_state": 3}
    assert so.select(X, y, n_jobs=1, **options).features == so.select(X, y, n_jobs=2, **options).features


@pytest.mark.parametrize("method", ["core", "core_random"])
def test_a_core_that_holds_every_column_gives_a_proof(method):
    X, y = flawed("none")
    found = so.select(X, y, method=method)
    assert (found.status, found.features) == ("optimal", so.select(X, y).features)


def test_core_random_ends_at_the_time_limit_and_needs_one():
    X, y = make_grouped(60, 200)
    assert so.select(X, y, criterion="mse_a", method="core_random", time_limit=0.2).status == "heuristic"
    with pytest.raises(so.InputError, match="never ends"):
        so.select(X, y, method="core_random", time_limit=None)


@pytest.mark.parametrize("bad", [{"theta": 0}, {"theta": 1.5}, {"theta": "1"}, {"iterations": 0}, {"method": "exakt"}])
def test_bad_options_are_named(bad):
    with pytest.raises(so.InputError, match=next(iter(bad))):
        so.CoreRandom(**bad)


@pytest.mark.parametrize("options", [{"criterion": "mae_a"}, {"loss": "absolute", "size": 3}])
def test_a_solver_takes_the_same_steps(options):
    pytest.importorskip("highspy")
    X, y = make_grouped(14, 20)
    solved, exact = (so.select(X, y, method=so.CoreHeuristic(0.5, method=m), **options) for m in (so.Mip(), "exact"))
    assert solved.features == exact.features


@pytest.mark.parametrize("method", ["stepwise", so.CoreHeuristic(0.2), so.CoreRandom(0.2, 5)], ids=METHODS)
def test_categoricals_and_interactions_enter_whole(method):
    X, noise = make_grouped(40, 12)
    frame = pd.DataFrame(X, columns=list("abcdefghijkl")).assign(zone=list("pqrs" * 10))
    frame["y"] = 9 * (frame.zone == "q") + 5 * frame.a * frame.b + 0.1 * noise
    options = {"formula": "y ~ a * b + c + d + e + f + g + h + i + j + k + l + zone", "method": method}
    found = so.select(frame, **options)
    assert (set(found.features), found.size) == ({"a", "b", "a:b", "zone"}, 6)
    assert set(so.path(frame, max_size=6, **options)[6].features) == set(found.features)
