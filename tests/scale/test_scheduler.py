"""The scheduler on many workers, against the virtual clock of the benchmarks."""

import importlib
import math
from pathlib import Path

import pytest

import subsetopt as so
from subsetopt.datasets import make_grouped
from subsetopt.search.cluster.scheduler import explore

pytestmark = pytest.mark.filterwarnings("ignore::subsetopt.SubsetWarning")


def test_many_workers_share_a_tree_and_search_few_more_nodes(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    simulation = importlib.import_module("benchmarks.simulation")
    (X, y), options = make_grouped(100, 36), {"criterion": "mae", "time_limit": None, "n_jobs": 1}
    run = simulation.simulate(X, y, options, 16, simulation.Costs(1e-9, 1e-3, 1e-2), stretch=100)
    alone = so.select(X, y, method="exact", **options)
    assert run.features == alone.features
    assert run.tasks > 100
    assert run.nodes < 1.4 * alone.nodes


@pytest.mark.parametrize("splits", [0, 3, 32])
@pytest.mark.parametrize("budget", [2, 30_000, 300_000])
def test_a_task_hands_back_every_subset_that_it_did_not_reach(budget, splits):
    class InTasks:
        def run(self, search):
            enumeration = search.family.enumeration(search, 3)
            explorer, waiting = enumeration(), [search.whole_tree(range(3, 4))]
            while waiting:
                waiting[-3:] = explore(search, explorer, waiting[-3:], budget, splits).remaining

    found = so.select(*make_grouped(20, 10), size=3, n_best=200, method=InTasks())
    assert len({tuple(each.features) for each in [found, *found.runners_up]}) == math.comb(10, 3)
