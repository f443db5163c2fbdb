"""Saves a search as it goes, and resumes it."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from subsetopt.core.errors import InputError, warn
from subsetopt.search.checkpoint import file as checkpoint_file
from subsetopt.search.checkpoint import migration
from subsetopt.search.checkpoint.file import Snapshot
from subsetopt.search.checkpoint.flaws import flaws
from subsetopt.search.checkpoint.identity import Identity, difference, differs_by_rounding, identity_of
from subsetopt.search.state import Search

_SHARE_AT_RISK = 0.02  # of the time so far
_LEAST_INTERVAL, _GREATEST_INTERVAL = 0.1, 30.0
_SHARE_SAVING = 0.05  # at most, however slow the disk


class Checkpoint:
    """A watcher that keeps a file up to date.

    It may save at any instant. The bounds and the frontiers are each replaced whole, and the pool only improves.
    """

    def __init__(self, path: str | os.PathLike[str], search: Search) -> None:
        self._path = Path(path).expanduser()
        self._identity = identity_of(search)
        self._due = 0.0

    def __call__(self, search: Search) -> None:
        if time.perf_counter() >= self._due:
            self.save(search)

    def resume(self, search: Search) -> None:
        """Bring the search to where the file left off, if there is one."""
        saved = checkpoint_file.read(self._path)
        if saved is None:
            return
        if saved.version == 1:
            saved = self._migrated(saved, search)
        estimates_variance = search.options.criterion == "cp" and search.options.variance is None
        if estimates_variance and differs_by_rounding(self._identity, saved.identity):
            saved = self._without_proof(saved, search, "rests on a variance for Cp that was rounded otherwise")
        self._require(self._identity, saved)
        if flaw := next(flaws(saved, search), None):
            raise checkpoint_file.damaged(self._path, f"damaged: {flaw}")
        for subset in saved.subsets:
            search.pool.offer(subset)
        search.raise_bounds(saved.bounds)
        search.nodes, search.frontiers = saved.nodes, saved.frontiers

    def _require(self, identity: Identity, saved: Snapshot) -> None:
        if aspect := difference(identity, saved.identity):
            raise InputError(
                f"The checkpoint {str(self._path)!r} is from a search that differs in its {aspect}. "
                "Repeat that call, or give checkpoint= another name."
            )

    def _migrated(self, saved: Snapshot, search: Search) -> Snapshot:
        self._require(migration.expected_identity(saved, search), saved)
        saved = migration.migrated(saved, search, self._identity)
        if not migration.has_doubtful_proof(saved, search):
            return saved
        reason = "is from an earlier release, whose proof cannot be trusted on this data"
        return self._without_proof(saved, search, reason)

    def _without_proof(self, saved: Snapshot, search: Search, reason: str) -> Snapshot:
        warn(f"The checkpoint {str(self._path)!r} {reason}. Its subsets are kept, and the proof starts again.")
        identity = saved.identity | {"criterion": self._identity["criterion"]}
        return saved._replace(identity=identity, bounds=search.bounds, frontiers={})

    def save(self, search: Search) -> None:
        start = time.perf_counter()
        frontiers = {tree: frontier for tree, frontier in search.frontiers.items() if frontier}
        snapshot = Snapshot(self._identity, search.ranked_subsets(), search.bounds, frontiers, search.nodes)
        checkpoint_file.write(self._path, snapshot)
        interval = min(max(_SHARE_AT_RISK * search.clock.elapsed, _LEAST_INTERVAL), _GREATEST_INTERVAL)
        self._due = start + max(interval, (time.perf_counter() - start) / _SHARE_SAVING)


@contextlib.contextmanager
def checkpointed(search: Search, path: str | os.PathLike[str]) -> Iterator[None]:
    """Resume from the file, and save to it at intervals and however the block ends."""
    checkpoint = Checkpoint(path, search)
    checkpoint.resume(search)
    checkpoint.save(search)  # a place that cannot be written is refused before any work
    search.watchers.append(checkpoint)
    with _sigterm_deferred():
        try:
            yield
        except InputError:
            raise  # most likely from saving
        except BaseException:
            _save_or_warn(checkpoint, search)
            raise
        _save_or_warn(checkpoint, search)


def _save_or_warn(checkpoint: Checkpoint, search: Search) -> None:
    """The last save must not cost the user the answer."""
    try:
        checkpoint.save(search)
    except InputError as error:
        warn(str(error))


@contextlib.contextmanager
def _sigterm_deferred() -> Iterator[None]:
    """Let SIGTERM unwind the block as Ctrl-C does, and then take its usual course."""
    usual, received = signal.getsignal(signal.SIGTERM), []
    if threading.current_thread() is not threading.main_thread() or usual in (None, signal.SIG_IGN):
        yield
        return

    def unwind(*_: object) -> None:
        received.append(True)
        if len(received) == 1:
            raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, unwind)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, usual)
        if received:
            signal.raise_signal(signal.SIGTERM)
