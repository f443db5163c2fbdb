"""The checkpoint's format: a line of JSON that names the version and holds a checksum, then a line with the state."""

import hashlib
import json
import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.atomic import write_text
from subsetopt.core.errors import InputError
from subsetopt.core.rules import Subset
from subsetopt.search.explorer import Subproblem

VERSION = 2
_SIGNATURE = b'{"format": "subsetopt checkpoint"'


class Snapshot(NamedTuple):
    """A search at one moment.

    Attributes:
        identity: What the search is of. Only the same search may resume.
        subsets: The pool, which is at least as good as any that `bounds` and `frontiers` were pruned against.
        bounds: As `Search.bounds`.
        frontiers: The open subproblems of each unfinished tree.
        version: That of the file that it was read from. An earlier one needs a migration.
    """

    identity: dict[str, Any]
    subsets: list[Subset]
    bounds: Floats
    frontiers: dict[str, list[Subproblem]]
    nodes: int
    version: int = VERSION


def write(path: Path, snapshot: Snapshot) -> None:
    """Replace the file whole, or leave it as it was."""
    frontiers = {
        tree: [[decisions.tolist(), _listed(bounds)] for decisions, bounds in frontier]
        for tree, frontier in snapshot.frontiers.items()
    }
    state = snapshot._asdict() | {"bounds": _listed(snapshot.bounds), "frontiers": frontiers}
    del state["version"]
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
    try:
        head = json.loads(first)
    except (ValueError, RecursionError):
        raise damaged(path) from None
    if head.get("version") not in (1, VERSION):
        raise InputError(
            f"The checkpoint {name} has format version {head.get('version')!r}, and this release reads up to "
            f"{VERSION}. Upgrade subsetopt, or delete the file to start again."
        )
    if hashlib.sha256(body.strip()).hexdigest() != head.get("sha256"):  # one wrong digit could fake a proof
        raise damaged(path)
    try:
        return _snapshot(json.loads(body))._replace(version=head["version"])
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise damaged(path, f"damaged: {f'it lacks {error}' if isinstance(error, KeyError) else error}") from error


def damaged(path: Path, how: str = "cut short or damaged") -> InputError:
    return InputError(f"The checkpoint {str(path)!r} is {how}. Restore a copy, or delete it to start again.")


def _snapshot(state: dict[str, Any]) -> Snapshot:
    identity = {
        aspect: value if isinstance(value, str) else [float(number) for number in value]
        for aspect, value in state["identity"].items()
    }
    frontiers = {
        tree: [Subproblem(_counts(decisions), _array(bounds)) for decisions, bounds in frontier]
        for tree, frontier in state["frontiers"].items()
    }
    subsets = [tuple(_counts(subset).tolist()) for subset in state["subsets"]]
    return Snapshot(identity, subsets, _array(state["bounds"]), frontiers, _counts([state["nodes"]]).item())


def _counts(values: list[int]) -> Ints:
    if not isinstance(values, list) or not all(type(value) is int and value >= 0 for value in values):
        raise ValueError("a term, a decision or a count is negative or not a whole number")
    return np.array(values, np.int64)


def _listed(bounds: Floats) -> list[float | None]:
    return [None if bound == math.inf else bound for bound in bounds.tolist()]


def _array(bounds: list[float | None]) -> Floats:
    if not all(bound is None or (type(bound) in (int, float) and not math.isnan(bound)) for bound in bounds):
        raise ValueError("a bound is not a number")
    return np.array([math.inf if bound is None else bound for bound in bounds], np.float64)
