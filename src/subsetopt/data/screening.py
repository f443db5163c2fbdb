"""Look for columns that are not what their type says, or that make poor candidates."""

from collections.abc import Hashable, Iterable, Sequence

from subsetopt.core.options import Options
from subsetopt.core.wording import listing
from subsetopt.data.candidates import Candidates
from subsetopt.data.level_counts import LevelCounts, count_levels
from subsetopt.data.limits import MAX_LEVELS
from subsetopt.data.notes import Notes
from subsetopt.data.sample import Sample
from subsetopt.data.table import Kind, Table
from subsetopt.data.text_kinds import judge

_REMEDY = "categorical= makes a column a candidate, and exclude= leaves it out without this warning."
_WARNINGS = {
    "empty": "Empty columns are not candidates: {}.",
    "whole numbers": "Whole numbers stored as text count as numbers: {}. If they are codes, name them in categorical=.",
    "codes": "Long codes, or codes with leading zeros, count as levels: {}. Convert them, or use categorical=.",
    "dates": "Dates and times are not candidates: {}. " + _REMEDY,
    "free text": f"Text with more levels than half the rows, or over {MAX_LEVELS:,}, is no candidate: {{}}. {_REMEDY}",
}
_NOTES = {
    "order": "The sorted dates in {} set the order of the rows, and are no candidate.",
    "numbers": "Numbers stored as text count as numbers: {}.",
    "answers": "Answers that are not all numbers count as levels: {}.",
}


class Screening:
    """Settles what the columns of the allowed features are.

    Attributes:
        undeclared: The columns whose own type decides how they are coded.
        categorical: The columns that hold levels.
        barred: The features that cannot be candidates, each with the reason.
    """

    def __init__(
        self,
        samples: Iterable[Sample],
        head: Table,
        candidates: Candidates,
        allowed: Sequence[int],
        options: Options,
        order: Hashable,
    ) -> None:
        """`order` names the column of sorted dates that gives the rows their times, if one does."""
        declared = set(head.lookup.positions(options.categorical, "categorical="))
        self.undeclared = [j for j in candidates.read_by(allowed, as_they_are=True) if j not in declared]
        self._survey(samples, candidates.read_by(allowed))
        empty = [] if options.missing == "fill" else self._empty
        found = {"empty": empty}
        for j in sorted(self._kinds.keys() - set(empty)):
            if order is not None and head.names[j] == order:
                found["order"] = [j]
            elif self._kinds[j] == "date":
                found.setdefault("dates", []).append(j)
            elif j in self._counts:
                found.setdefault(judge(head.names[j], self._counts[j], self._n, options.min_level_rows), []).append(j)
        self.notes = Notes()
        for sentences, tell in ((_WARNINGS, self.notes.caution), (_NOTES, self.notes.append)):
            for kind in filter(found.get, sentences):
                tell(sentences[kind].format(listing(head.names[j] for j in found[kind])))
        numbers = {j for kind in ("numbers", "whole numbers", "truth values") for j in found.get(kind, ())}
        self.categorical = declared | (self._kinds.keys() - numbers)
        unusable = {j for kind in ("order", "dates", "free text") for j in found.get(kind, ())}
        reason = "holds dates or too many levels, and is a candidate only if named in categorical="
        self.barred = dict.fromkeys(candidates.readers(unusable, as_they_are=True), reason)
        self.barred |= dict.fromkeys(candidates.readers(set(empty)), "is empty")

    def _survey(self, samples: Iterable[Sample], read: Sequence[int]) -> None:
        """Take each column's kind from the first batch in which it is not empty, and count the levels of text."""
        self._kinds: dict[int, Kind] = {}
        self._counts: dict[int, LevelCounts] = {}
        self._n, self._empty, undeclared = 0.0, list(read), set(self.undeclared)
        for sample in samples:
            kinds = sample.table.kinds
            self._kinds |= {j: kinds[j] for j in kinds.keys() & self._empty & undeclared}
            self._empty = sample.table.empty_among(self._empty)
            text = [j for j, kind in self._kinds.items() if kind == "text"]
            count_levels(self._counts, sample, text)
            self._n += sample.n
            if not (text or self._empty):
                break
