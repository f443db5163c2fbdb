import errno
import hashlib
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import subsetopt as so
from subsetopt.search.checkpoint import file as checkpoint_file
from subsetopt.search.exact import methods as exact
from subsetopt.search.exact.driver import Driver

pytestmark = pytest.mark.filterwarnings("ignore::subsetopt.SubsetWarning")


def table(n=60, m=28):
    """Whole numbers, which are the same on every machine and with every release of NumPy."""
    cells = np.frombuffer(hashlib.shake_128(b"table").digest(n * (m + 1)), np.uint8).reshape(n, m + 1).astype(float)
    return cells[:, 1:] + cells[:, 1:2], cells[:, 0]


def ranking(best):
    return [(each.features, each.status) for each in [best, *best.runners_up]]


@pytest.fixture
def file(tmp_path):
    return tmp_path / "search.ckpt"


@pytest.fixture
def interrupting(monkeypatch):
    """Press Ctrl-C after a little work, with the driver halfway through a step that it has not published."""

    def prove(driver, *_):
        if not any(driver.run_alone(100_000) for _ in range(4)):
            driver.waiting.clear()
            raise KeyboardInterrupt

    def start():
        monkeypatch.setattr(exact, "prove", prove)
        monkeypatch.setattr(exact.IncumbentSearch, "run_once", lambda *_, **__: None)

    return start


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((60, 36), {"criterion": "aic", "n_best": 4}),
        ((60, 18), {"criterion": "mae", "requires": {1: [2]}}),
        ((60, 26), {"criterion": "aic", "loss": "cox", "event": np.arange(60) % 4 > 0}),
        ((20, 60), {"max_size": 4, "criterion": "mse"}),
    ],
)
def test_many_interruptions_end_in_the_same_proof(file, interrupting, shape, options):
    X, y = table(*shape)
    whole = so.select(X, y, **options)
    interrupting()
    sittings = [so.select(X, y, checkpoint=file, **options)]
    while sittings[-1].status == "interrupted" and len(sittings) < 500:
        sittings.append(so.select(X, y, checkpoint=file, **options))
    assert len(sittings) > 2
    assert all(sitting.bound <= whole.objective + 1e-9 for sitting in sittings)
    assert ranking(sittings[-1]) == ranking(whole)


def test_a_path_resumes_on_more_threads(file, interrupting, monkeypatch):
    X, y = table()
    interrupting()
    assert so.path(X, y, checkpoint=file, n_jobs=1)[5].status == "interrupted"
    monkeypatch.undo()
    resumed, whole = so.path(X, y, checkpoint=file, n_jobs=3), so.path(X, y)
    assert [ranking(resumed[k]) for k in range(29)] == [ranking(whole[k]) for k in range(29)]


def test_a_finished_search_is_not_repeated(file):
    first = so.select(*table(), criterion="aic", checkpoint=file)
    again = so.select(*table(), criterion="aic", checkpoint=file)
    assert (ranking(again), again.nodes) == (ranking(first), first.nodes)


@pytest.mark.parametrize("version", [1, 2])
def test_a_file_of_each_version_resumes_from_its_frontier(file, monkeypatch, version):
    shutil.copy(Path(__file__).with_name(f"checkpoint_v{version}.json"), file)
    (saved,) = checkpoint_file.read(file).frontiers.values()
    starts, prove = [], exact.prove
    monkeypatch.setattr(
        exact, "prove", lambda driver, *rest: starts.append(len(driver.waiting)) or prove(driver, *rest)
    )
    resumed = so.select(*table(), criterion="aic", n_best=4, checkpoint=file)
    assert starts[0] == len(saved) > 1
    assert ranking(resumed) == ranking(so.select(*table(), criterion="aic", n_best=4))


@pytest.mark.parametrize(
    ("change", "aspect"),
    [
        ({"y": table()[1][::-1]}, "data"),
        ({"weights": np.arange(1.0, 61)}, "data"),
        ({"criterion": "bic"}, "criterion"),
        ({"criterion": "mae"}, "loss"),
        ({"max_size": 5}, "sizes"),
        ({"n_best": 2}, "n_best"),
        ({"at_most_one": [[1, 2]]}, "constraints"),
        ({"intercept": False}, "intercept"),
    ],
)
def test_another_search_is_refused(file, change, aspect):
    call = dict(zip("Xy", table(), strict=True), criterion="aic", checkpoint=file)
    so.select(**call)
    before = file.read_bytes()
    with pytest.raises(so.InputError, match=f"checkpoint .* differs in its {aspect}"):
        so.select(**call | change)
    assert file.read_bytes() == before


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda text: text[:-40], "cut short"),
        (lambda text: text[:50], "cut short"),
        (lambda text: "", "cut short"),
        (lambda text: text.replace('"nodes":', '"nodes":1'), "damaged"),
        (lambda text: text.replace('"version": 2', '"version": 3'), "version 3"),
        (lambda text: "a,b\n1,2\n", "not a checkpoint"),
    ],
)
def test_a_bad_file_is_refused_and_kept(file, spoil, complaint):
    so.select(*table(), checkpoint=file)
    file.write_text(spoiled := spoil(file.read_text()))
    with pytest.raises(so.InputError, match=complaint):
        so.select(*table(), checkpoint=file)
    assert file.read_text() == spoiled


@pytest.mark.parametrize("pauses", [True, False])
def test_a_full_disk_keeps_the_last_checkpoint(file, monkeypatch, pauses):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    @dataclass(frozen=True)
    class Filling(exact.Exact):
        def run(self, search):
            monkeypatch.setattr(os, "fsync", full)
            while pauses and search.pause():
                pass
            Driver(search, search.bounding_explorer).run_alone(10**12)
            return "time_limit"

    with (pytest.raises if pauses else pytest.warns)(so.InputError if pauses else so.SubsetWarning, match="No space"):
        assert so.select(*table(), checkpoint=file, method=Filling()).status == "optimal"
    monkeypatch.undo()
    assert list(file.parent.iterdir()) == [file]
    assert ranking(so.select(*table(), checkpoint=file)) == ranking(so.select(*table()))


def test_misuse_is_refused(file):
    with pytest.raises(so.InputError, match="no proof to resume"):
        so.select(*table(), checkpoint=file, method="tabu")
    with pytest.raises(so.InputError, match="cannot be written"):
        so.select(*table(), checkpoint=file / "absent" / "search")
    with pytest.raises(so.InputError, match="name of a file"):
        so.select(*table(), checkpoint=True)


def test_sigterm_saves_and_then_ends_the_process(file):
    program = f"""
import os, signal, subsetopt as so
from subsetopt.datasets import make_grouped
from subsetopt.search.exact import methods as exact
def prove(driver, *_):
    driver.run_alone(200_000)
    os.kill(os.getpid(), signal.SIGTERM)
exact.prove = prove
so.select(*make_grouped(100, 50), criterion="aic", checkpoint={str(file)!r})
"""
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == -signal.SIGTERM
    saved = checkpoint_file.read(file)
    assert saved.nodes > 0
    assert saved.frontiers
