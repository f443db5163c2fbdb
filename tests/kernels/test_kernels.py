"""Each kernel beside a slow twin in NumPy or SciPy."""

import itertools
import subprocess
import sys

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import FLAWS, Oracle, flawed

from subsetopt.core.loss import AbsoluteLoss, CheckLoss
from subsetopt.core.problem import Problem
from subsetopt.core.registry import loss_named
from subsetopt.datasets import make_grouped
from subsetopt.families.quantile import fitter as quantile_fit
from subsetopt.families.registry import family_of
from subsetopt.families.squared import perspective, scan
from subsetopt.kernels.compiler import jit
from subsetopt.kernels.compiler.reference import by_reference
from subsetopt.kernels.compiler.simd import WIDTH, padded_zeros
from subsetopt.kernels.linalg import dense, sweep
from subsetopt.kernels.linalg.geometry import geometry_of
from subsetopt.kernels.ols import state as ols
from subsetopt.kernels.tree import FREE, KEEP
from subsetopt.search.heuristics.tabu import IncumbentSearch

compiled = numba.njit(**jit._KERNEL | {"fastmath": False})
seeded = settings(max_examples=30, deadline=None, derandomize=True, database=None)
seeds = st.integers(0, 10**6)


def padded(values):
    out = padded_zeros(*values.shape)
    out[..., : values.shape[-1]] = values
    return out


@compiled
def row_operations(matrix, left, right, out, j, n):
    dense.combine_rows(matrix, left, out, n, n)
    dense.subtract_outer(matrix, matrix, left, right, 0.5, n)
    dense.remove_cross(matrix, j, n)
    return dense.dot(left, right, n), dense.argmax(left, n)


@seeded
@given(seeds, st.integers(1, 40))
def test_row_operations(seed, n):
    rng = np.random.default_rng(seed)
    matrix, left, right, j = rng.normal(size=(n, n)), -rng.random(n), rng.normal(size=n), rng.integers(n)
    updated, out = padded(matrix), padded_zeros(n)
    assert row_operations(updated, padded(left), padded(right), out, j, n) == pytest.approx(
        (left @ right, left.argmax())
    )
    assert out[:n] == pytest.approx(left @ matrix)
    order = [n - 1 if i == j else i for i in range(n - 1)]
    assert updated[: n - 1, : n - 1] == pytest.approx((matrix - np.outer(left, right) / 2)[np.ix_(order, order)])
    assert not updated[: n - 1, n - 1 :].any()


@pytest.mark.parametrize(("features", "width"), [("+avx2,+avx512f", 8), ("+avx2,-avx512f", 4), ("+neon", 4)])
def test_the_width_follows_the_target_and_the_layout_does_not(monkeypatch, features, width):
    monkeypatch.setenv("NUMBA_CPU_FEATURES", features)
    code = "from subsetopt.kernels.compiler.simd import *; print(WIDTH, *padded_zeros(3, 10).shape)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == [str(width), "3", "24"]


def test_a_wanted_explorer_stops_with_a_branch_to_give(start_path):
    search = start_path(*make_grouped(100, 40, 0))
    IncumbentSearch(search).run_once(moves=200, work=10**9)
    explorer = search.bounding_explorer()
    explorer.load(search.whole_tree(search.pool.sizes))
    explorer.set_wanted(True)
    while (subset := explorer.run(search.pool.goal(), 10**12)) is not None:
        search.pool.offer(subset)
    assert explorer.split() is not None


def test_inner_loops_use_vector_instructions():
    row_operations(padded_zeros(2, 2), padded_zeros(2), padded_zeros(2), padded_zeros(2), 0, 2)
    assert f"fmul contract <{WIDTH} x double>" in row_operations.inspect_llvm(row_operations.signatures[0])
    assembly = row_operations.inspect_asm(row_operations.signatures[0])
    assert any(packed in assembly for packed in ("pd\t", ".2d"))  # x86 or Arm


@seeded
@given(seeds, st.sampled_from([5, 30, 700]), st.booleans(), st.booleans())
def test_geometry_keeps_the_angles(seed, n, intercept, reduce):
    rng = np.random.default_rng(seed)
    Z, weights = rng.normal(3, 1, (n, 7)) * 10.0 ** rng.integers(-100, 100, 7), rng.uniform(0.1, 9, n)
    geometry = geometry_of(Problem(Z[:, :-1], Z[:, -1], np.arange(7), weights, intercept=intercept), reduce)
    centres = np.average(Z, axis=0, weights=weights) * intercept
    centred = (Z - centres) * np.sqrt(weights)[:, None]
    lengths = np.linalg.norm(centred, axis=0)
    np.testing.assert_allclose([geometry.centres, geometry.lengths], [centres, lengths], rtol=1e-12)
    assert geometry.columns @ geometry.columns.T == pytest.approx((centred / lengths).T @ (centred / lengths))


@settings(seeded, max_examples=150)
@given(
    seeds, st.sampled_from(FLAWS), st.sampled_from(["squared", "absolute", "quantile"]), st.sampled_from([9, 30, 300])
)
def test_fits(seed, flaw, loss, n):
    X, y = flawed(flaw, seed, n)
    rng = np.random.default_rng(seed)
    weights, subset = rng.integers(1, 4, n) * 1.0, tuple(np.flatnonzero(rng.random(7) < 0.7).tolist())
    problem = Problem(X, y, np.arange(8), weights, loss=loss_named(loss, {"quantile": 0.2}))
    fit = family_of(problem).fitter.fit(subset)
    expected, rank = Oracle(X, y, loss, 0.2, weights).fit(subset)
    assert (fit.loss, fit.size) == (pytest.approx(expected, rel=1e-7, abs=0), rank)
    from_coefficients = problem.loss.total(y, fit.intercept + X[:, subset] @ fit.coef, weights)
    assert from_coefficients == pytest.approx(fit.loss, rel=1e-7, abs=1e-12 * problem.loss_about_mean)


@compiled
def scans(gram, covariances, norms, margin, n, out):
    pairs = scan.no_pair_wins(gram, covariances, norms, margin, n, out)
    return scan.no_single_wins(covariances, norms, margin, n), pairs, pairs and scan.no_triple_wins(out, n)


@seeded
@given(seeds, st.integers(3, 19))
def test_scans_pass_just_above_the_best_gain(seed, n):
    X, y = make_grouped(40, n, seed)
    gram, covariances = X.T @ X, X.T @ y
    for added in (1, 2, 3):
        sets = np.array(list(itertools.combinations(range(n), added)))
        solved = np.linalg.solve(gram[sets[:, :, None], sets[:, None, :]], covariances[sets][..., None])[..., 0]
        best = (solved * covariances[sets]).sum(axis=1).max()
        for factor in (1 - 1e-9, 1 + 1e-9):
            passed = scans(
                padded(gram),
                padded(covariances),
                padded(np.diag(gram)),
                best * factor,
                n,
                padded_zeros(n + scan.SPARE_ROWS, n),
            )
            assert passed[added - 1] == (factor > 1)


@compiled
def priced(state, marks, spare, costs, ordered):
    node = by_reference(state)
    perspective.relax(node, 0, by_reference(marks), spare, node.heads[0].free)
    base = perspective.price_columns(node, 0, spare, costs, node.heads[0].free)
    perspective.sort_costs(costs, spare[0], ordered, node.heads[0].free)
    return base


@pytest.mark.parametrize("seed", range(3))
def test_the_perspective_inequality(start_path, seed):
    search = start_path(*make_grouped(100, 30, seed))
    for size in range(31):
        search.pool.offer(tuple(range(size)))
    explorer = search.bounding_explorer()
    explorer.load(search.whole_tree(search.pool.sizes))
    while not explorer.nodes:
        explorer.run(search.pool.goal(), 1)
    node, (costs, ordered) = explorer.engine.ols, padded_zeros(2, 30)
    marks, spare = explorer.engine.pricing.marks, padded_zeros(perspective.SPARE_ROWS, 30)
    free, base = node.heads["free"][0], priced(node, marks, spare, costs, ordered)
    curvatures = node.vectors[0, ols.CURVATURES, :free]
    assert np.linalg.eigvalsh(np.diag(1 / curvatures) - node.inverse[0, :free, :free]).min() > 0
    assert ordered[:free].tolist() == sorted(costs[:free])
    for dropped in np.random.default_rng(seed).random((300, free)) < np.linspace(0, 1, 300)[:, None]:
        subset = tuple(sorted(set(range(30)) - set(node.terms[0, :free][dropped].tolist())))
        assert base + costs[:free][dropped].sum() <= search.fitter.fit(subset).loss / search.fitter.unit


@pytest.mark.parametrize("flaw", ["none", "sum", "dummies", "twins"])
def test_updated_nodes_equal_fresh_ones(start_path, flaw):
    search = start_path(*flawed(flaw, n=60, m=14))
    explorer, columns = search.bounding_explorer(), search.fitter.geometry.columns
    explorer.load(search.whole_tree(search.pool.sizes))
    compared = 0
    while not explorer.idle:
        if (subset := explorer.run(search.pool.goal(), 1)) is None:
            continue
        node, states = explorer.engine.ols, explorer.tree.states
        slot = explorer.tree.nodes["slot"][explorer.tree.cursor["depth"][0]]
        head, kept, target = node.heads[slot], columns[:-1][states == KEEP].T, columns[-1]
        free = columns[node.terms[slot, : head["free"]]].T
        residuals = np.column_stack([free, target])
        residuals -= kept @ np.linalg.lstsq(kept, residuals, rcond=1e-10)[0]
        gram, inverse = (matrix[slot, : head["free"], : head["free"]] for matrix in (node.gram, node.inverse))
        full = search.fitter.fit(tuple(np.flatnonzero((states == KEEP) | (states == FREE)).tolist()))
        assert head["loss"] == pytest.approx(full.loss / search.fitter.unit)
        assert head["size"] + head["free"] - head["nullity"] == full.size
        assert head["kept_loss"] == pytest.approx(residuals[:, -1] @ residuals[:, -1])
        np.testing.assert_allclose(gram, residuals[:, :-1].T @ residuals[:, :-1], atol=1e-9)
        np.testing.assert_allclose(gram @ inverse @ gram, gram, atol=1e-9)
        search.pool.offer(subset)
        compared += 1
    assert compared > 10


@compiled
def swept(state, added, places, block):
    fit = by_reference(state)
    sweep.clear(fit)
    for column in added[:-2]:
        sweep.add_column(fit, column)
    sweep.drop_column(fit, 1)
    return sweep.gain_of_adding(fit, added[-2:], 2, block)[0], sweep.cost_of_dropping(fit, places, 2, block)


@seeded
@given(seeds)
def test_the_sweep_predicts_refits(seed):
    fitter = family_of(Problem(*make_grouped(30, 50, seed), np.arange(51))).fitter
    state, added = sweep.Sweep.allocate(fitter.geometry.columns, 12), np.random.default_rng(seed).permutation(50)[:13]
    gain, cost = swept(state, added, np.array([0, 3]), np.empty((3, 2)))
    inside = state.chosen[:10]

    def loss(columns):
        return fitter.fit(tuple(sorted(columns))).loss / fitter.unit

    assert state.head["loss"][0] == pytest.approx(loss(inside))
    assert gain == pytest.approx(loss(inside) - loss([*inside, *added[-2:]]))
    assert cost == pytest.approx(loss(np.delete(inside, [0, 3])) - loss(inside))


@pytest.mark.parametrize("loss", [AbsoluteLoss("absolute"), CheckLoss("quantile", 0.9)], ids=lambda loss: loss.name)
@pytest.mark.parametrize("flaw", FLAWS)
def test_fits_on_merged_rows_equal_those_on_all(monkeypatch, loss, flaw):
    X, y = flawed(flaw, n=5000)
    problem = Problem(X, y, np.arange(8), np.linspace(1, 3, 5000), intercept=flaw != "twins", loss=loss)
    fitter, subsets = family_of(problem).fitter, [(), (2,), (0, 3, 4, 6), tuple(range(7))]
    monkeypatch.setattr(quantile_fit, "_LEAST_MERGED", 0)
    merged = [fitter.fit(subset) for subset in subsets]
    monkeypatch.setattr(quantile_fit, "_LEAST_MERGED", np.inf)
    for fit, whole in zip(merged, map(fitter.fit, subsets), strict=True):
        assert (fit.size, fit.loss) == (whole.size, pytest.approx(whole.loss, rel=1e-9))
        residuals = y - X[:, list(fit.subset)] @ fit.coef - fit.intercept
        assert loss.total(residuals, 0.0, problem.weights) == pytest.approx(fit.loss, rel=1e-8)


def test_descent_comes_near_the_optimum_under_uneven_noise():
    X, y = make_grouped(20_000, 10)
    fitter = family_of(Problem(X, y * np.exp(X[:, 0]), np.arange(11), loss=CheckLoss("quantile", 0.8))).fitter
    anchor, basis = fitter.many_rows.approach(np.arange(10))
    assert basis.tolist() == list(range(10))
    assert 0 <= anchor.loss - fitter.full.loss / fitter.unit < anchor.flatness
