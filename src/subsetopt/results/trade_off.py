"""What `mrmr` returns for a list of slacks."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from subsetopt.core.wording import listing
from subsetopt.results.displayed import Displayed
from subsetopt.results.selection import Selection

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = ("features", "mrmr_score", "loss_value", "bound", "gap", "status")


@dataclass(eq=False, repr=False)
class TradeOff(Displayed, Mapping[float, Selection]):
    """The subset of least loss at each slack, smallest slack first: `trade_off[0.1]` is a `Selection`."""

    selections: dict[float, Selection]

    @property
    def best(self) -> Selection:
        """The selection of least loss, which is that of the largest slack."""
        return self[max(self)]

    def to_dict(self) -> dict[str, Any]:
        """Return the trade-off as JSON can hold it, with None for numbers that are not finite."""
        run = self.best.run
        slacks = [{"slack": slack, **selection.to_dict()} for slack, selection in self.items()]
        return {"best_score": run.best_score, "greedy_score": run.greedy_score, "trade_off": slacks}

    def to_frame(self) -> "pd.DataFrame":
        """Return a row for each slack."""
        import pandas as pd

        rows = [[getattr(selection, name) for name in _COLUMNS] for selection in self.values()]
        return pd.DataFrame(rows, pd.Index(list(self), name="slack"), list(_COLUMNS))

    def __getitem__(self, slack: float) -> Selection:
        if slack not in self.selections:
            raise KeyError(f"The trade-off has no slack {slack!r}. Its slacks are {listing(self)}.")
        return self.selections[slack]

    def __iter__(self) -> Iterator[float]:
        return iter(self.selections)

    def __len__(self) -> int:
        return len(self.selections)

    def __repr__(self) -> str:
        return f"TradeOff(slacks {listing(self)})"
