import numpy as np
import pytest
from oracle import FLAWS, Oracle, chosen, flawed

import subsetopt as so
from subsetopt.core.loss import SQUARED, AbsoluteLoss, CheckLoss
from subsetopt.core.problem import Problem
from subsetopt.datasets import make_autocorrelated, make_grouped
from subsetopt.families.registry import family_of

pytestmark = pytest.mark.filterwarnings("ignore::subsetopt.SubsetWarning")

LOSSES = [{"loss": "squared"}, {"loss": "absolute"}, {"loss": "quantile", "quantile": 0.8}]


def by_refitting(oracle, criterion, largest):
    """The supplement's algorithm, with a fresh fit for each neighbour."""

    def value(subset):
        return oracle.score(criterion, *oracle.fit(sorted(subset)))

    subset = frozenset()
    for deleting in (False, True):
        while True:
            moves = [subset ^ {j} for j in range(oracle.m) if deleting or j not in subset]
            best = min([subset, *(move for move in moves if len(move) <= largest)], key=value)
            if best == subset:
                break
            subset = best
    return tuple(sorted(subset))


@pytest.mark.parametrize("flaw", FLAWS)
@pytest.mark.parametrize(
    "loss", [SQUARED, AbsoluteLoss("absolute"), CheckLoss("quantile", 0.8)], ids=lambda loss: loss.name
)
def test_scored_additions_equal_refits(flaw, loss):
    for seed in range(4):
        X, y = flawed(flaw, seed)
        weights = np.linspace(1, 3, len(y)) if seed % 2 else None
        family = family_of(Problem(X, y, np.arange(8), weights, intercept=seed < 3, loss=loss))
        fitter = family.fitter
        base = fitter.fit(tuple(range(seed)))
        scored = family.losses_after_adding(np.arange(seed), np.arange(seed, 7))
        refits = [fitter.fit((*base.subset, j)) for j in range(seed, 7)]
        expected = [refit.loss if refit.size > base.size else np.nan for refit in refits]
        np.testing.assert_allclose(scored, expected, rtol=1e-6)


@pytest.mark.parametrize("criterion", ["ric", "aic", "mse", "mse_a", "ebic"])
@pytest.mark.parametrize("seed", range(3))
def test_it_takes_the_steps_of_the_supplement(criterion, seed):
    X, y = make_autocorrelated(20, 24, 5, rho=0.8, snr=20, random_state=seed)
    found = so.select(X, y, criterion=criterion, method="stepwise", max_size=9)
    assert chosen(found) == by_refitting(Oracle(X, y), criterion, 9)
    assert found.status == "heuristic"


@pytest.mark.parametrize("loss", LOSSES[1:], ids=lambda loss: loss["loss"])
def test_it_takes_those_steps_under_other_losses(loss):
    X, y = flawed("none", m=6)
    weights = np.linspace(1, 3, len(y))
    found = so.select(X, y, criterion="aic", method="stepwise", weights=weights, **loss)
    assert chosen(found) == by_refitting(Oracle(X, y, weights=weights, **loss), "aic", 6)


def test_it_deletes_a_column_that_later_ones_replace():
    a, b, blur, noise = np.random.default_rng(0).normal(size=(4, 200))
    X, y = np.column_stack([a + b + 0.5 * blur, a, b]), a + b + 0.01 * noise
    assert so.path(X, y, method="stepwise")[1].features == [0]
    assert so.select(X, y, method="stepwise").features == [1, 2]


@pytest.mark.parametrize("loss", LOSSES, ids=lambda loss: loss["loss"])
def test_a_tie_goes_to_the_earlier_column(loss):
    X, y = make_autocorrelated(30, 1, 1, snr=20)
    assert so.select(X * [3, -1, 7, 0.1] + [5, 0, 1, 2], y, method="stepwise", **loss).features == [0]


def test_a_path_is_forward_selection():
    X, y = make_grouped(15, 25)
    path, oracle, subset = so.path(X, y, method="stepwise", max_size=6), Oracle(X, y), set()
    for size in range(1, 7):
        subset.add(min(set(range(25)) - subset, key=lambda j: oracle.fit([*subset, j])[0]))
        assert set(path[size].features) == subset
    assert so.select(X, y, method="stepwise", size=6).features == path[6].features


def test_a_size_is_reached_past_a_dead_end():
    X, noise = make_autocorrelated(30, 4, 0)
    y = 9 * X[:, 0] + noise  # the best first step leaves no way to size 3
    assert so.select(X, y, method="stepwise", size=3, together=[[1, 2, 3]]).features == [1, 2, 3]


def test_it_finds_a_signal_among_many_columns():
    X, noise = make_autocorrelated(100, 30_000, 0, rho=0)
    assert so.select(X, X[:, [7, 29_999]].sum(axis=1) + 0.3 * noise, method="stepwise").features == [7, 29_999]


def test_it_says_when_the_time_limit_cuts_it_short():
    X, y = make_grouped(30, 40)
    with pytest.warns(so.UnprovenWarning, match="time limit"):
        assert so.select(X, y, method="stepwise", time_limit=1e-9).size == 0
    with pytest.raises(so.InputError, match="Raise time_limit="):
        so.select(X, y, method="stepwise", size=5, time_limit=1e-9)
