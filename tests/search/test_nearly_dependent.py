"""Proofs on columns whose singular values fall through the rank tolerance."""

import itertools

import numpy as np
import precise
import pytest
import soak
import soak_dependent
from oracle import chosen

import subsetopt as so
from subsetopt.core.problem import Problem
from subsetopt.families.linear.fitter import LinearFitter

pytestmark = [
    pytest.mark.filterwarnings("ignore::subsetopt.SubsetWarning"),
    pytest.mark.skipif(not precise.IS_PRECISE, reason="the oracle needs extended precision"),
]


@pytest.mark.parametrize("seed", range(16, 112))
def test_least_squares(seed):
    soak_dependent.check(seed, "squared", soak.STRAINED)


@pytest.mark.parametrize("seed", range(60))
def test_terms_that_mark_the_same_rows(seed):
    soak.KINDS["twins"](seed, method=soak.STRAINED)


@pytest.mark.parametrize("seed", range(8))
def test_quantile_loss(seed):
    soak_dependent.check(seed, "quantile")


@pytest.mark.parametrize("seed", range(5))
def test_single_precision_beside_dummies_leaves_a_clear_gap(seed):
    rng = np.random.default_rng(seed)
    years, spending = np.eye(5)[rng.integers(5, size=500)], rng.normal(8, 1, 500)
    deflated = (spending - years @ rng.normal(size=5)).astype(np.float32)
    X = np.column_stack([years, spending, deflated, rng.normal(size=(500, 3))])
    full = LinearFitter(Problem(X, rng.normal(size=500), np.arange(11))).full
    assert (full.rank, full.is_clear) == (9, True)


def assert_path_is_true(X, y, largest):
    """Compare with the well-conditioned subsets, far more closely than the soak's promise."""
    subsets = [s for k in range(largest + 1) for s in itertools.combinations(range(X.shape[1]), k)]
    fits = precise.precise_fits(X, y, subsets, np.ones(len(y)), intercept=True)
    is_sound = (fits.ranks == list(map(len, fits.subsets))) & (fits.sways < 1e4 * np.linalg.norm(y))
    path = so.path(X, y, max_size=largest, method=soak.STRAINED)
    for size, found in path.items():
        assert found.bound <= fits.losses[is_sound & (fits.ranks == size)].min(initial=np.inf) * (1 + 1e-6)


@pytest.mark.parametrize("part", 10.0 ** np.arange(-15, -2))
def test_relations_that_nearly_cancel(part):
    """Their difference makes near twins of columns 0 and 1, and leaves column 3 a small part."""
    X = np.random.default_rng(0).normal(size=(30, 8))
    X[:, 0], X[:, 1] = X[:, 2] + X[:, 3], X[:, 2] + (1 + part) * X[:, 3]
    assert_path_is_true(X, X[:, 1] + X[:, 5] + 1e-7 * np.sin(np.arange(30) ** 2), 5)


@pytest.mark.parametrize("part", 10.0 ** np.arange(-12, -6))
def test_parts_that_are_negligible_alone_but_not_together(part):
    X = np.random.default_rng(1).normal(size=(30, 8))
    X[:, 3] = X[:, 2] + 1e-6 * X[:, 3]
    X[:, 1] = X[:, 0] + part * (X[:, 2] + X[:, 3])
    assert_path_is_true(X, X[:, 1] + X[:, 5] + 1e-7 * np.sin(np.arange(30) ** 2), 4)


@pytest.mark.parametrize("part", 10.0 ** np.arange(-11, 0))
def test_a_twin_that_is_nearly_spanned_does_not_stand_in(part):
    X = np.random.default_rng(2).normal(size=(30, 7))
    X[:, 1] = X[:, 0] + part * X[:, 2]
    assert_path_is_true(X, 3 * X[:, 0] + X[:, 2] + 1e-6 * np.sin(np.arange(30) ** 2), 4)


@pytest.mark.parametrize("jitter", [1e-2, 1e-3, 1e-4])
def test_a_copy_with_a_large_offset_does_not_stand_in(jitter):
    rng = np.random.default_rng(0)
    X, hidden = rng.normal(size=(60, 8)), rng.normal(size=60)
    X[:, 1] = rng.integers(0, 3600, 60)
    X[:, 0], X[:, 2] = X[:, 1] + 1.7e9, X[:, 1] + jitter * hidden
    y = hidden + 0.3 * X[:, 3] + 0.1 * rng.normal(size=60)
    least = precise.precise_fits(X, y, [(1, 2)], np.ones(60), intercept=True).losses[0]
    assert so.select(X, y, size=2, method=soak.STRAINED).bound <= least * (1 + 1e-3)


@pytest.mark.parametrize("seed", range(10))
def test_a_copy_with_a_large_offset_may_add_no_rank_where_its_twin_does(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(40, 9))
    y = X @ [3, -2, 0, 1, 1, 0, 0.5, 0.5, 0.5] + 0.3 * rng.normal(size=40)
    X[:, 4] = X[:, 0] + X[:, 1] + 5e-9 * X[:, 4]
    X[:, 2] = X[:, 4] + 1e5
    fits = precise.precise_fits(X, y, [(0, 1, 2, 3, j) for j in (6, 7, 8)], np.ones(40), intercept=True)
    best = so.select(X, y, size=4, include=[0, 1], together=[[2, 3], [4, 5]], method=soak.STRAINED, n_jobs=1)
    assert (fits.ranks == 4).all()
    assert best.bound <= fits.losses.min() * (1 + 1e-4)


def test_scans_on_wide_data_count_only_the_columns_that_add_rank():
    rng = np.random.default_rng(0)
    X, (u, w) = rng.normal(size=(30, 40)), rng.normal(size=(2, 30))
    X[:, 0] += 1e10
    X[:, 1], X[:, 3], X[:, 5] = X[:, 0] + 1e-4 * w, X[:, 2] + 1e-6 * u, X[:, 4] + 0.01 * X[:, 5]
    y = 2 * u + 100 * (X[:, 5] - X[:, 4]) + 0.01 * rng.normal(size=30)
    assert so.select(X, y, size=5, include=[0, 1, 2, 3], method=soak.STRAINED).features == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_start_end_and_duration_cost_few_nodes(loss):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(200, 20))
    X[:, 0], X[:, 2] = 1.7e9 + rng.integers(0, 86400 * 30, 200), rng.integers(1, 30, 200)
    X[:, 1] = X[:, 0] + X[:, 2]
    y = X[:, 3:] @ rng.normal(0, 0.15, 17) + X[:, 2] / 10 + X[:, 0] / 1e6 + rng.normal(size=200)
    best = so.select(X, y, loss=loss, criterion="aic", n_jobs=1)
    assert (best.status, best.nodes < 2000) == ("optimal", True)


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_a_solver_claims_nothing_if_a_relation_has_tiny_parts(loss):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 7))
    X[:, 1] = X[:, 0] + 1e-9 * X[:, 2:].sum(axis=1)
    y = X[:, 2:].sum(axis=1) + 0.3 * rng.normal(size=30)
    with pytest.warns(so.SubsetWarning, match="collinear"):
        assert so.select(X, y, size=2, loss=loss, method="mip", time_limit=1).status == "heuristic"


def test_a_solver_claims_nothing_without_a_gap():
    rng = np.random.default_rng(3)
    X = rng.normal(size=(20, 5))
    X[:, 1] = X[:, 0] + 5e-12 * X[:, 1]
    with pytest.warns(so.SubsetWarning, match="collinear"):
        assert so.select(X, rng.normal(size=20), size=2, method="mip").status == "heuristic"


@pytest.mark.parametrize("seed", range(60))
def test_near_ties_are_listed_once_and_stay_near_the_best(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, 12))
    X[:, 1:9] = X[:, [0]] + 3e-8 * X[:, 1:9]
    y = X[:, 0] + X[:, 11] + rng.normal(size=200)
    least = precise.precise_fits(X, y, list(itertools.combinations(range(12), 2)), np.ones(200), True).losses.min()
    best = so.select(X, y, size=2, n_best=6)
    assert len({chosen(each) for each in [best, *best.runners_up]}) == 6
    assert max(best.loss_value, so.select(X, y, size=2).loss_value) <= least * (1 + 2e-9)
