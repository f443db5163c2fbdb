"""Least squares on a problem's standardised columns, which answers every question about their rank."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.kernels.linalg.blocked import blocked_least_squares, seconds_to_factor
from subsetopt.kernels.linalg.geometry import Geometry
from subsetopt.kernels.linalg.orthogonal import QrWorkspace, least_squares
from subsetopt.kernels.linalg.rank import least_squares_floor

_LEAST_BLOCKED = 64  # columns
_LEAST_BLOCKED_WORK = 50_000_000  # rows times columns squared
_FIRM = 1e4  # tolerances; columns that are this far apart keep their rank among any others


class Columns:
    """Keeps its last regression, since callers often ask about one subset twice.

    Attributes:
        watcher: Is told the seconds that a long fit still needs, and may raise to stop it.
    """

    def __init__(self, geometry: Geometry) -> None:
        self.vectors, self.tolerances = geometry.columns, geometry.tolerances
        self.watcher: Callable[[float], None] | None = None
        self._small = QrWorkspace.allocate(self.vectors, self.tolerances, min(len(self.vectors) - 1, 128))
        self._qr = self._small  # a blocked regression brings its own
        self._key: bytes | None = None
        self._last = 0.0, 0
        self._least_ranks: dict[bytes, int] = {}

    def __getstate__(self) -> dict[str, Any]:
        """The watcher reads a clock of this process."""
        return vars(self) | {"_qr": self._small, "_key": None, "watcher": None}

    def guard(self, seconds: float) -> None:
        if self.watcher is not None:
            self.watcher(seconds)

    def seconds_to_regress(self, count: int) -> float:
        height = self.vectors.shape[1]
        if count >= height:  # Gram-Schmidt ends when the rows are spanned
            return 3e-10 * height * count * (height + count)
        return seconds_to_factor(height + count, count)  # the added rows pay for the inverse

    def regress(self, chosen: Ints) -> tuple[float, int]:
        """Return the sum of squared errors of the target on these columns, and their rank."""
        if (key := chosen.tobytes()) != self._key:
            self._key = None  # Ctrl-C may come before the next line ends
            self._last, self._key = self._regress(chosen), key
        return self._last

    def coefficients(self, chosen: Ints) -> Floats:
        self.regress(chosen)
        return self._qr.coefficients(len(chosen))

    def basis(self, chosen: Ints) -> tuple[Ints, Floats]:
        """Return the positions of independent columns among these, and orthonormal combinations of them, by row."""
        rank, qr = self.regress(chosen)[1], self._qr
        positions = np.sort(qr.order[:rank])
        return positions, qr.work[qr.order[:rank, None], qr.height + positions]

    def dependence(self, chosen: Ints) -> Floats:
        """Return the largest weight that each of these columns has in a linear relation among them."""
        rank, qr = self.regress(chosen)[1], self._qr
        return np.abs(qr.work[qr.order[rank : len(chosen)], qr.height :][:, : len(chosen)]).max(axis=0, initial=0.0)

    def certify(self, chosen: Ints, seconds: float) -> tuple[float, float, bool]:
        """See `least_squares_floor`."""
        rank, self._key = self.regress(chosen)[1], None
        return least_squares_floor(self._qr, rank, len(chosen), seconds)

    def rank_alone(self, chosen: Ints) -> int:
        """Return the rank without the coefficients, which on wide data are most of the work."""
        return least_squares(QrWorkspace.allocate(self.vectors, self.tolerances, len(chosen), False), chosen, 0)[1]

    def least_rank(self, chosen: Ints) -> int:
        """Return a rank that these columns reach among any others."""
        if (key := chosen.tobytes()) not in self._least_ranks:
            self._least_ranks[key] = blocked_least_squares(self.vectors, _FIRM * self.tolerances, chosen, self.guard)[2]
        return self._least_ranks[key]

    def explained(self) -> Floats:
        """Return the share of the target's variance that each column explains alone."""
        return np.einsum("ij,j->i", self.vectors[:-1], self.vectors[-1]) ** 2

    def duplicates(self) -> dict[int, int]:
        """Find parallel columns. They sort next to each other by their projection on an arbitrary direction."""
        columns, tolerances = self.vectors[:-1], self.tolerances
        along = np.einsum("ij,j->i", columns, np.sin(1.0 + np.arange(columns.shape[1]) ** 2))
        order = np.argsort(np.abs(along), kind="stable")
        breaks = np.flatnonzero(np.diff(np.abs(along[order]), prepend=-1.0, append=np.inf) > 1e-7)
        found: dict[int, int] = {}
        for run in np.flatnonzero(np.diff(breaks) > 1):
            members = np.sort(order[breaks[run] : breaks[run + 1]])
            members = members[along[members] != 0]
            while len(members) > 1:
                first, rest = members[0], members[1:]
                distances = np.linalg.norm(
                    columns[rest] * np.sign(along[rest] * along[first])[:, None] - columns[first], axis=1
                )
                same = distances <= np.maximum(tolerances[rest], tolerances[first])
                found |= dict.fromkeys(rest[same].tolist(), int(first))
                members = rest[~same]
        return dict(sorted(found.items()))

    def _regress(self, chosen: Ints) -> tuple[float, int]:
        count, height = len(chosen), self.vectors.shape[1]
        if _LEAST_BLOCKED <= count < height and height * count**2 >= _LEAST_BLOCKED_WORK:
            self._qr, loss, rank = blocked_least_squares(self.vectors, self.tolerances, chosen, self.guard)
            return loss, rank
        if count >= len(self._small.order):
            self._small = QrWorkspace.allocate(self.vectors, self.tolerances, math.ceil(1.25 * count))
        self._qr = self._small
        return least_squares(self._qr, chosen, count)
