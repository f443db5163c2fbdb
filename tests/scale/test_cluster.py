import json
import threading
import time
from functools import partial

import numpy as np
import pandas as pd
import pytest
from distributed import Client, Event, LocalCluster
from typer.testing import CliRunner

import subsetopt as so
from subsetopt.cli import app
from subsetopt.datasets import make_autocorrelated, make_grouped
from subsetopt.files import large
from subsetopt.search import state
from subsetopt.search.cluster import demand, scheduler
from subsetopt.search.cluster import workers as cluster
from subsetopt.search.exact import driver
from subsetopt.search.exact import methods as exact
from subsetopt.search.tuning import Tuning

pytestmark = pytest.mark.filterwarnings("ignore::subsetopt.SubsetWarning", "ignore:Port 8787")
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": None, "processes": False, "protocol": "tcp://"}


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as workers,
        Client(workers, set_as_default=False) as connection,
    ):
        yield connection


@pytest.fixture(autouse=True)
def jobs(monkeypatch):
    """Send even small trees to the workers, in many pieces, and list the jobs."""
    monkeypatch.setattr(state, "TUNING", Tuning(solo_work=1))
    for name in ("_LEAST_WORK", "_WORK_PER_THREAD"):
        monkeypatch.setattr(scheduler, name, 100_000)
    sent, submit = [], cluster.Workers.submit
    monkeypatch.setattr(cluster.Workers, "submit", lambda *call: sent.append(call[2].__name__) or submit(*call))
    return sent


class Grown(Exception):
    pass


def ranking(best):
    return [(each.features, each.status) for each in [best, *best.runners_up]]


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((60, 30), {"criterion": "aic", "n_best": 5}),
        ((60, 16), {"criterion": "mae"}),
        ((60, 26), {"criterion": lambda loss, size, n: loss * 1.02**size, "requires": {1: [2]}, "include": [4]}),
        ((20, 60), {"size": 4}),
    ],
)
def test_workers_prove_what_one_thread_proves(client, jobs, shape, options):
    X, y = make_grouped(*shape)
    found = so.select(X, y, client=client, **options)
    assert "explore" in jobs
    assert found.status == "optimal"
    assert ranking(found) == ranking(so.select(X, y, n_jobs=1, **options))


def classes(X, y):
    return X, y > np.median(y)


def times(X, y):
    return X, y - y.min() + 1


@pytest.mark.parametrize(
    ("function", "data", "options"),
    [
        pytest.param(so.select, classes(*make_grouped(150, 20)), {"criterion": "aic", "n_best": 3}, id="logistic"),
        pytest.param(so.select, classes(*make_grouped(150, 20)), {"criterion": "aic", "ridge": 0.01}, id="penalised"),
        pytest.param(so.select, times(*make_grouped(100, 20)), {"size": 6, "loss": "cox"}, id="cox"),
        pytest.param(so.select, make_grouped(60, 35), {"criterion": "aic", "ridge": 0.005}, id="tall ridge"),
        pytest.param(so.select, make_autocorrelated(40, 150, active=5), {"size": 5, "ridge": 0.1}, id="wide ridge"),
        pytest.param(so.select, make_grouped(60, 25), {"size": 7, "bounds": (-1, 1), "sum_to": 1}, id="limits"),
        pytest.param(so.select, make_grouped(60, 30), {"criterion": "aic", "within": 1}, id="within"),
        pytest.param(so.mrmr, make_grouped(60, 50), {"size": 10}, id="mrmr"),
    ],
)
def test_each_family_stops_on_a_cluster_and_resumes(client, jobs, tmp_path, monkeypatch, function, data, options):
    monkeypatch.setattr("subsetopt.families.ridge.family._spend", lambda *_: False)
    search = partial(function, *data, method="exact", **options)
    pause = state.Search.pause

    def interrupt(search):
        if "explore" in jobs:
            raise KeyboardInterrupt
        return pause(search)

    with monkeypatch.context() as patch:
        patch.setattr(state.Search, "pause", interrupt)
        patch.setattr(driver, "_ROUND_SECONDS", 0.01)
        assert search(client=client, checkpoint=tmp_path / "search").status == "interrupted"
    jobs.clear()
    resumed = search(client=client, checkpoint=tmp_path / "search")
    assert "explore" in jobs
    assert resumed.status == "optimal"
    assert ranking(resumed) == ranking(search(n_jobs=1))


def test_a_search_whose_tasks_are_cancelled_says_so(client, monkeypatch):
    submit = client.submit

    def cancelled(*arguments, **options):
        client.cancel(task := submit(*arguments, **options))
        return task

    monkeypatch.setattr(
        client, "submit", lambda f, *a, **o: (submit if f is cluster.Replicas else cancelled)(f, *a, **o)
    )
    with pytest.raises(ConnectionError, match="cancelled the search"):
        so.select(*make_grouped(60, 30), criterion="aic", client=client)


def test_workers_prove_a_path(client):
    X, y = make_grouped(60, 22)
    found, alone = so.path(X, y, client=client), so.path(X, y, n_jobs=1)
    assert [ranking(found[k]) for k in range(23)] == [ranking(alone[k]) for k in range(23)]


def test_workers_may_leave_and_join(jobs):
    X, y = make_grouped(80, 32)
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, **LOOPBACK) as workers,
        Client(workers, set_as_default=False) as connection,
    ):
        replaced = threading.Event()

        class Disturbed(exact.Exact):
            def run(self, search):
                search.watchers.append(self.replace_worker)
                return super().run(search)

            def replace_worker(self, search):
                if jobs and not replaced.is_set():
                    replaced.set()
                    for count in (0, 2):
                        workers.scale(count)
                        workers.sync(workers._correct_state)

        found = so.select(X, y, criterion="mae", client=connection, method=Disturbed())
    assert replaced.is_set()
    assert ranking(found) == ranking(so.select(X, y, criterion="mae"))


def test_unfinished_tasks_stay_in_the_gap_and_in_the_checkpoint(client, tmp_path):
    X, y = make_grouped(100, 36)
    options = {"criterion": "mae", "method": "exact", "checkpoint": tmp_path / "search"}
    cut = so.select(X, y, client=client, time_limit=0.15, **options)
    whole = so.select(X, y, criterion="mae")
    assert cut.status == "time_limit"
    assert cut.bound < whole.objective <= cut.objective
    assert ranking(so.select(X, y, n_jobs=1, **options)) == ranking(whole)


def test_tours_on_workers_find_what_threads_find(client, jobs):
    X, y = make_autocorrelated(40, 300, active=6)
    options = {"size": 12, "method": so.Tabu(patience=0.02)}
    found = so.select(X, y, client=client, **options)
    assert found.features == so.select(X, y, **options).features
    assert set(jobs) == {"_execute"}


def test_a_cluster_without_workers_ends_at_the_time_limit():
    with (
        LocalCluster(n_workers=0, **LOOPBACK) as empty,
        Client(empty, set_as_default=False) as connection,
        pytest.warns(so.SubsetWarning, match="no workers"),
    ):
        assert so.select(*make_grouped(60, 30), client=connection, time_limit=0.2).status == "time_limit"


@pytest.mark.parametrize("function", [so.cross_validate, so.validate, so.stability])
def test_resampling_without_workers_ends_at_the_time_limit(function):
    with (
        LocalCluster(n_workers=0, **LOOPBACK) as empty,
        Client(empty, set_as_default=False) as connection,
        pytest.warns(so.SubsetWarning, match="cluster finished 0"),
    ):
        found = function(*make_grouped(60, 12), client=connection, time_limit=0.3)
    assert found.status == "time_limit"
    assert "Only 2 of" in found.notes[0]


def test_resampling_gives_up_on_workers_that_never_answer(monkeypatch):
    monkeypatch.setattr("subsetopt.analysis.executors._GRACE_SECONDS", 0.1)
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, **LOOPBACK) as workers,
        Client(workers, set_as_default=False) as connection,
    ):
        release = Event()
        blocker = connection.submit(Event.wait, release, priority=100)
        with pytest.warns(so.SubsetWarning, match="cluster finished 0"):
            assert so.validate(*make_grouped(60, 12), client=connection, time_limit=0.4).status == "time_limit"
        release.set()
        blocker.result()


@pytest.mark.parametrize("function", [so.select, so.stability])
def test_an_adaptive_cluster_grows_and_is_released(function, monkeypatch):
    monkeypatch.setattr(demand, "_PATIENCE", 0.0)
    update = demand.Demand.update

    def stop_once_grown(self, threads, tasks):
        if threads >= 3:
            raise Grown
        update(self, threads, tasks)

    monkeypatch.setattr(demand.Demand, "update", stop_once_grown)
    hard = (make_grouped(150, 100), {"criterion": "aic", "method": "exact"})
    data, options = hard if function is so.select else (make_grouped(40, 6), {"samples": 100_000})
    with (
        LocalCluster(n_workers=0, threads_per_worker=1, **LOOPBACK) as workers,
        Client(workers, set_as_default=False) as connection,
    ):
        workers.adapt(minimum=0, maximum=3, interval="50ms")
        with pytest.raises(Grown):
            function(*data, client=connection, time_limit=30, **options)
        for _ in range(200):
            if not workers.scheduler.unrunnable:
                break
            time.sleep(0.05)
        assert not workers.scheduler.unrunnable


def test_a_method_that_cannot_use_the_cluster_says_so(client):
    class Nothing:
        def run(self, search):
            assert search.options.client is None
            return "heuristic"

    with pytest.warns(so.SubsetWarning, match="leaves the cluster idle"):
        so.select(*make_grouped(30, 5), client=client, method=Nothing())


def test_an_address_is_not_a_client():
    with pytest.raises(so.InputError, match="takes a Dask client"):
        so.select(np.eye(5), np.arange(5.0), client="tcp://127.0.0.1:8786")


def test_workers_prove_both_stages_of_the_mixed_model(client, jobs, tmp_path):
    X, y = make_grouped(60, 30)
    options = {"size": 8, "slack": 0.2}
    found = so.mrmr(X, y, client=client, checkpoint=tmp_path / "search", **options)
    assert "explore" in jobs
    assert ranking(found) == ranking(so.mrmr(X, y, **options))
    assert ranking(found) == ranking(so.mrmr(X, y, checkpoint=tmp_path / "search", **options))


def test_the_command_streams_a_file_to_a_scheduler(client, jobs, tmp_path, monkeypatch):
    monkeypatch.setattr(large, "STREAM_BYTES", 0)
    X, y = make_grouped(60, 30)
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y)
    frame.to_csv(tmp_path / "t.csv", index=False)
    flags = ["--scheduler", client.scheduler.address, "--checkpoint", str(tmp_path / "search"), "--json"]
    result = CliRunner().invoke(app, ["select", str(tmp_path / "t.csv"), "-t", "y", "--criterion", "aic", *flags])
    assert json.loads(result.stdout)["features"] == so.select(frame, "y", criterion="aic").features
    assert "explore" in jobs
    assert (tmp_path / "search").exists()
