import _thread
import json
import threading
import time
import warnings
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest
from houses import houses, with_gaps
from sklearn.model_selection import KFold, LeaveOneOut, PredefinedSplit, TimeSeriesSplit

import subsetopt as so
from subsetopt.core.errors import gathered, warn
from subsetopt.datasets import make_autocorrelated, make_grouped
from subsetopt.search.exact.methods import Exact

X, y = make_autocorrelated(60, 6, active=2)


@dataclass
class Spy:
    """An exact search that records its options, and can call a function first."""

    before: object = lambda count, search: None
    seen: list = field(default_factory=list)

    def run(self, search):
        self.seen.append(search.options)
        self.before(len(self.seen), search)
        return Exact().run(search)


@pytest.mark.parametrize("splitter", [KFold(3), TimeSeriesSplit(3)])
@pytest.mark.parametrize(("loss", "power"), [("squared", 2), ("absolute", 1)])
def test_each_fold_is_a_search_of_its_own(splitter, loss, power):
    weights = np.resize([1.0, 3.0, 0.5], 60)
    found = so.cross_validate(X, y, cv=splitter, loss=loss, weights=weights, max_size=3)
    for fold, (train, test) in enumerate(splitter.split(X)):
        for size, best in so.path(X[train], y[train], loss=loss, weights=weights[train], max_size=3).items():
            expected = np.average(np.abs(y[test] - best.predict(X[test])) ** power, weights=weights[test])
            assert found.losses[size][fold] == pytest.approx(expected)


def test_noise_does_not_look_predictive():
    noise, target = make_autocorrelated(40, 150, active=0, rho=0)
    found = so.cross_validate(noise, target, max_size=3)
    chosen = noise[:, found.path[3].support]
    cheating = so.validate(chosen, target, size=3)
    assert cheating.loss < found.means[0] < found.means[3]
    assert found.best.features == []


def test_the_one_standard_error_rule_takes_the_smallest_size_that_is_near_the_best():
    savings = []
    for seed in range(6):
        data = make_autocorrelated(60, 8, active=6, random_state=seed)
        least, near = (so.cross_validate(*data, rule=rule) for rule in ("min", "one_se"))
        assert least.size == min(least.means, key=least.means.get)
        limit = least.means[least.size] + least.losses[least.size].std(ddof=1) / np.sqrt(5)
        assert near.size == min(size for size, mean in least.means.items() if mean <= limit)
        savings.append(least.size - near.size)
    assert max(savings) > 0


def test_a_column_that_is_constant_within_a_fold_costs_that_fold_a_size():
    spike = np.column_stack([X[:, :2], np.arange(60) == 0])
    found = so.cross_validate(spike, y, cv=KFold(3))
    assert np.isfinite(list(found.means.values())).all()
    assert found.losses[3][0] == found.losses[2][0]
    assert found.losses[3][1] != found.losses[2][1]
    with pytest.warns(so.SubsetWarning, match="In 1 of 3 folds: These rows allow no subset of size 3"):
        assert so.validate(spike, y, cv=KFold(3), size=3).losses == pytest.approx(found.losses[3])


def test_a_level_that_a_fold_never_saw_has_the_average_effect():
    frame = houses()
    frame.loc[:2, "zone"] = "island"
    expected = so.select(frame[16:], "price").predict(frame[:16], unknown="average")
    assert so.validate(frame, "price", cv=KFold(3)).losses[0] == pytest.approx(
        np.mean((frame.price[:16] - expected) ** 2)
    )


@pytest.mark.filterwarnings("ignore:Dropped")
@pytest.mark.parametrize("call", [{"y": "price"}, {"formula": "log(price) ~ area + zone + age"}])
def test_dropped_rows_leave_every_fold_and_the_splitter_still_counts_them(call):
    frame = with_gaps(houses(), age=[0, 7], price=[20]).assign(w=np.arange(48) != 30)
    folds, kept = np.arange(48) % 4, np.delete(np.arange(48), [0, 7, 20, 30])
    found = so.cross_validate(frame, **call, missing="drop", weights="w", cv=PredefinedSplit(folds))
    clean = so.cross_validate(frame.iloc[kept].drop(columns="w"), **call, cv=PredefinedSplit(folds[kept]))
    assert found.means == pytest.approx(clean.means)


def test_the_weights_are_no_candidate_in_a_fold():
    frame = houses().assign(w=lambda frame: frame.price)
    assert so.validate(frame, formula="price ~ .", weights="w").frequencies.keys() == {"area", "zone", "age", "garden"}


def test_a_fold_fills_gaps_from_its_own_rows():
    frame = with_gaps(houses(), area=[1, 5, 30])
    expected = so.select(frame[24:], "price", missing="fill").predict(frame[:24])
    found = so.validate(frame, "price", missing="fill", cv=[(range(24, 48), range(24))])
    assert found.loss == pytest.approx(np.mean((frame.price[:24] - expected) ** 2))


@pytest.mark.parametrize(
    "formula", ["price ~ bs(area, df=4, extrapolation='extend') + zone", "scale(price) ~ poly(area, 2) * zone"]
)
def test_transforms_reach_the_rows_held_out(formula):
    found = so.cross_validate(houses(), formula=formula)
    assert found.means[found.size] < found.means[0] / 10


def test_groups_stay_in_one_fold():
    twice, target = (np.repeat(each, 2, axis=0) for each in make_autocorrelated(20, 12, active=0))
    apart, together = (so.validate(twice, target, size=12, groups=groups) for groups in (None, np.arange(40) // 2))
    assert together.loss > 2 * apart.loss


def test_cp_needs_no_variance_from_a_fold():
    assert so.cross_validate(X[:9], y[:9], criterion="cp", cv=2).status == "optimal"


@pytest.mark.parametrize("sampling", ["half", "bootstrap"])
def test_stability_separates_signal_from_noise_whatever_the_threads(sampling):
    one, two = (so.stability(houses(), "price", samples=12, sampling=sampling, n_jobs=jobs) for jobs in (1, 2))
    assert one.subsets == two.subsets
    assert one.frequencies["area"] == one.frequencies["zone"] == 1 > one.frequencies["age"]
    assert one.to_frame().in_best.to_dict() == {"area": True, "zone": True, "age": False, "garden": False}


def test_frequency_weights_are_sampled_as_observations():
    totals = []
    spy = Spy(lambda _, search: totals.append(search.problem.n))
    so.stability(X, y, weights=np.resize([1, 9], 60), weight_kind="frequency", samples=3, method=spy)
    assert totals == [300, 150, 150, 150]


def test_trials_share_the_threads_and_never_the_checkpoint(tmp_path):
    spy = Spy()
    so.validate(X, y, cv=4, n_jobs=2, method=spy)
    assert [each.threads for each in spy.seen] == [2, 1, 1, 1, 1]
    assert so.validate(X, y, checkpoint=tmp_path / "state").loss == so.validate(X, y).loss


def test_warnings_come_once():
    frame = houses().assign(day=np.roll(pd.date_range("2020-01-01", periods=48), 1))
    with pytest.warns(so.SubsetWarning) as heard:
        so.validate(frame, "price", cv=4, n_jobs=2, method=Spy(lambda count, _: count > 1 and warn("Odd.")))
    assert [str(each.message)[:21] for each in heard] == ["Dates and times are n", "In 4 of 4 folds: Odd."]


def test_gathering_on_threads_leaves_the_filters_as_they_were():
    before, barrier, heard = (warnings.filters[:], warnings.showwarning), threading.Barrier(3), {}

    def work(name):
        with gathered() as heard[name]:
            barrier.wait()
            warn(name)

    threads = [threading.Thread(target=work, args=[name]) for name in "abc"]
    for action in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            action(thread)
    assert {name: str(*found) for name, found in heard.items()} == {name: name for name in "abc"}
    assert (warnings.filters, warnings.showwarning) == before


def test_the_time_limit_is_shared():
    hard = make_grouped(100, 90)
    with pytest.warns(so.UnprovenWarning) as heard:
        found = so.stability(*hard, size=30, method="exact", samples=100_000, time_limit=0.3)
    assert found.status == "time_limit"
    assert 2 <= len(found.subsets) < 100_000
    assert len(heard) == 2


def test_an_interrupted_search_stops_the_folds():
    def interrupt(count, _):
        if count == 4:
            raise KeyboardInterrupt

    spy = Spy(interrupt)
    with pytest.warns(so.UnprovenWarning, match="Only 2 of 60 folds"):
        found = so.validate(X, y, cv=LeaveOneOut(), n_jobs=1, method=spy)
    assert (found.status, len(found.losses), len(spy.seen)) == ("interrupted", 2, 4)


def test_ctrl_c_stops_a_fold_that_has_no_time_limit():
    def endless(count, search):
        if count == 2:
            _thread.interrupt_main()
            while search.pause():
                time.sleep(0.01)

    with pytest.raises(KeyboardInterrupt):
        so.validate(X, y, n_jobs=1, time_limit=None, method=Spy(endless))


def test_a_cluster_gives_the_same_answer():
    from distributed import Client

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    with Client(processes=False, n_workers=1, threads_per_worker=2, **loopback) as client:
        found = so.cross_validate(houses(), "price", client=client)
    assert found.means == so.cross_validate(houses(), "price").means


def test_progress_counts_the_samples(capsys):
    so.stability(X, y, samples=4, progress=True)
    printed = capsys.readouterr()
    assert "half samples" in printed.err
    assert not printed.out


def test_a_file_stands_for_its_table(tmp_path):
    houses().to_csv(tmp_path / "houses.csv", index=False)
    assert so.validate(tmp_path / "houses.csv", "price").loss == pytest.approx(so.validate(houses(), "price").loss)


def test_results_convert():
    sizes, checked = so.cross_validate(X, y), so.validate(X, y)
    assert sizes.to_frame().cv_loss.to_dict() == sizes.means
    assert json.loads(json.dumps(sizes.to_dict()))["cv"]["sizes"][2]["fold_losses"] == sizes.losses[2].tolist()
    assert json.loads(json.dumps(checked.to_dict()))["validation"]["loss"] == checked.loss


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 1}, "from 2 to 60"),
        ({"cv": 61}, "from 2 to 60"),
        ({"cv": "five"}, "number of folds"),
        ({"cv": []}, "no usable row"),
        ({"cv": [([0, 1, 2], [99])]}, "by position"),
        ({"cv": [(range(40), range(30, 60))]}, "Keep the two parts apart"),
        ({"cv": [([0, 1], [2])]}, "In fold 1 of 1: Too few rows"),
        ({"groups": [1, 2]}, "one label for each"),
        ({"groups": np.arange(60) % 3}, "number of groups"),
        ({"rule": "1se"}, "one_se"),
    ],
)
def test_bad_folds_are_refused(options, message):
    with pytest.raises(so.InputError, match=message):
        so.cross_validate(X, y, **options)


@pytest.mark.parametrize("rare", ["abbccddee", "bbccddee"])
def test_rare_levels_get_one_warning_however_the_folds_differ(rare):
    frame = houses(60)
    frame.loc[: len(rare) - 1, "zone"] = list(rare)
    with pytest.warns(so.SubsetWarning, match="alone in a rare level") as heard:
        so.cross_validate(frame, "price", cv=5, n_jobs=1)
    assert len(heard) == 1


def test_the_training_loss_of_a_fold_leaves_out_the_penalty():
    frame = houses(60)
    found = so.validate(frame, "price", ridge=0.5, cv=[(range(40), range(40, 60))], n_jobs=1)
    own = so.select(frame[:40], "price", ridge=0.5).statistics["rmse"] ** 2
    assert found.training_losses == pytest.approx([own])
