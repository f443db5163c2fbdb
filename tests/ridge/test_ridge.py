"""What `ridge=` means, and that every method and engine gives the answer of enumeration."""

import itertools

import dask.dataframe
import numpy as np
import pandas as pd
import pytest
import soak
from houses import houses
from oracle import flawed
from scipy import sparse
from scipy.optimize import lsq_linear
from soak_ridge import ridge_fit

import subsetopt as so
from subsetopt.datasets import make_autocorrelated
from subsetopt.families.ridge import family

pytestmark = pytest.mark.filterwarnings("ignore::subsetopt.SubsetWarning")


def least_loss(X, y, ridge, size):
    """Eliminate on every subset at once."""
    Z = np.column_stack([X, y]) - np.append(X.mean(axis=0), y.mean())
    Z[:, :-1] /= np.linalg.norm(Z[:, :-1], axis=0)
    gram, subsets = Z.T @ Z, np.array(list(itertools.combinations(range(X.shape[1]), size)))
    blocks, sides = gram[subsets[:, :, None], subsets[:, None]] + ridge * np.eye(size), gram[subsets, -1]
    return gram[-1, -1] - np.max((np.linalg.solve(blocks, sides[..., None])[..., 0] * sides).sum(axis=1))


@pytest.mark.parametrize("seed", range(24))
def test_awkward_problems(seed):
    soak.check_any("ridge", seed)


@pytest.mark.parametrize("ridge", [1e-6, 0.05, 1.0])
@pytest.mark.parametrize("rows", [20, 300])
def test_more_columns_than_the_dense_engine_starts_with(rows, ridge):
    X, y = flawed("twins", n=rows, m=110)
    best, path = so.select(X, y, ridge=ridge, size=3), so.path(X, y, ridge=ridge, max_size=3)
    assert (best.status, path.status) == ("optimal", "optimal")
    assert best.loss_value == pytest.approx(least_loss(X, y, ridge, 3), rel=1e-8)
    assert [path[k].loss_value for k in (2, 3)] == pytest.approx([least_loss(X, y, ridge, 2), best.loss_value])


def test_thousands_of_columns_are_proven_in_either_layout():
    X, y = make_autocorrelated(400, 6000, active=4)
    found = [so.select(layout(X), y, ridge=0.3, size=4) for layout in (np.ascontiguousarray, np.asfortranarray)]
    assert [best.status for best in found] == ["optimal", "optimal"]
    assert found[0].features == found[1].features
    assert found[0].loss_value == pytest.approx(ridge_fit([X[:, [j]] for j in found[0].features], y, 0.3)[0])


def test_rescaling_and_recoding_change_nothing():
    frame = houses()
    renamed = dict(zip(sorted(set(frame.zone)), "zyxwvu", strict=False))
    other = frame.assign(area=1e6 * frame.area + 3, zone=frame.zone.map(renamed).astype(str))
    ours, theirs = (so.select(each, "price", ridge=0.5, include=["area", "zone"]) for each in (frame, other))
    assert (ours.features, ours.loss_value) == (theirs.features, pytest.approx(theirs.loss_value))
    assert ours.predict(frame) == pytest.approx(theirs.predict(other))


def test_a_copy_adds_to_the_size_and_halves_the_ridge():
    X, y = flawed("none")
    both = so.select(X[:, [0, 0]], y, ridge=1.0, size=2)
    assert both.loss_value == pytest.approx(so.select(X[:, :1], y, ridge=0.5, size=1).loss_value)
    assert both.coef[0] == pytest.approx(both.coef[1])


def test_no_ridge_is_least_squares():
    X, y = flawed("twins")
    assert so.select(X, y, ridge=0).to_dict()["coef"] == so.select(X, y).to_dict()["coef"]


def test_frequency_weights_repeat_rows():
    X, y = flawed("none")
    counts = 1 + np.arange(len(y)) % 3
    weighted = so.select(X, y, ridge=0.2, weights=counts, weight_kind="frequency")
    assert weighted.objective == pytest.approx(so.select(X.repeat(counts, 0), y.repeat(counts), ridge=0.2).objective)


@pytest.mark.parametrize("method", ["tabu", "stepwise", "backward", "core"])
@pytest.mark.parametrize("few_columns", [0, 100])
def test_heuristics_find_a_plain_answer(monkeypatch, method, few_columns):
    monkeypatch.setattr(family, "FEW_COLUMNS", few_columns)
    X, y = make_autocorrelated(22, 20, active=2)
    found = so.select(X, y, ridge=0.1, size=2, method=method, time_limit=1 if method == "tabu" else 20)
    assert found.loss_value == pytest.approx(least_loss(X, y, 0.1, 2))


@pytest.mark.parametrize("engine", [{}, {"FEW_COLUMNS": 0}, {"FEW_COLUMNS": 0, "_TRIAL_SECONDS": 1e-5}])
@pytest.mark.parametrize("limits", [{"positive": True}, {"bounds": (-0.2, 0.4)}, {"bounds": (-1, 1), "sum_to": 1}])
def test_limits_on_the_coefficients(monkeypatch, engine, limits):
    for name, value in engine.items():
        monkeypatch.setattr(family, name, value)
    X, y = flawed("twins", n=12, m=11)
    A, b, (low, high) = X - X.mean(axis=0), y - y.mean(), limits.get("bounds", (0, np.inf))

    def loss(subset):
        heavy = 1e5 * ("sum_to" in limits)
        rows = [A[:, subset], np.diag(np.sqrt(0.3) * np.linalg.norm(A[:, subset], axis=0)), np.full(3, heavy)]
        return 2 * lsq_linear(np.vstack(rows), [*b, 0, 0, 0, heavy], (low, high), "bvls").cost

    least = min(map(loss, itertools.combinations(range(11), 3)))
    for method in ("auto", soak.STRAINED):
        best = so.select(X, y, ridge=0.3, size=3, method=method, **limits)
        assert (best.status, best.loss_value) == ("optimal", pytest.approx(least, rel=1e-6))
        assert low <= best.coef.min() <= best.coef.max() <= high


def test_signs_bound_thousands_of_columns():
    X = np.random.default_rng(0).normal(size=(300, 3000))
    best = so.select(sparse.csr_array(X), X[:, :3] @ [1, -1, 1], ridge=0.4, size=2, positive=True, time_limit=20)
    assert (best.status, best.features) == ("optimal", [0, 2])


def test_a_spline_takes_no_limits():
    with pytest.raises(so.InputError, match="several columns"):
        so.select(houses(), formula="price ~ bs(area, df=4) + age", ridge=0.1, positive=True)


def test_a_stopped_search_resumes_and_knows_its_ridge(tmp_path, monkeypatch):
    monkeypatch.setattr(family, "FEW_COLUMNS", 0)
    (X, y), file = flawed("none", n=25, m=40), tmp_path / "search"
    stopped = so.select(X, y, ridge=0.05, size=4, checkpoint=file, time_limit=0.01)
    with pytest.raises(so.InputError, match="ridge"):
        so.select(X, y, ridge=0.06, size=4, checkpoint=file)
    resumed, least = so.select(X, y, ridge=0.05, size=4, checkpoint=file), least_loss(X, y, 0.05, 4)
    assert (resumed.status, resumed.loss_value) == ("optimal", pytest.approx(least))
    assert stopped.bound <= least * (1 + 1e-9)


def test_a_table_in_batches_gives_the_same_answer():
    frame = pd.concat([houses()] * 2, ignore_index=True)
    ours, theirs = (so.select(each, "price", ridge=0.3) for each in (frame, dask.dataframe.from_pandas(frame, 3)))
    assert theirs.statistics == pytest.approx(ours.statistics)
    assert theirs.coefficients == pytest.approx(ours.coefficients)


@pytest.mark.parametrize(
    ("function", "options", "words"),
    [
        (so.select, {"ridge": -1}, "from 1e-08"),
        (so.select, {"ridge": np.nan}, "from 1e-08"),
        (so.select, {"ridge": "auto"}, "cross_validate"),
        (so.path, {"ridge": [0.1, 1]}, "cross_validate"),
        (so.select, {"ridge": 1, "loss": "absolute"}, "absolute loss"),
        (so.select, {"ridge": 1, "criterion": "cp"}, "variance="),
        (so.select, {"ridge": 1, "method": "mip"}, "mixed-integer"),
        (so.mrmr, {"ridge": 1, "size": 2}, "mRMR"),
    ],
)
def test_what_cannot_work_is_refused(function, options, words):
    with pytest.raises(so.InputError, match=words):
        function(*flawed("none"), **options)


@pytest.mark.parametrize("function", [so.select, so.path])
def test_a_long_trial_of_the_bound_runs_on_all_threads(function, monkeypatch):
    X, y = make_autocorrelated(30, 120, active=3)
    monkeypatch.setattr(family, "_MOST_ALONE", 0.0)
    monkeypatch.setattr(family.Driver, "run_alone", lambda *_: pytest.fail("one thread did the work"))
    found = function(X, y, ridge=0.01, size=3, method="exact", n_jobs=2)
    best = found if function is so.select else found[3]
    assert (best.status, best.loss_value) == ("optimal", pytest.approx(least_loss(X, y, 0.01, 3)))


def test_a_subset_that_outgrows_the_working_set_does_not_blame_the_time_limit(monkeypatch):
    monkeypatch.setattr(family.RidgeExplorer.__init__, "__defaults__", (4,))
    with pytest.warns(so.UnprovenWarning, match="cannot hold subsets of 4 columns"):
        found = so.select(*make_autocorrelated(30, 120, active=3), ridge=0.1, size=8, method="exact", include=range(5))
    assert (found.status, found.size) == ("heuristic", 8)
