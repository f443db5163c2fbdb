"""What a search hands back, by position. `results` puts the names on it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from subsetopt.core.arrays import Floats
from subsetopt.core.rules import Subset

if TYPE_CHECKING:
    from subsetopt.core.measures import Measures

Status = Literal["optimal", "time_limit", "interrupted", "heuristic"]


class Fit(NamedTuple):
    """A subset refitted from the data, in the data's units. `coef` follows `Problem.columns_of(subset)`.

    Under multinomial loss, `coef` and `intercept` have a last axis with an entry for each class but the first.
    `separating` holds the terms whose coefficients have no finite optimum.
    """

    subset: Subset
    size: int
    loss: float
    coef: Floats
    intercept: Any
    separating: Subset = ()


class Answer(NamedTuple):
    """A fit, and what may be claimed of it. `objective` and `bound` are in the criterion's units."""

    fit: Fit
    objective: float
    bound: float
    gap: float
    status: Status
    weight: float | None = None  # its share of the weight in a window


class Window(NamedTuple):
    """Whether a ranking holds every subset whose criterion is `within` this of the best."""

    within: float
    status: str  # "complete", "truncated" at the limit on n_best, or "unproven"


class Moment(NamedTuple):
    """How far a search had come after some seconds."""

    seconds: float
    objective: float
    bound: float


class Simpler(NamedTuple):
    """A small part of an answer, and the share of the empty model's loss that it leaves."""

    subset: Subset
    share: float


class ColumnFacts(NamedTuple):
    """What the factorisation showed about the problem's columns.

    Attributes:
        constant: Columns that add nothing to the intercept (or, without one, that are zero).
        duplicates: Maps each column that is a multiple of an earlier one, after centring, to the earliest.
        dependent: Other columns that take part in an exact linear relation. Wide data lists none, since all do.
        explained: For each column, the share of the target's variance that it explains alone.
    """

    constant: tuple[int, ...]
    duplicates: dict[int, int]
    dependent: tuple[int, ...]
    explained: Floats


@dataclass(frozen=True)
class Outcome:
    """The answers of one search.

    Attributes:
        rankings: Each ranking holds up to `n_best` answers, best first. `select` has one ranking, and `path` has one
            for each size that some allowed subset reaches, smallest first.
        criterion: The name of what the objectives measure; "loss" at a fixed size and on a path.
        scores: On a path, the requested criterion's value for the best answer of each ranking.
        status: On a path, "optimal" if every size is settled, those without a ranking too.
        choice_status: On a path, "optimal" if no size can reach a better score than the least of `scores`.
        simpler: A far smaller subset that explains nearly everything, if one was noticed.
    """

    rankings: tuple[tuple[Answer, ...], ...]
    criterion: str
    columns: ColumnFacts
    nodes: int
    seconds: float
    history: tuple[Moment, ...] = ()
    scores: tuple[float, ...] = ()
    status: Status = "optimal"
    choice_status: Status = "optimal"
    measures: "Measures | None" = None
    simpler: Simpler | None = None
    window: Window | None = None
