"""The checkpoint's format: a line of JSON that names the version and holds a checksum, then a line with the state."""

import hashlib
import json
import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from subsetopt.arrays import Floats
from subsetopt.atomic import write_text
from subsetopt.errors import InputError
from subsetopt.rules import Subset
from subsetopt.search.explorer import Subproblem

VERSION = 1
_SIGNATURE = b'{"format": "subsetopt checkpoint"'


class Snapshot(NamedTuple):
    """A search at one moment.

    Attributes:
        identity: What the search is of. Only the same search may resume.
        subsets: The pool, which is at least as good as any that `bounds` and `frontiers` were pruned against.
        bounds: As `Search.bounds`.
        frontiers: The open subproblems of each unfinished tree.
    """

    identity: dict[str, Any]
    subsets: list[Subset]
    bounds: Floats
    frontiers: dict[str, list[Subproblem]]
    nodes: int


def write(path: Path, snapshot: Snapshot) -> None:
    """Replace the file whole, or leave it as it was."""
    frontiers = {
        tree: [[decisions.tolist(), _listed(bounds)] for decisions, bounds in frontier]
        for tree, frontier in snapshot.frontiers.items()
    }
    state = snapshot._asdict() | {"bounds": _listed(snapshot.bounds), "frontiers": frontiers}
    body = json.dumps(state, separators=(",", ":"), default=int)
    head = {"format": "subsetopt checkpoint", "version": VERSION, "sha256": hashlib.sha256(body.encode()).hexdigest()}
    try:
        write_text(path, f"{json.dumps(head)}\n{body}\n")
    except OSError as error:
        raise InputError(
            f"The checkpoint {str(path)!r} cannot be written: {error.strerror}. Any earlier one is unchanged. "
            "Make room there, or give checkpoint= another place."
        ) from error


def read(path: Path) -> Snapshot | None:
    """Return what the file holds, or None if there is no such file."""
    name = repr(str(path))
    try:
        with path.open("rb") as file:
            start = file.read(len(_SIGNATURE))
            if not _SIGNATURE.startswith(start):
                raise InputError(f"{name} is not a checkpoint, and is left as it is. Give checkpoint= another name.")
            first, _, body = (start + file.read()).partition(b"\n")
    except FileNotFoundError:
        return None
    except OSError as error:
        raise InputError(f"The checkpoint {name} cannot be read: {error.strerror}.") from error
    damaged = InputError(f"The checkpoint {name} is cut short or damaged. Restore a copy, or delete it to start again.")
    try:
        head = json.loads(first)
    except ValueError:
        raise damaged from None
    if head.get("version") != VERSION:
        raise InputError(
            f"The checkpoint {name} has format version {head.get('version')!r}, and this release reads {VERSION}. "
            "Upgrade subsetopt, or delete the file to start again."
        )
    if hashlib.sha256(body.strip()).hexdigest() != head.get("sha256"):  # one wrong digit could fake a proof
        raise damaged
    state = json.loads(body)
    frontiers = {
        tree: [Subproblem(np.array(decisions, np.int64), _array(bounds)) for decisions, bounds in frontier]
        for tree, frontier in state["frontiers"].items()
    }
    subsets = [tuple(subset) for subset in state["subsets"]]
    return Snapshot(state["identity"], subsets, _array(state["bounds"]), frontiers, state["nodes"])


def _listed(bounds: Floats) -> list[float | None]:
    return [None if bound == math.inf else bound for bound in bounds.tolist()]


def _array(bounds: list[float | None]) -> Floats:
    return np.array([math.inf if bound is None else bound for bound in bounds], np.float64)
