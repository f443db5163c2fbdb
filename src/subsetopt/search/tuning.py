"""How the exact search spends its effort. None of it changes an answer."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    """Work is counted in units of about a nanosecond.

    Attributes:
        first_guess: Whether a tabu run comes before the tree.
        every_bound: Whether small problems also get the bounds that pay only on large ones.
        solo_work: Done before a cluster is asked, and a quarter of it before threads start. Small trees end sooner.
        slice_work: Between a thread's looks at the others, unless one of them asks for a branch.
        closing_share: Of the time limit, kept for narrowing the gap of a proof that does not finish.
    """

    first_guess: bool = True
    every_bound: bool = False
    solo_work: int = 2_000_000
    slice_work: int = 1_000_000
    closing_share: float = 0.1


TUNING = Tuning()
