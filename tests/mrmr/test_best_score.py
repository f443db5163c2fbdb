import tracemalloc

import numpy as np
import pytest
from mrmr_oracle import correlation_scores, scores_of
from oracle import FLAWS, chosen, flawed

import subsetopt as so
from subsetopt.datasets import make_grouped
from subsetopt.families.mrmr import family
from subsetopt.search import state
from subsetopt.search.exact import methods
from subsetopt.search.tuning import Tuning

pytestmark = pytest.mark.filterwarnings("ignore:Over 99%")

RULES = [
    {},
    {"include": [7]},
    {"requires": {0: [5], 5: [9], 2: [3], 6: [3]}},
    {"at_most_one": [[0, 5, 10], [1, 2, 3, 4, 6]], "requires": {8: [1]}, "include": [11]},
    {"weights": np.arange(40) % 4},
]


@pytest.fixture
def unaided(monkeypatch):
    """Leave the tree to find everything, so that a wrong prune cannot hide behind a good start."""
    monkeypatch.setattr("subsetopt.api.mrmr.greedy", lambda task: None)
    monkeypatch.setattr(state, "TUNING", Tuning(first_guess=False))


def assert_ranks(found, scores):
    ranking = [found, *found.runners_up]
    assert {each.status for each in ranking} == {"optimal"}
    assert [each.mrmr_score for each in ranking] == pytest.approx(sorted(scores.values())[::-1][: len(ranking)])
    assert [scores[chosen(each)] for each in ranking] == pytest.approx([-each.objective for each in ranking])


@pytest.mark.parametrize("tabled", [3, 2048])
@pytest.mark.parametrize("rules", RULES)
@pytest.mark.parametrize("seed", range(6))
def test_the_ranking_matches_enumeration(seed, rules, tabled, unaided, monkeypatch):
    monkeypatch.setattr(family, "MAX_TABLED", tabled)
    (X, y), size, weight, n_best = make_grouped(40, 12, seed), 1 + seed, (1, 0.5, 3)[seed % 3], 1 + 4 * (seed % 2)
    scores = correlation_scores(X, y, size, weight, **rules)
    found = so.mrmr(X, y, size=size, redundancy_weight=weight, n_best=n_best, **rules)
    assert len(found.runners_up) == min(n_best, len(scores)) - 1
    assert_ranks(found, scores)


@pytest.mark.parametrize("flaw", FLAWS)
def test_awkward_data_matches_enumeration(flaw):
    X, y = flawed(flaw)
    assert_ranks(so.mrmr(X, y, size=4, n_best=3), correlation_scores(X, y, 4))


@pytest.mark.parametrize("seed", range(12))
def test_ties_go_to_earlier_columns(seed):
    given = np.random.default_rng(seed).integers(0, 1 + seed % 3, (11, 11)) / 4
    given = given + given.T
    scores = scores_of(given, 4)
    found = so.mrmr(*make_grouped(20, 10), size=4, relevance=given[-1, :-1], redundancy=given[:-1, :-1], n_best=3)
    assert [chosen(each) for each in (found, *found.runners_up)] == sorted(scores, key=lambda s: -scores[s])[:3]


def test_threads_and_rising_bounds_leave_the_answer_alone(monkeypatch):
    X, y = make_grouped(60, 70)
    alone = so.mrmr(X, y, size=12, n_best=3, n_jobs=1)
    monkeypatch.setattr(state, "TUNING", Tuning(solo_work=1))
    shared = so.mrmr(X, y, size=12, n_best=3, n_jobs=3)
    assert (shared.status, shared.features) == ("optimal", alone.features)
    assert [each.features for each in shared.runners_up] == [each.features for each in alone.runners_up]


def test_auto_gives_up_reproducibly_with_a_true_bound(monkeypatch):
    X, y = make_grouped(100, 100)
    best = so.mrmr(X, y, size=14).mrmr_score
    monkeypatch.setattr(state, "TUNING", Tuning(solo_work=1))
    monkeypatch.setattr(methods, "_SIDE_PROOFS", 0.003)
    monkeypatch.setattr(methods, "_CAPS_MARGIN", 0)
    first, second = (so.mrmr(X, y, size=14, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert (first.status, first.features, first.bound) == ("heuristic", second.features, second.bound)
    assert first.mrmr_score <= best + 1e-12 < -first.bound < -so.mrmr(X, y, size=14, method="stepwise").bound


def test_a_time_limit_warns_and_leaves_a_gap():
    with pytest.warns(so.UnprovenWarning):
        found = so.mrmr(*make_grouped(100, 400), size=40, method="exact", time_limit=0.2)
    assert (found.status, len(found.features)) == ("time_limit", 40)
    assert found.bound < found.objective <= -found.run.greedy_score
    assert 0 < found.gap < 1


@pytest.mark.parametrize("tabled", [8, 2048])
@pytest.mark.parametrize("rules", RULES)
def test_tabu_search_finds_the_best_score_within_the_rules(rules, tabled, unaided, monkeypatch):
    monkeypatch.setattr(family, "MAX_TABLED", tabled)
    X, y = make_grouped(40, 12, 1)
    found, scores = so.mrmr(X, y, size=4, method="tabu", **rules), correlation_scores(X, y, 4, **rules)
    assert found.mrmr_score == pytest.approx(scores[chosen(found)]) == pytest.approx(max(scores.values()))


@pytest.mark.parametrize("rules", RULES[::3])
def test_a_solver_ranks_runners_up(rules):
    X, y = make_grouped(40, 12)
    found = so.mrmr(X, y, size=3, n_best=3, method="mip", **rules)
    assert len(found.runners_up) == 2
    assert_ranks(found, correlation_scores(X, y, 3, **rules))


def test_stepwise_is_the_classic_greedy_choice():
    X, y = make_grouped(60, 25, 0)
    r, subset = np.abs(np.corrcoef(np.c_[X, y].T)), []
    for _ in range(6):
        merits = r[-1, :-1] - r[subset, :-1].sum(axis=0) / max(len(subset), 1)
        subset.append(max(set(range(25)) - set(subset), key=merits.__getitem__))
    greedy, tabu, best = (so.mrmr(X, y, size=6, method=method) for method in ("stepwise", "tabu", "exact"))
    assert (greedy.features, greedy.status) == (sorted(subset), "heuristic")
    assert best.run.greedy_score == greedy.mrmr_score < tabu.mrmr_score == best.mrmr_score


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_the_size_may_exceed_the_rows(loss):
    X, y = make_grouped(8, 14)
    assert_ranks(so.mrmr(X, y, size=11, loss=loss), correlation_scores(X, y, 11))


def test_too_few_usable_columns_are_an_error():
    X, y = make_grouped(12, 6)
    X[:, [1, 4]] = 1.0, 0.1
    assert so.mrmr(X, y, size=4).features == [0, 2, 3, 5]
    with pytest.raises(so.InputError, match="4 usable columns, beside 2 constant ones"):
        so.mrmr(X, y, size=5)


def test_a_constant_target_is_an_error():
    with pytest.raises(so.InputError, match="target"):
        so.mrmr(make_grouped(12, 6)[0], np.ones(12), size=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": None}, "size="),
        ({"size": 0}, "at least 1"),
        ({"criterion": "bic"}, "criterion= does not apply"),
        ({"max_size": 4}, "max_size= does not apply"),
        ({"measure": "spearmann"}, "Did you mean 'spearman'"),
        ({"method": "core"}, "cannot use the method"),
        ({"redundancy_weight": -1}, "at least 0"),
        ({"slack": [0.1, float("nan")]}, "finite"),
        ({"slack": []}, "from 1"),
        ({"include": [0, 1, 2]}, "3 columns must be included"),
        ({"at_most_one": [range(6)]}, "No subset has size 2.*remove a constraint"),
        ({"relevance": [1, 2]}, "covers 2 columns"),
        ({"relevance": "spearman"}, "measure="),
        ({"relevance": {0: 1.0}}, "no value for 1"),
        ({"redundancy": -np.ones((6, 6))}, "not negative"),
        ({"redundancy": np.tri(6)}, "symmetric"),
    ],
)
def test_bad_options_name_their_remedy(options, message):
    with pytest.raises(so.InputError, match=message):
        so.mrmr(*make_grouped(12, 6), **{"size": 2, **options})


def test_very_wide_data_needs_no_square_matrix():
    X, y = make_grouped(30, 20_000)
    tracemalloc.start()
    found = so.mrmr(X, y, size=2, n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.status == "optimal"
    assert found.mrmr_score == pytest.approx(correlation_scores(X[:, found.features], y, 2)[0, 1])
    assert peak < 20 * X.nbytes
