"""`subsetopt compile`. It runs first, so that the suite compiles on all cores, and is held to account last."""

import importlib
import pkgutil

import pytest

import subsetopt
from subsetopt.cli import rehearsal
from subsetopt.core.registry import LOSSES
from subsetopt.kernels.compiler import cache, jit
from subsetopt.kernels.tree import examine


@pytest.fixture(scope="session")
def rehearsed():
    """What other processes than this one have used."""
    return list(rehearsal.rehearse_all(processes=2))


@pytest.fixture
def prepared(rehearsed):
    return set().union(*rehearsed)


@pytest.mark.first
def test_every_kernel_and_engine_is_prepared(prepared):
    for folder in ("kernels", "families"):
        for module in pkgutil.walk_packages([f"{subsetopt.__path__[0]}/{folder}"], f"subsetopt.{folder}."):
            importlib.import_module(module.name)
    declared = {f"{each.__module__}.{each.__qualname__}" for each in jit.KERNELS}
    assert len(declared) > 20
    assert _ours(declared) <= {name.partition("(")[0] for name in prepared}
    assert [kind for kind in examine.versions if not any(f".walk_{kind.__name__}_" in name for name in prepared)] == []


@pytest.mark.last
def test_no_other_test_needed_a_kernel_that_was_not_prepared(prepared):
    assert sorted(_ours(jit.kernels_in_use()) - prepared) == []


def test_the_command_says_what_it_did_and_where(run, rehearsed, prepared, monkeypatch):
    monkeypatch.setattr(rehearsal, "rehearse_all", lambda processes: rehearsed)
    done = run("compile")
    assert done.exit_code == 0
    assert all(words in done.stdout for words in (*LOSSES, f"of {len(prepared)} kernels", str(cache.FOLDER)))


def test_the_command_fails_if_nothing_could_be_saved(run, rehearsed, monkeypatch, tmp_path):
    monkeypatch.setattr(rehearsal, "rehearse_all", lambda processes: rehearsed)
    monkeypatch.setattr(cache, "FOLDER", tmp_path / "absent")
    done = run("compile")
    assert (done.exit_code, "NUMBA_CACHE_DIR" in done.stderr) == (1, True)


def _ours(names):
    return {name for name in names if name.startswith("subsetopt.")}
