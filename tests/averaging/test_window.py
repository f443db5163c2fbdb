"""`within=` against enumeration."""

import math

import numpy as np
import pytest
from averaging_oracle import Everything
from oracle import FLAWS, flawed, with_categoricals

import subsetopt as so

pytestmark = pytest.mark.filterwarnings("ignore::subsetopt.SubsetWarning")

AIC = {"criterion": "aic", "model_prior": "uniform"}


def ranking_of(best):
    return [best, *best.runners_up]


def search_keywords(truth):
    return {name: value for name, value in truth.keywords.items() if name not in ("g", "model_prior")}


@pytest.mark.parametrize("kind", [*FLAWS, 0, 1, 3])
def test_a_window_holds_exactly_the_subsets_near_the_best(kind):
    data = flawed(kind, m=9) if kind in FLAWS else with_categoricals(kind, m=14)
    truth = Everything(*data, requires={1: (0,)}, **AIC)
    top = max(truth.log_weights.values())
    distances = {subset: 2 * (top - value) for subset, value in truth.log_weights.items()}
    edge = min(distance for distance in distances.values() if distance > 4)
    for within in (edge - 1e-5, edge + 1e-5):
        near = {
            tuple(truth.columns(s)): math.exp(-distance / 2) for s, distance in distances.items() if distance <= within
        }
        best = so.select(truth.X, truth.y, within=within, **search_keywords(truth))
        assert best.window == (within, "complete")
        weights = {tuple(each.features): each.weight for each in ranking_of(best)}
        assert weights == pytest.approx(
            {subset: weight / sum(near.values()) for subset, weight in near.items()}, rel=1e-5
        )


@pytest.mark.parametrize("options", [{"loss": "absolute", "criterion": "bic"}, {"size": 3}, {"criterion": "cp"}])
def test_a_window_is_the_start_of_the_ranking(options):
    X, y = flawed("none")
    every = ranking_of(so.select(X, y, n_best=128, **options))
    within = (every[9].objective + every[10].objective) / 2 - every[0].objective
    best = so.select(X, y, within=within, **options)
    assert [each.features for each in ranking_of(best)] == [each.features for each in every[:10]]
    assert (best.weight is None) == ("loss" not in options)


def test_a_window_says_when_it_is_cut_short_or_unproven():
    X, y = flawed("none")
    count = len(ranking_of(so.select(X, y, criterion="aic", within=6)))
    assert so.select(X, y, criterion="aic", within=6, n_best=count).window.status == "complete"
    with pytest.warns(so.SubsetWarning, match=f"More than {count - 1} subsets are within 6"):
        best = so.select(X, y, criterion="aic", within=6, n_best=count - 1)
    assert (best.window.status, len(ranking_of(best))) == ("truncated", count - 1)
    with pytest.warns(so.UnprovenWarning, match="not proven that the ranking holds every subset"):
        assert so.select(X, y, criterion="aic", within=6, method="stepwise").window.status == "unproven"


def test_a_window_is_saved_resumed_and_shown(tmp_path):
    X, y = flawed("none")
    first, best = (so.select(X, y, criterion="aic", within=3, checkpoint=tmp_path / "search") for _ in range(2))
    best.save(tmp_path / "model")
    loaded = so.load(tmp_path / "model")
    assert [each.weight for each in ranking_of(loaded)] == [each.weight for each in ranking_of(first)]
    assert loaded.to_dict()["window"] == {"within": 3, "status": "complete"}
    assert "within 3 of the best, and no other is" in loaded.summary()
    with pytest.raises(so.InputError, match="within"):
        so.select(X, y, criterion="aic", within=5, checkpoint=tmp_path / "search")
    assert so.validate(X, y, criterion="aic", within=3).best.weight == best.weight


def test_perfect_fits_share_the_weight():
    X = np.random.default_rng(0).normal(size=(20, 4))
    assert [each.weight for each in ranking_of(so.select(X, X[:, 0] + X[:, 1], within=2))] == [0.25] * 4


@pytest.mark.parametrize(
    ("function", "options"),
    [
        ("path", {}),
        ("cross_validate", {}),
        ("mrmr", {"size": 2}),
        ("select", {"method": "mip"}),
        ("select", {"within": 0}),
    ],
)
def test_what_has_no_window_refuses_it(function, options):
    with pytest.raises(so.InputError, match="within"):
        getattr(so, function)(*flawed("none"), **{"within": 2} | options)
