import pandas as pd
from distributed import Client, LocalCluster

import subsetopt as so
from subsetopt.datasets import make_grouped
from subsetopt.search import state
from subsetopt.search.cluster import workers as cluster
from subsetopt.search.tuning import Tuning


def test_workers_run_both_trees_and_tabu_search(monkeypatch):
    (X, y), options = make_grouped(60, 25), {"size": 6, "method": "exact", "slack": [0.1, 0.5]}
    expected, jobs = so.mrmr(X, y, **options), set()
    monkeypatch.setattr(state, "TUNING", Tuning(solo_work=1))
    submit = cluster.Workers.submit

    def record(workers, worker, job, *arguments):
        jobs.add((type(workers.search.family).__name__, job.__name__))
        submit(workers, worker, job, *arguments)

    monkeypatch.setattr(cluster.Workers, "submit", record)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    with LocalCluster(n_workers=1, processes=False, **loopback) as workers, Client(workers) as client:
        pd.testing.assert_frame_equal(so.mrmr(X, y, client=client, **options).to_frame(), expected.to_frame())
        tabu = so.mrmr(X, y, size=6, method="tabu", client=client)
    assert tabu.mrmr_score == expected[0.1].run.best_score
    assert jobs == {("ScoreFamily", "explore"), ("ScoreFamily", "_execute"), ("MixedFamily", "explore")}
