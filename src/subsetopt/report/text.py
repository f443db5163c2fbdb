"""What `summary()` returns."""

from subsetopt.report import summary
from subsetopt.report.details import sections_of
from subsetopt.results.displayed import Displayed, answer_of
from subsetopt.results.selection import Path
from subsetopt.results.trade_off import TradeOff


def describe(found: Displayed) -> str:
    if isinstance(found, Path):
        return summary.of_path(found)
    if isinstance(found, TradeOff):
        return summary.of_trade_off(found)
    answer, heading, notes = summary.of_selection(answer_of(found)).partition("\nNotes\n")
    return "\n".join([answer, *(section.text() + "\n" for section in sections_of(found))]) + heading + notes
