"""Absorbed effects against the same effects as dummies."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import orth

import subsetopt as so
from subsetopt.data.projection import Projection

pytestmark = pytest.mark.filterwarnings("ignore::subsetopt.SubsetWarning")

COLUMNS = list("abcde")


def panel(seed=0, n=90):
    rng = np.random.default_rng(seed)
    firm, year, shift = rng.integers(0, 20, n), rng.integers(0, 5, n), rng.integers(0, 3, n)
    frame, effect = pd.DataFrame(rng.normal(size=(n, 5)), columns=COLUMNS), 3 * rng.normal(size=20)[firm]
    y = 2 * effect + year + frame.b - 0.5 * frame.d + rng.normal(size=n)
    return frame.assign(a=frame.a + effect, firm=[f"F{k}" for k in firm], year=year, shift=shift, y=y)


def dummies(codes):
    return np.hstack([np.eye(each.max() + 1)[each] for each in codes])


def layouts():
    rng, rows = np.random.default_rng(0), np.arange(240)
    yield "one way", [rows % 7]
    yield "random", [rng.permutation(rows % 60), rng.permutation(rows % 50)]
    yield "chain", [rows // 2, (rows + 1) // 2]
    yield "islands", [rows // 4, rows // 40 * 3 + rows % 3]
    yield "nested", [rows // 40, rows // 4]
    yield "balanced", [rows % 10, rows // 10]
    yield "age, period and cohort", [rows % 8, rows // 8 % 6, rows % 8 + rows // 8 % 6]
    yield "spanned third", [rows % 10, rows // 10, rows // 120]
    yield "four ways", [rng.permutation(rows % count) for count in (3, 40, 30, 9)]


@pytest.mark.parametrize("spread", [0, 6])
@pytest.mark.parametrize("codes", dict(layouts()).values(), ids=dict(layouts()))
def test_the_projection_is_exact_and_knows_its_rank(codes, spread):
    rng = np.random.default_rng(1)
    X, weights = rng.normal(size=(240, 3)) * [1, 1e150, 1e-150], 10 ** rng.uniform(0, spread, 240)
    projection, root = Projection(codes, weights), np.sqrt(weights)[:, None]
    left, effects, _ = projection.apply(X)
    basis, scale = orth(dummies(codes) * root, 1e-11), np.linalg.norm(X * root, axis=0)
    expected = X * root - basis @ (basis.T @ (X * root)) + root * np.average(X, axis=0, weights=weights)
    assert projection.rank == basis.shape[1]
    np.testing.assert_allclose(left * root / scale, expected / scale, atol=1e-12)
    np.testing.assert_allclose((left + dummies(codes) @ effects) / np.abs(X).max(0), X / np.abs(X).max(0), atol=1e-10)


@pytest.mark.parametrize("criterion", ["aic", "aicc", "bic", "mse", "cp"])
@pytest.mark.parametrize("kind", [None, "precision", "frequency"])
def test_it_is_the_search_with_the_dummies_included(criterion, kind):
    frame, absorbed = panel(), ["firm", "year", "shift"][: 3 if kind else 2]
    shared = {"criterion": criterion, "n_best": 3}
    shared |= {"weights": np.resize([1, 3, 0, 2], 90), "weight_kind": kind} if kind else {}
    found = so.select(frame, "y", absorb=absorbed, **shared)
    plain = so.select(frame, "y", include=absorbed, categorical=absorbed, **shared)
    rows = frame[np.resize([True, True, False, True], 90)]
    for ours, theirs in zip([found, *found.runners_up], [plain, *plain.runners_up], strict=True):
        assert ours.status == "optimal"
        assert ours.features == [name for name in theirs.features if name not in absorbed]
        assert ours.size == len(ours.coefficients) == len(ours.features)
        assert ours.objective == pytest.approx(theirs.objective)
        assert ours.statistics["bic"] == pytest.approx(theirs.statistics["bic"])
        assert ours.predict(rows) == pytest.approx(theirs.predict(rows))


@pytest.mark.parametrize("scale", [1, 1e4, 1e8])
def test_what_the_effects_span_adds_no_rank(scale):
    frame = panel(n=400)
    effect = scale * np.sin(frame.firm.str[1:].astype(int)) + scale * np.cos(frame.year)
    frame = frame.assign(a=effect, c=frame.b + frame.d + effect).drop(columns=["shift", "e"])
    found = so.path(frame, "y", absorb=["firm", "year"])
    assert list(found) == [0, 1, 2]
    assert all("a" not in each.features for each in found.values())


def test_small_variation_within_large_effects_still_counts():
    frame = panel()
    large = frame.assign(b=frame.b + 1e8 * frame.year)
    ours, theirs = (so.select(each, "y", absorb=["firm", "year"]) for each in (large, frame))
    assert ours.coefficients == pytest.approx(theirs.coefficients, rel=1e-6)


def test_few_degrees_of_freedom_limit_the_sizes_and_keep_the_proof():
    rng, pair = np.random.default_rng(0), np.arange(12) // 2
    X, y = rng.normal(size=(12, 8)), rng.normal(size=12)
    found = so.path(np.column_stack([X, pair]), y, absorb=8)
    assert (list(found), found.status) == ([0, 1, 2, 3, 4, 5], "optimal")
    for size, each in found.items():
        fits = (np.hstack([X[:, list(s)], dummies([pair])]) for s in itertools.combinations(range(8), size))
        assert each.loss_value == pytest.approx(min(np.linalg.lstsq(A, y)[1][0] for A in fits), rel=1e-6)


def test_the_default_criterion_takes_no_noise_from_a_short_panel():
    def size(seed):
        rng = np.random.default_rng(seed)
        return so.select(
            np.column_stack([np.arange(200) // 2, rng.normal(size=(200, 15))]), rng.normal(size=200), absorb=0
        ).size

    assert np.mean([size(seed) for seed in range(20)]) < 0.7


def test_a_saved_model_keeps_the_effects_and_meets_new_levels(tmp_path):
    frame = panel()
    found = so.select(frame, "y", absorb=["firm", "year"], n_best=2)
    found.save(file := tmp_path / "model.json")
    loaded = so.load(file)
    assert loaded.inputs == [*found.features, "firm", "year"]
    assert loaded.runners_up[0].predict(frame) == pytest.approx(found.runners_up[0].predict(frame))
    assert loaded.effects["year"] == pytest.approx(found.effects["year"])
    with pytest.raises(so.InputError, match="'new'"):
        loaded.predict(frame.assign(firm="new"))
    assert loaded.predict(frame.assign(firm="new"), unknown="average").mean() == pytest.approx(frame.y.mean())
    document = json.loads(file.read_text())
    document["encoding"]["effects"]["fits"][0]["effects"].pop()
    del document["sha256"]
    file.write_text(json.dumps(document))
    with pytest.raises(so.InputError, match="damaged"):
        so.load(file)


def test_gaps_and_singletons():
    frame = panel()
    frame.loc[0, "firm"], frame.loc[1, "firm"] = None, "alone"
    with pytest.raises(so.InputError, match=r"'firm' \(1\)"):
        so.select(frame, "y", absorb="firm")
    found = so.select(frame, "y", absorb="firm", missing="drop", size=2)
    assert found.coefficients == pytest.approx(so.select(frame[2:], "y", absorb="firm", size=2).coefficients)
    assert any("alone in an absorbed level" in note for note in found.notes)


def test_a_checkpoint_knows_what_was_absorbed(tmp_path):
    frame, file = panel().drop(columns="shift"), tmp_path / "state"
    so.select(frame, "y", absorb="firm", exclude="year", checkpoint=file)
    with pytest.raises(so.InputError):
        so.select(frame, "y", absorb=["firm", "year"], checkpoint=file)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"absorb": "firm", "loss": "absolute"}, "absorb= does not apply to absolute loss"),
        ({"absorb": "a"}, "degrees of freedom"),
        ({"absorb": "frim"}, "Did you mean 'firm'"),
        ({"absorb": "firm", "include": "firm"}, "holds the absorbed levels"),
        ({"absorb": np.arange(90) % 3}, "names of columns"),
    ],
)
def test_what_cannot_be_exact_is_refused(options, message):
    with pytest.raises(so.InputError, match=message):
        so.select(panel(), "y", **options)


def test_a_target_that_the_effects_fix_and_mrmr_are_refused():
    with pytest.raises(so.InputError, match="nothing left"):
        so.select(panel().assign(y=lambda frame: frame.year * 0.1), "y", absorb=["firm", "year"])
    with pytest.raises(so.InputError, match="absorb= does not apply to mRMR"):
        so.mrmr(panel(), "y", absorb="firm", size=2)
