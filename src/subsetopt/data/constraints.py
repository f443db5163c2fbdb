"""Turn constraints by name into the terms and rules of a problem."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from subsetopt.core.errors import InputError
from subsetopt.core.options import Options
from subsetopt.core.rules import Rules, Subset
from subsetopt.core.wording import listing
from subsetopt.data.candidates import Candidates
from subsetopt.data.names import Names, several
from subsetopt.data.notes import Notes


class Layout(NamedTuple):
    """The problem's terms, as `Encoding` describes them, and the rules among them."""

    order: Sequence[int]
    cuts: Sequence[int]
    rules: Rules


class Constraints:
    """A call's constraints, among features.

    Attributes:
        barred: The features that may not enter, each with the reason.
    """

    def __init__(self, candidates: Candidates, options: Options) -> None:
        self._names = candidates.names
        self._lookup = Names(
            candidates.names, "candidate column" if candidates.terms is None else "term of the formula"
        )
        groups = [self._lookup.positions(group, "together=") for group in _lists(options.together, "together=")]
        labels = options.together if isinstance(options.together, Mapping) else ()
        self._labelled = {label: group[0] for label, group in zip(labels, groups, strict=False) if group}
        pairs = [(group[0], member) for group in groups for member in group[1:]]
        pairs += [(member, first) for first, member in pairs]
        needs = self._needs(options.requires)
        margins = [(feature, margin) for feature, some in candidates.margins.items() for margin in some]
        self._grouping = _linking(pairs)
        self._links = _linking([*pairs, *needs, *margins])
        self._rivals = [set(self._find(some, "at_most_one=")) for some in _lists(options.at_most_one, "at_most_one=")]
        self.included = sorted(set(self._find(options.include, "include=")))
        self.barred = dict.fromkeys(self._excluded(candidates, options.exclude), "is named in exclude=")
        self._refuse_rivals(self.included, "include= forces in")
        for feature in sorted({feature for feature, _ in pairs + needs}):
            self._refuse_rivals([feature], f"With {self._names[feature]!r}, together= and requires= bring in")

    def allowed(self) -> Sequence[int]:
        """Return the features that are not barred and need none that is."""
        features = range(len(self._names))
        if not self.barred:
            return features
        for feature in self.included:
            for need in self.barred.keys() & self._links.adding((), [feature]):
                link = "which" if need == feature else f"which needs {self._names[need]!r}, which"
                raise InputError(f"include= names {self._names[feature]!r}, {link} {self.barred[need]}.")
        return self._links.removing(features, self.barred)

    def layout(self) -> Layout:
        """Merge each group of candidates into one term, at the place of its earliest member."""
        allowed = self.allowed()
        if not allowed:
            raise InputError("No column is left to choose from. Give X more columns, or name fewer in exclude=.")
        if not (self.included or self._links.requires or self._rivals):
            return Layout(allowed, range(len(allowed) + 1), Rules())
        term_of: dict[int, int] = {}
        cuts = [0]
        for feature in allowed:
            if feature not in term_of:
                members = self._grouping.adding((), [feature]) if feature in self._grouping.requires else (feature,)
                term_of.update(dict.fromkeys(members, len(cuts) - 1))
                cuts.append(len(term_of))

        def terms(features: Iterable[int]) -> Subset:
            return tuple(sorted({term_of[feature] for feature in features if feature in term_of}))

        links = [
            (term_of[f], term) for f, needs in self._links.requires.items() if f in term_of for term in terms(needs)
        ]
        requires = _linking((term, need) for term, need in links if term != need).requires
        rivals = tuple(some for some in map(terms, self._rivals) if len(some) > 1)
        return Layout(list(term_of), cuts, Rules(terms(self.included), requires, rivals))

    def report(self, notes: Notes) -> None:
        """Name the features that are out only because of what they need."""
        if self.barred and (others := self._links.requires.keys() - {*self.allowed(), *self.barred}):
            notes.append(f"Left out for needing a column that is left out: {self._listing(sorted(others))}.")

    def _find(self, names: Any, option: str) -> list[int]:
        """A group's label stands for any one member, since the others follow it."""
        return [
            self._labelled[name] if self._is_label(name) else self._lookup.position(name, option)
            for name in several(names)
        ]

    def _is_label(self, name: Any) -> bool:
        return isinstance(name, str) and name in self._labelled and self._lookup.find(name) is None

    def _needs(self, requires: Any) -> list[tuple[int, int]]:
        if not isinstance(requires, Mapping | None):
            raise InputError(f'requires= takes a mapping, such as {{"a": ["b"]}}, not {requires!r}.')
        lists = [self._find([name, *several(needs)], "requires=") for name, needs in (requires or {}).items()]
        return [(feature, need) for feature, *needs in lists for need in needs]

    def _excluded(self, candidates: Candidates, exclude: Any) -> list[int]:
        """In a formula, the name of a column also stands for every term that reads it."""
        if candidates.terms is None:
            return self._find(exclude, "exclude=")
        columns = Names(candidates.columns)
        found = [(name, columns.find(name)) for name in several(exclude)]
        readers = candidates.readers({candidates.positions[column] for _, column in found if column is not None})
        return readers + self._find([name for name, column in found if column is None], "exclude=")

    def _refuse_rivals(self, features: Sequence[int], cause: str) -> None:
        for rivals in self._rivals:
            clash = sorted(rivals.intersection(self._links.adding((), features)))
            if len(clash) > 1:
                raise InputError(
                    f"{cause} {self._listing(clash)}, but at_most_one= allows only one of them. "
                    "Remove one of these constraints."
                )

    def _listing(self, features: Iterable[int]) -> str:
        return listing(self._names[feature] for feature in features)


def _lists(groups: Any, option: str) -> list[Any]:
    """Refuse a flat list of names, which would otherwise read as groups of one and constrain nothing."""
    lists = list(groups.values()) if isinstance(groups, Mapping) else several(groups)
    if any(isinstance(group, str) or not isinstance(group, Iterable) for group in lists):
        raise InputError(f'{option} takes lists of columns, such as [["a", "b"], ["c", "d"]], not {groups!r}.')
    return lists


def _linking(pairs: Iterable[tuple[int, int]]) -> Rules:
    needs = defaultdict(set)
    for feature, need in pairs:
        needs[feature].add(need)
    return Rules(requires={feature: tuple(sorted(some)) for feature, some in needs.items()})
