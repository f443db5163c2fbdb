"""Resampling and intervals for rows that come in groups or in time order."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.model_selection import GroupKFold, KFold
from typer.testing import CliRunner

import subsetopt as so
from subsetopt.analysis.folds import folds_of
from subsetopt.analysis.rows import Rows
from subsetopt.analysis.sampling import Units
from subsetopt.cli import app
from subsetopt.datasets import make_autocorrelated

pytestmark = pytest.mark.filterwarnings("ignore::subsetopt.SubsetWarning")


def panel(seed=0, firms=24, years=8):
    rng, firm = np.random.default_rng(seed), np.repeat(np.arange(firms), years)
    frame = pd.DataFrame(rng.normal(size=(len(firm), 4)) + rng.normal(size=(firms, 4))[firm], columns=list("abcd"))
    y = frame.b + 3 * frame.groupby(firm).a.transform("mean") + rng.normal(size=len(firm))
    return frame.assign(firm=firm, year=np.tile(np.arange(years), firms), y=y).sample(frac=1, random_state=0)


def rows_of(frame, **options):
    return Rows.prepare(frame, "y", so.Options(**options))[1]


def parts(frame, cv=4, **options):
    splits = folds_of(rows_of(frame, **options), frame, cv).splits
    return [(frame.iloc[train.rows], frame.iloc[test.rows]) for train, test in splits]


@pytest.mark.parametrize("cv", [4, GroupKFold(4)])
def test_folds_and_samples_keep_a_group_whole(cv):
    frame, rng = panel(), np.random.default_rng(0)
    assert all(set(train.firm).isdisjoint(test.firm) for train, test in parts(frame, cv, groups="firm"))
    units = Units.of(rows_of(frame, groups="firm"))
    half, drawn = (frame.firm.iloc[draw.rows].value_counts() for draw in (units.halves(rng)[0], units.bootstrap(rng)))
    assert (len(half), set(half), set(drawn % 8), drawn.sum()) == (12, {8}, {0}, 192)


def test_a_name_is_its_values_and_no_candidate():
    frame = panel()
    named = so.validate(frame, "y", groups="firm", time="year", cv=3)
    given = so.validate(frame.drop(columns=["firm", "year"]), "y", groups=frame.firm, time=frame.year, cv=3)
    assert named.frequencies.keys() == set("abcd")
    assert named.losses == pytest.approx(given.losses)


def test_folds_train_on_the_past_and_samples_are_blocks():
    frame = panel(firms=2, years=100)
    for (train, test), start in zip(parts(frame, 5, time="year"), range(50, 100, 10), strict=True):
        assert (set(train.year), set(test.year)) == (set(range(start)), set(range(start, start + 10)))
    half = Units.of(rows_of(frame, time="year")).halves(np.random.default_rng(0))[0]
    assert (frame.year.iloc[half.rows] // 10).value_counts().tolist() == [20] * 5


def test_sorted_dates_are_in_time_order_unless_told_otherwise():
    walks = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 9)).cumsum(axis=0)).add_prefix("x")
    dates = pd.date_range("2000", periods=120)
    shuffled, forward = so.validate(walks, "x0"), so.validate(walks, "x0", time=range(120))
    assert forward.loss > 2 * shuffled.loss
    for dated in (walks.set_axis(dates), walks.set_axis(dates.to_period())[::-1], walks.assign(day=dates)):
        found = so.validate(dated, "x0")
        assert found.loss == pytest.approx(forward.loss)
        assert "trains on the past" in " ".join(found.summary().split())
    assert so.validate(walks.set_axis(dates), "x0", time=False).loss == shuffled.loss
    assert "whole groups" in so.validate(walks.set_axis(dates), "x0", groups=np.arange(120) % 9).scheme


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", ["%Y-%m-%d", "%m/%d/%Y", "%d %b %Y"])
def test_sorted_dates_as_text_are_in_time_order_too(form):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=list("aby"))
    days = pd.date_range("2000", periods=40, freq="MS").strftime(form)
    forward = so.validate(rows, "y", time=range(40)).loss
    assert so.validate(rows.set_axis(days), "y").loss == pytest.approx(forward)
    found = so.validate(rows.assign(day=days), "y")
    assert found.loss == pytest.approx(forward)
    assert "'day' set the order" in found.best.notes[0]
    assert so.select(rows.set_axis(days), formula="y ~ lag(a)").n_rows == 39
    with pytest.warns(so.SubsetWarning, match="Dates and times are not candidates"):
        assert "at random" in so.validate(rows.assign(day=np.roll(days, 1)), "y").scheme


@pytest.mark.parametrize("labels", [{}, {"groups": "firm"}, {"time": "year"}])
def test_held_out_loss_with_absorbed_effects_is_that_of_the_noise(labels):
    found = so.cross_validate(panel(firms=60), "y", absorb=["firm", "year"], rule="one_se", cv=3, **labels)
    assert found.best.features == ["b"]
    assert 0.85 < found.means[1] < 1.4


@pytest.mark.parametrize("kind", ["precision", "frequency"])
@pytest.mark.parametrize("absorb", [None, "firm"])
def test_clustered_errors_are_the_jackknife_over_groups(kind, absorb):
    frame = panel().assign(w=np.resize([1, 2, 5], 192))
    found = so.split_inference(frame, "y", groups="firm", absorb=absorb, size=2, weights="w", weight_kind=kind)
    held = frame.iloc[found.rows]

    def slopes(rows):
        others = pd.get_dummies(rows.firm) if absorb else np.ones((len(rows), 1))
        root = np.sqrt(rows.w.to_numpy())
        return np.linalg.lstsq(np.hstack([rows[found.best.features], others]) * root[:, None], rows.y * root)[0][:2]

    moves = np.array([slopes(held[held.firm != firm]) for firm in set(held.firm)]) - slopes(held)
    assert (len(held), len(moves), found.freedom) == (96, 12, 11)
    assert found.estimates[-2:] == pytest.approx(slopes(held))
    assert found.standard_errors[-2:] == pytest.approx(np.sqrt(11 / 12 * (moves**2).sum(axis=0)))
    theirs = found.to_statsmodels()
    assert theirs.params.to_numpy() == pytest.approx(found.estimates)
    assert theirs.bse.to_numpy() == pytest.approx(found.standard_errors, rel=0.4)


def false_alarms(make, cases=60, **options):
    tables = (so.split_inference(*make(np.random.default_rng(k)), size=2, n_jobs=1, **options) for k in range(cases))
    return np.mean([each.to_frame().p_value.iloc[-2:] < 0.05 for each in tables])


def test_intervals_allow_for_autocorrelation():
    def make(rng):
        series = lfilter([1], [1, -0.8], rng.normal(size=(600, 5)), axis=0)
        return series[:, 1:], series[:, 0]

    assert false_alarms(make, time=range(600)) < 0.12 < 0.25 < false_alarms(make, 20)


def test_intervals_count_the_absorbed_effects():
    def make(rng):
        return np.column_stack([np.arange(400) // 4, rng.normal(size=(400, 4))]), rng.normal(size=400)

    assert 0.01 < false_alarms(make, absorb=0) < 0.1


def test_a_term_that_rests_on_one_group_has_no_interval():
    frame = panel()
    firm = frame.firm.iloc[so.split_inference(frame, "y", groups="firm").rows[0]]
    held = frame.firm.isin(frame.firm.iloc[so.split_inference(frame, "y", groups="firm").rows])
    frame["rare"] = np.where(held, frame.firm == firm, frame.firm % 2)
    table = so.split_inference(frame, "y", groups="firm", include="rare").to_frame()
    assert table.index[table.low.isna()].tolist() == ["rare"]


@pytest.mark.parametrize("cv", [3, KFold(3)])
def test_outer_folds_repeat_the_cross_validation(cv):
    X, y = make_autocorrelated(60, 6, active=3)
    found = so.cross_validate(X, y, cv=cv, validate=3, stability=4, rule="one_se")
    for loss, (train, test) in zip(found.validation.losses, parts(pd.DataFrame(X).assign(y=y), 3), strict=True):
        inner = so.cross_validate(train, "y", cv=cv, rule="one_se").best
        assert loss == pytest.approx(np.mean((inner.predict(test) - test.y) ** 2))
    assert {"cv", "validation", "stability"} <= json.loads(json.dumps(found.to_dict())).keys()
    assert all(words in " ".join(found.summary().split()) for words in ("3 outer folds", "4 half samples"))
    assert so.validate(X, y, stability=5).stability.subsets == so.stability(X, y, samples=5).subsets


def test_a_part_with_few_groups_gets_fewer_inner_folds():
    found = so.cross_validate(panel(firms=6), "y", groups="firm", cv=6, validate=2, stability=2)
    assert len(found.validation.losses) == len(found.stability.subsets) == 2


def test_half_samples_of_a_nearly_square_table_do_not_choose_everything():
    rng = np.random.default_rng(0)
    found = so.stability(rng.normal(size=(36, 20)), rng.normal(size=36), criterion="bic", samples=20)
    assert np.mean(list(found.frequencies.values())) < 0.25
    assert "no sample may choose" in found.scheme


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (so.validate, {"time": "year", "cv": 8}, "8 different times"),
        (so.stability, {"groups": np.zeros(192)}, "1 group"),
        (so.split_inference, {"groups": np.arange(192) % 2}, "1 group are too few"),
        (so.cross_validate, {"cv": [([0, 1, 2], [3])], "validate": 2}, "cannot list positions"),
    ],
)
def test_too_little_to_split_is_refused(function, options, message):
    with pytest.raises(so.InputError, match=message):
        function(panel(), "y", **options)


def test_the_estimators_take_the_same_keywords():
    frame, keywords = panel(), {"groups": "firm", "time": "year", "absorb": ["firm"], "cv": 3}
    model = so.BestSubsetRegressorCV(**keywords).fit(frame.drop(columns="y"), frame.y)
    assert model.predict(frame.drop(columns="y")) == pytest.approx(
        so.cross_validate(frame, "y", **keywords).best.predict(frame)
    )
    assert "trains on the past" in model.cross_validation_.scheme


def test_the_command_combines_its_checks_on_a_panel(tmp_path):
    panel().to_csv(file := tmp_path / "firms.csv", index=False)
    flags = "-t y --absorb firm,year --groups firm --cv 3 --one-se --validate 3 --stability 4 --json"
    printed = json.loads(CliRunner().invoke(app, ["select", str(file), *flags.split()]).stdout)
    assert (printed["features"], printed["stability"]["frequencies"]["b"]) == (["b"], 1)
    assert "whole groups" in printed["validation"]["scheme"]
