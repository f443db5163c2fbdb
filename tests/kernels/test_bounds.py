"""Every prune against enumeration: at each step of a walk, no subset that could win is lost, and no bound is false."""

import itertools

import numpy as np
import pytest
from audit import audit, goal_near_the_best
from oracle import flawed, squared_subsets, with_categoricals
from scipy.optimize import linprog

from subsetopt.core.criteria import least_loss
from subsetopt.core.loss import SQUARED, AbsoluteLoss, CheckLoss
from subsetopt.core.options import Options
from subsetopt.core.problem import Problem
from subsetopt.datasets import make_grouped
from subsetopt.families.linear.fitter import LinearFitter
from subsetopt.families.quantile import family
from subsetopt.families.quantile.smoothing import Smoothing
from subsetopt.families.squared.term_basis import rebased
from subsetopt.kernels import tree
from subsetopt.kernels.ols.state import CURVATURES
from subsetopt.search.pool import Pool
from subsetopt.search.state import Search
from subsetopt.search.tuning import Tuning


def refitted_subsets(fitter):
    """Return the masks, losses and ranks of the independent subsets, each fitted afresh."""
    m, columns_of = fitter.problem.n_terms, fitter.problem.columns_of
    fits = [fitter.fit(tuple(j for j in range(m) if mask >> j & 1)) for mask in range(1 << m)]
    masks = np.array([mask for mask, fit in enumerate(fits) if fit.size == len(columns_of(fit.subset))])
    return masks, np.array([fits[mask].loss for mask in masks]), np.array([fits[mask].size for mask in masks])


@pytest.mark.parametrize("kind", ["plain", "dependent", "terms", "dependent terms"])
@pytest.mark.parametrize("seed", range(2))
def test_least_squares_bounds(start_path, kind, seed):
    X, y = make_grouped(80, 20, seed)
    if "dependent" in kind:
        X[:, 19] = X[:, 0] - X[:, 6] + X[:, 11]
    starts = np.array([0, 1, 2, 5, 6, 7, 9, 10, 11, 12, 16, 17, 18, 19, 20]) if "terms" in kind else np.arange(21)
    search = start_path(X, y, starts=starts)
    search.pool.n_best = 2  # so that one of two twins is not enough
    explorer = search.bounding_explorer()
    masks, losses, ranks = squared_subsets(X, y, starts)
    offered = audit(search, explorer, masks, losses, ranks, margin=0.001, budget=3000)
    assert explorer.engine.ols.vectors[:, CURVATURES].any(), "the perspective bound never ran"
    assert len(offered) < len(masks) / 10


@pytest.mark.parametrize("seed", range(12))
def test_bounds_on_categoricals_that_share_levels(start_path, seed):
    X, y, starts = with_categoricals(seed)
    search = start_path(X, y, starts=starts)
    search.tuning = Tuning(every_bound=True)
    search.pool.n_best = 2
    explorer = search.bounding_explorer()
    audit(search, explorer, *squared_subsets(X, y, starts), margin=0.002, budget=1)
    assert explorer.engine.pricing.marks.widths.any(), "the perspective bound never ran"


@pytest.mark.parametrize("seed", range(6))
def test_bounds_on_terms_that_share_a_column(start_path, seed):
    rng = np.random.default_rng(seed)
    X, y = make_grouped(80, 20, seed)
    marks = rng.random((80, 2)) < 0.2
    X[:, 1:14:2], y = marks[:, [0, 0, 1, 0, 1, 0, 1]], y + marks @ rng.normal(0, 3, 2)
    starts = np.r_[0:14:2, 14:21]
    search = start_path(X, y, starts=starts)
    search.tuning = Tuning(every_bound=True)
    search.pool.n_best = 2
    explorer = search.bounding_explorer()
    explorer.load(search.whole_tree(search.pool.sizes))
    explorer.run(search.pool.goal(), 1)
    explorer.run(search.pool.goal(), 1)
    assert explorer.engine.pricing.marks.priced[:20].sum() == 15, "each set of twins is priced once"
    audit(search, explorer, *squared_subsets(X, y, starts), margin=0.002, budget=1)


@pytest.mark.parametrize("seed", range(4))
def test_new_bases_keep_every_fit_and_are_orthonormal(start_path, seed):
    X, y, starts = with_categoricals(seed)
    fitter = start_path(X, y, starts=starts).fitter
    geometry, _ = rebased(fitter)
    twin = LinearFitter(fitter.problem, geometry)
    for chosen in np.random.default_rng(seed).random((50, len(starts) - 1)) < 0.5:
        ours, theirs = (each.fit(tuple(np.flatnonzero(chosen))) for each in (twin, fitter))
        assert (ours.size, ours.loss) == (theirs.size, pytest.approx(theirs.loss, rel=1e-11))
    for columns in itertools.starmap(range, itertools.pairwise(starts)):
        basis = geometry.columns[np.setdiff1d(columns, fitter.full.dependent).astype(int)]
        assert basis @ basis.T == pytest.approx(np.eye(len(basis)), abs=1e-11)


@pytest.mark.parametrize("flaw", ["none", "twins", "sum"])
@pytest.mark.parametrize("largest", [2, 5])
def test_forward_enumeration_bounds(start_path, flaw, largest):
    X, y = flawed(flaw, n=9, m=14)
    search = start_path(X, y)
    search = Search(
        search.family, Pool(search.fitter, least_loss(largest), range(largest + 1), 1, True), Options(), search.clock
    )
    masks, losses, ranks = squared_subsets(X, y, np.arange(15))
    offered = audit(search, search.family.enumeration(search, largest)(), masks, losses, ranks, margin=0.2, budget=300)
    assert len(offered) < (ranks <= largest).sum() / 2


def test_enumeration_closes_a_loaded_node_that_overfills_its_bench(start_path):
    X, y = flawed("none", n=9, m=14)
    X[:, 1:8] = X[:, :1]
    search = start_path(X, y)
    explorer, whole = search.family.enumeration(search, 2)(), search.whole_tree(range(3))
    kept = np.arange(len(explorer.engine.forward.chosen) + 1)
    explorer.load(whole._replace(decisions=2 * kept))
    assert explorer.run(search.pool.goal(), 10**6) is None
    assert explorer.idle
    masks, _, ranks = squared_subsets(X, y, np.arange(15))
    held = int((1 << kept).sum())
    assert not ((masks & held == held) & (ranks <= 2)).any()


@pytest.mark.parametrize("loss", [AbsoluteLoss("absolute"), CheckLoss("quantile", 0.8)], ids=lambda loss: loss.name)
@pytest.mark.parametrize("flaw", ["none", "sum", "dummies", "counts", "repeats", "near twins"])
def test_quantile_bounds(start_path, loss, flaw):
    search = start_path(*flawed(flaw, n=40, m=10), loss)
    search.pool.n_best = 2
    masks, losses, ranks = refitted_subsets(search.fitter)
    offered = audit(search, search.bounding_explorer(), masks, losses, ranks, margin=0.002, budget=3000)
    assert len(offered) < len(masks) / 3


def goal_of_a_criterion(losses, ranks, sizes, margin):
    """Thresholds that fall in a straight line, which the tenth best subset beats by the margin."""
    levels = np.sort(losses / (39 - ranks))[9] * (39 - np.arange(sizes)) * (1 + margin)
    return tree.Goal(levels, levels.copy(), np.full((sizes, 1), tree.NO_TERM))


@pytest.mark.parametrize("loss", [AbsoluteLoss("absolute"), CheckLoss("quantile", 0.8)], ids=lambda loss: loss.name)
@pytest.mark.parametrize("flaw", ["none", "sum", "dummies", "counts", "near twins", "terms"])
def test_penalised_quantile_bounds(start_path, loss, flaw):
    X, y = make_grouped(40, 10) if flaw in ("none", "terms") else flawed(flaw, n=40, m=10)
    search = start_path(X, y, loss, np.array([0, 2, 3, 6, 7, 8, 9, 10]) if flaw == "terms" else None)
    search.pool.n_best, search.tuning = 2, Tuning(every_bound=True)
    subsets, explorer = refitted_subsets(search.fitter), search.bounding_explorer()
    for margin, make_goal in ((0.002, goal_near_the_best), (2e-8, goal_of_a_criterion), (0.05, goal_of_a_criterion)):
        audit(search, explorer, *subsets, margin=margin, budget=3000, make_goal=make_goal)
    assert explorer.engine.penalties.slopes.any()


@pytest.mark.parametrize("loss", [SQUARED, AbsoluteLoss("absolute")], ids=lambda loss: loss.name)
def test_nodes_whose_slots_were_taken_are_rebuilt(start_path, monkeypatch, loss):
    offered = []
    for saved_bytes in (1 << 28, 1):
        monkeypatch.setattr(tree, "SAVED_BYTES", saved_bytes)
        search = start_path(*make_grouped(60, 15), loss)
        explorer = search.bounding_explorer()
        explorer.load(search.whole_tree(search.pool.sizes))
        while not explorer.idle:
            if (subset := explorer.run(search.pool.goal(), 10**6)) is not None:
                search.pool.offer(subset)
        offered.append({size: ranking[0].fit.subset for size, ranking in search.pool.rankings.items()})
    assert len(explorer.tree.owners) < 10
    assert offered[0] == offered[1]


@pytest.mark.parametrize("penalties", [False, True])
def test_a_ruined_tableau_prunes_nothing_that_could_win(start_path, penalties):
    X, y = make_grouped(50, 12)
    search, rng = start_path(X, y, AbsoluteLoss("absolute")), np.random.default_rng(0)
    search.tuning = Tuning(every_bound=penalties)
    explorer = search.bounding_explorer()
    explorer.load(search.whole_tree(search.pool.sizes))
    while not explorer.idle:
        if (subset := explorer.run(search.pool.goal(), 20_000)) is not None:
            search.pool.offer(subset)
        entries = explorer.engine.tableau.entries
        entries *= 1 + 0.05 * rng.normal(size=entries.shape)
    for size in range(13):
        least = min(search.fitter.fit(subset).loss for subset in itertools.combinations(range(12), size))
        assert search.pool.rankings[size][0].fit.loss == pytest.approx(least, rel=1e-9)


@pytest.mark.parametrize("loss", [AbsoluteLoss("absolute"), CheckLoss("quantile", 0.8)], ids=lambda loss: loss.name)
@pytest.mark.parametrize("flaw", ["none", "dummies", "counts"])
@pytest.mark.parametrize("far", [0.0, np.inf])
def test_bounds_on_merged_rows(start_path, monkeypatch, loss, flaw, far):
    """The small sizes lie far from where the first merged rows are exact, whether or not those are renewed."""
    monkeypatch.setattr(family, "FAR", far)
    search = start_path(*flawed(flaw, n=2000, m=8), loss)
    search.pool.n_best = 2
    explorer = search.bounding_explorer()
    first = explorer.engine
    assert first.tableau.n < 2000, "no rows were merged"
    audit(search, explorer, *refitted_subsets(search.fitter), margin=0.0005, budget=20_000)
    assert (explorer.engine is first) == (far == np.inf)


@pytest.mark.parametrize("quantile", [0.5, 0.9])
@pytest.mark.parametrize("kind", ["plain", "ties", "weights", "no intercept", "lone row", "twins 1e-3", "twins 1e-4"])
def test_smoothing_brackets_the_least_loss(quantile, kind):
    X, y = flawed("counts" if kind == "ties" else "none", n=1500, m=5)
    weights = np.random.default_rng(0).lognormal(size=len(y)) if kind == "weights" else np.ones(len(y))
    if kind == "lone row":
        X[0, 0] = 1e4
    if kind.startswith("twins"):
        X[:, 0] = X[:, 1] + float(kind.split()[1]) * X[:, 0]
    intercept, loss = kind != "no intercept", CheckLoss("quantile", quantile)
    fitter = family.QuantileFitter(Problem(X, y, np.arange(6), loss=loss, weights=weights, intercept=intercept))
    fitter.fit(tuple(range(5)))
    smoothing = Smoothing.of(fitter.many_rows, fitter.anchor)
    assert (smoothing is None) == (kind == "twins 1e-4")
    for columns in ([0], [0, 1], [1, 2, 4], [0, 1, 2, 3]) if smoothing else ():
        design = np.vstack([np.ones(len(y)), X.T[columns]])[1 - intercept :]
        least = -linprog(-y, A_eq=design, b_eq=np.zeros(len(design)), bounds=np.outer(weights, loss.slopes)).fun
        lower, upper, _ = smoothing.bracket(np.array(columns), np.array([least / fitter.unit]))
        assert lower <= least / fitter.unit <= upper
        assert (kind, quantile) != ("plain", 0.5) or lower > 0.9 * upper
