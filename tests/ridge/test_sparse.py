import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import subsetopt as so

pytestmark = pytest.mark.filterwarnings("ignore::subsetopt.SubsetWarning")


def counts(n, m, density):
    rng = np.random.default_rng(0)
    X = sparse.random_array((n, m), density=density, random_state=rng, format="csc")
    return X, X[:, :3].sum(axis=1) + 0.01 * rng.normal(size=n)


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.coo_array, sparse.lil_array])
@pytest.mark.parametrize("shape", [(60, 300), (9000, 70)])
def test_the_answer_is_that_of_the_dense_form(kind, shape):
    X, y = counts(*shape, 0.1)
    X = X.toarray()
    X[:, 1], X[:, 5], X[:, 6] = X[:, 1] + 1e6, 1.0, 0.0
    weights, y[7] = np.arange(len(y)) % 4, np.nan
    options = {"ridge": 0.2, "size": 4, "weights": weights, "missing": "drop", "exclude": [0], "together": [[2, 9]]}
    dense, ours = so.select(X, y, **options), so.select(kind(X), y, **options)
    assert (ours.status, ours.features, ours.notes) == ("optimal", dense.features, dense.notes)
    assert ours.predict(kind(X)) == pytest.approx(dense.predict(X))


def test_a_matrix_too_large_to_be_dense_is_searched_and_predicted():
    X, y = counts(30_000, 50_000, 5e-4)
    so.select(X[:200, :200], y[:200], ridge=0.2)  # compiles
    tracemalloc.start()
    best = so.select(X, y, ridge=0.2, size=3)
    predictions, peak = best.predict(X), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (best.status, best.features) == ("optimal", [0, 1, 2])
    assert predictions == pytest.approx(X @ best.coef + best.intercept)
    assert peak < 200e6
    with pytest.raises(so.InputError, match="a sparse matrix stays sparse"):
        so.select(X, y, size=3)


def test_repeated_entries_add_up_and_the_matrix_is_left_alone():
    X, y = counts(40, 120, 0.2)
    halves = sparse.csc_array((X.data.repeat(2) / 2, X.indices.repeat(2), 2 * X.indptr), X.shape)
    assert so.select(halves, y, ridge=0.3, size=2).coef == pytest.approx(so.select(X, y, ridge=0.3, size=2).coef)
    assert halves.nnz == 2 * X.nnz


def test_a_gap_is_named():
    X, y = counts(40, 120, 0.2)
    X = X.tolil()
    X[3, 17] = np.nan
    with pytest.raises(so.InputError, match="Column 17 is NaN in row 3"):
        so.select(X, y, ridge=0.3)
    assert so.select(X, y, ridge=0.3, size=1, missing="drop").n_rows == 39
