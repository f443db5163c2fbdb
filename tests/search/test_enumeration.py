"""Whole calls against enumeration."""

import numpy as np
import pytest
import soak
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import FLAWS, Oracle, chosen, every_squared_fit, flawed

import subsetopt as so
from subsetopt.datasets import make_grouped

seeded = settings(deadline=None, derandomize=True, database=None)
pytestmark = pytest.mark.filterwarnings("ignore::subsetopt.SubsetWarning")


@settings(seeded, max_examples=300)
@given(st.integers(0, 10**9))
def test_awkward_least_squares_problems(seed):
    soak.check(seed, "squared")


@settings(seeded, max_examples=80)
@given(st.integers(0, 10**9), st.sampled_from(["absolute", "quantile"]))
def test_awkward_absolute_and_quantile_problems(seed, loss):
    soak.check(seed, loss)


@pytest.mark.parametrize("seed", [*range(48), 1602])
def test_awkward_likelihood_problems(seed):
    soak.KINDS["glm"](seed, soak.STRAINED)


@pytest.mark.parametrize("flaw", FLAWS)
def test_cp_and_a_callable(flaw):
    X, y = flawed(flaw)
    oracle = Oracle(X, y)
    fits = oracle.fits().values()
    assert so.select(X, y, criterion="cp").objective == pytest.approx(min(oracle.score("cp", *fit) for fit in fits))

    def bumpy(loss, size, n):  # its thresholds do not fall with the size
        return n * np.log(loss) + 2 * size + 9 * (size % 2)

    assert so.select(X, y, criterion=bumpy).objective == pytest.approx(min(bumpy(*fit, 24) for fit in fits))


@pytest.mark.parametrize("seed", range(3))
def test_twenty_columns(seed):
    X, y = make_grouped(60, 20, seed)
    losses, ranks = every_squared_fit(X, y)
    path = so.path(X, y, n_best=3)
    for size in range(1, 20):
        expected = np.sort(losses[ranks == size])[:3]
        assert [found.loss_value for found in [path[size], *path[size].runners_up]] == pytest.approx(expected)
        assert so.select(X, y, size=size).loss_value == pytest.approx(expected[0])
    assert so.select(X, y, criterion="mse").objective == pytest.approx((losses / (59 - ranks)).min())


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_frequency_weights_are_repeated_rows(loss):
    X, y = flawed("none")
    counts = np.arange(24) % 3
    weighted = so.select(X, y, loss=loss, criterion="bic", weights=counts, weight_kind="frequency")
    repeated = so.select(X.repeat(counts, axis=0), y.repeat(counts), loss=loss, criterion="bic")
    assert (weighted.features, weighted.objective) == (repeated.features, pytest.approx(repeated.objective))


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_a_perfect_fit_takes_the_smallest_and_earliest_subset(loss):
    X, _ = make_grouped(70, 40 if loss == "squared" else 22)
    y = 5 + X[:, 9] - 3 * X[:, 21]
    best, path = so.select(X, y, loss=loss), so.path(X, y, loss=loss)
    assert (best.features, best.objective, best.status) == ([9, 21], -np.inf, "optimal")
    assert all(found.status == "optimal" for found in path.values())
    assert (path[5].features, path[5].loss_value) == ([0, 1, 2, 9, 21], 0)


def test_a_target_that_is_mostly_zero_ties_without_enumerating():
    X, _ = make_grouped(200, 30)
    path = so.path(X, 1.0 * (np.arange(200) % 50 == 0), loss="absolute")
    assert (path[15].features, path[15].status) == (list(range(15)), "optimal")
    assert path[15].nodes < 10_000


def test_an_ill_conditioned_polynomial():
    x = np.linspace(-9, -3, 80)
    X, y = x[:, None] ** np.arange(1, 11), np.sin(2 * x) + 0.01 * np.cos(40 * x)
    fits = Oracle(X, y).fits()
    for size, found in so.path(X, y).items():
        assert found.status == "optimal"
        assert chosen(found) == min((loss, s) for s, (loss, rank) in fits.items() if rank == size)[1]
    assert found.loss_value == pytest.approx(((np.polynomial.Chebyshev.fit(x, y, 10)(x) - y) ** 2).sum(), rel=1e-6)


@pytest.mark.parametrize("loss", ["absolute", "quantile"])
@pytest.mark.parametrize("flaw", ["none", "counts", "zeros", "sum"])
def test_many_rows(loss, flaw):
    X, y = flawed(flaw, n=4000, m=4)
    options = {"loss": loss, "quantile": 0.85 if loss == "quantile" else None}
    oracle = Oracle(X, y, **options)
    fits = oracle.fits().values()
    assert so.select(X, y, criterion="aic", **options).objective == pytest.approx(
        min(oracle.score("aic", *fit) for fit in fits), rel=1e-9
    )
    for size, found in so.path(X, y, **options).items():
        assert found.loss_value == pytest.approx(min(value for value, rank in fits if rank == size), rel=1e-8)


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize("kind", [soak.check, soak.check_terms])
def test_small_problems_under_the_machinery_of_large_ones(kind, seed):
    kind(seed, method=soak.STRAINED)


def test_a_target_that_is_mostly_zero_on_many_rows():
    rng = np.random.default_rng(9)
    X, y = rng.normal(size=(50_000, 3)), rng.poisson(0.3, 50_000)
    found = so.select(X, y, loss="absolute")
    assert (found.features, found.status, found.loss_value) == ([], "optimal", pytest.approx(y.sum()))


def test_widely_spread_weights_still_let_merged_rows_prune():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 10))
    y, weights = X[:, :5].sum(axis=1) + rng.normal(size=20_000), np.exp(2 * rng.normal(size=20_000))
    found = so.select(X, y, quantile=0.5, weights=weights, n_jobs=1)
    assert found.status == "optimal"
    assert found.nodes < 100
