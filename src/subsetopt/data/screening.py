"""Look for columns that are not what their type says, or that make poor candidates."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from subsetopt.arrays import Flags
from subsetopt.data.candidates import Candidates
from subsetopt.data.level_counts import LevelCounts, count_levels
from subsetopt.data.notes import Notes
from subsetopt.data.sample import Sample
from subsetopt.data.table import Kind, Table, number_in
from subsetopt.errors import InputError
from subsetopt.options import Options
from subsetopt.wording import listing

_DATE = re.compile(r"(\d{4}([-/])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d{4}|\d\d?/\d\d?/\d\d)([ T]\d\d?:\d\d.*)?")
_REMEDY = "categorical= makes a column a candidate, and exclude= leaves it out without this warning."


class Screening:
    """Settles what the columns of the allowed features are.

    Attributes:
        undeclared: The columns whose own type decides how they are coded.
        categorical: The columns that hold levels.
        barred: The features that cannot be candidates, each with the reason.
    """

    def __init__(
        self, samples: Iterable[Sample], head: Table, candidates: Candidates, allowed: Sequence[int], options: Options
    ) -> None:
        declared = set(head.lookup.positions(options.categorical, "categorical="))
        self.undeclared = [j for j in candidates.read_by(allowed, as_they_are=True) if j not in declared]
        self._survey(samples)
        self.categorical, self.notes = declared | self._kinds.keys(), Notes()
        dates, free_text, spelled_numbers = [], [], []
        for j, kind in sorted(self._kinds.items()):
            if kind == "date":
                dates.append(j)
            elif j in self._counts and (levels := [each for each in self._counts[j].levels if each is not None]):
                is_number = ~np.isnan([number_in(level) for level in levels])
                _refuse_stray_text(head.names[j], self._counts[j], is_number)
                if is_number.all():
                    spelled_numbers.append(j)
                if all(map(_DATE.fullmatch, levels)):
                    dates.append(j)
                elif len(levels) > self._n / 2 or not self._counts[j].is_complete:
                    free_text.append(j)
        findings = [
            (
                spelled_numbers,
                "Numbers stored as text count as levels: {}. Convert them, or confirm it with categorical=.",
            ),
            (dates, "Dates and times are not candidates: {}. " + _REMEDY),
            (free_text, "Text with more levels than half the rows is not a candidate: {}. " + _REMEDY),
        ]
        for found, sentence in findings:
            if found:
                self.notes.caution(sentence.format(listing(head.names[j] for j in found)))
        reason = "holds dates or too many levels, and is a candidate only if named in categorical="
        self.barred = dict.fromkeys(candidates.readers({*dates, *free_text}, as_they_are=True), reason)

    def _survey(self, samples: Iterable[Sample]) -> None:
        """Take each column's kind from the first batch in which it is not empty, and count the levels of text."""
        self._kinds: dict[int, Kind] = {}
        self._counts: dict[int, LevelCounts] = {}
        self._n, empty = 0.0, self.undeclared
        for sample in samples:
            self._kinds |= {j: sample.table.kinds[j] for j in sample.table.kinds.keys() & empty}
            empty = sample.table.empty_among(empty)
            text = [j for j, kind in self._kinds.items() if kind == "text"]
            count_levels(self._counts, sample, text)
            self._n += sample.n
            if not (text or empty):
                break


def _refuse_stray_text(name: object, counts: LevelCounts, is_number: Flags) -> None:
    """A column is numeric if most of its cells are, or if it has many numbers and little else, such as "?"."""
    cells = counts.totals[0, : len(is_number)]
    if is_number.all() or not (cells[is_number].sum() > cells.sum() / 2 or is_number.mean() > 0.9):
        return
    others = int(cells[~is_number].sum()) - 1
    raise InputError(
        f"Column {name!r} holds numbers, but has {counts.first_cell(int(is_number.argmin()))}"
        f"{f', and text in {others:,} more' if others else ''}. "
        "Correct or empty such cells, or name the column in categorical= or exclude=."
    )
