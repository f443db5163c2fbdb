import numpy as np
import pandas as pd
import pytest
from oracle import Oracle, chosen

import subsetopt as so
from subsetopt.datasets import make_autocorrelated


def by_refitting(oracle):
    """Yield the subsets of backward elimination, with a fresh fit for each deletion."""
    subset = tuple(range(oracle.m))
    while subset:
        yield subset
        subset = min((tuple(j for j in subset if j != k) for k in subset), key=lambda s: oracle.fit(list(s))[0])
    yield ()


@pytest.mark.parametrize(("loss", "seed"), [("squared", 0), ("squared", 1), ("squared", 2), ("absolute", 3)])
def test_it_takes_the_textbook_steps(loss, seed):
    X, y = make_autocorrelated(30, 9, 4, rho=0.9, random_state=seed)
    oracle = Oracle(X, y, loss=loss)
    steps = list(by_refitting(oracle))
    assert [chosen(each) for each in so.path(X, y, loss=loss, method="backward").values()] == steps[::-1]
    best = min(steps, key=lambda subset: oracle.score("aic", *oracle.fit(list(subset))))
    assert chosen(so.select(X, y, loss=loss, criterion="aic", method="backward")) == best
    assert chosen(so.select(X, y, loss=loss, size=3, method="backward")) == steps[-4]


def test_a_categorical_leaves_whole_when_the_criterion_gains_most():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(60, 4)), columns=list("abcd"))
    frame = frame.assign(e=rng.choice(list("pqrs"), 60), f=rng.choice(list("tuv"), 60))
    y = frame.a + 0.3 * frame.b + (frame.f == "t") + rng.normal(size=60)

    def aic(terms):
        columns = pd.get_dummies(frame[terms].assign(one=1.0), drop_first=True).to_numpy(float)
        return 60 * np.log(np.linalg.lstsq(columns, y)[1][0]) + 2 * columns.shape[1]

    steps = [list(frame)]
    while steps[-1]:
        steps.append(min(([j for j in steps[-1] if j != k] for k in steps[-1]), key=aic))
    assert so.select(frame, y, criterion="aic", method="backward").features == min(steps, key=aic)


def test_constraints_hold_at_every_size_and_a_copy_goes_first():
    X, y = make_autocorrelated(50, 8, 4)
    rules = {"include": [7], "requires": {0: [1]}, "at_most_one": [[2, 3, 4]]}
    found = so.path(np.column_stack([X, X[:, 5]]), y, method="backward", n_best=2, **rules)
    assert list(found) == [1, 2, 3, 4, 5, 6]
    for each in found.values():
        held = set(each.features)
        assert (7 in held, 8 in held, len(held & {2, 3, 4}) <= 1, 0 not in held or 1 in held) == (1, 0, 1, 1)
    assert found[4].runners_up


def test_wide_data_starts_from_forward_selection():
    X = np.random.default_rng(0).normal(size=(40, 90))
    with pytest.warns(so.SubsetWarning, match="more rows than columns"):
        found = so.select(X, 3 * X[:, 4] - 2 * X[:, 50] + 0.1 * np.sin(range(40)), method="backward")
    assert (found.features, found.status) == ([4, 50], "heuristic")


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [({"method": "forward"}, 'method="stepwise"'), ({"criterion": "adjr2"}, '"mse"'), ({"nvmax": 3}, "max_size=")],
)
def test_the_words_of_other_tools_get_ours(theirs, ours):
    with pytest.raises(so.InputError, match=f"Use .*{ours}"):
        so.select(*make_autocorrelated(20, 3, 1), **theirs)
