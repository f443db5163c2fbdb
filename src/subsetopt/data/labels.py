"""Targets that name a class, and columns that say whether an event happened."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.core.errors import InputError
from subsetopt.core.wording import listing
from subsetopt.data.level_counts import LevelCounts
from subsetopt.data.names import plain
from subsetopt.data.table import Table
from subsetopt.data.text import TRUTH_VALUES, doubtful_spellings, spelling, usual_spellings
from subsetopt.data.text_kinds import judge

_YES_OR_NO = {"yes": 1.0, "y": 1.0, "no": 0.0, "n": 0.0}


class ClassLabels(NamedTuple):
    """A column's classes in order, each row's position among them or NaN, and the spellings that were merged."""

    classes: list[Hashable]
    codes: Floats
    respelled: list[str]


def holds_truths(values: Any) -> bool:
    """Say whether a column, as the user gave it, holds True and False."""
    cells = np.asarray(values).ravel()
    return cells.dtype == bool or (cells.dtype == object and any(isinstance(c, bool | np.bool_) for c in cells[:1000]))


def text_holds_labels(column: Table) -> bool:
    """Say whether a target of text names classes. If not, it must be numbers."""
    counts, name = LevelCounts(column, 0, (None, None, None)), column.names[0]
    levels = [level for level in counts.levels if level is not None]
    if pair := doubtful_spellings(levels):
        raise InputError(
            f"The target {name!r} has the classes {pair[0]!r} and {pair[1]!r}, which differ only in case. "
            "Spell them alike, or name the column in categorical= to keep them apart."
        )
    try:
        return judge(name, counts, len(column), 1) in ("levels", "codes", "truth values")
    except InputError:
        column.numbers([0])  # this quotes the stray text, without advice that suits only a candidate
        raise


def read_labels(column: Table) -> ClassLabels:
    """Text is sorted, and a categorical keeps its order. A class goes by its commonest spelling. A blank is none."""
    codes, levels = column.levels(0)
    _, firsts, counts = (each[-len(levels) :] for each in np.unique(codes, return_index=True, return_counts=True))
    cells = column.frame.iloc[firsts, 0].tolist() if levels else []
    keys = [spelling(level) for level in levels]
    usual = usual_spellings(keys, counts[: len(levels)])
    kept = sorted({k for k in usual if keys[k]})
    if column.kinds.get(0) == "text":
        kept.sort(key=lambda k: keys[k].casefold())
    place_of = {keys[k]: place for place, k in enumerate(kept)}
    places = [place_of.get(key, np.nan) for key in keys]
    classes = [plain(cells[k]) if isinstance(plain(cells[k]), str | int | float) else levels[k] for k in kept]
    respelled = [f"{levels[k]!r} as {levels[usual[k]]!r}" for k, key in enumerate(keys) if key and usual[k] != k]
    return ClassLabels(classes, np.append(places, np.nan)[codes], respelled)


def as_codes(column: Table, codes: Floats) -> Table:
    return replace(column, values=codes[:, None], kinds={}, frame=None)


def answers_as_numbers(column: Table) -> Table:
    """Read "yes" and "no" as 1 and 0. Any other column stays as it is."""
    if len(column.names) > 1 or not column.kinds:
        return column
    codes, levels = column.levels(0)
    values = [(_YES_OR_NO | TRUTH_VALUES).get(level.strip().casefold()) for level in levels]
    return column if None in values else as_codes(column, np.array([*values, np.nan])[codes])


def check_events(events: Floats, column: Table) -> None:
    name = listing(column.names)
    for row in np.flatnonzero((events != 0) & (events != 1))[:1]:
        raise InputError(
            f"The event {name} must be 1 where it happened and 0 where the time is censored, but is {events[row]:g} in "
            f"{column.row_name(row)}. Recode it, or compare it in a formula, as in 'Surv(time, status == 2) ~ .'."
        )
    if not events.any():
        raise InputError(f"There are no events: {name} is 0 in every row, so every time is censored. Check its coding.")
