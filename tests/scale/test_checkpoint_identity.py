"""Which searches may resume a file: after later fields and options, and from version 1."""

import json
from dataclasses import dataclass, field, fields, make_dataclass
from pathlib import Path

import fuzz
import numpy as np
import pytest

import subsetopt as so
from subsetopt.core.criteria import least_loss
from subsetopt.core.loss import SQUARED, CheckLoss, Loss
from subsetopt.core.options import Options
from subsetopt.core.problem import Problem
from subsetopt.core.rules import Rules
from subsetopt.families.mrmr.options import MrmrOptions
from subsetopt.families.registry import family_of
from subsetopt.search.checkpoint import file as checkpoint_file
from subsetopt.search.checkpoint.identity import difference, identity_of
from subsetopt.search.clock import Clock
from subsetopt.search.pool import Pool
from subsetopt.search.state import begin

FILES = json.loads(Path(__file__).with_name("checkpoints_of_each_kind.json").read_text())


def later(base):
    """Return the class as a later release might have it."""

    @dataclass(frozen=True, kw_only=True)
    class Later(base):
        novelty: object = 0.0
        spans: dict = field(default_factory=dict)

    return Later


class LaterPool(Pool):
    def __init__(self, fitter, criterion, sizes, n_best, each_size, novelty=0.0, spans=()):
        super().__init__(fitter, criterion, sizes, n_best, each_size)
        self.novelty, self.spans = novelty, spans


def identity(changed=None, **more):
    def make(base, *arguments, **keywords):
        kind = base if base is not changed else LaterPool if base is Pool else later(base)
        return kind(*arguments, **keywords, **(more if base is changed else {}))

    cells = np.random.default_rng(0).normal(size=(10, 4))
    loss, rules = make(Loss, "squared"), make(Rules, (1,))
    defaults = [
        ("loss", Loss, field(default_factory=lambda: type(loss)("squared"))),
        ("rules", Rules, field(default_factory=type(rules))),
    ]
    kind = make_dataclass("Problem", defaults, bases=(later(Problem) if changed is Problem else Problem,), frozen=True)
    problem = kind(
        cells[:, :3], cells[:, 3], np.arange(4), loss=loss, rules=rules, **more if changed is Problem else {}
    )
    family = family_of(problem)
    pool = make(Pool, family.fitter, least_loss(3), range(1, 4), 1, False)
    return identity_of(begin(family, pool, make(Options), Clock(None)))


@pytest.mark.parametrize("changed", [Problem, Loss, Rules, Pool, Options])
def test_a_later_field_counts_unless_it_is_at_its_default(changed):
    assert identity(changed) == identity(changed, novelty=0) == identity()
    for more in ({"novelty": 0.5}, {"spans": {2: np.array([0.0, 1.0])}}):
        assert difference(identity(changed, **more), identity())
        assert difference(identity(), identity(changed, **more))
    assert difference(identity(changed, novelty=0.5), identity(changed, novelty=0.5 + 1e-15))


def test_a_value_that_cannot_be_told_from_another_is_refused():
    with pytest.raises(so.InputError, match="cannot record novelty="):
        identity(Options, novelty=lambda: 0)


def test_the_defaults_that_files_leave_out_have_not_changed():
    defaults = {each.name: each.default for kind in (Loss, Problem, MrmrOptions) for each in fields(kind)}
    pinned = {"frequency": False, "intercept": True, "redundancy_weight": 1, "measure": "pearson"}
    assert pinned.items() <= defaults.items()
    assert (SQUARED.name, CheckLoss("quantile").quantile) == ("squared", 0.5)


def table(kind):
    """Whole numbers, scaled by powers of two, so that every machine has the same."""
    n, m = (12, 30) if kind == "wide" else (40, 20)
    cells = (np.arange(1, n * (m + 1) + 1).reshape(n, m + 1) ** 3 % 1009).astype(float)
    X = cells[:, 1:] + cells[:, 1:2]
    if kind in ("near", "exact"):
        for j, power in enumerate((-30, -34, -38, -42), start=4):
            X[:, j] = X[:, j + 4] + X[:, j + 8] + (kind == "near") * 2.0**power * X[:, j]
    return X, cells[:, 0]


RULES = {"include": [0], "requires": {1: [2]}, "at_most_one": [[3, 4]], "together": [[5, 6]]}
SEARCHES = {  # the function, the data, the options, and whether a proof of version 1 is redone
    "rules": (so.select, "plain", {"quantile": 0.75, "intercept": False, "max_size": 4, **RULES}, False),
    "path": (so.path, "plain", {"weights": 1.0 + np.arange(40) % 3, "weight_kind": "frequency", "max_size": 6}, False),
    "mrmr": (so.mrmr, "plain", {"size": 6, "redundancy_weight": 2, "measure": "spearman"}, False),
    "exact": (so.select, "exact", {"size": 6}, False),
    "near": (so.select, "near", {"criterion": "cp"}, True),
    "wide": (so.select, "wide", {"size": 4}, True),
    "barred": (so.mrmr, "plain", {"size": 6, "relevance": np.append(-(2.0**40), np.arange(19) / 64)}, True),
}


def search(name, file, **more):
    function, kind, options, _ = SEARCHES[name]
    found = function(*table(kind), method="exact", checkpoint=file, n_jobs=1, **options | more)
    return [(each.features, each.status) for each in (found.values() if function is so.path else [found])]


@pytest.mark.parametrize("version", ["1", "2"])
@pytest.mark.parametrize("name", SEARCHES)
def test_a_saved_search_resumes(tmp_path, recwarn, name, version):
    (file := tmp_path / "search").write_text(FILES[version][name])
    assert search(name, file) == search(name, None)
    assert any("earlier release" in str(each.message) for each in recwarn) == (version == "1" and SEARCHES[name][3])
    assert name == "near" or version == "1" or not any("starts again" in str(each.message) for each in recwarn)
    assert checkpoint_file.read(file).version == 2


@pytest.mark.parametrize(("share", "is_refused"), [(1e-6, False), (0.1, True)])
def test_a_variance_that_moved_by_rounding_costs_only_the_proof(tmp_path, share, is_refused):
    def moved(state):
        values = [str(float(value) * (1 + share)) for value in state["identity"]["criterion"]]
        return state | {"identity": state["identity"] | {"criterion": values}, "bounds": [None] * len(state["bounds"])}

    (file := tmp_path / "search").write_bytes(fuzz.with_state(FILES["2"]["near"].encode(), moved))
    with pytest.raises(so.InputError, match="criterion") if is_refused else pytest.warns(match="starts again"):
        assert search("near", file) == search("near", None)


@pytest.mark.parametrize("name", ["near", "wide", "barred"])
def test_a_doubtful_proof_is_redone_from_its_subsets(tmp_path, monkeypatch, name):
    def falsely_proven(state):
        return state | {
            "subsets": [[1, 2, 3, 9, 10, 11][: 4 if name == "wide" else 6]],
            "bounds": [None] * len(state["bounds"]),
        }

    (file := tmp_path / "search").write_bytes(fuzz.with_state(FILES["1"][name].encode(), falsely_proven))
    (kept,), offered, offer = checkpoint_file.read(file).subsets, [], Pool.offer
    monkeypatch.setattr(Pool, "offer", lambda pool, subset: offered.append(subset) or offer(pool, subset))
    with pytest.warns(so.SubsetWarning, match="proof starts again"):
        resumed = search(name, file)
    assert kept in offered[:3]
    assert resumed == search(name, None)


@pytest.mark.parametrize("version", ["1", "2"])
@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("rules", {"include": [7]}),
        ("rules", {"quantile": 0.7}),
        ("mrmr", {"measure": "pearson"}),
        ("exact", {"size": 5}),
        ("wide", {"size": 3}),
        ("near", {"criterion": "aic"}),
    ],
)
def test_another_search_is_refused(tmp_path, version, name, change):
    (file := tmp_path / "search").write_text(FILES[version][name])
    with pytest.raises(so.InputError, match="differs in its"):
        search(name, file, **change)
    assert file.read_text() == FILES[version][name]


def test_version_1_does_not_vouch_for_a_later_option(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "subsetopt.search.checkpoint.session.identity_of",
        lambda search: identity_of(search) | {"options.novelty": "0.5"},
    )
    (file := tmp_path / "search").write_text(FILES["1"]["exact"])
    with pytest.raises(so.InputError, match="differs in its novelty"):
        search("exact", file)


def test_a_doubtful_file_opens_although_the_rank_has_changed(tmp_path):
    def of_lower_rank(state):
        lower = {"sizes": "0 to 9", "criterion": state["identity"]["criterion"][:30]}
        return state | {"identity": state["identity"] | lower, "bounds": state["bounds"][:10]}

    (file := tmp_path / "search").write_bytes(fuzz.with_state(FILES["1"]["near"].encode(), of_lower_rank))
    with pytest.warns(so.SubsetWarning, match="proof starts again"):
        assert search("near", file) == search("near", None)
