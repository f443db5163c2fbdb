"""Given relevances and redundancies of any magnitude, against scores in exact fractions."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from oracle import Oracle, chosen

import subsetopt as so

M, SIZE = 8, 3
FIRST = np.arange(M) == 0
CHANGES = {
    "tiny": lambda r, s: (1e-8 * r, 1e-8 * s),
    "minute": lambda r, s: (1e-200 * r, 1e-200 * s),
    "huge": lambda r, s: (1e200 * r, 1e200 * s),
    "no relevance": lambda r, s: (0 * r, 1e-20 * s),
    "no redundancy": lambda r, s: (1e-20 * r, 0 * s),
    "tiny relevance": lambda r, s: (1e-30 * r, s),
    "offset": lambda r, s: (r + 1e7, s),
    "negative": lambda r, s: (1e-9 * (r - 2), 1e-9 * s),
    "barred term": lambda r, s: (np.where(FIRST, -1e15, r), s),
    "barred pairs": lambda r, s: (r, np.where(s > 0.6, 1e15, s)),
    "dominant term": lambda r, s: (np.where(FIRST, 1.0, 1e-6 * r), 1e-6 * s),
}


def case(change, seed):
    rng = np.random.default_rng(seed)
    X, pairs = rng.normal(size=(20, M)), rng.random((M, M))
    relevance, redundancy = CHANGES[change](rng.random(M), (pairs + pairs.T) / 2)
    scores = {
        subset: sum(map(Fraction, relevance[list(subset)])) / SIZE
        - sum(Fraction(redundancy[pair]) for pair in itertools.permutations(subset, 2)) / SIZE**2
        for subset in itertools.combinations(range(M), SIZE)
    }
    return X, X.sum(axis=1), {"size": SIZE, "relevance": relevance, "redundancy": redundancy}, scores


@pytest.mark.parametrize("method", ["exact", "mip", so.Mip(solver="scip")], ids=["exact", "highs", "scip"])
@pytest.mark.parametrize("change", CHANGES)
def test_the_best_score_is_proven(change, method, monkeypatch):
    monkeypatch.setattr("subsetopt.api.mrmr.greedy", lambda task: None)
    for seed in range(3):
        X, y, options, scores = case(change, seed)
        rivals = list(max(scores, key=scores.get)[1:]) if seed else []  # so that the rules bar the obvious answer
        found = so.mrmr(X, y, method=method, at_most_one=[rivals] if rivals else [], **options)
        allowed = [subset for subset in scores if len(set(rivals).intersection(subset)) < 2]
        assert (chosen(found), found.status) == (max(allowed, key=scores.get), "optimal")


@pytest.mark.parametrize("method", ["exact", "mip"])
@pytest.mark.parametrize("change", CHANGES)
def test_the_mixed_model_is_proven(change, method):
    X, y, options, scores = case(change, 3)
    ranked = sorted(scores, key=scores.get, reverse=True)
    best, minimum = scores[ranked[0]], (scores[ranked[7]] + scores[ranked[8]]) / 2
    found = so.mrmr(X, y, slack=[0, float((best - minimum) / abs(best))], loss="absolute", method=method, **options)
    oracle = Oracle(X, y, loss="absolute")
    expected = ranked[0], min(ranked[:8], key=lambda subset: oracle.fit(subset)[0])
    assert [(chosen(each), each.status) for each in found.values()] == [(subset, "optimal") for subset in expected]


@pytest.mark.parametrize("method", ["exact", "tabu", "mip"])
def test_scores_that_are_all_zero_tie(method):
    X = np.random.default_rng(0).normal(size=(20, M))
    options = {"size": SIZE, "relevance": np.zeros(M), "redundancy": np.zeros((M, M)), "method": method}
    assert so.mrmr(X, X.sum(axis=1), **options).status == "optimal"
    assert so.mrmr(X, X.sum(axis=1), slack=0, loss="absolute", **options).mrmr_score == 0
