import itertools

import numpy as np
import pandas as pd
import pytest
import soak
import soak_limits
from scipy.optimize import lsq_linear

import subsetopt as so
from subsetopt.cli.names import split_bounds

pytestmark = pytest.mark.filterwarnings("ignore::subsetopt.SubsetWarning")


def mixture(m=8, n=60, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, m)) + rng.normal(size=(n, 1))
    return X, X @ rng.normal(0.2, 0.5, m) + 0.3 * rng.normal(size=n)


def bounded_loss(X, y, low, high):
    return 2 * lsq_linear(X - X.mean(axis=0), y - y.mean(), (low, high), "bvls", tol=1e-14).cost


@pytest.mark.parametrize("seed", [*range(24), 181])  # 181 starts from a sum of zero, where every step is degenerate
def test_awkward_problems_match_enumeration(seed):
    soak.check_any("limits", seed)


@pytest.mark.parametrize(("low", "high"), [(0, np.inf), (-0.2, 0.3)])
@pytest.mark.parametrize(("m", "n", "size"), [(11, 60, 5), (16, 9, 3)])
def test_deeper_trees_and_wide_data_match_enumeration(low, high, m, n, size):
    X, y = mixture(m, n, seed=m)
    least = min(bounded_loss(X[:, S], y, low, high) for S in itertools.combinations(range(m), size))
    best = so.select(X, y, size=size, bounds=(low, high), method=soak.STRAINED)
    assert (best.status, best.loss_value) == ("optimal", pytest.approx(least, rel=1e-9))


@pytest.mark.parametrize("distance", [1e-4, 1e-7, 1e-10, 1e-12, 1e-14, 0])
def test_a_copy_is_of_use_where_a_column_is_at_its_limit(distance):
    X, noise = mixture(4)
    X[:, 1] = X[:, 0] + distance * X[:, 1]
    best = so.select(X, 3 * X[:, 0] + 0.01 * noise, bounds={0: (0, 1), 1: (0, 1), 2: (0, 0), 3: (0, 0)})
    assert (best.status, best.size, best.coefficients) == ("optimal", 2, {0: 1, 1: 1})
    assert "Coefficients that are at one of their limits: 0 and 1." in best.notes


def test_a_sum_may_be_met_with_nothing_to_spare():
    X, y = mixture(14)
    best = so.select(X, y, size=10, bounds=(0, 0.1), sum_to=1)
    assert (best.status, list(best.coefficients.values())) == ("optimal", pytest.approx([0.1] * 10))
    with pytest.raises(so.InputError, match="at least 11 columns within bounds="):
        so.select(X, y, size=10, bounds=(0, 0.1 - 1e-11), sum_to=1)


def test_a_size_is_the_most_and_a_path_ends_where_columns_stop_helping():
    X, _ = mixture(30, n=200)
    y = X[:, :3].sum(axis=1) - 0.1 * X[:, 3:].sum(axis=1) + 2 * X[:, 0]
    best, path = so.select(X, y, size=25, positive=True), so.path(X, y, positive=True)
    assert (best.status, best.loss_value) == ("optimal", pytest.approx(bounded_loss(X, y, 0, np.inf)))
    assert (path.status, max(path)) == ("optimal", best.size)
    assert min(best.coefficients.values()) > 0


def test_categoricals_stay_free_and_out_of_the_sum():
    X, y = mixture(3)
    frame = pd.DataFrame(X, columns=list("abc")).assign(kind=np.array(list("uvw"))[np.arange(60) % 3])
    best = so.select(frame, y - 5 * (frame.kind == "v"), positive=True, sum_to=1)
    assert best.coef[:3].sum() == pytest.approx(1)
    assert best.coef[:3].min() >= 0 > best.coef[3]
    with pytest.raises(so.InputError, match="'kind', which is categorical"):
        so.select(frame, y, positive=["kind"])


@pytest.mark.parametrize("method", ["tabu", "stepwise", "backward", so.CoreHeuristic(theta=0.1)])
def test_heuristics_keep_to_the_limits(method):
    options = {"size": 5, "bounds": (0, 0.3), "sum_to": 1}
    found, best = so.select(*mixture(), method=method, **options), so.select(*mixture(), **options)
    assert found.coef.sum() == pytest.approx(1)
    assert 0 <= found.coef.min() < found.coef.max() <= 0.3
    assert best.loss_value <= found.loss_value * (1 + 1e-9) < 1.3 * best.loss_value


def test_resampling_and_estimators_keep_to_the_limits():
    X, y = mixture()
    X[:, 0], y = -y, y + 0.1 * X[:, 0]
    assert so.stability(X, y, positive=True, samples=4).frequencies[0] == 0
    for estimator in (so.BestSubsetRegressor, so.BestSubsetRegressorCV):
        coef = estimator(positive=True, sum_to=2).fit(X, y).coef_
        assert (coef.min(), coef.sum()) == (0, pytest.approx(2))


def test_a_checkpoint_belongs_to_its_limits(tmp_path):
    options = {"size": 3, "checkpoint": tmp_path / "search.json"}
    first = so.select(*mixture(), positive=True, **options)
    assert so.select(*mixture(), bounds=(0, None), **options).coefficients == first.coefficients
    with pytest.raises(so.InputError, match="limits on coefficients"):
        so.select(*mixture(), bounds=(0, 1), **options)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"bounds": (1, 2)}, "must hold 0"),
        ({"bounds": 3}, "takes .low, high."),
        ({"bounds": {99: (0, 1)}}, "bounds= names 99"),
        ({"sum_to": np.nan}, "finite number"),
        ({"positive": True, "sum_to": -1}, "sum_to=-1 cannot be met: under positive="),
        ({"bounds": (0, 0.2), "sum_to": 1, "at_most_one": [range(5)]}, "keeps to bounds= and sum_to="),
        ({"positive": True, "loss": "absolute"}, "positive= does not apply to absolute loss"),
        ({"sum_to": 1, "method": "mip"}, "sum_to= does not apply to a mixed-integer model"),
    ],
)
def test_limits_that_cannot_be_met_are_named(options, words):
    with pytest.raises(so.InputError, match=words):
        so.select(*mixture(), **options)


def test_the_oracle_agrees_with_scipy():
    X, y = mixture(4)
    faces = soak_limits.face_losses(X - X.mean(axis=0), y - y.mean(), np.full(4, -0.1), np.full(4, 0.3), None)
    assert min(faces.values()) == pytest.approx(bounded_loss(X, y, -0.1, 0.3))


def test_typed_bounds():
    assert split_bounds(["-1:1"], ()) == (-1, 1)
    assert split_bounds(["a,b=0:", "c=:2"], ()) == {"a": (0, None), "b": (0, None), "c": (None, 2)}
    with pytest.raises(so.InputError, match="takes a range"):
        split_bounds(["0,1"], ())
