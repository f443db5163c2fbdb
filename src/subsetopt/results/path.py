"""What `path` returns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from subsetopt.core.jsonable import jsonable
from subsetopt.core.loss import SquaredLoss
from subsetopt.core.options import Options
from subsetopt.core.outcome import Outcome, Status
from subsetopt.core.wording import listing
from subsetopt.data import Design
from subsetopt.results.displayed import Displayed
from subsetopt.results.run import Run
from subsetopt.results.selection import RUN_FIELDS, Selection
from subsetopt.results.settings import settings_of
from subsetopt.results.statistics import mallows_cp, statistics_of

if TYPE_CHECKING:
    import pandas as pd


@dataclass(eq=False, repr=False)
class Path(Displayed, Mapping[int, Selection]):
    """The subset of least loss at each size: `path[k]` is a `Selection` of size k.

    Attributes:
        criterion: The name of the criterion that compares the sizes.
        scores: Its value at each size.
        status: "optimal" if every size is proven, and none is missing for lack of time.
        choice_status: "optimal" if no size that is left open could have a better score than `best`.
    """

    selections: dict[int, Selection]
    criterion: str
    scores: dict[int, float]
    status: Status = "optimal"
    choice_status: Status = "optimal"

    @classmethod
    def from_search(cls, design: Design, outcome: Outcome, options: Options) -> "Path":
        run, settings = Run.from_search(design, outcome), settings_of(options)
        selections = {
            int(each[0].fit.size): Selection.from_ranking(design, run, each, settings) for each in outcome.rankings
        }
        criterion = options.criterion
        name = criterion if isinstance(criterion, str) else getattr(criterion, "__name__", "criterion")
        name = name if options.tolerance is None else "size within tolerance"
        name = name if options.size is None else outcome.criterion  # at one size the score is the loss
        scores = dict(zip(selections, map(float, outcome.scores), strict=True))
        return cls(selections, name, scores, outcome.status, outcome.choice_status)

    @property
    def best(self) -> Selection:
        """The selection with the least score. Ties go to the smaller. It is "optimal" only if no other size can win."""
        return self.chosen(min(self.scores, key=self.scores.__getitem__), self.choice_status)

    def chosen(self, size: int, status: Status) -> Selection:
        """Return the selection of a size, which claims no more than `status`, that of the choice of this size."""
        selection = self[size]
        if status == "optimal" or selection.status != "optimal":
            return selection
        return replace(selection, answer=selection.answer._replace(status=status))

    def to_dict(self) -> dict[str, Any]:
        """Return the path as JSON can hold it, with None for numbers that are not finite."""
        sizes = [{**selection.to_dict(), "score": jsonable(self.scores[size])} for size, selection in self.items()]
        shared = self.best._fields(*RUN_FIELDS)
        choice = {"criterion": self.criterion, "best_size": self.best.size, "best_status": self.best.status}
        return {**shared, **choice, "status": self.status, "path": sizes}

    def to_frame(self) -> "pd.DataFrame":
        """Return a row for each size, with its statistics."""
        import pandas as pd

        rows = [(k, s.features, s.loss_value, self.scores[k], s.bound, s.gap, s.status) for k, s in self.items()]
        columns = ["size", "features", "loss_value", self.criterion, "bound", "gap", "status"]
        frame = pd.DataFrame(rows, columns=columns).set_index("size")
        statistics = pd.DataFrame([statistics_of(s.run, s.answer) for s in self.values()], frame.index)
        if isinstance(self.best.run.loss, SquaredLoss):
            statistics["cp"] = [mallows_cp(s.run, s.answer) for s in self.values()]
        return frame.join(statistics.drop(columns=self.criterion, errors="ignore"))

    def __getitem__(self, size: int) -> Selection:
        if size not in self.selections:
            raise KeyError(f"The path has no subset of size {size!r}. Its sizes are {self._sizes()}.")
        return self.selections[size]

    def __iter__(self) -> Iterator[int]:
        return iter(self.selections)

    def __len__(self) -> int:
        return len(self.selections)

    def __repr__(self) -> str:
        return f"Path(sizes {self._sizes()}; best by {self.criterion}: {self.best.features}; status={self.status!r})"

    def _sizes(self) -> str:
        unbroken = max(self) - min(self) + 1 == len(self) > 1
        return f"{min(self)} to {max(self)}" if unbroken else listing(self, most=30)
