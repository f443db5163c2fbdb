"""Branch and bound under quantile loss on merged rows, which follow the search as its fits move."""

from collections.abc import Callable

import numpy as np

from subsetopt.core.arrays import Ints
from subsetopt.core.rules import Subset
from subsetopt.families.quantile.engine import Quantile
from subsetopt.families.quantile.many_rows import Anchor, ManyRows, Merged
from subsetopt.families.quantile.smoothing import Smoothing
from subsetopt.kernels.tree import DROP, NOWHERE, Goal, Tree
from subsetopt.search.explorer import Explorer

Builder = Callable[[Merged | None], tuple[Quantile, Tree]]
# Distances from the anchor's loss, in units of its flatness, which is what some four idle columns take off a loss
_NEAR = 0.7  # up to which the merged rows are exact
FAR = 4.0  # from which they are too loose
_COARSE = 10.0  # times that distance, from which a bracket can tell a loss from a threshold


class RemergingExplorer(Explorer):
    """Merged rows bound every node truly, but tightly only near their anchor. When a node survives far from it, the
    rows are merged afresh around that node's own fit. That is dear, so a far node whose thresholds are farther still
    makes do with a bracket."""

    engine: Quantile

    def __init__(
        self, build: Builder, many_rows: ManyRows, anchor: Anchor, smoothing: Callable[[], Smoothing | None], far: float
    ) -> None:
        self._smoothing, self._bracketed, self._bracket = smoothing, b"-", (0.0, 0.0)
        self._build, self._many_rows, self._far = build, many_rows, far
        self._anchor, self._anchored = anchor, np.arange(len(many_rows.rows.columns) - 1)
        self._doubt = 1.0  # how many times the anchors' flatness has proved too small
        super().__init__(*build(self._merged()))

    def run(self, goal: Goal, budget: int) -> Subset | None:
        stop = self.work + budget
        while self.work < stop and not self.idle:
            nodes, is_coarse = self.nodes, self._bound_coarsely(goal)
            self.engine.is_idle[0] = is_coarse
            if (subset := super().run(goal, budget=1)) is not None:
                return subset
            if self.nodes > nodes and not is_coarse and self._has_strayed():
                self._merge_afresh()
        return None

    def _bound_coarsely(self, goal: Goal) -> bool:
        """If the next node is far, raise its bounds by a bracket. Say whether it can then do without the tableau."""
        depth = self._cursor["depth"]
        node = self.tree.nodes[depth]
        sizes = slice(node["low"], node["high"] + 1)
        bounds, thresholds = self.tree.bounds[depth, sizes], goal.thresholds[sizes]
        live, far = thresholds[bounds <= thresholds], self._far * self._anchor.flatness
        if not (len(live) and abs(live.max() - self._anchor.loss) > _COARSE * far and (smoothing := self._smoothing())):
            return False
        columns = self._present()
        if (key := columns.tobytes()) != self._bracketed:
            self._bracketed, self._bracket = key, (0.0, 0.0)
            if smoothing.estimate(columns) > smoothing.anchor.loss + far:
                lower, upper, work = smoothing.bracket(columns, live)
                self._bracket = lower, upper
                self._cursor["work"] += work
        lower, upper = self._bracket
        np.maximum(bounds, lower, out=bounds)
        close = np.flatnonzero((bounds <= thresholds) & (thresholds < upper + _COARSE * far))
        return upper > 0 and (not len(close) or node["low"] + close[-1] <= node["size"] + 2)  # or a small subtree

    def _present(self) -> Ints:
        return np.flatnonzero(self.tree.states[self.engine.term_of] != DROP)

    def _merged(self) -> Merged | None:
        """Keep few rows whole, since merging again is cheap, but a good many for each column."""
        excess = _NEAR + 60 * len(self._many_rows.rows.columns) / self._many_rows.n
        return self._many_rows.merge(self._anchor, excess * self._doubt * self._anchor.flatness)

    def _has_strayed(self) -> bool:
        """Look at the node that has just branched, whose slot its child still names."""
        slot = self.tree.nodes["slot"][self._cursor["depth"]]
        loss = self.engine.tableau.heads["objective"][self.engine.locations["slot"][slot]]
        return bool(abs(loss - self._anchor.loss) > self._far * self._doubt * self._anchor.flatness)

    def _merge_afresh(self) -> None:
        columns, n = self._present(), self._many_rows.n
        if np.array_equal(columns, self._anchored):  # the rows are loose even at their own anchor
            self._doubt *= 4
        else:
            self._anchor, self._anchored = self._many_rows.approach(columns)[0], columns
        self._cursor["work"] += 300_000 + 2 * n * (len(columns) + 10)
        if (merged := self._merged()) or self.engine.tableau.n < n:
            self.engine, fresh = self._build(merged)
            self.tree = self.tree._replace(owners=fresh.owners)
            self.tree.owners[:] = self.tree.nodes["slot"] = NOWHERE  # every node is rebuilt on the new rows
