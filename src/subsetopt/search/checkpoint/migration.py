"""Brings a checkpoint of version 1 to version 2. Its identity is partly a hash, so this needs the search at hand."""

import hashlib
from typing import Any

import numpy as np

from subsetopt.search.checkpoint.file import Snapshot
from subsetopt.search.checkpoint.identity import Identity, criterion_values
from subsetopt.search.state import Search

_MRMR_OPTIONS = ("slack", "redundancy_weight", "measure", "relevance", "redundancy")
_COVERED = {  # the parts of a version-2 identity for which one of version 1 vouches
    *("data", "criterion", "pool.sizes", "pool.n_best", "pool.each_size"),
    *("problem.starts", "problem.frequency", "problem.intercept", "problem.loss.name", "problem.loss.quantile"),
    *("problem.rules.forced", "problem.rules.requires", "problem.rules.at_most_one"),
    *(f"options.{name}" for name in _MRMR_OPTIONS),
}
_TREES = {
    **dict.fromkeys(["Squared", "Quantile", "Scorer", "Mixed"], "bounding"),
    **dict.fromkeys(["SquaredForward", "QuantileForward"], "enumeration"),
}


def expected_identity(saved: Snapshot, search: Search) -> Identity:
    """Return the identity that a file of version 1 must have to be of this search."""
    problem, pool, options = search.problem, search.pool, search.options
    rules = problem.rules
    requirements = [[term, *rules.requires[term]] for term in sorted(rules.requires)]
    structure: list[Any] = [problem.starts, rules.forced, *requirements, (), *rules.at_most_one]
    identity: Identity = {
        "data": problem.digest,
        "kind": "path" if pool.each_size else "selection",
        "loss": f"{problem.loss.name} {float(getattr(problem.loss, 'quantile', 0.5))}",
        "intercept": str(bool(problem.intercept)),
        "weight_kind": str(problem.frequency and problem.is_weighted),
        "constraints": hashlib.sha256(str([[int(t) for t in terms] for terms in structure]).encode()).hexdigest(),
        "sizes": f"{pool.sizes.start} to {pool.sizes.stop - 1}",
        "n_best": str(pool.n_best),
        **{name: str(getattr(options, name)) for name in _MRMR_OPTIONS if hasattr(options, name)},
        "criterion": criterion_values(search, (0.01, 0.3, 0.9)),
    }
    if options.size is None and search.family.has_doubtful_rank:
        # The largest size and Cp's variance come from the fit on all columns, whose rank may be judged otherwise now.
        ours, theirs = identity["criterion"], saved.identity.get("criterion", [])
        if str(saved.identity.get("sizes")).startswith(f"{pool.sizes.start} to "):
            identity["sizes"] = saved.identity["sizes"]
        identity["criterion"] = theirs if options.criterion == "cp" else [*ours[: len(theirs)], *theirs[len(ours) :]]
    return identity


def migrated(saved: Snapshot, search: Search, identity: Identity) -> Snapshot:
    """Convert a file that has the `expected_identity`. Whatever version 1 did not know of was at its default."""
    frontiers = {}
    for name, frontier in saved.frontiers.items():
        engine, _, sizes = name.partition(" ")
        frontiers[f"{_TREES.get(engine, '')} {sizes}"] = frontier
    return saved._replace(identity={key: identity[key] for key in identity if key in _COVERED}, frontiers=frontiers)


def has_doubtful_proof(saved: Snapshot, search: Search) -> bool:
    """Say whether this is one of the cases in which the release that wrote version 1 could prune wrongly."""
    lists_one_twice = search.pool.n_best > 1 and len(set(saved.subsets)) < len(saved.subsets)
    return lists_one_twice or search.family.has_doubtful_rank or _has_coarse_scores(search)


def _has_coarse_scores(search: Search) -> bool:
    """It judged rounding in an mRMR score against the relevance of greatest magnitude, or against 1 if all were 0."""
    task = getattr(search.family, "task", None)
    return task is not None and (np.abs(task.relevance).max() or 1.0) > 100 * task.scale
