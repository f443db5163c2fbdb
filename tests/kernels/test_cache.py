"""The compile cache, with a kernel that compiles in an instant."""

import errno
import os
import sys
from pathlib import Path
from typing import NamedTuple

import numba
import pytest

import subsetopt as so
from subsetopt.kernels.compiler import cache, jit


def double(x):
    return 2 * x


@pytest.fixture
def compiles(tmp_path, monkeypatch):
    """Call the kernel as a new process would, and say whether it had to be compiled."""
    monkeypatch.setattr(jit, "FOLDER", tmp_path / "cache")
    monkeypatch.setattr(jit, "_IS_TESTED", True)  # so that these tests say whether a new Numba can have it

    def run():
        kernel = jit.kernel(double)
        assert kernel(21) == 42
        return not kernel.stats.cache_hits

    return run


@pytest.mark.parametrize(
    "spoil",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content[:600] + bytes(byte ^ 1 for byte in content[600:700]) + content[700:],
    ],
    ids=["empty", "cut", "garbled"],
)
def test_a_damaged_file_costs_one_recompile(compiles, spoil):
    assert [compiles(), compiles()] == [True, False]
    (file,) = jit.FOLDER.iterdir()
    file.write_bytes(spoil(file.read_bytes()))
    assert [compiles(), compiles()] == [True, False]


def test_a_full_disk_costs_a_recompile(compiles, monkeypatch):
    def full(file, content):
        file.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", full)
        assert [compiles(), compiles()] == [True, True]
    assert [compiles(), compiles()] == [True, False]


@pytest.mark.parametrize("share", [0, 0.5])
def test_numbas_own_cache_outlives_a_cut_file_and_a_full_disk(compiles, monkeypatch, share):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(jit, "_IS_TESTED", False)
    assert [compiles(), compiles()] == [True, False]
    for file in jit.FOLDER.rglob("*.nb?"):
        os.truncate(file, int(share * file.stat().st_size))
    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", full)
        assert compiles()
    assert [compiles(), compiles()] == [True, False]


def test_a_file_from_another_folder_is_not_run(compiles, monkeypatch):
    compiles()
    monkeypatch.setattr(jit, "FOLDER", jit.FOLDER.rename(jit.FOLDER.with_name("other")))
    assert compiles()


@pytest.mark.parametrize(("target", "features", "folders"), [(None, None, 3), ("x86-64-v3", "", 1)])
def test_each_processor_has_its_own_folder_unless_the_target_is_set(tmp_path, monkeypatch, target, features, folders):
    monkeypatch.setattr(numba.config, "CPU_NAME", target)
    monkeypatch.setattr(numba.config, "CPU_FEATURES", features)
    names = [cache.folder_name(tmp_path)]
    monkeypatch.setattr(cache.llvm, "get_host_cpu_name", lambda: "another")
    names.append(cache.folder_name(tmp_path))
    monkeypatch.setattr(cache, "get_host_cpu_features", lambda: "-avx512f")
    assert len({*names, cache.folder_name(tmp_path)}) == folders


@pytest.mark.parametrize(("edited", "matters"), [("a/b/steps", True), ("limits", True), ("text", False)])
def test_only_kernels_and_their_constants_name_the_folder(tmp_path, edited, matters):
    (tmp_path / "a/b").mkdir(parents=True)
    (tmp_path / "a/b/steps.py").write_text(
        "from subsetopt.limits import (\n    LIMIT,\n)\nfrom subsetopt.text import Label\n@step\ndef f(): ...\n"
    )
    (tmp_path / "limits.py").write_text("LIMIT = 1\n")
    (tmp_path / "text.py").write_text("class Label: ...\n")
    before = cache.folder_name(tmp_path)
    with (tmp_path / f"{edited}.py").open("a") as file:
        file.write("edited = True\n")
    assert (cache.folder_name(tmp_path) != before) == matters


def test_every_module_that_can_declare_a_kernel_is_hashed():
    assert so.select
    assert so.mrmr
    marks = jit.kernel, jit.step, jit.inlined, jit.hook
    users = {
        name.removeprefix("subsetopt.")
        for name, module in list(sys.modules.items())
        if name.startswith("subsetopt.") and any(value is mark for value in vars(module).values() for mark in marks)
    }
    assert len(users) > 20
    assert users <= set(cache.kernel_sources(Path(so.__file__).parent))


def test_tuples_that_differ_only_in_their_fields_do_not_share_a_file(tmp_path):
    pairs = [NamedTuple("Pair", [(name, int) for name in names])(1, 2) for names in ("ab", "ba")]
    assert len({cache.KernelCache(double, tmp_path)._file([numba.typeof(pair)]) for pair in pairs}) == 2


def test_a_function_without_a_module_still_compiles(monkeypatch):
    monkeypatch.setattr(jit.compilation, "announce", pytest.fail)
    names = {}
    exec("def f(x): return x + 1", names)
    assert numba.njit(names["f"])(1) == 2
