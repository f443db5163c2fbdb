import pandas as pd
from distributed import Client, LocalCluster

import subsetopt as so
from subsetopt.datasets import make_grouped
from subsetopt.search import state
from subsetopt.search.cluster import workers as cluster
from subsetopt.search.tuning import Tuning


def test_workers_run_both_trees(monkeypatch):
    (X, y), options = make_grouped(60, 25), {"size": 6, "method": "exact", "slack": [0.1, 0.5]}
    expected, clusters = so.mrmr(X, y, **options), set()
    monkeypatch.setattr(state, "TUNING", Tuning(solo_work=1))
    submit = cluster.Workers.submit
    monkeypatch.setattr(cluster.Workers, "submit", lambda workers, *job: clusters.add(workers) or submit(workers, *job))
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    with LocalCluster(n_workers=1, processes=False, **loopback) as workers, Client(workers) as client:
        pd.testing.assert_frame_equal(so.mrmr(X, y, client=client, **options).to_frame(), expected.to_frame())
    assert len(clusters) == 2
