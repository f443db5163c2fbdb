import numpy as np
import pytest
from oracle import Oracle, flawed

import subsetopt as so

pytestmark = pytest.mark.filterwarnings("ignore::subsetopt.SubsetWarning")


@pytest.mark.parametrize("tolerance", [0, 1e-3, 0.03, 0.5])
@pytest.mark.parametrize(("flaw", "loss"), [("none", "squared"), ("sum", "squared"), ("none", "absolute")])
def test_the_smallest_subset_is_that_of_enumeration(flaw, loss, tolerance):
    X, y = flawed(flaw, m=6)
    fits = Oracle(X, y, loss=loss).fits(6).values()
    losses = [value for value, _ in fits]
    size, least = min(
        (rank, value) for value, rank in fits if value <= min(losses) * (1 + 1e-9) + tolerance * max(losses)
    )
    best, path = (search(X, y, loss=loss, tolerance=tolerance) for search in (so.select, so.path))
    assert (best.status, best.objective, best.bound, best.loss_value) == ("optimal", size, size, pytest.approx(least))
    assert (path.best.size, path.best.loss_value) == (size, pytest.approx(least))


def test_the_edge_of_the_tolerance():
    X, y = flawed("none")
    path = so.path(X, y)
    edge = (path[2].loss_value - path[7].loss_value) / path[0].loss_value
    assert [so.select(X, y, tolerance=edge * factor).size for factor in (1 + 1e-7, 1 - 1e-7)] == [2, 3]


def test_wide_data_is_held_to_a_perfect_fit():
    X = np.random.default_rng(0).normal(size=(20, 100))
    best = so.select(X, X[:, 3] - 2 * X[:, 70], tolerance=1e-9)
    assert (best.status, best.features) == ("optimal", [3, 70])


def test_a_tolerance_that_cannot_be_met_or_is_not_alone_is_refused():
    for options, words in [({"max_size": 1}, "allows a loss of"), ({"size": 2}, "each choose the size")]:
        with pytest.raises(so.InputError, match=words):
            so.select(*flawed("none"), tolerance=1e-6, **options)


def test_a_note_points_to_a_far_smaller_subset_only_without_noise():
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(100, 12)), rng.normal(size=100)
    y = X[:, 0] + X[:, 1] + 1e-4 * X.sum(axis=1)
    (note,) = so.select(X, y + 1e-7 * noise).notes
    assert "with 0 and 1 alone" in note
    assert so.select(X, y + 1e-7 * noise, tolerance=float(note.split("tolerance=")[1].split()[0])).features == [0, 1]
    assert not so.select(X, X.sum(axis=1) + 1e-7 * noise).notes
    assert not so.select(X, y + noise).notes
