"""Numbers must come in the unit that they were fitted in: 32% is read as 32, and a workbook may hold 0.32."""

from collections.abc import Hashable, Iterable, Mapping, Sequence

from subsetopt.core.errors import InputError
from subsetopt.data.table import Table

_MULTIPLIERS = {
    *("%", "‰", "pct", "percent", "bp", "bps", "ppm"),
    *("k", "K", "M", "B", "mn", "bn", "Tsd", "Mio", "Mrd", "thousand", "million", "billion"),
}


class Units:
    """Takes the unit of each column at `positions` from the first batch that fills it, and holds the others to it."""

    def __init__(self, positions: Sequence[int]) -> None:
        self._positions = self._unseen = positions
        self.found: dict[Hashable, str] = {}

    def add(self, table: Table) -> None:
        self.found |= {table.names[j]: table.units[j] for j in self._unseen if j in table.units} if table.units else {}
        self._unseen = table.empty_among(self._unseen)
        check_units(self.found, table, (table.names[j] for j in self._positions))


def check_units(expected: Mapping[Hashable, str], table: Table, columns: Iterable[Hashable]) -> None:
    """Refuse a column in another unit. A plain number passes for an amount in $ or kg, but not for a percentage."""
    for name in columns if expected or table.units else ():
        position = table.position(name)
        fitted, found = expected.get(name, ""), table.units.get(position, "")
        differ = fitted != found if fitted and found else (fitted or found).rstrip(".") in _MULTIPLIERS
        if differ and len(table) and not table.empty_among([position]):
            remedy = (
                f"Write its cells as in '12 {fitted}'" if fitted else f"Convert it to numbers without the {found!r}"
            )
            raise InputError(
                f"Column {name!r} was fitted {_described(fitted)}, but from {table.row_name(0)} on it comes "
                f"{_described(found)}, which may be on another scale. {remedy}."
            )


def _described(unit: str) -> str:
    return f"in {unit!r}" if unit else "as plain numbers"
